package encode

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Experience is what writers of the same columns have learnt about compressing them.
// With it they take the quickest method that keeps their files, taken together, about as
// small as the usual one would. The zero value is ready, and safe for concurrent use.
type Experience struct {
	once    sync.Once
	columns []advice
	// saved is how many bytes the pages so far are below what they may have.
	saved atomic.Int64
}

// A method may exceed the size of the usual one by so much: always, and while other pages make up for it.
const tolerated, toleratedOnCredit = 1.02, 1.12

// Trials get rarer, from one in so many pages, while no page is a surprise.
const leastTrialGap, mostTrialGap = 32, 512

// ratios holds the share of a page that each method has left, or 0 if it did not suit.
type ratios [methods]float64

// advice is the experience with one column.
type advice struct {
	*Experience
	mu           sync.Mutex
	known        ratios
	pages, until int // since the last trial, and before the next
	tried        int // the size of that trial's page
}

func (e *Experience) advise(columns []*column) {
	e.once.Do(func() {
		e.columns = make([]advice, len(columns))
		for i := range e.columns {
			e.columns[i].Experience = e
		}
	})
	for i, c := range columns {
		c.codec.advice = &e.columns[i]
	}
}

// next counts a page, and reports whether it is time for a trial.
func (a *advice) next(size int) (known ratios, due bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pages++
	// A short page says little about a long one.
	if size > 3*a.tried {
		a.tried, a.pages, a.until = size, 0, leastTrialGap
		return a.known, true
	}
	// So a trial waits for a page that is not merely the end of a row group.
	if a.pages > a.until && 2*size > a.tried || a.pages > a.until+leastTrialGap {
		a.tried, a.pages, a.until = size, 0, min(8*a.until, mostTrialGap)
		return a.known, true
	}
	return a.known, false
}

func (a *advice) learn(found ratios) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.known = found
}

// wantsLongPages reports whether values repeat at such a distance that no quick search finds them.
func (a *advice) wantsLongPages() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	known := a.known
	return known[byUsualSearch] > 0 && !slices.ContainsFunc(known[:byWideSearch], func(ratio float64) bool {
		return ratio > 0 && ratio <= toleratedOnCredit*known[byUsualSearch]
	})
}

// allows is always true of the usual method.
func (a *advice) allows(known ratios, m method) bool {
	switch {
	case known[byUsualSearch] == 0: // another writer's first trial is under way
		return m >= byQuickSearch
	case a.saved.Load() > 0:
		return known[m] > 0 && known[m] <= toleratedOnCredit*known[byUsualSearch]
	default:
		return known[m] > 0 && known[m] <= tolerated*known[byUsualSearch]
	}
}

// record notes what a method made of a page. A surprise brings the next trial forward.
func (a *advice) record(known ratios, m method, raw, stored int) {
	const surprise = 1.25
	if known[m] == 0 {
		return
	}
	usual := float64(stored) * known[byUsualSearch] / known[m]
	a.saved.Add(int64(tolerated*usual) - int64(stored))
	if change := float64(stored) / float64(raw) / known[m]; change > surprise || change < 1/surprise {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.until = max(a.until/2, leastTrialGap)
	}
}
