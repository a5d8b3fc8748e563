package test

import (
	"fmt"
	"maps"

	"github.com/lakeweir/lakeweir"
)

// modelVersion is the model as it was at a version of the table.
type modelVersion struct {
	number int64
	rows   modelRows
	buried map[int]int
}

func (m *model) remember() {
	if len(m.rows) == 0 {
		return
	}
	if len(m.versions) == 0 {
		_, err := m.Open().Tag(m.Context(), "first", nil)
		m.Check(err)
	}
	m.versions = append(m.versions, modelVersion{m.Snapshot().Version(), maps.Clone(m.rows), maps.Clone(m.buried)})
}

func (m *model) restore() action {
	if len(m.versions) == 0 {
		return m.upsert()
	}
	to := m.versions[m.IntN(len(m.versions))]
	return action{
		name: fmt.Sprint("restore ", to.number),
		run: func(t *lakeweir.Table) (lakeweir.Result, error) {
			return t.Restore(m.Context(), m.At(to.number), lakeweir.RestoreOptions{})
		},
		apply: func(rows modelRows) error {
			clear(rows)
			maps.Copy(rows, to.rows)
			m.buried = maps.Clone(to.buried)
			return nil
		},
	}
}

// publish makes its writes on a branch at once, so that only the publishing meets a rival.
func (m *model) publish() action {
	if m.Leader() == lakeweir.Delta {
		return m.restore()
	}
	m.Store.Before(nil)
	name, before, after := fmt.Sprint("branch-", m.values), maps.Clone(m.rows), maps.Clone(m.rows)
	_, err := m.Open().Branch(m.Context(), name, nil)
	m.Check(err)
	events, deletion := m.events(3, true), m.deleteKeys()
	for _, run := range []func(*lakeweir.Table) (lakeweir.Result, error){m.load(lakeweir.WriteOptions{DeleteColumn: "gone"}, events), deletion.run} {
		_, err := run(m.Open().OnBranch(name))
		m.Check(err)
	}
	after.upsert(events, false)
	m.Check(deletion.apply(after))
	return action{
		name: fmt.Sprint("publish upsert ", events, " and ", deletion.name), mayConflict: true,
		run: func(t *lakeweir.Table) (lakeweir.Result, error) {
			return t.Publish(m.Context(), name, lakeweir.PublishOptions{})
		},
		apply: func(rows modelRows) error {
			for id := range modelKeys {
				if row, kept := after[id]; kept && row != before[id] {
					rows[id] = row
				} else if _, had := before[id]; had && !kept {
					delete(rows, id)
				}
			}
			return nil
		},
	}
}
