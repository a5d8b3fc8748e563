package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// plan turns the events into steps. It changes nothing.
func (c *call) plan() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.shape.sameKey(c.Stream.shape) {
		return errStale
	}
	c.at = c.accepted
	for i := range c.events {
		err := c.planEvent(&c.events[i], c.checked[i])
		if errors.Is(err, ErrMixedPositions) {
			return err
		}
		if err != nil {
			return &EventError{i, err}
		}
	}
	c.receipt.Committed = c.at.lsn
	return nil
}

func (c *call) countOf(name string) int64 {
	if count, touched := c.counts[name]; touched {
		return count
	}
	if t := c.open[name]; t != nil {
		return t.count
	}
	return -1
}

func (c *call) planEvent(e *Event, checked *changes) error {
	count := c.countOf(e.Txn)
	switch e.Op {
	case Commit:
		return c.planCommit(e, count >= 0)
	case Abort:
		c.planAbort(e.Txn, count >= 0)
	case Rollback:
		if e.To < 0 || e.To > max(count, 0) {
			return fmt.Errorf("transaction %q has %d changes, and cannot keep %d", e.Txn, max(count, 0), e.To)
		}
		c.steps, c.counts[e.Txn] = append(c.steps, &step{Action: rollbackAction, Txn: e.Txn, To: e.To}), e.To
	case Truncate:
		c.steps, c.counts[e.Txn] = append(c.steps, &step{Action: truncateAction, Txn: e.Txn}), max(count, 0)+1
	default:
		if checked != nil {
			c.steps = append(c.steps, &step{Action: writeAction, Txn: e.Txn, parts: []*changes{checked}})
			c.counts[e.Txn] = max(count, 0) + int64(checked.len())
		}
	}
	return nil
}

func (c *call) planAbort(name string, isOpen bool) {
	if isOpen {
		c.steps = append(c.steps, &step{Action: abortAction, Txn: name})
	}
	c.counts[name] = -1
}

func (c *call) planCommit(e *Event, isOpen bool) error {
	if c.at.lsn > 0 && c.at.assigned != e.Assign {
		return ErrMixedPositions
	}
	next := &step{Action: commitAction, Txn: e.Txn, LSN: e.LSN, Assigned: e.Assign, Key: digest(e.Key)}
	if e.Assign {
		// A key is remembered with a position above 0.
		if next.LSN = max(c.keys.find(next.Key), c.newKeys.find(next.Key)); next.LSN == 0 && c.at.lsn < math.MaxInt64 {
			next.LSN = c.at.lsn + 1
		}
	}
	if c.receipt.LSN = next.LSN; next.LSN <= c.at.lsn {
		c.receipt.Skipped++
		c.planAbort(e.Txn, isOpen)
		return nil
	}
	if !isOpen && e.Txn != "" {
		return fmt.Errorf("no transaction %q is open; send its events, all of them, before its commit", e.Txn)
	}
	if next.Key != nil {
		c.newKeys.remember(next.Key, next.LSN)
	}
	c.steps, c.counts[e.Txn], c.at = append(c.steps, next), -1, position{next.LSN, next.Assigned}
	c.absorbCommit()
	return nil
}

// absorbCommit drops the commit of an unnamed transaction that the one just planned
// directly follows. Nobody could see the state between them.
func (c *call) absorbCommit() {
	last := len(c.steps) - 1
	before := last - 1
	for before >= 0 && c.steps[before].Txn == "" && c.steps[before].Action == writeAction {
		before--
	}
	if before < 0 || c.steps[last].Txn != "" {
		return
	}
	if earlier := c.steps[before]; earlier.Action == commitAction && earlier.Txn == "" && earlier.Key == nil {
		c.steps = slices.Delete(c.steps, before, before+1)
	}
}

// maxJoinedRows bounds what dictionaries can add to the size of joined events.
const maxJoinedRows = 8192

// makeChunks copies the changes of the steps, joining small ones and cutting large ones.
func (c *call) makeChunks() error {
	planned := joinWrites(c.steps, c.shelf.chunkSize())
	c.steps = nil
	for _, next := range planned {
		if next.Action != writeAction {
			c.steps = append(c.steps, next)
			continue
		}
		err := c.shelf.putAll(c.shape, next.parts, func(made *chunk) {
			c.steps = append(c.steps, &step{Action: writeAction, Txn: next.Txn, chunk: made})
		})
		if err != nil {
			return err
		}
	}
	return nil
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
