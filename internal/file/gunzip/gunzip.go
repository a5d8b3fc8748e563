// Package gunzip reads gzip streams (RFC 1952 and 1951), several times as fast as the
// libraries in Go do. One file cannot be inflated in parallel, so this bounds its load.
//
// It takes the streams that compress/gzip takes, and refuses the others. It inflates
// little more than has been asked for, so that a look at a file's start is cheap.
package gunzip

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"sync"
)

const (
	inputBytes  = 64 << 10
	windowBytes = 32 << 10
	outputBytes = 256 << 10
	// The loops look at their limits once for each symbol, and move whole words.
	inputMargin, outputMargin = 32, 320
	longestBlockHeader        = 1 << 10
)

var errDamaged = errors.New("gzip: the compressed data is damaged")

// Reader inflates a stream of one or more members. Close makes its memory reusable.
type Reader struct {
	*memory
	from io.Reader
	// in[:filled] has been read, and at is the next bit in it.
	at, filled int
	drained    bool
	// out[:written] has been inflated. What follows given has not been handed out, and
	// the present member starts at first, or before the buffer.
	first, given, written int

	step      func(r *Reader, limit int) error
	last      bool // the block is its member's last
	stored    int  // bytes left in a block that is not compressed
	sum, size uint32
	err       error
}

type memory struct {
	tables
	in  [inputBytes + longestBlockHeader + inputMargin]byte
	out [windowBytes + outputBytes + outputMargin]byte
}

var memories = sync.Pool{New: func() any { return new(memory) }}

// NewReader reads nothing yet.
func NewReader(from io.Reader) *Reader {
	return &Reader{memory: memories.Get().(*memory), from: from, step: (*Reader).startMember}
}

// Close does not close the stream, and is not to be called during a Read.
func (r *Reader) Close() error {
	if r.memory != nil {
		memories.Put(r.memory)
	}
	*r = Reader{err: fs.ErrClosed}
	return nil
}

// Read gives io.ErrUnexpectedEOF for a stream that is cut short.
func (r *Reader) Read(p []byte) (int, error) {
	for r.given == r.written && r.err == nil && len(p) > 0 {
		r.err = r.advance(len(p))
	}
	if r.given == r.written {
		return 0, r.err
	}
	n := copy(p, r.out[r.given:r.written])
	r.given += n
	return n, nil
}

// advance takes one step, which inflates up to about so many bytes.
func (r *Reader) advance(wanted int) error {
	const leastStep = 256
	if r.written >= windowBytes+outputBytes {
		dropped := r.written - windowBytes
		r.written = copy(r.out[:], r.out[dropped:r.written])
		r.first, r.given = max(r.first-dropped, 0), r.written
	}
	if err := r.fill(); err != nil {
		return err
	}
	err := r.step(r, min(r.written+max(wanted, leastStep), windowBytes+outputBytes))
	if r.at > 8*r.filled {
		r.written = r.given // it may come from the zeros after the end
		return io.ErrUnexpectedEOF
	}
	r.sum = crc32.Update(r.sum, crc32.IEEETable, r.out[r.given:r.written])
	r.size += uint32(r.written - r.given)
	return err
}

// fill sees to it that a block's header could be read. Zeros follow the end of the stream.
func (r *Reader) fill() error {
	if r.drained || r.filled-r.at/8 >= longestBlockHeader {
		return nil
	}
	r.filled, r.at = copy(r.in[:], r.in[r.at/8:r.filled]), r.at%8
	for r.filled < longestBlockHeader && !r.drained {
		n, err := r.from.Read(r.in[r.filled:inputBytes])
		r.filled, r.drained = r.filled+n, err == io.EOF
		if err != nil && !r.drained {
			return err
		}
	}
	clear(r.in[r.filled:][:longestBlockHeader])
	return nil
}

// peek returns the next 57 bits or more.
func (r *Reader) peek() uint64 { return binary.LittleEndian.Uint64(r.in[r.at>>3:]) >> (r.at & 7) }

func (r *Reader) take(bits int) int {
	value := r.peek() & (1<<bits - 1)
	r.at += bits
	return int(value)
}

func (r *Reader) alignToByte() { r.at = (r.at + 7) &^ 7 }

// The flags of a member's header.
const (
	hasHeaderSum = 1 << (iota + 1)
	hasExtra
	hasName
	hasComment
)

// memberHeader reads the bytes of a header, which may be of any length.
type memberHeader struct {
	*Reader
	sum uint32
	err error
}

func (h *memberHeader) next(bytes int) (value int) {
	if h.err == nil {
		h.err = h.fill()
	}
	if h.err == nil && h.at/8+bytes > h.filled {
		h.err = io.ErrUnexpectedEOF
	}
	if h.err != nil {
		return 0
	}
	h.sum = crc32.Update(h.sum, crc32.IEEETable, h.in[h.at/8:][:bytes])
	return h.take(8 * bytes)
}

func (h *memberHeader) skipText() {
	for c := 1; c != 0; {
		c = h.next(1)
	}
}

func (r *Reader) startMember(int) error {
	const magicAndMethod = 0x08_8B_1F
	h := memberHeader{Reader: r}
	magic, flags := h.next(3), h.next(1)
	h.next(3) // with the next, the time and the system
	h.next(3)
	if h.err == nil && magic != magicAndMethod {
		return gzip.ErrHeader
	}
	if flags&hasExtra != 0 {
		for range h.next(2) {
			h.next(1)
		}
	}
	if flags&hasName != 0 {
		h.skipText()
	}
	if flags&hasComment != 0 {
		h.skipText()
	}
	if flags&hasHeaderSum != 0 {
		computed := uint16(h.sum)
		if uint16(h.next(2)) != computed && h.err == nil {
			return gzip.ErrHeader
		}
	}
	r.first, r.sum, r.size, r.step = r.written, 0, 0, (*Reader).startBlock
	return h.err
}

func (r *Reader) endMember(int) error {
	r.alignToByte()
	sum, size := r.take(32), r.take(32)
	if uint32(sum) != r.sum || uint32(size) != r.size {
		return gzip.ErrChecksum
	}
	r.step = (*Reader).nextMember
	return nil
}

func (r *Reader) nextMember(limit int) error {
	if r.at == 8*r.filled {
		return io.EOF
	}
	return r.startMember(limit)
}
