package delta

import (
	"fmt"
	"testing"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// BenchmarkAppend measures a new process's append, with its share of checkpoints,
// and a listing of the files, by how many files of 16 columns the table has.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{10, 1000, 100_000} {
		location := b.TempDir()
		var columns schema.Schema
		stats := map[int]schema.Stats{}
		for i := 1; i <= 16; i++ {
			columns = append(columns, schema.Field{Name: fmt.Sprint("column_", i), Type: schema.Of(schema.Long)})
			stats[i] = schema.StatsOf(schema.IntValue(int64(i)), 10)
		}
		must := func(err error) {
			if err != nil {
				b.Fatal(err)
			}
		}
		commit := func(define *format.Definition, files int) {
			change := &format.Change{ID: uuid.NewString(), Operation: format.Append, Define: define}
			for range files {
				change.Add = append(change.Add, format.DataFile{Path: store.Join(location, uuid.NewString()), Rows: 10, Stats: schema.Pack(stats)})
			}
			table := Open(store.Local(), location)
			base, err := table.Latest(b.Context())
			must(err)
			made, err := table.Commit(b.Context(), base, change)
			must(err)
			_, err = table.Tidy(b.Context(), made.Ref, define != nil)
			must(err)
		}
		commit(&format.Definition{Schema: columns}, size)
		b.Run(fmt.Sprint("files/", size), func(b *testing.B) {
			for b.Loop() {
				s, err := Open(store.Local(), location).Latest(b.Context())
				must(err)
				_, err = s.Files(b.Context(), format.FileQuery{Stats: true})
				must(err)
			}
		})
		b.Run(fmt.Sprint("append/", size), func(b *testing.B) {
			for b.Loop() {
				commit(nil, 1)
			}
		})
	}
}
