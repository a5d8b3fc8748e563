package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/loaded"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// What may be done with a loaded file whose content has changed, other than to stop.
const (
	SkipChanged = "skip"
	LoadChanged = "load"
)

// A part bounds what a failure wastes, and the size of one commit.
const (
	partFiles = 1000
	partBytes = 16 << 30
	// fewFiles are cheap enough to look at again after each bad one among them.
	fewFiles = 64
)

// NewFiles says which files count as new.
type NewFiles struct {
	Changed string
	SkipBad bool
	MinAge  time.Duration
}

// Summary is all the commits of a load of new files.
type Summary struct {
	txn.Report
	Commits                   int
	FilesLoaded, FilesSkipped int64
	BadFiles                  []string
}

// RunNew loads the files that the table's list lacks, a part in each commit.
func RunNew(ctx context.Context, handle *table.Handle, o Options, n NewFiles) (Summary, error) {
	b := &backlog{handle: handle, options: o, NewFiles: n, extent: loaded.Whole}
	b.take = func(ctx context.Context, part Options) (txn.Result, error) { return Run(ctx, handle, part) }
	return b.run(ctx)
}

// backlog is one load of new files.
type backlog struct {
	NewFiles
	handle  *table.Handle
	options Options
	extent  loaded.Extent
	// take commits a part: the rows of its files, and its record.
	take func(ctx context.Context, part Options) (txn.Result, error)

	list *loaded.List
	sifted
	// bad holds the files that have failed since the last commit.
	bad []loaded.Entry
	// limit is the most files in the next part.
	limit   int
	summary Summary
}

func (n NewFiles) check(o Options) error {
	switch {
	case o.Txn.Token != nil:
		return option.Errorf("{new-files} is safe to repeat as it is, and may make several commits; leave out {token}")
	case o.Txn.Mode == format.Overwrite || o.Txn.Mode == format.ReplacePartitions:
		return option.Errorf("with {new-files}, {mode} %s would remove the rows of earlier files; append or upsert", o.Txn.Mode)
	case len(o.Options.Command) > 0:
		return option.Errorf("{new-files} needs a folder, a glob or files; leave out {from-command}")
	case n.Changed != "" && n.Changed != SkipChanged && n.Changed != LoadChanged:
		return option.Errorf("{changed-files} is skip or load, not %q", n.Changed)
	case n.MinAge < 0:
		return option.Errorf("{min-age} cannot be below zero")
	default:
		return nil
	}
}

func (b *backlog) run(ctx context.Context) (Summary, error) {
	if err := b.check(b.options); err != nil {
		return Summary{}, err
	}
	if len(b.options.Names) == 0 {
		return Summary{}, errors.New("no input is named")
	}
	// Reading a long list takes about as long as finding its files.
	var reading errgroup.Group
	reading.Go(func() error { return b.readList(ctx) })
	found, err := input.Find(ctx, b.handle.Env().Store, b.options.Names, b.options.Options.Choice)
	err = cmp.Or(err, reading.Wait())
	if err == nil && len(found) == 0 {
		err = b.checkInclude(ctx)
	}
	if err != nil {
		return Summary{}, err
	}
	b.limit, b.summary.BadFiles = partFiles, []string{}
	err = b.takeAll(ctx, found)
	for errors.Is(err, loaded.ErrRaced) {
		b.summary.BadFiles = b.summary.BadFiles[:len(b.summary.BadFiles)-len(b.bad)]
		b.bad = nil
		err = b.readList(ctx)
		if err == nil {
			err = b.takeAll(ctx, found)
		}
	}
	named := lists.SetOf(b.summary.BadFiles)
	for _, name := range b.stillBad {
		if !named[name] {
			named[name], b.summary.BadFiles = true, append(b.summary.BadFiles, name)
		}
	}
	if len(b.stillBad) > 0 {
		b.handle.Env().Log.Warn("bad files are still not loaded; to try them again, run once without skipping bad files",
			"count", len(b.stillBad), "first", b.stillBad[0])
	}
	b.summary.FilesSkipped = int64(len(found)-len(b.summary.BadFiles)) - b.summary.FilesLoaded
	if err != nil && b.summary.Commits > 0 {
		err = fmt.Errorf("%w: %d files are loaded, and another run goes on from there: %w", commit.ErrPartlyDone, b.summary.FilesLoaded, err)
	}
	return b.summary, err
}

// checkInclude refuses what is most likely a mistyped glob, which would pass for no new files for ever.
func (b *backlog) checkInclude(ctx context.Context) error {
	choice := b.options.Options.Choice
	if len(choice.Include) == 0 {
		return nil
	}
	// What only the glob had kept out of the way, such as a table, is no fault.
	others, _ := input.Find(ctx, b.handle.Env().Store, b.options.Names, input.Choice{Exclude: choice.Exclude})
	for root := range lists.Set(candidatesOf(others), func(c *candidate) string { return c.realRoot }) {
		for e := range b.list.All {
			if relative, within := store.Within(root, e.Location); within && choice.Admits(strings.Split(relative, "/")) {
				return nil
			}
		}
	}
	if len(others) > 0 {
		return option.Errorf("{include} matches none of the files, and none that the table has loaded; correct it, or wait for the first such file")
	}
	return nil
}

func (b *backlog) readList(ctx context.Context) error {
	opened, err := b.handle.LatestOrNew(ctx, b.options.Format)
	if err != nil {
		return err
	}
	b.summary.Version, b.summary.SnapshotID = opened.Snapshot.Ref().Version, opened.Snapshot.Ref().SnapshotID
	if b.list, err = loaded.Read(ctx, opened.Env.Store, opened.Snapshot, b.list); err != nil {
		return err
	}
	return b.list.CheckWhole(ctx, opened.Snapshot)
}

// takeAll commits those of the files that the list lacks.
func (b *backlog) takeAll(ctx context.Context, found []input.Found) (err error) {
	s := sifter{NewFiles: b.NewFiles, store: b.handle.Env().Store, list: b.list}
	b.sifted, err = s.sift(ctx, candidatesOf(found))
	for err == nil && len(b.fresh) > 0 {
		err = b.takePart(ctx)
	}
	if err == nil && len(b.bad)+len(b.moved) > 0 {
		err = b.commit(ctx, nil, b.onlyNote)
	}
	return err
}

// takePart commits the first of the fresh files, or finds out which of them to leave.
func (b *backlog) takePart(ctx context.Context) error {
	count, size := 0, int64(0)
	for count < min(len(b.fresh), b.limit) && size < partBytes {
		size += b.fresh[count].Size
		count++
	}
	part := b.fresh[:count]
	err := b.commit(ctx, part, b.take)
	if errors.Is(err, input.ErrEmpty) {
		err = b.commit(ctx, part, b.onlyNote)
	}
	if err != nil {
		return b.setAside(ctx, part, err)
	}
	b.fresh, b.limit = b.fresh[count:], min(2*b.limit, partFiles)
	return nil
}

func (b *backlog) commit(ctx context.Context, part []*candidate, take func(context.Context, Options) (txn.Result, error)) error {
	entries, err := entriesOf(ctx, b.handle.Env().Store, part, b.extent)
	if err != nil {
		return err
	}
	options := b.options
	options.Names = nil
	for _, c := range part {
		options.Options.Found = append(options.Options.Found, c.Found)
	}
	options.record = &loaded.Record{Entries: slices.Concat(b.redelivered, b.moved, b.bad, entries), ChosenBy: b.list, NeedsWhole: true}
	result, err := take(ctx, options)
	if errors.Is(err, errNothingToNoteIn) {
		return nil
	}
	if err != nil {
		return err
	}
	b.redelivered, b.moved, b.bad = nil, nil, nil
	b.summary.Add(result.Report())
	b.summary.Commits++
	b.summary.FilesLoaded += int64(len(part))
	return result.Behind()
}

// errNothingToNoteIn means that no file has had a row to make the table from.
var errNothingToNoteIn = errors.New("there is no table yet")

// onlyNote commits a record without any rows.
func (b *backlog) onlyNote(ctx context.Context, part Options) (txn.Result, error) {
	opened, err := b.handle.LatestOrNew(ctx, b.options.Format)
	if err != nil {
		return txn.Result{}, err
	}
	if !opened.Exists() {
		return txn.Result{}, errNothingToNoteIn
	}
	return note(ctx, opened, txn.Options{Engine: part.Txn.Engine, Label: part.Txn.Label}, part.record)
}

func note(ctx context.Context, opened table.Opened, options txn.Options, record *loaded.Record) (txn.Result, error) {
	transaction, err := txn.Begin(ctx, opened, options)
	if err != nil {
		return txn.Result{}, err
	}
	return record.Commit(ctx, transaction)
}

// setAside returns nil if the part's failure is one file's, and the load may go on without it.
func (b *backlog) setAside(ctx context.Context, part []*candidate, err error) error {
	overLimit := slices.Contains(option.Names(err), "max-rejects")
	blamed := slices.IndexFunc(part, func(c *candidate) bool { return c.Name == input.FileOf(err) })
	_, ofSystem := errors.AsType[*fs.PathError](err)
	log := b.handle.Env().Log
	switch {
	case ctx.Err() != nil:
		return err
	case errors.Is(err, input.ErrChanging) && blamed >= 0:
		log.Warn("a file is being written, and is left for the next run", "file", part[blamed].Name)
	case !b.SkipBad || ofSystem || blamed < 0 && !overLimit:
		return err
	case overLimit && len(part) > 1:
		// A limit is passed by files together. It is one file's fault only if that passes it alone.
		b.limit = len(part) / 2
		return nil
	default:
		blamed = max(blamed, 0)
		log.Warn("a bad file is skipped until it changes, or a run does not skip bad files", "error", err)
		part[blamed].entry.Fate = loaded.Bad
		b.bad = append(b.bad, part[blamed].entry)
		b.summary.BadFiles = append(b.summary.BadFiles, part[blamed].Name)
	}
	b.fresh = slices.Delete(b.fresh, blamed, blamed+1)
	b.limit = min(b.limit, max(len(part)/2, fewFiles))
	return nil
}

// Watch calls run until ctx ends, with a pause between the calls.
func Watch(ctx context.Context, env table.Env, pause time.Duration, run func() error) error {
	for {
		err := run()
		switch {
		case errors.Is(err, format.ErrUnknownOutcome), errors.Is(err, commit.ErrConflict):
			// The list settles either: it has the files if, and only if, the table has their rows.
			env.Log.Warn("the files are tried again", "error", err)
		case err != nil && ctx.Err() == nil:
			return err
		}
		if !retry.Sleep(ctx, pause) {
			return nil
		}
	}
}
