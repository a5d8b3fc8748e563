package changes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

var (
	versionColumn = schema.Field{Name: "_commit_version", Type: schema.Of(schema.Long)}
	timeColumn    = schema.Field{Name: "_commit_timestamp", Type: schema.Of(schema.TimestampTZ)}
)

// Since returns the changes after one version of a table and up to another, each with its
// commit's version and time. A nil since is the time before the table. If net is set they
// are the difference of the two, as if one commit had made it.
func Since(ctx context.Context, since format.Snapshot, until table.Opened, net bool) (source.Source, schema.Schema, error) {
	layout := until.Snapshot.Layout()
	columns := slices.Concat(layout.Schema, schema.Schema{update.ChangeType, versionColumn, timeColumn})
	if layout.Schema.Index(versionColumn.Name) >= 0 || layout.Schema.Index(timeColumn.Name) >= 0 {
		return nil, nil, fmt.Errorf("the table has a column %s or %s of its own; rename it", versionColumn.Name, timeColumn.Name)
	}
	commits, err := commitsBetween(ctx, since, until.Snapshot, net)
	if err != nil {
		return nil, nil, err
	}
	lister := newLister(ctx, since, until.Snapshot)
	before, err := lister.filesOf(ctx, since)
	if err != nil {
		return nil, nil, err
	}
	var all []source.Source
	for _, c := range commits {
		version := until.Snapshot
		if c.Ref != version.Ref() {
			if version, err = At(ctx, until.Table, c.Ref); err != nil {
				return nil, nil, err
			}
		}
		after, err := lister.filesOf(ctx, version)
		if err != nil {
			return nil, nil, err
		}
		if c.DataChange || before.rereads(after) {
			rows, err := changesOf(ctx, until.Env, layout, before, after)
			if err != nil {
				return nil, nil, fmt.Errorf("version %d: %w", c.Version, err)
			}
			all = append(all, source.Map(rows, stamp(c, columns.Arrow())))
		}
		before = after
	}
	return source.Concat(all...), columns, nil
}

func changesOf(ctx context.Context, env table.Env, layout *format.Layout, before, after listing) (source.Source, error) {
	difference, err := compare(ctx, env, layout, before, after)
	if err != nil {
		return nil, err
	}
	return difference.Rows()
}

// At opens a version by all that is known of it.
func At(ctx context.Context, of format.Table, ref format.Ref) (format.Snapshot, error) {
	if ref.SnapshotID != 0 {
		return of.At(ctx, ref.SnapshotID)
	}
	return of.At(ctx, ref.Version)
}

// CheckOrder refuses a range that runs backwards, or from one table to another.
func CheckOrder(since, until format.Snapshot) error {
	switch {
	case since == nil:
	case since.Ref().TableID != until.Ref().TableID:
		return fmt.Errorf("%w: the table has been made anew since version %d", ErrIncomparable, since.Ref().Version)
	case since.Ref().Version > until.Ref().Version:
		return fmt.Errorf("the changes start at version %d, which is after their end, %d; swap the two", since.Ref().Version, until.Ref().Version)
	}
	return nil
}

func commitsBetween(ctx context.Context, since, until format.Snapshot, net bool) ([]format.Commit, error) {
	if err := CheckOrder(since, until); err != nil {
		return nil, err
	}
	history, err := until.History(ctx)
	if err != nil || len(history) == 0 {
		return nil, err
	}
	if net {
		last := history[len(history)-1]
		last.DataChange = true
		return []format.Commit{last}, nil
	}
	if since != nil {
		history, err = knownSince(ctx, since.Ref(), until, history)
	} else if !history[0].First {
		err = fmt.Errorf("the history starts at version %d: %w", history[0].Version, format.ErrHistoryGone)
	}
	if errors.Is(err, format.ErrHistoryGone) {
		return nil, option.Errorf("%w; for only the difference between the two versions, pass {net}", err)
	}
	return history, err
}

// knownSince returns the commits of a history that follow a version. Those that a stream
// has thinned out cannot be opened, and their changes count as the next one's.
func knownSince(ctx context.Context, base format.Ref, until format.Snapshot, history []format.Commit) (known []format.Commit, _ error) {
	all, err := until.Since(ctx, base)
	opens := lists.Set(history, func(c format.Commit) format.Ref { return c.Ref })
	changed := false
	for _, c := range all {
		changed = changed || c.DataChange
		if opens[c.Ref] {
			c.DataChange, changed = changed, false
			known = append(known, c)
		}
	}
	return known, err
}

func stamp(c format.Commit, like *arrow.Schema) source.Step {
	return func(b source.Batch, emit func(source.Batch) error) error {
		count := int(b.Rows.NumRows())
		b.Rows = batch.Extend(like, b.Rows,
			batch.Repeat(versionColumn, schema.IntValue(c.Version), count), batch.Repeat(timeColumn, schema.IntValue(c.Time.UnixMicro()), count))
		defer b.Rows.Release()
		return emit(b)
	}
}
