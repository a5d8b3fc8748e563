package follow

import (
	"io"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/reject"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Rejects counts the bad rows of all tables. It is safe for concurrent use.
type Rejects struct {
	Budget *budget.Budget
	// Limit is 0 for none.
	Limit int64

	mu        sync.Mutex
	delivered int64
}

// Of returns how many rows of a table have been delivered.
func (r *Rejects) Of(table *Slot) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return table.rejected
}

// Pending holds bad rows until the good ones around them are about to be committed.
type Pending struct {
	rejects *Rejects
	log     *reject.Log
	waiting map[*Slot]int64
}

// Begin returns an empty Pending.
func (r *Rejects) Begin() *Pending { return &Pending{rejects: r} }

// Add may be called concurrently.
func (p *Pending) Add(table *Slot, bad *source.RowError) error {
	r := p.rejects
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.log == nil {
		p.log, p.waiting = reject.NewLog(r.Budget, 0), map[*Slot]int64{}
	}
	if r.Limit > 0 && r.delivered+p.log.Count() >= r.Limit {
		return option.Errorf("more than %d rows were rejected (raise {max-rejects} to go on); the next is of %s, column %q: %w",
			r.Limit, bad.File, bad.Column, bad.Err)
	}
	p.waiting[table]++
	return p.log.Add(bad)
}

// Deliver makes the waiting rows durable. Nothing may be added meanwhile.
func (p *Pending) Deliver(out io.Writer) error {
	if p.log == nil {
		return nil
	}
	defer p.Forget()
	r := p.rejects
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := p.log.Deliver(out); err != nil {
		return err
	}
	for table, rows := range p.waiting {
		table.rejected += rows
		r.delivered += rows
		table.Log.Warn("rows were rejected", "rows", rows)
	}
	return nil
}

// Forget drops the waiting rows, which the source will send again.
func (p *Pending) Forget() {
	if p.log != nil {
		p.log.Close()
		p.log = nil
	}
}
