package schema

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

const secondsPerDay = 24 * 60 * 60

// Format spells v, a value of the primitive type t, without losing a digit.
// Times are ISO 8601 in UTC, and bytes are hexadecimal.
func (t Type) Format(v Value) string {
	if v.IsNull() {
		return "null"
	}
	switch t.Kind {
	case Boolean:
		return strconv.FormatBool(v.Bool())
	case Float:
		return formatFloat(v.Float(), 32)
	case Double:
		return formatFloat(v.Float(), 64)
	case Decimal:
		return formatDecimal(v.Decimal().BigInt().String(), t.Scale)
	case Date:
		return t.Time(v).Format(time.DateOnly)
	case Time:
		return t.Time(v).Format("15:04:05.999999")
	case Timestamp, TimestampNs:
		return t.Time(v).Format("2006-01-02T15:04:05.999999999")
	case TimestampTZ, TimestampTZNs:
		return t.Time(v).Format(time.RFC3339Nano)
	case String:
		return v.Bytes()
	case UUID:
		var id uuid.UUID
		copy(id[:], v.Bytes())
		return id.String()
	case Binary, Fixed, Variant, Geometry, Geography:
		return hex.EncodeToString([]byte(v.Bytes()))
	default:
		return strconv.FormatInt(v.Int(), 10)
	}
}

// Time returns a date, a time or a timestamp as a time in UTC.
func (t Type) Time(v Value) time.Time {
	switch {
	case t.Kind == Date:
		return time.Unix(v.Int()*secondsPerDay, 0).UTC()
	case t.InNanos():
		return time.Unix(0, v.Int()).UTC()
	default:
		return time.UnixMicro(v.Int()).UTC()
	}
}

// formatFloat keeps a point or an exponent, so that the text reads back as a float.
func formatFloat(f float64, bits int) string {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.FormatFloat(f, 'e', -1, bits)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', -1, bits) + ".0"
	default:
		return strconv.FormatFloat(f, 'f', -1, bits)
	}
}

func formatDecimal(unscaled string, scale int) string {
	if scale <= 0 {
		return unscaled
	}
	digits := strings.TrimPrefix(unscaled, "-")
	sign := unscaled[:len(unscaled)-len(digits)]
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}
