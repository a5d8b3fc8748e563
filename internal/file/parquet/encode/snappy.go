package encode

import (
	"math/bits"

	"github.com/klauspost/compress/s2"
)

// The low bits of snappy's tags.
const (
	copyOf2Bytes = 1
	copyOf3Bytes = 2
)

func compressSnappy(dst *buffer, src []byte, content shape) {
	if content.texts > 0 {
		snappyOfText(dst, src)
	} else if varying := narrowLongs(dst, src, content.longs); varying > 0 {
		snappyOfLongs(dst, src, content.longs, varying)
	} else {
		snappyOfBytes(dst, src)
	}
}

// narrowLongs returns the varying bytes of the integers that a page ends with, if
// snappyOfLongs does as well on a sample as a search does. Otherwise it returns 0.
func narrowLongs(dst *buffer, src []byte, longs int) int {
	const fewest, mostVarying, largestSample = 1024, 4, 512
	if longs < fewest {
		return 0
	}
	varying := varyingBytes(src, longs)
	if varying < 2 || varying > mostVarying {
		return 0
	}
	sample := src[len(src)-8*(longs-longs/2):][:8*min(longs/8, largestSample)]
	usual := trialSize(dst, func() { snappyOfBytes(dst, sample) })
	if trialSize(dst, func() { snappyOfLongs(dst, sample, len(sample)/8, varying) }) > usual+usual/32 {
		return 0
	}
	return varying
}

func appendLiteral(out, literal []byte) []byte {
	const longestInTag = 60
	if len(literal) == 0 {
		return out
	}
	n := uint32(len(literal) - 1)
	if n < longestInTag {
		return append(append(out, byte(n<<2)), literal...)
	}
	size := (bits.Len32(n) + 7) / 8
	out = le.AppendUint32(append(out, byte(longestInTag-1+size)<<2), n)
	return append(out[:len(out)-4+size], literal...)
}

func snappyOfBytes(dst *buffer, src []byte) {
	start := len(*dst)
	block := s2.EncodeSnappy(dst.extend(s2.MaxEncodedLen(len(src))), src)
	*dst = (*dst)[:start+len(block)]
}

// snappyOfLongs makes each integer a short literal, and then a copy from the
// latest integer with the same high bytes. They vary in 2 to 4 bytes.
func snappyOfLongs(dst *buffer, src []byte, longs, varying int) {
	const farthest = 2048/8 - 1 // in integers, for a copy of two bytes
	appendUvarint(dst, uint64(len(src)))
	head := src[:len(src)-8*longs+8]
	values := view[uint64](src[len(head):])
	dst.reserve(len(head))
	*dst = appendLiteral(*dst, head)

	// An integer copies its top varying byte too, if a near one has the same.
	low := uint64(varying - 1)
	lowBits, allBits := 8*low&63, 8*(low+1)&63
	nearTags := (low-1)<<2 | ((8-low-4)<<2|copyOf2Bytes)<<(lowBits+8)
	farTags := low<<2 | ((7-low-4)<<2|copyOf2Bytes|8<<8)<<(allBits+8)
	lowMask, allMask, afterLow := uint64(1)<<lowBits-1, uint64(1)<<allBits-1, uint64(1)<<(lowBits+8)

	start := len(*dst)
	out, written := dst.extend(8*longs), uint(0)
	var latest [256]uint32 // position plus farthest+1, so that zero is too far
	for i, v := range values {
		top, here := byte(v>>lowBits), uint32(i)+farthest+1
		distance := uint64(here - latest[top])
		latest[top] = here
		near := nearTags | v&lowMask<<8 | (distance&0xE0|distance&0x1F<<11)*afterLow
		far := farTags | v&allMask<<8
		isFar := (farthest - distance) >> 63
		*unchecked[uint64](out, written) = near ^ (near^far)&-isFar
		written += uint(low + 3 + isFar)
	}
	*dst = (*dst)[:start+int(written)]
}
