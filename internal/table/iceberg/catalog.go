package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// Pointer is the one changing part of a table: it says which metadata is current.
// It is safe for concurrent use.
type Pointer interface {
	// Store returns the store of the table's files.
	Store() store.Store
	// Load returns the current state, or nil if there is no table. It may return
	// known, if that is still current.
	Load(ctx context.Context, known *State) (*State, error)
	// Reserve says where a new table goes, and returns its UUID if it is not the
	// caller's to choose. It gives the draft any ids and properties that are the
	// catalog's to choose. Equal drafts get the same answer.
	Reserve(ctx context.Context, draft *metadata.Update) (location, uuid string, err error)
	// Swap publishes an update, unless what it rests on has changed since base,
	// which is nil for a new table. Its errors are those of format.Table.Commit.
	Swap(ctx context.Context, base *State, update *metadata.Update) (*State, error)
	// Confirm makes a state that Load returned durable.
	Confirm(ctx context.Context, state *State) error
	// Tidy follows a commit. With trim, it deletes metadata files that the state
	// no longer remembers.
	Tidy(ctx context.Context, state *State, trim bool) error
}

// State is a table's metadata, and where it was found.
type State struct {
	*metadata.Table
	// File is the metadata file's location, as the pointer spells it.
	File string

	forgotten []string
	readOnly  error
	// version and text are for tables that are opened by path.
	version int
	text    []byte
}

// ReadOnly returns nil, or why nothing may be committed on top of the state.
func (s *State) ReadOnly() error { return s.readOnly }

// ReadState reads a metadata file.
func ReadState(ctx context.Context, st store.Store, file string) (*State, error) {
	location, err := store.Canonical(file)
	if err != nil {
		return nil, err
	}
	text, err := st.ReadAll(ctx, location)
	if err != nil {
		return nil, err
	}
	return parseState(file, text)
}

// WriteState stores the successor of base as catalogs name it, in a durable file
// that nothing points to yet. base is nil for a new table.
func WriteState(ctx context.Context, st store.Store, base *State, update *metadata.Update) (*State, error) {
	if base == nil {
		base = &State{}
	}
	table, err := update.Apply(base.Table, base.File)
	if err != nil {
		return nil, err
	}
	text, suffix := table.Encode(), metadataSuffix
	if table.Compresses() {
		text, suffix = metadata.Compress(text), gzipSuffix
	}
	name := fmt.Sprintf("%05d-%s%s", catalogVersionOf(base.File)+1, uuid.NewString(), suffix)
	next := &State{Table: table, File: store.Join(table.Folder(), name)}
	if base.Table != nil {
		if next.forgotten, err = forgottenBy(next, base); err != nil {
			return nil, err
		}
	}
	location, err := store.Canonical(next.File)
	if err != nil {
		return nil, err
	}
	if err = writeFile(ctx, st, location, text); err == nil {
		err = st.Sync(ctx, location)
	}
	if err != nil {
		return nil, errors.Join(err, next.Discard(ctx, st))
	}
	return next, nil
}

// forgottenBy returns the table's own metadata files that have left the log.
func forgottenBy(next, base *State) ([]string, error) {
	previous, err := base.PreviousFiles()
	if err != nil {
		return nil, base.damaged(err)
	}
	left := previous[:max(0, len(previous)+1-metadata.PreviousVersions(next.Properties))]
	return slices.DeleteFunc(left, func(file string) bool { return store.Dir(file) != next.Folder() }), nil
}

// Discard deletes the file of a state that is sure never to be published.
func (s *State) Discard(ctx context.Context, st store.Store) error {
	return deleteAll(context.WithoutCancel(ctx), st, s.File)
}

// Trim deletes the metadata files that the base of a state from WriteState
// remembered, and the state does not.
func (s *State) Trim(ctx context.Context, st store.Store) error {
	return deleteAll(ctx, st, s.forgotten...)
}

func deleteAll(ctx context.Context, st store.Store, files ...string) error {
	return inParallel(ctx, len(files), func(i int) error {
		location, err := store.Canonical(files[i])
		if err != nil {
			return err
		}
		return st.Delete(ctx, location)
	})
}

func parseState(file string, text []byte) (*State, error) {
	state := &State{File: file, text: text}
	var err error
	if state.Table, err = metadata.Parse(text); err != nil {
		return nil, state.damaged(err)
	}
	return state, nil
}

func (s *State) damaged(err error) error { return fmt.Errorf("table metadata %s: %w", s.File, err) }

func exists(ctx context.Context, st store.Store, location string) (bool, error) {
	_, err := st.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// filePointer is a table as one metadata file describes it, for ever.
type filePointer struct {
	store store.Store
	file  string
}

var errOpenedAtFile = errors.New("a table that is opened at a metadata file is read-only; " +
	"write to it through its folder or its catalog")

func (p *filePointer) Store() store.Store { return p.store }

func (p *filePointer) Load(ctx context.Context, known *State) (*State, error) {
	if known != nil {
		return known, nil
	}
	state, err := ReadState(ctx, p.store, p.file)
	if err == nil {
		state.readOnly = errOpenedAtFile
	}
	return state, err
}

func (p *filePointer) Reserve(context.Context, *metadata.Update) (string, string, error) {
	return "", "", errOpenedAtFile
}

func (p *filePointer) Swap(context.Context, *State, *metadata.Update) (*State, error) {
	return nil, errOpenedAtFile
}

func (p *filePointer) Confirm(context.Context, *State) error    { return nil }
func (p *filePointer) Tidy(context.Context, *State, bool) error { return nil }
