package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/lakeweir/lakeweir/internal/file/gunzip"
	"github.com/lakeweir/lakeweir/internal/file/parquet/unsnappy"
)

var errPageSize = errors.New("its size is not the one that its header gives")

// decompress fills dst with the content of src, which must be exactly that long.
// It writes nothing beyond len(dst), and is safe for concurrent use.
func decompress(codec format.CompressionCodec, dst, src []byte) error {
	if len(dst) == 0 && len(src) == 0 {
		return nil
	}
	dst = dst[:len(dst):len(dst)]
	var err error
	switch codec {
	case format.Uncompressed:
		err = filled(dst, len(src), nil)
		copy(dst, src)
	case format.Snappy:
		err = unsnappy.Decode(dst, src)
	case format.Zstd:
		err = decompressZstd(dst, src)
	case format.Gzip:
		err = decompressGzip(dst, src)
	case format.Brotli:
		err = readExactly(dst, brotli.NewReader(bytes.NewReader(src)))
	case format.Lz4Raw:
		err = decompressLz4(dst, src)
	case format.Lz4:
		// Writers disagreed on what this codec means.
		if !decompressHadoopLz4(dst, src) {
			err = decompressLz4(dst, src)
		}
	default:
		return fmt.Errorf("compression %s is not supported; rewrite the file with snappy or zstd", codec)
	}
	if err != nil {
		return fmt.Errorf("damaged %s page: %w", codec, err)
	}
	return nil
}

// filled turns a codec's result into an error unless it gave all of dst.
func filled(dst []byte, n int, err error) error {
	if err == nil && n != len(dst) {
		return errPageSize
	}
	return err
}

func decompressGzip(dst, src []byte) error {
	reader := gunzip.NewReader(bytes.NewReader(src))
	defer reader.Close()
	return readExactly(dst, reader)
}

// readExactly reads on to the end of the stream, where its checksum is.
func readExactly(dst []byte, stream io.Reader) error {
	if _, err := io.ReadFull(stream, dst); err != nil {
		if errors.Is(err, io.EOF) {
			return errPageSize
		}
		return err
	}
	var extra [1]byte
	switch _, err := io.ReadFull(stream, extra[:]); {
	case err == nil:
		return errPageSize
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

func decompressLz4(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	return filled(dst, n, err)
}

// decompressHadoopLz4 reports whether src is a series of blocks that each
// follow their two sizes, and fill dst.
func decompressHadoopLz4(dst, src []byte) bool {
	const headerSize = 8
	for len(src) >= headerSize {
		size, stored := uint64(binary.BigEndian.Uint32(src)), uint64(binary.BigEndian.Uint32(src[4:]))
		src = src[headerSize:]
		if size > uint64(len(dst)) || stored > uint64(len(src)) || decompressLz4(dst[:size:size], src[:stored]) != nil {
			return false
		}
		dst, src = dst[size:], src[stored:]
	}
	return len(dst) == 0 && len(src) == 0
}
