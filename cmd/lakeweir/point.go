package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// versionFlag is --at: a version, a time, or else the name of a tag or a branch.
type versionFlag struct {
	text    string
	version *int64
	moment  *time.Time
	// isClock is set if the time was written without a zone. It is then in that of where, if any.
	isClock bool
	where   *whereFlags
}

func (v *versionFlag) add(command *cobra.Command) { v.addAs(command, "at", "read an earlier version") }

func (v *versionFlag) addAs(command *cobra.Command, name, usage string) {
	command.Flags().Var(parsed{"VERSION|TIME|TAG", v.set}, name, usage+"; a time without a zone is UTC")
}

func (v *versionFlag) set(text string) error {
	v.text, v.version, v.moment = text, nil, nil
	if text == "" {
		return errors.New("write a version, a tag, or a time such as 2026-03-01T12:00:00Z")
	}
	if version, err := strconv.ParseInt(text, 10, 64); err == nil {
		v.version = &version
		return nil
	}
	instant := schema.Of(schema.TimestampTZ)
	if value, err := literal.Parse(instant, text); err == nil {
		written, _ := literal.ParseMoment([]byte(text))
		v.moment, v.isClock = new(instant.Time(value)), !written.HasZone
	}
	return nil
}

// open returns the latest version unless the flag was given.
func (v *versionFlag) open(ctx context.Context, table *lakeweir.Table) (*lakeweir.Snapshot, error) {
	switch {
	case v.version != nil:
		if err := v.refuseTwin(ctx, table, "version", fmt.Sprint("+", *v.version)); err != nil {
			return nil, err
		}
		return table.SnapshotAt(ctx, *v.version)
	case v.moment != nil:
		if err := v.refuseTwin(ctx, table, "time", v.moment.UTC().Format(time.RFC3339Nano)); err != nil {
			return nil, err
		}
		return table.SnapshotAsOf(ctx, *v.moment)
	case v.text != "":
		return table.SnapshotNamed(ctx, v.text)
	default:
		return table.Snapshot(ctx)
	}
}

// refuseTwin is for a tag that another engine has named after a day or a year. Spelled is what else it may mean.
func (v *versionFlag) refuseTwin(ctx context.Context, table *lakeweir.Table, meaning, spelled string) error {
	refs, err := table.Refs(ctx)
	if i := slices.IndexFunc(refs, func(ref lakeweir.Ref) bool { return ref.Name == v.text }); i >= 0 {
		return usagef("%s is both a %s and a %s; write %d for the %[3]s, or %[5]s for the %[2]s", v.text, meaning, refs[i].Kind, refs[i].SnapshotID, spelled)
	}
	return err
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
		if at.text != "" && at.version == nil && at.moment == nil && a.terms.branch != "" {
			return usagef("%s names one version, whichever branch it is on; leave out --branch", at.text)
		}
		table, err := a.open(ctx, args[0])
		if err == nil {
			table, err = a.underTerms(table)
		}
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
