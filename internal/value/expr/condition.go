package expr

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// truth is ordered so that AND is the least, OR the greatest and NOT the negative.
type truth int8

const (
	no      truth = -1
	unknown truth = 0
	yes     truth = 1
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// condition is a boolean expression in which NOT has sunk to the leaves. It is
// then enough to know where each part is true.
type condition interface {
	negate() condition
	at(f *frame, row int) (truth, error)
	// narrow clears keep wherever the condition is not true. It computes nothing
	// that could fail for a row that is already cleared.
	narrow(f *frame, keep []bool)
	judge(e *evidence) verdict
}

// junction is AND if all is set, and otherwise OR.
type junction struct {
	all   bool
	parts []condition
}

func (j junction) negate() condition {
	return junction{all: !j.all, parts: lists.Map(j.parts, condition.negate)}
}

func (j junction) at(f *frame, row int) (truth, error) {
	result, decisive := truthOf(j.all), truthOf(!j.all)
	for _, part := range j.parts {
		t, err := part.at(f, row)
		if err != nil || t == decisive {
			return t, err
		}
		if t == unknown {
			result = unknown
		}
	}
	return result, nil
}

func (j junction) narrow(f *frame, keep []bool) {
	if j.all || len(j.parts) == 1 {
		for _, part := range j.parts {
			part.narrow(f, keep)
		}
		return
	}
	open, trial := slices.Clone(keep), make([]bool, len(keep))
	clear(keep)
	for _, part := range j.parts {
		copy(trial, open)
		part.narrow(f, trial)
		for row, hit := range trial {
			if hit {
				keep[row], open[row] = true, false
			}
		}
	}
}

// member asks whether a value is in a set.
type member struct {
	subject *term
	set     set
	negated bool
	onNull  truth
}

func (m member) negate() condition {
	m.negated, m.onNull = !m.negated, -m.onNull
	return m
}

func (m member) of(v schema.Value) truth {
	if v.IsNull() {
		return m.onNull
	}
	return truthOf(m.set.holds(v) != m.negated)
}

func (m member) at(f *frame, row int) (truth, error) {
	v, err := m.subject.eval(f, row)
	return m.of(v), err
}

func (m member) narrow(f *frame, keep []bool) {
	if m.subject.column == nil {
		for row := range keep {
			keep[row] = keep[row] && m.of(f.value(m.subject, row)) == yes
		}
		return
	}
	v := f.vector(m.subject.column)
	hits := make([]bool, len(keep))
	mark(m.set, v.values, hits)
	if len(v.nullable) > 0 {
		for row := range hits {
			if v.isNull(row) {
				hits[row] = (m.onNull == yes) != m.negated
			}
		}
	}
	combine := bitutil.BitmapAnd
	if m.negated {
		combine = bitutil.BitmapAndNot
	}
	combine(bytesOf(keep), bytesOf(hits), 0, 0, bytesOf(keep), 0, 8*int64(len(keep)))
}

// bytesOf returns the same memory, so that many flags can be combined at once.
func bytesOf(flags []bool) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flags))), len(flags))
}

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

func isNull(subject *term) condition {
	return member{subject: subject, set: newList(nil), onNull: yes}
}

// oneOf is SQL's IN, which is never false if a value is null.
func oneOf(subject *term, values []schema.Value) condition {
	test := member{subject: subject, set: newList(values)}
	if slices.ContainsFunc(values, schema.Value.IsNull) {
		return junction{parts: []condition{test, null().asCondition()}}
	}
	return test
}
