package lakeweir

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/op/upkeep"
	"github.com/lakeweir/lakeweir/internal/table"
)

// Tables returns the tables in a folder or below it, in the order of their locations. They
// share one memory budget.
func Tables(ctx context.Context, root string, options Options) ([]*Table, error) {
	if root == "" {
		return nil, errors.New("the folder's name is empty")
	}
	root, err := store.Canonical(root)
	if err != nil {
		return nil, err
	}
	env := options.env()
	locations, err := table.Below(ctx, env.Store, root)
	if err != nil {
		return nil, err
	}
	return lists.TryMap(locations, func(location string) (*Table, error) {
		handle, err := table.AtPath(location, env)
		return (*Table)(handle), err
	})
}

// TableStatus is a table's health. Its JSON is what the command line prints.
type TableStatus struct {
	Table   string `json:"table"`
	Format  Format `json:"format,omitempty"`
	Version int64  `json:"version"`
	// LastCommit is zero if the table no longer knows it.
	LastCommit    time.Time `json:"last_commit,omitzero"`
	LastOperation string    `json:"last_operation,omitempty"`
	Rows          int64     `json:"rows"`
	Bytes         int64     `json:"bytes"`
	Files         int64     `json:"files"`
	// SmallFiles counts those under half the target size.
	SmallFiles int64 `json:"small_files"`
	// DeletedShare is that of the rows in the files, from 0 to 1.
	DeletedShare float64 `json:"deleted_share"`
	// Needs has "compact", "vacuum", both or neither.
	Needs []string `json:"needs"`
	// ReadOnly says why nothing may be written to the table, if that is so.
	ReadOnly string `json:"read_only,omitempty"`
	// Error says why the table could not be read.
	Error string `json:"error,omitempty"`
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func needsOf(s *upkeep.Status) []string {
	needs := []string{}
	if s.ToCompact > 0 {
		needs = append(needs, "compact")
	}
	if s.ToVacuum {
		needs = append(needs, "vacuum")
	}
	return needs
}

func handlesOf(tables []*Table) []*table.Handle { return lists.Map(tables, (*Table).handle) }

// failures sums up the errors of some of many tables.
func failures(errs []error, tables int) error {
	if len(errs) == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d tables failed:\n%w", len(errs), tables, errors.Join(errs...))
}

// Status returns the health of each table, in their order. One that cannot be read has an
// Error, and is in the error that is returned together with all of them.
func Status(ctx context.Context, tables ...*Table) ([]TableStatus, error) {
	var errs []error
	all := make([]TableStatus, len(tables))
	for i, s := range upkeep.Survey(ctx, handlesOf(tables)) {
		all[i] = TableStatus{
			Table: tables[i].Name(), Format: Format(s.Format), Version: s.Version,
			LastCommit: s.Last.Time.UTC(), LastOperation: string(s.Last.Operation),
			Rows: s.Rows, Bytes: s.Bytes, Files: s.Files, SmallFiles: s.SmallFiles, DeletedShare: s.DeletedShare(),
			Needs: needsOf(&s), ReadOnly: textOf(s.ReadOnly), Error: textOf(s.Err),
		}
		if s.Err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", tables[i].Name(), s.Err))
		}
	}
	return all, failures(errs, len(tables))
}

// MaintainOptions describes the upkeep of many tables.
type MaintainOptions struct {
	// MaxTime, unless it is 0, ends the work after so long. What was committed by then stands.
	MaxTime time.Duration
	// DryRun changes nothing, and reports what each table needs, in the order of the work.
	DryRun bool
}

// MaintainResult reports the upkeep of one table. Its JSON is what the command line prints.
type MaintainResult struct {
	Table string `json:"table"`
	// Needs is as in [TableStatus], from before the work.
	Needs []string `json:"needs"`
	// Version is the table's after the work, and Commits counts those of its compaction.
	Version        int64 `json:"version"`
	Commits        int64 `json:"commits"`
	FilesRewritten int64 `json:"files_rewritten"`
	FilesAdded     int64 `json:"files_added"`
	// These three are the vacuum's.
	VersionsExpired int64 `json:"versions_expired"`
	FilesRemoved    int64 `json:"files_removed"`
	BytesFreed      int64 `json:"bytes_freed"`
	// Postponed is set if the time ran out before the table's work was done.
	Postponed bool `json:"postponed"`
	// Error says why the work failed.
	Error string `json:"error,omitempty"`
}

// Maintain compacts and vacuums the tables that need it, the neediest first, and reports all
// in that order. It works on as many at a time as the first table's memory budget allows:
// those of [Tables], or with one [Options.Budget], share it. Other writers may go on.
//
// One table's failure does not stop the others. The error then names each that failed, and
// matches [ErrPartlyDone] if any table was changed.
func Maintain(ctx context.Context, tables []*Table, options MaintainOptions) ([]MaintainResult, error) {
	var errs []error
	var changed bool
	results := lists.Map(upkeep.Maintain(ctx, handlesOf(tables), upkeep.Options(options)), func(w *upkeep.Work) MaintainResult {
		result := MaintainResult{
			Table: w.Table.Name(), Needs: needsOf(&w.Status), Version: max(w.Version, w.Compacted.Version),
			Commits: int64(w.Compacted.Commits), FilesRewritten: w.Compacted.FilesRemoved, FilesAdded: w.Compacted.FilesAdded,
			VersionsExpired: int64(w.Vacuumed.Versions), FilesRemoved: int64(len(w.Vacuumed.Files)),
			BytesFreed: lists.Sum(w.Vacuumed.Files, func(f store.Info) int64 { return f.Size }),
			Postponed:  w.Postponed, Error: textOf(w.Err),
		}
		changed = changed || result.Commits+result.VersionsExpired+result.FilesRemoved > 0
		if w.Err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", result.Table, w.Err))
		}
		return result
	})
	err := failures(errs, len(tables))
	if err != nil && changed {
		err = fmt.Errorf("%w: %w", ErrPartlyDone, err)
	}
	return results, err
}
