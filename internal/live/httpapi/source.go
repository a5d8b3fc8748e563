package httpapi

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lakeweir/lakeweir/internal/live/stream"
)

// Source is what feeds the tables, if requests do not.
type Source interface {
	// Wait returns once a table has reached a position, even if its stream has had
	// nothing to commit.
	Wait(ctx context.Context, name string, lsn int64) error
	// Status does no I/O.
	Status() SourceStatus
}

// SourceStatus is what a stream cannot know: the changes that have not reached it.
type SourceStatus struct {
	// CutOff is set while the source cannot be reached.
	CutOff bool
	// HeldBytes is how much log the source was keeping for us when it was last asked.
	HeldBytes int64
	// Tables has every table that is to be fed, with or without a stream.
	Tables map[string]Arrears
}

// Arrears is zero for a table that keeps up.
type Arrears struct {
	// Since is the time after which changes may be missing.
	Since time.Time
	// Records counts those that have not reached the stream, where the source numbers them.
	Records *int64
	// Err is why they will stay so.
	Err error
}

var errCutOff = errors.New("the source cannot be reached; see the log")

func statusOf(source Source) SourceStatus {
	if source == nil {
		return SourceStatus{}
	}
	return source.Status()
}

// amend adds a table's arrears to the status of its stream.
func (s SourceStatus) amend(name string, status stream.Status) stream.Status {
	arrears := s.Tables[name]
	if !arrears.Since.IsZero() && (status.Oldest.IsZero() || arrears.Since.Before(status.Oldest)) {
		status.Oldest = arrears.Since
	}
	status.Err = cmp.Or(status.Err, arrears.Err)
	if s.CutOff {
		status.Err = cmp.Or(status.Err, errCutOff)
	}
	return status
}
