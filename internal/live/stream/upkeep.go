package stream

import (
	"context"
	"time"

	"github.com/lakeweir/lakeweir/internal/op/compact"
	"github.com/lakeweir/lakeweir/internal/op/vacuum"
	"github.com/lakeweir/lakeweir/internal/table"
)

const (
	// flushesPerLook is how often the table's files are looked at.
	flushesPerLook       = 4
	flushesPerLookBehind = 64
	// A vacuum reads all of the table's history, so there are only so many in each retention.
	vacuumsPerRetention = 7
)

// keepUp compacts and vacuums beside the flushes, which treat it as any other writer.
func (p *parts) keepUp(ctx context.Context, flushed <-chan struct{}) {
	var looked int64
	var vacuumed time.Time
	for {
		select {
		case <-flushed:
		case <-ctx.Done():
			return
		}
		flushes := p.buffer.status().Flushes
		behind := p.options.Behind != nil && p.options.Behind()
		if flushes < looked+flushesPerLook || behind && flushes < looked+flushesPerLookBehind {
			continue
		}
		looked = flushes
		layout := p.target.lastShape().layout
		if layout.NoCompaction == nil {
			p.tend(ctx, "compacted", compactUntidy)
		}
		if layout.NoVacuum == nil && time.Since(vacuumed) >= min(max(layout.Retention/vacuumsPerRetention, time.Hour), 24*time.Hour) {
			vacuumed = time.Now()
			p.tend(ctx, "vacuumed", func(ctx context.Context, opened table.Opened) error {
				_, err := vacuum.Table(ctx, opened, vacuum.Options{})
				return err
			})
		}
	}
}

func (p *parts) tend(ctx context.Context, verb string, work func(context.Context, table.Opened) error) {
	now, err := p.target.look(ctx)
	if err == nil {
		err = work(ctx, now.Opened)
	}
	if err != nil && ctx.Err() == nil {
		p.target.warn("the table could not be "+verb+"; that is tried again later", err)
	}
}

func compactUntidy(ctx context.Context, opened table.Opened) error {
	options := compact.Options{Policy: compact.Continuous}
	groups, err := compact.Plan(ctx, opened.Snapshot, options)
	if err != nil || len(groups) == 0 {
		return err
	}
	done, err := opened.Env.Budget.Turn(ctx)
	if err != nil {
		return err
	}
	defer done()
	_, err = compact.Table(ctx, opened, compact.Job{Options: options})
	return err
}
