package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/live/httpapi"
	"github.com/lakeweir/lakeweir/internal/live/root"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// tables opens a stream for each table that is asked for, and again if it breaks.
type tables struct {
	env       table.Env
	root      *root.Root
	unlock    func()
	options   Options
	validName *regexp.Regexp
	// slots has a *slot for each name under which a table has been found.
	slots  sync.Map
	closed atomic.Bool
}

type slot struct {
	opening sync.Mutex
	stream  atomic.Pointer[stream.Stream]
}

// newTables keeps other servers from the root, since an idle stream gives up its own lock.
func newTables(env table.Env, folder string, options Options) (*tables, error) {
	if options.StateDir != "" {
		var err error
		if options.StateDir, err = store.Canonical(options.StateDir); err != nil {
			return nil, err
		}
	}
	r, err := root.New(env, folder, options.StateDir, options.Namespace)
	if err != nil {
		return nil, err
	}
	t := &tables{env: env, root: r, options: options, validName: regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)}
	unlock, err := env.Store.Lock(store.Join(t.states(), table.OwnFolder, "serve.lock"))
	if errors.Is(err, store.ErrLocked) {
		err = fmt.Errorf("%w: a server is running with the state in %s; stop it first", stream.ErrFenced, t.states())
	}
	t.unlock = sync.OnceFunc(unlock)
	return t, err
}

// states returns the local folder that has a subfolder for each table.
func (t *tables) states() string { return cmp.Or(t.options.StateDir, t.root.Folder) }

func (t *tables) handle(ctx context.Context, name string) (*table.Handle, error) {
	if !t.validName.MatchString(name) {
		return nil, httpapi.Invalid(fmt.Errorf("%q is no table name: use up to 128 letters, digits, _ . and -, starting with a letter or a digit", name))
	}
	handle, err := t.root.Table(ctx, name)
	if err != nil || handle.Name() == store.Join(t.root.Folder, name) {
		return handle, err
	}
	// Two names must not lead to one table.
	if spelled := handle.Name()[strings.LastIndexByte(handle.Name(), '.')+1:]; spelled != name {
		return nil, httpapi.Invalid(fmt.Errorf("a table in a catalog has no dot in its name, and in Glue no capital; use %s", spelled))
	}
	return handle, nil
}

// resume opens the tables that have state. One that cannot be opened does not stop the others.
func (t *tables) resume(ctx context.Context) error {
	if err := t.keepNamespace(ctx); err != nil {
		return errors.Join(err, t.close(ctx))
	}
	entries, err := os.ReadDir(t.states())
	if err != nil {
		return errors.Join(err, t.close(ctx))
	}
	for _, entry := range entries {
		if _, err := os.Stat(t.root.StateDir(entry.Name())); err != nil || entry.Name() == table.OwnFolder {
			continue
		}
		if _, err := t.Stream(ctx, entry.Name()); errors.Is(err, stream.ErrFenced) {
			return errors.Join(err, t.close(ctx))
		} else if err != nil {
			t.env.Log.Error("the table cannot be resumed", "table", entry.Name(), "error", err)
		}
	}
	return nil
}

func (t *tables) Stream(ctx context.Context, name string) (*stream.Stream, error) {
	found, known := t.slots.Load(name)
	if known {
		if s := found.(*slot).stream.Load(); s != nil && isRunning(s) {
			return s, nil
		}
	}
	handle, err := t.handle(ctx, name)
	if err == nil && !known {
		_, err = handle.Latest(ctx)
	}
	if err != nil {
		return nil, err
	}
	found, _ = t.slots.LoadOrStore(name, new(slot))
	return t.open(ctx, name, handle, found.(*slot))
}

func isRunning(s *stream.Stream) bool {
	select {
	case <-s.Done():
		return false
	default:
		return true
	}
}

func (t *tables) open(ctx context.Context, name string, handle *table.Handle, into *slot) (*stream.Stream, error) {
	into.opening.Lock()
	defer into.opening.Unlock()
	log, old := t.env.Log.With("table", name), into.stream.Load()
	switch {
	case t.closed.Load():
		return nil, stream.ErrClosed
	case old != nil && isRunning(old):
		return old, nil
	case old != nil:
		// Taking the table back would only fence the other stream in turn.
		if err := old.Status().Err; errors.Is(err, stream.ErrFenced) {
			return nil, err
		}
		log.Warn("reopening the stream", "error", old.Close(ctx))
	}
	s, err := stream.Open(ctx, handle, stream.Options{
		StateDir: t.root.StateDir(name), Rests: true, FlushEvery: t.options.FlushEvery, TakeOver: t.options.TakeOver && old == nil,
		OnFlush: func(f stream.Flush) {
			log.Info("flushed", "lsn", f.LSN, "version", f.Commit.Version,
				"rows_added", f.Commit.RowsAdded, "rows_deleted", f.Commit.RowsDeleted, "seconds", f.Took.Seconds())
		},
	})
	if err == nil {
		into.stream.Store(s)
		log.Info("opened", "committed_lsn", s.Status().Committed)
	}
	return s, err
}

func (t *tables) Open() map[string]*stream.Stream {
	open := map[string]*stream.Stream{}
	for name, found := range t.slots.Range {
		if s := found.(*slot).stream.Load(); s != nil {
			open[name.(string)] = s
		}
	}
	return open
}

func (t *tables) create(ctx context.Context, name string, d httpapi.Definition) (created bool, err error) {
	handle, err := t.handle(ctx, name)
	if err != nil {
		return false, err
	}
	columns, err := schema.Parse(d.Schema)
	if err != nil {
		return false, httpapi.Invalid(err)
	}
	existing, err := handle.LatestOrNew(ctx, "")
	if err != nil {
		return false, err
	}
	refuse := httpapi.Invalid
	if existing.Exists() {
		refuse = httpapi.Conflict
	}
	if existing.Exists() && httpapi.EvolvedFrom(existing.Snapshot.Layout(), columns) {
		columns = nil // A sender may repeat its definition at each start.
	}
	opened, err := handle.LatestOrNew(ctx, d.Format)
	if err != nil {
		return false, refuse(err)
	}
	transaction, err := txn.Begin(ctx, opened, txn.Options{Mode: format.Create, Definition: format.Definition{
		FormatVersion: d.FormatVersion, Schema: columns, PartitionBy: d.PartitionBy, SortBy: d.SortBy, Key: d.Key, Properties: d.AllProperties(),
	}})
	if err != nil {
		return false, refuse(err)
	}
	if opened.Exists() {
		return false, nil
	}
	if _, err = transaction.Commit(ctx); errors.Is(err, txn.ErrExists) {
		return t.create(ctx, name, d)
	}
	return err == nil, err
}

func (t *tables) close(ctx context.Context) (err error) {
	t.closed.Store(true)
	defer t.unlock()
	for name, found := range t.slots.Range {
		s := found.(*slot)
		s.opening.Lock()
		if open := s.stream.Swap(nil); open != nil {
			if closeErr := open.Close(ctx); closeErr != nil {
				err = errors.Join(err, fmt.Errorf("table %s: %w", name, closeErr))
			}
		}
		s.opening.Unlock()
	}
	return err
}
