package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/bitpack"
)

var errFewValues = damaged("a page holds fewer values than it claims")

// runDecoder streams the hybrid of run-length and bit-packed encoding, which
// holds levels, dictionary indices and booleans.
type runDecoder struct {
	src   []byte // followed by pagePadding bytes of capacity
	width uint

	repeats int // left in a run of value
	value   int32
	packed  int // left in a bit-packed run at the start of src
	// group[next:end] are unpacked and not yet handed out.
	group     [8]int32
	next, end int
	cutShort  bool // a bit-packed run was
}

func newRunDecoder(src []byte, width int) runDecoder { return runDecoder{src: src, width: uint(width)} }

// packedBits decodes plain booleans, which are one bit-packed run without a header.
func packedBits(src []byte) runDecoder { return runDecoder{src: src, width: 1, packed: 8 * len(src)} }

// startRun moves to the next run if the current one is used up.
func (d *runDecoder) startRun() error {
	for d.repeats == 0 && d.packed == 0 && d.next == d.end {
		header, n := binary.Uvarint(d.src)
		if n <= 0 || header >= 1<<32 {
			return errFewValues
		}
		d.src = d.src[n:]
		count := int(header >> 1)
		switch size := int(d.width+7) / 8; {
		case header&1 == 0 && size > len(d.src):
			return errFewValues
		case header&1 == 0:
			d.repeats, d.value = count, int32(uint64(binary.LittleEndian.Uint32(d.src[:4]))&(1<<(8*size)-1))
			d.src = d.src[size:]
		case d.width == 0:
			d.repeats, d.value = 8*count, 0
		default: // some writers cut the last run short
			d.packed = min(8*count, 8*len(d.src)/int(d.width))
			d.cutShort = d.packed < 8*count
		}
	}
	return nil
}

func (d *runDecoder) int32s(dst []int32) error {
	for len(dst) > 0 {
		if err := d.startRun(); err != nil {
			return err
		}
		var n int
		if d.repeats > 0 {
			n = min(d.repeats, len(dst))
			d.repeats -= n
			fillWith(dst[:n], d.value)
		} else {
			n = d.unpack(dst)
		}
		dst = dst[n:]
	}
	return nil
}

// unpack hands out some values of a bit-packed run.
func (d *runDecoder) unpack(dst []int32) int {
	if d.next == d.end {
		if n := min(d.packed, len(dst)) &^ 7; n > 0 {
			bitpack.Unpack(dst[:n], d.src, d.width)
			d.packed, d.src = d.packed-n, d.src[n/8*int(d.width):]
			return n
		}
		bitpack.Unpack(d.group[:], d.src, d.width)
		d.next, d.end = 0, min(d.packed, len(d.group))
		d.packed, d.src = d.packed-d.end, d.src[min(int(d.width), len(d.src)):]
	}
	n := copy(dst, d.group[d.next:d.end])
	d.next += n
	return n
}

// levels decodes values from 0 to highest, and counts those that equal wanted.
func (d *runDecoder) levels(dst []uint8, highest, wanted uint8, scratch []int32) (int, error) {
	for rest := dst; len(rest) > 0; {
		if err := d.startRun(); err != nil {
			return 0, err
		}
		var n int
		var top int32
		switch {
		case d.repeats > 0:
			n, top = min(d.repeats, len(rest)), d.value
			d.repeats -= n
			fillWith(rest[:n], uint8(top))
		case d.width == 1 && d.next == d.end && min(d.packed, len(rest)) >= 8:
			n = min(d.packed, len(rest)) &^ 7
			spreadBits(rest[:n], d.src)
			d.packed, d.src = d.packed-n, d.src[n/8:]
		default:
			n = d.unpack(scratch[:min(len(scratch), len(rest))])
			for i, level := range scratch[:n] {
				rest[i], top = uint8(level), max(top, level)
			}
		}
		if top > int32(highest) {
			return 0, damaged("a page has level %d where %d is the highest", top, highest)
		}
		rest = rest[n:]
	}
	return bytes.Count(dst, []byte{wanted}), nil
}

// spreadBits gives each bit of src a byte of dst, whose length is a multiple of 8.
func spreadBits(dst, src []byte) {
	const lowBits = 0x0101010101010101
	for i, b := range src[:len(dst)/8] {
		ownBit := uint64(b) * lowBits & 0x8040201008040201
		binary.LittleEndian.PutUint64(dst[8*i:], (ownBit+0x7F*lowBits)>>7&lowBits)
	}
}

func fillWith[T any](dst []T, v T) {
	const looped = 32
	for i := range dst[:min(len(dst), looped)] {
		dst[i] = v
	}
	for done := looped; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

func levelWidth(highest uint8) int { return bits.Len8(highest) }

// indicesBelow reports whether every int32 in b is from 0 to limit-1.
func indicesBelow(b []byte, limit int) bool {
	// Adding this to an index sets its top bit if it is too large. Two go at once.
	const topBits = 1<<63 | 1<<31
	excess := uint64(1<<31-limit) * (1<<32 | 1)
	var seen uint64
	blocks := viewAs[[4]uint64](b)
	for i := range blocks {
		w := &blocks[i]
		seen |= w[0] | w[1] | w[2] | w[3] | (w[0] + excess) | (w[1] + excess) | (w[2] + excess) | (w[3] + excess)
	}
	for _, index := range viewAs[uint32](b[32*len(blocks):]) {
		if int(index) >= limit {
			return false
		}
	}
	return seen&topBits == 0
}
