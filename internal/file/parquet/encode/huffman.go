package encode

import (
	"slices"

	"github.com/klauspost/compress/huff0"
)

// huffman codes the literals of a zstd block. The library makes the code, and this applies it in half the time.
type huffman struct {
	library huff0.Scratch
	// codes has each byte's code in its top bits, and the length of that in its lowest.
	codes [256]uint64
	out   buffer
}

// uncoded is the entry of a byte that has no code. It shows in any sum of lengths.
const uncoded = 1 << 8

// code returns the code's description and four streams, or nil if the literals are too few,
// all the same, or do not compress.
func (h *huffman) code(literals []byte) []byte {
	const fewest, sampledFrom, sampleStep = 64, 32 << 10, 8
	if len(literals) < fewest {
		return nil
	}
	if len(literals) >= sampledFrom {
		// Where a sample has no byte just once, it has likely missed none.
		if counts := countBytes(literals, sampleStep); !slices.Contains(counts[:], 1) {
			if coded, complete := h.codeWith(&counts, literals); complete {
				return coded
			}
		}
	}
	counts := countBytes(literals, 1)
	coded, _ := h.codeWith(&counts, literals)
	return coded
}

// countBytes counts one in so many stretches. With one table, each count would wait for the last of its byte.
func countBytes(text []byte, step int) (counts [256]uint32) {
	const stretch = 512
	var tables [4][256]uint32
	for start := 0; start < len(text); start += step * stretch {
		part := text[start:min(start+stretch, len(text))]
		for ; len(part) >= 4; part = part[4:] {
			tables[0][part[0]]++
			tables[1][part[1]]++
			tables[2][part[2]]++
			tables[3][part[3]]++
		}
		for _, b := range part {
			tables[0][b]++
		}
	}
	for b := range counts {
		counts[b] = tables[0][b] + tables[1][b] + tables[2][b] + tables[3][b]
	}
	return counts
}

// codeWith also reports whether the counts had every byte.
func (h *huffman) codeWith(counts *[256]uint32, literals []byte) (coded []byte, complete bool) {
	const streams, jumpBytes, headers = 4, 6, 8
	if h.library.BuildCTable(counts) != nil {
		return nil, false
	}
	h.out = h.out[:0]
	h.out.reserve(2*len(literals) + 256)
	out, err := h.library.AppendTable(h.out)
	if err != nil {
		return nil, true
	}
	h.assignCodes(counts)
	jumps, each := len(out), (len(literals)+streams-1)/streams
	out = out[:jumps+jumpBytes]
	for i := range streams {
		size, complete := h.stream(out[len(out):cap(out)], literals[i*each:min((i+1)*each, len(literals))])
		if !complete {
			return nil, false
		}
		if i < streams-1 {
			le.PutUint16(out[jumps+2*i:], uint16(size))
		}
		out = out[:len(out)+size]
	}
	if len(out)+headers >= len(literals) {
		return nil, true
	}
	return out, true
}

// assignCodes numbers the codes as RFC 8878 does: from the longest, and then by their bytes.
func (h *huffman) assignCodes(counts *[256]uint32) {
	const longest = 11
	var lengths [256]int
	var eight [256]uint32
	var next [longest + 1]uint64
	for b, count := range counts {
		if count > 0 {
			eight[b] = 8 // codes, which take a byte for each bit of one
			lengths[b] = h.library.EstimateSize(&eight)
			eight[b] = 0
			next[lengths[b]]++
		}
	}
	for length, first := longest, uint64(0); length > 0; length-- {
		next[length], first = first, (first+next[length])/2
	}
	for b, length := range lengths {
		h.codes[b] = uncoded
		if length > 0 {
			h.codes[b] = next[length]<<(64-length) | uint64(length)
			next[length]++
		}
	}
}

// stream codes text from its end, which is where a reader starts. Each code enters bits
// from the top, and the lengths in their low bits never reach those that are used.
func (h *huffman) stream(out, text []byte) (size int, complete bool) {
	var bits, used, seen uint64
	var written uint
	flush := func() {
		seen |= used
		used &= 63
		*unchecked[uint64](out, written) = bits >> (-used & 63)
		written, used = written+uint(used>>3), used&7
	}
	for ; len(text) >= 4; text = text[:len(text)-4] {
		last := (*[4]byte)(text[len(text)-4:])
		a, b, c, d := h.codes[last[3]], h.codes[last[2]], h.codes[last[1]], h.codes[last[0]]
		four := ((a>>(b&63)|b)>>(c&63)|c)>>(d&63) | d
		length := a + b + c + d
		bits, used = bits>>(length&63)|four, used+length
		flush()
	}
	for _, b := range slices.Backward(text) {
		bits, used = bits>>(h.codes[b]&63)|h.codes[b], used+h.codes[b]
	}
	bits, used = bits>>1|1<<63, used+1 // marks the end
	flush()
	return int(written) + int(used+7)/8, seen&(7*uncoded) == 0
}
