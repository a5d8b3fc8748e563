package batch

import (
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Encoded is a column as a file holds it. It is known to be sound.
type Encoded interface {
	// Decode returns the values in their field's Arrow form.
	Decode() arrow.Array
	// Size returns the bytes that are held until Free.
	Size() int64
	Free()
}

// Deferred is a column that is decoded only if somebody looks at its values. One that
// reaches a file's writer may be copied there as it is. It is none of Arrow's own kinds
// of array, so whoever tells those apart calls Decoded first.
type Deferred struct {
	Encoded     Encoded
	field       schema.Field
	arrow       arrow.DataType
	rows, nulls int

	users   atomic.Int64
	once    sync.Once
	decoded arrow.Array
}

// Defer takes over a column whose values are all fit for a field.
func Defer(encoded Encoded, field schema.Field, rows, nulls int) *Deferred {
	d := &Deferred{Encoded: encoded, field: field, arrow: field.Type.Arrow(), rows: rows, nulls: nulls}
	d.users.Store(1)
	return d
}

// DeferredFor returns column if it is deferred and fit for a field, and otherwise nil.
func DeferredFor(field schema.Field, column arrow.Array) *Deferred {
	d, ok := column.(*Deferred)
	if !ok || d.field.Required != field.Required || !d.field.Type.Equal(field.Type) {
		return nil
	}
	return d
}

// DeferredSize returns the bytes of the deferred columns among rows.
func DeferredSize(rows arrow.RecordBatch) (size int64) {
	for _, column := range rows.Columns() {
		if d, ok := column.(*Deferred); ok {
			size += d.Encoded.Size()
		}
	}
	return size
}

// Decoded lends a column as one of Arrow's own arrays.
func Decoded(column arrow.Array) arrow.Array {
	d, ok := column.(*Deferred)
	if !ok {
		return column
	}
	d.once.Do(func() { d.decoded = d.Encoded.Decode() })
	return d.decoded
}

// Retain adds a user.
func (d *Deferred) Retain() { d.users.Add(1) }

// Release frees the column with its last user.
func (d *Deferred) Release() {
	if d.users.Add(-1) > 0 {
		return
	}
	d.Encoded.Free()
	if d.decoded != nil {
		d.decoded.Release()
	}
}

// DataType decodes nothing.
func (d *Deferred) DataType() arrow.DataType { return d.arrow }

// Len decodes nothing.
func (d *Deferred) Len() int { return d.rows }

// NullN decodes nothing.
func (d *Deferred) NullN() int { return d.nulls }

// Data decodes the column.
func (d *Deferred) Data() arrow.ArrayData { return Decoded(d).Data() }

// NullBitmapBytes decodes the column.
func (d *Deferred) NullBitmapBytes() []byte { return Decoded(d).NullBitmapBytes() }

// IsNull decodes the column.
func (d *Deferred) IsNull(i int) bool { return Decoded(d).IsNull(i) }

// IsValid decodes the column.
func (d *Deferred) IsValid(i int) bool { return Decoded(d).IsValid(i) }

// ValueStr decodes the column.
func (d *Deferred) ValueStr(i int) string { return Decoded(d).ValueStr(i) }

// GetOneForMarshal decodes the column.
func (d *Deferred) GetOneForMarshal(i int) any { return Decoded(d).GetOneForMarshal(i) }

// MarshalJSON decodes the column.
func (d *Deferred) MarshalJSON() ([]byte, error) { return Decoded(d).MarshalJSON() }

func (d *Deferred) String() string { return Decoded(d).String() }
