package encode

import (
	"bytes"
	"fmt"
	"math/bits"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/parquet-go/parquet-go/format"
)

// codec is a kind of compression with its settings.
type codec struct {
	id    format.CompressionCodec
	level int
	// pageBytes is about the size of a page before compression.
	pageBytes int
	advice    *advice // for the column, or nil
}

func codecOf(name string, level int) (codec, error) {
	const highestZstdLevel = 22
	c, highest := codec{level: level, pageBytes: 512 << 10}, level
	switch strings.ToLower(name) {
	case "", "snappy":
		c.id = format.Snappy
	case "none", "uncompressed":
		c.id = format.Uncompressed
	case "zstd":
		c.id, highest = format.Zstd, highestZstdLevel
	case "gzip":
		c.id, highest = format.Gzip, gzip.BestCompression
	default:
		return codec{}, fmt.Errorf("cannot write compression %q; use snappy, zstd, gzip or none", name)
	}
	if level > highest {
		return codec{}, fmt.Errorf("%s has no level %d; use 1 to %d", name, level, highest)
	}
	return c, nil
}

// shape is what is known of a page's content. It may speed up compression.
type shape struct {
	plain bool // values, and not indices
	longs int  // plain 64-bit integers at the end
	// texts counts the plain byte arrays at the end, and textBytes their bytes.
	texts, textBytes int
}

// compress appends src, compressed, to dst.
func (c codec) compress(dst *buffer, src []byte, content shape) error {
	switch c.id {
	case format.Snappy:
		compressSnappy(dst, src, content)
	case format.Zstd:
		return compressZstd(dst, src, content, c.level, c.advice)
	case format.Gzip:
		return compressGzip(dst, src, c.level)
	default:
		dst.add(src)
	}
	return nil
}

// trialSize returns how much compress appends to dst, and takes it back.
func trialSize(dst *buffer, compress func()) int {
	start := len(*dst)
	compress()
	size := len(*dst) - start
	*dst = (*dst)[:start]
	return size
}

// varyingBytes returns in how many low bytes the 64-bit integers at the end of a page differ.
// Keys and prices do in few, and a search for matches spends a long time finding that out.
func varyingBytes(src []byte, longs int) int {
	values := view[uint64](src[len(src)-8*longs:])
	var differences uint64
	for _, v := range values {
		differences |= v ^ values[0]
	}
	return (bits.Len64(differences) + 7) / 8
}

var gzipWriters [gzip.BestCompression + 1]sync.Pool

func compressGzip(dst *buffer, src []byte, level int) (err error) {
	const defaultLevel = 5
	if level <= 0 {
		level = defaultLevel
	}
	dst.reserve(len(src) + len(src)/64)
	out := bytes.NewBuffer(*dst)
	writer, ok := gzipWriters[level].Get().(*gzip.Writer)
	if ok {
		writer.Reset(out)
	} else if writer, err = gzip.NewWriterLevel(out, level); err != nil {
		return fmt.Errorf("start gzip: %w", err)
	}
	defer gzipWriters[level].Put(writer)
	if _, err = writer.Write(src); err == nil {
		err = writer.Close()
	}
	*dst = out.Bytes()
	return err
}
