// Package unsnappy decompresses Snappy blocks.
//
// Pages of columns compress to very short literals and copies, in an order that
// a processor cannot predict. The library branches on each. On amd64 a loop that
// treats both alike is used instead; elsewhere the library is.
package unsnappy

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/s2"
)

var (
	errSize    = errors.New("its size is not the expected one")
	errCorrupt = errors.New("it is not valid Snappy")
)

// The kinds of element, in the low bits of a tag.
const (
	literal = iota
	copy1
	copy2
	copy4
)

// Block is a compressed block, and room for its content, which must be exactly that long.
type Block struct {
	Dst, Src      []byte
	written, read int
	err           error
}

// Decode fills dst with the content of src, which must be exactly that long.
func Decode(dst, src []byte) error {
	b := Block{Dst: dst, Src: src}
	b.start()
	return b.finish()
}

// DecodeBoth is faster than two calls of Decode. An element cannot be found until the one
// before it has been read, and the other block's fill that wait.
func DecodeBoth(a, b Block) (errOfA, errOfB error) {
	a.start()
	b.start()
	for hasKernel && a.goesOn() && b.goesOn() {
		decodeShortOfBoth(&a, &b)
		a.step()
		b.step()
	}
	return a.finish(), b.finish()
}

func (b *Block) start() {
	size, n := binary.Uvarint(b.Src)
	b.read = n
	if n <= 0 || size != uint64(len(b.Dst)) {
		b.err = errSize
	}
}

func (b *Block) goesOn() bool { return b.err == nil && b.read < len(b.Src) }

func (b *Block) step() {
	var rest []byte
	b.written, rest, b.err = decodeOne(b.Dst, b.Src[b.read:], b.written)
	b.read = len(b.Src) - len(rest)
}

func (b *Block) finish() error {
	if !hasKernel && b.err == nil {
		_, err := s2.Decode(b.Dst[:len(b.Dst):len(b.Dst)], b.Src)
		return err
	}
	for b.goesOn() {
		decodeShort(b)
		b.step()
	}
	if b.err == nil && b.written != len(b.Dst) {
		return errCorrupt
	}
	return b.err
}

// decodeOne decodes the first element of src, whatever it is, to dst[written:].
func decodeOne(dst, src []byte, written int) (int, []byte, error) {
	kind, length := src[0]&3, int(src[0]>>2)+1
	extra := [...]int{literal: max(0, length-60), copy1: 1, copy2: 2, copy4: 4}[kind]
	if extra >= len(src) {
		return 0, nil, errCorrupt
	}
	operand := 0
	for i := extra; i > 0; i-- {
		operand = operand<<8 | int(src[i])
	}
	switch {
	case kind == copy1:
		length, operand = 4+int(src[0]>>2&7), int(src[0]>>5)<<8|operand
	case kind == literal && extra > 0:
		length = operand + 1
	}
	src = src[1+extra:]
	switch end := written + length; {
	case end > len(dst), kind == literal && length > len(src), kind != literal && (operand == 0 || operand > written):
		return 0, nil, errCorrupt
	case kind == literal:
		return end, src[copy(dst[written:end], src):], nil
	default: // a copy that overlaps itself repeats a pattern, which doubles each time
		for from := written - operand; written < end; {
			written += copy(dst[written:end], dst[from:written])
		}
		return end, src, nil
	}
}
