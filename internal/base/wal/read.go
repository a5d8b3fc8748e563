package wal

import (
	"context"
	"errors"
	"io/fs"

	"github.com/lakeweir/lakeweir/internal/base/store"
)

// ReadSegment lends replay the whole records of one file of a log, which may be in use. It
// changes nothing, and a file that is gone or is no segment has none.
func ReadSegment(ctx context.Context, st store.Store, location string, replay Replay) error {
	number, isSegment := segmentNumber(store.Base(location))
	if !isSegment {
		return nil
	}
	file, err := st.Open(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	s := &segment{number: number, Info: store.Info{Location: location}}
	_, err = s.readRecords(file, max(file.Size(), segmentHeaderSize), replay)
	return err
}
