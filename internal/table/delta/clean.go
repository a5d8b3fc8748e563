package delta

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// cleaner takes what is marked out of the log. It removes no commit, but writes some anew
// without the values: a writer that began at an older version would take a name that had
// been freed, and its rows would be lost. Checkpoints that say too much are removed,
// once others stand in for them.
type cleaner struct {
	*survey
	format.Unwanted
	plan *format.Cleaning

	// checkpoints are the versions that get one, the latest first.
	checkpoints []int64
	scrubbed    []*record
	removed     []string
}

// Plan implements format.Survey.
func (v *survey) Plan(ctx context.Context, marks format.Unwanted) (*format.Cleaning, error) {
	c := &cleaner{survey: v, Unwanted: marks, plan: &format.Cleaning{}}
	c.plan.Needed, c.plan.Leftover = map[string]bool{v.base.table.inLog(hintName): true}, isLeftover
	c.Held, c.Hidden = maps.Clone(marks.Held), maps.Clone(marks.Hidden)
	if err := c.spareTagged(ctx); err != nil {
		return nil, err
	}
	c.chooseRecords()
	c.followVersions()
	if err := c.sortFiles(ctx); err != nil {
		return nil, err
	}
	for _, f := range c.scrubbed {
		c.plan.Metadata = append(c.plan.Metadata, f.Location)
	}
	c.plan.Metadata, c.plan.Apply = append(c.plan.Metadata, c.removed...), c.apply
	return c.plan, nil
}

// spareTagged leaves unmarked the files that a tag needs, and names the tag.
func (c *cleaner) spareTagged(ctx context.Context) error {
	tags, err := c.base.tags(ctx)
	if err != nil {
		return err
	}
	for _, g := range tags {
		tagged, err := c.base.table.openTag(ctx, g)
		if err != nil {
			return err
		}
		u := &usage{table: c.base.table, needed: map[string]bool{}, released: map[string]bool{}}
		if err := u.addWhole(ctx, tagged); err != nil {
			return err
		}
		if slices.ContainsFunc(slices.Collect(maps.Keys(u.needed)), func(location string) bool { return c.Held[location] }) {
			c.plan.Refs = append(c.plan.Refs, "tag "+g.Name)
		}
		maps.Copy(c.plan.Needed, u.needed)
	}
	for location := range c.plan.Needed {
		delete(c.Held, location)
		delete(c.Hidden, location)
	}
	return nil
}

func (c *cleaner) reveals(m mention) bool {
	return c.Held[m.location] && (m.adds && !m.erased || m.bounded) || c.Hidden[m.location]
}

func (c *cleaner) isMarked(r *record) bool {
	_, quotes := c.scrubInfo(r)
	return quotes || slices.ContainsFunc(r.mentions, c.reveals)
}

func (c *cleaner) chooseRecords() {
	lastErasure, lastRemoved := format.NoTable.Version, format.NoTable.Version
	for _, r := range c.records {
		if r.erasure {
			lastErasure = r.version
		}
		switch {
		case !c.isMarked(r):
		case r.kind == commitFile:
			c.scrubbed = append(c.scrubbed, r)
		case r.kind == compactedFile:
			c.removed = append(c.removed, r.Location)
		default:
			lastRemoved = r.version
			for _, part := range r.checkpoint.parts {
				c.removed = append(c.removed, part.Location)
			}
		}
	}
	// Running writers learn from the erasure's commit that their checkpoint may go.
	c.plan.Blocked = lastRemoved >= max(lastErasure, 0)
}

// followVersions counts the versions that are lost, and gives a checkpoint to the first
// of the others that would have none to start from.
func (c *cleaner) followVersions() {
	// live has the files that make a version unreadable: true for a new reason.
	live, lost := map[string]bool{}, map[int64]bool{}
	// The versions up to these can be loaded: now, and once the log is clean.
	loadable, based := format.NoTable.Version, format.NoTable.Version
	var hasCheckpoint bool
	for i, r := range c.records {
		switch {
		case r.kind == commitFile:
			c.replay(r, live)
			if loadable == r.version-1 {
				loadable = r.version
			}
			if based == r.version-1 {
				based = r.version
			}
		case slices.Contains(c.log.checkpoints, r.checkpoint):
			clear(live)
			c.replay(r, live)
			loadable, hasCheckpoint = r.version, true
			if !slices.Contains(c.removed, r.Location) {
				based = r.version
			}
		}
		if i+1 < len(c.records) && c.records[i+1].version == r.version {
			continue
		}
		lost[r.version] = loadable < r.version || len(live) > 0
		reasons := slices.Collect(maps.Values(live))
		if loadable == r.version && len(reasons) > 0 && !slices.Contains(reasons, false) {
			c.plan.Versions++
		}
		if based < r.version && !lost[r.version] && !hasCheckpoint {
			c.checkpoints, based = append(c.checkpoints, r.version), r.version
		}
		hasCheckpoint = false
	}
	// A checksum may list its version's files, with their statistics, and outlast its commit.
	for _, f := range c.log.files {
		isLost, known := lost[f.version]
		if f.kind == checksumFile && (isLost || !known && f.version < c.base.version) && len(c.scrubbed)+len(c.removed) > 0 {
			c.removed = append([]string{f.Location}, c.removed...)
		}
	}
	if !c.log.hasCheckpointAt(c.base.version) {
		c.checkpoints = append(c.checkpoints, c.base.version)
	}
	slices.Reverse(c.checkpoints)
	c.checkpoints = slices.Compact(c.checkpoints)
}

func (c *cleaner) replay(r *record, live map[string]bool) {
	for _, m := range r.mentions {
		if m.removes {
			delete(live, m.location)
		}
	}
	for _, m := range r.mentions {
		if m.adds && (m.erased || c.Held[m.location]) {
			live[m.location] = !m.erased
		}
	}
}

// sortFiles releases the marked files alone. The log goes on naming the others, for a vacuum.
func (c *cleaner) sortFiles(ctx context.Context) error {
	live, err := c.base.liveByLocation(ctx)
	if err != nil {
		return err
	}
	for _, f := range c.log.files {
		c.plan.Needed[f.Location] = true
	}
	for location := range c.files {
		switch {
		case live[location] != nil || !c.Held[location]:
			c.plan.Needed[location], c.plan.Blocked = true, c.plan.Blocked || c.Held[location]
		default:
			c.plan.Released = append(c.plan.Released, location)
		}
	}
	return nil
}

func (c *cleaner) apply(ctx context.Context) error {
	t := c.base.table
	if err := t.Confirm(ctx, c.base.Ref()); err != nil {
		return err
	}
	for _, version := range c.checkpoints {
		s, err := t.at(ctx, version)
		if err == nil {
			err = s.writeCheckpoint(ctx, c.Hidden)
		}
		if err != nil {
			return err
		}
	}
	if err := c.removeFiles(ctx); err != nil {
		return err
	}
	for _, f := range c.scrubbed {
		if err := c.scrub(ctx, f); err != nil {
			return err
		}
	}
	t.newest.Store(nil)
	return nil
}

func (c *cleaner) removeFiles(ctx context.Context) error {
	t := c.base.table
	hinted, err := t.hintedVersion(ctx)
	if err != nil {
		return err
	}
	removed := c.removed
	// Some readers fail if the hint leads nowhere.
	if named := c.log.checkpointFor(hinted); c.log.hasCheckpointAt(hinted) && slices.Contains(removed, named.parts[0].Location) {
		removed = append([]string{t.inLog(hintName)}, removed...)
	}
	for _, location := range removed {
		if store.Scheme(location) == "" {
			err = t.store.Delete(ctx, format.HadoopChecksum(location))
		}
		if err := errors.Join(err, t.store.Delete(ctx, location)); err != nil {
			return err
		}
	}
	return nil
}
