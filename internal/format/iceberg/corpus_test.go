package iceberg

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/scan"
	"github.com/lakeweir/lakeweir/internal/schema"
	"github.com/lakeweir/lakeweir/internal/store"
	"github.com/lakeweir/lakeweir/internal/testkit/corpus"
	"github.com/lakeweir/lakeweir/internal/testkit/gen"
)

func rowsOf(t *testing.T, layout *format.Layout, files []format.LiveFile) []string {
	t.Helper()
	var rows []string
	for _, file := range files {
		err := must(scan.New(store.Local(), layout, scan.Options{})).ReadFile(t.Context(), file, func(batch arrow.RecordBatch) error {
			rows = append(rows, gen.Rows(batch)...)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return rows
}

func TestReadsTablesOfOtherEngines(t *testing.T) {
	dir := corpus.Dir(t)
	cases := regexp.MustCompile(`(?m)^iceberg\t(\S+)\t.*metadata=([^;]+);`).
		FindAllStringSubmatch(string(must(os.ReadFile(filepath.Join(dir, "cases.tsv")))), -1)
	if len(cases) == 0 {
		t.Fatal("the corpus lists no Iceberg table")
	}
	for _, match := range cases {
		t.Run(match[1], func(t *testing.T) {
			folder := must(store.Canonical(filepath.Join(dir, "iceberg", match[1], "table")))
			for _, place := range []string{store.Join(folder, match[2]), folder} {
				s := must(Open(store.Local(), place).Latest(t.Context()))
				files := must(s.Files(t.Context(), format.FileQuery{Stats: true}))
				if slices.ContainsFunc(files, func(f format.LiveFile) bool { return !strings.HasPrefix(f.Path, folder) }) {
					t.Fatalf("a file is looked for in the table's old place: %v", files)
				}
				plain := &format.Layout{Schema: s.Layout().Schema.Rewrite(func(f *schema.Field) { f.Aliases = nil })}
				expected := format.LiveFile{DataFile: format.DataFile{Path: store.Join(store.Dir(folder), "expected.parquet"), Rows: schema.Unknown}}
				if diff := gen.DiffUnordered(rowsOf(t, plain, []format.LiveFile{expected}), rowsOf(t, s.Layout(), files)); diff != "" {
					t.Errorf("%s: %s", place, diff)
				}
				if faults := must(s.Check(t.Context())); len(faults) > 0 {
					t.Errorf("faults: %q", faults)
				}
				if err := s.Writable(); err == nil || !strings.Contains(err.Error(), "moved") {
					t.Errorf("a moved table is writable, or does not say why not: %v", err)
				}
			}
		})
	}
}
