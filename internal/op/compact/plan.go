// Package compact rewrites a table's files into fewer, fuller and cleaner ones,
// without changing its rows.
//
// A plan divides the work into groups. A group runs anywhere, with no catalog, and
// records where each row went. The commit uses that record to mark, in the new
// files, the rows that were deleted from the old ones meanwhile. So a compaction
// never waits for a table's writers, and never fails them.
package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	// A file is small below this share of the target size. Merging two larger ones
	// would rewrite both, and still leave two.
	smallShare = 0.5
	// A run of files may end once it has this share of the target size.
	fullShare = 0.75
	// Rows are clustered across this many full files at a time.
	clusteredFiles = 16
)

// Policy says which files are worth the work. The zero Policy is Thorough.
type Policy struct {
	// A file of at least leastSize bytes is rewritten by itself once deletedShare of
	// its rows are deleted.
	deletedShare float64
	leastSize    int64
	// With mergeAt, small files wait until there are so many, of which none is larger
	// than the others together. A row is then rewritten only a few times on its way
	// to a full file. Nor is a file rewritten for its old partitioning or shared deletes.
	mergeAt int
}

var (
	// Thorough leaves a table healthy.
	Thorough = Policy{deletedShare: 0.1}
	// Continuous is for a table that is compacted again and again as it grows.
	Continuous = Policy{deletedShare: 0.3, leastSize: 1 << 20, mergeAt: 8}
)

// Options chooses what to compact, and how.
type Options struct {
	Policy Policy
	// Where keeps the files that may hold a matching row.
	Where string
	// All rewrites files even if they are healthy.
	All bool
	// SortBy or ZOrder clusters every chosen file, instead of keeping the table's order.
	SortBy string
	ZOrder []string
	// Compression and TargetSize override the table's.
	Compression string
	TargetSize  int64

	// only, if set, keeps the files for which it is true.
	only func(*format.LiveFile) bool
}

// IsSmall reports whether a table's file would be merged with others, if there were any.
func IsSmall(layout *format.Layout, size int64) bool {
	return float64(size) < smallShare*float64(cmp.Or(layout.Files.TargetSize, write.DefaultTargetSize))
}

// Plan returns the groups that would make the snapshot healthy.
func Plan(ctx context.Context, snapshot format.Snapshot, o Options) ([]*Group, error) {
	if err := snapshot.Layout().NoCompaction; err != nil {
		return nil, err
	}
	p, err := newPlanner(snapshot.Layout(), o)
	if err != nil {
		return nil, err
	}
	query := format.FileQuery{Stats: true}
	if o.Where != "" {
		if query.Filter, err = expr.ParsePredicate(o.Where, p.template.Layout.Schema); err != nil {
			return nil, err
		}
	}
	files, err := snapshot.Files(ctx, query)
	if err != nil {
		return nil, err
	}
	var groups []*Group
	for _, files := range byPartition(files, o.only) {
		for _, bin := range p.bins(files) {
			group := p.template
			group.ID, group.Files = uuid.NewString(), bin
			groups = append(groups, &group)
		}
	}
	return groups, nil
}

type planner struct {
	template Group
	policy   Policy
	all      bool
}

func newPlanner(layout *format.Layout, o Options) (*planner, error) {
	if o.SortBy != "" && len(o.ZOrder) > 0 {
		return nil, errors.New("choose a sort order or a z-order, not both")
	}
	if err := write.CheckOverrides(o.Compression, o.TargetSize); err != nil {
		return nil, err
	}
	group := Group{
		Layout: layout, Compression: o.Compression,
		TargetSize: cmp.Or(o.TargetSize, layout.Files.TargetSize, write.DefaultTargetSize),
	}
	keys, err := format.ParseOrder(o.SortBy, layout.Schema)
	if err != nil {
		return nil, err
	}
	if len(keys) > 0 && !slices.Equal(keys, layout.Order.Keys) {
		group.Order = &format.Order{Keys: keys}
	}
	if group.ZOrder, err = zorderColumns(layout.Schema, o.ZOrder); err != nil {
		return nil, err
	}
	if len(keys)+len(group.ZOrder) > 0 {
		group.Mark = fmt.Sprintf("by%08x", crc32.ChecksumIEEE(fmt.Append(nil, keys, group.ZOrder)))
	} else if len(layout.Order.Keys) == 0 {
		group.ZOrder = layout.Clustering
	}
	return &planner{template: group, policy: cmp.Or(o.Policy, Thorough), all: o.All}, nil
}

func zorderColumns(columns schema.Schema, names []string) ([]int, error) {
	var ids []int
	for _, name := range names {
		_, field, err := columns.Resolve(name)
		if err == nil && !field.Type.Comparable() {
			err = fmt.Errorf("%q is a %s, which has no order", name, field.Type.Kind)
		}
		if err != nil {
			return nil, fmt.Errorf("z-order: %w", err)
		}
		ids = append(ids, field.ID)
	}
	return ids, nil
}

// byPartition keeps the files' order, since rows written together are read together.
func byPartition(files []format.LiveFile, only func(*format.LiveFile) bool) [][]format.LiveFile {
	var partitions [][]format.LiveFile
	positions := map[string]int{}
	for i := range files {
		if only != nil && !only(&files[i]) {
			continue
		}
		key := fmt.Sprint(files[i].SpecID, " ", files[i].Partition.Key())
		position, known := positions[key]
		if !known {
			position, partitions = len(partitions), append(partitions, nil)
			positions[key] = position
		}
		partitions[position] = append(partitions[position], files[i])
	}
	return partitions
}

// bins divides the files of one partition that need work.
func (p *planner) bins(files []format.LiveFile) [][]format.LiveFile {
	target := p.template.TargetSize
	unclustered := func(f format.LiveFile) bool { return !strings.Contains(store.Base(f.Path), p.template.Mark) }
	if slices.ContainsFunc(files, unclustered) {
		return pack(files, clusteredFiles*target)
	}
	largest := p.largestToMerge(files)
	files = slices.DeleteFunc(files, func(f format.LiveFile) bool { return f.Size > largest && !p.needsRewrite(f) })
	return slices.DeleteFunc(pack(files, target), func(bin []format.LiveFile) bool {
		return len(bin) == 1 && !p.needsRewrite(bin[0])
	})
}

// largestToMerge returns the size up to which files are merged, or -1.
func (p *planner) largestToMerge(files []format.LiveFile) int64 {
	var sizes []int64
	for i := range files {
		if float64(files[i].Size) < smallShare*float64(p.template.TargetSize) {
			sizes = append(sizes, files[i].Size)
		}
	}
	slices.Sort(sizes)
	largest, smaller := int64(-1), int64(0)
	for i, size := range sizes {
		if p.policy.mergeAt == 0 || i+1 >= p.policy.mergeAt && size <= smaller {
			largest = size
		}
		smaller += size
	}
	return largest
}

// needsRewrite reports whether a file gains from a rewrite even without others.
func (p *planner) needsRewrite(file format.LiveFile) bool {
	var deleted int64
	dated := file.SpecID != p.template.Layout.Spec.ID
	for _, deletes := range file.Deletes {
		// Every read of the file pays for all of a shared delete file.
		if deletes.Shared || deletes.Kind == format.Equality {
			dated = true
		} else {
			deleted += deletes.Rows
		}
	}
	worn := deleted > 0 && file.Size >= p.policy.leastSize && float64(deleted) >= p.policy.deletedShare*float64(file.Rows)
	return p.all || worn || dated && p.policy.mergeAt == 0
}

// pack cuts files into runs of about capacity bytes. A run ends once it is nearly
// full, unless the next file still fits.
func pack(files []format.LiveFile, capacity int64) [][]format.LiveFile {
	var bins [][]format.LiveFile
	start, size := 0, int64(0)
	for i := range files {
		if float64(size) >= fullShare*float64(capacity) && size+files[i].Size > capacity {
			bins, start, size = append(bins, files[start:i:i]), i, 0
		}
		size += files[i].Size
	}
	if start < len(files) {
		bins = append(bins, files[start:])
	}
	return bins
}
