package test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

func wantNamed(l *lake.Lake, name, rows string) {
	l.Helper()
	snapshot, err := l.Open().SnapshotNamed(l.Context(), name)
	wantSame(l, "the rows of "+name, rowsIn(l, snapshot, err), rows)
}

func mustTag(l *lake.Lake, name string) lakeweir.Ref {
	l.Helper()
	ref, err := l.Open().Tag(l.Context(), name, nil)
	l.Check(err)
	return ref
}

func mustBranch(l *lake.Lake, name string) {
	l.Helper()
	_, err := l.Open().Branch(l.Context(), name, nil)
	l.Check(err)
}

func loadInto(l *lake.Lake, table *lakeweir.Table, options lakeweir.WriteOptions, lines ...string) (lakeweir.Result, error) {
	return table.Load(l.Context(), []string{l.CSV(lines...)}, lakeweir.LoadOptions{WriteOptions: options})
}

func eachIceberg(t *testing.T, test func(*lake.Lake)) {
	t.Parallel()
	for _, name := range []string{"iceberg-v2", "iceberg-v3"} {
		t.Run(name, func(t *testing.T) { test(lake.New(t, lake.Kinds[name])) })
	}
}

func publish(l *lake.Lake, branch string) (lakeweir.Result, error) {
	return l.Open().Publish(l.Context(), branch, lakeweir.PublishOptions{})
}

func TestTagOutlivesVacuumAndTheLog(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		ctx, plain := l.Context(), lakeweir.NewFilesOptions{}
		l.Create("id int", lakeweir.Definition{Key: []string{"id"}, Properties: map[string]string{
			"delta.checkpointInterval": "2", "delta.logRetentionDuration": "interval 0 seconds",
		}})
		put(l, landing+"/a.csv", "id", "1", "2", "3")
		wantNew(l, plain, "1 0 []")
		deleteWhere(l, "id = 3")
		mustLoadToken(l, "job", 4, false)
		tagged := mustTag(l, "month-end")
		wantSame(l, "the same tag again", mustTag(l, "month-end") == tagged, "true")
		put(l, landing+"/b.csv", "id", "7")
		wantNew(l, plain, "1 1 []")
		mustLoadToken(l, "job", 5, false)
		for range 4 {
			l.Load(lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, "id", "9")
		}
		vacuumNow(l, keepNothing)
		if history, err := l.Snapshot().History(ctx); err != nil || history[0].Version <= tagged.Version {
			l.Fatalf("the history still reaches the tag: %+v, %v", history, err)
		}
		wantNamed(l, "month-end", "[1 2 4]")
		changes, err := l.Snapshot().Changes(ctx, l.At(tagged.Version), lakeweir.ChangesOptions{Net: true})
		l.Check(err)
		lines, err := lake.Lines(changes)
		wantSame(l, "the changes since", []any{len(lines), err}, "[4 <nil>]")
		_, err = l.Open().Tag(ctx, "month-end", nil)
		l.WantError(err, "is a tag of another version", "--delete")

		restored := l.Clone()
		restored.RestoreTo(tagged.Version)
		mustLoadToken(restored, "job", 4, true)
		mustLoadToken(restored, "job", 5, false)
		wantNew(restored, plain, "1 1 []")
		restored.Want("1", "2", "4", "5", "7")

		_, err = l.Open().DeleteTag(ctx, "month-end", lakeweir.DeleteRefOptions{})
		l.Check(err)
		vacuumNow(l, keepNothing)
		refs, err := l.Open().Refs(ctx)
		data := 0
		for _, path := range l.Stored(".parquet") {
			if !strings.Contains(path, "_delta_log") {
				data++
			}
		}
		wantSame(l, "what is left", []any{refs, err, data}, "[[] <nil> 1]")
		if _, err := l.Open().SnapshotNamed(ctx, "month-end"); !errors.Is(err, lakeweir.ErrNoRef) {
			l.Errorf("got %v", err)
		}
	})
}

func TestNameThatCouldMeanSomethingElseIsRefused(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id", "1")
		for _, name := range []string{"", "7", "-1", "2026-03-01", "main", "lakeweir.thinned", "a b", "../x", "a\n"} {
			if _, err := l.Open().Tag(l.Context(), name, nil); err == nil {
				l.Errorf("%q was taken", name)
			}
		}
		for _, name := range []string{"v1.0", "år/slutt", "V1.0"} {
			mustTag(l, name)
			wantNamed(l, name, "[1]")
		}
		_, err := loadInto(l, l.Open().OnBranch("v1.0"), lakeweir.WriteOptions{}, "id", "2")
		l.WantError(err, map[lakeweir.Format]string{lakeweir.Iceberg: "is a tag", lakeweir.Delta: "not supported in Delta"}[l.Kind.Format])
	})
}

func TestBranchHasItsOwnRowsAndTokens(t *testing.T) {
	eachIceberg(t, func(l *lake.Lake) {
		token := func(n int64) lakeweir.WriteOptions {
			return lakeweir.WriteOptions{Token: lakeweir.Token{App: "job", N: n}}
		}
		l.Append("id", "0")
		mustBranch(l, "b")
		branch := l.Open().OnBranch("b")
		for _, n := range []int64{1, 2, 2} {
			_, err := loadInto(l, branch, token(n), "id", fmt.Sprint(n))
			l.Check(err)
		}
		_, err := branch.Compact(l.Context(), lakeweir.CompactOptions{})
		l.Check(err)
		_, err = loadInto(l, branch, lakeweir.WriteOptions{Evolve: true}, "id,more", "3,x")
		l.WantError(err, "alter the table first")
		_, err = branch.Stream(l.Context(), lakeweir.StreamOptions{})
		l.WantError(err, "a stream on a branch")
		_, err = l.Open().Alter(l.Context(), lakeweir.Alteration{RetypeColumns: []string{"id string"}})
		l.WantError(err, `the branch "b"`)
		vacuumNow(l, keepNothing)
		l.Want("0")
		wantTokens(l, "[]")
		wantNamed(l, "b", "[0 1 2]")

		picked := l.Clone()
		head, err := branch.Snapshot(l.Context())
		l.Check(err)
		picked.GoBack(head.Version()) // as another engine fast-forwards
		mustLoadToken(picked, "job", 2, true)

		for _, want := range []int64{2, 0} {
			result, err := publish(l, "b")
			wantSame(l, "the rows published", []any{result.RowsAdded, err}, fmt.Sprint([]any{want, nil}))
		}
		vacuumNow(l, keepNothing)
		l.Want("0", "1", "2")
		mustLoadToken(l, "job", 2, true)
	})
}

func TestPublishReplaysOrConflicts(t *testing.T) {
	type write func(*lake.Lake, *lakeweir.Table) error
	load := func(options lakeweir.WriteOptions, lines ...string) write {
		return func(l *lake.Lake, table *lakeweir.Table) error {
			_, err := loadInto(l, table, options, append([]string{"id,p"}, lines...)...)
			return err
		}
	}
	add := func(lines ...string) write { return load(lakeweir.WriteOptions{}, lines...) }
	remove := func(where string) write {
		return func(l *lake.Lake, table *lakeweir.Table) error {
			_, err := table.Delete(l.Context(), where, lakeweir.DeleteOptions{})
			return err
		}
	}
	compact := func(l *lake.Lake, table *lakeweir.Table) error {
		_, err := table.Compact(l.Context(), lakeweir.CompactOptions{All: true})
		return err
	}
	alter := func(alteration lakeweir.Alteration) write {
		return func(l *lake.Lake, table *lakeweir.Table) error {
			_, err := table.Alter(l.Context(), alteration)
			return err
		}
	}
	both := func(first, second write) write {
		return func(l *lake.Lake, table *lakeweir.Table) error { return errors.Join(first(l, table), second(l, table)) }
	}
	constrain := alter(lakeweir.Alteration{SetProperties: map[string]string{"delta.constraints.small": "id < 5"}})
	drop, setKey := alter(lakeweir.Alteration{DropColumns: []string{"id"}}), alter(lakeweir.Alteration{Key: &[]string{"id"}})
	overwrite, replace := lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, lakeweir.WriteOptions{Mode: lakeweir.ReplacePartitions}
	once := lakeweir.WriteOptions{Token: lakeweir.Token{App: "job", N: 1}}
	byID := lakeweir.WriteOptions{Mode: lakeweir.Upsert, Definition: lakeweir.Definition{Key: []string{"id"}}}
	eachIceberg(t, func(empty *lake.Lake) {
		for name, c := range map[string]struct {
			key          []string
			branch, main write
			// want is the rows, or a part of the conflict.
			want string
		}{
			"appends":                 {nil, add("7,a"), add("8,a"), "[1,a 2,a 3,b 7,a 8,a]"},
			"deletes in one file":     {nil, remove("id = 1"), remove("id = 2"), "[3,b]"},
			"a delete, and an append": {nil, remove("id = 1"), add("8,a"), "[2,a 3,b 8,a]"},
			"an append, compacted":    {nil, add("7,a"), compact, "[1,a 2,a 3,b 7,a]"},
			"a compaction":            {nil, compact, add("8,a"), "[1,a 2,a 3,b 8,a]"},
			"other partitions":        {nil, load(replace, "7,a"), add("8,b"), "[3,b 7,a 8,b]"},
			"other keys":              {[]string{"id"}, add("1,b", "7,a"), add("2,b", "8,a"), "[1,b 2,b 3,b 7,a 8,a]"},
			"one row":                 {[]string{"id"}, add("1,b"), remove("id = 1"), "main has changed rows"},
			"one new key":             {[]string{"id"}, add("7,a"), add("7,b"), "7 is in the table already"},
			"one new key, not stored": {nil, load(byID, "7,a"), load(byID, "7,a"), "did not see"},
			"a delete, compacted":     {nil, remove("id = 1"), compact, "[2,a 3,b]"},
			"an upsert, compacted":    {[]string{"id"}, add("1,b"), both(add("2,b"), compact), "[1,b 2,b 3,b]"},
			"one row, compacted":      {[]string{"id"}, remove("id = 1"), both(add("1,b"), compact), "rows have been changed"},
			"compacted, then deleted": {nil, remove("id = 1"), both(compact, remove("id = 1")), "rows have been changed"},
			"its like, compacted":     {nil, remove("id = 1"), both(add("1,a"), compact), "[1,a 2,a 3,b]"},
			"two compactions":         {nil, compact, both(compact, add("8,a")), "[1,a 2,a 3,b 8,a]"},
			"an overwrite":            {nil, load(overwrite, "7,a"), add("8,c"), "did not see"},
			"one partition":           {nil, load(replace, "7,a"), add("8,a"), "did not see"},
			"one token":               {nil, load(once, "7,a"), load(once, "7,a"), "the token job"},
			"a dropped column":        {nil, add("7,a"), drop, `lost the column "id"`},
			"a new key":               {nil, add("7,a", "7,b"), setKey, "twice"},
			"a new order column":      {[]string{"id"}, add("1,0"), alter(lakeweir.Alteration{OrderColumn: new("p")}), "new order column"},
			"a new constraint":        {nil, add("7,a"), constrain, "new constraint"},
		} {
			l := empty.Clone()
			l.Load(lakeweir.WriteOptions{Definition: lakeweir.Definition{PartitionBy: "p", Key: c.key}}, "id,p", "1,a", "2,a", "3,b")
			mustBranch(l, "b")
			l.Check(errors.Join(c.branch(l, l.Open().OnBranch("b")), c.main(l, l.Open())))
			before := fmt.Sprint(l.Rows(""), l.Stored(""))
			_, err := publish(l, "b")
			if c.want[0] != '[' {
				l.WantError(err, c.want)
				wantSame(l, name, []bool{errors.Is(err, lakeweir.ErrConflict), before == fmt.Sprint(l.Rows(""), l.Stored(""))}, "[true true]")
				continue
			}
			l.Check(err)
			_, err = publish(l, "b")
			l.Check(err)
			vacuumNow(l, keepNothing)
			wantSame(l, name, l.Rows(""), c.want)
			wantNamed(l, "b", c.want)
			l.WantSound()
		}
	})
}

func TestWhatWasReplayedIsNotCommittedAgain(t *testing.T) {
	eachIceberg(t, func(l *lake.Lake) {
		ctx := l.Context()
		l.Create(txnColumns, lakeweir.Definition{})
		mustBranch(l, "b")
		branch := l.Open().OnBranch("b")
		txn, err := branch.Begin(ctx, lakeweir.WriteOptions{})
		l.Check(err)
		message := runTask(l, txn, 0, `[{"id": 1, "p": "task"}]`)
		resume := func() *lakeweir.Txn {
			resumed, err := l.Open().Resume(ctx, txn.State())
			l.Check(err)
			return resumed
		}
		_, err = resume().Commit(ctx, message)
		l.Check(err)
		for n := range int64(2) {
			_, err := loadInto(l, branch, lakeweir.WriteOptions{Token: lakeweir.Token{App: "job", N: n + 1}}, "id,p", fmt.Sprint(n+2, ",load"))
			l.Check(err)
		}
		_, err = branch.Branch(ctx, "twin", nil)
		l.Check(err)
		l.Append("id,p", "9,main")
		_, err = publish(l, "b")
		l.Check(err)

		_, err = publish(l, "twin")
		l.WantError(err, "through another branch")
		mustLoadToken(l, "job", 1, true)
		again, err := resume().Commit(ctx, message)
		wantSame(l, "the commit, repeated", []any{again.AlreadyCommitted, err}, "[true <nil>]")
		l.WantError(resume().Abort(ctx), "committed")
		l.Want("1,task", "2,load", "3,load", "9,main")
	})
}

func TestPublishTakesACommitThatReachesTheBranchMeanwhile(t *testing.T) {
	eachIceberg(t, func(l *lake.Lake) {
		l.Append("id", "1")
		mustBranch(l, "b")
		add := func(id string) {
			_, err := loadInto(l, l.Open().OnBranch("b"), lakeweir.WriteOptions{}, "id", id)
			l.Check(err)
		}
		add("2")
		checked := l.Clone()
		loseRace(l, func() { add("3") })
		_, err := publish(l, "b")
		l.Check(err)
		l.Want("1", "2", "3")

		l = checked
		loseRace(l, func() { add("-3") })
		_, err = l.Open().WithCheck(noRow("id < 0", new(int))).Publish(l.Context(), "b", lakeweir.PublishOptions{})
		wantSame(l, "the check saw it", errors.Is(err, lakeweir.ErrCheckFailed), "true")
		l.Want("1")
	})
}

func TestPublishGetsPastAQuickerWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := lake.New(t, lake.Kinds["iceberg-v2"])
		l.Append("id", "0")
		mustBranch(l, "b")
		_, err := loadInto(l, l.Open().OnBranch("b"), lakeweir.WriteOptions{}, "id", "1")
		l.Check(err)
		published := make(chan error, 1)
		slow := func(ctx context.Context, this *lakeweir.Snapshot) error {
			time.Sleep(time.Second)
			_, err := this.Count(ctx, "")
			return err
		}
		go func() {
			_, err := l.Open().WithCheck(slow).Publish(l.Context(), "b", lakeweir.PublishOptions{})
			published <- err
		}()
		for began := time.Now(); len(published) == 0 && time.Since(began) < time.Minute; time.Sleep(300 * time.Millisecond) {
			l.Append("id", "0")
		}
		if len(published) == 0 {
			l.Error("the branch waited for the other writer to stop")
		}
		l.Check(<-published)
		l.WantWhere("id = 1", "1")
	})
}

func TestPublishSurvivesAFaultAtEveryStep(t *testing.T) {
	start := lake.New(t, lake.Kinds["iceberg-v3"])
	start.Load(upkeepEveryCommit, "id,p", "1,a", "2,a")
	mustBranch(start, "b")
	_, err := loadInto(start, start.Open().OnBranch("b"), lakeweir.WriteOptions{}, "id,p", "3,b")
	start.Check(err)
	_, err = start.Open().OnBranch("b").Delete(start.Context(), "id = 1", lakeweir.DeleteOptions{})
	start.Check(err)
	write := func(l *lake.Lake) error {
		_, err := publish(l, "b")
		return err
	}
	tryEveryFault(start, crashCase{write, []string{"1,a", "2,a"}, []string{"2,a", "3,b"}})
	start.Append("id,p", "4,a")
	tryEveryFault(start, crashCase{write, []string{"1,a", "2,a", "4,a"}, []string{"2,a", "3,b", "4,a"}})
}
