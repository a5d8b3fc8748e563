package gunzip

import (
	"encoding/binary"
	"slices"
)

// The kinds of block.
const (
	storedBlock = iota
	fixedBlock
	dynamicBlock
)

func (r *Reader) startBlock(limit int) error {
	// A short look is over before pairs would pay.
	const worthPairs = 16 << 10
	r.pairs = limit-r.written >= worthPairs || r.size >= worthPairs
	r.last, r.step = r.take(1) == 1, (*Reader).inflate
	switch r.take(2) {
	case storedBlock:
		r.alignToByte()
		r.stored, r.step = r.take(16), (*Reader).copyStored
		if r.take(16) != r.stored^0xFFFF {
			return errDamaged
		}
		return nil
	case fixedBlock:
		return r.build(fixedLengths[:288], fixedLengths[288:])
	case dynamicBlock:
		return r.readCodes()
	default:
		return errDamaged
	}
}

func (r *Reader) endBlock() {
	r.step = (*Reader).startBlock
	if r.last {
		r.step = (*Reader).endMember
	}
}

func (r *Reader) copyStored(limit int) error {
	// One byte beyond the input tells advance that it is cut short.
	n := min(r.stored, limit-r.written, max(r.filled-r.at/8, 1))
	copy(r.out[r.written:], r.in[r.at/8:][:n])
	r.written, r.at, r.stored = r.written+n, r.at+8*n, r.stored-n
	if r.stored == 0 {
		r.endBlock()
	}
	return nil
}

var fixedLengths = slices.Concat(
	slices.Repeat([]uint8{8}, 144), slices.Repeat([]uint8{9}, 112), slices.Repeat([]uint8{7}, 24), slices.Repeat([]uint8{8}, 8),
	slices.Repeat([]uint8{5}, 32))

var lengthCodeOrder = [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

// readCodes reads the lengths of a block's codes, which have a code of their own.
func (r *Reader) readCodes() error {
	const mostSymbols, mostDistances, longestCode = 286, 30, 7
	symbols, distances, given := 257+r.take(5), 1+r.take(5), 4+r.take(4)
	var own [len(lengthCodeOrder)]uint8
	for _, symbol := range lengthCodeOrder[:given] {
		own[symbol] = uint8(r.take(3))
	}
	var table [1 << longestCode]entry
	if symbols > mostSymbols || distances > mostDistances || !buildTable(table[:], longestCode, own[:], symbolEntries[:]) {
		return errDamaged
	}
	lengths := make([]uint8, 0, mostSymbols+mostDistances+138)
	for len(lengths) < symbols+distances {
		e := table[r.peek()%(1<<longestCode)]
		r.at += e.bits()
		length, count := uint8(e.value()), 1
		switch {
		case e&invalid != 0, length == 16 && len(lengths) == 0:
			return errDamaged
		case length == 16:
			length, count = lengths[len(lengths)-1], 3+r.take(2)
		case length == 17:
			length, count = 0, 3+r.take(3)
		case length == 18:
			length, count = 0, 11+r.take(7)
		}
		for range count {
			lengths = append(lengths, length)
		}
	}
	if len(lengths) > symbols+distances {
		return errDamaged
	}
	return r.build(lengths[:symbols], lengths[symbols:])
}

// inflate decodes until the block ends, the output reaches limit, or the input runs low.
func (r *Reader) inflate(limit int) (err error) {
	end := r.filled - inputMargin
	if r.drained {
		end = r.filled + 1
	}
	r.inflateMost(min(end, r.filled-inputMargin), limit)
	at, written, in, out := r.at, r.written, &r.in, &r.out
	for at>>3 < end && written < limit {
		bits := binary.LittleEndian.Uint64(in[at>>3:]) >> (at & 7)
		e := r.symbols[bits%(1<<symbolBits)]
		if e&indirect != 0 {
			e = r.symbols[e.further(bits>>symbolBits)]
		}
		at += e.bits()
		if e&literal != 0 {
			binary.LittleEndian.PutUint16(out[written:], uint16(e.value()))
			written += e.detail()
			continue
		}
		if e&endOfBlock != 0 {
			r.endBlock()
			break
		}
		length := e.number(bits)
		bits >>= e.bits() & 63
		d := r.distances[bits%(1<<distanceBits)]
		if d&indirect != 0 {
			d = r.distances[d.further(bits>>distanceBits)]
		}
		at += d.bits()
		distance := d.number(bits)
		if (e|d)&invalid != 0 || distance > written-r.first {
			err = errDamaged
			break
		}
		repeat(out[written-distance:], distance, length)
		written += length
	}
	r.at, r.written = at, written
	return err
}

// repeat copies length bytes from the start of b to a distance, and maybe some more.
func repeat(b []byte, distance, length int) {
	const word = 16
	if distance < word {
		for end := distance + length; distance < end; {
			distance += copy(b[distance:end], b[:distance])
		}
		return
	}
	for i := 0; i < length; i += word {
		*(*[word]byte)(b[distance+i:]) = [word]byte(b[i:])
	}
}
