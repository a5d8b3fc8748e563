package catalog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir"
)

func (p place) keyed() lakeweir.Definition {
	return lakeweir.Definition{Format: p.format, Schema: must(lakeweir.ParseSchema("id long, v string")), Key: []string{"id"}}
}

func (p place) csv(lines ...string) string {
	file := filepath.Join(p.TempDir(), "rows.csv")
	p.check(os.WriteFile(file, []byte("id,v\n"+strings.Join(lines, "\n")+"\n"), 0o600))
	return file
}

// Each step is that of another process, and the first transaction makes the table.
func TestContractTasksCommitOnceFromAnywhere(t *testing.T) {
	eachCatalog(t, func(p place) {
		ctx := p.Context()
		for _, v := range []string{"a", "b"} {
			state := new(lakeweir.TxnState)
			begun := must(p.open().Begin(ctx, lakeweir.WriteOptions{Definition: p.keyed()}))
			p.check(state.UnmarshalBinary(must(begun.State().MarshalBinary())))
			var messages []*lakeweir.CommitMessage
			for task, row := range []string{"1," + v, fmt.Sprint(v[0], ",", v)} {
				messages = append(messages, must(state.With(options).Load(ctx, task, []string{p.csv(row)}, lakeweir.InputOptions{})))
			}
			for _, repeated := range []bool{false, true} {
				result, err := must(p.open().Resume(ctx, state)).Commit(ctx, messages...)
				if err != nil || result.AlreadyCommitted != repeated {
					p.Fatalf("got %+v and %v", result, err)
				}
			}
		}
		p.want(p.open(), "1,b", "97,a", "98,b")
	})
}

func TestContractAStreamGoesOnBesideOtherWriters(t *testing.T) {
	eachCatalog(t, func(p place) {
		ctx, state := p.Context(), p.TempDir()
		must(p.open().Create(ctx, p.keyed()))
		for lsn := range int64(2) {
			stream := must(p.open().Stream(ctx, lakeweir.StreamOptions{StateDir: state}))
			p.add(fmt.Sprintf(`{"id":%d,"v":"loaded"}`, 10+lsn))
			rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, p.keyed().Schema, strings.NewReader(fmt.Sprintf(`[{"id":10,"v":"%d"}]`, lsn)))
			must(stream.Apply(ctx, lakeweir.Event{Op: lakeweir.OpUpsert, Rows: must(rows, err)}, lakeweir.Event{Op: lakeweir.OpCommit, LSN: lsn + 1}))
			p.check(stream.Close(ctx))
		}
		p.want(p.open(), "10,1", "11,loaded")
	})
}
