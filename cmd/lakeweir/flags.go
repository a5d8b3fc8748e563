package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/literal"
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
func names(into *[]string) parsed {
	return parsed{"a,b", func(text string) error {
		*into = append(*into, schema.SplitList(text)...)
		return nil
	}}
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

// versionFlag is --at: a version, or a time.
type versionFlag struct {
	version *int64
	moment  *time.Time
	// isClock is set if the time was written without a zone. It is then in that of where, if any.
	isClock bool
	where   *whereFlags
}

func (v *versionFlag) add(command *cobra.Command) { v.addAs(command, "at", "read an earlier version") }

func (v *versionFlag) addAs(command *cobra.Command, name, usage string) {
	command.Flags().Var(parsed{"VERSION|TIME", func(text string) error {
		if version, err := strconv.ParseInt(text, 10, 64); err == nil {
			v.version, v.moment = &version, nil
			return nil
		}
		instant := schema.Of(schema.TimestampTZ)
		value, err := literal.Parse(instant, text)
		if err != nil {
			return errors.New("write a version, or a time such as 2026-03-01T12:00:00Z")
		}
		written, _ := literal.ParseMoment([]byte(text))
		v.version, v.moment, v.isClock = nil, new(instant.Time(value)), !written.HasZone
		return nil
	}}, name, usage+"; a time without a zone is UTC")
}

// open returns the latest version unless the flag was given.
func (v *versionFlag) open(ctx context.Context, table *lakeweir.Table) (*lakeweir.Snapshot, error) {
	switch {
	case v.version != nil:
		return table.SnapshotAt(ctx, *v.version)
	case v.moment != nil:
		return table.SnapshotAsOf(ctx, *v.moment)
	default:
		return table.Snapshot(ctx)
	}
}

// snapshotAction makes the body of a command that reads the version given by --at.
func (a *app) snapshotAction(
	at *versionFlag, body func(context.Context, *lakeweir.Snapshot) error,
) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, args []string) error {
		if at.where != nil {
			// A Delta table's own partition values may be written without a zone too.
			a.timeZone = at.where.zone
		}
		table, err := a.open(ctx, args[0])
		if err != nil {
			return err
		}
		if at.moment != nil && at.isClock && at.where != nil && at.where.zone != nil {
			if *at.moment, err = expr.Instant(*at.moment, at.where.zone); err != nil {
				return usageError{err}
			}
		}
		snapshot, err := at.open(ctx, table)
		if err == nil {
			snapshot, err = a.parent.pin(ctx, table, snapshot)
		}
		if err != nil {
			return err
		}
		return body(ctx, snapshot)
	})
}
