package encode

import "encoding/binary"

// thrift appends Thrift's compact protocol. The structures in parquet-go lack
// the NaN counts and the exactness of bounds, and cost an allocation a field.
// Callers give field numbers as parquet.thrift does, in rising order.
type thrift struct {
	out   []byte
	last  [8]int // the latest field number in each open struct
	depth int
}

// The protocol's type codes.
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftByte   = 3
	thriftI32    = 5
	thriftI64    = 6
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12
)

// field takes numbers to rise, as all of ours do.
func (t *thrift) field(number int, code byte) {
	const longestStep = 15
	if step := number - t.last[t.depth]; step <= longestStep {
		t.out = append(t.out, byte(step)<<4|code)
	} else {
		t.out = binary.AppendVarint(append(t.out, code), int64(number))
	}
	t.last[t.depth] = number
}

func (t *thrift) rawInt(n int64) { t.out = binary.AppendVarint(t.out, n) }

func (t *thrift) rawBinary(b string) {
	t.out = append(binary.AppendUvarint(t.out, uint64(len(b))), b...)
}

func boolCode(b bool) byte {
	if b {
		return thriftTrue
	}
	return thriftFalse
}

func (t *thrift) rawBool(b bool) { t.out = append(t.out, boolCode(b)) }

func (t *thrift) bool(number int, b bool) { t.field(number, boolCode(b)) }

func (t *thrift) i8(number int, n byte) {
	t.field(number, thriftByte)
	t.out = append(t.out, n)
}

func (t *thrift) i32(number, n int) {
	t.field(number, thriftI32)
	t.rawInt(int64(n))
}

func (t *thrift) i64(number int, n int64) {
	t.field(number, thriftI64)
	t.rawInt(n)
}

func (t *thrift) binary(number int, b string) {
	t.field(number, thriftBinary)
	t.rawBinary(b)
}

// list starts a list, whose elements the caller appends.
func (t *thrift) list(number int, code byte, length int) {
	const longList = 15
	t.field(number, thriftList)
	t.out = append(t.out, byte(min(length, longList))<<4|code)
	if length >= longList {
		t.out = binary.AppendUvarint(t.out, uint64(length))
	}
}

// begin starts a struct that is a field.
func (t *thrift) begin(number int) {
	t.field(number, thriftStruct)
	t.element()
}

// element starts a struct in a list.
func (t *thrift) element() {
	t.depth++
	t.last[t.depth] = 0
}

func (t *thrift) end() {
	t.stop()
	t.depth--
}

// stop ends the outermost struct, after which another may start.
func (t *thrift) stop() {
	t.out = append(t.out, 0)
	t.last[t.depth] = 0
}

// empty appends a field that is a struct without fields.
func (t *thrift) empty(number int) {
	t.begin(number)
	t.end()
}
