package iceberg

import (
	"fmt"
	"testing"

	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/format/formattest"
	"github.com/lakeweir/lakeweir/internal/store"
)

func TestSeam(t *testing.T) {
	open := func(st store.Store, location string) format.Table { return Open(st, location) }
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprintf("v%d", version), func(t *testing.T) {
			formattest.Run(t, formattest.Subject{Open: open, FormatVersion: version})
		})
	}
}
