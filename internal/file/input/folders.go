package input

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/column"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// label is a value that a file's name gives to all its rows: that of a folder such
// as dt=2026-01-01, or the name itself.
type label struct {
	partition.FolderValue
	IsName bool `json:",omitempty"`
}

// readLabels goes by the name as it was given, so that it does not matter where the
// working directory lies.
func (in *Input) readLabels(f *file) error {
	path := f.name
	if f.storedSize < 0 {
		path = f.path
	}
	for _, folder := range partition.FolderValues(path) {
		i := f.labelOf(folder.Column)
		switch {
		case in.NoFolderColumns:
		case i < 0:
			f.labels = append(f.labels, label{FolderValue: folder})
		case f.labels[i].FolderValue != folder:
			return option.Errorf("two of its folders give column %q a value; name it from within the outer one, or pass {no-folder-columns}", folder.Column)
		}
	}
	if in.FileColumn != "" {
		if f.labelOf(in.FileColumn) >= 0 || namesOnly(f.columns).Index(in.FileColumn) >= 0 {
			return errFileColumn(in.FileColumn)
		}
		f.labels = append(f.labels, label{FolderValue: partition.FolderValue{Column: in.FileColumn, Text: f.name}, IsName: true})
	}
	if slices.ContainsFunc(f.labels, func(l label) bool { return !utf8.ValidString(l.Column + "=" + l.Text) }) {
		return errors.New("its name is not UTF-8, so no column can hold it; rename it")
	}
	return nil
}

func errFileColumn(name string) error {
	return option.Errorf("it has a column %q of its own; choose another name for {file-column}", name)
}

func namesOnly(names []string) schema.Schema {
	return lists.Map(names, func(name string) schema.Field { return schema.Field{Name: name} })
}

func (f *file) labelOf(name string) int {
	names := lists.Map(f.labels, func(l label) string { return l.Column })
	return namesOnly(names).Index(name)
}

// without returns the columns but those that the file's name gives and it lacks itself.
func (f *file) without(columns schema.Schema) schema.Schema {
	if len(f.labels) == 0 || f.layout != nil && f.byPosition(columns) {
		return columns
	}
	own := f.typed
	if f.layout != nil {
		own = namesOnly(f.layout.Names)
	}
	return slices.DeleteFunc(slices.Clone(columns), func(c schema.Field) bool { return f.labelOf(c.Name) >= 0 && own.Index(c.Name) < 0 })
}

// parsedInto returns the columns into which a file's text is parsed. Those that its
// name gives are null where a JSON object leaves them out.
func (f *file) parsedInto(target schema.Schema) schema.Schema {
	if len(f.labels) == 0 || f.layout != nil {
		return f.without(target)
	}
	target = slices.Clone(target)
	for i := range target {
		if f.labelOf(target[i].Name) >= 0 {
			target[i].Required, target[i].Default = false, schema.Value{}
		}
	}
	return target
}

// observeFolders adds the folders' values to the evidence of the text.
func (in *Input) observeFolders(evidence *guess.Column) {
	for _, f := range in.files {
		row := guess.NewRow(in.csv.Notation)
		for _, l := range f.labels {
			if l.IsName || f.empty {
				continue
			}
			field := row.Field([]byte(l.Column))
			if len(guess.Trim([]byte(l.Text))) > 0 {
				field.Observe(guess.Cell, []byte(l.Text))
			}
		}
		evidence.MergeFile(row)
	}
}

func (in *Input) withFileColumn(columns schema.Schema) schema.Schema {
	if in.FileColumn == "" {
		return columns
	}
	return append(slices.Clip(columns), schema.Field{Name: in.FileColumn, Type: schema.Of(schema.String)})
}

// constant is a label as a value of its column.
type constant struct {
	label
	field schema.Field
	value schema.Value
	// err says why the column cannot hold it.
	err error
}

func (r *reading) constantOf(l label) (constant, error) {
	i := r.target.Index(l.Column)
	switch {
	case i < 0 && l.IsName:
		return constant{}, option.Errorf("the table has no column %q for {file-column}; add it with {evolve}", l.Column)
	case i < 0:
		return constant{}, option.Errorf("the table has no column %q, which the file's folder gives; add it with {evolve}, or pass {no-folder-columns}", l.Column)
	}
	c := constant{label: l, field: r.target[i]}
	c.field.Required = false
	if l.IsName {
		c.field.Type, c.value = schema.Of(schema.String), schema.BytesValue(l.Text)
		return c, nil
	}
	if c.field.Guess == schema.Guessed && c.field.Type.IsFloating() && endsInSpareZero(l.Text) {
		return constant{}, option.Errorf("the folder %s=%s may name a version or a number, which would lose its last 0; pass {column-type} '%s string' or {column-type} '%[3]s %s'",
			l.Column, l.Text, schema.QuoteName(l.Column), c.field.Type)
	}
	builder := column.New(r.spec(c.field, r.in.evidence.Find(l.Column)))
	if builder.IsNull([]byte(l.Text)) {
		builder.AppendNull()
	} else if err := builder.AppendText(guess.Cell, []byte(l.Text)); err != nil {
		c.err = fmt.Errorf("the folder's value: %w", err)
		return c, nil
	}
	parsed := builder.Finish()
	defer parsed.Release()
	c.value = schema.ValueAt(parsed, 0)
	return c, nil
}

// endsInSpareZero tells 1.10, which as a float would share the partition of 1.1, from 1.0.
func endsInSpareZero(number string) bool {
	_, fraction, _ := strings.Cut(number, ".")
	return len(fraction) > 1 && strings.HasSuffix(fraction, "0")
}

// checkFoldersAbove refuses to leave a column null that a folder of the working directory
// has a value for.
func (r *reading) checkFoldersAbove(f *file) error {
	if r.in.NoFolderColumns || len(f.columns) == 0 {
		return nil
	}
	for _, folder := range partition.FolderValues(f.path) {
		lacks := f.labelOf(folder.Column) < 0 && namesOnly(f.columns).Index(folder.Column) < 0
		if lacks && r.target.Index(folder.Column) >= 0 && (f.layout == nil || !f.byPosition(r.target)) {
			return option.Errorf("it has no column %q, and its name as given leaves out the folder that has; name it as %s, or pass {no-folder-columns}",
				folder.Column, f.path)
		}
	}
	return nil
}

// labelled adds the columns that a file's name gives to the rows of its splits.
func (r *reading) labelled(f *file, next splitter) (splitter, error) {
	if err := r.checkFoldersAbove(f); err != nil {
		return nil, err
	}
	if len(f.labels) == 0 {
		return next, nil
	}
	constants, err := lists.TryMap(f.labels, r.constantOf)
	if err != nil {
		return nil, err
	}
	reject := r.reject(f)
	return next.through(func(b source.Batch, emit func(source.Batch) error) error {
		return addConstants(b, constants, reject, emit)
	}), nil
}

func addConstants(b source.Batch, constants []constant, reject source.Reject, emit func(source.Batch) error) error {
	count := int(b.Rows.NumRows())
	fields, columns := b.Rows.Schema().Fields(), slices.Clone(b.Rows.Columns())
	faults := map[int]*source.RowError{}
	for _, c := range constants {
		at := indexOf(fields, c.field.Name)
		if err := c.findFaults(b, at, faults); err != nil {
			return b.Fault(err)
		}
		delete(b.Omitted, c.field.Name)
		if at >= 0 && c.value.IsNull() {
			continue // Hive's null also stands for the empty text, which only the file tells apart.
		}
		if at < 0 {
			at = len(fields)
			fields, columns = append(fields, arrow.Field{}), append(columns, nil)
		}
		fields[at], columns[at] = c.field.Arrow(), batch.Repeat(c.field, c.value, count)
		defer columns[at].Release()
	}
	for _, values := range columns {
		values.Retain()
	}
	b.Rows = batch.New(arrow.NewSchema(fields, nil), columns, count)
	defer b.Rows.Release()
	if len(faults) == 0 {
		return emit(b)
	}
	return emitGood(b, faults, reject, emit)
}

func indexOf(fields []arrow.Field, name string) int {
	names := lists.Map(fields, func(f arrow.Field) string { return f.Name })
	return namesOnly(names).Index(name)
}

// findFaults notes the rows that cannot have the constant, of which the file may have
// its own column at a position.
func (c *constant) findFaults(b source.Batch, position int, faults map[int]*source.RowError) error {
	refuse := func(row int, err error) { faults[row] = &source.RowError{Column: c.field.Name, Err: err} }
	for row := 0; c.err != nil && row < int(b.Rows.NumRows()); row++ {
		refuse(row, c.err)
	}
	if c.err != nil || position < 0 {
		return nil
	}
	own, unfit, err := cast.Sift(b.Rows.Column(position), c.field, cast.Options{Metadata: b.Rows.Schema().Field(position).Metadata})
	if err != nil {
		return err
	}
	defer own.Release()
	if c.IsName && own.NullN() < own.Len() {
		return errFileColumn(c.Column)
	}
	for row := 0; row < own.Len() && own.NullN() < own.Len(); row++ {
		value := schema.ValueAt(own, row)
		isEmptyForNull := c.value.IsNull() && c.field.Type.Kind == schema.String && value == schema.BytesValue("")
		if !value.IsNull() && value != c.value && !isEmptyForNull {
			refuse(row, option.Errorf("the file has %q, but its folder has %q; move the row, or pass {no-folder-columns}",
				c.field.Type.Format(value), c.field.Type.Format(c.value)))
		}
	}
	for _, bad := range unfit {
		refuse(bad.Row, bad.Err)
	}
	return nil
}

// emitGood rejects the rows that have faults, and emits the others.
func emitGood(b source.Batch, faults map[int]*source.RowError, reject source.Reject, emit func(source.Batch) error) error {
	var kept []int32
	for row := range int(b.Rows.NumRows()) {
		bad := faults[row]
		if bad == nil {
			kept = append(kept, int32(row))
			continue
		}
		bad.Place = b.Locate(row)
		if err := reject.Row(bad); err != nil {
			return err
		}
	}
	if len(kept) == 0 {
		return nil
	}
	good := source.Batch{Rows: batch.Take(b.Rows, kept), Omitted: map[string][]int32{}}
	defer good.Rows.Release()
	good.Locate = func(row int) source.Place { return b.Locate(int(kept[row])) }
	for name, omitting := range b.Omitted {
		for _, row := range omitting {
			if at, isKept := slices.BinarySearch(kept, row); isKept {
				good.Omitted[name] = append(good.Omitted[name], int32(at))
			}
		}
	}
	return emit(good)
}
