package delta

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/testkit/corpus"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func forEachCorpusTable(t *testing.T, test func(l *lake, location string)) {
	locations, err := filepath.Glob(filepath.Join(corpus.Dir(t), "delta", "*", "table"))
	if err != nil || len(locations) == 0 {
		t.Fatalf("no tables: %v", err)
	}
	for _, location := range locations {
		t.Run(filepath.Base(filepath.Dir(location)), func(t *testing.T) { test(newLake(t), filepath.ToSlash(location)) })
	}
}

func TestStatisticsOfOthersHoldForEveryRow(t *testing.T) {
	forEachCorpusTable(t, func(l *lake, location string) {
		s, err := Open(store.Local(), location).ReadIn(time.UTC).Latest(l.Context())
		l.check(err)
		faults, err := s.Check(l.Context())
		l.check(err)
		l.equal("faults", faults, "[]")
		_, err = s.History(l.Context())
		l.check(err)
		files, err := s.Files(l.Context(), format.FileQuery{Stats: true})
		l.check(err)
		scanner, err := scan.New(store.Local(), s.Layout(), scan.Options{})
		l.check(err)
		for _, file := range files {
			l.check(scanner.ReadFile(l.Context(), file, func(rows arrow.RecordBatch) error {
				for id, stats := range file.Stats.All() {
					path, f := s.Layout().Schema.Find(id)
					for row := range int(rows.NumRows()) {
						if v := valueAt(rows, path, row); !allows(stats, v) {
							l.Fatalf("%s: %s holds %s, but its statistics are %+v", file.Path, f.Name, f.Type.Format(v), stats)
						}
					}
				}
				return nil
			}))
		}
	})
}

func valueAt(rows arrow.RecordBatch, path schema.Path, row int) schema.Value {
	column := rows.Column(path[0])
	for _, i := range path[1:] {
		if column.IsNull(row) {
			return schema.Value{}
		}
		column = column.(*array.Struct).Field(i)
	}
	return schema.ValueAt(column, row)
}

func allows(stats schema.Stats, v schema.Value) bool {
	switch {
	case v.IsNull():
		return stats.Nulls != 0
	case v.IsNaN():
		return stats.NaNs != 0
	default:
		return stats.Min.Compare(v) <= 0 && (stats.Max.IsNull() || v.Compare(stats.Max) <= 0)
	}
}

func TestOurCheckpointOfTheirLogSaysTheSame(t *testing.T) {
	forEachCorpusTable(t, func(l *lake, location string) {
		for file, err := range store.Local().List(l.Context(), store.Join(location, logFolder), store.ListOptions{Recursive: true}) {
			l.check(err)
			body, err := os.ReadFile(file.Location)
			l.check(err)
			l.check(l.store.Put(l.Context(), folder+file.Location[len(location):], body))
		}
		l.zone = time.UTC
		state := func() []any {
			s, files := l.latest(), l.files()
			for i := range files {
				if files[i].Sequence = 0; s.shape.properties.off(propStatsAsJSON) && !s.shape.properties.on(propStatsAsStruct) {
					files[i].Rows, files[i].Stats = 0, ""
				}
			}
			return []any{files, s.txns, s.domains, s.Layout().Schema, s.Layout().Protocol}
		}
		l.commit(format.Change{Operation: format.Alter, Define: new(l.layout().Definition())})
		before := state()
		l.checkpoint()
		l.equal("checkpoint", l.latest().checkpoint.version, l.latest().version)
		if after := state(); !reflect.DeepEqual(after, before) {
			l.Errorf("got %+v\nwant %+v", after, before)
		}
	})
}
