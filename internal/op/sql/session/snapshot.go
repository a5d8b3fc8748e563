//go:build cgo

package session

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

const (
	// rowIDColumn holds each row's scan.Origin among the snapshot's files.
	rowIDColumn = "lakeweir row"

	// assumedRows and assumedRowBytes stand in for counts that are not known.
	assumedRows     = 1 << 20
	assumedRowBytes = 64
)

// snapshot is a table as one query reads it.
type snapshot struct {
	table.Opened
	by     *statement
	layout *format.Layout
	// isTarget is set if the round writes to this version. The snapshot then shows what
	// the round's earlier statements have written.
	isTarget bool
	// rowIDs adds rowIDColumn and, where rows have one, lastingIDColumn.
	rowIDs bool
	// filter, if set, selects at least the rows that the query needs. It is settled
	// before the files are listed.
	filter *expr.Predicate

	list   sync.Once
	listed bool
	// stored are the table's own files, and files those that the query reads.
	stored, files []format.LiveFile
	listErr       error
}

func (s *statement) newSnapshot(opened table.Opened) *snapshot {
	v := &snapshot{Opened: opened, by: s, layout: opened.Snapshot.Layout()}
	s.read = append(s.read, v)
	return v
}

// snapshotOf returns the version of a table that the round sees. With ErrNoTable it
// returns the place for one.
func (s *statement) snapshotOf(handle *table.Handle) (*snapshot, error) {
	opened, err := s.open(s.running, handle, "")
	if err != nil {
		return nil, err
	}
	v := s.newSnapshot(opened)
	v.isTarget = s.step.target != nil && s.step.target.Name() == opened.Name
	if v.isTarget && v.layout == nil && s.txn != nil {
		v.layout = s.txn.State().Target.Layout
	}
	if v.layout == nil {
		return v, fmt.Errorf("%w at %s; make it with CREATE TABLE", table.ErrNoTable, v.Name)
	}
	return v, nil
}

// again returns the same version for another query.
func (v *snapshot) again() *snapshot {
	next := v.by.newSnapshot(v.Opened)
	next.layout, next.isTarget, next.rowIDs = v.layout, v.isTarget, v.rowIDs
	return next
}

func (v *snapshot) narrow(filter *expr.Predicate) {
	if v.filter != nil {
		filter = expr.And(v.filter, filter)
	}
	v.filter = filter
}

// describeReads says what the round's queries take from each table.
func (r *round) describeReads() (text string) {
	for _, v := range r.read {
		if !v.listed {
			continue
		}
		text += fmt.Sprintf("; reads %d data files of %s", len(v.files), v.Name)
		if v.filter != nil {
			text += fmt.Sprintf(" where %.200s", v.filter)
		}
	}
	return text
}

func (v *snapshot) fileQuery() format.FileQuery {
	if v.filter == nil {
		return format.FileQuery{}
	}
	return format.FileQuery{Filter: v.filter, Stats: true}
}

func (v *snapshot) liveFiles(ctx context.Context) ([]format.LiveFile, error) {
	v.list.Do(func() {
		v.listed = true
		if v.Exists() {
			v.stored, v.listErr = v.Snapshot.Files(ctx, v.fileQuery())
		}
		v.files = v.stored
		if v.listErr == nil && v.isTarget {
			v.files, v.listErr = v.by.asWritten(v.stored)
		}
	})
	return v.files, v.listErr
}

// asWritten returns files of the target with what the round has done to it so far.
func (r *round) asWritten(stored []format.LiveFile) (files []format.LiveFile, err error) {
	files = slices.Clone(stored)
	for _, file := range r.added() {
		files = append(files, update.Pending(file))
	}
	for i, file := range files {
		if files[i], err = update.Without(file, r.deleted[file.Path]); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// checkCurrent returns a conflict unless the query would read the same files in a later version.
func (v *snapshot) checkCurrent(ctx context.Context, latest format.Snapshot) error {
	stale := fmt.Errorf("%w: rows that the statement reads were changed meanwhile; run it again", commit.ErrConflict)
	if !reflect.DeepEqual(latest.Layout().Schema, v.layout.Schema) {
		return stale
	}
	now, err := latest.Files(ctx, v.fileQuery())
	if err != nil {
		return err
	}
	// A file that is older than the table's row ids gets them from a later commit.
	rowsOf := func(files []format.LiveFile) map[string]format.LiveFile {
		byPath := make(map[string]format.LiveFile, len(files))
		for i := range files {
			byPath[files[i].Path] = format.LiveFile{Deletes: files[i].Deletes, FirstRowID: files[i].FirstRowID}
		}
		return byPath
	}
	if !reflect.DeepEqual(rowsOf(now), rowsOf(v.stored)) {
		return stale
	}
	return nil
}

func (v *snapshot) Columns() schema.Schema {
	if !v.rowIDs {
		return v.layout.Schema
	}
	columns := append(slices.Clone(v.layout.Schema), schema.Field{Name: rowIDColumn, Type: schema.Of(schema.Long)})
	if v.layout.Lineage != nil {
		columns = append(columns, schema.Field{Name: lastingIDColumn, Type: schema.Of(schema.Long)})
	}
	return columns
}

func (v *snapshot) EstimateRows() (rows int64, _ error) {
	if v.by.planning {
		return assumedRows, nil
	}
	files, err := v.liveFiles(v.by.running)
	for i := range files {
		if files[i].Rows == schema.Unknown {
			rows += files[i].Size / assumedRowBytes
		} else {
			rows += files[i].Rows
		}
	}
	return rows, err
}

func (v *snapshot) Read(positions []int) (duck.Batches, error) { return v.readRows(positions, nil) }

// readRows reads only some rows, if they are given.
func (v *snapshot) readRows(positions []int, only update.Rows) (duck.Batches, error) {
	files, err := v.liveFiles(v.by.running)
	if err != nil {
		return nil, err
	}
	columns := v.layout.Schema
	origin, lastingID := slices.Index(positions, len(columns)), slices.Index(positions, len(columns)+1)
	// Dictionaries are expanded only for the rows that are kept.
	options := scan.Options{
		Columns: []int{}, Only: only, Origin: origin >= 0, Lineage: lastingID >= 0, Dictionaries: true, Budget: v.Env.Budget,
	}
	if only == nil {
		options.Filter = v.filter
	}
	// scanned says where each of the positions is among the scan's columns.
	scanned := make([]int, len(positions))
	for i, position := range positions {
		if position < len(columns) {
			scanned[i] = len(options.Columns)
			options.Columns = append(options.Columns, columns[position].ID)
		}
	}
	scanner, err := scan.New(v.Env.Store, v.layout, options)
	if err != nil {
		return nil, err
	}
	if options.Lineage {
		scanned[lastingID] = len(options.Columns)
	}
	if options.Origin {
		scanned[origin] = len(scanner.Schema()) - 1
	}
	rows := source.Map(scanner.Source(files), expand(scanner.Schema().Arrow()))
	if options.Lineage || options.Origin {
		rows = source.Map(rows, choose(scanned))
	}
	return v.by.batchesOf(rows), nil
}

func expand(plain *arrow.Schema) source.Step {
	return func(b source.Batch, emit func(source.Batch) error) error {
		return b.EmitAs(batch.Plain(plain, b.Rows), emit)
	}
}

// choose returns a step that keeps the columns at some positions, in that order.
func choose(positions []int) source.Step {
	return func(b source.Batch, emit func(source.Batch) error) error {
		return b.EmitAs(batch.Select(b.Rows, positions), emit)
	}
}
