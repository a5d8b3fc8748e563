package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// planner turns the events of a call into steps.
type planner struct {
	*buffer
	steps   []*step
	receipt Receipt
	// What the steps so far will make of the buffer: whether each
	// transaction that they touch is open, the position, and the keys.
	opens   map[string]bool
	at      position
	newKeys keyMemory
}

// plan changes nothing. checked holds the changes of each event that has any.
func (b *buffer) plan(events []Event, checked []*changes) (*planner, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := &planner{buffer: b, opens: map[string]bool{}, at: b.accepted}
	for i := range events {
		err := p.planEvent(&events[i], checked[i])
		if errors.Is(err, ErrMixedPositions) {
			return nil, err
		}
		if err != nil {
			return nil, &EventError{i, err}
		}
	}
	p.receipt.Committed = p.at.lsn
	return p, nil
}

func (p *planner) isOpen(name string) bool {
	if isOpen, touched := p.opens[name]; touched {
		return isOpen
	}
	return p.open[name] != nil
}

// add plans a step, which opens its transaction unless it ends it.
func (p *planner) add(next *step) {
	p.steps, p.opens[next.Txn] = append(p.steps, next), next.Action != commitAction && next.Action != abortAction
}

func (p *planner) planEvent(e *Event, checked *changes) error {
	switch e.Op {
	case Commit:
		return p.planCommit(e)
	case Abort:
		p.planAbort(e.Txn)
	case Join:
		if e.From == e.Txn || !p.isOpen(e.From) {
			return fmt.Errorf("no other transaction %q is open", e.From)
		}
		p.add(&step{Action: joinAction, Txn: e.Txn, From: e.From})
		p.opens[e.From] = false
	case Truncate:
		p.add(&step{Action: truncateAction, Txn: e.Txn})
	default:
		if checked != nil {
			p.add(&step{Action: writeAction, Txn: e.Txn, parts: []*changes{checked}})
		}
	}
	return nil
}

func (p *planner) planAbort(name string) {
	if p.isOpen(name) {
		p.add(&step{Action: abortAction, Txn: name})
	}
}

func (p *planner) planCommit(e *Event) error {
	if p.at.lsn > 0 && p.at.assigned != e.Assign {
		return ErrMixedPositions
	}
	next := &step{Action: commitAction, Txn: e.Txn, LSN: e.LSN, Assigned: e.Assign, Key: digest(e.Key), payload: e.Payload}
	if e.Assign {
		// A key is remembered with a position above 0.
		next.LSN = max(p.keys.find(next.Key), p.newKeys.find(next.Key))
		last := max(p.at.lsn, p.undone)
		if next.LSN == 0 && last < math.MaxInt64 {
			next.LSN = last + 1
		}
	}
	if p.options.App != "" && next.LSN > p.at.lsn {
		// Its numbers only count commits. One used twice would hide a restore to the other version.
		next.LSN = max(next.LSN, p.undone+1)
	}
	p.receipt.LSN = next.LSN
	if next.LSN <= p.at.lsn {
		p.receipt.Skipped++
		p.planAbort(e.Txn)
		return nil
	}
	if !p.isOpen(e.Txn) && e.Txn != "" {
		return fmt.Errorf("no transaction %q is open; send its events, all of them, before its commit", e.Txn)
	}
	if next.Key != nil {
		p.newKeys.remember(next.Key, next.LSN)
	}
	p.add(next)
	p.at = next.position()
	p.absorbCommit()
	return nil
}

// absorbCommit drops the commit of an unnamed transaction that the one just planned
// directly follows. Nobody could see the state between them.
func (p *planner) absorbCommit() {
	last := len(p.steps) - 1
	before := last - 1
	for before >= 0 && p.steps[before].Txn == "" && p.steps[before].Action == writeAction {
		before--
	}
	if before < 0 || p.steps[last].Txn != "" {
		return
	}
	if earlier := p.steps[before]; earlier.Action == commitAction && earlier.Txn == "" && earlier.Key == nil {
		p.steps = slices.Delete(p.steps, before, before+1)
	}
}

// maxJoinedRows bounds what dictionaries can add to the size of joined events.
const maxJoinedRows = 8192

// putSteps copies the changes of planned steps, joining small ones and cutting large ones.
func (s *shelf) putSteps(sh *shape, planned []*step) (steps []*step, err error) {
	for _, next := range joinWrites(planned, s.chunkSize()) {
		if next.Action != writeAction {
			steps = append(steps, next)
			continue
		}
		err := s.putAll(sh, next.parts, func(made *chunk) {
			steps = append(steps, &step{Action: writeAction, Txn: next.Txn, chunk: made})
		})
		if err != nil {
			return steps, err
		}
	}
	return steps, nil
}

// freeSteps frees the chunks that no buffer has taken over.
func (s *shelf) freeSteps(steps []*step) {
	for _, unapplied := range steps {
		if unapplied.chunk != nil {
			s.free(unapplied.chunk)
		}
	}
}

func joinWrites(steps []*step, limit int64) (joined []*step) {
	var size int64
	var rows int
	for _, next := range steps {
		if next.Action != writeAction {
			joined = append(joined, next)
			continue
		}
		part := next.parts[0]
		size, rows = size+part.size(), rows+part.len()
		if n := len(joined); n > 0 && joined[n-1].Action == writeAction && joined[n-1].Txn == next.Txn &&
			size <= limit && rows <= maxJoinedRows {
			joined[n-1].parts = append(joined[n-1].parts, part)
		} else {
			joined, size, rows = append(joined, next), part.size(), part.len()
		}
	}
	return joined
}
