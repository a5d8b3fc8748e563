package rest

import (
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

type object = map[string]any

// lastAdded stands for the id that the server gives to what the commit has just added.
const lastAdded = -1

// probeTag is set and removed within one commit.
const probeTag = "lakeweir.probe"

// requirementsFor makes a commit fail if anything that it rests on has moved.
func requirementsFor(base *metadata.Table, update *metadata.Update) []object {
	if base == nil {
		return []object{{"type": "assert-create"}}
	}
	var head any
	if base.Current != metadata.NoSnapshot {
		head = base.Current
	}
	requirements := []object{
		{"type": "assert-ref-snapshot-id", "ref": metadata.MainBranch, "snapshot-id": head},
		{"type": "assert-current-schema-id", "current-schema-id": base.SchemaID},
		{"type": "assert-default-spec-id", "default-spec-id": base.SpecID},
		{"type": "assert-default-sort-order-id", "default-sort-order-id": base.OrderID},
	}
	if base.UUID != "" {
		requirements = append(requirements, object{"type": "assert-table-uuid", "uuid": base.UUID})
	}
	if update.Schema != nil {
		requirements = append(requirements, object{"type": "assert-last-assigned-field-id", "last-assigned-field-id": base.LastColumnID})
	}
	if update.Spec != nil {
		requirements = append(requirements, object{"type": "assert-last-assigned-partition-id", "last-assigned-partition-id": base.LastPartitionID})
	}
	for name := range update.SetRefs {
		if _, set := base.Refs[name]; !set {
			requirements = append(requirements, object{"type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": nil})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(base.Refs)) {
		_, moves := update.SetRefs[name]
		// An expiry rests on every branch and tag.
		restsOn := update.Snapshot == nil || len(update.RemoveSnapshots) > 0 || moves || name == update.Branch
		if restsOn && name != metadata.MainBranch {
			requirements = append(requirements, object{"type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": base.Refs[name].Snapshot})
		}
	}
	return requirements
}

type actions []object

func (a *actions) addIf(wanted bool, action, key string, value any) {
	if wanted {
		*a = append(*a, object{"action": action, key: value})
	}
}

// actionsFor spells an update as the protocol does.
func actionsFor(base *metadata.Table, u *metadata.Update) actions {
	if base == nil {
		base = &metadata.Table{}
	}
	var a actions
	a.addIf(u.UUID != "", "assign-uuid", "uuid", u.UUID)
	a.addIf(u.FormatVersion != 0, "upgrade-format-version", "format-version", u.FormatVersion)
	a.addDefinition(base, u)
	a.addIf(u.Location != "", "set-location", "location", u.Location)
	a.addIf(len(u.SetProperties) > 0, "set-properties", "updates", u.SetProperties)
	a.addIf(len(u.RemoveProperties) > 0, "remove-properties", "removals", u.RemoveProperties)
	// No requirement says that a snapshot is still there, but a server tags none that is gone.
	for _, id := range u.Needs {
		a = append(a, setRef(probeTag, metadata.Ref{Snapshot: id, Type: metadata.Tag}), object{"action": "remove-snapshot-ref", "ref-name": probeTag})
	}
	if u.Snapshot != nil {
		a = append(a, object{"action": "add-snapshot", "snapshot": u.Snapshot}, setRef(u.Head(), base.Moved(u.Head(), u.Snapshot.ID)))
	}
	a.addIf(u.Revived != nil, "add-snapshot", "snapshot", u.Revived)
	for name, ref := range u.SetRefs {
		a = append(a, setRef(name, ref))
	}
	for _, name := range u.RemoveRefs {
		a = append(a, object{"action": "remove-snapshot-ref", "ref-name": name})
	}
	// Some servers take only one snapshot in an action.
	for _, id := range u.RemoveSnapshots {
		a = append(a, object{"action": "remove-snapshots", "snapshot-ids": []metadata.SnapshotID{id}})
	}
	return a
}

// setRef replaces a whole branch or tag, with its limits.
func setRef(name string, ref metadata.Ref) object {
	action := object{"action": "set-snapshot-ref", "ref-name": name, "snapshot-id": ref.Snapshot, "type": ref.Type}
	for key, limit := range map[string]int64{"min-snapshots-to-keep": ref.MinSnapshots, "max-snapshot-age-ms": ref.MaxSnapshotAge, "max-ref-age-ms": ref.MaxRefAge} {
		if limit != 0 {
			action[key] = limit
		}
	}
	return action
}

func (a *actions) addDefinition(base *metadata.Table, u *metadata.Update) {
	choose := func(id int, isNew bool, add object, action, key string) {
		if isNew {
			*a, id = append(*a, add), lastAdded
		}
		*a = append(*a, object{"action": action, key: id})
	}
	if s := u.Schema; s != nil {
		add := object{"action": "add-schema", "schema": s, "last-column-id": u.LastColumnID}
		choose(s.ID, base.Schema(s.ID) == nil, add, "set-current-schema", "schema-id")
	}
	if s := u.Spec; s != nil {
		choose(s.ID, base.Spec(s.ID) == nil, object{"action": "add-spec", "spec": s}, "set-default-spec", "spec-id")
	}
	if o := u.Order; o != nil {
		choose(o.ID, base.Order(o.ID) == nil, object{"action": "add-sort-order", "sort-order": o}, "set-default-sort-order", "sort-order-id")
	}
}
