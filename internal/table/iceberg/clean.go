package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// commitLasts is well beyond the time from a commit's first manifest to its end.
const commitLasts = time.Hour

// partitionSummary starts the keys under which some writers list the partitions that a snapshot changed.
const partitionSummary = "partitions."

// cleaner expires just the snapshots that have something marked. Earlier ones stay,
// beyond a gap in the history.
type cleaner struct {
	*survey
	format.Unwanted
	plan   *format.Cleaning
	update *metadata.Update
	// marked has the manifests that say too much of a marked file.
	marked map[string]bool
	// folders are those of the partitions that stay.
	folders map[string]bool
}

// Plan implements format.Survey.
func (v *survey) Plan(ctx context.Context, marks format.Unwanted) (*format.Cleaning, error) {
	c := &cleaner{survey: v, Unwanted: marks, plan: &format.Cleaning{}, update: &metadata.Update{}, marked: map[string]bool{}}
	for location, mentions := range v.mentions {
		c.marked[location] = slices.ContainsFunc(mentions, c.reveals)
	}
	for _, step := range []func(context.Context) error{c.chooseSnapshots, c.sortFiles, c.chooseStrays, c.chooseMetadataFiles} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	c.plan.Apply, c.plan.Leftover = c.apply, isLeftover
	return c.plan, nil
}

func (c *cleaner) reveals(m mention) bool {
	return c.Held[m.location] && (m.live || m.bounded) || c.Hidden[m.location]
}

func (c *cleaner) isMarked(s *metadata.Snapshot) bool {
	named := newReach()
	_ = named.addPositions(c.base, s.Summary) // sortFiles reports any damage
	for location := range named.files {
		if c.Held[location] {
			return true
		}
	}
	return c.quotedIn(s) || slices.ContainsFunc(c.lists[s.ID], func(location string) bool { return c.marked[location] })
}

// quotedIn looks at the free text of a summary, and at the partitions that it may list.
func (c *cleaner) quotedIn(s *metadata.Snapshot) bool {
	for key, text := range s.Summary {
		if folder, isPartition := strings.CutPrefix(key, partitionSummary); isPartition && c.hides(folder) {
			return true
		}
		_, notCount := strconv.ParseInt(text, 10, 64)
		free := key == summaryLabel || key == summaryNote || !strings.HasPrefix(key, "lakeweir.") && key != summaryKind && key != engineName
		if notCount != nil && free && c.Quotes(text) {
			return true
		}
	}
	return false
}

func (c *cleaner) hides(folder string) bool {
	for location := range c.Hidden {
		if strings.HasSuffix(store.Dir(location), "/"+folder) {
			return true
		}
	}
	plain, _ := url.QueryUnescape(folder)
	return c.Quotes(folder) || c.Quotes(plain)
}

// listsLostPartition reports whether a summary names a partition in which the table has no
// file any more. Once their snapshots are gone, that is all that shows the erased ones.
func (c *cleaner) listsLostPartition(s *metadata.Snapshot) bool {
	for key := range s.Summary {
		folder, isPartition := strings.CutPrefix(key, partitionSummary)
		if isPartition && folder != "" && !c.folders[folder] {
			return true
		}
	}
	return false
}

// mayNameRows is true of a delete or an update with a message, which may have any value of its rows.
func mayNameRows(s *metadata.Snapshot) bool {
	operation := format.Operation(s.Summary[summaryOperation])
	return (operation == format.Delete || operation == format.Update) && s.Summary[summaryNote]+s.Summary[summaryLabel] != ""
}

// noteFolders takes each ending of the folders of the files that are needed.
func (c *cleaner) noteFolders() {
	c.folders = map[string]bool{}
	for location := range c.plan.Needed {
		for folder, more := store.Dir(location), true; more; _, folder, more = strings.Cut(folder, "/") {
			c.folders[folder] = true
		}
	}
}

func (c *cleaner) chooseSnapshots(context.Context) error {
	state := c.base.state
	all, err := state.Snapshots()
	if err != nil {
		return state.damaged(err)
	}
	statistics, err := state.StatisticsFiles()
	if err != nil {
		return state.damaged(err)
	}
	var earliestKept, latestRemoved *metadata.Snapshot
	var anyMarked bool
	for _, s := range all {
		// Statistics that are brought up to date go on listing a partition that has lost its files.
		listsHidden := anyMarked && len(c.Hidden) > 0 && slices.ContainsFunc(statistics[s.ID], isPartitionStatistics)
		marked := c.isMarked(s) || listsHidden
		anyMarked = anyMarked || marked
		refs := c.refsAt(s.ID)
		if marked {
			c.plan.Refs = append(c.plan.Refs, refs...)
			c.plan.Blocked = c.plan.Blocked || s.ID == state.Current
		}
		switch {
		case marked && len(refs) == 0:
			c.plan.Versions++
			if s.ID != state.Current {
				c.update.RemoveSnapshots, latestRemoved = append(c.update.RemoveSnapshots, s.ID), s
			}
		case earliestKept == nil:
			earliestKept = s
		}
	}
	_, tagged := state.Refs[thinTag]
	if latestRemoved != nil && (tagged || earliestKept != nil && earliestKept.Time <= latestRemoved.Time) {
		c.update.SetRefs = map[string]metadata.Ref{thinTag: {Snapshot: state.Current, Type: metadata.Tag}}
	}
	return nil
}

func (c *cleaner) refsAt(id metadata.SnapshotID) (refs []string) {
	for name, ref := range c.base.state.Refs {
		if ref.Snapshot == id && name != metadata.MainBranch && name != thinTag {
			refs = append(refs, ref.Type+" "+name)
		}
	}
	slices.Sort(refs)
	return refs
}

// sortFiles tells the files that stay needed from those that are released.
func (c *cleaner) sortFiles(ctx context.Context) error {
	kept, err := c.update.Apply(c.base.state.Table, "")
	if err != nil {
		return c.base.state.damaged(err)
	}
	needed, released := newReach(), newReach()
	if err := errors.Join(needed.addTable(ctx, c.base, kept), needed.addMetadataFiles(c.base)); err != nil {
		return err
	}
	var lost []*metadata.Snapshot
	for _, archive := range c.archives {
		if slices.ContainsFunc(archive.Snapshots, c.isMarked) {
			c.plan.Metadata, lost = append(c.plan.Metadata, archive.location), append(lost, archive.Snapshots...)
			continue
		}
		needed.add(archive.location)
		if err := needed.addAll(ctx, c.base, archive.Snapshots); err != nil {
			return err
		}
	}
	released.seen, released.lenient = maps.Clone(needed.seen), true
	if err := errors.Join(released.addTable(ctx, c.base, c.base.state.Table), released.addAll(ctx, c.base, lost)); err != nil {
		return err
	}
	maps.DeleteFunc(released.files, func(file string, _ bool) bool { return needed.files[file] })
	c.plan.Needed, c.plan.Released = needed.files, slices.Sorted(maps.Keys(released.files))
	c.plan.Versions += len(lost)
	return nil
}

// addAll is for thinned snapshots, whose files another engine may have removed as orphans.
func (r *reach) addAll(ctx context.Context, s *snapshot, thinned []*metadata.Snapshot) error {
	return inParallel(ctx, len(thinned), func(i int) error {
		if err := r.addSnapshot(ctx, s, thinned[i]); !isFault(err) {
			return err
		}
		return nil
	})
}

// chooseStrays takes no manifest of a commit that can still land: one that names a
// file which no version needs any more has lost its race.
func (c *cleaner) chooseStrays(ctx context.Context) error {
	useless := func(location string) bool {
		return slices.ContainsFunc(c.mentions[location], func(m mention) bool { return c.reveals(m) && !c.plan.Needed[m.location] })
	}
	for _, stray := range c.strays {
		_, readable := c.mentions[stray.Location]
		goes := useless(stray.Location)
		switch {
		case isPartitionStatistics(stray.Location):
			goes = !c.plan.Needed[stray.Location] && c.describesLostSnapshot(stray.Location)
		case path.Ext(stray.Location) != ".avro" || !containsUUID(store.Base(stray.Location)) || readable:
		case time.Since(stray.Modified) > commitLasts:
			goes = len(c.Held) > 0
		case isListName(stray.Location):
			encoded, err := c.base.table.Store().ReadAll(ctx, stray.Location)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			list, _ := manifest.ReadList(encoded) // it may be half written
			goes = slices.ContainsFunc(list, func(f manifest.File) bool { return useless(c.base.paths.resolve(f.Path)) })
		}
		if goes {
			c.plan.Metadata = append(c.plan.Metadata, stray.Location)
		}
	}
	return nil
}

func (c *cleaner) describesLostSnapshot(statistics string) bool {
	var id metadata.SnapshotID
	_, err := fmt.Sscanf(store.Base(statistics), partitionStatisticsPrefix+"%d-", &id)
	return err == nil && !c.base.state.HasSnapshot(id)
}

// chooseMetadataFiles takes the earlier ones that quote a value, or a partition, in the summary of a
// snapshot which is gone. They hold no statistics.
func (c *cleaner) chooseMetadataFiles(ctx context.Context) error {
	if c.plan.Blocked || len(c.update.RemoveSnapshots) > 0 {
		return nil
	}
	c.noteFolders()
	var files []string
	for _, stray := range c.strays {
		if IsMetadataFile(stray.Location) {
			files = append(files, stray.Location)
		}
	}
	// A folder's versions go lowest first, and without a gap.
	slices.SortFunc(files, func(a, b string) int { return versionOf(a) - versionOf(b) })
	quoting := make([]bool, len(files))
	err := inParallel(ctx, len(files), func(i int) (err error) {
		quoting[i], err = c.quotedInFile(ctx, files[i])
		return err
	})
	for i, file := range files {
		if quoting[i] || versionOf(file) > 0 && slices.Contains(quoting[i:], true) {
			c.plan.Metadata = append(c.plan.Metadata, file)
		}
	}
	return err
}

func (c *cleaner) quotedInFile(ctx context.Context, file string) (bool, error) {
	text, err := c.base.table.Store().ReadAll(ctx, file)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	earlier, damage := metadata.Parse(text)
	if err != nil || damage != nil {
		return false, err
	}
	all, _ := earlier.Snapshots() // nobody reads a damaged one
	return slices.ContainsFunc(all, func(s *metadata.Snapshot) bool {
		return !c.base.state.HasSnapshot(s.ID) && (c.quotedIn(s) || c.listsLostPartition(s) || mayNameRows(s))
	}), nil
}

func (c *cleaner) apply(ctx context.Context) error {
	if _, err := c.base.table.publishExpiry(ctx, c.base, c.update); err != nil {
		return err
	}
	c.base.table.archived.Store(nil)
	for _, file := range c.plan.Metadata {
		if err := c.base.table.Store().Delete(ctx, file); err != nil {
			return err
		}
	}
	return nil
}
