package input

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/chunk"
	"github.com/lakeweir/lakeweir/internal/file/csv"
	"github.com/lakeweir/lakeweir/internal/file/guess"
)

const partVersion = 1

// Part is consecutive rows of an Input with all its guesses, for another process to
// read. It survives encoding as JSON. Only Bytes is for callers to look at.
type Part struct {
	Version int
	// Bytes is the Size of the Input that OpenPart returns.
	Bytes int64

	Options     Options
	Evidence    guess.Saved
	Settled     bool
	PointLikely bool
	Pieces      []piece
}

// piece is a file of a Part, or an extent of one.
type piece struct {
	Name, Path string
	StoredSize int64
	Size       int64
	// Converted says that the worker must decompress or convert the file for itself.
	Converted bool `json:",omitempty"`
	Format    format
	Codec     []byte      `json:",omitempty"`
	Encoding  string      `json:",omitempty"`
	OnlyASCII bool        `json:",omitempty"` // unused, but stored parts have it
	Skip      int         `json:",omitempty"`
	RowBytes  int         `json:",omitempty"`
	Layout    *csv.Layout `json:",omitempty"`
	Extent    *extent     `json:",omitempty"`
	Labels    []label     `json:",omitempty"`
}

// extent is some row groups of a Parquet file, or some bytes of a text file's rows.
type extent struct {
	From, To    int64
	Bytes       int64
	Rows, Lines int64 // before From
	Last        bool
}

// Divide returns the rows as parts of about partBytes, in order. It reads large text
// files through, to find where their rows start.
func (in *Input) Divide(ctx context.Context, partBytes int64) ([]Part, error) {
	var parts []Part
	empty := Part{Version: partVersion, Options: in.Options, Evidence: in.evidence.Save(), Settled: in.settled, PointLikely: in.pointLikely}
	for _, f := range in.files {
		if f.storedSize < 0 {
			return nil, f.fault(errors.New("a stream cannot be shared among workers; save it as a file first"))
		}
		extents, err := in.extents(ctx, f, partBytes)
		if err != nil {
			return nil, err
		}
		for _, e := range extents {
			p := f.piece(e)
			if len(parts) == 0 || parts[len(parts)-1].Bytes+p.Size/2 > partBytes || e != nil && e.From > 0 {
				parts = append(parts, empty)
			}
			last := &parts[len(parts)-1]
			last.Bytes, last.Pieces = last.Bytes+p.Size, append(last.Pieces, p)
		}
	}
	return parts, nil
}

func (f *file) piece(e *extent) piece {
	p := piece{
		Name: f.name, Path: f.path, StoredSize: f.storedSize, Size: f.size, Converted: f.spool != nil, Format: f.format, Codec: []byte(f.codec),
		Skip: f.skip, RowBytes: f.rowBytes, Extent: e, Labels: f.labels,
	}
	if f.layout != nil {
		p.Layout = new(*f.layout)
	}
	if f.encoding != nil {
		p.Encoding = f.encoding.name
	}
	if e != nil {
		p.Size = e.Bytes
	}
	return p
}

// extents returns the extents of a file, of which nil is the whole.
func (in *Input) extents(ctx context.Context, f *file, partBytes int64) ([]*extent, error) {
	switch {
	case f.empty:
		return nil, nil
	case f.size <= partBytes || f.spool != nil || f.codec != "":
	case f.format == formatParquet:
		extents, err := in.rowGroupExtents(ctx, f, partBytes)
		return extents, f.fault(err)
	case f.encoding == encodingUTF8 && f.format != formatJSON:
		return in.textExtents(ctx, f, partBytes)
	}
	return []*extent{nil}, nil
}

func (in *Input) rowGroupExtents(ctx context.Context, f *file, partBytes int64) (extents []*extent, err error) {
	o, err := in.open(ctx, f, seeking, nil)
	if err != nil {
		return nil, err
	}
	defer o.leave()
	reader, err := o.parquet(f)
	if err != nil {
		return nil, err
	}
	for i, group := range reader.RowGroups() {
		if i == 0 || extents[len(extents)-1].Bytes >= partBytes {
			extents = append(extents, &extent{From: int64(i)})
		}
		last := extents[len(extents)-1]
		last.To, last.Bytes = int64(i+1), last.Bytes+group.Bytes
	}
	return extents, nil
}

func (in *Input) textExtents(ctx context.Context, f *file, partBytes int64) ([]*extent, error) {
	extents := []*extent{{}}
	var rows, lines int64
	err := in.eachChunk(ctx, f, func(c *chunk.Chunk) func() {
		size, moreRows, moreLines := int64(c.Size), int64(len(c.Rows)), int64(c.Lines)
		return func() {
			last := extents[len(extents)-1]
			if last.Bytes >= partBytes && size > 0 {
				last = &extent{From: last.To, To: last.To, Rows: rows, Lines: lines}
				extents = append(extents, last)
			}
			last.To, last.Bytes, rows, lines = last.To+size, last.Bytes+size, rows+moreRows, lines+moreLines
		}
	})
	extents[len(extents)-1].Last = true
	return extents, err
}

// OpenPart returns an Input that reads a part as the whole Input would. It is good
// for Source, Size, Warnings and Close. After ErrGuessedWrong it is the whole Input
// that has to be surveyed, and divided again.
func OpenPart(ctx context.Context, st store.Store, part Part, b *budget.Budget, threads int) (_ *Input, err error) {
	if part.Version != partVersion {
		return nil, fmt.Errorf("the task is in version %d of its format, not %d; run one release of lakeweir everywhere", part.Version, partVersion)
	}
	in := &Input{store: st, settled: part.Settled}
	part.Options.Budget, part.Options.Threads = b, threads
	if in.settings, err = part.Options.settle(); err != nil {
		return nil, err
	}
	in.evidence = part.Evidence.Restore(in.csv.Notation)
	in.evidence.Settle(part.PointLikely)
	for _, p := range part.Pieces {
		f := &file{name: p.Name, path: p.Path, storedSize: p.StoredSize, labels: p.Labels}
		in.files = append(in.files, f)
		if err := in.restore(ctx, f, p); err != nil {
			return nil, errors.Join(f.fault(err), in.Close())
		}
	}
	return in, nil
}

func (in *Input) restore(ctx context.Context, f *file, p piece) (err error) {
	if p.Converted {
		if err := in.prepare(ctx, f); err != nil {
			return err
		}
	}
	f.size, f.format, f.codec, f.extent, f.warnings = p.Size, p.Format, string(p.Codec), p.Extent, nil
	f.text = text{skip: p.Skip, rowBytes: p.RowBytes, layout: p.Layout}
	if p.Encoding != "" {
		f.encoding, err = encodingNamed(p.Encoding)
	} else if f.format == formatParquet {
		err = in.samplePages(ctx, f)
	}
	return err
}

// narrow limits t, which is all the rows of a file, to e.
func (e *extent) narrow(t *chunk.Text) {
	t.Ranges = io.NewSectionReader(t.Ranges, e.From, e.To-e.From)
	t.Rows, t.Lines = e.Rows, t.Lines+e.Lines
}
