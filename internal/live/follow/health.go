package follow

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lakeweir/lakeweir/internal/live/httpapi"
)

// AllTables is the log of a source that has one for all. Any other is named as its table is.
const AllTables = ""

// Health knows how far behind its source each table is. It is safe for concurrent use.
type Health struct {
	mu        sync.Mutex
	down      bool
	heldBytes int64
	logs      map[string]*lag
	tables    map[string]standing
}

// lag is how far the streams have come in one log.
type lag struct {
	// current is the latest time as of which they are known to have all of it.
	// sightings are later times, with where the log then ended.
	current   time.Time
	sightings []sighting
	end, at   int64
}

type sighting struct {
	time time.Time
	end  int64
}

// standing is zero for a table that is being fed.
type standing struct {
	paused time.Time
	fault  error
}

func newHealth() *Health {
	return &Health{logs: map[string]*lag{AllTables: {current: time.Now()}}, tables: map[string]standing{}}
}

func (h *Health) lagIn(log string) *lag {
	if h.logs[log] == nil {
		h.logs[log] = &lag{current: time.Now()}
	}
	return h.logs[log]
}

// CutOff lasts until the next Observe.
func (h *Health) CutOff() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.down = true
	for _, l := range h.logs {
		l.sightings = nil
	}
}

// Hold notes how much log the source keeps for us.
func (h *Health) Hold(bytes int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.heldBytes = bytes
}

// Observe notes where a log ended at a time.
func (h *Health) Observe(log string, at time.Time, end int64) {
	const maxSightings = 4096
	h.mu.Lock()
	defer h.mu.Unlock()
	l := h.lagIn(log)
	h.down, l.end = false, end
	l.sightings = append(l.sightings[:min(len(l.sightings), maxSightings)], sighting{at, end})
}

// Reach notes a position up to which the streams have all of a log.
func (h *Health) Reach(log string, position int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := h.lagIn(log)
	l.at = position
	for len(l.sightings) > 0 && l.sightings[0].end <= position {
		l.current, l.sightings = l.sightings[0].time, l.sightings[1:]
	}
}

// Join is for a table that is being fed.
func (h *Health) Join(folder string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tables[folder] = standing{}
}

// Pause is for a table that waits for its copy or, with a fault, is left out.
func (h *Health) Pause(folder string, fault error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tables[folder] = standing{cmp.Or(h.tables[folder].paused, h.logs[AllTables].current), fault}
}

// Forget is for a table that is no longer to be followed.
func (h *Health) Forget(folder string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.tables, folder)
}

// absence returns why a table has no current rows to read, as a predicate of its name.
func (h *Health) absence(folder string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	s, known := h.tables[folder]
	switch {
	case s.fault != nil:
		return fmt.Errorf("is left out: %w", s.fault)
	case !known:
		return errors.New("is not being followed at the moment; see the log")
	case !s.paused.IsZero():
		return errors.New("is being copied; try again later")
	default:
		return nil
	}
}

// Status is that of an httpapi.Source.
func (h *Health) Status() httpapi.SourceStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	status := httpapi.SourceStatus{CutOff: h.down, HeldBytes: h.heldBytes, Tables: map[string]httpapi.Arrears{}}
	for folder, s := range h.tables {
		arrears := httpapi.Arrears{Since: s.paused, Err: s.fault}
		l := h.logs[folder]
		if l != nil {
			arrears.Records = new(max(l.end-l.at, 0))
		} else {
			l = h.logs[AllTables]
		}
		// Between two looks at the source, having caught up with the first is all that can be known.
		if s.paused.IsZero() && (h.down || time.Since(l.current) >= 2*LookEvery) {
			arrears.Since = l.current
		}
		status.Tables[folder] = arrears
	}
	return status
}
