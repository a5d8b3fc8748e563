package expr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Our functions and casts work in UTC. For a Spark session in another zone, an instant is
// turned into that zone's clock before a calendar is applied to it, and a clock into an
// instant wherever it meets one.

// ofInstants lists the calls that take instants as they are. All others look at a clock.
var ofInstants = strings.Fields(`= == != <> < <= > >= <=> in isnull isnotnull case if coalesce nvl ifnull nullif least greatest
	int bigint double unix_micros unix_millis unix_seconds from_utc_timestamp to_utc_timestamp`)

// zoned is term for a binder that has a zone.
func (b *binder) zoned(n *node, args []*term) (*term, error) {
	name := n.text
	if n.kind == columnNode {
		name = strings.ToLower(n.names[0])
	}
	switch {
	case n.kind == typedNode:
		return b.zonedLiteral(n)
	case n.kind == castNode:
		if to, err := typeNamed(name); err == nil {
			return b.zonedCast(args[0], to)
		}
	case n.kind != callNode && (n.kind != columnNode || name != "current_date"):
	case (name == "to_timestamp" || name == "timestamp") && len(args) == 1:
		return b.zonedCast(args[0], schema.Of(schema.TimestampTZ))
	case (name == "current_date" || name == "curdate" || name == "localtimestamp") && len(args) == 0:
		return b.zonedNow(n)
	case name == "current_timezone" || name == "convert_timezone" && len(args) == 2:
		if b.shifts() {
			return nil, fmt.Errorf("%s in a zone other than UTC is %w", name, ErrUnsupported)
		}
	case slices.Contains(ofInstants, name):
		return b.withInstants(n, args)
	default:
		return b.withClocks(n, args)
	}
	return b.term(n, args)
}

// shifts notes that the expression depends on the zone, and reports whether that is not UTC.
func (b *binder) shifts() bool {
	b.usesZone = true
	return b.zone != time.UTC
}

func (b *binder) zonedLiteral(n *node) (*term, error) {
	t, err := b.term(n, nil)
	if err != nil || !t.typ.IsInstant() {
		return t, err
	}
	return b.toInstant(constant(schema.Of(schema.String), schema.BytesValue(n.text)), t), nil
}

func (b *binder) zonedCast(t *term, to schema.Type) (*term, error) {
	switch {
	case to.IsInstant():
		t = b.toInstant(t, t)
	case !to.IsNumber():
		t = b.toClock(t)
	}
	return explicitCast(t, to)
}

func (b *binder) zonedNow(n *node) (*term, error) {
	t, err := b.term(n, nil)
	if err != nil || t.column != nil || !b.shifts() {
		return t, err
	}
	now, err := callFunction("now", nil)
	if err != nil {
		return nil, err
	}
	return b.zonedCast(now, t.typ)
}

func (b *binder) withInstants(n *node, args []*term) (*term, error) {
	switch {
	case len(args) > 0 && (strings.HasPrefix(n.text, "unix_") || strings.HasSuffix(n.text, "_utc_timestamp")):
		args[0] = b.toInstant(args[0], args[0])
	case slices.ContainsFunc(args, func(arg *term) bool { return arg.typ.IsInstant() }):
		for i, arg := range args {
			args[i] = b.toInstant(arg, arg)
		}
	}
	return b.term(n, args)
}

func (b *binder) withClocks(n *node, args []*term) (*term, error) {
	for i, arg := range args {
		args[i] = b.toClock(arg)
	}
	t, err := b.term(n, args)
	if err != nil || n.text != "date_trunc" {
		return t, err
	}
	clock, err := explicitCast(t, schema.Of(schema.Timestamp))
	if err != nil {
		return nil, err
	}
	return b.toInstant(clock, t), nil
}

// toClock returns what the zone's clock shows at an instant, and any other term as it is.
func (b *binder) toClock(t *term) *term {
	if !t.typ.IsInstant() || !b.shifts() {
		return t
	}
	zone := b.zone
	return apply(schema.Of(schema.Timestamp), func(v, _, _ schema.Value) (schema.Value, error) {
		instant := t.typ.Time(v)
		return moment(schema.Timestamp, instant.Add(offsetAt(instant, zone)))
	}, t)
}

// toInstant reads a date, a clock or text in the zone. Where there is nothing to shift it returns inUTC.
func (b *binder) toInstant(t, inUTC *term) *term {
	hasZone := func(v schema.Value) bool {
		parsed, err := literal.ParseMoment([]byte(strings.TrimSpace(v.Bytes())))
		return err == nil && parsed.HasZone
	}
	isClock := t.typ.Kind == schema.String || isMoment(t.typ) && !t.typ.IsInstant()
	if !isClock || t.isText() && hasZone(t.value) || !b.shifts() {
		return inUTC
	}
	instant, zone := schema.Of(schema.TimestampTZ), b.zone
	asUTC := conversion(t.typ, instant)
	return apply(instant, func(v, _, _ schema.Value) (schema.Value, error) {
		clock, err := asUTC(v, v, v)
		if err != nil || t.typ.Kind == schema.String && hasZone(v) {
			return clock, err
		}
		return moment(schema.TimestampTZ, schema.FromClock(instant.Time(clock), zone))
	}, t)
}
