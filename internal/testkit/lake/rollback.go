package lake

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
)

// Object is JSON that another engine edits.
type Object = map[string]any

func (l *Lake) readObjects(location string) (objects []Object) {
	l.Helper()
	body, err := l.Store.ReadAll(l.Context(), location)
	l.Check(err)
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for decoder.More() {
		var object Object
		l.Check(decoder.Decode(&object))
		objects = append(objects, object)
	}
	return objects
}

func (l *Lake) putObjects(location string, objects ...Object) {
	l.Helper()
	var body bytes.Buffer
	for _, object := range objects {
		l.Check(json.NewEncoder(&body).Encode(object))
	}
	l.Check(l.Store.Put(l.Context(), location, body.Bytes()))
}

// EditIceberg commits a change to the table's metadata, as another engine would.
func (l *Lake) EditIceberg(edit func(metadata Object)) {
	l.Helper()
	const hint, file = Location + "/metadata/version-hint.text", Location + "/metadata/v%d.metadata.json"
	text, err := l.Store.ReadAll(l.Context(), hint)
	l.Check(err)
	version, err := strconv.Atoi(string(text))
	l.Check(err)
	metadata := l.readObjects(fmt.Sprintf(file, version))[0]
	log, _ := metadata["metadata-log"].([]any)
	metadata["metadata-log"] = append(log, Object{"metadata-file": fmt.Sprintf(file, version), "timestamp-ms": metadata["last-updated-ms"]})
	edit(metadata)
	l.putObjects(fmt.Sprintf(file, version+1), metadata)
	l.Check(l.Store.Put(l.Context(), hint, []byte(strconv.Itoa(version+1))))
}

// EachGoingBack is Each twice over: with GoBack done by another engine, and by our restore.
func EachGoingBack(t *testing.T, test func(*Lake)) {
	t.Parallel()
	for name, restores := range map[string]bool{"theirs": false, "ours": true} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(l *Lake) {
				l.restores = restores
				test(l)
			})
		})
	}
}

// At returns an earlier version.
func (l *Lake) At(version int64) *lakeweir.Snapshot {
	l.Helper()
	snapshot, err := l.Open().SnapshotAt(l.Context(), version)
	l.Check(err)
	return snapshot
}

// RestoreTo runs our own restore.
func (l *Lake) RestoreTo(version int64) lakeweir.Result {
	l.Helper()
	result, err := l.Open().Restore(l.Context(), l.At(version), lakeweir.RestoreOptions{})
	l.Check(err)
	return result
}

// GoBack returns the table to a version as Spark would: by a rollback, or a RESTORE.
func (l *Lake) GoBack(version int64) {
	l.Helper()
	if l.restores {
		l.RestoreTo(version)
		return
	}
	if l.Kind.Format == lakeweir.Both {
		defer l.Snapshot() // Any command carries it over.
	}
	if l.Leader() == lakeweir.Delta {
		l.Restore(version, Object{"version": strconv.FormatInt(version, 10)})
		return
	}
	earlier := l.At(version)
	l.EditIceberg(func(metadata Object) {
		metadata["current-snapshot-id"] = earlier.SnapshotID()
		metadata["refs"].(Object)["main"].(Object)["snapshot-id"] = earlier.SnapshotID()
	})
}

// Restore commits a RESTORE to a Delta table, with the parameters that say where to.
func (l *Lake) Restore(version int64, parameters Object) {
	l.Helper()
	const file = Location + "/_delta_log/%020d.json"
	latest := l.Snapshot().Version()
	liveAt := func(version int64) map[string]Object {
		live := map[string]Object{}
		for v := range version + 1 {
			for _, action := range l.readObjects(fmt.Sprintf(file, v)) {
				if add, isAdd := action["add"].(Object); isAdd {
					live[fmt.Sprint(add["path"], add["deletionVector"])] = add
				} else if remove, isRemove := action["remove"].(Object); isRemove {
					delete(live, fmt.Sprint(remove["path"], remove["deletionVector"]))
				}
			}
		}
		return live
	}
	then, now, millis := liveAt(version), liveAt(latest), time.Now().UnixMilli()
	var removes, adds []Object
	for key, add := range now {
		if then[key] == nil {
			add["deletionTimestamp"] = millis
			removes = append(removes, Object{"remove": add})
		}
	}
	for key, add := range then {
		if now[key] == nil {
			adds = append(adds, Object{"add": add})
		}
	}
	info := Object{"commitInfo": Object{"timestamp": millis, "operation": "RESTORE", "operationParameters": parameters}}
	l.putObjects(fmt.Sprintf(file, latest+1), slices.Concat([]Object{info}, removes, adds)...)
}
