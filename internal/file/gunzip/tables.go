package gunzip

import "math/bits"

// entry is what some leading bits of the input stand for. Its low byte is the bits that
// it takes, then come four of detail, four of flags, and 16 of value. The detail is the
// number of literals, the bits that a further table takes, or the bits before the extra ones.
type entry uint32

const (
	invalid entry = 1 << (12 + iota)
	endOfBlock
	indirect
	literal
)

func (e entry) bits() int   { return int(uint8(e)) }
func (e entry) detail() int { return int(e >> 8 & 15) }
func (e entry) value() int  { return int(e >> 16) }

// number returns the length or the distance that the input starts with.
func (e entry) number(input uint64) int { return e.value() + int(input&(1<<(e&63)-1)>>e.detail()) }

// further returns where the entry of a long code is, given the input after its first bits.
func (e entry) further(input uint64) int { return e.value() + int(input&(1<<e.detail()-1)) }

const (
	longestCode              = 15
	symbolBits, distanceBits = 11, 8
)

// tables decode a block. Each is followed by further tables, which hold at least two long codes each.
type tables struct {
	symbols   [1<<symbolBits + 288/2<<(longestCode-symbolBits)]entry
	distances [1<<distanceBits + 32/2<<(longestCode-distanceBits)]entry
	pairs     bool // of literals are wanted
}

// The entries of the two alphabets, but for the bits of their codes.
var symbolEntries, distanceEntries = alphabets()

func alphabets() (symbols [288]entry, distances [32]entry) {
	for i := range entry(256) {
		symbols[i] = i<<16 | literal | 1<<8
	}
	symbols[256], symbols[285], symbols[286], symbols[287] = endOfBlock, 258<<16, invalid, invalid
	for i, length := 0, entry(3); i < 28; i++ {
		extra := entry(max(i/4-1, 0))
		symbols[257+i], length = length<<16|extra, length+1<<extra
	}
	distances[30], distances[31] = invalid, invalid
	for i, distance := 0, entry(1); i < 30; i++ {
		extra := entry(max(i/2-1, 0))
		distances[i], distance = distance<<16|extra, distance+1<<extra
	}
	return symbols, distances
}

func (t *tables) build(symbols, distances []uint8) error {
	if !buildTable(t.symbols[:], symbolBits, symbols, symbolEntries[:]) ||
		!buildTable(t.distances[:], distanceBits, distances, distanceEntries[:]) {
		return errDamaged
	}
	// An entry with room for a second literal takes it. Those that are looked at are not yet changed.
	for i := 1<<symbolBits - 1; t.pairs && i >= 0; i-- {
		first := t.symbols[i]
		second := t.symbols[i>>(first&15)]
		fits := entry(int32(first.bits()+second.bits()-symbolBits-1) >> 31)
		both := entry(int32(first&second<<16) >> 31)
		t.symbols[i] = first + (second>>16<<24+1<<8+second&0xFF)&fits&both
	}
	return nil
}

// buildTable reports whether the lengths are those of a code, which must be complete
// unless it is empty or a single bit.
func buildTable(table []entry, tableBits int, lengths []uint8, alphabet []entry) bool {
	var counts, starts [longestCode + 2]int
	for _, length := range lengths {
		counts[length]++
	}
	unused, longest := 1, 0
	for length := 1; length <= longestCode; length++ {
		unused, starts[length+1] = 2*unused-counts[length], starts[length]+counts[length]
		if counts[length] > 0 {
			longest = length
		}
	}
	if unused < 0 || unused > 0 && longest > 1 {
		return false
	}
	var sorted [len(symbolEntries)]entry
	for symbol, length := range lengths {
		if length > 0 {
			sorted[starts[length]] = alphabet[symbol].coded(entry(length))
			starts[length]++
		}
	}
	// The input has the first bit of a code lowest. So a table for one more bit is two of the last.
	table[0] = invalid
	code, next, free := 0, sorted[:], 1<<tableBits
	for length := 1; length <= max(longest, tableBits); length++ {
		if length <= tableBits {
			copy(table[1<<(length-1):], table[:1<<(length-1)])
		}
		for _, e := range next[:counts[length]] {
			index := int(bits.Reverse16(uint16(code)) >> (16 - length))
			code++
			if length <= tableBits {
				table[index] = e
				continue
			}
			lead, more := &table[index&(1<<tableBits-1)], longest-tableBits
			if *lead&indirect == 0 {
				*lead, free = entry(free<<16|more<<8)|indirect, free+1<<more
			}
			for i := index >> tableBits; i < 1<<more; i += 1 << (length - tableBits) {
				table[lead.value()+i] = e
			}
		}
		code, next = 2*code, next[counts[length]:]
	}
	return true
}

func (e entry) coded(length entry) entry {
	if e&literal != 0 {
		return e + length
	}
	return e + length<<8 + length
}
