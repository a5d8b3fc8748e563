package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/file/parquet/encode"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// What a file may ask of the reader. All are far above real use.
const (
	maxFooterBytes  = 256 << 20
	maxSchemaFields = 100_000
	maxSchemaDepth  = 100
	maxColumnChunks = 4 << 20 // row groups count as chunks too
	maxGroupRows    = 1<<31 - 1
	maxPageBytes    = 512 << 20 // as stored, decompressed or decoded
	maxHeldBytes    = 4 << 30   // of the current pages of all columns
	maxRowBytes     = 1 << 30   // of one column
)

// fileFooter is the part of FileMetaData that reading needs. The numbers in the
// functions that parse it are the field ids of parquet.thrift.
type fileFooter struct {
	elements  []footerElement
	groups    []footerGroup
	orders    []int // the member of each leaf's ColumnOrder
	createdBy string
	encrypted bool
	// arrowSchema is an IPC message in base64, if the writer used Arrow.
	arrowSchema []byte
	spark       map[string]string // the keys that describe its calendar
	seals       []uint32          // of each chunk, if we wrote them
	indexSums   []uint32          // likewise
}

type footerElement struct {
	name       string
	id         int
	physical   format.Type // absent for a group
	length     int
	repetition format.FieldRepetitionType
	children   int
	logical    annotation
	exactly    *schema.Type // that an INT96 is read as, in place of being cut to fit
}

type footerGroup struct {
	rows   int64
	chunks []footerChunk
}

type footerChunk struct {
	codec                   format.CompressionCodec
	elsewhere               bool   // in another file
	encodings               uint16 // a bit for each
	values                  int64
	offset, size, plainSize int64
	statistics              []byte // still encoded, since few are ever wanted

	offsetIndex, columnIndex, bloom extent
}

const absent = -1

// readFooter returns the encoded footer and the tail of the file that holds it.
// It takes one request unless the footer is longer than guess.
func readFooter(r io.ReaderAt, size, guess int64) (footer, tail []byte, err error) {
	const magicLength, trailerLength = 4, 8
	if size < magicLength+trailerLength {
		return nil, nil, fmt.Errorf("%d bytes are too few for a Parquet file; it may be cut short", size)
	}
	tail = make([]byte, min(size, guess))
	if err := readFullAt(r, tail, size-int64(len(tail))); err != nil {
		return nil, nil, err
	}
	trailer := tail[len(tail)-trailerLength:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	switch ending := string(trailer[4:]); {
	case ending == "PARE":
		return nil, nil, errEncrypted
	case ending != "PAR1":
		return nil, nil, errors.New("it does not end as a Parquet file does; it is cut short or of another format")
	case length > size-magicLength-trailerLength:
		return nil, nil, damaged("the footer is longer than the file")
	case length > maxFooterBytes:
		return nil, nil, overLimit("the footer's size in bytes", maxFooterBytes)
	}
	if missing := length + trailerLength - int64(len(tail)); missing > 0 {
		tail = append(make([]byte, missing, length+trailerLength), tail...)
		if err := readFullAt(r, tail[:missing], size-int64(len(tail))); err != nil {
			return nil, nil, err
		}
	}
	end := int64(len(tail) - trailerLength)
	return tail[end-length : end], tail, nil
}

var errEncrypted = errors.New("encrypted Parquet files are not supported; decrypt it first")

func damaged(fault string, args ...any) error {
	return fmt.Errorf("the file is damaged: "+fault, args...)
}

func overLimit(what string, limit int64) error {
	return fmt.Errorf("%s is above the limit of %d", what, limit)
}

func readFullAt(r io.ReaderAt, p []byte, offset int64) error {
	n, err := r.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return damaged("it ends at byte %d", offset+int64(n))
	default:
		return err
	}
}

func parseFooter(encoded []byte) (*fileFooter, error) {
	var f fileFooter
	c := newThriftCursor(encoded)
	chunks := 0
	for id := range c.fields() {
		switch id {
		case 2:
			for range c.items() {
				f.elements = append(f.elements, parseElement(c))
				if len(f.elements) > maxSchemaFields {
					return nil, overLimit("the number of columns", maxSchemaFields)
				}
			}
		case 4:
			for range c.items() {
				group := parseGroup(c)
				chunks += 1 + len(group.chunks)
				if chunks > maxColumnChunks {
					return nil, overLimit("the number of column chunks", maxColumnChunks)
				}
				f.groups = append(f.groups, group)
			}
		case 5:
			f.parseKeys(c)
		case 6:
			f.createdBy = string(c.bytes())
		case 7:
			f.orders = parseOrders(c)
		case 8:
			f.encrypted = true
		}
	}
	if c.err != nil {
		return nil, damaged("the footer cannot be read: %w", c.err)
	}
	return &f, nil
}

func (f *fileFooter) parseKeys(c *thriftCursor) {
	f.spark = map[string]string{}
	for range c.items() {
		var key, value []byte
		for id := range c.fields() {
			switch id {
			case 1:
				key = c.bytes()
			case 2:
				value = c.bytes()
			}
		}
		switch string(key) {
		case sparkVersionKey, sparkLegacyKey, sparkInt96Key, sparkZoneKey:
			f.spark[string(key)] = string(value)
		case encode.SealsKey:
			f.seals = encode.ParseSums(string(value))
		case encode.IndexSumsKey:
			f.indexSums = encode.ParseSums(string(value))
		case "ARROW:schema":
			f.arrowSchema = value
		}
	}
}

func parseOrders(c *thriftCursor) (orders []int) {
	for i := range c.items() {
		if i < maxSchemaFields {
			orders = append(orders, unionMember(c))
		}
	}
	return orders
}

func unionMember(c *thriftCursor) (member int) {
	for id := range c.fields() {
		member = id
	}
	return member
}

func parseElement(c *thriftCursor) footerElement {
	e := footerElement{physical: absent}
	converted, precision, scale := absent, 0, 0
	for id := range c.fields() {
		switch id {
		case 1:
			e.physical = format.Type(c.int())
		case 2:
			e.length = c.int()
		case 3:
			e.repetition = format.FieldRepetitionType(c.int())
		case 4:
			e.name = string(c.bytes())
		case 5:
			e.children = c.int()
		case 6:
			converted = c.int()
		case 7:
			scale = c.int()
		case 8:
			precision = c.int()
		case 9:
			e.id = c.int()
		case 10:
			e.logical = parseAnnotation(c)
		}
	}
	if e.logical.kind == 0 {
		e.logical = convertedAnnotation(deprecated.ConvertedType(converted), precision, scale)
	}
	return e
}

func parseGroup(c *thriftCursor) (g footerGroup) {
	for id := range c.fields() {
		switch id {
		case 1:
			for range c.items() {
				g.chunks = append(g.chunks, parseChunk(c))
				if len(g.chunks) > maxSchemaFields {
					c.fail(errThriftMalformed)
				}
			}
		case 3:
			g.rows = c.int64()
		}
	}
	return g
}

func parseChunk(c *thriftCursor) (chunk footerChunk) {
	for id := range c.fields() {
		switch id {
		case 1:
			chunk.elsewhere = len(c.bytes()) > 0
		case 3:
			chunk.parseMetadata(c)
		case 4:
			chunk.offsetIndex.offset = c.int64()
		case 5:
			chunk.offsetIndex.size = c.int64()
		case 6:
			chunk.columnIndex.offset = c.int64()
		case 7:
			chunk.columnIndex.size = c.int64()
		}
	}
	return chunk
}

func (chunk *footerChunk) parseMetadata(c *thriftCursor) {
	for id := range c.fields() {
		switch id {
		case 2:
			for range c.items() {
				chunk.encodings |= 1 << uint(c.int())
			}
		case 4:
			chunk.codec = format.CompressionCodec(c.int())
		case 5:
			chunk.values = c.int64()
		case 6:
			chunk.plainSize = c.int64()
		case 7:
			chunk.size = c.int64()
		case 9, 11:
			// The chunk starts with its first data page or its dictionary. Some
			// writers record 0 for the one that is missing.
			if offset := c.int64(); offset > 0 && (chunk.offset == 0 || offset < chunk.offset) {
				chunk.offset = offset
			}
		case 12:
			start := c.rest
			c.skip()
			chunk.statistics = start[:len(start)-len(c.rest)]
		case 14:
			chunk.bloom.offset = c.int64()
		case 15:
			chunk.bloom.size = c.int64()
		}
	}
}

func (chunk footerChunk) uses(encoding format.Encoding) bool { return chunk.encodings>>encoding&1 != 0 }

type footerStatistics struct {
	min, max             []byte // in the column's order
	signedMin, signedMax []byte // compared as signed, whatever the type
	nulls, nans          int64
}

func parseStatistics(encoded []byte) footerStatistics {
	s := footerStatistics{nulls: schema.Unknown, nans: schema.Unknown}
	c := newThriftCursor(encoded)
	for id := range c.fields() {
		switch id {
		case 1:
			s.signedMax = c.bytes()
		case 2:
			s.signedMin = c.bytes()
		case 3:
			s.nulls = c.int64()
		case 5:
			s.max = c.bytes()
		case 6:
			s.min = c.bytes()
		case 9:
			s.nans = c.int64()
		}
	}
	return s
}
