package test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// put stores a file of the given lines, and returns its location.
func put(l *lake.Lake, location string, lines ...string) string {
	l.Helper()
	l.Check(l.Store.Put(l.Context(), location, []byte(strings.Join(lines, "\n")+"\n")))
	return location
}

func loadWith(l *lake.Lake, write lakeweir.WriteOptions, input lakeweir.InputOptions, files ...string) (lakeweir.Result, error) {
	write.Definition = l.Define("", write.Definition)
	return l.Open().Load(l.Context(), files, lakeweir.LoadOptions{WriteOptions: write, Input: input})
}

func TestEachDaysFolderReplacesItsOwnPartition(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		daily := lakeweir.WriteOptions{Mode: lakeweir.ReplacePartitions, Definition: lakeweir.Definition{PartitionBy: "dt"}}
		put(l, "/in/dt=2026-01-01/a.csv", "id", "1")
		put(l, "/in/dt=2026-01-02/a.jsonl", `{"id": 2}`)
		l.Parquet("/in/dt=2026-01-03/a.parquet", l.Batch("id long", `[{"id": 3}]`))
		for _, name := range []string{"/in/dt=2026-01-01", "/in/dt=2026-01-02/*.jsonl", "/in/dt=2026-01-03/a.parquet", "/in/dt=2026-01-01/"} {
			_, err := l.TryLoad(daily, name)
			l.Check(err)
		}
		_, err := loadWith(l, daily, lakeweir.InputOptions{NoFolderColumns: true}, "/in/dt=2026-01-02")
		l.WantError(err, `no column "dt"`)
		l.Want("1,2026-01-01", "2,2026-01-02", "3,2026-01-03")
		wantColumns(l, "id long, dt date")
		l.WantSound()
	})
}

func TestFoldersAreTypedLikeTextWithHivesEscapesAndNull(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		put(l, "/in/n=7/code=007/at=2026-01-01 10%3A00%3A00/my%20town=a%2Fb%3Dc%25+/x.csv", "id", "1")
		put(l, "/in/n=__HIVE_DEFAULT_PARTITION__/code=12/at=/my%20town=50%/x.csv", "id", "2")
		put(l, "/in/run[a=b]/=c/n=8.csv", "id", "3")
		_, err := l.TryLoad(lakeweir.WriteOptions{}, "/in")
		l.Check(err)
		wantColumns(l, `id long, n long, code string, at timestamp, "my town" string`)
		l.Want("1,7,007,2026-01-01T10:00:00,a/b=c%+", "2,null,12,null,50%", "3,null,null,null,null")
	})
}

func TestVersionsDoNotMergeAsKeysOrFolders(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		load := func(l *lake.Lake, types ...string) error {
			_, err := loadWith(l, keyedBy("item"), lakeweir.InputOptions{ColumnTypes: types}, "/in")
			return err
		}
		put(l, "/in/v=1.0/a.csv", "item", "2.1", "2.10")
		put(l, "/in/v=1.10/a.csv", "item", "2.2")
		l.WantError(load(l, "item string"), "v=1.10", "--column-type 'v string'")
		l.WantError(load(l, "v string"), `key column "item"`, "--column-type 'item string'")
		numbers := l.Clone()
		numbers.Check(load(numbers, "item double", "v double"))
		numbers.Want("2.1,1.0", "2.2,1.1")
		l.Check(load(l, "item string", "v string"))
		l.Want("2.1,1.0", "2.10,1.0", "2.2,1.10")
	})
}

func TestARowThatDisagreesWithItsFolderIsBad(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("id long, n int not null", lakeweir.Definition{})
		files := []string{
			put(l, "/in/n=1/a.csv", "id,N", "1,01", "2,5", "3,"),
			put(l, "/in/n=2/a.jsonl", `{"id": 4, "n": 2}`, `{"id": 5, "n": 5}`, `{"id": 6}`),
			l.Parquet("/in/n=3/a.parquet", l.Batch("id long, n long", `[{"id": 7, "n": 3}, {"id": 8, "n": 5}]`)),
		}
		for _, file := range files {
			_, err := l.TryLoad(lakeweir.WriteOptions{}, file)
			l.WantError(err, file+": row 2", `the file has "5", but its folder has`, "--no-folder-columns")
		}
		_, err := l.TryLoad(lakeweir.WriteOptions{}, put(l, "/in/n=x/a.csv", "id", "9"))
		l.WantError(err, `/in/n=x/a.csv: row 1`, `column "n": the folder's value: "x"`)

		var rejects bytes.Buffer
		result, err := loadWith(l, lakeweir.WriteOptions{}, lakeweir.InputOptions{Rejects: &rejects}, "/in")
		l.Check(err)
		if result.RowsRead != 9 || result.RowsRejected != 4 || !strings.Contains(rejects.String(), `"raw":"2,5"`) {
			l.Errorf("got %+v, and the rejects %s", result, &rejects)
		}
		_, err = loadWith(l, lakeweir.WriteOptions{}, lakeweir.InputOptions{NoFolderColumns: true}, files[2])
		l.Check(err)
		l.Want("1,1", "3,1", "4,2", "6,2", "7,3", "7,3", "8,5")
	})
}

func TestAFolderColumnThatTheTableLacksIsNotDropped(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,name", "1,a")
		file := put(l, "/in/dt=2026-01-01/a.csv", "id,name", "2,b")
		_, err := l.TryLoad(lakeweir.WriteOptions{}, file)
		l.WantError(err, file, `no column "dt"`, "--evolve", "--no-folder-columns")
		_, err = loadWith(l, lakeweir.WriteOptions{}, lakeweir.InputOptions{NoFolderColumns: true}, file)
		l.Check(err)
		_, err = l.TryLoad(lakeweir.WriteOptions{Evolve: true}, file)
		l.Check(err)
		_, err = l.TryLoad(lakeweir.WriteOptions{}, put(l, "/in/dt=2026-01-02/dt=2026-01-03/a.csv", "id,name", "3,c"))
		l.WantError(err, `two of its folders give column "dt"`)

		headerless := lakeweir.InputOptions{Header: new(false)}
		_, err = loadWith(l, lakeweir.WriteOptions{}, headerless,
			put(l, "/in/dt=2026-01-04/a.csv", "4,d"), put(l, "/in/dt=2026-01-05/a.csv", "5,e,2026-01-05"))
		l.Check(err)
		l.Want("1,a,null", "2,b,null", "2,b,2026-01-01", "4,d,2026-01-04", "5,e,2026-01-05")
	})
}

func TestAddingFilesDropsNoFolderColumn(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		file := l.Parquet("/in/dt=2026-01-01/a.parquet", l.Batch("id long", `[{"id": 1}]`))
		add := func(l *lake.Lake, columns, partitionBy string, noFolderColumns bool) error {
			definition := l.Define(columns, lakeweir.Definition{PartitionBy: partitionBy})
			_, err := l.Open().AddFiles(l.Context(), []string{file}, lakeweir.AddFilesOptions{Definition: definition, NoFolderColumns: noFolderColumns})
			return err
		}
		l.WantError(add(l, "", "", false), `no column "dt"`, "--partition-by dt", "--no-folder-columns")
		l.WantError(add(l, "id long, dt date", "", false), `only a folder gives column "dt"`)
		l.Check(add(l.Clone(), "", "", true))
		l.Check(add(l, "", "dt", false))
		l.Want("1,2026-01-01")
	})
}

func TestAFolderMayGiveAKeyOfAnUpsertAndADelete(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		put(l, "/in/shop=a/part-2.csv", "id,qty", "1,2", "2,2")
		put(l, "/in/shop=a/part-10.csv", "id,qty", "1,10")
		put(l, "/in/shop=b/part-1.csv", "id,qty", "1,1")
		_, err := l.TryLoad(lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"shop", "id"}}}, "/in")
		l.Check(err)
		l.Want("1,10,a", "2,2,a", "1,1,b")
		gone := put(l, "/gone/dt=2026-01-01/shop=a/keys.csv", "id", "1")
		_, err = l.Open().DeleteKeysIn(l.Context(), []string{gone}, lakeweir.InputOptions{}, lakeweir.DeleteOptions{})
		l.Check(err)
		l.Want("2,2,a", "1,1,b")
	})
}

func TestNumbersSortAsNumbersInNamesThatAShellHasOrdered(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		one, two, ten := put(l, "/in/part-1.csv", "id,n", "7,1"), put(l, "/in/part-2.csv", "id,n", "7,2"), put(l, "/in/part-10.csv", "id,n", "7,10")
		for _, load := range []struct {
			names []string
			want  string
		}{{[]string{one, ten, two}, "7,10"}, {[]string{ten, two, one}, "7,1"}, {[]string{ten, one, two}, "7,10"}} {
			_, err := l.TryLoad(lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}}}, load.names...)
			l.Check(err)
			l.Want(load.want)
		}
	})
}

func TestEachRowCanStoreItsFilesName(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		named := lakeweir.InputOptions{FileColumn: "source"}
		put(l, "/in/1.csv", "id", "1")
		put(l, "/in/2.jsonl", `{"id": 2}`)
		_, err := loadWith(l, lakeweir.WriteOptions{}, named, "/in")
		l.Check(err)
		l.Want("1,/in/1.csv", "2,/in/2.jsonl")
		_, err = loadWith(l, lakeweir.WriteOptions{}, named, l.CSV("id,Source", "3,mine"))
		l.WantError(err, `a column "source" of its own`, "--file-column")
		_, err = loadWith(l, lakeweir.WriteOptions{}, lakeweir.InputOptions{FileColumn: "origin"}, "/in/1.csv")
		l.WantError(err, `no column "origin"`, "--evolve")
	})
}

func TestAFileThatSharesNoColumnStopsTheLoad(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		for _, day := range []string{"/export/dt=1/", "/export/dt=2/"} {
			put(l, day+"a.csv", "id,quantity", "1,1000")
			put(l, day+"manifest.json", `{"files": 1}`)
		}
		put(l, "/export/dt=1/b.csv", "note,cost", "x,1")
		put(l, "/export/dt=2/b.csv", "ID,note", "2,y")
		_, err := l.TryLoad(lakeweir.WriteOptions{}, "/export")
		l.WantError(err, "/export/dt=1/manifest.json", "shares no column with", "a.csv", "--exclude")
		_, err = l.TryLoad(lakeweir.WriteOptions{}, l.CSV("id,qty", "1,1"), l.CSV("2,2", "3,3"))
		l.WantError(err, "shares no column")
		result, err := loadWith(l, lakeweir.WriteOptions{}, lakeweir.InputOptions{Exclude: []string{"manifest.json"}}, "/export")
		if err != nil || result.RowsAdded != 4 {
			l.Errorf("got %+v, %v", result, err)
		}
	})
}

func TestAFileThatChangesWhileItIsLoadedFailsTheLoad(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,qty", "1,1")
		for _, now := range []string{"id,qty\n2,123456\n", "id,qty\n2,456"} {
			file := l.File("csv", "id,qty\n2,123")
			beforeCommit(l, func() { l.Check(l.Store.Put(l.Context(), file, []byte(now))) })
			_, err := l.TryLoad(lakeweir.WriteOptions{}, file)
			l.WantError(err, file, "has changed")
		}
		l.Want("1,1")
		if files := l.Stored(".parquet"); len(files) != 1 {
			l.Errorf("the files are %q", files)
		}
	})
}

func TestWhichFilesOfAFolderAreRead(t *testing.T) {
	t.Parallel()
	start := lake.New(t, lake.Kinds["delta"])
	for _, name := range []string{"a.csv", "b.txt", "old/c.csv", "new/old/d.csv", "e.csv.part", "a.csv.MD5", "f.csv~", "SHA256SUMS", "_SUCCESS"} {
		put(start, "/in/"+name, "name,n", name+",1")
	}
	for _, c := range []struct{ name, include, exclude, want string }{
		{name: "/in", want: "a.csv b.txt new/old/d.csv old/c.csv"},
		{name: "/in/*", include: "*.csv", want: "a.csv new/old/d.csv old/c.csv"},
		{name: "/in", include: "*.csv *.txt", exclude: "old", want: "a.csv b.txt"},
		{name: "/in", exclude: "old/* b.*", want: "a.csv new/old/d.csv"},
		{name: "/in", include: "**/old/d*", want: "new/old/d.csv"},
		{name: "/in", include: "*.part", want: "e.csv.part"},
		{name: "/in/*.part", want: "e.csv.part"},
		{name: "/in/e.csv.part /in/b.txt", exclude: "*.txt", want: "e.csv.part"},
		{name: "/in", include: "*.json", want: "--include and --exclude leave no file"},
		{name: "/in", exclude: "[a", want: `"[a" is not a glob`},
	} {
		l := start.Clone()
		input := lakeweir.InputOptions{Include: strings.Fields(c.include), Exclude: strings.Fields(c.exclude)}
		_, err := loadWith(l, lakeweir.WriteOptions{}, input, strings.Fields(c.name)...)
		if err != nil {
			l.WantError(err, c.want)
		} else if got := strings.ReplaceAll(strings.Join(l.Rows(""), " "), ",1", ""); got != c.want {
			t.Errorf("%+v read %s", c, got)
		}
	}
}
