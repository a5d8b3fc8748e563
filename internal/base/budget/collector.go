package budget

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between collections, garbage may grow to garbagePerPointerByte times the memory
// that the collector has to scan, and always to leastGarbage.
const (
	garbagePerPointerByte      = 4
	leastGarbage               = 16 << 20
	minGCPercent, maxGCPercent = 25, 400
)

// PaceCollector holds the whole process to limit bytes. Only a program's main
// package should call it, once.
//
// Go lets garbage grow with the live heap. Ours is mostly buffers, which cost
// nothing to scan, so a long job would take several times the memory of a short
// one for no gain. This lets garbage grow with the work of a collection instead.
func PaceCollector(limit int64) {
	// The rest is for C's memory, the program's code, and buffers made during a collection.
	const leastRest = 64 << 20
	debug.SetMemoryLimit(limit - max(limit/8, min(leastRest, limit/4)))
	pace(0)
}

// pace runs again after each collection.
func pace(previous int) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	percent := maxGCPercent
	if previous != 0 {
		metrics.Read(heap)
		percent = gcPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64())
	}
	if percent != previous {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), pace, percent)
}

func gcPercent(live, scanned uint64) int {
	garbage := max(garbagePerPointerByte*scanned, leastGarbage)
	return int(min(max(100*garbage/max(live, 1), minGCPercent), maxGCPercent))
}
