//go:build !purego

package gunzip

import "golang.org/x/sys/cpu"

// inflateMost decodes what it can before two limits, and leaves the end of the block and any fault to its caller.
func (r *Reader) inflateMost(end, limit int) {
	if cpu.X86.HasBMI2 && r.at>>3 < end && r.written < limit {
		r.at, r.written = inflateBMI2(&r.symbols[0], &r.distances[0], r.in[:end], r.at, r.out[:limit], r.first, r.written)
	}
}

//go:noescape
func inflateBMI2(symbols, distances *entry, in []byte, at int, out []byte, first, written int) (newAt, newWritten int)
