package format

import (
	"context"
	"fmt"
	"io"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// ReadVector returns the positions of a delete of the kind Vector.
func (d *DeleteFile) ReadVector(ctx context.Context, st store.Store) (set *dv.Set, err error) {
	if d.Path == "" {
		set, err = dv.ParseBody(d.Inline)
	} else {
		set, err = d.readFrame(ctx, st)
	}
	if err == nil && d.Rows > 0 && set.GetCardinality() != uint64(d.Rows) {
		return nil, fmt.Errorf("its deletion vector holds %d rows, but the table recorded %d", set.GetCardinality(), d.Rows)
	}
	return set, err
}

func (d *DeleteFile) readFrame(ctx context.Context, st store.Store) (*dv.Set, error) {
	file, err := st.Open(ctx, d.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if d.Offset < 0 || d.Length < 0 || d.Length > file.Size()-d.Offset {
		return nil, fmt.Errorf("%s: the deletion vector lies outside the file, which may be cut short", d.Path)
	}
	frame := make([]byte, d.Length)
	if _, err := io.ReadFull(io.NewSectionReader(file, d.Offset, d.Length), frame); err != nil {
		return nil, fmt.Errorf("%s: %w", d.Path, err)
	}
	set, err := dv.ParseFrame(frame)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Path, err)
	}
	return set, nil
}
