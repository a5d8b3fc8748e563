package upkeep

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/op/compact"
	"github.com/lakeweir/lakeweir/internal/op/vacuum"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	// memoryPerTable is what a compaction needs in order to write row groups of a useful size.
	memoryPerTable = 256 << 20
	// timedPartBytes is committed at a time under a deadline, which wastes no more than that.
	timedPartBytes = 1 << 30
)

// Options is lakeweir.MaintainOptions, which converts to it.
type Options struct {
	MaxTime time.Duration
	DryRun  bool
}

// Work is what was done for one table.
type Work struct {
	Table *table.Handle
	// Status is from before the work, and has the work's error.
	Status
	Compacted compact.Summary
	Vacuumed  vacuum.Report
	// Postponed is set if the time ran out first.
	Postponed bool
}

// Maintain compacts and vacuums the tables that need it, and returns all, the neediest first.
func Maintain(ctx context.Context, tables []*table.Handle, o Options) []*Work {
	if len(tables) == 0 {
		return nil
	}
	timed, job := ctx, compact.Job{}
	if o.MaxTime > 0 {
		var cancel context.CancelFunc
		timed, cancel = context.WithTimeout(ctx, o.MaxTime)
		defer cancel()
		job.PartBytes = timedPartBytes
	}
	// All are looked at however little time there is, so that what is postponed is known.
	statuses := Survey(ctx, tables)
	all := lists.Map(lists.Positions(len(tables)), func(i int) *Work { return &Work{Table: tables[i], Status: statuses[i]} })
	slices.SortStableFunc(all, func(a, b *Work) int { return cmp.Compare(b.need(), a.need()) })

	env := tables[0].Env()
	atOnce := max(min(env.Threads, int(env.Budget.Limit()/memoryPerTable)), 1)
	_ = parallel.All(atOnce, all, func(w *Work) error { // each keeps its own error
		if w.Err != nil || w.need() == 0 || o.DryRun {
			return nil
		}
		w.Err = w.run(timed, job)
		if w.Err != nil && timed.Err() != nil && ctx.Err() == nil && !errors.Is(w.Err, format.ErrUnknownOutcome) {
			w.Postponed, w.Err = true, nil
		}
		return nil
	})
	return all
}

func (w *Work) run(ctx context.Context, job compact.Job) error {
	if err := cmp.Or(ctx.Err(), w.ReadOnly); err != nil {
		return err
	}
	opened, err := w.Table.Fresh().Latest(ctx)
	if err != nil {
		return err
	}
	var compactErr, vacuumErr error
	if w.ToCompact > 0 {
		w.Compacted, compactErr = compact.Table(ctx, opened, job)
	}
	if w.ToVacuum {
		w.Vacuumed, vacuumErr = vacuumOf(ctx, opened, false)
	}
	return errors.Join(compactErr, vacuumErr)
}
