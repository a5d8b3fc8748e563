//go:build !cgo

package parquet

import (
	"sync"

	"github.com/klauspost/compress/zstd"
)

var zstdDecoders sync.Pool

func decompressZstd(dst, src []byte) error {
	decoder, ok := zstdDecoders.Get().(*zstd.Decoder)
	if !ok {
		var err error
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return err
		}
	}
	defer zstdDecoders.Put(decoder)
	out, err := decoder.DecodeAll(src, dst[:0])
	err = filled(dst, len(out), err)
	if err == nil && len(out) > 0 && &out[0] != &dst[0] {
		copy(dst, out)
	}
	return err
}
