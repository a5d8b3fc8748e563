package message

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Convert returns the value as package json reads it.
func (v Value) Convert() ([]byte, error) {
	if v.Type == nil {
		return v.JSON, nil
	}
	return v.Type.appendValue(make([]byte, 0, len(v.JSON)+len(v.JSON)/4), v.JSON)
}

// appendValue leaves a value of an unexpected shape as it is, for its column to judge.
func (t *Type) appendValue(to, value []byte) ([]byte, error) {
	if t == nil || t.Form == Plain || len(value) == 0 {
		return append(to, value...), nil
	}
	text, isString := json.Text(value)
	isNumber := value[0] == '-' || value[0]-'0' <= 9
	switch kind := t.Column.Kind; {
	case t.Form == Base64 && isString:
		raw, err := decodeBase64(text)
		return append(hex.AppendEncode(append(to, '"'), raw), '"'), err
	case t.Form == Unscaled && isString:
		return appendUnscaled(to, text, t.Scale)
	case t.Form == MaybeUnscaled && isString:
		return t.appendEither(to, value, text)
	case (t.Form == OwnScale || t.Form == MaybeUnscaled) && value[0] == '{':
		return appendOwnScale(to, value)
	case (t.Form == Days || t.Form == Epoch || t.Form == Clock) && isNumber:
		return t.appendCount(to, value)
	case kind == schema.List && value[0] == '[':
		return t.appendList(to, value)
	case kind == schema.Map && value[0] == '[':
		return t.appendPairs(to, value)
	case (kind == schema.Struct || kind == schema.Map) && value[0] == '{':
		return t.appendObject(to, value)
	default:
		return append(to, value...), nil
	}
}

func (t *Type) appendObject(to, object []byte) (_ []byte, fault error) {
	to, next := append(to, '{'), 0
	err := json.Members(object, func(name, value []byte) bool {
		var field *Type
		switch {
		case t.Column.Kind == schema.Map:
			field = t.Fields[0]
		case next < len(t.Names) && t.Names[next] == string(name):
			field = t.Fields[next]
		default:
			field = t.Field(string(name))
		}
		next++
		if to, fault = field.appendValue(json.AppendName(to, name), value); fault != nil {
			fault = inColumn(string(name), fault)
		}
		return fault == nil
	})
	return append(to, '}'), cmp.Or(fault, err)
}

// inColumn returns a *source.RowError without a Place.
func inColumn(name string, err error) error {
	if inner, isRow := errors.AsType[*source.RowError](err); isRow {
		return &source.RowError{Column: name + "." + inner.Column, Err: inner.Err}
	}
	return &source.RowError{Column: name, Err: err}
}

func (t *Type) appendList(to, array []byte) (_ []byte, fault error) {
	to = append(to, '[')
	err := json.Elements(array, func(value []byte) bool {
		to, fault = t.Fields[0].appendValue(json.AppendComma(to), value)
		return fault == nil
	})
	return append(to, ']'), cmp.Or(fault, err)
}

// appendPairs takes a map whose keys are not text, which Connect writes as a list of pairs.
func (t *Type) appendPairs(to, array []byte) (_ []byte, fault error) {
	to = append(to, '{')
	err := json.Elements(array, func(pair []byte) bool {
		var parts [][]byte
		fault = json.Elements(pair, func(part []byte) bool {
			parts = append(parts, part)
			return true
		})
		if fault != nil || len(parts) != 2 {
			fault = fmt.Errorf("%s is not a key and a value", literal.Quote(pair))
			return false
		}
		if text, isString := json.Text(parts[0]); isString {
			parts[0] = text
		}
		to, fault = t.Fields[0].appendValue(json.AppendName(to, parts[0]), parts[1])
		return fault == nil
	})
	return append(to, '}'), cmp.Or(fault, err)
}

func decodeBase64(text []byte) ([]byte, error) {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return nil, fmt.Errorf("%s is not base64", literal.Quote(text))
	}
	return raw, nil
}

// maxDigits is above PostgreSQL's, which has the longest numbers.
const maxDigits = 150_000

func appendUnscaled(to, encoded []byte, scale int) ([]byte, error) {
	raw, err := decodeBase64(encoded)
	if err != nil {
		return to, err
	}
	if len(raw) == 0 || len(raw) > maxDigits/2 || scale > maxDigits || scale < -maxDigits {
		return to, fmt.Errorf("%s is no decimal of the scale %d", literal.Quote(encoded), scale)
	}
	n := new(big.Int).SetBytes(raw)
	to = append(to, '"')
	if raw[0] >= 0x80 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))), n)
		to = append(to, '-')
	}
	digits := n.String()
	if scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	} else if n.Sign() != 0 {
		digits += strings.Repeat("0", -scale)
	}
	return append(append(to, digits...), '"'), nil
}

// appendEither reads a value such as 1000, which is base64 too, as the column's others are spelled.
func (t *Type) appendEither(to, value, text []byte) ([]byte, error) {
	_, err := decodeBase64(text)
	_, isNumber := literal.ScanNumber(text)
	isText := err != nil
	switch seen := &t.spellings; {
	case isText && isNumber:
		seen.text.Store(true)
	case isText: // Its column refuses it.
	case !isNumber:
		seen.base64.Store(true)
	case seen.text.Load() == seen.base64.Load():
		return to, option.Errorf("%s may be a number or base64; have the connector send its schemas, or give the column "+
			"the type long or string with {column-type}", literal.Quote(text))
	default:
		isText = seen.text.Load()
	}
	if isText {
		return append(to, value...), nil
	}
	return appendUnscaled(to, text, t.Scale)
}

func appendOwnScale(to, object []byte) ([]byte, error) {
	var encoded, scale []byte
	err := json.Members(object, func(name, value []byte) bool {
		switch string(name) {
		case "value":
			encoded, _ = json.Text(value)
		case "scale":
			scale = value
		}
		return true
	})
	digits, scaleErr := strconv.Atoi(string(scale))
	if err != nil || scaleErr != nil {
		return to, fmt.Errorf("%s is not a decimal's scale and value", literal.Quote(object))
	}
	return appendUnscaled(to, encoded, digits)
}

// What Debezium sends for PostgreSQL's infinities, in any unit.
const (
	infinity      = 9223372036825200000
	minusInfinity = -9223372036832400000
)

func (t *Type) appendCount(to, number []byte) ([]byte, error) {
	n, err := strconv.ParseInt(string(number), 10, 64)
	const secondsInDay = 24 * 60 * 60
	switch {
	case err != nil || t.Form == Days && int64(int32(n)) != n:
		return to, fmt.Errorf("%s is no count of days or of parts of a second", literal.Quote(number))
	case t.Form == Days:
		return AppendTime(to, time.Unix(n*secondsInDay, 0), schema.Date), nil
	case t.Unit == 0:
		return to, option.Errorf("%d has no unit, since the event has no schema; give one with {epoch-unit}", n)
	case n == infinity:
		return append(to, `"infinity"`...), nil
	case n == minusInfinity:
		return append(to, `"-infinity"`...), nil
	}
	inSecond := int64(time.Second / t.Unit)
	if t.Form == Epoch {
		return AppendTime(to, time.Unix(n/inSecond, n%inSecond*int64(t.Unit)), t.Column.Kind), nil
	}
	sign, seconds, nanos := "", n/inSecond, n%inSecond*int64(t.Unit)
	if n < 0 {
		sign, seconds, nanos = "-", -seconds, -nanos
	}
	fraction := strings.TrimRight(fmt.Sprintf(".%09d", nanos), ".0")
	return fmt.Appendf(to, `"%s%02d:%02d:%02d%s"`, sign, seconds/3600, seconds/60%60, seconds%60, fraction), nil
}

// AppendTime appends a moment as a string for a column of a kind.
func AppendTime(to []byte, moment time.Time, kind schema.Kind) []byte {
	layout := time.RFC3339Nano
	switch kind {
	case schema.Date:
		layout = time.DateOnly
	case schema.Timestamp, schema.TimestampNs:
		layout = "2006-01-02T15:04:05.999999999"
	default:
	}
	return append(moment.UTC().AppendFormat(append(to, '"'), layout), '"')
}

// AppendFloat appends a number of 32 or 64 bits, which need not be finite.
func AppendFloat(to []byte, f float64, bits int) []byte {
	text := strconv.FormatFloat(f, 'g', -1, bits)
	return append(to, strings.Replace(strings.TrimPrefix(text, "+"), "Inf", "Infinity", 1)...)
}

// AppendBase64 appends bytes as a string.
func AppendBase64(to, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(to, '"'), raw), '"')
}
