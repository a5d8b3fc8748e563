//go:build cgo

package parquet

import (
	"sync"

	reference "github.com/DataDog/zstd"
)

var zstdDecoders = sync.Pool{New: func() any { return reference.NewCtx() }}

// decompressZstd uses the reference library, which is faster than the one in Go.
func decompressZstd(dst, src []byte) error {
	if len(src) == 0 {
		return errPageSize
	}
	size := len(dst)
	if size == 0 {
		dst = make([]byte, 1) // the library takes no empty slice
	}
	decoder := zstdDecoders.Get().(reference.Ctx)
	defer zstdDecoders.Put(decoder)
	n, err := decoder.DecompressInto(dst, src)
	return filled(dst[:size], n, err)
}
