//go:build !cgo

package sql_test

import (
	"errors"
	"testing"

	"github.com/lakeweir/lakeweir/sql"
)

func TestRunSaysWhyItIsMissing(t *testing.T) {
	if err := sql.Run(t.Context(), "SELECT 1", sql.Options{}, nil); !errors.Is(err, sql.ErrUnavailable) {
		t.Errorf("the error is %v", err)
	}
}
