package encode

import (
	"sync"
	"unsafe"

	"github.com/lakeweir/lakeweir/internal/base/budget"
)

// slack is the spare capacity after a buffer's content. It lets kernels load
// and store whole words at the end.
const slack = 64

// buffer is a growing slice of recycled memory.
type buffer []byte

// reserve makes room for n more bytes and the slack.
func (b *buffer) reserve(n int) {
	if need := len(*b) + n + slack; need > cap(*b) {
		grown := budget.Bytes(max(need, cap(*b)+cap(*b)/2))[:len(*b)]
		copy(grown, *b)
		budget.Free(*b)
		*b = grown
	}
}

// extend adds n bytes of arbitrary content, and returns them.
func (b *buffer) extend(n int) []byte {
	b.reserve(n)
	*b = (*b)[:len(*b)+n]
	return (*b)[len(*b)-n:]
}

func (b *buffer) add(content []byte) { copy(b.extend(len(content)), content) }

// zeroed replaces the content with n zero bytes.
func (b *buffer) zeroed(n int) {
	*b = (*b)[:0]
	clear(b.extend(n))
}

func (b *buffer) free() {
	budget.Free(*b)
	*b = nil
}

// view returns the same memory as numbers.
func view[T any](b []byte) []T {
	if len(b) < sizeOf[T]() {
		return []T{} // A pointer to a T there might reach beyond the allocation.
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/sizeOf[T]())
}

// bytesOf undoes view.
func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*sizeOf[T]())
}

// unchecked returns the T at some offset in b. The caller knows that it lies
// within cap(b).
func unchecked[T any](b []byte, offset uint) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), offset))
}

func sizeOf[T any]() int {
	var element T
	return int(unsafe.Sizeof(element))
}

// blocks holds finished pages. It grows without moving them.
type blocks struct {
	list       [][]byte
	size, held int
}

func (b *blocks) add(content []byte) {
	const largestBlock = 256 << 10
	b.size += len(content)
	for len(content) > 0 {
		if last := len(b.list) - 1; last < 0 || len(b.list[last]) == cap(b.list[last]) {
			block := budget.Bytes(min(max(len(content), b.held/4), largestBlock))
			b.list, b.held = append(b.list, block[:0]), b.held+cap(block)
		}
		block := &b.list[len(b.list)-1]
		n := min(len(content), cap(*block)-len(*block))
		*block, content = append(*block, content[:n]...), content[n:]
	}
}

func (b *blocks) free() {
	for _, block := range b.list {
		budget.Free(block)
	}
	*b = blocks{}
}

// scratch is the working memory of one call to a writer.
type scratch struct {
	stack  []byte // see take
	used   int
	values buffer // plain values on their way to a dictionary or to bounds
	body   buffer // a page before compression
	packed buffer // and after it
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func borrowScratch() *scratch {
	s, _ := scratches.Get().(*scratch)
	return s
}

func (s *scratch) giveBack() {
	const largestKept = 16 << 20
	s.used = 0
	if cap(s.stack)+cap(s.values)+cap(s.body)+cap(s.packed) <= largestKept {
		scratches.Put(s)
	}
}

// take returns n elements of arbitrary content, never nil. They are the
// caller's until s.used is set back.
func take[T any](s *scratch, n int) []T {
	start, size := s.used, n*sizeOf[T]()
	s.used += (size + 8) &^ 7
	if s.used > len(s.stack) {
		s.stack = make([]byte, 2*s.used)
	}
	return view[T](s.stack[start : start+size])
}
