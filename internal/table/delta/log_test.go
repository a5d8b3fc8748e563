package delta

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func TestLastCheckpointIsOnlyAHint(t *testing.T) {
	l := newLake(t)
	l.create("id long", "")
	l.grow(24)
	for _, hint := range []string{`{"version":10,"size":12}`, `{"version":13}`, `{"vers`, ``} {
		l.put(hintName, hint)
		l.equal("files with the hint "+hint, len(l.files()), 24)
		l.equal("checkpoint used", l.latest().checkpoint.version, 20)
	}
	l.delete(hintName)
	l.append(dataFile("next"))
	l.equal("version", l.latest().version, 25)
	l.equal("files", len(l.files()), 25)

	l.put(hintName, `{"version":30}`)
	_, err := l.tryFiles()
	l.refused(err, "26.json is missing")
}

func TestDamageIsAnErrorThatNamesTheFile(t *testing.T) {
	lineCut := func(body string) string { return body[:strings.Index(body, "\n")+1] }
	for name, damage := range map[string]func(string) string{
		"empty":          func(string) string { return "" },
		"cut in a line":  func(body string) string { return body[:len(body)-10] },
		"cut at a line":  lineCut,
		"zeros":          func(body string) string { return strings.Repeat("\x00", len(body)) },
		"broken within":  func(body string) string { return lineCut(body) + `{"add":{"path":` + "\n" + addLine("x", "") },
		"without a path": func(body string) string { return lineCut(body) + addLine("", "") },
	} {
		for _, version := range []int64{12, 14} {
			t.Run(fmt.Sprint(name, " ", version), func(t *testing.T) {
				l := newLake(t)
				l.create("id long", "")
				l.grow(14)
				l.write(version, damage(l.read(version)))
				_, err := l.tryFiles()
				l.refused(err, versionName(version)+".json is damaged")
			})
		}
	}

	l := newLake(t)
	l.create("id long", "")
	l.grow(14)
	l.delete(versionName(12) + ".json")
	_, err := l.tryFiles()
	l.refused(err, versionName(12)+".json is missing")
	l.put(versionName(14)+".checkpoint.parquet", "PAR1 and no more")
	_, err = l.tryFiles()
	l.refused(err, versionName(14)+".checkpoint.parquet")
}

func TestUnfinishedCheckpointsAreIgnored(t *testing.T) {
	l := newLake(t)
	l.create("id long", "")
	l.grow(13)
	l.put(versionName(12)+".checkpoint.0000000001.0000000002.parquet", "one of two")
	l.put(versionName(13) + ".checkpoint.parquet")
	l.put(hintName, `{"version":12,"parts":2}`)
	l.equal("files", len(l.files()), 13)
}

func TestCompactedLogStandsForItsCommits(t *testing.T) {
	l := newLake(t)
	l.write(0, plainProtocol, metadataLine(nil, nil, fieldText("id", "long", "")), addLine("a", ""))
	l.put(versionName(1)+"."+versionName(3)+".compacted.json",
		addLine("b", ""), `{"remove":{"path":"a"}}`, `{"txn":{"appId":"job","version":7}}`)
	l.write(4, addLine("c", ""))
	l.equal("files", l.fileNames(), []string{"b", "c"})
	l.equal("token", l.latest().txns["job"].Version, 7)
}

func TestLogIsCleanedOnlyBeforeACheckpoint(t *testing.T) {
	expire := func(l *lake) int {
		l.age(40 * day)
		expiry, err := l.table().Expire(t.Context(), format.ExpireOptions{Cutoff: time.Now()})
		l.check(err)
		return expiry.Versions
	}
	l := newLake(t)
	l.create("id long", "")
	l.grow(6)
	l.equal("versions removed without a checkpoint", expire(l), 0)

	l = newLake(t)
	l.create("id long", "")
	l.commit(format.Change{Operation: format.Append, Tokens: []format.Token{{App: "job", N: 3}}})
	l.grow(4)
	l.checkpoint()
	l.grow(6)
	l.equal("versions removed", expire(l), 4)
	l.equal("log", l.log(), "[4.checkpoint.parquet 4.json 5.json 6.json]")
	l.equal("files", l.fileNames(), "[2 3 4 5 6]")
	l.equal("token", l.latest().txns["job"].Version, 3)

	if _, err := l.table().At(t.Context(), 3); !errors.Is(err, format.ErrHistoryGone) {
		t.Errorf("version 3: got %v", err)
	}
	since, err := l.latest().Since(t.Context(), format.Ref{Version: 3})
	l.check(err)
	l.equal("commits since the last one removed", len(since), 3)
	if _, err := l.latest().Since(t.Context(), format.Ref{Version: 2}); !errors.Is(err, format.ErrHistoryGone) {
		t.Errorf("since version 2: got %v", err)
	}
}

// Each reader of the whole log is overtaken at each of its steps in turn.
func TestReadersOutlastAnotherWritersCleanUp(t *testing.T) {
	start := newLake(t)
	start.create("id long", "", propLogCleanup+"=false")
	start.grow(12)
	start.set(propLogCleanup, "true")
	start.age(40 * day)
	readers := map[string]func(*lake) error{
		"expire": func(l *lake) error {
			expiry, err := l.table().Expire(l.Context(), format.ExpireOptions{Cutoff: time.Now()})
			if err == nil && !(expiry.Needed[dataFile("1").Path] && expiry.Needed[dataFile("12").Path]) {
				err = fmt.Errorf("it needs only %v", expiry.Needed)
			}
			return err
		},
		"history": func(l *lake) error {
			latest, err := l.table().Latest(l.Context())
			if err == nil {
				_, err = latest.History(l.Context())
			}
			return err
		},
	}
	for name, read := range readers {
		for step, overtaken := int64(1), true; overtaken; step++ {
			l := &lake{T: t, store: start.store.Clone()}
			var steps atomic.Int64
			l.store.Before(func(storetest.Op) storetest.Fault {
				if steps.Add(1) == step {
					l.grow(21)
					l.age(40 * day)
					l.checkpoint()
				}
				return ""
			})
			if err := read(l); err != nil {
				t.Errorf("%s, overtaken at step %d: %v", name, step, err)
			}
			overtaken = steps.Load() >= step
		}
	}
}

func TestCleanUpObeysTheTable(t *testing.T) {
	for setting, first := range map[string]string{
		"owner=me": "10.checkpoint.parquet",
		propLogRetention + "=interval 1 week 40 days": "0.json",
		propLogCleanup + "=false":                     "0.json",
	} {
		l := newLake(t)
		l.create("id long", "", setting)
		l.grow(15)
		l.age(40 * day)
		l.grow(20)
		l.equal("oldest file with "+setting, l.log()[0], first)
	}

	l := newLake(t)
	l.write(0, protocolLine(nil, []string{checkpointProtection}),
		metadataLine(properties{propProtectedBefore: "15"}, nil, fieldText("id", "long", "")))
	l.grow(15)
	l.age(40 * day)
	l.grow(20)
	l.equal("oldest file of a protected log", l.log()[0], "0.json")
	l.age(40 * day)
	l.grow(30)
	l.equal("oldest file once all of it can go", l.log()[0], "20.checkpoint.parquet")
}

func TestStaleWriterNeverRevivesACleanedVersion(t *testing.T) {
	overtake := func(l *lake, to int64) {
		if !l.latest().exists() {
			l.create("id long", "")
		}
		l.grow(to)
		l.age(40 * day)
		l.checkpoint()
	}
	for _, base := range []int64{-1, 2} {
		for _, midway := range []bool{false, true} {
			l := newLake(t)
			change := &format.Change{ID: uuid.NewString(), Operation: format.Append, Add: []format.DataFile{dataFile("stale")}}
			if base < 0 {
				change.Define = new(l.definition("id long", ""))
			} else {
				l.create("id long", "")
				l.grow(base)
			}
			stale := l.latest()
			// The name that the stale writer wants is the last one that is freed.
			interfere := func() {
				overtake(l, base+2)
				overtake(l, base+2)
			}
			if midway {
				l.store.Before(func(op storetest.Op) storetest.Fault {
					if op.Kind == storetest.PutIfAbsent {
						l.store.Before(nil)
						interfere()
					}
					return ""
				})
			} else {
				interfere()
			}
			_, err := stale.table.Commit(t.Context(), stale, change)
			if !errors.Is(err, format.ErrLostRace) && !errors.Is(err, format.ErrUnknownOutcome) {
				t.Errorf("base %d, midway %v: got %v", base, midway, err)
			}
			l.equal("log", l.log(), fmt.Sprintf("[%[1]d.checkpoint.parquet %[1]d.json]", base+2))
		}
	}
}

func TestRepeatedRequestKeepsItsVectors(t *testing.T) {
	l := newLake(t)
	l.create("id long", "", propVectors+"=true")
	l.append(dataFile("a"))
	change := format.Change{Operation: format.Delete, Deletes: []format.Deletes{{File: l.files()[0], Rows: dv.Of(1)}}}
	loser := l.latest()
	l.store.Before(func(storetest.Op) storetest.Fault { return storetest.Repeat })
	if err := l.try(change); !errors.Is(err, format.ErrLostRace) {
		t.Fatalf("got %v", err)
	}
	l.store.Before(nil)
	if _, err := loser.table.Commit(t.Context(), loser, &change); !errors.Is(err, format.ErrLostRace) {
		t.Fatalf("got %v", err)
	}
	containers := slices.DeleteFunc(l.store.Locations(), func(location string) bool { return !strings.HasSuffix(location, ".bin") })
	l.equal("containers", containers, []string{l.files()[0].Deletes[0].Path})
}

func TestAppendDoesNotLookAtOldFiles(t *testing.T) {
	l := newLake(t)
	l.create("id long", "")
	l.grow(21)
	l.write(22, `{"add":{"path":7}}`, addLine("fine", ""))
	before := l.store.Steps()
	l.append(dataFile("next"))
	var requests []string
	for _, op := range l.store.Trace()[before:] {
		if op.Kind != storetest.ReadAt {
			requests = append(requests, string(op.Kind)+" "+strings.TrimLeft(store.Base(op.Location), "0"))
		}
	}
	slices.Sort(requests)
	l.equal("requests", strings.Join(requests, ", "), "list _delta_log, open 20.checkpoint.parquet, put-if-absent 23.json, "+
		"read-all 21.json, read-all 22.json, read-all _last_checkpoint, stat 22.json, stat 22.json")
}

func TestLatestReadsOnlyWhatIsNew(t *testing.T) {
	l := newLake(t)
	l.create("id long", "")
	l.grow(12)
	table := l.table()
	steps := func() (int64, int) {
		before := l.store.Steps()
		s, err := table.latest(t.Context())
		l.check(err)
		_, err = s.Files(t.Context(), format.FileQuery{})
		l.check(err)
		return s.version, l.store.Steps() - before
	}
	steps()
	l.equal("version and steps with nothing new", fmt.Sprint(steps()), "12 1")
	l.grow(14)
	l.equal("version and steps with two commits", fmt.Sprint(steps()), "14 3")

	for _, location := range l.store.Locations() {
		l.check(l.store.Delete(t.Context(), location))
	}
	l.create("other string", "")
	l.grow(14)
	s, err := table.Latest(t.Context())
	l.check(err)
	l.equal("columns of the table made in its place", s.Layout().Schema, "other string")
}

func TestExpireKeepsWhatRecentVersionsNeed(t *testing.T) {
	l := newLake(t)
	l.create("id long, p string", "p", propVectors+"=true", propChangeFeed+"=true")
	in := func(name string) format.DataFile { return dataFile("p=a b%3Ac/"+name, schema.BytesValue("a b:c")) }
	feed := dataFile("_change_data/cdc-1.parquet", schema.BytesValue("a b:c"))
	l.append(in("a"), in("b"), in("c"))
	deleteFromA := func(rows *dv.Set, feed ...format.DataFile) string {
		a := func() format.LiveFile {
			files := l.files()
			return files[slices.IndexFunc(files, func(f format.LiveFile) bool { return f.Path == in("a").Path })]
		}
		l.commit(format.Change{Operation: format.Delete, Deletes: []format.Deletes{{File: a(), Rows: rows}}, Feed: feed})
		return a().Deletes[0].Path
	}
	oldVector, vector := deleteFromA(dv.Of(1), feed), deleteFromA(dv.Of(1, 2))
	l.age(40 * day)
	l.commit(format.Change{Operation: format.Compact, Remove: l.files()[:2], Add: []format.DataFile{in("d")}})
	history, err := l.latest().History(t.Context())
	l.check(err)

	released := func(cutoff time.Time) []string {
		expiry, err := l.table().Expire(t.Context(), format.ExpireOptions{Cutoff: cutoff})
		l.check(err)
		for _, location := range []string{in("a").Path, in("d").Path, vector, l.table().commitPath(4)} {
			l.equal("needed: "+location, expiry.Needed[location], true)
		}
		return expiry.Released
	}
	l.equal("released within a week", released(time.Now().Add(-7*day)), "[]")
	l.equal("released before the compaction", released(history[3].Time), []string{feed.Path, oldVector})
	l.equal("released now", released(history[4].Time), []string{feed.Path, oldVector, in("b").Path, in("c").Path})

	l.checkpoint()
	l.delete(versionName(0)+".json", versionName(1)+".json", versionName(2)+".json", versionName(3)+".json")
	l.equal("released by tombstones alone", released(history[0].Time), "[]")
}

func TestLeftoversAreKnownByName(t *testing.T) {
	const id = "61d16c75-6994-46b7-a15b-8b538852e50e"
	for path, want := range map[string]bool{
		"deletion_vector_" + id + ".bin":                          true,
		"ab/deletion_vector_" + id + ".bin":                       true,
		"_change_data/p=1/cdc-00000-" + id + ".parquet":           true,
		"_delta_log/_sidecars/1.checkpoint." + id + ".parquet":    true,
		"_delta_log/.00000000000000000003.json." + id + ".tmp":    true,
		"deletion_vector_notes.bin":                               false,
		"_delta_log/00000000000000000003.json":                    false,
		"_delta_log/00000000000000000003.checkpoint.parquet":      false,
		"_delta_log/_staged_commits/3." + id + ".json":            false,
		"_delta_log/_sidecars/notes.parquet":                      false,
		"_delta_log/00000000000000000003.checkpoint." + id + ".x": false,
	} {
		if isLeftover(path) != want {
			t.Errorf("%s: got %v", path, !want)
		}
	}
}

func TestHistoryOfOtherWriters(t *testing.T) {
	l := newLake(t)
	l.write(0, `{"commitInfo":{"timestamp":5000,"operation":"WRITE","engineInfo":"Spark","operationMetrics":{"numOutputRows":"7"}}}`,
		plainProtocol, metadataLine(nil, nil, fieldText("id", "long", "")), addLine("a", ""))
	l.write(1, addLine("b", `{"numRecords":3}`), `{"commitInfo":{"timestamp":4000,"operation":"WRITE","tags":[1]}}`)
	l.write(2, `{"commitInfo":{"timestamp":9000,"operation":"DELETE","operationMetrics":{"num_deleted_rows":2}}}`,
		`{"remove":{"path":"a","dataChange":true}}`, addLine("c", `{"numRecords":5}`))
	l.write(3, `{"commitInfo":{"timestamp":9500,"operation":"OPTIMIZE"}}`,
		`{"remove":{"path":"b","dataChange":false}}`, `{"add":{"path":"d","size":9,"dataChange":false}}`)
	history, err := l.latest().History(t.Context())
	l.check(err)
	var got []string
	for _, c := range history {
		got = append(got, fmt.Sprintf("%d %s %q %v %v", c.Time.UnixMilli(), c.Operation, c.Engine+c.ID, c.DataChange, c.Counts))
	}
	l.equal("history", got, []string{
		`5000 write "Spark" true {7 0 1 0 100}`, `5001 write "" true {3 0 1 0 100}`,
		`9000 delete "" true {0 2 1 1 100}`, `9500 optimize "" false {0 0 1 1 9}`,
	})
}

func TestTouchedFindsThePartitionOfABareRemove(t *testing.T) {
	l := newLake(t)
	l.create("id long, p int", "p")
	l.append(dataFile("a", schema.IntValue(7)))
	l.write(2, `{"remove":{"path":"a","dataChange":true}}`)
	touched, err := l.latest().Touched(t.Context(), format.Ref{Version: 2})
	l.check(err)
	l.equal("partition", touched[0].Partition, []schema.Value{schema.IntValue(7)})
}

func TestCheckFindsWhatFilesHides(t *testing.T) {
	file := func(path, vectorName string, baseRowID int) string {
		vector := fmt.Sprintf(`,"deletionVector":{"storageType":"p","pathOrInlineDv":"/%s","sizeInBytes":9,"cardinality":1}`, vectorName)
		if vectorName == "" {
			vector = ""
		}
		return fmt.Sprintf(`{"add":{"path":%q,"stats":"{\"numRecords\":10}","baseRowId":%d%s}}`, path, baseRowID, vector)
	}
	l := newLake(t)
	l.write(0, protocolLine([]string{deletionVectors}, []string{deletionVectors, rowTracking, domainMetadata}),
		metadataLine(nil, nil, fieldText("id", "long", "")), file("a", "", 0), file("b", "v1", 20), file("c", "", 45),
		`{"domainMetadata":{"domain":"delta.rowTracking","configuration":"{\"rowIdHighWaterMark\":59}"}}`)
	l.write(1, file("a", "v2", 10), file("b", "v3", 30), file("d", "", 54))
	faults, err := l.latest().Check(t.Context())
	l.check(err)
	l.equal("faults", strings.ReplaceAll(strings.Join(faults, "; "), folder+"/", ""),
		"a is live twice; b is live twice, with two deletion vectors; the row ids of c and d overlap; "+
			"the row ids of d pass the table's high-water mark, 59")
}

func FuzzLog(f *testing.F) {
	f.Add(plainProtocol + "\n" + metadataLine(nil, nil, fieldText("id", "decimal(38,2)", "")) + "\n" +
		addLine("a%20b", `{"numRecords":1,"minValues":{"id":1e20},"maxValues":{"id":2.5},"nullCount":{"id":0}}`))
	f.Add(protocolLine([]string{columnMapping, deletionVectors}, []string{columnMapping, deletionVectors, clustering}) + "\n" +
		metadataLine(properties{propMappingMode: "name", propStatsAsStruct: "true", propSortBy: "p"}, []string{"p"},
			fieldText("p", "date", `"delta.columnMapping.id":1,"delta.columnMapping.physicalName":"c1"`),
			`{"name":"m","type":{"type":"map","keyType":"string","valueType":{"type":"array","elementType":"float"}},`+
				`"metadata":{"delta.columnMapping.id":2,"delta.columnMapping.physicalName":"c2"}}`) + "\n" +
		`{"domainMetadata":{"domain":"delta.clustering","configuration":"{\"clusteringColumns\":[[\"c1\"]]}"}}` + "\n" +
		`{"add":{"path":"file:/a","partitionValues":{"c1":"2024-01-01"},"deletionVector":` +
		`{"storageType":"u","pathOrInlineDv":"ab^-aqEH.-t@S}K{vb[*k^","offset":4,"sizeInBytes":40,"cardinality":6}}}` + "\n" +
		`{"remove":{"path":"../b"}}` + "\n" + `{"commitInfo":{"operationMetrics":{"numOutputRows":"1"}}}`)
	f.Fuzz(func(t *testing.T, body string) {
		l := newLake(t)
		l.write(0, body)
		s, err := l.table().Latest(t.Context())
		if err != nil {
			return
		}
		_, _ = s.Check(t.Context())
		_, _ = s.History(t.Context())
		_, _ = s.Touched(t.Context(), s.Ref())
		_, _ = s.Propose(s.Layout().Definition())
		_, _ = l.table().Expire(t.Context(), format.ExpireOptions{DryRun: true})
		before, err := l.tryFiles()
		if err != nil {
			return
		}
		if _, err := l.table().Tidy(t.Context(), s.Ref(), true); err == nil {
			l.equal("files in the checkpoint", len(l.files()), len(before))
		}
	})
}
