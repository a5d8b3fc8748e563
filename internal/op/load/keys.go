package load

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// KeyColumns returns those by which a delete matches a table's rows. names are for a table without a key.
func KeyColumns(layout *format.Layout, names []string) (schema.Schema, error) {
	key, err := format.ResolveKey(layout.Schema, names)
	switch {
	case err != nil:
	case len(layout.Key) > 0 && len(key) > 0 && !slices.Equal(key, layout.Key):
		err = option.Errorf("the table has a key of its own; leave {key} out")
	case len(layout.Key) > 0:
		key = layout.Key
	case len(key) == 0:
		err = option.Errorf("the table has no key by which to match rows; name its columns with {key}")
	}
	return lists.Map(key, func(id int) schema.Field {
		_, field := layout.Schema.Find(id)
		return field
	}), err
}

// Keys reads files as a delete by keys would, and lends add their keys, maybe concurrently and
// more than once. It writes nothing.
func Keys(ctx context.Context, env table.Env, reading Reading, key schema.Schema, add func(arrow.RecordBatch) error) error {
	if reading.Rejects != nil {
		return option.Errorf("every key must be read here, so that none is missed; leave {rejects} out")
	}
	r := newReader(reading, env)
	defer r.close()
	if err := r.open(ctx); err != nil {
		return err
	}
	for {
		again, err := r.surveyAfter(ctx, ProjectKeys(ctx, env, r.keySource(key, input.SourceOptions{}), key, add))
		if !again {
			if err == nil {
				r.warn(env)
			}
			return err
		}
	}
}

// keySource reads any columns beside the keys as they were guessed.
func (r *reader) keySource(columns schema.Schema, options input.SourceOptions) source.Source {
	given := r.input.Schema()
	if given.Index(columns[0].Name) >= 0 {
		options.Guessed = map[string]bool{}
		for _, column := range given {
			if columns.Index(column.Name) < 0 {
				columns, options.Guessed[column.Name] = append(slices.Clip(columns), column), true
			}
		}
	}
	return r.input.Source(columns, options)
}

// ProjectKeys is Keys for rows of any source.
func ProjectKeys(ctx context.Context, env table.Env, rows source.Source, key schema.Schema, add func(arrow.RecordBatch) error) error {
	projector, err := project.New(&format.Layout{Schema: key}, project.Options{CheckUTF8: true})
	if err != nil {
		return err
	}
	defer projector.Close()
	return scan.Unordered(ctx, rows, env.Threads, func(b source.Batch) error {
		given := schema.Schema(lists.Map(b.Rows.Schema().Fields(), func(f arrow.Field) schema.Field { return schema.Field{Name: f.Name} }))
		fields, columns := make([]arrow.Field, len(key)), make([]arrow.Array, len(key))
		for i, field := range key {
			at := given.Index(field.Name)
			if at < 0 {
				return b.Fault(option.Errorf("the input has no column %q, by which rows are matched; add it to the input", field.Name))
			}
			fields[i], columns[i] = b.Rows.Schema().Field(at), b.Rows.Column(at)
		}
		for _, column := range columns {
			column.Retain()
		}
		b.Rows = batch.New(arrow.NewSchema(fields, nil), columns, int(b.Rows.NumRows()))
		defer b.Rows.Release()
		keys, err := projector.Apply(b)
		if err != nil {
			return err
		}
		defer keys.Release()
		plain := batch.Plain(key.Arrow(), keys)
		defer plain.Release()
		return add(plain)
	})
}
