// Package upkeep finds out what tables need, and does that for many at once.
package upkeep

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/compact"
	"github.com/lakeweir/lakeweir/internal/op/vacuum"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// tablesAtOnce hides the latency of an object store.
const tablesAtOnce = 8

// Status is a table's health. After an error it has what was found out before.
type Status struct {
	format.Ref
	Format string
	// Last is the latest commit, if the table still knows it.
	Last                                        format.Commit
	Rows, DeletedRows, Files, SmallFiles, Bytes int64
	// ToCompact counts the files that a compaction would rewrite.
	ToCompact int64
	ToVacuum  bool
	// ReadOnly is nil, or why nothing may be written.
	ReadOnly error
	Err      error
}

// DeletedShare is that of the rows in the table's files.
func (s *Status) DeletedShare() float64 {
	return float64(s.DeletedRows) / float64(max(s.Rows+s.DeletedRows, 1))
}

// need weighs a percent of deleted rows as much as a file that is to be rewritten.
func (s *Status) need() float64 {
	switch {
	case s.ToCompact > 0:
		return float64(s.ToCompact) + 100*s.DeletedShare()
	case s.ToVacuum:
		return 0.5
	default:
		return 0
	}
}

// Survey returns the status of each table. One's failure is only in its own status.
func Survey(ctx context.Context, tables []*table.Handle) []Status {
	all, _ := parallel.Map(ctx, tablesAtOnce, tables, func(ctx context.Context, handle *table.Handle) (s Status, _ error) {
		opened, err := handle.Fresh().Latest(ctx)
		if err == nil {
			s, err = StatusOf(ctx, opened)
		}
		s.Err = err
		return s, nil
	})
	return all
}

// StatusOf reads metadata and deletes, and no rows unless the table has not counted them.
func StatusOf(ctx context.Context, opened table.Opened) (Status, error) {
	snapshot, layout := opened.Snapshot, opened.Snapshot.Layout()
	s := Status{Ref: snapshot.Ref(), Format: layout.Format, ReadOnly: cmp.Or(snapshot.Writable(), layout.Files.Obstacle.Err())}
	history, err := snapshot.History(ctx)
	if err != nil {
		return s, err
	}
	if len(history) > 0 {
		s.Last = history[len(history)-1]
	}
	if err := s.countFiles(ctx, opened); err != nil {
		return s, err
	}
	if layout.NoCompaction == nil {
		groups, err := compact.Plan(ctx, snapshot, compact.Options{})
		if err != nil {
			return s, err
		}
		s.ToCompact = int64(lists.Sum(groups, func(g *compact.Group) int { return len(g.Files) }))
	}
	// Nothing in a young table is old enough to go.
	young := len(history) > 0 && history[0].First && time.Since(history[0].Time) < min(layout.Retention, vacuum.OrphanGrace)
	if young || s.ReadOnly != nil || layout.NoVacuum != nil {
		return s, nil
	}
	report, err := vacuumOf(ctx, opened, true)
	s.ToVacuum = report.Versions+len(report.Files) > 0
	return s, err
}

func (s *Status) countFiles(ctx context.Context, opened table.Opened) error {
	layout := opened.Snapshot.Layout()
	files, err := opened.Snapshot.Files(ctx, format.FileQuery{})
	if err != nil {
		return err
	}
	counts, err := scan.CountEach(ctx, opened.Env.Store, layout, files)
	if err != nil {
		return err
	}
	for i, count := range counts {
		s.Rows, s.DeletedRows = s.Rows+count.Rows-count.Deleted, s.DeletedRows+count.Deleted
		s.Files, s.Bytes = s.Files+1, s.Bytes+files[i].Size
		if compact.IsSmall(layout, files[i].Size) {
			s.SmallFiles++
		}
	}
	return nil
}

// vacuumOf does nothing to a table that takes no vacuum, and keeps at least what needs no force.
func vacuumOf(ctx context.Context, opened table.Opened, dryRun bool) (vacuum.Report, error) {
	options := vacuum.Options{DryRun: dryRun}
	if opened.Snapshot.Layout().Retention < vacuum.MinRetention {
		options.Retain = new(vacuum.OrphanGrace)
	}
	report, err := vacuum.Table(ctx, opened, options)
	if errors.Is(err, format.ErrUnsupported) {
		return vacuum.Report{}, nil
	}
	return report, err
}
