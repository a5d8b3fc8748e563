package metadata

import (
	"maps"
	"slices"
)

// Relocated returns the table at another location, with other snapshots under the same ids.
// move gives the new spelling of each path.
func (t *Table) Relocated(snapshots []*Snapshot, move func(path string) string) (*Table, error) {
	doc, properties := maps.Clone(t.doc), maps.Clone(t.Properties)
	doc.set("location", move(t.Location))
	for _, name := range []string{folderProperty, "write.data.path", "write.object-storage.path", "write.folder-storage.path"} {
		if path := properties[name]; path != "" {
			properties[name] = move(path)
			doc.set("properties", properties)
		}
	}
	for _, name := range slices.Concat([]string{"metadata-log"}, statisticsMembers) {
		var entries []document
		if err := doc.get(name, &entries); err != nil {
			return nil, err
		}
		for _, entry := range entries {
			for _, member := range []string{"metadata-file", "statistics-path"} {
				var path string
				if entry.get(member, &path) == nil && path != "" {
					entry.set(member, move(path))
					doc.set(name, entries)
				}
			}
		}
	}
	list := snapshotList{byID: map[SnapshotID]*storedSnapshot{}}
	for _, s := range snapshots {
		list.add(s.ID, Marshal(s))
	}
	return decode(doc, list)
}
