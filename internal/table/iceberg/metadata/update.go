package metadata

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Update is the difference between one metadata file and the next. What is left
// at its zero value stays as it is.
type Update struct {
	// Time is when the update was made.
	Time int64
	// UUID and Location are for a table that has none.
	UUID, Location string
	FormatVersion  int

	// Schema, Spec and Order become the current ones, and are added if the table
	// lacks their ids.
	Schema       *Schema
	LastColumnID int
	Spec         *Spec
	Order        *Order

	SetProperties    map[string]string
	RemoveProperties []string

	// Snapshot is added at the head of Branch, or of main.
	Snapshot *Snapshot
	Branch   string
	// Needs lists snapshots that must not have expired by the time of the update.
	Needs           []SnapshotID
	RemoveSnapshots []SnapshotID
	RemoveRefs      []string
	// Revived is added outside the main branch, for SetRefs to point to.
	Revived *Snapshot
	SetRefs map[string]Ref
}

// Apply returns the metadata that follows base, which is nil for a new table.
// baseFile, unless it is empty, is remembered as the previous metadata file.
func (u *Update) Apply(base *Table, baseFile string) (*Table, error) {
	if base == nil {
		base = &Table{doc: document{}, snapshots: snapshotList{byID: map[SnapshotID]*storedSnapshot{}}}
	}
	doc, snapshots := maps.Clone(base.doc), base.snapshots.without(u.RemoveSnapshots)
	doc.set("last-updated-ms", u.Time)
	u.applyDefinition(base, doc)
	u.applyFormatVersion(base, doc)
	properties := u.Properties(base.Properties)
	doc.set("properties", properties)
	if u.Snapshot != nil {
		snapshots.add(u.Snapshot.ID, Marshal(u.Snapshot))
		u.applySnapshot(doc)
	}
	if u.Revived != nil {
		snapshots.add(u.Revived.ID, Marshal(u.Revived))
		doc.set("last-sequence-number", u.Revived.Sequence)
	}
	if err := u.applyRefs(base, doc); err != nil {
		return nil, err
	}
	if len(u.RemoveSnapshots) > 0 {
		if err := forgetAbsent(doc, snapshots); err != nil {
			return nil, err
		}
	}
	if baseFile != "" {
		doc.add("metadata-log", previousFile{File: baseFile, Time: base.LastUpdated})
		log, err := elements(doc["metadata-log"])
		if err != nil {
			return nil, fmt.Errorf("metadata-log: %w", err)
		}
		doc["metadata-log"] = appendArray(nil, log[max(0, len(log)-PreviousVersions(properties)):])
	}
	return decode(doc, snapshots)
}

// Properties returns a table's properties as they are after the update.
func (u *Update) Properties(before map[string]string) map[string]string {
	after := map[string]string{}
	maps.Copy(after, before)
	maps.Copy(after, u.SetProperties)
	for _, key := range u.RemoveProperties {
		delete(after, key)
	}
	return after
}

func (u *Update) applyDefinition(base *Table, doc document) {
	if u.UUID != "" {
		doc.set("table-uuid", u.UUID)
	}
	if u.Location != "" {
		doc.set("location", u.Location)
	}
	if u.Schema != nil {
		if base.Schema(u.Schema.ID) == nil {
			doc.add("schemas", u.Schema)
		}
		doc.set("current-schema-id", u.Schema.ID)
		doc.set("last-column-id", max(u.LastColumnID, base.LastColumnID))
	}
	if u.Spec != nil {
		if base.Spec(u.Spec.ID) == nil {
			doc.add("partition-specs", u.Spec)
		}
		doc.set("default-spec-id", u.Spec.ID)
	}
	if u.Order != nil {
		if base.Order(u.Order.ID) == nil {
			doc.add("sort-orders", u.Order)
		}
		doc.set("default-sort-order-id", u.Order.ID)
	}
}

// applyFormatVersion keeps the members that the table's version requires.
func (u *Update) applyFormatVersion(base *Table, doc document) {
	version := cmp.Or(u.FormatVersion, base.FormatVersion)
	doc.set("format-version", version)
	if version == 1 {
		doc.set("schema", cmp.Or(u.Schema, base.Schema(base.SchemaID)))
		doc.set("partition-spec", cmp.Or(u.Spec, base.Spec(base.SpecID)).Fields)
		return
	}
	delete(doc, "schema")
	delete(doc, "partition-spec")
	doc.setIfAbsent("last-sequence-number", 0)
	if version >= 3 {
		doc.setIfAbsent("next-row-id", 0)
	}
}

// Head names the branch that gets the Snapshot.
func (u *Update) Head() string { return cmp.Or(u.Branch, MainBranch) }

func (u *Update) applySnapshot(doc document) {
	s := u.Snapshot
	if u.Head() == MainBranch {
		doc.set("current-snapshot-id", s.ID)
		doc.add("snapshot-log", SnapshotChange{Snapshot: s.ID, Time: s.Time})
	}
	if s.Sequence > 0 {
		doc.set("last-sequence-number", s.Sequence)
	}
	if s.FirstRowID != nil {
		doc.set("next-row-id", *s.FirstRowID+*s.AddedRows)
	}
}

func (u *Update) applyRefs(base *Table, doc document) error {
	refs, head := document{}, document{}
	if err := doc.get("refs", &refs); err != nil {
		return err
	}
	for _, name := range u.RemoveRefs {
		delete(refs, name)
	}
	for name, ref := range u.SetRefs {
		refs.set(name, ref)
	}
	if u.Snapshot != nil {
		if base.Refs[u.Head()].Type != "" {
			if err := refs.get(u.Head(), &head); err != nil {
				return err
			}
		}
		head.set("snapshot-id", u.Snapshot.ID)
		head.set("type", Branch)
		refs.set(u.Head(), head)
	}
	doc.set("refs", refs)
	return nil
}

// forgetAbsent drops what describes snapshots that are gone. The snapshot log
// loses all before such an entry too, or it would show a history that never was.
func forgetAbsent(doc document, snapshots snapshotList) error {
	for _, name := range slices.Concat([]string{"snapshot-log"}, statisticsMembers) {
		entries, err := elements(doc[name])
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		var kept []json.RawMessage
		for _, entry := range entries {
			switch id, err := snapshotOf(entry); {
			case err != nil:
				return fmt.Errorf("%s: %w", name, err)
			case snapshots.byID[id] != nil:
				kept = append(kept, entry)
			case name == "snapshot-log":
				kept = nil
			}
		}
		doc[name] = appendArray(nil, kept)
	}
	return nil
}

// The properties that govern metadata files.
const (
	TrimProperty             = "write.metadata.delete-after-commit.enabled"
	previousVersionsProperty = "write.metadata.previous-versions-max"
	codecProperty            = "write.metadata.compression-codec"
	folderProperty           = "write.metadata.path"
)

// PreviousVersions returns how many earlier metadata files a table remembers.
func PreviousVersions(properties map[string]string) int {
	if n, err := strconv.Atoi(properties[previousVersionsProperty]); err == nil {
		return max(n, 1)
	}
	return 100
}

// Trims reports whether metadata files are deleted once they are forgotten.
func (t *Table) Trims() bool { return strings.EqualFold(t.Properties[TrimProperty], "true") }

// Compresses reports whether the table wants its metadata files as gzip.
func (t *Table) Compresses() bool { return strings.EqualFold(t.Properties[codecProperty], "gzip") }

// Folder returns where new metadata goes, as the table spells its locations.
func (t *Table) Folder() string {
	return strings.TrimRight(cmp.Or(t.Properties[folderProperty], strings.TrimRight(t.Location, "/")+"/metadata"), "/")
}
