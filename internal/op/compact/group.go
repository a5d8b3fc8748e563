package compact

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

const (
	groupKind  = "compaction-group"
	resultKind = "compaction-result"
)

// Group is files of one partition that are rewritten together.
type Group struct {
	ID     string            `json:"id"`
	Layout *format.Layout    `json:"layout"`
	Files  []format.LiveFile `json:"files"`
	// Order or ZOrder replaces the table's order.
	Order  *format.Order `json:"order,omitempty"`
	ZOrder []int         `json:"zorder,omitempty"`
	// Mark stands for a clustering that was asked for. It goes into the names of
	// the new files, by which the next plan knows that they have it.
	Mark        string `json:"mark,omitempty"`
	Compression string `json:"compression,omitempty"`
	TargetSize  int64  `json:"target_size"`
	// Storage is how the table's catalog wants files stored.
	Storage map[string]string `json:"storage,omitempty"`
}

// MarshalBinary encodes the group.
func (g *Group) MarshalBinary() ([]byte, error) { return envelope.Seal(groupKind, g) }

// UnmarshalBinary decodes a group of this or any earlier release.
func (g *Group) UnmarshalBinary(data []byte) error {
	*g = Group{}
	if err := envelope.Open(groupKind, data, g); err != nil {
		return err
	}
	if g.Layout == nil || len(g.Files) == 0 {
		return errors.New("the compaction group is incomplete")
	}
	return nil
}

// Bytes returns the size of the group's files.
func (g *Group) Bytes() int64 {
	return lists.Sum(g.Files, func(f format.LiveFile) int64 { return f.Size })
}

// Result is what one run of a group has written.
type Result struct {
	// Layout is the table's when the group was planned.
	Layout  *format.Layout    `json:"layout"`
	Inputs  []Input           `json:"inputs"`
	Outputs []format.DataFile `json:"outputs,omitempty"`
	Moves   Moves             `json:"moves"`

	// withheld are the rows of its only input that a Purge has left out.
	withheld *dv.Set
}

// Input is a file as it was read.
type Input struct {
	Path    string              `json:"path"`
	Deletes []format.DeleteFile `json:"deletes,omitempty"`
	// Copied counts the rows that were live, and so are in the outputs.
	Copied int64 `json:"copied"`
}

// MarshalBinary encodes the result.
func (r *Result) MarshalBinary() ([]byte, error) { return envelope.Seal(resultKind, r) }

// UnmarshalBinary decodes a result of this or any earlier release.
func (r *Result) UnmarshalBinary(data []byte) error {
	*r = Result{}
	if err := envelope.Open(resultKind, data, r); err != nil {
		return err
	}
	if r.Layout == nil {
		return errors.New("the compaction result is incomplete")
	}
	return nil
}

func (r *Result) outputPaths() []string { return format.Paths(r.Outputs) }

// Discard removes the files of a result that will never be committed.
func (r *Result) Discard(ctx context.Context, env table.Env) {
	env.Discard(ctx, append(r.outputPaths(), r.Moves.paths()...)...)
}

// Run writes the group's live rows to new, durable files. progress may be nil.
func (g *Group) Run(ctx context.Context, env table.Env, progress func(rows int64)) (*Result, error) {
	reported := &highWater{report: progress}
	if way, files := g.wayToMerge(env); way != unordered {
		result, err := g.run(ctx, env, files, way, reported.attempt())
		if !errors.Is(err, pipeline.ErrUnsorted) {
			return result, err
		}
	}
	return g.run(ctx, env, g.Files, unordered, reported.attempt())
}

// highWater reports the rows of several attempts only once.
type highWater struct {
	report func(rows int64)
	mu     sync.Mutex
	most   int64
}

func (h *highWater) attempt() func(rows int64) {
	var done int64
	return func(rows int64) {
		h.mu.Lock()
		defer h.mu.Unlock()
		done += rows
		if h.report != nil && done > h.most {
			h.report(done - h.most)
			h.most = done
		}
	}
}

func (g *Group) run(ctx context.Context, env table.Env, files []format.LiveFile, way way, progress func(rows int64)) (*Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	run := uuid.NewString()
	recorder := newRecorder(ctx, env.Store, store.Join(g.Layout.Location, table.MovesFolder, run), len(files))
	job := pipeline.Job{
		Projected: true, Sorted: way != unordered, Observe: recorder.observe,
		Layout: g.Layout, Store: env.Store, Budget: env.Budget, Threads: env.Threads, Progress: progress,
		Order: g.Order, ZOrder: g.ZOrder, Compression: g.Compression, TargetSize: g.TargetSize,
		FilePrefix: strings.TrimSuffix(g.ID+"-"+g.Mark, "-"),
	}
	if lineage := g.Layout.Lineage; lineage != nil {
		job.Extra = schema.Schema{lineage.RowID, lineage.Version}
	}
	options := scan.Options{Origin: true, Lineage: true, Budget: env.Budget}
	if way != interleaved {
		options.Dictionaries, options.Copy = true, job.CopyingFrom(files...)
	}
	scanner, err := scan.New(env.Store, g.Layout, options)
	if err != nil {
		return nil, err
	}
	job.Source, job.Carried = scanner.Source(files), scanner.OriginColumn()
	if way == interleaved {
		job.Source = source.Of(job.Source.Describe(), -1, &merged{scanner: scanner, layout: g.Layout, files: files})
	}
	// Each thread that writes leaves a last file that is not full. So where there
	// are not files enough for all, one thread writes, and the others only read.
	if job.Sorted || g.Bytes() < 2*g.TargetSize*int64(env.Threads) {
		reader := scan.NewReader(ctx, job.Source, env.Threads)
		defer reader.Close()
		job.Source, job.Threads = readAhead{job.Source, reader}, 1
	}
	if way == consecutive {
		keys, err := newSortKeys(g.Layout)
		if err != nil {
			return nil, err
		}
		defer keys.close()
		job.Source = source.Watch(job.Source, func(b source.Batch) error { return keys.next(b.Rows) })
	}
	written, err := pipeline.Run(ctx, job)
	result := &Result{Layout: g.Layout, Outputs: written.Files}
	if result.Moves, err = recorder.finish(err); err != nil {
		result.Discard(ctx, env)
		return nil, err
	}
	for i, file := range files {
		result.Inputs = append(result.Inputs, Input{Path: file.Path, Deletes: file.Deletes, Copied: recorder.copied[i]})
	}
	return result, nil
}

// readAhead is a source whose batches other threads have decoded, in order.
type readAhead struct {
	source.Source
	reader *scan.Reader
}

func (r readAhead) Next(context.Context) (source.Split, error) {
	rows, err := r.reader.Next()
	if err != nil {
		return nil, err
	}
	rows.Retain()
	return source.SplitFunc(func(_ context.Context, emit func(source.Batch) error) error {
		defer rows.Release()
		return emit(source.Numbered(rows, 0))
	}), nil
}
