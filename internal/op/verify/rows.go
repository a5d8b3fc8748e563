package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// rowCheck looks at each batch of one file's live rows.
type rowCheck func(rows arrow.RecordBatch) error

// checkRows decodes a file, which checks its pages' checksums, and compares its
// rows with what the table says of them.
func (c *checker) checkRows(ctx context.Context, file format.LiveFile) (live int64, err error) {
	tallies := c.tallies(file)
	checks := []rowCheck{c.checkRowIDs, c.orderCheck(file)}
	for _, tally := range tallies {
		checks = append(checks, tally.add)
	}
	spec := c.layout.SpecByID(file.SpecID)
	// A partitioning that we cannot compute, or whose column is gone, cannot be checked.
	if partitioner, err := partition.NewPartitioner(c.layout.Schema, spec); err == nil && len(spec.Fields) > 0 {
		defer partitioner.Release()
		checks = append(checks, partitionCheck(partitioner, spec, file.Partition))
	}
	if projector, err := project.New(c.layout, project.Options{Extra: c.scanner.Schema()[len(c.layout.Schema):]}); err == nil {
		defer projector.Close()
		checks = append(checks, rulesCheck(projector, &live))
	}
	err = c.scanner.ReadFile(ctx, file, func(rows arrow.RecordBatch) error {
		for _, check := range checks {
			if err := check(rows); err != nil {
				return err
			}
		}
		live += rows.NumRows()
		return nil
	})
	for i := 0; i < len(tallies) && err == nil; i++ {
		c.fault(file.Path, tallies[i].compare(len(file.Deletes) == 0))
	}
	return live, err
}

func rulesCheck(projector *project.Projector, earlier *int64) rowCheck {
	return func(rows arrow.RecordBatch) error {
		checked, err := projector.Apply(source.Numbered(rows, *earlier))
		if err == nil {
			checked.Release()
		}
		return err
	}
}

func partitionCheck(partitioner *partition.Partitioner, spec partition.Spec, recorded partition.Tuple) rowCheck {
	return func(rows arrow.RecordBatch) error {
		if _, err := partitioner.Assign(rows); err != nil {
			return err
		}
		for number := range int32(partitioner.Len()) {
			if actual := partitioner.Tuple(number); !slices.Equal(actual, recorded) {
				return fmt.Errorf("it has a row of partition %s, but the table records %s", spec.Folder(actual), spec.Folder(recorded))
			}
		}
		return nil
	}
}

// orderCheck follows the leading columns of the order that the file claims.
func (c *checker) orderCheck(file format.LiveFile) rowCheck {
	order := c.layout.Order
	var previous []byte
	keys := batch.Keys{FoldZero: true}
	return func(rows arrow.RecordBatch) error {
		if file.OrderID == 0 || file.OrderID != order.ID {
			return nil
		}
		var columns []batch.KeyColumn
		for _, key := range order.Keys {
			path, field := c.layout.Schema.Find(key.Source)
			if key.Transform.Function != partition.Identity {
				break
			}
			values := batch.Field(rows, path)
			defer values.Release()
			columns = append(columns, batch.KeyColumn{Values: values, Descending: key.Descending, NullsLast: key.NullsLast})
			if field.Type.IsFloating() {
				break // Writers differ on whether -0 comes before 0, and so on what follows.
			}
		}
		if len(columns) == 0 {
			return nil
		}
		keys.Reset()
		keys.Append(columns...)
		for i := range keys.Len() {
			if bytes.Compare(previous, keys.At(i)) > 0 {
				return fmt.Errorf("its rows are not in the order %s, as the table records", order.Text(c.layout.Schema))
			}
			previous = append(previous[:0], keys.At(i)...)
		}
		return nil
	}
}

func (c *checker) checkRowIDs(rows arrow.RecordBatch) error {
	if c.layout.Lineage == nil {
		return nil
	}
	column := rows.Column(len(c.layout.Schema))
	c.mu.Lock()
	defer c.mu.Unlock()
	for row, id := range batch.Values[int64](column.Data()) {
		if column.IsValid(row) && !c.rowIDs.CheckedAdd(uint64(id)) {
			return fmt.Errorf("it has the row id %d, which another row has too", id)
		}
	}
	return nil
}

// tally counts the values of one field that its statistics speak of.
type tally struct {
	name     string
	recorded schema.Stats
	columns  schema.Schema
	counts   [3]struct {
		of *expr.Predicate
		n  int64
	}
}

const (
	nulls = iota
	nans
	outside
)

func (c *checker) tallies(file format.LiveFile) []*tally {
	s := c.layout.Schema
	var tallies []*tally
	for id, stats := range file.Stats.All() {
		// Only a primitive field that is in no list or map has one value a row.
		path, field := s.Lookup(s.NamesTo(id)...)
		if path == nil || !field.Type.Comparable() {
			continue
		}
		t := &tally{name: s.NameOf(id), recorded: stats, columns: c.scanner.Schema()}
		isNaN := expr.Or()
		if field.Type.IsFloating() {
			isNaN = expr.Compare(s, id, expr.Equal, schema.FloatValue(math.NaN()))
		}
		// A comparison with an unknown bound selects nothing.
		beyond := expr.Or(expr.Compare(s, id, expr.Less, stats.Min), expr.Compare(s, id, expr.Greater, stats.Max))
		t.counts[nulls].of, t.counts[nans].of, t.counts[outside].of = expr.IsNull(s, id), isNaN, expr.And(beyond, expr.Not(isNaN))
		tallies = append(tallies, t)
	}
	return tallies
}

func (t *tally) add(rows arrow.RecordBatch) error {
	for i := range t.counts {
		selected, err := t.counts[i].of.Eval(rows, t.columns)
		if err != nil {
			return err
		}
		t.counts[i].n += int64(len(selected))
	}
	return nil
}

// compare allows the recorded counts to be higher if rows have been deleted.
func (t *tally) compare(whole bool) error {
	var errs []error
	for what, counts := range map[string][2]int64{
		"nulls": {t.counts[nulls].n, t.recorded.Nulls}, "NaNs": {t.counts[nans].n, t.recorded.NaNs},
	} {
		if actual, recorded := counts[0], counts[1]; recorded != schema.Unknown && (actual > recorded || whole && actual < recorded) {
			errs = append(errs, fmt.Errorf("column %q has %d %s, but the table records %d", t.name, actual, what, recorded))
		}
	}
	if n := t.counts[outside].n; n > 0 {
		errs = append(errs, fmt.Errorf("column %q has %d values outside its recorded bounds, so filters can miss them", t.name, n))
	}
	return errors.Join(errs...)
}
