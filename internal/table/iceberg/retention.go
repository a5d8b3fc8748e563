package iceberg

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// retention works out which snapshots a table keeps.
type retention struct {
	table       *metadata.Table
	cutoff, now time.Time
	kept        map[metadata.SnapshotID]bool
	// referenced holds the snapshots that some reference leads to.
	referenced map[metadata.SnapshotID]bool
}

// planExpiry returns the update that forgets all that need not be kept.
func planExpiry(table *metadata.Table, cutoff time.Time) (*metadata.Update, error) {
	all, err := table.Snapshots()
	if err != nil {
		return nil, err
	}
	r := retention{
		table: table, cutoff: cutoff, now: time.Now(),
		kept: map[metadata.SnapshotID]bool{}, referenced: map[metadata.SnapshotID]bool{},
	}
	update := &metadata.Update{Time: nowAfter(table)}
	r.keep(table.Main(table.Current))
	onMain := maps.Clone(r.kept)
	for _, name := range slices.Sorted(maps.Keys(table.Refs)) {
		if ref := table.Refs[name]; name != metadata.MainBranch && r.outlived(name, ref) {
			update.RemoveRefs = append(update.RemoveRefs, name)
		} else {
			r.keep(ref)
			r.keepUnpublished(ref, onMain)
		}
	}
	if err := r.keepRecentlyCurrent(); err != nil {
		return nil, err
	}
	for _, s := range all {
		// A snapshot that no reference leads to may be staged, and about to be published.
		if !r.kept[s.ID] && (r.referenced[s.ID] || before(s.Time, cutoff)) {
			update.RemoveSnapshots = append(update.RemoveSnapshots, s.ID)
		}
	}
	return update, nil
}

func before(milliseconds int64, cutoff time.Time) bool {
	return time.UnixMilli(milliseconds).Before(cutoff)
}

// outlived reports whether a reference is older than it may get.
func (r *retention) outlived(name string, ref metadata.Ref) bool {
	age := cmp.Or(ref.MaxRefAge, properties(r.table.Properties).number("history.expire.max-ref-age-ms", 0))
	head, _ := r.table.Snapshot(ref.Snapshot)
	if name == thinTag {
		// Every gap is older than it.
		return head == nil || before(head.Time, r.cutoff)
	}
	return age > 0 && head != nil && before(head.Time, r.now.Add(-milliseconds(age)))
}

// keep marks a tag's snapshot, or those of a branch that were its head too recently.
// All snapshots have been decoded by now, so walking them cannot fail.
func (r *retention) keep(ref metadata.Ref) {
	r.kept[ref.Snapshot] = true
	if ref.Type != metadata.Branch {
		return
	}
	least := cmp.Or(ref.MinSnapshots, properties(r.table.Properties).number("history.expire.min-snapshots-to-keep", 1))
	cutoff := r.cutoff
	if own := r.now.Add(-milliseconds(ref.MaxSnapshotAge)); ref.MaxSnapshotAge > 0 && own.Before(cutoff) {
		cutoff = own
	}
	var successor *metadata.Snapshot
	count := int64(0)
	for s := range lineage(r.table, ref.Snapshot) {
		if successor == nil || count < least || r.kept[successor.ID] && !before(successor.Time, cutoff) {
			r.kept[s.ID] = true
		}
		r.referenced[s.ID], successor = true, s
		count++
	}
}

// keepUnpublished marks a branch's own snapshots for as long as main keeps the one that it
// started from. Until then it can be published.
func (r *retention) keepUnpublished(ref metadata.Ref, onMain map[metadata.SnapshotID]bool) {
	if ref.Type != metadata.Branch || ref.MinSnapshots > 0 || ref.MaxSnapshotAge > 0 {
		return // A branch with limits of its own is held to them.
	}
	own := map[metadata.SnapshotID]bool{}
	for s := range lineage(r.table, ref.Snapshot) {
		if onMain[s.ID] {
			maps.Copy(r.kept, own)
			return
		}
		own[s.ID] = true
	}
}

// keepRecentlyCurrent marks the snapshots that a recent rollback has left behind.
func (r *retention) keepRecentlyCurrent() error {
	log, err := r.table.SnapshotLog()
	for i := 1; i < len(log); i++ {
		if !before(log[i].Time, r.cutoff) {
			r.kept[log[i-1].Snapshot] = true
		}
	}
	return err
}
