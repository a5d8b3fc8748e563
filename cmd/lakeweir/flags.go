package main

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// addDefinitionFlags adds the options of a new table.
func addDefinitionFlags(command *cobra.Command, d *lakeweir.Definition) {
	flags := command.Flags()
	addChoice(command, &d.Format, "format", "format of a new table (default iceberg)", "iceberg", "delta", "both")
	flags.Var(formatVersion(&d.FormatVersion), "format-version", "Iceberg format version of a new table (default 2; 3 for both with a key)")
	flags.Var(parsed{"columns", func(text string) (err error) {
		d.Schema, err = lakeweir.ParseSchema(text)
		return err
	}}, "schema", "columns of a new table, such as 'id long not null, price decimal(10,2)'")
	flags.StringVar(&d.PartitionBy, "partition-by", "", "partition a new table by these `terms`, such as 'month(at),region,bucket(16,id)'")
	flags.StringVar(&d.SortBy, "sort-by", "", "sort the rows in each file by these `terms`, such as 'a,b desc'")
	flags.Var(names(&d.Key), "key", "columns that identify a row; writes then upsert")
	flags.Var(pairs(&d.Properties, "K=V"), "property", "property of a new table; may be repeated")
}

func formatVersion(into *int) parsed {
	return parsed{"2|3", func(text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 2 || *into > 3 {
			return errors.New("use 2 or 3")
		}
		return nil
	}}
}

// names is a flag that lists columns, in which a name with a comma is quoted.
func names(into *[]string) addsUp {
	return addsUp{parsed{"a,b", func(text string) error {
		*into = append(*into, schema.SplitList(text)...)
		return nil
	}}}
}

const defaultMode = "(default: upsert if it has a key, else append)"

// addWriteFlags adds the options of a write, and of the table that it may make.
func addWriteFlags(command *cobra.Command, o *lakeweir.WriteOptions) {
	addDefinitionFlags(command, &o.Definition)
	addChoice(command, &o.Mode, "mode", "what becomes of the table's rows "+defaultMode,
		"append", "overwrite", "replace-partitions", "upsert")
	command.Flags().BoolVar(&o.AllowEmpty, "allow-empty", false, "let an overwrite without rows empty the table")
	addTokenFlag(command, &o.Token)
	addFileFlags(command, &o.Compression, &o.TargetFileSize)
	command.Flags().BoolVar(&o.Evolve, "evolve", false, "add new columns and widen types, in the same commit")
	command.Flags().StringVar(&o.DeleteColumn, "delete-column", "", "delete the key of each row in which this `column` is true")
	command.Flags().StringVar(&o.DeleteValue, "delete-value", "", "the `text` in --delete-column that marks a delete, such as D")
	command.Flags().StringVar(&o.OrderColumn, "order-column", "", "of the rows of a key, keep that with the greatest value in this `column`; stored if --key is given too")
	addChoice(command, &o.MissingColumns, "missing-columns", "what an upsert does with a column that its input lacks; a new table stores it",
		"keep", "null")
}

// addFileFlags adds the options of new data files.
func addFileFlags(command *cobra.Command, compression *string, targetSize *int64) {
	addChoice(command, compression, "compression", "codec (default: the table's, else zstd for Iceberg and snappy for Delta)",
		"zstd", "snappy", "gzip", "none")
	command.Flags().Var(size(targetSize), "target-file-size", "size of data files (default: the table's, else 256MiB)")
}

func addTokenFlag(command *cobra.Command, token *lakeweir.Token) {
	command.Flags().Var(parsed{"APP:N", func(text string) (err error) {
		*token, err = lakeweir.ParseToken(text)
		return err
	}}, "token", "commit only if APP has not committed N or a later number, which makes a rerun harmless")
}
