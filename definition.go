package lakeweir

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/op/alter"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Format is a table format.
type Format string

// The table formats.
const (
	Iceberg Format = "iceberg"
	Delta   Format = "delta"
	// Both is one set of data files that readers of either format read. See [Snapshot.Leader].
	Both Format = "both"
)

// Leader returns the format that takes the table's commits, and whose versions it has. In
// a table of [Both], other engines write through this one, and only read the other.
func (s *Snapshot) Leader() Format { return Format(s.opened.Snapshot.Layout().Lead()) }

// Definition describes a table. A write uses it to make a table that does not
// exist yet. A table that does exist must agree with each field that is set.
type Definition struct {
	// Format is Iceberg by default.
	Format Format
	// FormatVersion is Iceberg's: 2 or 3. It is 2 by default, but 3 in a table of [Both] that has a key.
	FormatVersion int
	// Schema is the input's by default. See [ParseSchema].
	Schema *arrow.Schema
	// PartitionBy lists columns and transforms: "month(at), region, bucket(16, id)".
	PartitionBy string
	// SortBy is the order of the rows in each file: "a, b desc".
	SortBy string
	// Key names the columns that identify a row. Writes to a table with a key are
	// upserts by default, and none may double a key.
	Key        []string
	Properties map[string]string
}

// ParseSchema reads columns such as
//
//	id long not null, at timestamptz, price decimal(10,2), tags list<string>
func ParseSchema(text string) (*arrow.Schema, error) {
	columns, err := schema.Parse(text)
	if err != nil {
		return nil, err
	}
	return columns.Arrow(), nil
}

func (d Definition) internal() (format.Definition, error) {
	definition := format.Definition{
		FormatVersion: d.FormatVersion, PartitionBy: d.PartitionBy, SortBy: d.SortBy, Key: d.Key, Properties: d.Properties,
	}
	var err error
	if d.Schema != nil {
		definition.Schema, err = schema.FromArrow(d.Schema)
	}
	return definition, err
}

// Create makes an empty table, or returns [ErrTableExists].
func (t *Table) Create(ctx context.Context, definition Definition) (Result, error) {
	opened, err := t.handle().LatestOrNew(ctx, string(definition.Format))
	if opened.Exists() {
		return Result{}, fmt.Errorf("%w at %s", ErrTableExists, t.Name())
	}
	if err != nil {
		return Result{}, err
	}
	options, err := WriteOptions{Definition: definition, Mode: Mode(format.Create)}.internal(nil)
	if err != nil {
		return Result{}, err
	}
	transaction, err := txn.Begin(ctx, opened, options)
	if err != nil {
		return Result{}, err
	}
	return resultOf(transaction.Commit(ctx))
}

// Alteration lists changes to a table's definition. A nested field is named with
// dots. Columns are named as they are before the change, except in Key, SortBy,
// PartitionBy and OrderColumn.
type Alteration struct {
	// AddColumns holds a name and a type each, such as "address.zip string".
	AddColumns []string
	// WidenColumns holds a name and a wider type each, such as "id long".
	WidenColumns []string
	// RetypeColumns holds a name and any type that keeps all of the column's values,
	// such as "price decimal(12,2)". The table's files are rewritten if need be.
	RetypeColumns []string
	// RenameColumns maps old names to new ones.
	RenameColumns map[string]string
	DropColumns   []string
	// AllowNulls names required columns that become optional.
	AllowNulls []string

	// Key, SortBy and PartitionBy are left alone if nil, and removed if empty.
	// Files that exist stay as they are until they are compacted.
	Key                 *[]string
	SortBy, PartitionBy *string
	// OrderColumn and MissingColumns are the table's own choices for those of
	// [WriteOptions]. They too are left alone if nil, and removed if empty.
	OrderColumn, MissingColumns *string

	SetProperties   map[string]string
	UnsetProperties []string
	// FormatVersion upgrades an Iceberg table.
	FormatVersion int
	// Format is "both" to give the table the other format too, without rewriting its
	// files, or the name of its leading format to take the other away again.
	Format string
}

// Alter changes the table's definition in one commit. What the table's
// format does not allow is refused.
func (t *Table) Alter(ctx context.Context, alteration Alteration) (Result, error) {
	for _, name := range alteration.UnsetProperties {
		if strings.HasPrefix(name, "lakeweir.token.") || strings.HasPrefix(name, "lakeweir.position.") {
			return Result{}, option.Errorf("%s holds a token, which only a write changes; to write the same rows again, give {token} another name", name)
		}
	}
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return Result{}, err
	}
	done, err := alter.Table(ctx, opened, alter.Edits(alteration))
	return resultOf(txn.Result{Result: done}, err)
}
