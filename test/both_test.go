package test

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// derivedFolders hold the derived side, by the leading format.
var derivedFolders = map[lakeweir.Format][]string{
	lakeweir.Delta: {"/metadata/", "/_iceberg/"}, lakeweir.Iceberg: {"/_delta_log/", "/_vectors/"},
}

func isDerived(l *lake.Lake, location string) bool {
	return slices.ContainsFunc(derivedFolders[l.Leader()], func(folder string) bool { return strings.Contains(location, folder) })
}

func derivedFiles(l *lake.Lake) []string {
	return slices.DeleteFunc(l.Stored(""), func(location string) bool { return !isDerived(l, location) })
}

func removeAll(l *lake.Lake, locations []string) {
	for _, location := range locations {
		l.Check(l.Store.Delete(l.Context(), location))
	}
}

// convert gives a lake's table both formats, and has the lake check both from then on.
func convert(l *lake.Lake, formatVersion int) error {
	if err := alter(l, lakeweir.Alteration{Format: "both", FormatVersion: formatVersion}); err != nil {
		return err
	}
	kind := map[lakeweir.Format]string{lakeweir.Delta: "both-v3", lakeweir.Iceberg: "both-led-by-iceberg"}[l.Leader()]
	l.Kind = lake.BothKinds[kind]
	l.Kind.FormatVersion = 0
	return nil
}

func TestBothIsV3WithAKeyAndOtherwiseV2(t *testing.T) {
	for version, key := range map[int][]string{2: nil, 3: {"id"}} {
		l := lake.New(t, lakeweir.Definition{Format: lakeweir.Both})
		l.Load(lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: key}}, "id", "1", "2", "3")
		deleteWhere(l, "id = 2")
		l.Want("1", "3")
		got := l.Snapshot().Definition()
		if got.Format != lakeweir.Both || got.FormatVersion != version || l.Snapshot().Leader() != lakeweir.Delta {
			t.Errorf("with the key %q, got %+v", key, got)
		}
		if vectors := len(l.Stored(".puffin")) + len(l.Stored(".bin")); vectors != map[int]int{2: 0, 3: 2}[version] {
			t.Errorf("version %d has %d files of vectors", version, vectors)
		}
	}
}

func TestConversionKeepsFilesAndDeletesAndCanBeTakenBack(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}, PartitionBy: "p"}}, "id,p,v", "1,a,x", "2,a,x", "3,b,x")
		l.Append("id,p,v", "2,a,y")
		leader, files, kind := l.Leader(), l.Stored(".parquet"), l.Kind
		l.Check(convert(l, 0))
		if now := slices.DeleteFunc(l.Stored(".parquet"), func(f string) bool { return isDerived(l, f) }); !slices.Equal(now, files) {
			l.Errorf("the files were %q, and are %q", files, now)
		}
		l.Want("1,a,x", "2,a,y", "3,b,x")
		l.Append("id,p,v", "1,a,z")
		l.Want("1,a,z", "2,a,y", "3,b,x")
		l.WantSound()

		other := map[lakeweir.Format]string{lakeweir.Delta: "iceberg", lakeweir.Iceberg: "delta"}[leader]
		l.WantError(alter(l, lakeweir.Alteration{Format: other}), "--format both")
		l.Check(alter(l, lakeweir.Alteration{Format: string(leader)}))
		if left := derivedFiles(l); len(left) > 0 {
			l.Errorf("the derived side has left %q", left)
		}
		l.Kind = lakeweir.Definition{Format: kind.Format}
		l.Append("id,p,v", "4,a,z")
		if got := l.Snapshot().Definition().Format; got != leader || len(l.Rows("")) != 4 {
			l.Errorf("the table is %s, with %q", got, l.Rows(""))
		}
	})
}

func TestConversionSaysWhatWouldLetTheFilesBeRead(t *testing.T) {
	l := lake.New(t, lake.Kinds["iceberg-v2"])
	l.Append("id,a,b", "1,x,y")
	first := l.Snapshot()
	l.Check(alter(l, lakeweir.Alteration{RenameColumns: map[string]string{"a": "b", "b": "a"}}))
	stored := l.Stored("")
	l.WantError(convert(l, 0), l.Files()[0].Path, "compact --all")
	if !slices.Equal(l.Stored(""), stored) {
		t.Errorf("the refusal left %q", l.Stored(""))
	}
	_, err := l.Open().Compact(l.Context(), lakeweir.CompactOptions{All: true})
	l.Check(err)
	l.Check(convert(l, 0))
	l.WantWhere("b = 'x'", "1,x,y")
	_, err = l.Open().Restore(l.Context(), first, lakeweir.RestoreOptions{})
	l.WantError(err, "both formats")
	l.WantWhere("b = 'x'", "1,x,y")
}

func TestWhatOneFormatLacksIsRefusedBeforeWriting(t *testing.T) {
	lake.EachBoth(t, func(l *lake.Lake) {
		for columns, phrase := range map[string]string{"id long, t time": "time", "id long, _file string": "_file", "id long, g geometry": "geometry"} {
			_, err := l.Open().Create(l.Context(), l.Define(columns, lakeweir.Definition{}))
			l.WantError(err, phrase)
		}
		if stored := l.Stored(""); len(stored) > 0 {
			l.Errorf("the refusals left %q", stored)
		}
		l.Create("id int, u uuid", lakeweir.Definition{})
		l.Append("id,u", "1,x")
		l.WantError(alter(l, lakeweir.Alteration{WidenColumns: []string{"id double"}}), "--retype-column")
		l.Check(alter(l, lakeweir.Alteration{RetypeColumns: []string{"id double"}}))
		l.Append("id,u", "1.5,y")
		l.WantWhere("id > 1", "1.5,y")
	})
}

func TestColumnsKeepTheirValuesOnBothSides(t *testing.T) {
	lake.EachBoth(t, func(l *lake.Lake) {
		const columns = "s struct<a int>, x string, y string, tags list<string>"
		l.Write(lakeweir.WriteOptions{}, l.Batch(columns, `[{"s": {"a": 1}, "x": "x", "y": "y", "tags": ["t"]}]`))
		first := l.Snapshot()
		for _, alteration := range []lakeweir.Alteration{
			{AddColumns: []string{"s.b int"}},
			{RenameColumns: map[string]string{"x": "y", "y": "x"}},
			{DropColumns: []string{"x"}},
			{AddColumns: []string{"x string"}},
			{WidenColumns: []string{"s.a long"}},
		} {
			l.Check(alter(l, alteration))
			l.Rows("")
		}
		l.Write(lakeweir.WriteOptions{}, l.Batch("y string, x string", `[{"y": "p", "x": "q"}]`))
		l.Want(`{"a":1,"b":null},x,["t"],null`, "null,p,null,q")
		l.WantWhere("x = 'q'", "null,p,null,q")
		_, err := l.Open().Restore(l.Context(), first, lakeweir.RestoreOptions{})
		l.Check(err)
		l.Want(`{"a":1},x,y,["t"]`)
		l.WantSound()
	})
}

func TestAddedFileKeepsItsValuesAfterARename(t *testing.T) {
	lake.EachBoth(t, func(l *lake.Lake) {
		l.Create("id long, v string", lakeweir.Definition{})
		l.Check(alter(l, lakeweir.Alteration{RenameColumns: map[string]string{"v": "w"}}))
		l.Check(addFiles(l, inPlace, l.Parquet("/in/a.parquet", l.Batch("id long, v string", `[{"id": 1, "v": "x"}]`))))
		l.Want("1,x")
	})
}

func TestADroppedColumnStaysAwayAfterItsSchemaHasExpired(t *testing.T) {
	for _, adder := range []string{"we", "another engine"} {
		l := lake.New(t, lake.BothKinds["both-led-by-iceberg"])
		l.Append("id,v", "1,dropped")
		l.Check(alter(l, lakeweir.Alteration{DropColumns: []string{"v"}}))
		l.Append("id", "2")
		l.EditIceberg(func(metadata lake.Object) {
			current := metadata["schemas"].([]any)[1].(lake.Object)
			metadata["schemas"] = []any{current}
			for _, snapshot := range metadata["snapshots"].([]any) {
				snapshot.(lake.Object)["schema-id"] = current["schema-id"]
			}
			if adder != "we" {
				current["fields"] = append(current["fields"].([]any), lake.Object{"id": 3, "name": "v", "type": "string", "required": false})
				metadata["last-column-id"] = 3
			}
		})
		_, err := l.TryLoad(lakeweir.WriteOptions{Evolve: true}, l.CSV("id,v", "3,new"))
		l.WantError(err, "compact --all")
		if got := l.DerivedRows(""); !slices.Equal(got, []string{"1", "2"}) {
			t.Errorf("%s added it, and Delta has %q", adder, got)
		}
		_, err = l.Open().Compact(l.Context(), lakeweir.CompactOptions{All: true})
		l.Check(err)
		l.Load(lakeweir.WriteOptions{Evolve: true}, "id,v", "3,new")
		l.Want("1,null", "2,null", "3,new")
	}
}

func TestAnotherEnginesRollbackIsCarriedOver(t *testing.T) {
	lake.EachBoth(t, func(l *lake.Lake) {
		first := l.Load(keyedBy("id"), "id", "1", "2", "3").Version
		second := deleteWhere(l, "id = 1").Version
		l.GoBack(first)
		l.Want("1", "2", "3")
		deleteWhere(l, "id = 2")
		// The file now has as many deleted rows as it is about to have, but others.
		l.GoBack(second)
		l.Want("2", "3")
	})
}

func TestAWriteToTheDerivedSideStopsUs(t *testing.T) {
	lake.EachBoth(t, func(l *lake.Lake) {
		l.Append("id", "1")
		if l.Leader() == lakeweir.Delta {
			l.EditIceberg(func(lake.Object) {})
		} else {
			l.Check(l.Store.Put(l.Context(), lake.Location+"/_delta_log/00000000000000000001.json", []byte(`{"commitInfo":{}}`)))
		}
		stored := l.Stored("")
		_, loadErr := l.TryLoad(lakeweir.WriteOptions{}, l.CSV("id", "2"))
		_, vacuumErr := l.Open().Vacuum(l.Context(), keepNothing)
		for _, err := range []error{loadErr, vacuumErr} {
			l.WantError(err, "another engine has written", "remove "+lake.Location+strings.TrimSuffix(derivedFolders[l.Leader()][0], "/"))
		}
		found, err := l.Snapshot().Verify(l.Context(), lakeweir.VerifyOptions{})
		if err != nil || len(found.Faults) != 1 || !slices.Equal(l.Stored(""), stored) {
			l.Errorf("verify gave %q, %v, and the files are %q", found.Faults, err, l.Stored(""))
		}
		removeAll(l, derivedFiles(l))
		l.Append("id", "2")
		l.Want("1", "2")
	})
}

func TestTheDerivedSideOfADroppedTableIsNotTakenOver(t *testing.T) {
	l := lake.New(t, lake.BothKinds["both-led-by-iceberg"])
	l.Append("id", "1")
	removeAll(l, slices.DeleteFunc(l.Stored(""), func(location string) bool { return isDerived(l, location) }))
	_, err := l.TryLoad(lakeweir.WriteOptions{}, l.CSV("id", "2"))
	if err == nil || errors.Is(err, lakeweir.ErrPartlyDone) {
		t.Errorf("got %v", err)
	}
	removeAll(l, derivedFiles(l))
	l.Append("id", "2")
	l.Want("2")
}

func TestSymlinkManifestsFollowEachChange(t *testing.T) {
	l := lake.New(t, lake.Kinds["delta"])
	check := func() {
		t.Helper()
		var listed, live []string
		for _, manifest := range l.Stored("/manifest") {
			text, err := l.Store.ReadAll(t.Context(), manifest)
			l.Check(err)
			for line := range strings.Lines(string(text)) {
				listed = append(listed, path.Base(path.Dir(manifest))+" "+line)
			}
		}
		for _, file := range l.Files() {
			live = append(live, path.Base(path.Dir(file.Path))+" file:"+file.Path+"\n")
		}
		if !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(live))) {
			t.Errorf("the manifests have %q, and the table %q", listed, live)
		}
	}
	options := withProperties("delta.compatibility.symlinkFormatManifest.enabled=true")
	options.Definition.PartitionBy, options.Definition.Key = "p", []string{"id"}
	first := l.Load(options, "id,p", "1,a", "2,a", "3,b").Version
	check()
	l.Append("id,p", "1,c", "3,c")
	check()
	l.GoBack(first)
	l.Append("id,p", "4,d")
	check()
	l.WantError(setProperty(l, "delta.enableDeletionVectors", "true"), "symlink manifests")
}

func TestADamagedDerivedSideIsFoundAndMended(t *testing.T) {
	lake.AlsoBoth(t, nil, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id", "1", "2")
		deleteWhere(l, "id = 1")
		removeAll(l, slices.DeleteFunc(derivedFiles(l), func(f string) bool { return !slices.Contains([]string{".puffin", ".bin"}, filepath.Ext(f)) }))
		found, err := l.Snapshot().Verify(l.Context(), lakeweir.VerifyOptions{})
		l.Check(err)
		l.WantError(errors.New(strings.Join(found.Faults, "")), "lakeweir checkpoint")
		_, err = l.Open().Checkpoint(l.Context())
		l.Check(err)
		l.Want("2")
		l.WantSound()
	})
}

func TestNoWriteIsAcknowledgedThatTheDerivedSideLacks(t *testing.T) {
	lake.EachBoth(t, func(l *lake.Lake) {
		l.Append("id", "1")
		l.Store.Before(func(op storetest.Op) storetest.Fault {
			if isDerived(l, op.Location) && !op.Kind.Reads() && op.Kind != storetest.Sync {
				return storetest.Fail
			}
			return ""
		})
		_, first := l.TryLoad(lakeweir.WriteOptions{}, l.CSV("id", "2"))
		_, second := l.TryLoad(lakeweir.WriteOptions{}, l.CSV("id", "3"))
		if !errors.Is(first, lakeweir.ErrPartlyDone) || second == nil || errors.Is(second, lakeweir.ErrPartlyDone) {
			l.Errorf("got %v, and then %v", first, second)
		}
		l.Store.Before(nil)
		l.Snapshot()
		l.Want("1", "2")
	})
}

func TestRacingWritersLeaveBothSidesCurrent(t *testing.T) {
	lake.EachBoth(t, func(l *lake.Lake) {
		const writers = 4
		race(writers, func(i int) {
			for round := range 3 {
				if _, err := l.TryLoad(keyedBy("id"), l.CSV("id,v", fmt.Sprint(i, ",", round), "9,9")); err != nil {
					l.Error(err)
				}
			}
		})
		l.Want("0,2", "1,2", "2,2", "3,2", "9,9")
		vacuumNow(l, keepNothing)
		l.Want("0,2", "1,2", "2,2", "3,2", "9,9")
		l.WantSound()
	})
}

func TestAStreamKeepsBothSidesAndTheDerivedOneStaysSmall(t *testing.T) {
	lake.AlsoBoth(t, nil, func(l *lake.Lake) {
		const columns, flushes = "id long, v long", 125
		l.Create(columns, lakeweir.Definition{Key: []string{"id"}})
		stream, err := l.Open().Stream(l.Context(), lakeweir.StreamOptions{FlushEvery: -1})
		l.Check(err)
		for n := range flushes {
			send(l, stream, int64(n+1), l.Batch(columns, fmt.Sprintf(`[{"id": %d, "v": %d}]`, n%2, n)))
			l.Check(stream.Flush(l.Context()))
		}
		l.Check(stream.Close(l.Context()))
		l.Want("0,124", "1,123")
		if commits := slices.DeleteFunc(l.Stored(".json"), func(f string) bool { return !isDerived(l, f) }); len(commits) > 110 {
			l.Errorf("the derived side has %d versions", len(commits))
		}
		if l.Leader() == lakeweir.Delta {
			l.EditIceberg(func(metadata lake.Object) {
				if kept := len(metadata["snapshots"].([]any)); kept > 120 {
					l.Errorf("the derived side has %d snapshots", kept)
				}
			})
		}
	})
}

func TestErasureCleansTheDerivedSide(t *testing.T) {
	lake.EachBoth(t, func(l *lake.Lake) {
		l.Load(lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}, PartitionBy: "email"}},
			"id,email,note", "1,b@x,n", "7,"+person+",zzz-private", "8,"+person+",zzz-private")
		l.Append("id,email,note", "7,"+person+",zzz-private 2")
		if !slices.ContainsFunc(l.Holding(secrets...), func(location string) bool { return isDerived(l, location) }) {
			l.Fatalf("the search finds the values in only %q", l.Holding(secrets...))
		}
		mustErase(l, isPerson)
		l.Want("1,b@x,n")
		l.Append("id,email,note", "2,c@x,n")
		l.Want("1,b@x,n", "2,c@x,n")
		l.WantSound()
	})
}

func TestAVersionOpenedByItsFileLeavesTheDerivedSideAlone(t *testing.T) {
	l := lake.New(t, lake.BothKinds["both-led-by-iceberg"])
	l.Append("id", "1")
	l.Append("id", "2")
	rows, err := lake.TryRows(t.Context(), l.OpenAt(lake.Location+"/metadata/v1.metadata.json"), "")
	if err != nil || len(rows) != 1 {
		t.Errorf("got %q, %v", rows, err)
	}
	l.Want("1", "2")
}

func TestStoredTablesOfBothFormatsGoOn(t *testing.T) {
	write := func(l *lake.Lake, pack func(fstest.MapFS)) {
		l.Load(keyedBy("id"), "id,v", "1,a", "2,b")
		l.Check(alter(l, lakeweir.Alteration{RenameColumns: map[string]string{"v": "w"}}))
		l.Append("id,w", "2,c")
		pack(nil)
	}
	archives := lake.Archives{Folder: "both", Kinds: []string{"both-v3", "both-led-by-iceberg"}, Write: write}
	archives.Each(t, func(l *lake.Lake, _ fs.FS) {
		stored := l.Stored("")
		l.Want("1,a", "2,c")
		if !slices.Equal(l.Stored(""), stored) {
			l.Error("the derived side was not taken to be current")
		}
		later := withText(withText(l, `"form":1`, `"form":99`), `\"form\":1`, `\"form\":99`)
		l.WantError(loadError(later, lakeweir.WriteOptions{}, "id,w", "1,d"), "newer lakeweir", "upgrade")
		l.Append("id,w", "1,d")
		l.Want("1,d", "2,c")
	})
}

// swapColumns has another engine give the places of x and y, and so their ids, to each other.
func swapColumns(l *lake.Lake) {
	const log = lake.Location + "/_delta_log/%020d.json"
	first, err := l.Store.ReadAll(l.Context(), fmt.Sprintf(log, 0))
	l.Check(err)
	for line := range strings.Lines(string(first)) {
		if strings.HasPrefix(line, `{"metaData"`) {
			swapped := strings.NewReplacer(`\"x\"`, `\"y\"`, `\"y\"`, `\"x\"`).Replace(line)
			l.Check(l.Store.Put(l.Context(), fmt.Sprintf(log, 1), []byte(swapped)))
		}
	}
}

func TestRowsInFlightKeepTheirColumnsWhenAnotherEngineMovesThem(t *testing.T) {
	const columns = "id long, x string, y string"
	l := lake.New(t, lake.BothKinds["both-v3"])
	l.Create(columns, lakeweir.Definition{Key: []string{"id"}})
	row := l.Batch(columns, `[{"id": 1, "x": "X", "y": "Y"}]`)
	txn, err := l.Open().Begin(l.Context(), lakeweir.WriteOptions{})
	l.Check(err)
	writer, err := txn.State().NewWriter(l.Context(), 0)
	l.Check(err)
	l.Check(writer.Insert(l.Context(), row))
	message, err := writer.Finish(l.Context())
	l.Check(err)
	stream, err := l.Open().Stream(l.Context(), lakeweir.StreamOptions{FlushEvery: -1})
	l.Check(err)
	send(l, stream, 1, row)

	swapColumns(l)
	_, err = txn.Commit(l.Context(), message)
	l.WantError(err, `no column "x" as it was written`)
	l.Check(stream.Close(l.Context()))
	l.Want("1,Y,X")
}
