package extsort

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/budget"
)

// shelf keeps the bytes of blocks, in memory while the budget allows and
// otherwise in one file.
type shelf struct {
	budget  *budget.Budget
	spilled atomic.Int64

	open    sync.Once
	file    *budget.SpillFile
	openErr error
}

// place is where a block's bytes are.
type place struct {
	memory []byte
	offset int64
	size   int
}

func (p place) spilled() bool { return p.memory == nil }

func (s *shelf) put(raw []byte) (place, error) {
	// The rest is left to whatever takes the sorted rows, which needs more of a small budget.
	const leastLeft = 12 << 20
	all := s.budget.Reservable()
	if s.budget.Used()+int64(len(raw)) <= max(all*3/4-leastLeft, all/3) {
		kept := budget.Bytes(len(raw))
		copy(kept, raw)
		s.budget.Reserve(int64(cap(kept)))
		return place{memory: kept, size: len(raw)}, nil
	}
	if s.open.Do(func() { s.file, s.openErr = s.budget.Spill() }); s.openErr != nil {
		return place{}, s.openErr
	}
	offset := s.spilled.Add(int64(len(raw))) - int64(len(raw))
	if _, err := s.file.WriteAt(raw, offset); err != nil {
		return place{}, fmt.Errorf("spill to disk: %w; set TMPDIR to a folder with room, or allow more memory", err)
	}
	return place{offset: offset, size: len(raw)}, nil
}

// get returns a block's bytes. The caller frees them if they were spilled.
func (s *shelf) get(p place) ([]byte, error) {
	if !p.spilled() {
		return p.memory, nil
	}
	raw := budget.Bytes(p.size)
	if _, err := s.file.ReadAt(raw, p.offset); err != nil {
		return nil, fmt.Errorf("read spilled rows: %w", err)
	}
	return raw, nil
}

func (s *shelf) discard(blocks []block) {
	for _, b := range blocks {
		s.budget.Release(int64(cap(b.memory)))
		budget.Free(b.memory)
	}
}

func (s *shelf) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
}
