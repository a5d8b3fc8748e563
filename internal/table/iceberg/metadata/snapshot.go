package metadata

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/lists"
)

// SnapshotID identifies a snapshot.
type SnapshotID int64

// NoSnapshot is the current snapshot of a table that has none.
const NoSnapshot SnapshotID = -1

// MainBranch is the name of the reference to the current snapshot.
const MainBranch = "main"

// UnmarshalJSON also takes the unsigned ids that some writers make.
func (id *SnapshotID) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	if unsigned, err := strconv.ParseUint(string(text), 10, 64); err == nil {
		*id = SnapshotID(unsigned)
		return nil
	}
	return json.Unmarshal(text, (*int64)(id))
}

// Snapshot is the state of a table's files after one commit.
type Snapshot struct {
	ID           SnapshotID  `json:"snapshot-id"`
	Parent       *SnapshotID `json:"parent-snapshot-id,omitempty"`
	Sequence     int64       `json:"sequence-number,omitempty"`
	Time         int64       `json:"timestamp-ms"`
	ManifestList string      `json:"manifest-list,omitempty"`
	// Manifests stands in for ManifestList in early tables of version 1.
	Manifests  []string          `json:"manifests,omitempty"`
	Summary    map[string]string `json:"summary,omitempty"`
	SchemaID   *int              `json:"schema-id,omitempty"`
	FirstRowID *int64            `json:"first-row-id,omitempty"`
	AddedRows  *int64            `json:"added-rows,omitempty"`
}

// ParentID returns the id of the snapshot's parent, or NoSnapshot.
func (s *Snapshot) ParentID() SnapshotID {
	if s.Parent == nil {
		return NoSnapshot
	}
	return *s.Parent
}

// Count returns a number from the snapshot's summary, and whether it is there.
func (s *Snapshot) Count(key string) (int64, bool) {
	n, err := strconv.ParseInt(s.Summary[key], 10, 64)
	return n, err == nil
}

// Ref is a branch or a tag. A limit of 0 is not set.
type Ref struct {
	Snapshot       SnapshotID `json:"snapshot-id"`
	Type           string     `json:"type"`
	MinSnapshots   int64      `json:"min-snapshots-to-keep,omitempty"`
	MaxSnapshotAge int64      `json:"max-snapshot-age-ms,omitempty"`
	MaxRefAge      int64      `json:"max-ref-age-ms,omitempty"`
}

// The types of a Ref.
const (
	Branch = "branch"
	Tag    = "tag"
)

// Main returns the main branch as it would be at a snapshot.
func (t *Table) Main(at SnapshotID) Ref { return t.Moved(MainBranch, at) }

// Moved returns a branch as it would be at a snapshot.
func (t *Table) Moved(name string, to SnapshotID) Ref {
	branch := t.Refs[name]
	branch.Snapshot, branch.Type = to, Branch
	return branch
}

type storedSnapshot struct {
	id   SnapshotID
	text json.RawMessage

	once    sync.Once
	decoded *Snapshot
	err     error
}

func (s *storedSnapshot) decode() (*Snapshot, error) {
	s.once.Do(func() {
		if err := json.Unmarshal(s.text, &s.decoded); err != nil {
			s.err = fmt.Errorf("snapshot %d: %w", s.id, err)
		} else if s.decoded.ManifestList == "" && s.decoded.Manifests == nil {
			s.err = fmt.Errorf("snapshot %d has no manifest list", s.id)
		}
	})
	return s.decoded, s.err
}

type snapshotList struct {
	all  []*storedSnapshot
	byID map[SnapshotID]*storedSnapshot
}

func splitSnapshots(array []byte) (snapshotList, error) {
	parts, err := elements(array)
	if err != nil {
		return snapshotList{}, err
	}
	list := snapshotList{byID: make(map[SnapshotID]*storedSnapshot, len(parts))}
	for _, text := range parts {
		id, err := snapshotOf(text)
		if err != nil {
			return snapshotList{}, err
		}
		list.add(id, text)
	}
	return list, nil
}

// snapshotOf returns the snapshot-id member of an object.
func snapshotOf(object []byte) (SnapshotID, error) {
	var id SnapshotID
	var text []byte
	err := eachMember(object, func(name string, value []byte) bool {
		if name == "snapshot-id" {
			text = value
		}
		return text == nil
	})
	if err == nil {
		err = id.UnmarshalJSON(text)
	}
	return id, err
}

func (l *snapshotList) add(id SnapshotID, text []byte) {
	stored := &storedSnapshot{id: id, text: text}
	l.all, l.byID[id] = append(l.all, stored), stored
}

// without returns a copy of the list that lacks some snapshots.
func (l *snapshotList) without(ids []SnapshotID) snapshotList {
	kept := snapshotList{all: slices.Clone(l.all), byID: maps.Clone(l.byID)}
	for _, id := range ids {
		delete(kept.byID, id)
	}
	kept.all = slices.DeleteFunc(kept.all, func(s *storedSnapshot) bool { return kept.byID[s.id] == nil })
	return kept
}

// With returns a copy of the table that has one more snapshot, for reading.
func (t *Table) With(s *Snapshot) *Table {
	with := *t
	with.snapshots = t.snapshots.without(nil)
	with.snapshots.add(s.ID, Marshal(s))
	return &with
}

// HasSnapshot reports whether the table still has a snapshot.
func (t *Table) HasSnapshot(id SnapshotID) bool { return t.snapshots.byID[id] != nil }

// Snapshot returns a snapshot, or nil if the table does not have it.
func (t *Table) Snapshot(id SnapshotID) (*Snapshot, error) {
	if stored := t.snapshots.byID[id]; stored != nil {
		return stored.decode()
	}
	return nil, nil
}

// SnapshotWith returns a snapshot whose summary gives key a value that JSON does not
// escape, or nil.
func (t *Table) SnapshotWith(key, value string) *Snapshot {
	for _, stored := range t.snapshots.all {
		if !bytes.Contains(stored.text, []byte(value)) {
			continue
		}
		if found, err := stored.decode(); err == nil && found.Summary[key] == value {
			return found
		}
	}
	return nil
}

// Snapshots returns the snapshots of every branch.
func (t *Table) Snapshots() ([]*Snapshot, error) {
	return lists.TryMap(t.snapshots.all, (*storedSnapshot).decode)
}

// Ancestors yields a snapshot, then its parent, and so on while they are known.
func (t *Table) Ancestors(id SnapshotID) iter.Seq2[*Snapshot, error] {
	return func(yield func(*Snapshot, error) bool) {
		// The bound ends a cycle of parents.
		for range t.snapshots.all {
			if !t.HasSnapshot(id) {
				return
			}
			snapshot, err := t.Snapshot(id)
			if !yield(snapshot, err) || err != nil {
				return
			}
			id = snapshot.ParentID()
		}
	}
}

// SnapshotChange records when a snapshot became the current one.
type SnapshotChange struct {
	Snapshot SnapshotID `json:"snapshot-id"`
	Time     int64      `json:"timestamp-ms"`
}

// SnapshotLog returns the changes of the current snapshot, oldest first.
func (t *Table) SnapshotLog() ([]SnapshotChange, error) {
	var log []SnapshotChange
	err := t.doc.get("snapshot-log", &log)
	return log, err
}

// CurrentAt returns the snapshot that was current at a time, or NoSnapshot. Where
// the table keeps no log of that, it is an ancestor of the current one.
func (t *Table) CurrentAt(time int64) (SnapshotID, error) {
	log, err := t.SnapshotLog()
	for _, change := range slices.Backward(log) {
		if change.Time <= time {
			return change.Snapshot, err
		}
	}
	if err != nil || len(log) > 0 {
		return NoSnapshot, err
	}
	for s, err := range t.Ancestors(t.Current) {
		if err != nil {
			return NoSnapshot, err
		}
		if s.Time <= time {
			return s.ID, nil
		}
	}
	return NoSnapshot, nil
}

type previousFile struct {
	File string `json:"metadata-file"`
	Time int64  `json:"timestamp-ms"`
}

// PreviousFiles returns the earlier metadata files that the table remembers,
// oldest first.
func (t *Table) PreviousFiles() ([]string, error) {
	var log []previousFile
	err := t.doc.get("metadata-log", &log)
	return lists.Map(log, func(entry previousFile) string { return entry.File }), err
}

// FirstFileSince returns the oldest earlier metadata file that is no older than a time, or "".
func (t *Table) FirstFileSince(time int64) (string, error) {
	var log []previousFile
	err := t.doc.get("metadata-log", &log)
	for _, entry := range log {
		if entry.Time >= time {
			return entry.File, err
		}
	}
	return "", err
}

var statisticsMembers = []string{"statistics", "partition-statistics"}

// StatisticsFiles returns the files of table and partition statistics, by the
// snapshot that they describe.
func (t *Table) StatisticsFiles() (map[SnapshotID][]string, error) {
	files := map[SnapshotID][]string{}
	for _, name := range statisticsMembers {
		var entries []struct {
			Snapshot SnapshotID `json:"snapshot-id"`
			Path     string     `json:"statistics-path"`
		}
		if err := t.doc.get(name, &entries); err != nil {
			return nil, err
		}
		for _, entry := range entries {
			files[entry.Snapshot] = append(files[entry.Snapshot], entry.Path)
		}
	}
	return files, nil
}
