// Package vacuum forgets a table's old versions, and removes the files that
// nothing needs.
//
// In doubt a file stays. One is removed only if it lies in the table's folder, no
// kept version needs a file of its name, and either only forgotten versions needed
// it, or it is too old for a running write and named as table writers name theirs.
package vacuum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/addfiles"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// MinRetention is the least retention that needs no force. A running write or read
// may use files that are younger.
const MinRetention = time.Hour

// OrphanGrace is how long another writer's uncommitted file stays at least, unless the
// caller says otherwise. A table's retention speaks of versions, and may be much shorter.
const OrphanGrace = 3 * 24 * time.Hour

// Options is lakeweir.VacuumOptions, which converts to it.
type Options struct {
	Retain *time.Duration
	Force  bool
	DryRun bool
}

// Report says what was removed, or would be.
type Report struct {
	Retention time.Duration
	Versions  int
	Files     []store.Info
	// Outside counts the files that nothing needs any more, and that stay because
	// the table has its writers put them outside its folder.
	Outside int
}

// Table vacuums a table. If it fails, the table is whole, and another run goes on.
func Table(ctx context.Context, opened table.Opened, o Options) (Report, error) {
	if err := opened.Terms.RefuseBranch("a vacuum"); err != nil {
		return Report{}, err
	}
	var before Report
	for {
		report, err := pass(ctx, opened, o)
		report.Versions, report.Files = before.Versions+report.Versions, append(before.Files, report.Files...)
		if !errors.Is(err, table.ErrRevived) {
			return report, err
		}
		before = report
		if opened.Snapshot, err = opened.Table.Latest(ctx); err != nil {
			return report, err
		}
	}
}

// pass is one vacuum, which a restore or a tag may cut short.
func pass(ctx context.Context, opened table.Opened, o Options) (Report, error) {
	layout, st := opened.Snapshot.Layout(), opened.Env.Store
	retention, orphanAge, err := o.ages(layout)
	report := Report{Retention: retention}
	if err != nil {
		return report, err
	}
	if err := cmp.Or(opened.Snapshot.Writable(), layout.Files.Obstacle.Err(), layout.NoVacuum); err != nil {
		return report, err
	}
	if strings.EqualFold(layout.Properties["gc.enabled"], "false") {
		return report, fmt.Errorf("%w: the table's gc.enabled is false, so other tables may share its files", format.ErrUnsupported)
	}
	cutoff, orphanCutoff := time.Now().Add(-retention), time.Now().Add(-orphanAge)
	if retention == 0 {
		if opened.Snapshot, cutoff, err = latestBy(ctx, opened.Table, cutoff); err != nil {
			return report, err
		}
	}
	// The listing comes first: whatever is committed by the end of it is then seen as needed.
	folder, err := List(ctx, opened)
	if err != nil {
		return report, err
	}
	sweep, err := opened.BeginSweep(ctx)
	if err != nil {
		return report, err
	}
	expiry, err := commit.Expire(ctx, opened.Table, format.ExpireOptions{Cutoff: cutoff, DryRun: o.DryRun})
	if err != nil {
		return report, err
	}
	adopted, err := addfiles.Recorded(ctx, st, layout.Location)
	if err != nil {
		return report, err
	}
	unneeded := slices.DeleteFunc(slices.Clone(folder.files), func(file store.Info) bool { return expiry.Needed[file.Location] })
	lodger, err := opened.Snapshot.Lodger(ctx, layout.Location, unneeded)
	if err != nil {
		return report, err
	}
	if lodger != "" {
		opened.Env.Log.Warn("orphans stay, because another table has metadata in this folder; if that table was dropped, delete its metadata files",
			"file", lodger)
		orphanCutoff = time.Time{}
	}
	report.Versions, report.Files = expiry.Versions, folder.Garbage(layout, expiry, adopted, orphanCutoff)
	report.Outside = leftOutside(opened.Env.Log, layout, expiry)
	paths := lists.Map(report.Files, func(file store.Info) string { return file.Location })
	uploads, err := folder.DeadUploads(ctx, opened.Env, layout, expiry, orphanCutoff)
	for _, upload := range uploads {
		report.Files = append(report.Files, upload.Info)
	}
	if o.DryRun || err != nil {
		return report, err
	}
	removed, err := sweep.Remove(ctx, paths)
	if errors.Is(err, table.ErrRevived) {
		report.Files = report.Files[:removed]
		return report, err
	}
	return report, errors.Join(err, abortAll(ctx, uploads))
}

// latestBy returns the latest version, and a cutoff that expires those before it and no other.
// Each commit is later than the one before, so the times of quick ones run ahead of the clock.
func latestBy(ctx context.Context, of format.Table, now time.Time) (format.Snapshot, time.Time, error) {
	latest, err := of.Latest(ctx)
	if err != nil {
		return nil, now, err
	}
	history, err := latest.History(ctx)
	if last := len(history) - 1; last >= 0 && history[last].Time.After(now) {
		now = history[last].Time.Add(time.Nanosecond)
	}
	return latest, now, err
}

// ages returns for how long versions stay, and for how long orphans do.
func (o Options) ages(layout *format.Layout) (retention, orphanAge time.Duration, err error) {
	retention, orphanAge = layout.Retention, max(layout.Retention, OrphanGrace)
	if o.Retain != nil {
		retention, orphanAge = *o.Retain, *o.Retain
	}
	switch {
	case retention < 0 || retention < MinRetention && !o.Force:
		err = option.Errorf("a retention of %s can remove the files of a running write or read; "+
			"keep at least %s, or add {force} when nothing else uses the table", retention, MinRetention)
	case retention < layout.Retention && layout.RetentionBinds && !o.Force:
		err = option.Errorf("a retention of %s is less than the table's own, %s, on which its other readers and writers count; "+
			"lower the property delta.deletedFileRetentionDuration, or add {force}", retention, layout.Retention)
	}
	return retention, orphanAge, err
}

// leftOutside says so if the table's data folder is not its own, and counts what that leaves behind.
func leftOutside(log *slog.Logger, layout *format.Layout, expiry *format.Expiry) (files int) {
	if _, inside := store.Within(layout.Location, layout.Files.Folder+"/"); inside {
		return 0
	}
	for _, location := range expiry.Released {
		if _, isData := store.Within(layout.Files.Folder, location); isData {
			files++
		}
	}
	log.Warn("no data file is removed, because write.data.path lies outside the table's folder, where other tables may have files too; "+
		"remove orphans there with an engine that owns that folder", "folder", layout.Files.Folder, "unneeded", files)
	return files
}
