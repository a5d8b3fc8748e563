package lakeweir

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/op/erase"
	"github.com/lakeweir/lakeweir/internal/op/load"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// ErrStillHeld means that something which an erasure may not remove, such as a tag, has the
// rows. [EraseResult.Holders] names each.
var ErrStillHeld = erase.ErrStillHeld

const defaultGrace = time.Second

// EraseOptions describes an erasure.
type EraseOptions struct {
	// Key names the columns by which keys are matched, in a table that has no key.
	Key []string
	// DryRun changes nothing, and reports what the erasure would cost.
	DryRun bool
	// Grace is how long running reads and writes get to finish before the files that they
	// may be using go. If nil, it is a second.
	Grace *time.Duration
	// Force also removes uncommitted files of the last three days that hold the rows. That
	// breaks the table if their write is still running, and then commits.
	Force bool
	// StateDir is a folder with the state of the table's streams, where the table does not
	// say where that is.
	StateDir string
}

// EraseResult reports an erasure. Its JSON is what the command line prints.
type EraseResult struct {
	Version    int64 `json:"version"`
	SnapshotID int64 `json:"snapshot_id,omitempty,string"`
	// RowsErased counts the rows that were live.
	RowsErased int64 `json:"rows_erased"`
	// FilesRewritten and BytesRewritten count the live files that were replaced.
	FilesRewritten int64 `json:"files_rewritten"`
	BytesRewritten int64 `json:"bytes_rewritten"`
	// VersionsExpired counts those that can no longer be read.
	VersionsExpired int64 `json:"versions_expired"`
	// MetadataFilesCleaned counts those of the log that were written anew or removed.
	MetadataFilesCleaned int64 `json:"metadata_files_cleaned"`
	FilesRemoved         int64 `json:"files_removed"`
	BytesFreed           int64 `json:"bytes_freed"`
	// Holders is empty if nothing has the rows any more or, in a dry run, would have.
	Holders []EraseHolder `json:"holders"`
	DryRun  bool          `json:"dry_run"`
}

// EraseHolder is something that has the rows, and that an erasure may not remove.
type EraseHolder struct {
	// Name is a file's location, or a kind and a name, as in "tag audit".
	Name string `json:"name"`
	// Remedy says why it stays, and what to do.
	Remedy string `json:"remedy"`
}

// Erase removes the rows for which a SQL predicate is true from every version of the table,
// and their values from every file: also from statistics, change feeds and a stream's key
// index. In a table with a key, a row's earlier states go with it. Versions that had the
// rows can no longer be read. Other writers may go on, and tokens stay as they are.
//
// It ends with a search of what is left, and returns [ErrStillHeld] if that finds the rows.
// After any error it can be repeated.
func (t *Table) Erase(ctx context.Context, where string, options EraseOptions) (EraseResult, error) {
	if strings.TrimSpace(where) == "" {
		return EraseResult{}, errors.New("an erasure needs a predicate")
	}
	if len(options.Key) > 0 {
		return EraseResult{}, errors.New("an erasure by predicate takes no key")
	}
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return EraseResult{}, err
	}
	return t.erase(ctx, opened, erase.Target{Where: where}, options)
}

// EraseKeys is [Table.Erase] for the rows whose key is among a reader's rows.
func (t *Table) EraseKeys(ctx context.Context, keys array.RecordReader, options EraseOptions) (EraseResult, error) {
	return withKeys(ctx, t, options.Key, keysOf(keys), func(opened table.Opened, target erase.Target) (EraseResult, error) {
		return t.erase(ctx, opened, target, options)
	})
}

// EraseKeysIn is [Table.EraseKeys] for keys in files, as [Table.Load] reads them.
func (t *Table) EraseKeysIn(ctx context.Context, files []string, input InputOptions, options EraseOptions) (EraseResult, error) {
	return withKeys(ctx, t, options.Key, keysIn(files, input), func(opened table.Opened, target erase.Target) (EraseResult, error) {
		return t.erase(ctx, opened, target, options)
	})
}

func (t *Table) erase(ctx context.Context, opened table.Opened, target erase.Target, o EraseOptions) (EraseResult, error) {
	options := erase.Options{Target: target, DryRun: o.DryRun, Force: o.Force, Grace: defaultGrace}
	if o.Grace != nil {
		options.Grace = *o.Grace
	}
	options.Streams = func(ctx context.Context, streams erase.Streams) ([]erase.Holder, error) {
		return stream.Erase(ctx, t.handle().Env().Store, o.StateDir, streams)
	}
	done, err := erase.Table(ctx, opened, options)
	result := EraseResult{
		Version: done.Version, SnapshotID: done.SnapshotID, RowsErased: done.Rows, DryRun: o.DryRun,
		FilesRewritten: done.FilesRewritten, BytesRewritten: done.BytesRewritten,
		VersionsExpired: done.Versions, MetadataFilesCleaned: done.MetadataFiles, FilesRemoved: int64(len(done.Removed)),
		Holders: lists.Map(done.Holders, func(h erase.Holder) EraseHolder { return EraseHolder{h.Name, h.Remedy.Error()} }),
	}
	for _, file := range done.Removed {
		result.BytesFreed += file.Size
	}
	return result, err
}

// keyReader fills a set with keys of the given columns.
type keyReader func(ctx context.Context, env table.Env, columns schema.Schema, into *erase.Keys) error

func keysOf(rows array.RecordReader) keyReader {
	return func(ctx context.Context, env table.Env, columns schema.Schema, into *erase.Keys) error {
		return load.ProjectKeys(ctx, env, source.FromReader(rows), columns, into.Add)
	}
}

func keysIn(files []string, input InputOptions) keyReader {
	return func(ctx context.Context, env table.Env, columns schema.Schema, into *erase.Keys) error {
		return load.Keys(ctx, env, input.reading(files), columns, into.Add)
	}
}

func withKeys[R any](
	ctx context.Context, t *Table, names []string, read keyReader, use func(table.Opened, erase.Target) (R, error),
) (result R, err error) {
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return result, err
	}
	columns, err := load.KeyColumns(opened.Snapshot.Layout(), names)
	if err != nil {
		return result, err
	}
	keys := erase.NewKeys(columns, opened.Env.Budget)
	defer keys.Close()
	if err := read(ctx, t.handle().Env(), columns, keys); err != nil {
		return result, exported(err)
	}
	return use(opened, erase.Target{Keys: keys})
}
