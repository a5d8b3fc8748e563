package encode

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"
)

// prepend makes a sound, compressed page of so many bytes start with some more, without
// compressing it again: matches count backwards, and so stay right. The new page is head
// and then tail, which is a part of the old. It reports whether the page is of a form to allow that.
func (c codec) prepend(more, page []byte, size int) (head, tail []byte, ok bool) {
	switch c.id {
	case format.Uncompressed:
		return more, page, true
	case format.Snappy:
		_, sizeBytes := binary.Uvarint(page)
		return appendLiteral(binary.AppendUvarint(nil, uint64(len(more)+size)), more), page[sizeBytes:], true
	case format.Zstd:
		// The new frame is one segment, so its size is its window, which readers limit.
		const largestWindow = 64 << 20
		var start buffer
		defer start.free()
		startFrame(&start, len(more)+size)
		appendRawBlocks(&start, more, false)
		tail = blocksOf(page)
		return append(head, start...), tail, tail != nil && len(more)+size <= largestWindow
	default:
		return nil, nil, false
	}
}

// blocksOf returns the blocks of a sound frame, or nil if there is more than that frame.
func blocksOf(frame []byte) []byte {
	const magicBytes, oneSegment, hasChecksum, hasDictionary, rleBlock = 4, 1 << 5, 1 << 2, 3, 1
	if len(frame) <= magicBytes || string(frame[:magicBytes]) != zstdFrameStart[:magicBytes] || frame[magicBytes]&hasDictionary != 0 {
		return nil
	}
	flags := frame[magicBytes]
	start := magicBytes + 1 + [...]int{0, 2, 4, 8}[flags>>6]
	if flags&oneSegment == 0 || flags>>6 == 0 {
		start++ // the window, or a size of one byte
	}
	end := start
	for last := false; !last && end+zstdBlockHeader <= len(frame); {
		header := int(le.Uint16(frame[end:])) | int(frame[end+2])<<16
		stored := header >> 3
		if header>>1&3 == rleBlock {
			stored = 1
		}
		end, last = end+zstdBlockHeader+stored, header&1 == 1
	}
	if len(frame)-end != int(flags&hasChecksum) {
		return nil
	}
	return frame[start:end]
}
