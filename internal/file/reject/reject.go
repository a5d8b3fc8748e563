// Package reject sets bad input rows aside, and reports them as JSON Lines.
package reject

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// line is one rejected row. Users' scripts read these names.
type line struct {
	File   string `json:"file"`
	Row    int64  `json:"row"`
	Line   int64  `json:"line,omitempty"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	Raw    string `json:"raw"`
	// RawBase64 keeps the bytes of a row that JSON text cannot hold.
	RawBase64 string `json:"raw_base64,omitempty"`
	*Record
}

// Record is the fault of one from a topic, and adds its place and key to the report.
type Record struct {
	Err       error  `json:"-"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Key       []byte `json:"key_base64,omitempty"`
}

func (r *Record) Error() string { return r.Err.Error() }
func (r *Record) Unwrap() error { return r.Err }

// Line returns a bad row's report, with its line end.
func Line(bad *source.RowError) ([]byte, error) {
	report := line{File: bad.File, Row: bad.Row, Line: bad.Line, Column: bad.Column, Reason: bad.Err.Error(), Raw: bad.Raw}
	report.Record, _ = errors.AsType[*Record](bad.Err)
	if !utf8.ValidString(bad.Raw) {
		report.RawBase64 = base64.StdEncoding.EncodeToString([]byte(bad.Raw))
	}
	text, err := json.Marshal(report)
	return append(text, '\n'), err
}

// Log holds reports on disk until the job is sure of them, since a job may
// start over. It is safe for concurrent use.
type Log struct {
	budget *budget.Budget
	limit  int64

	mu      sync.Mutex
	spill   *budget.SpillFile
	size    int64
	entries []entry
	first   *source.RowError
}

type entry struct {
	file                string
	row, offset, length int64
}

// NewLog returns a log that takes up to limit rows, or any number if limit is 0.
func NewLog(b *budget.Budget, limit int64) *Log { return &Log{budget: b, limit: limit} }

// Add is a source.Reject.
func (l *Log) Add(bad *source.RowError) error {
	text, err := Line(bad)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limit > 0 && int64(len(l.entries)) == l.limit {
		return option.Errorf("more than %d rows were rejected (raise {max-rejects} to go on); the next is %w", l.limit, bad)
	}
	if l.spill == nil {
		if l.spill, err = l.budget.Spill(); err != nil {
			return err
		}
	}
	if _, err := l.spill.Write(text); err != nil {
		return fmt.Errorf("keep a rejected row: %w", err)
	}
	l.entries = append(l.entries, entry{bad.File, bad.Row, l.size, int64(len(text))})
	l.size += int64(len(text))
	if l.first == nil || bad.File == l.first.File && bad.Row < l.first.Row {
		l.first = bad
	}
	return nil
}

// First returns the first of a file's rows that were added, or nil if there are none.
func (l *Log) First() *source.RowError {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.first
}

// Count returns the number of rows that were added.
func (l *Log) Count() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int64(len(l.entries))
}

// Deliver writes the reports in the order of files and rows, and syncs a writer
// that can be synced: once the good rows are committed, the input may be deleted.
func (l *Log) Deliver(w io.Writer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == 0 {
		return nil
	}
	slices.SortFunc(l.entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.row, b.row)) })
	buffered := bufio.NewWriter(w)
	var err error
	for i := 0; i < len(l.entries) && err == nil; i++ {
		_, err = io.Copy(buffered, io.NewSectionReader(l.spill, l.entries[i].offset, l.entries[i].length))
	}
	if err = errors.Join(err, buffered.Flush()); err == nil {
		err = Sync(w)
	}
	if err != nil {
		return fmt.Errorf("write the rejected rows: %w", err)
	}
	return nil
}

// Sync makes what was written durable, if w is a file on disk.
func Sync(w io.Writer) error {
	file, isFile := w.(*os.File)
	if !isFile {
		return nil
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return file.Sync()
}

// Close frees the log.
func (l *Log) Close() {
	if l.spill != nil {
		_ = l.spill.Close()
	}
}
