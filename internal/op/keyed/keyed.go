// Package keyed decides which row of each key survives a write.
//
// These are the rules of a key. Every way of writing obeys them, and test/ways
// holds each way to them.
//
//  1. Keys are compared byte for byte, in the table's types: null equals null, NaN
//     equals NaN, and -0 equals 0. Hashes only find candidates.
//  2. Rows apply in the order of their arrival, after the stored row. Each replaces the
//     row of its key, or deletes it.
//  3. With an order column, a row whose value there is less than that of the row before
//     it is late, and does nothing. Null is least. A delete's value is remembered,
//     for the table's retention.
//  4. A patch leaves the columns that it omits as they are. Where its key has no row,
//     they get their defaults.
//  5. A row without a value in an identity column keeps that of the row which it replaces.
//
// A task writes all of its rows as an append would, and the keys that it deletes
// to files of their own. Its Intake notes which of them a later one supersedes.
// At the commit a Resolver compares the tasks with each other and with the table,
// and names the rows to delete by position. Patches instead wait among the keys,
// and the Resolver makes whole rows of them.
package keyed

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Rules says how the rows of a write are matched. Columns are top-level and primitive.
type Rules struct {
	// Key lists the ids of the columns that identify a row.
	Key []int `json:"key"`
	// Order is the id of the column whose greatest value wins, or 0. Null is least.
	Order int `json:"order,omitempty"`
	// Marker names the input's column that makes a row a delete: by being true or,
	// if MarkerValue is set, by having that text.
	Marker      string `json:"marker,omitempty"`
	MarkerValue string `json:"marker_value,omitempty"`
	// Patch makes each row a patch. Guard refuses a write that would erase a stored
	// value in a column that none of its rows names.
	Patch bool `json:"patch,omitempty"`
	Guard bool `json:"guard,omitempty"`
	// Whole says that the patches omit nothing but the values of identity columns.
	Whole bool `json:"whole,omitempty"`
	// Partial says that a patch whose marker is null is no row by itself, and is refused where its key has none.
	Partial bool `json:"partial,omitempty"`
}

// columns returns the ids of the key's columns and then the ordering column.
func (r Rules) columns() []int {
	if r.Order == 0 {
		return r.Key
	}
	return append(slices.Clip(r.Key), r.Order)
}

// positions returns where the columns are among the table's.
func (r Rules) positions(layout *format.Layout) []int {
	var positions []int
	for _, id := range r.columns() {
		path, _ := layout.Schema.Find(id)
		positions = append(positions, path[0])
	}
	return positions
}

// Columns returns the table's columns that a delete needs.
func (r Rules) Columns(layout *format.Layout) schema.Schema {
	var columns schema.Schema
	for _, id := range r.columns() {
		_, field := layout.Schema.Find(id)
		columns = append(columns, field)
	}
	return columns
}

// Check refuses rules that do not fit the table.
func (r Rules) Check(layout *format.Layout) error {
	for _, id := range r.columns() {
		if path, field := layout.Schema.Find(id); len(path) != 1 || field.Type.Nested() {
			return fmt.Errorf("rows cannot be matched by %q, which is nested; use top-level columns of primitive types",
				layout.Schema.NameOf(id))
		}
	}
	if slices.Contains(r.Key, r.Order) {
		return fmt.Errorf("the order column %q is part of the key, so it orders nothing; name another",
			layout.Schema.NameOf(r.Order))
	}
	return nil
}

// CheckInput refuses an input without one of the columns, whose rows would all
// look alike in it.
func (r Rules) CheckInput(layout *format.Layout, names []string) error {
	given := positionsIn(layout.Schema, names)
	for i, field := range layout.Schema {
		if slices.Contains(r.columns(), field.ID) && given[i] < 0 && !layout.Rows.Fills(field.ID) {
			return fmt.Errorf("the input has no column %q, by which rows are matched; add it to the input", field.Name)
		}
	}
	return nil
}

// positionsIn returns where each of the columns is among an input's names, or -1.
func positionsIn(columns schema.Schema, names []string) []int {
	positions := slices.Repeat([]int{-1}, len(columns))
	for position, name := range names {
		if i := columns.Index(name); i >= 0 {
			positions[i] = position
		}
	}
	return positions
}

// keyFiles returns the layout of the files that hold the keys of deletes, and any patches.
func (r Rules) keyFiles(table *format.Layout) *format.Layout {
	layout := &format.Layout{Location: table.Location, Schema: r.Columns(table), Files: table.Files}
	if r.Patch {
		layout = staging(table)
	}
	layout.Files.Stats = slices.AppendSeq(slices.Clone(r.Key), maps.Keys(layout.Rows.Identity))
	return layout
}

// rowID is a scan.Origin as a dv.Set holds it.
type rowID = uint64

func firstRowOf(file int) rowID { return rowID(scan.OriginOf(file, 0)) }

func fileOf(row rowID) int { return scan.Origin(row).File() }

func positionOf(row rowID) uint64 { return uint64(scan.Origin(row).Position()) }

// byPath adds a set of rowIDs to rows.
func byPath(set *dv.Set, path func(file int) string, rows update.Rows) {
	buffer := make([]rowID, 4096)
	for all := set.ManyIterator(); ; {
		ids := buffer[:all.NextMany(buffer)]
		if len(ids) == 0 {
			return
		}
		for len(ids) > 0 {
			file := fileOf(ids[0])
			n, _ := slices.BinarySearch(ids, firstRowOf(file+1))
			for i := range n {
				ids[i] = positionOf(ids[i])
			}
			rows.Of(path(file)).AddMany(ids[:n])
			ids = ids[n:]
		}
	}
}
