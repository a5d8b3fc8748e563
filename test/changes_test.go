package test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/gen"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// changesSince returns the changes up to the latest version, without their times.
func changesSince(l *lake.Lake, since *lakeweir.Snapshot, net bool) []string {
	l.Helper()
	reader, err := l.Snapshot().Changes(l.Context(), since, lakeweir.ChangesOptions{Net: net})
	l.Check(err)
	lines, err := lake.Lines(reader)
	l.Check(err)
	for i, line := range lines {
		lines[i] = line[:strings.LastIndex(line, ",")]
	}
	return lines
}

func wantChanges(l *lake.Lake, since *lakeweir.Snapshot, net bool, want ...string) {
	l.Helper()
	first := int64(0)
	if since != nil {
		first = since.Version()
	}
	for i, line := range want {
		row, steps, _ := strings.Cut(line, " +")
		want[i] = fmt.Sprintf("%s,%d", row, first+int64(steps[0]-'0'))
	}
	if got := changesSince(l, since, net); !slices.Equal(got, want) {
		l.Errorf("the changes are %q, want %q", got, want)
	}
}

func compactAll(l *lake.Lake) {
	l.Helper()
	_, err := l.Open().Compact(l.Context(), lakeweir.CompactOptions{All: true})
	l.Check(err)
}

func TestChangesPairUpdatesAndLeaveOutRowsThatMoved(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Create("id long, v string", lakeweir.Definition{Key: []string{"id"}})
		l.Append("id,v", "1,a", "2,b", "3,c", "4,d")
		since := l.Snapshot()
		l.Append("id,v", "2,B", "3,c", "5,e")
		compactAll(l)
		deleteWhere(l, "id IN (1, 5)")
		l.Append("id,v", "2,again")
		wantChanges(l, since, false, "2,b,update_preimage +1", "2,B,update_postimage +1", "5,e,insert +1",
			"1,a,delete +3", "5,e,delete +3", "2,B,update_preimage +4", "2,again,update_postimage +4")
		wantChanges(l, since, true, "1,a,delete +4", "2,b,update_preimage +4", "2,again,update_postimage +4")
		wantChanges(l, l.Snapshot(), false)
	})
}

func TestChangesFollowTheColumns(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("id long, n long, gone string, s struct<tags list<string>, m map<string, double>>", lakeweir.Definition{Key: []string{"id"}})
		load := func(rows string) {
			_, err := l.TryLoad(lakeweir.WriteOptions{MissingColumns: "null"}, l.File("jsonl", rows))
			l.Check(err)
		}
		load(`{"id": 1, "n": 1, "s": {"tags": ["a", "b"]}}` + "\n" + `{"id": 2, "n": 2, "s": {"tags": [], "m": {"k": 1}}}`)
		since := l.Snapshot()
		for _, alteration := range []lakeweir.Alteration{{RetypeColumns: []string{"n string"}}, {DropColumns: []string{"gone"}}} {
			_, err := l.Open().Alter(l.Context(), alteration)
			l.Check(err)
		}
		load(`{"id": 1, "n": "1", "s": {"tags": ["ab"]}}` + "\n" + `{"id": 2, "n": "2", "s": {"tags": [], "m": {"k": 1}}}`)
		for _, net := range []bool{false, true} {
			got := changesSince(l, since, net)
			if len(got) != 2 || !strings.HasPrefix(got[0], `1,1,{"m":null,"tags":["a","b"]},update_pre`) || !strings.Contains(got[1], `["ab"]`) {
				l.Errorf("the changes are %q", got)
			}
		}
	})
}

func TestChangesShowValuesThatGoOrComeWithTheirColumn(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("id long, a string, b string", lakeweir.Definition{Key: []string{"id"}})
		l.Append("id,a,b", "1,x,y", "2,,y")
		whole := l.Snapshot()
		mustAlter(l, lakeweir.Alteration{DropColumns: []string{"a"}})
		dropped := l.Snapshot()
		mustAlter(l, lakeweir.Alteration{AddColumns: []string{"a string"}})
		added := l.Snapshot()
		wantChanges(l, whole, false, "1,y,x,update_preimage +1", "1,y,null,update_postimage +1")
		wantChanges(l, whole, true, "1,y,x,update_preimage +2", "1,y,null,update_postimage +2")
		wantChanges(l, dropped, true)
		l.RestoreTo(whole.Version())
		for _, net := range []bool{false, true} {
			wantChanges(l, added, net, "1,null,y,update_preimage +1", "1,x,y,update_postimage +1")
			wantChanges(l, dropped, net, "1,null,y,update_preimage +2", "1,x,y,update_postimage +2")
		}
		wantChanges(l, whole, true)
	})
}

func TestChangesThatHaveExpiredGiveNoRow(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id", "1")
		since := l.Snapshot()
		l.Append("id", "2")
		l.Load(lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, "id", "3")
		_, err := l.Open().Vacuum(l.Context(), lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
		l.Check(err)
		for _, since := range []*lakeweir.Snapshot{since, nil} {
			if _, err := l.Snapshot().Changes(l.Context(), since, lakeweir.ChangesOptions{}); !errors.Is(err, lakeweir.ErrVersionExpired) {
				l.Errorf("%v is not ErrVersionExpired", err)
			}
		}
		if got := changesSince(l, nil, true); len(got) != 1 || !strings.HasPrefix(got[0], "3,insert") {
			l.Errorf("the net changes are %q", got)
		}
	})
}

// Applied to any version, the changes give the latest. Many rows are equal, and fill several batches.
func TestChangesLeadFromAnyVersionToTheLatest(t *testing.T) {
	lake.EachUpdating(t, func(empty *lake.Lake) {
		for seed, key := range [][]string{nil, {"id"}} {
			l, chance := empty.Clone(), rand.New(rand.NewPCG(uint64(seed), 1))
			l.Create("id long, p int, v int", lakeweir.Definition{Key: key, PartitionBy: "p"})
			versions, rows := []*lakeweir.Snapshot{nil}, [][]string{nil}
			for step := range 7 {
				lines := []string{"id,p,v"}
				for range []int{9000, 40}[min(step%5, 1)] {
					lines = append(lines, fmt.Sprintf("%d,%d,%d", chance.IntN(1+9000*seed), chance.IntN(2), chance.IntN(2)))
				}
				switch step {
				case 2:
					deleteWhere(l, "v = 0 AND p = 1")
				case 3:
					compactAll(l)
				case 5:
					l.Load(lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, lines...)
				default:
					l.Append(lines...)
				}
				versions, rows = append(versions, l.Snapshot()), append(rows, l.Rows(""))
			}
			for _, i := range []int{0, 1, 4} {
				for _, net := range []bool{false, true} {
					if got := applied(l, rows[i], changesSince(l, versions[i], net)); !slices.Equal(got, l.Rows("")) {
						l.Errorf("key %v, net %t: from step %d they give %d rows, not the table's %d", key, net, i, len(got), len(l.Rows("")))
					}
				}
			}
		}
	})
}

func applied(l *lake.Lake, rows, changes []string) (after []string) {
	counts := map[string]int{}
	for _, row := range rows {
		counts[row]++
	}
	for _, change := range changes {
		fields := strings.Split(change, ",")
		row := strings.Join(fields[:3], ",")
		counts[row] += map[string]int{"insert": 1, "update_postimage": 1, "delete": -1, "update_preimage": -1}[fields[3]]
		if counts[row] < 0 {
			l.Fatalf("%s removes a row that is not there", change)
		}
	}
	for row, count := range counts {
		after = append(after, slices.Repeat([]string{row}, count)...)
	}
	slices.Sort(after)
	return after
}

func TestManyChangesArePairedOnSeveralThreads(t *testing.T) {
	const rows = 60_000
	l := lake.New(t, lake.UpdatingKinds["iceberg-v2"])
	l.Options.Threads = 4
	line := func(i, v int) string { return fmt.Sprintf("k%06d,v%d%060d", i, v, i) }
	l.Load(keyedBy("id"), numbered("id,v", rows, func(i int) string { return line(i, 0) })...)
	since := l.Snapshot()
	l.Append(numbered("id,v", rows, func(i int) string { return line(i, i%2) })...)
	var want []string
	for i := 1; i < rows; i += 2 {
		want = append(want, line(i, 0)+",update_preimage,2", line(i, 1)+",update_postimage,2")
	}
	if diff := gen.Diff(want, changesSince(l, since, false)); diff != "" {
		t.Error(diff)
	}
}
