package format

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// ReadPositions returns a file of position deletes, by the recorded path of the data file.
func ReadPositions(ctx context.Context, st store.Store, location string) (map[string]*dv.Set, error) {
	opened, err := st.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	file, err := parquet.Open(opened, location)
	if err != nil {
		return nil, err
	}
	errOther := errors.New(location + " is not a file of position deletes")
	columns := slices.Concat(file.Arrow().FieldIndices("file_path"), file.Arrow().FieldIndices("pos"))
	if len(columns) != 2 {
		return nil, errOther
	}
	byFile := map[string]*dv.Set{}
	add := func(rows arrow.RecordBatch) error {
		paths, hasPaths := rows.Column(0).(*array.String)
		positions, hasPositions := rows.Column(1).(*array.Int64)
		if !hasPaths || !hasPositions {
			return errOther
		}
		for i, position := range positions.Int64Values() {
			if byFile[paths.Value(i)] == nil {
				byFile[strings.Clone(paths.Value(i))] = dv.Of()
			}
			byFile[paths.Value(i)].Add(uint64(position))
		}
		return nil
	}
	for group := 0; err == nil && group < len(file.RowGroups()); group++ {
		err = file.Read(ctx, group, parquet.ReadOptions{Columns: columns}, add)
	}
	return byFile, err
}
