package encode

import (
	"math/bits"
	"slices"
)

// The parts of a Zstandard frame, as RFC 8878 lays them out.
const (
	zstdFrameStart      = "\x28\xB5\x2F\xFD\xA0" // one segment, whose size follows in four bytes
	zstdLargestBlock    = 128 << 10
	zstdBlockHeader     = 3
	zstdRawBlock        = 0
	zstdCompressedBlock = 2
	zstdRawLiterals     = 0 | 3<<2 // with a size of 20 bits
	zstdHuffmanLiterals = 2 | 3<<2 // in four streams, with two sizes of 18 bits
	zstdEqualSequences  = 0x54     // one code each for literal length, offset and match length
	zstdShortestMatch   = 3
	zstdRecentOffsets   = 3
	zstdPlainLengths    = 16 // literal lengths below this are their own code
)

// zstdLengthStarts has the least literal length of each code from zstdPlainLengths on.
var zstdLengthStarts = []int{16, 18, 20, 22, 24, 28, 32, 40, 48, 64, 128}

// frameWriter writes the frames that need no search for matches.
type frameWriter struct {
	huffman
	literals buffer
}

// records is a stretch of a page in which each record is some bytes of its own, and
// then some that are those of the record before.
type records struct {
	start, count int
	own, shared  int
}

// recordsIn finds integers that vary only in their low bytes, and strings that all
// have one length, which stands before each. It returns no count if the page has neither.
func recordsIn(src []byte, content shape) records {
	const fewest, mostVarying, shortest, longest = 256, 5, 4, 127
	if content.longs >= fewest {
		if varying := varyingBytes(src, content.longs); varying >= 1 && varying <= mostVarying {
			return records{start: len(src) - 8*content.longs + 8, count: content.longs - 1, own: varying, shared: 8 - varying}
		}
	}
	if content.texts < fewest || content.textBytes%content.texts != 0 {
		return records{}
	}
	start, stride := len(src)-content.textBytes, content.textBytes/content.texts
	length := stride - lengthBytes
	if length < shortest || length > longest {
		return records{}
	}
	for at := start; at < len(src); at += stride {
		if le.Uint32(src[at:]) != uint32(length) {
			return records{}
		}
	}
	return records{start: start + lengthBytes, count: content.texts - 1, own: length, shared: lengthBytes}
}

// ofRecords makes a sequence of each record. Sequences that are all the same take next
// to no space, which leaves only the literals to encode.
func (w *frameWriter) ofRecords(dst *buffer, src []byte, r records) {
	stride := r.own + r.shared
	body, tail := src[r.start:][:r.count*stride], src[r.start+r.count*stride:]
	startFrame(dst, len(src))
	appendRawBlocks(dst, src[:r.start], len(body)+len(tail) == 0)
	// One sequence names the offset, and the others repeat it.
	for count, offset := 1, stride+zstdRecentOffsets; len(body) > 0; count, offset = zstdLargestBlock/stride, 1 {
		count = min(count, len(body)/stride)
		w.gather(body, count, r)
		body = body[count*stride:]
		appendBlock(dst, zstdCompressedBlock, len(body)+len(tail) == 0, func() {
			w.appendLiterals(dst, w.literals)
			appendSequences(dst, count, r, offset)
		})
	}
	appendRawBlocks(dst, tail, true)
}

// gather collects the own bytes of so many records.
func (w *frameWriter) gather(body []byte, count int, r records) {
	w.literals = w.literals[:0]
	literals, stride := w.literals.extend(count*r.own), r.own+r.shared
	if stride == 8 {
		for i, v := range view[uint64](body)[:count] {
			*unchecked[uint64](literals, uint(i*r.own)) = v
		}
		return
	}
	for i := range count {
		copy(literals[i*r.own:], body[i*stride:][:r.own])
	}
}

// appendSequences appends sequences that are all the same. Only a single one may have an offset above 1.
func appendSequences(dst *buffer, count int, r records, offset int) {
	lengthCode, lengthBits, extra := r.own, 0, 0
	if r.own >= zstdPlainLengths {
		next, _ := slices.BinarySearch(zstdLengthStarts, r.own+1)
		least := zstdLengthStarts[next-1]
		lengthCode, lengthBits, extra = zstdPlainLengths+next-1, bits.TrailingZeros(uint(zstdLengthStarts[next]-least)), r.own-least
	}
	if count >= 0x80 {
		dst.extend(1)[0] = byte(0x80 | count>>8)
	}
	offsetCode := bits.Len(uint(offset)) - 1
	dst.add([]byte{byte(count), zstdEqualSequences, byte(lengthCode), byte(offsetCode), byte(r.shared - zstdShortestMatch)})

	// The extra bits of eight lengths fill whole bytes.
	var eight uint64
	for range 8 {
		eight = eight<<lengthBits | uint64(extra)
	}
	whole := dst.extend(count / 8 * lengthBits)
	for at := 0; at < len(whole); at += lengthBits {
		*unchecked[uint64](whole, uint(at)) = eight
	}
	// The top bit of the offset is also the one that ends the stream.
	used := count % 8 * lengthBits
	rest := eight&(1<<used-1) | uint64(offset)<<used
	le.PutUint64(dst.extend((bits.Len64(rest) + 7) / 8)[:8], rest)
}

// ofLiterals only gives the common bytes shorter codes.
func (w *frameWriter) ofLiterals(dst *buffer, src []byte) {
	const blockBytes = zstdLargestBlock - 8 // so that a block may hold them as they are
	startFrame(dst, len(src))
	for len(src) > 0 {
		part := src[:min(len(src), blockBytes)]
		src = src[len(part):]
		coded := w.code(part)
		if coded == nil {
			appendRawBlocks(dst, part, len(src) == 0)
			continue
		}
		appendBlock(dst, zstdCompressedBlock, len(src) == 0, func() {
			appendCoded(dst, coded, len(part))
			dst.extend(1)[0] = 0 // sequences
		})
	}
}

func startFrame(dst *buffer, size int) {
	dst.add([]byte(zstdFrameStart))
	le.PutUint32(dst.extend(4), uint32(size))
}

func appendRawBlocks(dst *buffer, content []byte, last bool) {
	for len(content) > 0 {
		part := content[:min(len(content), zstdLargestBlock)]
		content = content[len(part):]
		appendBlock(dst, zstdRawBlock, last && len(content) == 0, func() { dst.add(part) })
	}
}

func appendBlock(dst *buffer, kind int, last bool, appendContent func()) {
	dst.extend(zstdBlockHeader)
	start := len(*dst)
	appendContent()
	header := (len(*dst)-start)<<3 | kind<<1
	if last {
		header |= 1
	}
	copy((*dst)[start-zstdBlockHeader:], []byte{byte(header), byte(header >> 8), byte(header >> 16)})
}

func (w *frameWriter) appendLiterals(dst *buffer, literals []byte) {
	if coded := w.code(literals); coded != nil {
		appendCoded(dst, coded, len(literals))
		return
	}
	le.PutUint32(dst.extend(3)[:4], uint32(zstdRawLiterals|len(literals)<<4))
	dst.add(literals)
}

func appendCoded(dst *buffer, coded []byte, literals int) {
	le.PutUint64(dst.extend(5)[:8], zstdHuffmanLiterals|uint64(literals)<<4|uint64(len(coded))<<22)
	dst.add(coded)
}
