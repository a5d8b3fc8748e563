package formattest

import (
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func keepsStatistics(h *harness) {
	layout := h.create("p string, price decimal(5,2), n long, big decimal(38,10), at timestamptz, s struct<x int>", "p,price")
	big, err := decimal128.FromString("1234567890123456789012345678.0123456789", 38, 10)
	h.check(err)
	bounds := map[string][2]schema.Value{
		"n":   {schema.IntValue(-1 << 63), schema.IntValue(1<<63 - 1)},
		"big": {schema.DecimalValue(big.Negate()), schema.DecimalValue(big)},
		"at":  {schema.IntValue(-250_700), schema.IntValue(1_743_494_400_250_700)},
		"s.x": {schema.IntValue(3), schema.IntValue(4)},
	}
	file := dataFile("a %41 b:c", schema.BytesValue("k=v/5% ñ"), schema.DecimalValue(decimal128.FromI64(-150)))
	byID := map[int]schema.Stats{}
	for name, bound := range bounds {
		_, field, _ := layout.Schema.Resolve(name)
		byID[field.ID] = schema.Stats{Values: fileRows, Nulls: 1, Min: bound[0], Max: bound[1]}
	}
	file.Stats = schema.Pack(byID)
	commit := h.append(file, dataFile("nulls", schema.Value{}, schema.Value{}))

	for _, checkpoint := range []bool{false, true} {
		_, err := h.table.Tidy(h.Context(), commit.Ref, checkpoint)
		h.check(err)
		files := h.files()
		got := files[nameOf(file)]
		h.wantEqual("file", []any{got.Path, got.Size, got.Rows, got.Partition}, []any{file.Path, file.Size, file.Rows, file.Partition})
		h.wantEqual("null partition", files["nulls"].Partition, partition.Tuple{{}, {}})
		for id, want := range file.Stats.All() {
			stats, _ := got.Stats.Of(id)
			encloses := !stats.Min.IsNull() && stats.Min.Compare(want.Min) <= 0 && stats.Max.Compare(want.Max) >= 0
			if stats.Nulls != 1 || !encloses {
				h.Errorf("statistics of %s: got %+v, want %+v", layout.Schema.NameOf(id), stats, want)
			}
		}
	}
}

// partitionFilter matches the files whose first partition value may be the one given.
type partitionFilter schema.Value

func (f partitionFilter) MayMatch(_ partition.Spec, partitions []schema.Stats, _ map[int]schema.Stats) bool {
	if len(partitions) == 0 || partitions[0].Min.IsNull() || partitions[0].Max.IsNull() {
		return true
	}
	return partitions[0].Min.Compare(schema.Value(f)) <= 0 && partitions[0].Max.Compare(schema.Value(f)) >= 0
}

func filtersFiles(h *harness) {
	h.create("p int, n long", "p")
	h.append(dataFile("a", schema.IntValue(1)), dataFile("b", schema.IntValue(2)))
	h.append(dataFile("c", schema.IntValue(3)))
	h.append(dataFile("d", schema.IntValue(2)))
	h.wantNames(h.filesOf(h.latest(), format.FileQuery{Filter: partitionFilter(schema.IntValue(2))}), "b", "d")
}

func keepsOneSetOfDeletes(h *harness) {
	if !h.create("id long", "").PositionDeletes {
		h.Fatal("the table does not allow the deletes that it was made for")
	}
	wantDeleted := func(name string, want int64) {
		h.Helper()
		file := h.files()[name]
		if file.Rows != fileRows || len(file.Deletes) != 1 || file.Deletes[0].Rows != want || file.Deletes[0].Shared {
			h.Errorf("%s: got %d rows and deletes %+v, want one set of %d", name, file.Rows, file.Deletes, want)
		}
	}
	a := dataFile("a")
	h.commit(format.Change{
		Operation: format.Upsert, Add: []format.DataFile{a, dataFile("b"), dataFile("c")},
		Deletes: []format.Deletes{{File: format.LiveFile{DataFile: a}, Rows: dv.Of(1)}},
	})
	wantDeleted("a", 1)
	live := h.files()
	h.commit(format.Change{Operation: format.Delete, Deletes: []format.Deletes{
		{File: live["a"], Rows: dv.Of(1, 4, 7)}, {File: live["b"], Rows: dv.Of(0, 9)},
	}})
	wantDeleted("a", 3)
	h.wantEqual("first row id", h.files()["a"].FirstRowID, live["a"].FirstRowID)
	h.commit(format.Change{Operation: format.Delete, Remove: []format.LiveFile{h.files()["a"]}})
	h.wantNames(h.files(), "b", "c")
	wantDeleted("b", 2)
	h.wantEqual("deletes of an untouched file", len(h.files()["c"].Deletes), 0)
}
