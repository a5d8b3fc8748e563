// Package alter changes a table's definition. Only a new type may need its files rewritten.
package alter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Edits is lakeweir.Alteration, which converts to it.
type Edits struct {
	AddColumns    []string
	WidenColumns  []string
	RetypeColumns []string
	RenameColumns map[string]string
	DropColumns   []string
	AllowNulls    []string

	Key                 *[]string
	SortBy, PartitionBy *string
	OrderColumn         *string
	MissingColumns      *string

	SetProperties   map[string]string
	UnsetProperties []string
	FormatVersion   int
	Format          string
}

// Table commits the edits. After a lost race they apply to the newer definition.
func Table(ctx context.Context, opened table.Opened, edits Edits) (commit.Result, error) {
	request, err := commit.NewRequest(ctx, opened.Snapshot, format.Alter, nil)
	if err != nil {
		return commit.Result{}, err
	}
	editor := update.NewEditor(opened.Env, update.Options{FilePrefix: request.ID})
	done, err := commit.Run(ctx, opened, request, func(ctx context.Context, attempt commit.Attempt) (*format.Change, error) {
		return edits.change(ctx, opened.Env, editor, attempt)
	})
	editor.Finish(ctx, done, err)
	return done, err
}

func (e Edits) change(ctx context.Context, env table.Env, editor *update.Editor, attempt commit.Attempt) (*format.Change, error) {
	before := attempt.Snapshot.Layout()
	if err := e.checkMirror(before); err != nil {
		return nil, err
	}
	// The table's files can be read with all the other edits made.
	others := e
	others.RetypeColumns = nil
	readable, err := others.Apply(before)
	if err != nil {
		return nil, err
	}
	from, err := attempt.Snapshot.Propose(readable)
	if err != nil && len(e.WidenColumns) > 0 && errors.Is(err, format.ErrUnsupported) {
		err = option.Errorf("%w; {retype-column} changes any type, by rewriting the table's files", err)
	}
	if err != nil {
		return nil, err
	}
	definition, err := e.Apply(before)
	if err != nil {
		return nil, err
	}
	after := from
	if len(e.RetypeColumns) > 0 {
		after, err = update.ProposeTypes(attempt.Snapshot, &definition, true)
	}
	if err != nil || reflect.DeepEqual(before, after) {
		return nil, err
	}
	change := &format.Change{}
	if definition.Rewritten {
		if attempt, err = editor.Retype(ctx, attempt, from, after); err != nil {
			return nil, err
		}
		if change, err = editor.Change(ctx, attempt, update.Edit{}); err != nil {
			return nil, err
		}
	}
	change.Define = &definition
	if err := checkKey(ctx, env, attempt.Snapshot, before, after); err != nil {
		return nil, err
	}
	return change, checkRules(ctx, env, attempt.Snapshot, before, after)
}

// Apply returns the definition of a layout with the edits made.
func (e Edits) Apply(layout *format.Layout) (format.Definition, error) {
	edited := *layout
	var err error
	if edited.Schema, err = e.columns(layout.Schema); err != nil {
		return format.Definition{}, err
	}
	if err := e.checkDropped(layout, &edited); err != nil {
		return format.Definition{}, err
	}
	definition := edited.Definition()
	if e.Key != nil {
		definition.Key = *e.Key
		// The property is left where it names a column that another engine has dropped.
		delete(definition.Properties, format.KeyProperty)
	} else if e.edits(format.KeyProperty) {
		definition.Key = nil
	}
	if e.SortBy != nil {
		definition.SortBy = *e.SortBy
	}
	if e.PartitionBy != nil {
		definition.PartitionBy = *e.PartitionBy
	}
	if e.Format != "" && e.Format != layout.Format {
		// A table that gets or loses a side has the version that goes with that.
		definition.Format, definition.FormatVersion = e.Format, 0
	}
	definition.FormatVersion = cmp.Or(e.FormatVersion, definition.FormatVersion)
	definition.Properties = e.properties(definition.Properties)
	definition.Schema = e.guesses(layout, definition)
	return definition, nil
}

func (e Edits) edits(property string) bool {
	_, set := e.SetProperties[property]
	return set || slices.Contains(e.UnsetProperties, property)
}

func (e Edits) properties(before map[string]string) map[string]string {
	properties := map[string]string{}
	maps.Copy(properties, before)
	maps.Copy(properties, e.SetProperties)
	for _, name := range e.UnsetProperties {
		delete(properties, name)
	}
	if e.OrderColumn != nil {
		properties[format.OrderProperty] = *e.OrderColumn
	} else if e.Key != nil && len(*e.Key) == 0 {
		delete(properties, format.OrderProperty)
	}
	if e.MissingColumns != nil {
		properties[format.MissingProperty] = *e.MissingColumns
	}
	if properties[format.MissingProperty] == "" {
		delete(properties, format.MissingProperty)
	}
	return properties
}

// guesses returns the definition's columns, with the guesses that the edits leave.
func (e Edits) guesses(before *format.Layout, d format.Definition) schema.Schema {
	if e.edits(format.GuessedProperty) || e.edits(format.BlankProperty) {
		return format.MarkGuesses(d.Schema, d.Properties)
	}
	// Nobody knows how the types of such a table came about, so those of a key count as guessed.
	if _, recorded := before.Properties[format.GuessedProperty]; !recorded && e.Key != nil {
		key, _ := format.ResolveKey(d.Schema, d.Key) // Propose reports a bad key
		for i, column := range d.Schema {
			if _, old := before.Schema.Find(column.ID); slices.Contains(key, column.ID) && old.Type.Equal(column.Type) {
				d.Schema[i].Guess = schema.Guessed
			}
		}
	}
	return d.Schema
}

// checkDropped refuses to drop a column that the rest of the definition goes on using.
func (e Edits) checkDropped(before, after *format.Layout) error {
	uses := map[int]string{}
	for _, key := range before.Order.Keys {
		if e.SortBy == nil {
			uses[key.Source] = "sort order"
		}
	}
	for _, id := range before.Key {
		if e.Key == nil && !e.edits(format.KeyProperty) {
			uses[id] = "key"
		}
	}
	keepsOrder := e.OrderColumn == nil && !e.edits(format.OrderProperty) && (e.Key == nil || len(*e.Key) > 0)
	if before.OrderColumn != 0 && keepsOrder {
		uses[before.OrderColumn] = "order of a key's rows"
	}
	for _, field := range slices.Concat(before.Spec.Fields, before.Declared) {
		if e.PartitionBy == nil && field.Transform.Function != partition.Void {
			uses[field.Source] = "partitioning"
		}
	}
	for _, id := range slices.Sorted(maps.Keys(uses)) {
		if path, _ := after.Schema.Find(id); path == nil {
			return fmt.Errorf("column %q is part of the table's %s; change that too", before.Schema.NameOf(id), uses[id])
		}
	}
	return nil
}

// checkKey refuses a new key that the rows in the table break.
func checkKey(ctx context.Context, env table.Env, snapshot format.Snapshot, before, after *format.Layout) error {
	// Under a new type, two keys may have become one.
	same := slices.EqualFunc(before.Key, after.Key, func(was, now int) bool {
		_, old := before.Schema.Find(was)
		_, column := after.Schema.Find(now)
		return was == now && (old.Type.Equal(column.Type) || schema.Widens(old.Type, column.Type))
	})
	if len(after.Key) == 0 || same {
		return nil
	}
	files, err := snapshot.Files(ctx, format.FileQuery{})
	if err != nil {
		return err
	}
	err = keyed.CheckUnique(ctx, env, after, files)
	if errors.Is(err, keyed.ErrDuplicate) {
		return fmt.Errorf("%w; delete or replace such rows before making this the key", err)
	}
	return err
}

// CheckRows makes sure that a version's rows obey the key and the constraints of a layout.
func CheckRows(ctx context.Context, env table.Env, snapshot format.Snapshot, layout *format.Layout) error {
	free := &format.Layout{Schema: layout.Schema}
	if err := checkKey(ctx, env, snapshot, free, layout); err != nil {
		return err
	}
	return checkRules(ctx, env, snapshot, free, layout)
}

// checkRules makes sure that writers can evaluate the new layout's rules, and that
// the rows in the table obey its new constraints.
func checkRules(ctx context.Context, env table.Env, snapshot format.Snapshot, before, after *format.Layout) error {
	if reflect.DeepEqual(before.Rows, after.Rows) && before.Schema.Equal(after.Schema) {
		return nil
	}
	projector, err := project.New(after, project.Options{})
	isNew := func(check format.Check) bool { return !slices.Contains(before.Rows.Checks, check) }
	if err != nil || !slices.ContainsFunc(after.Rows.Checks, isNew) {
		return err
	}
	files, err := snapshot.Files(ctx, format.FileQuery{})
	if err != nil {
		return err
	}
	scanner, err := scan.New(env.Store, after, scan.Options{Budget: env.Budget})
	for i := 0; i < len(files) && err == nil; i++ {
		var read int64
		err = scanner.ReadFile(ctx, files[i], func(rows arrow.RecordBatch) error {
			checked, err := projector.Apply(source.Numbered(rows, read))
			if err != nil {
				return fmt.Errorf("the table holds a row that breaks the new constraint: %s: %w", files[i].Path, err)
			}
			read += rows.NumRows()
			checked.Release()
			return nil
		})
	}
	return err
}
