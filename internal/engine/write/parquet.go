package write

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Observer is lent rows as they are written, with their file and the position
// of the first of them in it. Files may call it concurrently.
type Observer func(path string, first int64, rows arrow.RecordBatch) error

// ParquetOptions says how a table's data files are written.
type ParquetOptions struct {
	Store  store.Store
	Budget *budget.Budget
	// Layout gives the columns, the partitioning and the FileRules.
	Layout *format.Layout
	// Extra columns follow the table's in each batch, and are stored too. Any
	// columns after them are for Observe alone.
	Extra schema.Schema
	// Order is the order that the caller keeps within each file, if any.
	Order format.Order
	// Prefix is put in the files' names.
	Prefix string
	// OpenFiles is how many files share the budget, at most.
	OpenFiles int
	Observe   Observer
}

// Unless the table asks for a size, a row group ends once it has both the usual
// bytes and the usual rows. Larger ones read no faster, and hold up the disk.
const (
	usualRowGroupSize, usualRowGroupRows = 16 << 20, 1 << 18
	maxRowGroupSize, maxRowGroupRows     = 128 << 20, 1 << 20
	minRowGroupSize                      = 4 << 20
)

// Completing a small file is mostly waiting for the store, so many do it at once.
const smallFile, maxStoring = 1 << 20, 16

// parquetFiles is what all files of a factory have in common.
type parquetFiles struct {
	ParquetOptions
	stored    schema.Schema
	positions []int // of the stored columns in a batch
	encoding  parquet.WriterOptions
	// share is the memory that a file may hold even when the budget is spent.
	share   int64
	storing chan struct{} // a token for each small file that the store is completing
}

// Parquet returns a factory of files that obey the layout's FileRules.
func Parquet(o ParquetOptions) (Factory, error) {
	rules := o.Layout.Files
	if err := rules.Obstacle.Err(); err != nil {
		return nil, err
	}
	p := &parquetFiles{ParquetOptions: o, storing: make(chan struct{}, maxStoring)}
	p.stored, p.positions = StoredColumns(o.Layout, o.Extra)
	p.encoding = parquet.WriterOptions{
		FieldIDs: rules.FieldIDs, Compression: rules.Compression, Level: rules.CompressionLevel,
		TargetSize: cmp.Or(rules.TargetSize, DefaultTargetSize), Sorting: sortColumns(o.Order, p.stored),
		Sealed: true, Experience: new(parquet.Experience),
	}
	for i, field := range p.stored {
		if slices.Contains(o.Layout.Key, field.ID) {
			p.encoding.Keys = append(p.encoding.Keys, i)
		}
	}
	p.share = max(o.Budget.Reservable()/4/int64(max(o.OpenFiles, 1)), minRowGroupSize)
	// Whatever the encoder refuses is refused before any row is read.
	trial, err := parquet.NewWriter(io.Discard, p.stored, p.encoding)
	if err != nil {
		return nil, err
	}
	trial.Abort()
	return p.create, nil
}

// StoredColumns returns the columns that a data file holds, and their positions
// among the table's columns followed by extra.
func StoredColumns(layout *format.Layout, extra schema.Schema) (stored schema.Schema, positions []int) {
	for i, field := range slices.Concat(layout.Schema, extra) {
		omitted := layout.Files.OmitPartitionColumns && i < len(layout.Schema) &&
			slices.ContainsFunc(layout.Spec.Fields, func(f partition.Field) bool {
				return f.Source == field.ID && f.Transform.Function == partition.Identity
			})
		if !omitted {
			stored, positions = append(stored, field), append(positions, i)
		}
	}
	return stored, positions
}

// sortColumns returns the leading keys of order that Parquet can express.
func sortColumns(order format.Order, stored schema.Schema) (columns []parquet.SortColumn) {
	for _, key := range order.Keys {
		path, _ := stored.Find(key.Source)
		if path == nil || key.Transform.Function != partition.Identity {
			break
		}
		columns = append(columns, parquet.SortColumn{Path: path, Descending: key.Descending, NullsFirst: !key.NullsLast})
	}
	return columns
}

// NewPath returns a location that no file has, for one of the given partition.
func NewPath(layout *format.Layout, values partition.Tuple, prefix string) string {
	name := "part-"
	if prefix != "" {
		name += prefix + "-"
	}
	name += uuid.NewString() + ".parquet"
	folder := layout.Files.Folder
	if layout.Files.RandomPrefix {
		// Twenty bits in four folders, as Iceberg's Java library spells them.
		bits := fmt.Sprintf("%020b", rand.N(1<<20))
		folder = store.Join(folder, bits[:4], bits[4:8], bits[8:12], bits[12:])
	}
	if within := layout.Spec.Folder(values); within != "" && !layout.Files.NoPartitionFolders {
		folder = store.Join(folder, within)
	}
	return store.Join(folder, name)
}

type parquetFile struct {
	*parquetFiles
	path     string
	values   partition.Tuple
	out      store.Writer
	encoder  *parquet.Writer
	reserved int64
	flushed  int64 // the size of the finished row groups
	remove   func()
	outcome  chan error
}

func (p *parquetFiles) create(ctx context.Context, values partition.Tuple) (File, error) {
	f := &parquetFile{parquetFiles: p, path: NewPath(p.Layout, values, p.Prefix), values: values}
	// A request that failed may have made the file all the same.
	f.remove = func() {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_ = p.Store.Delete(ctx, f.path) // the error that led here is the one to report
	}
	var err error
	if f.out, err = p.Store.Create(ctx, f.path); err != nil {
		f.remove()
		return nil, f.explain(err)
	}
	if f.encoder, err = parquet.NewWriter(f.out, p.stored, p.encoding); err != nil {
		f.out.Abort()
		return nil, err
	}
	return f, nil
}

func (f *parquetFile) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("write %s: %w", f.path, err)
}

func (f *parquetFile) write(rows arrow.RecordBatch) error {
	if f.Observe != nil {
		if err := f.Observe(f.path, f.encoder.Rows(), rows); err != nil {
			return err
		}
	}
	if len(f.positions) < int(rows.NumCols()) {
		rows = batch.Select(rows, f.positions)
		defer rows.Release()
	}
	if err := f.encoder.Write(rows); err != nil {
		return f.explain(err)
	}
	if fits := f.reserve(f.encoder.Buffered()); (fits || f.reserved < f.share) && f.encoder.PendingRows() > 0 && !f.rowGroupFull() {
		return nil
	}
	err := f.encoder.FlushRowGroup()
	f.reserve(f.encoder.Buffered())
	f.flushed = f.encoder.Size()
	return f.explain(err)
}

func (f *parquetFile) rowGroupFull() bool {
	size, rows := f.reserved, f.encoder.PendingRows()
	if wanted := f.Layout.Files.RowGroupSize; wanted > 0 {
		// Memory held is more than bytes stored, by far so in a small row group.
		return size >= wanted && f.encoder.Size()-f.flushed >= wanted || rows >= maxRowGroupRows
	}
	return size >= usualRowGroupSize && rows >= usualRowGroupRows || size >= maxRowGroupSize || rows >= maxRowGroupRows
}

// reserve sets the file's part of the budget, and reports whether that fits.
func (f *parquetFile) reserve(held int64) bool {
	more := held - f.reserved
	f.reserved = held
	return f.Budget.Reserve(more)
}

func (f *parquetFile) Size() int64 { return f.encoder.Size() }

func (f *parquetFile) Close() (format.DataFile, error) {
	summary, err := f.encoder.Close()
	f.reserve(0)
	if err == nil {
		err = f.complete(summary.Size)
	}
	if err != nil {
		return format.DataFile{}, f.explain(err)
	}
	return format.DataFile{
		Path: f.path, Size: summary.Size, Rows: summary.Rows, SpecID: f.Layout.Spec.ID, Partition: f.values,
		Stats: schema.PackOnly(summary.Stats, f.Layout.Files.Stats), OrderID: f.Order.ID, RowGroups: summary.RowGroups,
	}, nil
}

func (f *parquetFile) complete(size int64) error {
	f.outcome = make(chan error, 1)
	if size > smallFile {
		f.outcome <- nil
		return f.out.Close()
	}
	f.storing <- struct{}{}
	go func() {
		f.outcome <- f.explain(f.out.Close())
		<-f.storing
	}()
	return nil
}

func (f *parquetFile) Wait() error { return <-f.outcome }

func (f *parquetFile) Abort() {
	f.encoder.Abort()
	f.reserve(0)
	f.out.Abort()
	f.remove()
}
