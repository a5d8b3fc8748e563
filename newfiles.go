package lakeweir

import (
	"context"
	"errors"
	"time"

	"github.com/lakeweir/lakeweir/internal/op/load"
	"github.com/lakeweir/lakeweir/internal/op/loaded"
)

// ChangedFiles says what is done with a loaded file whose content has changed, and with
// one that is the same as a file that was loaded from another folder. The zero value
// makes either an error.
type ChangedFiles string

const (
	// SkipChanged takes the file for loaded.
	SkipChanged ChangedFiles = "skip"
	// LoadChanged loads all its rows.
	LoadChanged ChangedFiles = "load"
)

// NewFilesOptions says which files count as new.
type NewFilesOptions struct {
	ChangedFiles ChangedFiles
	// SkipBadFiles leaves out a file that cannot be loaded, until it changes.
	SkipBadFiles bool
	// MinAge leaves the files that were written more recently for a later call.
	MinAge time.Duration
}

func (o NewFilesOptions) internal() load.NewFiles {
	return load.NewFiles{Changed: string(o.ChangedFiles), SkipBad: o.SkipBadFiles, MinAge: o.MinAge}
}

// NewFilesResult reports a load of new files. Its Result sums up the commits, and has
// the version after them, which is -1 if there is still no table.
type NewFilesResult struct {
	Result
	Commits      int   `json:"commits"`
	FilesLoaded  int64 `json:"files_loaded"`
	FilesSkipped int64 `json:"files_skipped"`
	// BadFiles names those that are left out as bad, whichever call found that.
	BadFiles []string `json:"bad_files"`
}

func newFilesResultOf(s load.Summary, err error) (NewFilesResult, error) {
	return NewFilesResult{Result(s.Report), s.Commits, s.FilesLoaded, s.FilesSkipped, s.BadFiles}, exported(err)
}

// LoadNew is [Table.Load] for those of the files that the table has not yet taken. The
// table keeps a list of them, in the same commits as their rows, so a call may be
// repeated or made twice at once. Many files take several commits; an error after the
// first is an [ErrPartlyDone]. A table that has rows and no list needs [Table.MarkLoaded].
func (t *Table) LoadNew(ctx context.Context, files []string, options LoadOptions, which NewFilesOptions) (NewFilesResult, error) {
	internal, err := options.internal(files)
	if err != nil {
		return NewFilesResult{}, err
	}
	return newFilesResultOf(load.RunNew(ctx, t.handle(), internal, which.internal()))
}

// Watch calls [Table.LoadNew] again and again, with a pause in between, and reports each
// call that has found something. It returns nil once ctx ends.
func (t *Table) Watch(
	ctx context.Context, files []string, options LoadOptions, which NewFilesOptions, pause time.Duration, report func(NewFilesResult),
) error {
	if pause <= 0 {
		return errors.New("the pause between two looks for new files must be above zero")
	}
	return load.Watch(ctx, t.handle().Env(), pause, func() error {
		result, err := t.LoadNew(ctx, files, options, which)
		if result.Commits > 0 || len(result.BadFiles) > 0 {
			report(result)
		}
		return err
	})
}

// MarkLoaded puts the files that [Table.LoadNew] would find on the table's list, and loads
// none of their rows. It declares that the table has no others, so files may be empty.
func (t *Table) MarkLoaded(ctx context.Context, files []string, options LoadOptions, which NewFilesOptions) (NewFilesResult, error) {
	internal, err := options.internal(files)
	if err != nil {
		return NewFilesResult{}, err
	}
	return newFilesResultOf(load.Mark(ctx, t.handle(), internal, which.internal()))
}

// AddNewFiles is to [Table.AddFiles] as [Table.LoadNew] is to [Table.Load], but cannot skip bad files.
func (t *Table) AddNewFiles(ctx context.Context, files []string, options AddFilesOptions, which NewFilesOptions) (NewFilesResult, error) {
	internal, err := options.internal(files)
	if err != nil {
		return NewFilesResult{}, err
	}
	return newFilesResultOf(load.AddNewFiles(ctx, t.handle(), internal, which.internal(), options.Copy))
}

// LoadedFile is an entry of a table's list of files.
type LoadedFile struct {
	// Version is that of the commit, or nil if that has left the history.
	Version *int64    `json:"version"`
	Time    time.Time `json:"time"`
	// Fate is loaded, marked, queried or bad.
	Fate  string `json:"fate"`
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// LoadedFiles returns the list that [Table.LoadNew] goes by, in the order of its commits.
func (s *Snapshot) LoadedFiles(ctx context.Context) (files []LoadedFile, err error) {
	list, err := loaded.Read(ctx, s.opened.Env.Store, s.opened.Snapshot, nil)
	if err != nil || !list.Exists() {
		return nil, err
	}
	history, err := s.opened.Snapshot.History(ctx)
	if err != nil {
		return nil, err
	}
	versions := map[string]*int64{}
	for _, c := range history {
		versions[c.ID] = &c.Version
	}
	for e := range list.All {
		if e.Fate != loaded.Seen {
			files = append(files, LoadedFile{versions[e.By.ID], e.By.Time.UTC(), string(e.Fate), e.Location, e.Size})
		}
	}
	return files, nil
}
