package lakeweir

import (
	"context"
	"errors"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/op/compact"
	"github.com/lakeweir/lakeweir/internal/op/remote"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// CompactOptions describes a compaction. By default it merges small files, and
// rewrites those with many deleted rows or of an earlier partitioning.
type CompactOptions struct {
	// Where keeps to the files that may hold a row that matches this predicate.
	Where string
	// All rewrites healthy files too.
	All bool
	// SortBy, or ZOrder, clusters the rows of each partition. Without them rows keep
	// the table's order.
	SortBy string
	ZOrder []string
	// Compression and TargetFileSize are as in [WriteOptions].
	Compression    string
	TargetFileSize int64
	// CommitBytes is how many bytes of input [Table.Compact] commits at a time. The
	// default is 16 GiB.
	CommitBytes int64
	// Cluster, if set, runs the groups of [Table.Compact] on its workers.
	Cluster Cluster
	// Progress, if set, is called as [Table.Compact] reads rows, maybe concurrently.
	Progress func(Progress)
}

func (o CompactOptions) internal() compact.Job {
	return compact.Job{
		Options: compact.Options{
			Where: o.Where, All: o.All, SortBy: o.SortBy, ZOrder: o.ZOrder, Compression: o.Compression, TargetSize: o.TargetFileSize,
		},
		PartBytes: o.CommitBytes, Progress: progressTo(o.Progress),
	}
}

// CompactResult reports a compaction. Its JSON is what the command line prints.
type CompactResult struct {
	// Result has the last version, and the files and bytes of all commits.
	Result
	// Commits is 0 if there was nothing to do.
	Commits      int64 `json:"commits"`
	BytesRemoved int64 `json:"bytes_removed"`
	// DeletesCarried counts the rows that others deleted from the old files during
	// the compaction, and that it then marked in the new ones.
	DeletesCarried int64 `json:"deletes_carried"`
}

func compactResultOf(s compact.Summary, err error) (CompactResult, error) {
	return CompactResult{
		Result: Result{
			Version: s.Version, SnapshotID: s.SnapshotID, FilesAdded: s.FilesAdded, FilesRemoved: s.FilesRemoved, BytesAdded: s.BytesAdded,
		},
		Commits: int64(s.Commits), BytesRemoved: s.BytesRemoved, DeletesCarried: s.RowsCarried,
	}, err
}

// Compact rewrites the table's files into fewer and cleaner ones, and changes no
// row. Other writers may go on meanwhile. A large job commits in parts: if it
// fails after one, the error matches [ErrPartlyDone], and the result counts them.
func (t *Table) Compact(ctx context.Context, options CompactOptions) (CompactResult, error) {
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return CompactResult{}, err
	}
	job := options.internal()
	remote.ForCompaction(options.Cluster, opened, &job)
	return compactResultOf(compact.Table(ctx, opened, job))
}

// CompactionGroup is files that are rewritten together, in any process.
type CompactionGroup struct {
	group *compact.Group
	env   table.Env
}

// PlanCompaction divides a compaction into groups, for an engine to run where it
// likes and give to [Table.CommitCompaction]. It writes nothing.
func (s *Snapshot) PlanCompaction(ctx context.Context, options CompactOptions) ([]*CompactionGroup, error) {
	planned, err := compact.Plan(ctx, s.opened.Snapshot, options.internal().Options)
	if err != nil {
		return nil, err
	}
	groups := make([]*CompactionGroup, len(planned))
	for i, group := range planned {
		group.Storage = s.opened.Env.Rules(ctx, group.Layout.Files.Folder)
		groups[i] = &CompactionGroup{group: group, env: s.opened.Env}
	}
	return groups, nil
}

// MarshalBinary encodes the group as one line of ASCII that starts with a format
// version. Every later release can decode it.
func (g *CompactionGroup) MarshalBinary() ([]byte, error) { return g.group.MarshalBinary() }

// UnmarshalBinary decodes a group. It runs with the default [Options]; see With.
func (g *CompactionGroup) UnmarshalBinary(data []byte) error {
	group := new(compact.Group)
	if err := group.UnmarshalBinary(data); err != nil {
		return err
	}
	*g = *(&CompactionGroup{group: group}).With(Options{})
	return nil
}

// With returns the same group, to be run with the given memory, threads and clouds.
func (g *CompactionGroup) With(options Options) *CompactionGroup {
	return &CompactionGroup{group: g.group, env: options.env().Following(g.group.Layout.Files.Folder, g.group.Storage)}
}

// Tasks returns the files that the group rewrites.
func (g *CompactionGroup) Tasks() []*ScanTask {
	return scanTasksOf(g.env, g.group.Layout, g.group.Files, ScanOptions{})
}

// Run writes the group's live rows to new files, which no reader sees before they
// are committed. It may be run again. If it fails, it removes its files.
func (g *CompactionGroup) Run(ctx context.Context) (*CompactionMessage, error) {
	result, err := g.group.Run(ctx, g.env, nil)
	if err != nil {
		return nil, err
	}
	return &CompactionMessage{result}, nil
}

// CompactionMessage is what one run of a group has written.
type CompactionMessage struct{ result *compact.Result }

// MarshalBinary encodes the message as one line of ASCII that starts with a format
// version. Every later release can decode it.
func (m *CompactionMessage) MarshalBinary() ([]byte, error) { return m.result.MarshalBinary() }

// UnmarshalBinary decodes a message, and refuses a damaged one.
func (m *CompactionMessage) UnmarshalBinary(data []byte) error {
	result := new(compact.Result)
	if err := result.UnmarshalBinary(data); err != nil {
		return err
	}
	m.result = result
	return nil
}

// Files describes the new data files.
func (m *CompactionMessage) Files() []DataFile {
	return lists.Map(m.result.Outputs, func(f format.DataFile) DataFile { return dataFileOf(&f, m.result.Layout) })
}

// CommitCompaction replaces the files of any of a plan's groups, in one version.
// Rows that others have deleted from them meanwhile stay deleted. It is safe to
// repeat, and to give several runs of one group. New files that it does not use
// are left for a vacuum.
func (t *Table) CommitCompaction(ctx context.Context, messages ...*CompactionMessage) (CompactResult, error) {
	results := make([]*compact.Result, len(messages))
	for i, message := range messages {
		if message == nil || message.result == nil {
			return CompactResult{}, errors.New("a compaction message is empty")
		}
		results[i] = message.result
	}
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return CompactResult{}, err
	}
	done, err := compact.Commit(ctx, opened, results)
	if err != nil {
		return CompactResult{}, err
	}
	summary := compact.Summary{Ref: done.Ref}
	summary.Add(done)
	return compactResultOf(summary, nil)
}
