package stream

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/op/addfiles"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Load inserts the rows of Parquet files as one transaction at a position. It is a
// commit to the table, so it needs no log, and the files are not needed afterwards.
func (s *Stream) Load(ctx context.Context, lsn int64, files []string) (Receipt, error) {
	if err := checkLSN(lsn); err != nil {
		return Receipt{}, invalid(err)
	}
	if len(files) == 0 {
		return Receipt{}, invalid(errors.New("a load needs at least one file"))
	}
	// The files of a replay may be gone.
	if err := s.CheckPosition(ctx); err != nil {
		return Receipt{}, err
	}
	if receipt, err := s.skipLoad(lsn); err != nil || receipt.Skipped > 0 {
		return receipt, err
	}
	l := &loader{flusher: s.flusher, shelf: s.buffer.shelf, generation: &generation{end: position{lsn: lsn}}, prefix: uuid.NewString()}
	defer l.generation.release(l.shelf)
	var receipt Receipt
	err := l.take(ctx, files)
	if err == nil {
		err = s.flusher.exclusively(ctx, func() (err error) {
			if receipt, err = s.skipLoad(lsn); err != nil || receipt.Skipped > 0 {
				return err
			}
			receipt = Receipt{Committed: lsn, LSN: lsn}
			return l.commit(ctx)
		})
	}
	if !l.generation.inDoubt && (err != nil || receipt.Skipped > 0) {
		s.target.Discard(ctx, l.copies...)
	}
	if err != nil {
		return Receipt{}, err
	}
	return receipt, nil
}

// skipLoad returns a receipt that counts the load as skipped if it is a replay.
func (s *Stream) skipLoad(lsn int64) (Receipt, error) {
	var at position
	err := s.buffer.inspect(func() { at = s.buffer.accepted })
	if err == nil && at.assigned {
		err = ErrMixedPositions
	}
	if err != nil || lsn > at.lsn {
		return Receipt{}, err
	}
	s.buffer.update(func() { s.buffer.skipped++ })
	return Receipt{Committed: at.lsn, LSN: lsn, Skipped: 1}, s.journal.sync(at.lsn)
}

// loader makes a generation of files.
type loader struct {
	*flusher
	shelf      *shelf
	generation *generation
	shape      *shape
	env        table.Env
	prefix     string
	copies     []string
}

// take checks every file, and then copies those that fit and reads the others.
func (l *loader) take(ctx context.Context, files []string) error {
	now, err := l.target.look(ctx)
	if err != nil {
		return err
	}
	l.shape, l.env = now.shape, now.Env
	if err := l.shape.allow(Insert); err != nil {
		return invalid(err)
	}
	fitting := make([]*addfiles.Imported, len(files))
	for i, path := range files {
		if fitting[i], err = l.inspect(ctx, path); err != nil {
			return err
		}
	}
	for i, imported := range fitting {
		if imported == nil {
			err = l.read(ctx, files[i])
		} else if imported.Rows > 0 {
			err = l.copy(ctx, imported)
		}
		if err != nil {
			return err
		}
	}
	return l.env.Store.Sync(ctx, l.copies...)
}

// inspect returns nil for a file that must be rewritten. It decodes every page of
// any other, since the copy may soon be the only one.
func (l *loader) inspect(ctx context.Context, path string) (*addfiles.Imported, error) {
	layout := l.shape.layout
	imported, err := addfiles.Inspect(ctx, l.env, layout, path)
	if errors.Is(err, addfiles.ErrNeedsRewrite) {
		return nil, nil
	}
	if err != nil {
		return nil, blame(ctx, err)
	}
	return &imported, readParquet(ctx, l.env.Store, path, l.shelf.chunkSize(), func(b source.Batch) error {
		return l.checkColumns(path, func(column schema.Field) bool {
			// A partition's value may come from the file's path.
			return b.Rows.Schema().HasField(column.StoredName()) || layout.Spec.IdentityOf(column.ID) >= 0
		})
	})
}

// checkColumns refuses a file whose rows could not be told apart, or would erase values.
func (l *loader) checkColumns(path string, has func(schema.Field) bool) error {
	layout := l.shape.layout
	for _, column := range layout.Schema {
		fault := WhyNeeded(layout, column.ID)
		switch {
		case !l.shape.keyed() || has(column) || layout.Rows.Generated[column.ID] != "":
		case fault == nil && layout.Rows.Numbers(column.ID):
		case fault != nil:
			return fmt.Errorf("%s: column %q: %w", path, column.Name, fault)
		case layout.Missing() != format.NullMissing:
			return fmt.Errorf("%s lacks the column %q, and a load replaces whole rows; add it to the file, "+
				"or set the table's property %s to null", path, column.Name, format.MissingProperty)
		}
	}
	return nil
}

// blame takes a failure to read a file for the sender's fault, unless it is the store's.
func blame(ctx context.Context, err error) error {
	_, isStore := errors.AsType[*fs.PathError](err)
	mistaken := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENAMETOOLONG)
	if ctx.Err() != nil || isStore && !mistaken {
		return err
	}
	return invalid(err)
}

func (l *loader) copy(ctx context.Context, imported *addfiles.Imported) error {
	copied, err := addfiles.Copy(ctx, l.env, l.shape.layout, *imported, l.prefix)
	if err != nil {
		return err
	}
	l.copies = append(l.copies, copied.Path)
	l.generation.add(l.shelf, &chunk{
		count: copied.Rows, size: copied.Size, shape: l.shape,
		file: &addfiles.File{DataFile: copied, HasIDs: imported.HasIDs},
	})
	return nil
}

func (l *loader) read(ctx context.Context, path string) error {
	return readParquet(ctx, l.env.Store, path, l.shelf.chunkSize(), func(rows source.Batch) error {
		given := make(schema.Schema, rows.Rows.NumCols())
		for i := range given {
			given[i].Name = rows.Rows.ColumnName(i)
		}
		if err := l.checkColumns(path, func(column schema.Field) bool { return given.Index(column.Name) >= 0 }); err != nil {
			return err
		}
		checked, err := l.shape.check(&Event{Op: Insert, Rows: rows.Rows, Locate: rows.Locate})
		if _, named := errors.AsType[*source.RowError](err); err != nil && !named && !strings.HasPrefix(err.Error(), path) {
			err = fmt.Errorf("%s: %w", path, err)
		}
		if err != nil {
			return err
		}
		defer checked.release()
		return l.shelf.putAll(l.shape, []*changes{checked}, func(c *chunk) { l.generation.add(l.shelf, c) })
	})
}

func readParquet(ctx context.Context, st store.Store, path string, batchBytes int64, emit func(source.Batch) error) error {
	handle, err := st.Open(ctx, path)
	if err != nil {
		return blame(ctx, err)
	}
	defer handle.Close()
	file, err := parquet.Open(handle, path)
	var read int64
	locate := func(row int) source.Place { return source.Place{File: path, Row: read + int64(row) + 1} }
	for group := 0; err == nil && group < len(file.RowGroups()); group++ {
		err = file.Read(ctx, group, parquet.ReadOptions{BatchBytes: batchBytes}, func(rows arrow.RecordBatch) error {
			defer func() { read += rows.NumRows() }()
			return emit(source.Batch{Rows: rows, Locate: locate})
		})
	}
	if err != nil {
		return blame(ctx, err)
	}
	return nil
}

func (l *loader) commit(ctx context.Context) error {
	g := l.generation
	flush, err := l.publish(ctx, g, l.shape)
	switch {
	case err != nil && g.inDoubt, errors.Is(err, ErrFenced), errors.Is(err, ErrWentBack):
		return l.buffer.fail(err)
	case errors.Is(err, errUnfit):
		return invalid(err)
	case err != nil:
		return err
	}
	l.buffer.update(func() {
		l.buffer.accepted = g.end
		l.buffer.advance(g.end)
	})
	l.report(flush)
	return nil
}
