package delta

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// statsFields returns the fields whose statistics are recorded, under their
// physical names and within their structs.
func (s *shape) statsFields() []schema.Field {
	recorded := lists.SetOf(s.layout.Files.Stats)
	return keepLeaves(s.physical(), func(f schema.Field) bool { return recorded[f.ID] })
}

func keepLeaves(fields []schema.Field, keep func(schema.Field) bool) []schema.Field {
	var kept []schema.Field
	for _, f := range fields {
		if f.Type.Kind == schema.Struct {
			f.Type.Fields = keepLeaves(f.Type.Fields, keep)
			if len(f.Type.Fields) > 0 {
				kept = append(kept, f)
			}
		} else if keep(f) {
			kept = append(kept, f)
		}
	}
	return kept
}

// hasBounds reports whether Delta's readers expect bounds for a type.
func hasBounds(t schema.Type) bool {
	return t.Kind != schema.Boolean && t.Kind != schema.Binary && !t.Opaque()
}

// writeStats spells a new file's statistics. fields is from statsFields.
func (s *shape) writeStats(fields []schema.Field, file *format.DataFile) string {
	text := strconv.AppendInt([]byte(`{"`+statRows+`":`), file.Rows, 10)
	byID := file.Stats.Map()
	section := func(name string, spell func(schema.Type, schema.Stats) []byte) {
		text = appendMember(text, name, spellStruct(fields, func(f schema.Field) []byte {
			if stats, known := byID[f.ID]; known {
				return spell(f.Type, stats)
			}
			return nil
		}))
	}
	section(statMin, func(t schema.Type, stats schema.Stats) []byte { return spellBound(t, s.recordable(t, stats).Min) })
	section(statMax, func(t schema.Type, stats schema.Stats) []byte { return spellBound(t, s.recordable(t, stats).Max) })
	section(statNulls, func(_ schema.Type, stats schema.Stats) []byte {
		if stats.Nulls == schema.Unknown {
			return nil
		}
		return strconv.AppendInt(nil, stats.Nulls, 10)
	})
	if s.protocol.supports(deletionVectors) {
		text = appendMember(text, statTight, []byte("true"))
	}
	return string(append(text, '}'))
}

// recordable drops the bounds that Delta cannot hold, and shortens strings. With
// no count of NaNs to go by, a reader would take bounds to rule them out.
func (s *shape) recordable(t schema.Type, stats schema.Stats) schema.Stats {
	if !hasBounds(t) || t.IsFloating() && stats.NaNs != 0 {
		return schema.NoStats()
	}
	if t.IsFloating() && !stats.Max.IsNull() && stats.Max.Float() == 0 {
		stats.Max = schema.FloatValue(0) // deltalake takes -0.0 to be below zero in a bound, but not in a row
	}
	return stats.Truncated(t, s.statsPrefix())
}

// spellStruct returns a JSON object of what spell returns for each leaf, or nil
// if that is nothing.
func spellStruct(fields []schema.Field, spell func(schema.Field) []byte) []byte {
	const usualMember = 32
	text := append(make([]byte, 0, usualMember*len(fields)), '{')
	for _, f := range fields {
		if f.Type.Kind == schema.Struct {
			text = appendMember(text, f.Name, spellStruct(f.Type.Fields, spell))
		} else {
			text = appendMember(text, f.Name, spell(f))
		}
	}
	return closeObject(text)
}

// appendMember adds a member to an open object, unless its value is nil.
func appendMember(open []byte, name string, value []byte) []byte {
	if value == nil {
		return open
	}
	if len(open) > 1 {
		open = append(open, ',')
	}
	return append(append(appendQuoted(open, name), ':'), value...)
}

func closeObject(open []byte) []byte {
	if len(open) == 1 {
		return nil
	}
	return append(open, '}')
}

func quote(text string) []byte { return appendQuoted(make([]byte, 0, len(text)+2), text) }

func appendQuoted(dst []byte, text string) []byte {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError }) {
		quoted, _ := json.Marshal(text)
		return append(dst, quoted...)
	}
	return append(append(append(dst, '"'), text...), '"')
}

// spellBound returns a bound as JSON, or nil if not every reader could parse it.
func spellBound(t schema.Type, bound schema.Value) []byte {
	switch {
	case bound.IsNull() || t.Kind == schema.Binary:
		return nil
	case t.IsFloating() && (bound.IsNaN() || math.IsInf(bound.Float(), 0)):
		return nil
	case t.Kind == schema.String && !utf8.ValidString(bound.Bytes()):
		return nil
	case t.Kind == schema.String:
		return quote(bound.Bytes())
	case t.Kind != schema.Date && !t.IsTimestamp():
		return []byte(t.Format(bound))
	}
	switch moment := t.Time(bound); {
	case moment.Year() < 1 || moment.Year() > 9999:
		return nil
	case t.Kind == schema.Date:
		return quote(t.Format(bound))
	case t.IsInstant():
		return quote(moment.Format("2006-01-02T15:04:05.000Z"))
	default:
		return quote(moment.Format("2006-01-02T15:04:05.000"))
	}
}

// loosened returns a file's statistics as they stand once rows are deleted from it.
func loosened(stats string, rows int64) string {
	var members map[string]json.RawMessage
	// Statistics that cannot be read said nothing to anybody, and are replaced.
	_ = json.Unmarshal([]byte(stats), &members)
	delete(members, statRows)
	delete(members, statTight)
	text := strconv.AppendInt([]byte(`{"`+statRows+`":`), rows, 10)
	if rest, err := json.Marshal(members); err == nil && len(members) > 0 {
		text = append(append(text, ','), rest[1:len(rest)-1]...)
	}
	return string(append(appendMember(text, statTight, []byte("false")), '}'))
}
