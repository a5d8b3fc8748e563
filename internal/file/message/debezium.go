package message

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Op is the kind of one of Debezium's events.
type Op string

// The kinds. A Read is a row of a snapshot, and a Note a message in the database's log.
const (
	Create   Op = "c"
	Read     Op = "r"
	Update   Op = "u"
	Delete   Op = "d"
	Truncate Op = "t"
	Note     Op = "m"
)

// Event is a change to a database's table.
type Event struct {
	Op Op
	// After is an object for a Create, a Read or an Update.
	Before, After Value

	source []byte
	nanos  int64
}

// Envelope says how Debezium's events are read.
type Envelope struct {
	placeholder placeholder
	// units has those of counts of time by their columns, and under "" that of the others.
	units map[string]time.Duration
}

// NewEnvelope takes the options of the same names. It returns nil if there is no envelope.
func NewEnvelope(name, unavailableValue string, epochUnits []string) (*Envelope, error) {
	switch {
	case name == "" && (unavailableValue != "" || len(epochUnits) > 0):
		return nil, option.Errorf("{unavailable-value} and {epoch-unit} need {envelope debezium}")
	case name == "":
		return nil, nil
	case name != "debezium":
		return nil, option.Errorf("{envelope} %q is not debezium", name)
	}
	e := &Envelope{placeholder: newPlaceholder(cmp.Or(unavailableValue, "__debezium_unavailable_value")), units: map[string]time.Duration{}}
	for _, text := range epochUnits {
		at := strings.LastIndexByte(text, '=')
		unit := map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}[text[at+1:]]
		if unit == 0 {
			return nil, option.Errorf("{epoch-unit} %q is not s, ms, us or ns, alone or after COLUMN=", text)
		}
		e.units[strings.ToLower(text[:max(at, 0)])] = unit
	}
	return e, nil
}

// Assume returns the type of rows that come without a schema: what Debezium sends for the
// columns whose types have been declared. It is nil if all of that is Plain.
func (e *Envelope) Assume(columns schema.Schema) (row *Type) {
	for _, c := range columns {
		t := &Type{Column: c.Type, Scale: c.Type.Scale, Unit: cmp.Or(e.units[strings.ToLower(c.Name)], e.units[""])}
		switch kind := c.Type.Kind; {
		case c.Guess != schema.Declared:
		case kind == schema.Decimal:
			t.Form = MaybeUnscaled
		case kind == schema.Date:
			t.Form = Days
		case kind == schema.Time:
			t.Form = Clock
		case c.Type.IsTimestamp():
			t.Form = Epoch
		case kind == schema.Binary:
			t.Form = Base64
		}
		if t.Form != Plain {
			row = cmp.Or(row, Struct())
			row.Add(c.Name, t)
		}
	}
	return row
}

var errNoEvent = option.Errorf(`it is no event of Debezium's, which has "op", "before" and "after"; ` +
	"if the connector unwraps its events, leave out {envelope}")

// ParseEvent takes a value that is not null apart.
func ParseEvent(v Value) (e Event, err error) {
	err = json.Members(v.JSON, func(name, value []byte) bool {
		switch string(name) {
		case "op":
			op, _ := json.Text(value)
			e.Op = Op(op)
		case "before":
			e.Before = Value{value, v.Type.Field("before")}
		case "after":
			e.After = Value{value, v.Type.Field("after")}
		case "source":
			e.source = value
		case "ts_ms":
			e.noteTime(value, time.Millisecond)
		case "ts_us":
			e.noteTime(value, time.Microsecond)
		case "ts_ns":
			e.noteTime(value, time.Nanosecond)
		}
		return true
	})
	return e, cmp.Or(err, e.check())
}

func (e *Event) noteTime(number []byte, unit time.Duration) {
	n, _ := strconv.ParseInt(string(number), 10, 64) // 0 for null
	e.nanos = max(e.nanos, n*int64(unit))
}

func (e *Event) check() error {
	switch e.Op {
	case "":
		return errNoEvent
	case Delete, Truncate, Note:
		return nil
	case Create, Read, Update:
		if e.After.IsNull() || e.After.JSON[0] != '{' {
			return errors.New(`the event has no object "after", as those of a relational database have`)
		}
		return nil
	default:
		return fmt.Errorf("the event has the op %s, which is none of c, r, u, d, t and m", literal.Quote([]byte(e.Op)))
	}
}

// CheckBefore refuses a delete in which a column that it needs only has a filler. PostgreSQL usually
// logs the primary key alone, and Debezium then sends zero for each column that cannot be null.
func (e Event) CheckBefore(key []string, order string) error {
	if e.Op != Delete || string(Member(e.source, "connector")) != `"postgresql"` {
		return nil
	}
	filled := ""
	if value := Member(e.Before.JSON, order); value != nil && isFiller(value) && e.hasOnlyFillersBeside(key) {
		filled = order
	}
	if len(key) == 1 && string(Member(e.Before.JSON, key[0])) == `""` {
		filled = key[0]
	}
	if filled == "" {
		return nil
	}
	return &source.RowError{Column: filled, Err: errors.New("a delete needs it, and Debezium has only sent a filler; " +
		"REPLICA IDENTITY FULL makes it send the value")}
}

func (e Event) hasOnlyFillersBeside(key []string) bool {
	only := true
	_ = json.Members(e.Before.JSON, func(name, value []byte) bool { // It has been read as a row.
		only = isFiller(value) || slices.ContainsFunc(key, func(column string) bool { return strings.EqualFold(column, string(name)) })
		return only
	})
	return only
}

func isFiller(value []byte) bool {
	text := strings.TrimPrefix(strings.Trim(string(value), `"`), "1970-01-01")
	return strings.Trim(text, "0.:-TZ[]{}") == "" || text == "null" || text == "false" || text == "AA=="
}

// Rows are those of an event, converted. One that it lacks is nil.
type Rows struct {
	Before, After []byte
	// Unavailable has the columns that After leaves out, since the event has no value for them.
	Unavailable []string
	// BeforeInPart is set if Before leaves out any.
	BeforeInPart bool
}

// MovesKey is only ever true of a key that is not the source's own.
func (r Rows) MovesKey(key []string) (moves bool) {
	for _, name := range key {
		before := Value{JSON: Member(r.Before, name)}
		if before.IsNull() {
			return false
		}
		moves = moves || !bytes.Equal(before.JSON, Member(r.After, name))
	}
	return moves
}

// ErrNewRowLacksValue is the fault of a Create with an unavailable value, as one has whose key was changed.
var ErrNewRowLacksValue = errors.New("the row is new under this key, and Debezium has not sent the value; " +
	"in PostgreSQL, REPLICA IDENTITY FULL makes it do so")

// Rows gives those without a type the assumed one.
func (e *Envelope) Rows(event Event, assumed *Type) (rows Rows, err error) {
	if !event.Before.IsNull() {
		var lacking []string
		if rows.Before, lacking, err = e.row(event.Before, Value{}, assumed); err != nil {
			return rows, err
		}
		rows.BeforeInPart = len(lacking) > 0
	}
	if !event.After.IsNull() {
		rows.After, rows.Unavailable, err = e.row(event.After, event.Before, assumed)
	}
	return rows, err
}

func (e *Envelope) row(v, earlier Value, assumed *Type) (row []byte, unavailable []string, err error) {
	v.Type = cmp.Or(v.Type, assumed)
	available := append(make([]byte, 0, len(v.JSON)), '{')
	err = json.Members(v.JSON, func(name, value []byte) bool {
		if e.placeholder.is(value, v.Type, name) {
			value = Member(earlier.JSON, string(name))
			if (Value{JSON: value}).IsNull() || e.placeholder.is(value, v.Type, name) {
				unavailable = append(unavailable, string(name))
				return true
			}
		}
		available = append(json.AppendName(available, name), value...)
		return true
	})
	if err != nil {
		return nil, nil, err
	}
	row, err = Value{append(available, '}'), v.Type}.Convert()
	return row, unavailable, err
}

// Member returns the value that an object has for a column, or nil.
func Member(object []byte, column string) (found []byte) {
	// What is no object has no members, and is refused where it is read as a row.
	_ = json.Members(object, func(name, value []byte) bool {
		if string(name) == column {
			found = value
			return false
		}
		if found == nil && len(name) == len(column) && strings.EqualFold(string(name), column) {
			found = value
		}
		return true
	})
	return found
}

// Mark is an event's place among those of its table. It is stored with a position.
type Mark struct {
	// Log sorts as places in the database's log do. It is empty if the event names none that we know.
	Log string `json:"log,omitempty"`
	// Nanos is when the connector took the event up.
	Nanos int64 `json:"nanos,omitempty"`
}

// Mark is only good for comparing with a truncation's, which no open transaction spans.
func (e Event) Mark() Mark {
	mark := Mark{Nanos: e.nanos}
	// Such a row is read beside the log, and the place that it names may be blank.
	if string(Member(e.source, "snapshot")) == `"incremental"` {
		return mark
	}
	// PostgreSQL's, MySQL's and Oracle's.
	for _, names := range [][]string{{"lsn"}, {"file", "pos"}, {"scn"}} {
		for _, name := range names {
			if part := (Value{JSON: Member(e.source, name)}); !part.IsNull() {
				text := strings.Trim(string(part.JSON), `"`)
				mark.Log += fmt.Sprintf("%03d%s", len(text), text)
			}
		}
		if mark.Log != "" {
			break
		}
	}
	return mark
}

// Compare returns 0 if it cannot tell which came first.
func (m Mark) Compare(other Mark) int {
	if m.Log != "" && other.Log != "" && m.Log != other.Log {
		return cmp.Compare(m.Log, other.Log)
	}
	if m.Nanos == 0 || other.Nanos == 0 {
		return 0
	}
	return cmp.Compare(m.Nanos, other.Nanos)
}
