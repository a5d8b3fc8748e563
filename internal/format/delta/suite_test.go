package delta

import (
	"testing"

	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/format/formattest"
	"github.com/lakeweir/lakeweir/internal/store"
)

func TestFormat(t *testing.T) {
	formattest.Run(t, formattest.Subject{Open: func(st store.Store, location string) format.Table { return Open(st, location) }})
}
