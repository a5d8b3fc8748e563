package budget

import "sync"

// Room is the part of a budget that threads share for what they cannot choose the size of,
// such as a file's pages. When it is full, only the one that holds most may take more, and
// the others wait. So no occupant may wait for another.
type Room struct {
	budget *Budget

	mu        sync.Mutex
	freed     sync.Cond
	occupants map[*Occupant]bool
	held      int64
}

// NewRoom returns a room that reserves at most three quarters of what can be reserved.
func (b *Budget) NewRoom() *Room {
	r := &Room{budget: b, occupants: map[*Occupant]bool{}}
	r.freed.L = &r.mu
	return r
}

func (r *Room) size() int64 { return r.budget.Reservable() / 4 * 3 }

// Occupant is one thread's stay in a Room. The nil one never waits.
type Occupant struct {
	room *Room
	held int64
}

// Enter returns nil for a nil Room.
func (r *Room) Enter() *Occupant {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	o := &Occupant{room: r}
	r.occupants[o] = true
	return o
}

// Hold waits until the occupant may hold n bytes in all.
func (o *Occupant) Hold(n int64) {
	if o == nil {
		return
	}
	r := o.room
	r.mu.Lock()
	defer r.mu.Unlock()
	for n > o.held && r.held-o.held+n > r.size() && !o.holdsMost() {
		r.freed.Wait()
	}
	if n < o.held {
		r.freed.Broadcast()
	}
	all := r.held - o.held + n
	r.budget.Reserve(min(all, r.size()) - min(r.held, r.size()))
	r.held, o.held = all, n
}

func (o *Occupant) holdsMost() bool {
	for other := range o.room.occupants {
		if other.held > o.held {
			return false
		}
	}
	return true
}

// Leave gives up all that the occupant holds.
func (o *Occupant) Leave() {
	if o == nil {
		return
	}
	o.Hold(0)
	o.room.mu.Lock()
	defer o.room.mu.Unlock()
	delete(o.room.occupants, o)
}
