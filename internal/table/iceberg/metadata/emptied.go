package metadata

// Emptied returns a base for an update that defines the table anew. All that is left is
// its identity and its counters, which must never go back.
func (t *Table) Emptied() *Table {
	doc := document{}
	for _, name := range []string{"table-uuid", "last-sequence-number", "next-row-id", "metadata-log"} {
		if t.doc[name] != nil {
			doc[name] = t.doc[name]
		}
	}
	return &Table{
		FormatVersion: t.FormatVersion, UUID: t.UUID, Location: t.Location, LastUpdated: t.LastUpdated,
		LastPartitionID: FirstPartitionID - 1, Current: NoSnapshot,
		doc: doc, snapshots: snapshotList{byID: map[SnapshotID]*storedSnapshot{}},
	}
}
