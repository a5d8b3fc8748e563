package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/chunk"
	"github.com/lakeweir/lakeweir/internal/file/csv"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/file/xlsx"
	"github.com/lakeweir/lakeweir/internal/value/literal"
)

// Samples share a total, within these bounds for each file.
const (
	leastSample = 64 << 10
	mostSample  = 512 << 10
	allSamples  = 16 << 20
	// briefSample is enough of JSON Lines, which has no dialect to find, among many files with the same columns.
	briefSample, allBriefSamples = 2 << 10, 4 << 20
)

// text is what is known about a text file.
type text struct {
	encoding *textEncoding
	// skip is the bytes of a byte order mark, once decoded.
	skip   int
	layout *csv.Layout // nil for JSON
	// rowBytes is the average length of a row in the sample.
	rowBytes int
	// seen says that the evidence covers the whole file.
	seen bool
	// brief says that the first sample was below leastSample.
	brief bool
	// empty says that the file has nothing but space.
	empty bool
	// unreadable is the fault of the first row, if no row of the sample names a column.
	unreadable error
}

// sample reads the start of a text file, settles how it is written, and returns
// the evidence of the rows there.
func (in *Input) sample(ctx context.Context, f *file) (*guess.Column, error) {
	size := min(max(allSamples/len(in.files), leastSample), mostSample)
	if f.format == formatJSONLines && !f.brief && allSamples/len(in.files) < leastSample {
		size, f.brief = max(allBriefSamples/len(in.files), briefSample), true
	}
	most := 2 * chunk.MaxRowBytes // Delimited text is judged by two rows.
	if f.format == formatJSON || f.format == formatJSONLines {
		most = chunk.MaxRowBytes + mostSample
	}
	for ; ; size = min(4*size, most) {
		head, err := in.decodedHead(ctx, f, size)
		if err != nil {
			return nil, err
		}
		evidence, err := in.detect(f, head)
		if !errors.Is(err, csv.ErrShortSample) {
			return evidence, err
		}
		if size == most {
			return nil, chunk.ErrRowTooLong
		}
	}
}

func (in *Input) decodedHead(ctx context.Context, f *file, size int) ([]byte, error) {
	o, err := in.open(ctx, f, peeking, nil)
	if err != nil {
		return nil, err
	}
	defer o.leave()
	start, _, err := peek(o.stream, longestMark)
	if err != nil {
		return nil, err
	}
	f.encoding = cmp.Or(markedEncoding(start), in.encoding, encodingUTF8)
	if f.format == formatExcel {
		f.encoding = encodingUTF8
	}
	if o.ranges != nil && f.encoding.charset == nil {
		size = int(min(int64(size), o.ranges.Size()+1))
	}
	head, complete, err := peek(in.decoded(f, io.MultiReader(bytes.NewReader(start), o.stream)), size)
	unmarked := bytes.TrimPrefix(head, []byte(encodingUTF8.mark))
	f.seen, f.skip = complete, len(head)-len(unmarked)
	return unmarked, err
}

// decoded returns a file's text in UTF-8, without any footer that is to be skipped.
func (in *Input) decoded(f *file, stream io.Reader) io.Reader {
	text := f.encoding.decode(stream)
	if in.skipsFooter() {
		return csv.WithoutFooter(text, *in.SkipFooter)
	}
	return text
}

func (s *settings) skipsFooter() bool { return s.SkipFooter != nil && *s.SkipFooter > 0 }

var markup = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^\s*<(!doctype html|html[ >]|\?xml )`)
})

// checkText refuses a file whose start shows that it holds no rows of text.
func (in *Input) checkText(f *file, start []byte) error {
	firstLine, _, _ := bytes.Cut(start, []byte("\n"))
	assumed := in.encoding == nil && f.skip == 0
	switch {
	case f.format == formatExcel:
		return nil
	case in.format == "" && markup().Match(start):
		return errors.New("the file is a web page or XML, not rows; for a URL, use that of the raw file")
	case bytes.HasPrefix(start, []byte("```")) && in.SkipRows == nil:
		return errors.New("the file starts with a Markdown code fence; remove the lines of backticks around the rows")
	case assumed && bytes.IndexByte(firstLine, 0) >= 0:
		return option.Errorf("the first line, %s, has zero bytes, so the file is neither UTF-8 nor in a known format; "+
			"if it is text, name its encoding with {encoding}, such as utf-16le", literal.Quote(firstLine))
	case assumed && f.format == "" && bytes.IndexByte(start, 0) >= 0:
		return option.Errorf("the file is neither text nor in a known format; if it is text, give {input-format}")
	default:
		return nil
	}
}

func (in *Input) detect(f *file, head []byte) (*guess.Column, error) {
	evidence := guess.NewRow(in.csv.Notation)
	f.empty = len(bytes.TrimSpace(head)) == 0 && f.seen
	if f.empty {
		return evidence, nil
	}
	if err := in.checkText(f, head[:min(len(head), 1<<10)]); err != nil {
		return nil, err
	}
	if f.format == "" {
		f.format = formatCSV
		if json.Starts(head) {
			f.format = formatJSON
		}
	}
	var subtotal error
	if f.format == formatJSON || f.format == formatJSONLines {
		lines := json.IsLines(head, f.format == formatJSONLines)
		f.format = formatJSON
		if lines {
			f.format = formatJSONLines
		}
	} else {
		found, err := csv.Detect(head, f.seen, in.givenFor(f))
		if f.format == formatExcel && errors.Is(err, chunk.ErrNotUTF8) {
			return nil, fmt.Errorf("in the header, %w", xlsx.ErrNoResult)
		}
		if err != nil {
			return nil, err
		}
		if in.SkipFooter == nil || *in.SkipFooter > 0 {
			subtotal = found.Subtotal
		}
		f.layout, f.empty, head = &found.Layout, found.Columns == 0, head[found.Offset:]
		f.guesses, f.warnings = append(f.guesses, found.Guesses...), append(f.warnings, found.Warnings...)
	}
	c := chunk.New(f.name, head)
	defer c.Release()
	// A fault is reported when the rows are read, with its place.
	err := f.cutter().Cut(c, f.seen)
	switch {
	case len(c.Rows) == 0 && err == nil && !f.seen:
		return nil, csv.ErrShortSample
	case len(c.Rows) == 0 && err != nil && f.layout == nil:
		return nil, fmt.Errorf("line %d: %w", chunk.CountLines(head[:c.Size])+1, err)
	}
	f.rowBytes = c.Size / max(len(c.Rows), 1)
	f.observe(c, evidence)
	if len(evidence.Fields) == 0 && f.layout == nil && len(c.Rows) > 0 {
		f.unreadable = json.Fault(c.Row(0))
	}
	if check := in.endCheck(f); check != nil && f.seen && err == nil {
		return evidence, cmp.Or(check(head), subtotal, f.absorb(evidence))
	}
	return evidence, cmp.Or(subtotal, f.absorb(evidence))
}

// endCheck returns what looks for a footer in the last rows of a file, or nil.
func (in *Input) endCheck(f *file) func(tail []byte) error {
	if f.layout == nil || in.SkipFooter != nil || f.extent != nil && !f.extent.Last {
		return nil
	}
	return func(tail []byte) error { return f.layout.CheckEnd(tail, in.csv) }
}

func (in *Input) givenFor(f *file) csv.Given {
	given := in.csv
	switch f.format {
	case formatTSV:
		given.Preferred = '\t'
	case formatExcel:
		given.Delimiter, given.Quote, given.Backslash, given.SkipSpaces = ',', new(byte('"')), new(false), new(false)
	}
	return given
}

func (f *file) cutter() chunk.Cutter {
	switch {
	case f.layout != nil:
		return &f.layout.Dialect
	case f.format == formatJSONLines:
		return json.Lines{}
	default:
		return new(json.Document)
	}
}

func (f *file) observe(c *chunk.Chunk, row *guess.Column) {
	if f.layout != nil {
		f.layout.Observe(c, row)
	} else {
		json.Observe(c, row)
	}
}

// absorb takes in what the evidence says about the file's columns.
func (f *file) absorb(evidence *guess.Column) error {
	if err := checkWidth(evidence); err != nil {
		return err
	}
	if f.layout != nil {
		f.layout.Columns = max(f.layout.Columns, len(evidence.Fields))
	}
	return nil
}

func checkWidth(evidence *guess.Column) error {
	if evidence.Width() > chunk.MaxColumns {
		return fmt.Errorf("there are more than %d columns and nested fields, which is the limit; "+
			"write objects whose names are data as lists", chunk.MaxColumns)
	}
	return nil
}

// chunks opens a text file at its first row.
func (in *Input) chunks(ctx context.Context, f *file, progress func(int64)) (*opened, *chunk.Reader, error) {
	o, err := in.open(ctx, f, streaming, progress)
	if err != nil {
		return nil, nil, err
	}
	t, skip := chunk.Text{File: f.name, Cutter: f.cutter(), CheckEnd: in.endCheck(f)}, int64(f.skip)
	if f.layout != nil {
		t.Lines, skip = int64(f.layout.Lines), skip+int64(f.layout.Offset)
	}
	// An extent ends before the footer.
	if o.ranges != nil && f.encoding.charset == nil && (!in.skipsFooter() || f.extent != nil) {
		t.Ranges = io.NewSectionReader(rangeMeter{o}, skip, o.ranges.Size()-skip)
		if f.extent != nil {
			f.extent.narrow(&t)
		} else {
			o.advance(skip)
		}
	} else {
		t.Stream = in.decoded(f, o.stream)
		if _, err := io.CopyN(io.Discard, t.Stream, skip); err != nil {
			o.leave()
			return nil, nil, err
		}
	}
	return o, chunk.NewReader(t, in.chunkBytes(f.rowBytes)), nil
}

// rangeMeter reports the ranges that are read through it.
type rangeMeter struct{ *opened }

func (m rangeMeter) ReadAt(p []byte, offset int64) (int, error) {
	n, err := m.ranges.ReadAt(p, offset)
	m.advance(int64(n))
	return n, err
}
