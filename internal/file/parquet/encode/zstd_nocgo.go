//go:build !cgo

package encode

import "github.com/klauspost/compress/zstd"

func newZstdLibrary() zstdLibrary {
	var encoders [zstd.SpeedBestCompression + 1]*zstd.Encoder
	return func(dst *buffer, src []byte, level int) (err error) {
		speed := zstd.EncoderLevelFromZstd(level)
		if encoders[speed] == nil {
			// The page has a checksum of its own.
			encoders[speed], err = zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1),
				zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true),
				zstd.WithAllLitEntropyCompression(true))
			if err != nil {
				return err
			}
		}
		dst.reserve(encoders[speed].MaxEncodedSize(len(src)))
		*dst = encoders[speed].EncodeAll(src, *dst)
		return nil
	}
}
