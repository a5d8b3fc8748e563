package test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// crashCase is a write with a token, and the table's rows before and after it.
type crashCase struct {
	write         func(*lake.Lake) error
	before, after []string
}

func loadWithToken(l *lake.Lake, options lakeweir.WriteOptions, lines ...string) func(*lake.Lake) error {
	file := l.CSV(lines...)
	options.Token = lakeweir.Token{App: "job", N: 7}
	return func(l *lake.Lake) error {
		_, err := l.TryLoad(options, file)
		return err
	}
}

// upkeepEveryCommit brings checkpoints, merging and trimming into each write.
var upkeepEveryCommit = lakeweir.WriteOptions{Definition: lakeweir.Definition{PartitionBy: "p", Properties: map[string]string{
	"delta.checkpointInterval": "1", "commit.manifest.min-count-to-merge": "2", "write.metadata.previous-versions-max": "1",
}}}

func TestCreateSurvivesAFaultAtEveryStep(t *testing.T) {
	lake.AlsoBoth(t, lake.Kinds, func(l *lake.Lake) {
		write := loadWithToken(l, upkeepEveryCommit, "id,p", "1,a", "2,b")
		tryEveryFault(l, crashCase{write: write, after: []string{"1,a", "2,b"}})
	})
}

func TestAppendSurvivesAFaultAtEveryStep(t *testing.T) {
	lake.AlsoBoth(t, lake.Kinds, func(l *lake.Lake) {
		l.Load(upkeepEveryCommit, "id,p", "1,a")
		l.Append("id,p", "2,a")
		write := loadWithToken(l, lakeweir.WriteOptions{}, "id,p", "3,a", "4,b")
		tryEveryFault(l, crashCase{write, []string{"1,a", "2,a"}, []string{"1,a", "2,a", "3,a", "4,b"}})
	})
}

func TestOverwriteSurvivesAFaultAtEveryStep(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(upkeepEveryCommit, "id,p", "1,a", "2,b")
		write := loadWithToken(l, lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, "id,p", "3,a")
		tryEveryFault(l, crashCase{write, []string{"1,a", "2,b"}, []string{"3,a"}})
	})
}

func TestAScanThatMeetsAFaultSaysSo(t *testing.T) {
	lake.Each(t, func(start *lake.Lake) {
		start.Append("id", "1")
		start.Append("id", "2")
		scan := func(l *lake.Lake) ([]string, error) {
			snapshot, err := l.Open().Snapshot(l.Context())
			if err != nil {
				return nil, err
			}
			rows, err := snapshot.Scan(l.Context(), lakeweir.ScanOptions{})
			if err != nil {
				return nil, err
			}
			return lake.Lines(rows)
		}
		clean := start.Clone()
		want, err := scan(clean)
		start.Check(err)
		for step := 1; step <= clean.Store.Steps(); step++ {
			l := start.Clone()
			l.Store.Inject(step, storetest.Fail)
			if got, err := scan(l); err == nil && !slices.Equal(got, want) {
				l.Errorf("after a fault at step %d the scan gave %q and no error", step, got)
			}
		}
	})
}

func tryEveryFault(start *lake.Lake, c crashCase) {
	clean := start.Clone()
	start.Check(c.write(clean))
	for step := 1; step <= clean.Store.Steps(); step++ {
		op := clean.Store.Trace()[step-1]
		if start.Kind.Format == lakeweir.Both && !concernsBoth(clean.Store.Trace()[:step]) {
			continue
		}
		for _, fault := range faultsFor(op.Kind) {
			l := start.Clone()
			l.Store.Inject(step, fault)
			err := c.write(l)
			what := fmt.Sprintf("%s at step %d (%v), returning %v", fault, step, op, err)
			l.Store.Heal()
			l.Store.Deliver()
			for _, survival := range []storetest.Survival{storetest.KeepAll, storetest.KeepNames, storetest.KeepSynced} {
				restarted := l.Clone()
				restarted.Store.Restart(survival)
				c.checkDerived(restarted, err == nil && survival == storetest.KeepAll, what)
				c.checkAfter(restarted, err, fmt.Sprintf("%s, then restarting with %v", what, survival))
			}
		}
	}
}

// concernsBoth reports whether the last of some steps is the commit, or a write that follows
// it. The earlier ones are tried on each format alone. It takes some of the reads too.
func concernsBoth(steps []storetest.Op) bool {
	committed := slices.ContainsFunc(steps, func(op storetest.Op) bool { return op.Kind == storetest.PutIfAbsent })
	return committed && (!steps[len(steps)-1].Kind.Reads() || len(steps)%10 == 0)
}

// faultsFor leaves out the faults that, at such a step, are only another way to fail.
func faultsFor(kind storetest.Kind) []storetest.Fault {
	switch {
	case kind == storetest.Put || kind == storetest.PutIfAbsent:
		return storetest.Faults()
	case kind.Reads():
		return []storetest.Fault{storetest.Fail, storetest.Crash}
	default:
		return []storetest.Fault{storetest.Fail, storetest.Crash, storetest.LoseReply, storetest.NoSpace}
	}
}

func (c crashCase) checkAfter(l *lake.Lake, outcome error, what string) {
	rows, err := rowsIfAny(l)
	c.checkDerived(l, slices.Equal(rows, c.after), what+", and opening the table")
	isOld, isNew := slices.Equal(rows, c.before), slices.Equal(rows, c.after)
	switch {
	case err != nil || !isOld && !isNew:
		l.Fatalf("%s: the table is not whole: %q, %v", what, rows, err)
	case outcome == nil && !isNew:
		l.Fatalf("%s: an acknowledged commit was lost", what)
	case errors.Is(outcome, lakeweir.ErrPartlyDone) && l.Kind.Format == lakeweir.Both && isNew:
	case outcome != nil && !errors.Is(outcome, lakeweir.ErrUnknownOutcome) && !isOld:
		l.Fatalf("%s: a write that failed was committed", what)
	}
	if err := c.write(l); err != nil {
		l.Fatalf("%s: the retry failed: %v", what, err)
	}
	l.Store.Restart(storetest.KeepSynced)
	if rows, err := rowsIfAny(l); err != nil || !slices.Equal(rows, c.after) {
		l.Fatalf("%s: the retry left %q, %v", what, rows, err)
	}
	c.checkDerived(l, true, what+", and a retry")
}

// checkDerived wants a whole version on the derived side, if there is one.
func (c crashCase) checkDerived(l *lake.Lake, current bool, what string) {
	if l.Kind.Format != lakeweir.Both {
		return
	}
	if rows := l.DerivedRows(""); !slices.Equal(rows, c.after) && (current || !slices.Equal(rows, c.before)) {
		l.Fatalf("%s: the derived side has %q", what, rows)
	}
}

func rowsIfAny(l *lake.Lake) ([]string, error) { return lake.TryRows(l.Context(), l.Open(), "") }
