//go:build cgo

package encode

import reference "github.com/DataDog/zstd"

// newZstdLibrary returns the reference library, which takes half to two thirds of the time of the one in Go.
func newZstdLibrary() zstdLibrary {
	state := reference.NewCtx()
	return func(dst *buffer, src []byte, level int) error {
		start := len(*dst)
		frame, err := state.CompressLevel(dst.extend(reference.CompressBound(len(src))), src, level)
		*dst = (*dst)[:start+len(frame)]
		return err
	}
}
