package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/lakeweir/lakeweir/internal/file/chunk"
	"github.com/lakeweir/lakeweir/internal/file/gunzip"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

type format string

const (
	formatCSV         format = "CSV"
	formatTSV         format = "TSV"
	formatJSON        format = "JSON"
	formatJSONLines   format = "JSON Lines"
	formatParquet     format = "Parquet"
	formatArrow       format = "Arrow"
	formatArrowStream format = "Arrow stream"
	formatExcel       format = "Excel"
)

// formatNames serves for both --input-format and extensions.
var formatNames = map[string]format{
	"csv": formatCSV, "tsv": formatTSV, "tab": formatTSV,
	"json": formatJSON, "jsonl": formatJSONLines, "ndjson": formatJSONLines,
	"parquet": formatParquet, "pq": formatParquet, "arrow": formatArrow, "arrows": formatArrow, "feather": formatArrow, "ipc": formatArrow,
	"xlsx": formatExcel, "xlsm": formatExcel,
}

const (
	gzipMagic   = "\x1f\x8b"
	zstdMagic   = "\x28\xb5\x2f\xfd"
	magicLength = 8
)

var magics = []struct {
	prefix  string
	format  format
	refusal string
}{
	{prefix: "PAR1\x15", format: formatParquet},
	{prefix: "ARROW1\x00", format: formatArrow},
	{prefix: "\xff\xff\xff\xff", format: formatArrowStream},
	{prefix: "PK\x03\x04", format: formatExcel},
	{prefix: "\xd0\xcf\x11\xe0", refusal: "an old or encrypted Excel workbook; save it as .xlsx without a password"},
	{prefix: "\xfd7zXZ", refusal: "compressed with xz; decompress it into standard input"},
	{prefix: "BZh91AY&", refusal: "compressed with bzip2; decompress it into standard input"},
	{prefix: "\x04\x22\x4d\x18", refusal: "compressed with LZ4; decompress it into standard input"},
	{prefix: "Obj\x01", refusal: "an Avro file; convert it to Parquet"},
	{prefix: "SQLite f", refusal: "a SQLite database; export a table from it"},
}

// file is one input file, and what has been found out about it.
type file struct {
	name string // for people
	path string // in the store, or else just for its extension
	// size is what progress is counted in, and storedSize the bytes in the store. They
	// are -1 for a stream.
	size, storedSize int64
	modified         time.Time
	extent           *extent // nil for the whole file
	// spool has the bytes, unless the store has.
	spool *spool
	held  *heldFile // while the file is inspected
	// given is a stream's name with any credentials, and origin what it comes from.
	given      string
	origin     origin
	redirected *redirection
	// storeFailed is set once the store has not given what was asked of it.
	storeFailed atomic.Bool

	// columns names those that the file is seen to have, and labels those that its name gives.
	columns []string
	labels  []label

	format format
	codec  string        // the magic of the compression, if any
	typed  schema.Schema // of a file that is not text
	pages  samplePages
	text
	left              leftEvents
	guesses, warnings []string
}

// opened is a file whose splits share it. The last to leave closes it.
type opened struct {
	ranges   *io.SectionReader // nil for a stream
	stream   io.Reader
	closers  []io.Closer
	users    atomic.Int32
	in       *Input
	progress func(bytes int64)
}

func (o *opened) enter() { o.users.Add(1) }

func (o *opened) leave() {
	if o.users.Add(-1) == 0 {
		o.close()
	}
}

func (o *opened) close() {
	if _, open := o.in.opened.LoadAndDelete(o); open {
		for _, closer := range o.closers {
			_ = closer.Close() // nothing was written
		}
	}
}

func (o *opened) advance(bytes int64) {
	if o.progress != nil {
		o.progress(bytes)
	}
}

// meter reports the bytes that are read through it.
type meter struct {
	io.Reader
	*opened
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.advance(int64(n))
	if !source.Ended(err) {
		err = notAnEnd(err)
	}
	return n, err
}

// notAnEnd hides any io.EOF in a failure, since libraries take it for the end of their input.
func notAnEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the connection or the file ended early: %v", err)
	}
	return err
}

// access is how a file is going to be read.
type access byte

const (
	peeking   access = iota // a little from the start
	streaming               // by ranges if that is possible
	finishing               // from the start, for the last time
	seeking
)

// open returns a file's bytes, decompressed. Only the stream reports progress.
func (in *Input) open(ctx context.Context, f *file, how access, progress func(int64)) (_ *opened, err error) {
	o := &opened{in: in, progress: progress}
	o.enter()
	in.opened.Store(o, nil)
	defer func() {
		if err != nil {
			o.close()
		}
	}()
	switch {
	case f.spool != nil && how == seeking:
		o.ranges, err = f.spool.whole()
		return o, err
	case f.spool != nil:
		o.stream = meter{&spoolReader{spool: f.spool, last: how == finishing}, o}
		if how != peeking && in.needsLineEnd(f) {
			o.stream = &terminated{Reader: o.stream}
		}
	default:
		stored, err := in.openStored(ctx, f)
		if err != nil {
			return nil, err
		}
		o.closers, o.ranges = append(o.closers, stored), io.NewSectionReader(stored, 0, stored.Size())
		if stored.Size() != f.storedSize {
			return nil, ErrChanging
		}
		// Each read of an object store is a request, so they must not be small.
		buffer := int64(in.mostBytes)
		if how == peeking {
			buffer = leastSample
		}
		o.stream = meter{io.NewSectionReader(stored, 0, stored.Size()), o}
		// The reader of gzip takes a small file at once, and a held one is in memory.
		if stored.Size() > leastSample || f.held == nil && f.codec != gzipMagic {
			o.stream = &lazyBuffer{Reader: o.stream, size: int(min(buffer, stored.Size()))}
		}
	}
	if f.codec != "" {
		o.ranges, err = nil, o.decompress(f.codec)
	}
	return o, err
}

// lazyBuffer is a bufio.Reader that costs nothing unless it is read.
type lazyBuffer struct {
	io.Reader
	size int
}

func (b *lazyBuffer) Read(p []byte) (int, error) {
	if b.size > 0 {
		b.Reader, b.size = bufio.NewReaderSize(b.Reader, b.size), 0
	}
	return b.Reader.Read(p)
}

func (o *opened) decompress(codec string) error {
	if codec == gzipMagic {
		reader := gunzip.NewReader(o.stream)
		o.stream, o.closers = cutShort{reader}, append(o.closers, reader)
		return nil
	}
	reader, err := zstd.NewReader(o.stream, zstd.WithDecoderConcurrency(1))
	if err == nil {
		o.stream, o.closers = cutShort{reader}, append(o.closers, reader.IOReadCloser())
	}
	return err
}

// cutShort explains a decompressor's unexpected end.
type cutShort struct{ io.Reader }

func (r cutShort) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	return n, explainEnd(err)
}

func explainEnd(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut short")
	}
	return err
}

// peek returns the first bytes of a file, and whether they are all of it.
func peek(stream io.Reader, size int) (head []byte, complete bool, err error) {
	head = make([]byte, size)
	size, complete, err = chunk.Fill(stream, head)
	return head[:size], complete, err
}

func (in *Input) magic(ctx context.Context, f *file) ([]byte, error) {
	o, err := in.open(ctx, f, peeking, nil)
	if err != nil {
		return nil, err
	}
	defer o.leave()
	head, _, err := peek(o.stream, magicLength)
	return head, err
}

// Uncompressed returns a name without the extension of its compression, if it has one.
func Uncompressed(name string) string {
	switch extension := path.Ext(name); strings.ToLower(extension) {
	case ".gz", ".zst", ".zstd":
		return strings.TrimSuffix(name, extension)
	default:
		return name
	}
}

// identify finds a file's compression and, unless only its text will tell, its format.
func (in *Input) identify(ctx context.Context, f *file) error {
	head, err := in.magic(ctx, f)
	for _, codec := range [...]string{gzipMagic, zstdMagic} {
		if err == nil && f.codec == "" && bytes.HasPrefix(head, []byte(codec)) {
			f.codec = codec
			head, err = in.magic(ctx, f)
		}
	}
	if err != nil {
		return err
	}
	f.format = in.format
	if f.format == "" {
		name := strings.ToLower(Uncompressed(f.path))
		f.format = formatNames[strings.TrimPrefix(path.Ext(name), ".")]
	}
	for _, magic := range magics {
		switch {
		case !bytes.HasPrefix(head, []byte(magic.prefix)):
		case magic.refusal != "":
			return fmt.Errorf("the file is %s", magic.refusal)
		case in.format == "" || in.format == formatArrow && magic.format == formatArrowStream:
			f.format = magic.format
		}
	}
	if f.codec != "" && (f.format == formatParquet || f.format == formatArrow || f.format == formatExcel) {
		o, err := in.open(ctx, f, streaming, nil)
		if err != nil {
			return err
		}
		defer o.leave()
		return in.replace(f, o.stream)
	}
	return nil
}

// replace copies content to a spool, which then stands for the file.
func (in *Input) replace(f *file, content io.Reader) error {
	copied := &spool{budget: in.Budget, open: func() (io.ReadCloser, error) { return io.NopCloser(content), nil }}
	whole, err := copied.whole()
	old := f.spool
	f.spool, f.codec, f.size = copied, "", whole.Size()
	return errors.Join(err, old.Close())
}
