package scan

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// keyedFile has two row groups of several pages. n counts the rows, and key is in no order. The
// page that has the text of damage fails its checksum, which shows whether it is read.
func (f *fixture) keyedFile(damage string) format.LiveFile {
	const groupRows, batchRows = 20_000, 1000
	var content bytes.Buffer
	w := must(parquet.NewWriter(&content, f.layout.Schema, parquet.WriterOptions{FieldIDs: true, Compression: "none", Keys: []int{1}}))
	for first := 0; first < 2*groupRows; first += batchRows {
		var rows []string
		for n := first; n < first+batchRows; n++ {
			rows = append(rows, fmt.Sprintf(`{"n":%d,"key":"k%d-%d","text":"t%d.","more":[%d]}`, n, n*7919%1000, n, n, n))
		}
		batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, f.layout.Schema.Arrow(), strings.NewReader("["+strings.Join(rows, ",")+"]"))
		err = w.Write(must(batch, err))
		if w.PendingRows() == groupRows {
			err = errors.Join(err, w.FlushRowGroup())
		}
		if err != nil {
			f.Fatal(err)
		}
	}
	summary := must(w.Close())
	if damage != "" {
		content.Bytes()[bytes.Index(content.Bytes(), []byte(damage))]++
	}
	file := format.DataFile{Path: f.put(content.Bytes()), Size: summary.Size, Rows: summary.Rows}
	return format.LiveFile{DataFile: file, FirstRowID: schema.Unknown}
}

func TestOnlyPagesThatMayMatchAreRead(t *testing.T) {
	f := newFixture(t, columns("n long, key string, text string, more list<int>"))
	const row = "30001,k919-30001,t30001.,[30001]"
	for damage, filters := range map[string][]string{
		"k919-5001":  {"key = 'k919-30001'", "key IN ('k919-30001', 'k5') OR key = 'k6' OR key IS NULL"}, // by the bloom filter
		"k919-21001": {"n = 30001 AND key > 'k'", "n BETWEEN 30001 AND 30002 AND key LIKE '%1'"},         // by the page index
		"t21001.":    {"key LIKE '%-30001'"},                                                             // by the filter's own column
	} {
		file := f.keyedFile(damage)
		f.expectError("checksum", file)
		for _, filter := range filters {
			f.expect(row, Options{Filter: f.where(filter)}, file)
		}
		if got, err := f.scan(Options{Only: map[string]*dv.Set{file.Path: dv.Of(30001)}}, file); got != row || err != nil {
			t.Errorf("got %s, %v of one row", got, err)
		}
	}
}

func TestChosenRowsKeepTheirPlaces(t *testing.T) {
	f := newFixture(t, columns("n long, key string, text string, more list<int>"))
	f.layout.Lineage = &format.Lineage{RowID: columns("_row_id long", 100)[0], Version: columns("_version long", 101)[0]}
	file := f.keyedFile("")
	file.FirstRowID, file.RowVersion, file.Deletes = 100_000, 3, []format.DeleteFile{f.vector(9000, 39_999)}
	for _, ids := range [][]int{{1}, {1, 2, 3}} {
		o := Options{Columns: ids, Filter: f.where("n IN (5, 9000, 9001, 39998, 39999)"), Lineage: true, Origin: true}
		got := strings.Fields(must(f.scan(o, file)))
		for i, n := range []int{5, 9001, 39_998} {
			if len(got) != 3 || !strings.HasPrefix(got[i], fmt.Sprint(n, ",")) || !strings.HasSuffix(got[i], fmt.Sprintf(",%d,3,%d", 100_000+n, n)) {
				t.Fatalf("got %v", got)
			}
		}
	}
	f.expect("0 1 2", Options{Columns: []int{1}, Filter: f.where("NOT (key IN ('k5', 'k6')) AND n < 3")}, file)
}

func TestFiltersAreAskedInAnObjectStoreToo(t *testing.T) {
	f := newFixture(t, columns("n long, key string, text string, more list<int>"))
	file := f.keyedFile("k919-5001")
	content := must(f.store.ReadAll(f.Context(), file.Path))
	file.Path = "s3://bucket/t/keyed"
	if err := f.store.Put(f.Context(), file.Path, content); err != nil {
		t.Fatal(err)
	}
	f.expectError("checksum", file)
	f.expect("30001,k919-30001,t30001.,[30001]", Options{Filter: f.where("key = 'k919-30001'")}, file)
}
