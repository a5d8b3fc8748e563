// Package pipeline runs the stages that every writing job goes through: input,
// project, repartition, sort and write. It commits nothing.
//
// Each thread takes splits from the source and carries their rows through all
// stages. Rows first wait in an external sort, by partition and by the table's
// order, and become files when the input ends. That gives few and whole files
// for any number of partitions, in bounded memory. Without an order, a thread
// takes over a partition that gets many of its rows, and writes those as they come.
//
// A job returns durable files, or an error after deleting all that it wrote.
package pipeline

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Job is rows to be written as data files. Source, Layout, Store and Budget are required.
type Job struct {
	Source source.Source
	Layout *format.Layout
	Store  store.Store
	Budget *budget.Budget
	// Threads is 0 for one on each core. A small budget allows fewer.
	Threads int
	Reject  source.Reject
	// CheckUTF8 is for a source whose strings nobody has checked.
	CheckUTF8 bool
	Numbering project.Numbering

	// Compression with its level, TargetSize and Folder replace the layout's
	// FileRules where they are set.
	Compression      string
	CompressionLevel int
	TargetSize       int64
	Folder           string
	// FilePrefix is put in each file's name: part-PREFIX-RANDOM.parquet.
	FilePrefix string
	// NewFile, if set, makes the files instead of our own Parquet writer. It is
	// given all columns, and Observe is not called.
	NewFile write.Factory

	// Order replaces the table's. An Order without keys asks for none.
	Order *format.Order
	// Sorted says that the rows are of one partition and come in that order. It needs a single thread.
	Sorted bool
	// ZOrder lists fields, by id, to cluster by instead of any order.
	ZOrder []int

	// Projected says that the source's columns are already those of the table,
	// then Extra and Carried, and that its rows need no checks.
	Projected bool
	// Extra columns are stored after the table's. Carried ones only reach Observe.
	Extra, Carried schema.Schema

	// Observe learns where each row went. It sees the table's columns, then
	// Extra and Carried. It is called concurrently.
	Observe write.Observer
	// Progress is told of further rows that were read. It is called concurrently.
	Progress func(rows int64)
}

// ErrUnsorted ends a job whose source is not as Sorted says.
var ErrUnsorted = errors.New("the rows are not in the order of one partition")

// Result is what a job made.
type Result struct {
	// Files are durable. Those of a sorted partition are in key order.
	Files  []format.DataFile
	Rows   int64
	Stages []Stage
}

// Stage describes one step of a job and, once that has run, what it did.
type Stage struct {
	Name   string
	Detail string
	// Rows counts those that left the stage.
	Rows int64
	// Time is summed over all threads.
	Time    time.Duration
	Spilled int64
}

// Below these, more threads cost more memory than they are worth.
const (
	memoryPerThread = 24 << 20
	threadsAlways   = 4
)

func (j *Job) threads() int {
	return min(cmp.Or(j.Threads, runtime.GOMAXPROCS(0)), max(int(j.Budget.Limit()/memoryPerThread), threadsAlways))
}

func (j *Job) order() format.Order {
	switch {
	case len(j.ZOrder) > 0:
		return format.Order{}
	case j.Order != nil:
		return *j.Order
	default:
		return j.Layout.Order
	}
}

func (j *Job) sorts() bool { return len(j.ZOrder) > 0 || len(j.order().Keys) > 0 && !j.Sorted }

// FileLayout returns the table's layout with the job's own wishes in its FileRules.
func (j *Job) FileLayout() *format.Layout {
	layout := *j.Layout
	rules := &layout.Files
	if j.Compression != "" {
		rules.Compression, rules.CompressionLevel = j.Compression, j.CompressionLevel
	}
	rules.TargetSize = cmp.Or(j.TargetSize, rules.TargetSize, write.DefaultTargetSize)
	rules.Folder = cmp.Or(j.Folder, rules.Folder)
	return &layout
}

// columns returns the columns of the rows that pass between stages.
func (j *Job) columns() schema.Schema {
	return slices.Concat(j.Layout.Schema, j.Extra, j.Carried)
}
