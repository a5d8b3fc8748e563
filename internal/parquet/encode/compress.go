package encode

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
)

// codec is a kind of compression with its settings.
type codec struct {
	id    format.CompressionCodec
	level int
	// pageBytes is about the size of a page before compression.
	pageBytes int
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

// compress appends src, compressed, to dst.
func (c codec) compress(dst *buffer, src []byte, content shape) error {
	switch c.id {
	case format.Snappy:
		compressSnappy(dst, src, content)
	case format.Zstd:
		return compressZstd(dst, src, c.level)
	case format.Gzip:
		return compressGzip(dst, src, c.level)
	default:
		dst.add(src)
	}
	return nil
}

var zstdEncoders [zstd.SpeedBestCompression + 1]sync.Pool

func compressZstd(dst *buffer, src []byte, level int) error {
	// The default is the fastest level: the slower ones gain little on encoded pages.
	speed := zstd.EncoderLevelFromZstd(level)
	encoder, ok := zstdEncoders[speed].Get().(*zstd.Encoder)
	if !ok {
		var err error
		// The page has a checksum of its own.
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true),
			zstd.WithAllLitEntropyCompression(true))
		if err != nil {
			return fmt.Errorf("start zstd: %w", err)
		}
	}
	defer zstdEncoders[speed].Put(encoder)
	dst.reserve(encoder.MaxEncodedSize(len(src)))
	*dst = encoder.EncodeAll(src, *dst)
	return nil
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
