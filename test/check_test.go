package test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

var errBadRow = errors.New("a bad row")

// noRow is a check that counts its runs.
func noRow(where string, runs *int) lakeweir.Check {
	return func(ctx context.Context, this *lakeweir.Snapshot) error {
		*runs++
		count, err := this.Count(ctx, where)
		if count > 0 {
			return errBadRow
		}
		return err
	}
}

func TestCheckSeesWhatEachWriteWouldLeave(t *testing.T) {
	lake.EachUpdating(t, func(start *lake.Lake) {
		ctx := start.Context()
		start.Create(txnColumns, lakeweir.Definition{Key: []string{"id"}})
		first := start.Append("id,p", "1,a", "2,b", "3,c").Version
		start.Append("id,p", "3,d")
		input, keys := []string{start.CSV("id,p", "1,x", "4,y")}, []string{start.CSV("id", "2")}
		wider := []string{start.CSV("id,p,n", "1,x,5")}
		adopted := []string{start.Parquet("/in/adopted.parquet", start.Batch(txnColumns, `[{"id": 8, "p": "z"}]`))}
		load := func(files []string, options lakeweir.WriteOptions) func(*lakeweir.Table) (any, error) {
			return func(t *lakeweir.Table) (any, error) {
				return t.Load(ctx, files, lakeweir.LoadOptions{WriteOptions: options})
			}
		}
		for name, write := range map[string]func(*lakeweir.Table) (any, error){
			"upsert":    load(input, lakeweir.WriteOptions{}),
			"overwrite": load(input, lakeweir.WriteOptions{Mode: lakeweir.Overwrite}),
			"evolve":    load(wider, lakeweir.WriteOptions{Evolve: true}),
			"delete":    func(t *lakeweir.Table) (any, error) { return t.Delete(ctx, "id = 1", lakeweir.DeleteOptions{}) },
			"keys": func(t *lakeweir.Table) (any, error) {
				return t.DeleteKeysIn(ctx, keys, lakeweir.InputOptions{}, lakeweir.DeleteOptions{})
			},
			"add-files": func(t *lakeweir.Table) (any, error) {
				return t.AddFiles(ctx, adopted, lakeweir.AddFilesOptions{Copy: true})
			},
			"retype": func(t *lakeweir.Table) (any, error) {
				return t.Alter(ctx, lakeweir.Alteration{RetypeColumns: []string{"id string"}})
			},
			"compact": func(t *lakeweir.Table) (any, error) { return t.Compact(ctx, lakeweir.CompactOptions{All: true}) },
			"restore": func(t *lakeweir.Table) (any, error) {
				return t.Restore(ctx, start.At(first), lakeweir.RestoreOptions{})
			},
		} {
			l := start.Clone()
			before, verdict := l.Stored(""), errBadRow
			var seen []string
			checked := l.Open().WithMessage(name).WithCheck(func(_ context.Context, this *lakeweir.Snapshot) error {
				seen = rowsIn(l, this, nil)
				return verdict
			})
			_, err := write(checked)
			if !errors.Is(err, lakeweir.ErrCheckFailed) || !errors.Is(err, errBadRow) || !slices.Equal(l.Stored(""), before) {
				l.Errorf("%s: got %v, and the files %q after %q", name, err, l.Stored(""), before)
			}
			verdict = nil
			_, err = write(checked)
			l.Check(err)
			wantSame(l, name, seen, fmt.Sprint(l.Rows("")))
			wantSame(l, "the message", lastCommit(l).Message, name)
		}
	})
}

func TestFailedCheckMakesNoTable(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		_, err := loadInto(l, l.Open().WithCheck(noRow("id < 0", new(int))), lakeweir.WriteOptions{Definition: l.Kind}, "id", "1", "-1")
		wantSame(l, "the error and the files", []any{errors.Is(err, errBadRow), l.Stored("")}, "[true []]")
	})
}

func TestCheckRunsAgainOnlyIfARaceChangedWhatItRead(t *testing.T) {
	lake.Each(t, func(start *lake.Lake) {
		start.Load(lakeweir.WriteOptions{Definition: lakeweir.Definition{PartitionBy: "p"}}, "id,p", "1,a", "2,b")
		start.Append("id,p", "3,a")
		for rival, want := range map[string]string{"4,b": "[1 false]", "compact": "[1 false]", "4,a": "[2 false]", "7,a": "[2 true]"} {
			l, runs := start.Clone(), 0
			loseRace(l, func() {
				if strings.Contains(rival, ",") {
					l.Append("id,p", rival)
					return
				}
				_, err := l.Open().Compact(l.Context(), lakeweir.CompactOptions{})
				l.Check(err)
			})
			count := func(ctx context.Context, this *lakeweir.Snapshot) error {
				_, err := this.Count(ctx, "p = 'a'")
				return errors.Join(err, noRow("p = 'a' and id = 7", &runs)(ctx, this))
			}
			_, err := loadInto(l, l.Open().WithCheck(count), lakeweir.WriteOptions{}, "id,p", "5,a")
			wantSame(l, "after "+rival, []any{runs, errors.Is(err, lakeweir.ErrCheckFailed)}, want)
		}
	})
}

func TestTransactionThatBeganWithACheckNeedsOne(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create(txnColumns, lakeweir.Definition{})
		checked := l.Open().WithCheck(noRow("id < 0", new(int)))
		txn, err := checked.WithMessage("begun").Begin(l.Context(), lakeweir.WriteOptions{})
		l.Check(err)
		message := runTask(l, txn, 0, `[{"id": 1, "p": "a"}]`)
		commit := func(table *lakeweir.Table) error {
			resumed, err := table.Resume(l.Context(), txn.State())
			l.Check(err)
			_, err = resumed.Commit(l.Context(), message)
			return err
		}
		l.WantError(commit(l.Open()), "was begun with a check", "--check")
		l.Check(commit(checked))
		wantSame(l, "the message", lastCommit(l).Message, "begun")
	})
}
