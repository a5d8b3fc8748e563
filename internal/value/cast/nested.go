package cast

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// child casts a child array. The rows of its errors are the child's.
func (c *caster) child(a arrow.Array, from arrow.Field, to schema.Field) (arrow.Array, []Error, error) {
	to.Name = c.path + "." + to.Name
	return Sift(a, to, Options{CheckUTF8: c.CheckUTF8, Metadata: from.Metadata})
}

// matchFields returns the position among the input's fields of each of ours, or -1.
func (c *caster) matchFields(from *arrow.StructType) ([]int, error) {
	sources := slices.Repeat([]int{-1}, len(c.to.Fields))
	for position, field := range from.Fields() {
		i := schema.Schema(c.to.Fields).Index(field.Name)
		if i < 0 {
			return nil, option.Errorf("the table has no field %q; add it with {evolve}, or leave it out", c.path+"."+field.Name)
		}
		if sources[i] >= 0 {
			return nil, fmt.Errorf("fields %q and %q of column %q are both the table's %q; rename or leave out one",
				from.Field(sources[i]).Name, field.Name, c.path, c.to.Fields[i].Name)
		}
		sources[i] = position
	}
	return sources, nil
}

func (c *caster) structs(a *array.Struct) (arrow.Array, error) {
	from := a.DataType().(*arrow.StructType)
	sources, err := c.matchFields(from)
	if err != nil {
		return nil, err
	}
	unchanged := arrow.TypeEqual(from, c.to.Arrow())
	children := make([]arrow.ArrayData, len(sources))
	for i, to := range c.to.Fields {
		var input arrow.Array
		var field arrow.Field
		if sources[i] >= 0 {
			input, field = retained(a.Field(sources[i])), from.Field(sources[i])
		} else {
			input = batch.Repeat(to, to.Default, a.Len())
		}
		defer input.Release()
		out, bad, err := c.child(input, field, to)
		if err != nil {
			return nil, err
		}
		defer out.Release()
		for _, fault := range bad {
			if a.IsValid(fault.Row) {
				c.bad = append(c.bad, fault)
			}
		}
		children[i], unchanged = out.Data(), unchanged && out == input
	}
	if unchanged {
		return retained(a), nil
	}
	return assemble(c.to.Arrow(), a, children), nil
}

// extent is the elements that the rows of a list show.
type extent struct {
	offsetBuffer *memory.Buffer
	offsets      []int32 // among the elements that are shown
	low, high    int64   // enclose them in the list's child
	picks        []int32 // their positions from low; nil where that is all, in order
}

func extentOf(a array.ListLike) (e extent, ok bool) {
	e.offsetBuffer, e.offsets = batch.Allocate[int32](a.Len() + 1)
	e.offsets[0] = 0
	var shown int64
	packed := true
	for row := range a.Len() {
		if start, end := a.ValueOffsets(row); a.IsValid(row) && end > start {
			if shown == 0 {
				e.low, e.high = start, start
			}
			packed = packed && start == e.high
			e.low, e.high, shown = min(e.low, start), max(e.high, end), shown+end-start
		}
		e.offsets[row+1] = int32(shown)
	}
	if max(shown, e.high-e.low) > math.MaxInt32 {
		return e, false
	}
	for row := 0; !packed && row < a.Len(); row++ {
		start, _ := a.ValueOffsets(row)
		for i := range e.offsets[row+1] - e.offsets[row] {
			e.picks = append(e.picks, int32(start-e.low)+i)
		}
	}
	return e, true
}

// lists casts lists of every layout, and maps.
func (c *caster) lists(a array.ListLike) (arrow.Array, error) {
	shown, ok := extentOf(a)
	if !ok {
		return nil, c.tooLarge()
	}
	fields := []arrow.Field{a.DataType().(arrow.ListLikeType).ElemField()}
	inputs := []arrow.Array{a.ListValues()}
	if c.to.Kind == schema.Map {
		entries := a.ListValues().(*array.Struct)
		fields, inputs = entries.DataType().(*arrow.StructType).Fields(), []arrow.Array{entries.Field(0), entries.Field(1)}
	}
	unchanged := arrow.TypeEqual(a.DataType(), c.to.Arrow())
	children := make([]arrow.ArrayData, len(inputs))
	for i, whole := range inputs {
		input := array.NewSlice(whole, shown.low, shown.high)
		defer input.Release()
		out, err := c.elements(input, fields[i], c.to.Fields[i], shown)
		if err != nil {
			return nil, err
		}
		defer out.Release()
		children[i], unchanged = out.Data(), unchanged && out == input
	}
	if unchanged {
		shown.offsetBuffer.Release()
		return retained(a), nil
	}
	if to, isMap := c.to.Arrow().(*arrow.MapType); isMap {
		entries := mapEntries(to, children[0], children[1])
		defer entries.Release()
		children = []arrow.ArrayData{entries}
	}
	return assemble(c.to.Arrow(), a, children, shown.offsetBuffer), nil
}

// elements casts the elements that are shown, and charges their faults to the list's rows.
func (c *caster) elements(a arrow.Array, from arrow.Field, to schema.Field, shown extent) (arrow.Array, error) {
	out, bad, err := c.child(a, from, to)
	if err != nil {
		return nil, err
	}
	if shown.picks != nil {
		defer out.Release()
		bad = pickErrors(bad, shown.picks)
		if out, err = c.gather(out, shown.picks); err != nil {
			return nil, err
		}
	}
	row := 0
	for _, fault := range bad {
		for int(shown.offsets[row+1]) <= fault.Row {
			row++
		}
		fault.Row = row
		c.bad = append(c.bad, fault)
	}
	return out, nil
}

// mapEntries hides null keys, whose rows were refused: Arrow panics at them.
func mapEntries(t *arrow.MapType, keys, values arrow.ArrayData) arrow.ArrayData {
	buffers := append([]*memory.Buffer{nil}, keys.Buffers()[1:]...)
	present := array.NewData(keys.DataType(), keys.Len(), buffers, keys.Children(), 0, keys.Offset())
	defer present.Release()
	return array.NewData(t.Elem(), keys.Len(), []*memory.Buffer{nil}, []arrow.ArrayData{present, values}, 0, 0)
}
