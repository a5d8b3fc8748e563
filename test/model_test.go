package test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

var modelSeeds = flag.Int("model.seeds", 2, "how many random histories to run on each kind of table")

// Several writers take random steps on a table and on a map. Races are staged, so
// that a seed always gives the same history.
func TestTableEqualsItsModel(t *testing.T) {
	const steps = 30
	kinds := maps.Clone(lake.UpdatingKinds)
	kinds["both-v2"] = lake.BothKinds["both-v2"]
	lake.AlsoBoth(t, kinds, func(empty *lake.Lake) {
		for seed := range uint64(*modelSeeds) {
			m := newModel(empty.Clone(), seed)
			for range steps {
				m.step(0)
				m.check()
			}
		}
	})
}

type modelRow struct{ part, order, value int }

type modelRows map[int]modelRow

type model struct {
	*lake.Lake
	*rand.Rand
	writers [3]*lakeweir.Table
	rows    modelRows
	// buried has the greatest order with which each key was deleted.
	buried  map[int]int
	values  int
	history []string
	// versions are those that a restore can bring back. The first is tagged, and outlives a vacuum.
	versions []modelVersion
}

// action is a step as it runs on the table, and as it changes the map.
type action struct {
	name string
	run  func(*lakeweir.Table) (lakeweir.Result, error)
	// apply returns the error that the table must give, if any.
	apply func(modelRows) error
	// Only a write that replaces rows it has not read may give way to a rival.
	mayConflict bool
}

const modelKeys, modelParts, modelOrders = 24, 3, 6

func newModel(l *lake.Lake, seed uint64) *model {
	m := &model{Lake: l, Rand: rand.New(rand.NewPCG(seed, 0)), rows: modelRows{}, buried: map[int]int{}, history: []string{fmt.Sprint("seed ", seed)}}
	definition := lakeweir.Definition{Key: []string{"id"}, PartitionBy: "part"}
	if seed%2 == 1 {
		definition.SortBy = "value desc"
	}
	l.Create("id int, part int, at int, value int", definition)
	for i := range m.writers {
		m.writers[i] = l.Open()
	}
	return m
}

// step runs an action, before whose commit the next writer may take a step of its own.
func (m *model) step(writer int) {
	choices := []func() action{
		m.upsert, m.upsert, m.upsert, m.upsertInTasks, m.appendRows, m.replace, m.deleteWhere, m.deleteKeys, m.compact,
		m.restore, m.publish,
	}
	if writer == 0 {
		choices = append(choices, m.vacuum, m.erase) // no write may outlast these
	}
	a, raced := choices[m.IntN(len(choices))](), false
	m.Store.Before(nil)
	if a.name != "vacuum" && writer+1 < len(m.writers) && m.IntN(2) == 0 {
		loseRace(m.Lake, func() {
			raced = true
			m.step(writer + 1)
		})
	}
	result, err := a.run(m.writers[writer])
	m.Store.Before(nil)
	m.history = append(m.history, fmt.Sprintf("writer %d: %s: %v", writer, a.name, err))
	if raced && a.mayConflict && errors.Is(err, lakeweir.ErrConflict) {
		return
	}
	before := len(m.rows)
	if want := a.apply(m.rows); !errors.Is(err, want) {
		m.fail("got the error %v, want %v", err, want)
	}
	if growth := int(result.RowsAdded - result.RowsDeleted); growth != len(m.rows)-before {
		m.fail("got %+v, but the table grew by %d", result, len(m.rows)-before)
	}
	if writer > 0 {
		m.check()
	}
}

func (m *model) check() {
	var want []string
	for id, row := range m.rows {
		want = append(want, row.line(id))
	}
	slices.Sort(want)
	if got := m.Rows(""); !slices.Equal(got, want) {
		m.fail("\n got %q\nwant %q", got, want)
	}
	if m.WantSound(); m.Failed() {
		m.fail("the table is not sound")
	}
	m.remember()
}

func (m *model) fail(format string, args ...any) {
	for _, line := range m.history {
		m.Log(line)
	}
	m.Fatalf(format, args...)
}

func (r modelRow) line(id int) string {
	return fmt.Sprintf("%d,%d,%d,%d", id, r.part, r.order, r.value)
}

// event is a row of input.
type event struct {
	id int
	modelRow
	deletes bool
}

func (m *model) events(most int, deletes bool) []event {
	events := make([]event, 1+m.IntN(most))
	for i := range events {
		m.values++
		events[i] = event{m.IntN(modelKeys), modelRow{m.IntN(modelParts), m.IntN(modelOrders), m.values}, deletes && m.IntN(4) == 0}
	}
	return events
}

func (m *model) file(events []event, marked bool) []string {
	lines := []string{"id,part,at,value"}
	if marked {
		lines[0] += ",gone"
	}
	for _, e := range events {
		if lines = append(lines, e.line(e.id)); marked {
			lines[len(lines)-1] += fmt.Sprint(",", e.deletes)
		}
	}
	return []string{m.CSV(lines...)}
}

func (m *model) load(options lakeweir.WriteOptions, events []event) func(*lakeweir.Table) (lakeweir.Result, error) {
	files := m.file(events, options.DeleteColumn != "")
	return func(t *lakeweir.Table) (lakeweir.Result, error) {
		return t.Load(m.Context(), files, lakeweir.LoadOptions{WriteOptions: options})
	}
}

func (rows modelRows) upsert(events []event, ordered bool) {
	best := map[int]event{}
	for _, e := range events {
		if other, seen := best[e.id]; !seen || !ordered || e.order >= other.order {
			best[e.id] = e
		}
	}
	for id, e := range best {
		switch old, found := rows[id]; {
		case found && ordered && old.order > e.order:
		case e.deletes:
			delete(rows, id)
		default:
			rows[id] = e.modelRow
		}
	}
}

func (m *model) upsert() action {
	a, _, _ := m.newUpsert()
	return a
}

func (m *model) newUpsert() (action, lakeweir.WriteOptions, []event) {
	events, options := m.events(14, true), lakeweir.WriteOptions{DeleteColumn: "gone"}
	if m.IntN(2) == 0 {
		options.OrderColumn = "at"
	}
	return action{
		name: fmt.Sprint("upsert ", options.OrderColumn, events), run: m.load(options, events),
		apply: func(rows modelRows) error {
			if options.OrderColumn == "" {
				rows.upsert(events, false)
				return nil
			}
			rows.upsert(slices.DeleteFunc(slices.Clone(events), func(e event) bool {
				_, stored := rows[e.id]
				return !stored && e.order < m.buried[e.id]
			}), true)
			for _, e := range events {
				if e.deletes {
					m.buried[e.id] = max(m.buried[e.id], e.order)
				}
			}
			return nil
		},
	}, options, events
}

func (m *model) upsertInTasks() action {
	a, options, events := m.newUpsert()
	a.name += " in tasks"
	a.run = func(t *lakeweir.Table) (lakeweir.Result, error) {
		txn, err := t.Begin(m.Context(), options)
		m.Check(err)
		var messages []*lakeweir.CommitMessage
		for part := range slices.Chunk(events, 5) {
			message, err := txn.State().Load(m.Context(), len(messages), m.file(part, true), lakeweir.InputOptions{})
			m.Check(err)
			messages = append(messages, sent(m.Lake, message))
		}
		slices.Reverse(messages)
		return txn.Commit(m.Context(), messages...)
	}
	return a
}

func (m *model) appendRows() action {
	events := m.events(3, false)
	return action{
		name: fmt.Sprint("append ", events), run: m.load(lakeweir.WriteOptions{Mode: lakeweir.Append}, events),
		apply: func(rows modelRows) error {
			grown := maps.Clone(rows)
			if grown.upsert(events, false); len(grown) != len(rows)+len(events) {
				return lakeweir.ErrDuplicateKey
			}
			maps.Copy(rows, grown)
			return nil
		},
	}
}

func (m *model) replace() action {
	mode, events := lakeweir.ReplacePartitions, m.events(3, false)
	if m.IntN(3) == 0 {
		mode, events = lakeweir.Overwrite, m.events(20, false)
	}
	return action{
		name: fmt.Sprint(mode, events), run: m.load(lakeweir.WriteOptions{Mode: mode}, events), mayConflict: true,
		apply: func(rows modelRows) error {
			maps.DeleteFunc(rows, func(_ int, row modelRow) bool {
				return mode == lakeweir.Overwrite || slices.ContainsFunc(events, func(e event) bool { return e.part == row.part })
			})
			if mode == lakeweir.Overwrite {
				clear(m.buried)
			}
			rows.upsert(events, false)
			return nil
		},
	}
}

func (m *model) deleteWhere() action {
	part, below, order := m.IntN(2*modelParts), m.IntN(modelKeys), m.IntN(modelOrders)
	where := fmt.Sprintf("part = %d or id < %d and \"at\" = %d", part, below, order)
	return action{
		name: "delete where " + where,
		run: func(t *lakeweir.Table) (lakeweir.Result, error) {
			return t.Delete(m.Context(), where, lakeweir.DeleteOptions{})
		},
		apply: func(rows modelRows) error {
			maps.DeleteFunc(rows, func(id int, row modelRow) bool { return row.part == part || id < below && row.order == order })
			return nil
		},
	}
}

func (m *model) deleteKeys() action {
	events := m.events(5, false)
	files := m.file(events, false)
	return action{
		name: fmt.Sprint("delete keys ", events),
		run: func(t *lakeweir.Table) (lakeweir.Result, error) {
			return t.DeleteKeysIn(m.Context(), files, lakeweir.InputOptions{}, lakeweir.DeleteOptions{})
		},
		apply: func(rows modelRows) error {
			for _, e := range events {
				delete(rows, e.id)
			}
			return nil
		},
	}
}

// upkeep is an action that changes no row.
func upkeep(name string, run func(*lakeweir.Table) error) action {
	return action{
		name:  name,
		run:   func(t *lakeweir.Table) (lakeweir.Result, error) { return lakeweir.Result{}, run(t) },
		apply: func(modelRows) error { return nil },
	}
}

func (m *model) compact() action {
	options := lakeweir.CompactOptions{All: m.IntN(2) == 0}
	return upkeep("compact", func(t *lakeweir.Table) error {
		_, err := t.Compact(m.Context(), options)
		return err
	})
}

func (m *model) vacuum() action {
	return upkeep("vacuum", func(t *lakeweir.Table) error {
		m.versions = m.versions[:min(len(m.versions), 1)]
		_, err := t.Vacuum(m.Context(), keepNothing)
		return err
	})
}
