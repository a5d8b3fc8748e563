package iceberg

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// fileIdentity tells entries apart. The vectors in one file differ by their offsets.
type fileIdentity struct {
	path   string
	offset int64
}

func identityOf(e *manifest.Entry) fileIdentity { return fileIdentity{e.Path, e.Offset} }

// removal is what a commit takes out of its parent's manifests.
type removal struct {
	files     map[fileIdentity]bool
	manifests map[string]bool
}

// scope is the partitions in which a change removes files or marks rows.
type scope struct {
	// everything is set for the changes that are worth a search of the whole
	// table for deletes that no longer apply.
	everything bool
	keys       map[partitionKey]bool
	tuples     map[int][]partition.Tuple
}

func (s *scope) add(file *format.DataFile) {
	if key := (partitionKey{file.SpecID, file.Partition.Key()}); !s.keys[key] {
		s.keys[key], s.tuples[file.SpecID] = true, append(s.tuples[file.SpecID], file.Partition)
	}
}

// reaches reports whether a manifest may hold files of the scope, or deletes for them.
func (s *scope) reaches(file *manifest.File, spec partition.Spec) bool {
	if s.everything || file.Content != manifest.Data && unpartitioned(spec) {
		return true
	}
	summaries := file.PartitionStats(spec)
	return slices.ContainsFunc(s.tuples[file.SpecID], func(tuple partition.Tuple) bool {
		for i := range min(len(summaries), len(tuple)) {
			if !mayHold(summaries[i], tuple[i]) {
				return false
			}
		}
		return true
	})
}

func mayHold(stats schema.Stats, v schema.Value) bool {
	// Writers differ on whether a bound of zero covers both of its signs.
	unordered := v.IsNull() || v.IsNaN() || v == schema.FloatValue(0) || v == schema.FloatValue(math.Copysign(0, -1))
	return unordered || stats.Min.IsNull() || stats.Max.IsNull() || v.Compare(stats.Min) >= 0 && v.Compare(stats.Max) <= 0
}

// fate is what a change does to a data file.
type fate int

const (
	untouched fate = iota
	removed
	// marked files get new deletes by position, in place of all that they had.
	marked
)

// fates returns what becomes of the files of the base, by their recorded paths.
func (a *attempt) fates() (map[string]fate, *scope) {
	operation := a.change.Operation
	within := &scope{
		everything: operation == format.Compact || operation == format.Erase || operation == format.Overwrite,
		keys:       map[partitionKey]bool{}, tuples: map[int][]partition.Tuple{},
	}
	fates := map[string]fate{}
	for i := range a.change.Deletes {
		if file := &a.change.Deletes[i].File; file.Recorded != "" {
			fates[file.Recorded] = marked
			within.add(&file.DataFile)
		}
	}
	for i := range a.change.Remove {
		fates[a.change.Remove[i].Recorded] = removed
		within.add(&a.change.Remove[i].DataFile)
	}
	return fates, within
}

// planRemoval finds the data files that the change removes, and the delete files
// that apply to nothing afterwards.
func (a *attempt) planRemoval(ctx context.Context, list []manifest.File) (*removal, error) {
	r := &removal{files: map[fileIdentity]bool{}, manifests: map[string]bool{}}
	fates, within := a.fates()
	if len(fates) == 0 && !within.everything {
		return r, nil
	}
	var read []manifest.File
	oldestUnread := int64(math.MaxInt64)
	for i := range list {
		if within.reaches(&list[i], a.layout.SpecByID(list[i].SpecID)) {
			read = append(read, list[i])
		} else if list[i].Content == manifest.Data {
			oldestUnread = min(oldestUnread, list[i].MinSequence)
		}
	}
	all, err := a.base.allEntries(ctx, read, false)
	if err != nil {
		return nil, err
	}
	index := indexDeletes(a.layout, all...)
	needed, err := neededDeletes(all, fates, index)
	if err != nil {
		return nil, err
	}
	goes := func(e *manifest.Entry) bool {
		switch {
		case e.Content == manifest.Data:
			return fates[e.Path] == removed
		case index.isGlobal(e):
			return !needed[e] && e.Sequence <= oldestUnread
		}
		return !needed[e] && (within.everything || within.keys[partitionOf(e)] || fates[e.Target()] != untouched)
	}
	for m, entries := range all {
		for i := range entries {
			if e := entries[i]; e.Live() && goes(&entries[i]) {
				r.files[identityOf(&e)], r.manifests[read[m].Path] = true, true
				e.Status = manifest.Deleted
				a.tally.note(&e)
			}
		}
	}
	return r, nil
}

// neededDeletes returns the deletes that still apply to some file after the change.
func neededDeletes(manifests [][]manifest.Entry, fates map[string]fate, index *deleteIndex) (map[*manifest.Entry]bool, error) {
	needed, found := map[*manifest.Entry]bool{}, map[string]bool{}
	for _, entries := range manifests {
		for i := range entries {
			data := &entries[i]
			if !data.Live() || data.Content != manifest.Data {
				continue
			}
			outcome := fates[data.Path]
			if outcome != untouched {
				found[data.Path] = true
			}
			for _, e := range index.applying(data) {
				if outcome == untouched || outcome == marked && e.Content == manifest.EqualityDeletes {
					needed[e] = true
				}
			}
		}
	}
	for path := range fates {
		if !found[path] {
			return nil, fmt.Errorf("%q cannot be changed: it is not a file of the table", path)
		}
	}
	return needed, nil
}
