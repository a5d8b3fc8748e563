package budget

import (
	"math/bits"
	"sync"
	"testing"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Sizes are rounded up to a quarter of a power of two. Smaller and larger
// buffers are left to the collector.
const (
	minPooled = 1 << 10
	maxPooled = 1 << 26
	classes   = 4*26 + 1
	poison    = 0xA5
)

// Smaller buffers do not start a page. Larger ones are often far from filled.
const minPrefaulted, maxPrefaulted = 32<<10 + 1, 2 << 20

var pools [classes]sync.Pool

// Under test, freed buffers are overwritten, so that a use after release shows.
var poisonFreed = testing.Testing()

func sizeClass(n int) (class, size int) {
	shift := bits.Len(uint(n-1)) - 3
	quarters := (n-1)>>shift + 1
	return 4*shift + quarters, quarters << shift
}

// Bytes returns n bytes of arbitrary content. Recycling them spares the page
// faults and clearing that new memory costs. Calling Free is optional.
func Bytes(n int) []byte {
	if n < minPooled || n > maxPooled {
		return make([]byte, n, (n+15)&^15)
	}
	class, size := sizeClass(n)
	if first, ok := pools[class].Get().(*byte); ok {
		return unsafe.Slice(first, size)[:n]
	}
	fresh := make([]byte, n, size)
	if n >= minPrefaulted && n <= maxPrefaulted {
		prefault(fresh)
	}
	return fresh
}

// Free recycles a slice that Bytes returned. Nothing may refer to it afterwards.
func Free(b []byte) {
	b = b[:cap(b)]
	if len(b) > maxPooled {
		giveBack(b)
	}
	if len(b) < minPooled || len(b) > maxPooled {
		return
	}
	if poisonFreed {
		memory.Set(b, poison)
	}
	if class, size := sizeClass(len(b)); size == len(b) {
		pools[class].Put(unsafe.SliceData(b))
	}
}

// Buffer returns an Arrow buffer of n bytes of arbitrary content, which is
// recycled at its last Release.
func Buffer(n int) *memory.Buffer { return Adopt(Bytes(n)) }

// Adopt turns a slice that Bytes returned into an Arrow buffer, which frees it
// at its last Release.
func Adopt(b []byte) *memory.Buffer { return memory.NewBufferWithAllocator(b, recycler{}) }

// recycler frees adopted buffers. They are never resized, so it need not allocate well.
type recycler struct{ *memory.GoAllocator }

func (recycler) Free(b []byte) { Free(b) }
