package literal

import (
	"encoding/binary"
	"errors"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

var errWKB = errors.New("the value is not a shape in ISO WKB, as bytes or in hexadecimal; convert it, as with ST_AsBinary")

// CheckWKB returns an error unless the bytes are one whole shape. PostGIS's extended form is none.
func CheckWKB(wkb []byte) error {
	r := wkbReader{rest: wkb}
	r.shape(0)
	if r.failed || len(r.rest) > 0 {
		return errWKB
	}
	return nil
}

type wkbReader struct {
	rest   []byte
	order  binary.ByteOrder
	failed bool
}

func (r *wkbReader) take(length int) []byte {
	if r.failed || length > len(r.rest) {
		r.failed = true
		return make([]byte, 4)
	}
	taken := r.rest[:length]
	r.rest = r.rest[length:]
	return taken
}

func (r *wkbReader) number() int { return int(r.order.Uint32(r.take(4))) }

func (r *wkbReader) shape(depth int) {
	const point, line, polygon, collection = 1, 2, 3, 7
	// The thousands of a shape's code stand for XY, XYZ, XYM and XYZM.
	pointBytes := [...]int{16, 24, 24, 32}
	order := r.take(1)[0]
	r.order = [...]binary.ByteOrder{binary.BigEndian, binary.LittleEndian}[order&1]
	code := r.number()
	kind, axes := code%1000, code/1000
	switch {
	case order > 1 || kind < point || kind > collection || axes >= len(pointBytes) || depth > schema.MaxDepth:
		r.failed = true
	case kind == point:
		r.take(pointBytes[axes])
	case kind == line:
		r.take(r.number() * pointBytes[axes])
	case kind == polygon:
		for rings := r.number(); rings > 0 && !r.failed; rings-- {
			r.take(r.number() * pointBytes[axes])
		}
	default:
		for parts := r.number(); parts > 0 && !r.failed; parts-- {
			r.shape(depth + 1)
		}
	}
}
