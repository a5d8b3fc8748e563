package stream

import (
	"slices"
	"sync/atomic"
	"time"
)

// transaction is changes in order: of an open transaction, or of a generation.
type transaction struct {
	chunks      []*chunk
	count, size int64
	// segment is the first of the log that has any of the changes.
	segment uint64
}

// add joins small chunks of like size, so that many tiny transactions make few
// chunks and each row is copied only a few times.
func (t *transaction) add(shelf *shelf, c *chunk) {
	for len(t.chunks) > 0 && shelf.worthJoining(t.chunks[len(t.chunks)-1], c) {
		c = shelf.join(t.pop(), c)
	}
	t.chunks, t.count, t.size = append(t.chunks, c), t.count+c.count, t.size+c.size
}

func (t *transaction) pop() *chunk {
	last := t.chunks[len(t.chunks)-1]
	t.chunks, t.count, t.size = t.chunks[:len(t.chunks)-1], t.count-last.count, t.size-last.size
	return last
}

// take adds the changes of another transaction.
func (t *transaction) take(shelf *shelf, other *transaction) {
	for _, c := range other.chunks {
		t.add(shelf, c)
	}
	t.segment = min(t.segment, other.segment)
}

// generation is the committed transactions that go into the table together.
type generation struct {
	transaction
	// end is the position of the last transaction, and oldest the time of the first.
	end    position
	oldest time.Time
	// inDoubt is set once a commit of the generation may have landed.
	inDoubt bool

	latest overlay
	// readers counts those who hold the generation, beside the stream.
	readers atomic.Int32
}

func (g *generation) empty() bool { return g.end.lsn == 0 }

func (g *generation) release(shelf *shelf) {
	if g.readers.Add(-1) < 0 {
		shelf.free(g.chunks...)
		shelf.budget.Release(g.latest.reserved)
	}
}

// afterTruncation returns the chunks that count, and whether the table's rows do not.
func afterTruncation(chunks []*chunk) (rest []*chunk, truncated bool) {
	for i, c := range slices.Backward(chunks) {
		if c.truncates {
			return chunks[i+1:], true
		}
	}
	return chunks, false
}

// step is what the log records, and the only way in which a buffer takes events.
type step struct {
	Action   action `json:"action"`
	Txn      string `json:"txn,omitempty"`
	LSN      int64  `json:"lsn,omitempty"`
	Assigned bool   `json:"assigned,omitempty"`
	// Key is the digest of an idempotency key.
	Key  []byte `json:"key,omitempty"`
	From string `json:"from,omitempty"`

	// payload is only ever in a stream without a log.
	payload string
	// parts are checked changes, until they have been made into the chunk.
	parts []*changes
	chunk *chunk
}

func (s *step) position() position { return position{s.LSN, s.Assigned, s.payload} }

type action string

const (
	writeAction    action = "write"
	truncateAction action = "truncate"
	commitAction   action = "commit"
	abortAction    action = "abort"
	joinAction     action = "join"
)
