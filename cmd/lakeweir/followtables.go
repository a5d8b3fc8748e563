package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	mirror "github.com/lakeweir/lakeweir/internal/live/postgres"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/postgres"
)

// tableFlags choose the source tables, and describe their mirrors.
type tableFlags struct {
	names                                            []string
	definition                                       lakeweir.Definition
	partitionBy, sortBy, textColumns, excludeColumns []string
}

func (f *tableFlags) add(command *cobra.Command, o *postgres.Options) {
	flags := command.Flags()
	flags.Var(names(&f.names), "tables", "the tables to follow, such as public.orders,public.customers")
	flags.Var(names(&o.Schemas), "schemas", "follow every table of these schemas, and take up new ones")
	flags.StringVar(&o.Publication, "publication", "", "use the publication of this `name`, which an administrator has made; alone, follow all of it")
	flags.Var(names(&o.ExcludeTables), "exclude-tables", "do not follow these tables, or no longer")
	flags.StringArrayVar(&f.excludeColumns, "exclude-columns", nil, "keep columns out of the mirror for good: `[TABLE=]a,b`; may be repeated")
	addChoice(command, &f.definition.Format, "format", "format of new tables (default iceberg)", "iceberg", "delta", "both")
	flags.Var(formatVersion(&f.definition.FormatVersion), "format-version", "Iceberg format version of new tables (default 2; 3 for both)")
	flags.Var(pairs(&f.definition.Properties, "K=V"), "property", "property of new tables; may be repeated")
	flags.StringArrayVar(&f.partitionBy, "partition-by", nil, "partition new tables, or one: `[TABLE=]terms`; may be repeated")
	flags.StringArrayVar(&f.sortBy, "sort-by", nil, "sort the files of new tables, or of one: `[TABLE=]terms`; may be repeated")
	flags.StringArrayVar(&f.textColumns, "text-columns", nil, "keep columns as the text that PostgreSQL prints: `[TABLE=]a,b`; may be repeated")
}

// tableSetting is a flag whose values are for all tables, or for the one that they name.
type tableSetting struct {
	flag   string
	values []string
	set    func(*postgres.Table, string)
}

func (f *tableFlags) settings() []tableSetting {
	return []tableSetting{
		{"--partition-by", f.partitionBy, func(t *postgres.Table, terms string) { t.Definition.PartitionBy = terms }},
		{"--sort-by", f.sortBy, func(t *postgres.Table, terms string) { t.Definition.SortBy = terms }},
		{"--text-columns", f.textColumns, func(t *postgres.Table, list string) { t.TextColumns = withColumns(t.TextColumns, list) }},
		{"--exclude-columns", f.excludeColumns, func(t *postgres.Table, list string) { t.ExcludeColumns = withColumns(t.ExcludeColumns, list) }},
	}
}

func withColumns(columns []string, list string) []string {
	columns = slices.Clone(columns)
	for _, column := range schema.SplitList(list) {
		columns = append(columns, strings.Join(schema.SplitName(column), "."))
	}
	return columns
}

// resolve applies the values that are for all tables, and then those that name one.
func (f *tableFlags) resolve(o *postgres.Options) error {
	each := postgres.Table{Definition: f.definition}
	for _, setting := range f.settings() {
		for _, value := range setting.values {
			if _, _, named := cutTable(value); !named {
				setting.set(&each, value)
			}
		}
	}
	o.ExcludeColumns, each.ExcludeColumns = each.ExcludeColumns, nil
	for _, name := range f.names {
		o.Tables = append(o.Tables, withName(each, name))
	}
	o.Found = []postgres.Table{each}
	for _, setting := range f.settings() {
		for _, value := range setting.values {
			name, rest, named := cutTable(value)
			if !named {
				continue
			}
			t := described(o, name)
			if t == nil {
				return fmt.Errorf("%s names %s, which is not among --tables", setting.flag, name)
			}
			setting.set(t, rest)
		}
	}
	return nil
}

func withName(t postgres.Table, name string) postgres.Table {
	t.Name = name
	return t
}

// described returns the options of a table, or nil if it cannot be among those that are followed.
func described(o *postgres.Options, text string) *postgres.Table {
	name, err := mirror.ParseName(text)
	if err != nil {
		return nil
	}
	for _, tables := range [][]postgres.Table{o.Tables, o.Found} {
		for i, t := range tables {
			bare, _ := mirror.CutOnly(t.Name)
			if other, _ := mirror.ParseName(bare); other == name {
				return &tables[i]
			}
		}
	}
	if len(o.Schemas) == 0 && (o.Publication == "" || len(o.Tables) > 0) {
		return nil
	}
	o.Found = append(o.Found, withName(o.Found[0], text))
	return &o.Found[len(o.Found)-1]
}

// cutTable cuts at the first = that is not in quotes.
func cutTable(value string) (table, rest string, named bool) {
	quoted := false
	for i, r := range value {
		quoted = quoted != (r == '"')
		if r == '=' && !quoted {
			return value[:i], value[i+1:], true
		}
	}
	return "", value, false
}
