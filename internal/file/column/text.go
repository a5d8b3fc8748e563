package column

import (
	"errors"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// IsNull reports whether a cell that is not in quotes means null.
func (b *Builder) IsNull(text []byte) bool {
	if len(text) == 0 || b.notation.IsNull(text) {
		return true
	}
	isJSON := b.Form == Variant && string(guess.Trim(text)) == "null"
	return b.Form != String && !isJSON && b.notation.MayBeNull(guess.Trim(text))
}

// AppendJSON appends a JSON value to a column of variants. After an error b is unchanged.
func (b *Builder) AppendJSON(text []byte) (err error) {
	if b.scratch, err = b.variants.AppendParsed(b.scratch[:0], text); err == nil {
		b.appendBytes(b.scratch)
	}
	return err
}

// AppendString appends a JSON string's content.
func (b *Builder) AppendString(text []byte) error {
	if b.plain {
		switch b.Form {
		case String:
			b.appendBytes(text)
			return nil
		case Date:
			if days, ok := plainDate(text); ok && len(text) == dateLength {
				push(b, days)
				return nil
			}
		case Timestamp:
			if micros, ok := plainTimestamp(text, b.Field.Type.Kind == schema.TimestampTZ); ok {
				push(b, micros)
				return nil
			}
		}
	}
	if b.notation.IsNull(text) {
		b.AppendNull()
		return nil
	}
	return b.AppendText(guess.String, text)
}

// AppendText appends a scalar in any spelling. After an error b is unchanged.
func (b *Builder) AppendText(token guess.Token, text []byte) error {
	if b.Guessed && !b.Evidence.Admits(token, text) {
		return b.Contradiction(text)
	}
	if b.Form == String {
		if b.Guessed && !b.notation.MayBeNull(guess.Trim(text)) { // the first value confirms the guess
			b.Guessed, b.plain = false, !b.nullsLookPlain()
		}
		b.appendBytes(text)
		return nil
	}
	if token == guess.Cell {
		text = guess.Trim(text)
	}
	if b.Form == Variant && !b.IsNull(text) {
		return b.AppendJSON(text)
	}
	isBytes := b.offsets && len(text) == 0 && !b.Field.Type.Opaque()
	if !isBytes && (token == guess.Cell && b.notation.MayBeNull(text) || b.notation.IsNull(text)) {
		b.AppendNull()
		return nil
	}
	if b.Field.Guess != schema.Declared {
		if misfit := b.notation.Misfit(b.Field.Type, token, text); misfit != nil {
			return misfit.Refusal()
		}
	}
	err := b.appendScalar(token, text)
	for _, reason := range [...]error{literal.ErrSyntax, literal.ErrRange, literal.ErrInexact, literal.ErrZone} {
		if err != nil && errors.Is(err, reason) {
			return b.Refusal(text, reason)
		}
	}
	return err
}

// Refusal returns the error for a value that the column's type does not hold.
func (b *Builder) Refusal(text []byte, reason error) error {
	if b.Guessed {
		return b.Contradiction(text)
	}
	return option.Errorf("%w; correct the value, or give the column another type, as with {retype-column}", literal.Explain(b.Field.Type, text, reason))
}

// Contradiction returns the error for a value that shows a guessed type to be wrong.
func (b *Builder) Contradiction(text []byte) error {
	return &guess.Doubt{Err: option.Errorf("%s is unlike the values from which the type %s was guessed; give the type with {schema}",
		literal.Quote(text), b.Field.Type)}
}

func (b *Builder) appendScalar(token guess.Token, text []byte) error {
	switch t := b.Field.Type; {
	case t.IsInteger() || t.IsFloating() || b.Form == Decimal:
		return b.appendNumber(token, text)
	case b.Form == Bool:
		value, err := literal.Bool(text)
		return pushUnless(err, b, value)
	case b.Form == Date || t.IsTimestamp():
		return b.appendMoment(text)
	case t.Kind == schema.Time:
		micros, err := literal.Time(text)
		return pushUnless(err, b, micros)
	case token != guess.Number && (t.Kind == schema.Binary || t.Kind == schema.Fixed || t.Kind == schema.UUID || t.IsSpatial()):
		var err error
		if b.scratch, err = literal.AppendBytes(b.scratch[:0], t, text); err == nil {
			b.appendRaw(b.scratch)
		}
		return err
	default:
		return literal.ErrSyntax
	}
}

func pushUnless[T any](err error, b *Builder, value T) error {
	if err == nil {
		push(b, value)
	}
	return err
}

func (b *Builder) appendRaw(value []byte) {
	if b.offsets {
		b.appendBytes(value)
		return
	}
	b.reserve(1)
	copy(b.values[b.length*b.width:], value)
	b.length++
}

func (b *Builder) appendNumber(token guess.Token, text []byte) error {
	if token == guess.Cell || token == guess.String && b.notation.Decimal == ',' {
		var scratch [64]byte
		plain, err := b.notation.Number(scratch[:], text)
		if err != nil {
			return err
		}
		b.scratch = append(b.scratch[:0], plain...)
		text = b.scratch
	}
	switch t := b.Field.Type; t.Kind {
	case schema.Double:
		f, err := literal.Float(text, 64)
		return pushUnless(err, b, f)
	case schema.Float:
		f, err := literal.Float(text, 32)
		return pushUnless(err, b, float32(f))
	case schema.Decimal:
		n, err := literal.Decimal(text, t.Precision, t.Scale)
		return pushUnless(err, b, n)
	default:
		n, err := literal.Count(t, text)
		if err == nil {
			b.appendCount(n)
		}
		return err
	}
}

func (b *Builder) appendCount(n int64) {
	switch b.width {
	case 1:
		push(b, int8(n))
	case 2:
		push(b, int16(n))
	case 4:
		push(b, int32(n))
	default:
		push(b, n)
	}
}

func (b *Builder) appendMoment(text []byte) error {
	moment, err := b.notation.Moment(text)
	// Its first values had a zone, or were given one. Nobody has said that these are in UTC.
	if err == nil && b.Field.Guess == schema.Guessed && b.Field.Type.IsInstant() && !moment.HasZone && b.notation.Zone == nil {
		return option.Errorf("%s has no zone, unlike the values from which the type was guessed; add one, or pass {time-zone}", literal.Quote(text))
	}
	if err == nil && b.Field.Type.IsInstant() {
		moment, err = b.notation.InZone(moment)
	}
	if err != nil {
		return err
	}
	n, err := moment.As(b.Field.Type)
	if err == nil {
		b.appendCount(n)
	}
	return err
}

// AppendDefault appends what stands for a value that was left out, and returns how
// many values that took.
func (b *Builder) AppendDefault() int {
	if b.notesOmissions {
		b.Omitted = append(b.Omitted, int32(b.length))
	}
	if !b.defaults {
		return b.AppendNull()
	}
	switch v, t := b.Field.Default, b.Field.Type; {
	case t.Kind == schema.Double:
		push(b, v.Float())
	case t.Kind == schema.Float:
		push(b, float32(v.Float()))
	case b.Form == Decimal:
		push(b, v.Decimal())
	case b.offsets || t.Kind == schema.Fixed || t.Kind == schema.UUID:
		b.appendRaw([]byte(v.Bytes()))
	default:
		b.appendCount(v.Int())
	}
	return 1
}
