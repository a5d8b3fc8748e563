package test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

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

// erase takes a key's row from every version. It deletes the tags and branches that it is told of.
func (m *model) erase() action {
	id := m.IntN(modelKeys)
	run := func(t *lakeweir.Table) (result lakeweir.Result, err error) {
		for {
			done, err := t.Erase(m.Context(), fmt.Sprint("id = ", id), atOnce)
			result.RowsDeleted += done.RowsErased
			if !errors.Is(err, lakeweir.ErrStillHeld) {
				return result, err
			}
			for _, holder := range done.Holders {
				kind, name, _ := strings.Cut(holder.Name, " ")
				remove := map[string]func(context.Context, string, lakeweir.DeleteRefOptions) (lakeweir.Ref, error){
					"tag": t.DeleteTag, "branch": t.DeleteBranch,
				}[kind]
				if remove == nil {
					return result, err
				}
				_, err := remove(m.Context(), name, lakeweir.DeleteRefOptions{})
				m.Check(err)
			}
		}
	}
	return action{name: fmt.Sprint("erase ", id), run: run, apply: func(rows modelRows) error {
		delete(rows, id)
		delete(m.buried, id)
		for _, version := range m.versions {
			_, had := version.rows[id]
			if _, err := rowsOfVersion(m.Lake, version.number); had && err == nil {
				m.fail("version %d still has the row", version.number)
			}
		}
		m.versions = nil
		_, err := m.Open().DeleteTag(m.Context(), "first", lakeweir.DeleteRefOptions{})
		if errors.Is(err, lakeweir.ErrNoRef) {
			return nil
		}
		return err
	}}
}
