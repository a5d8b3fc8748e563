package catalog_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/catalog"
)

func TestContractRenamesDropsAndRegisters(t *testing.T) {
	eachCatalog(t, func(p place) {
		c, ctx := p.connect(), p.Context()
		open := func(name string) *lakeweir.Table { return must(c.Open(ctx, p.prefix+name, options)) }
		p.check(p.load(open("a.t"), lakeweir.WriteOptions{}, `{"id":1}`))
		p.check(p.load(open("a.u"), lakeweir.WriteOptions{}, `{"id":2}`))
		if err := c.Rename(ctx, p.prefix+"a.t", p.prefix+"a.u", options); !errors.Is(err, catalog.ErrNameTaken) {
			p.Errorf("a rename onto a table gave %v", err)
		}
		name := "b.t"
		if err := c.Rename(ctx, p.prefix+"a.t", p.prefix+name, options); errors.Is(err, lakeweir.ErrUnsupported) {
			name = "a.t"
		} else {
			p.check(err)
			p.check(p.load(open("a.t"), lakeweir.WriteOptions{}, `{"id":3}`))
		}
		p.want(open(name), "1")
		moved := must(open(name).Drop(ctx, lakeweir.DropOptions{DryRun: true}))
		weChoose := !strings.HasPrefix(p.uri, "http")
		if weChoose && name != "a.t" && moved.Location == must(open("a.t").Drop(ctx, lakeweir.DropOptions{DryRun: true})).Location {
			p.Errorf("two tables share %s", moved.Location)
		}
		if c.Register(ctx, p.prefix+"c.twin", cmp.Or(moved.MetadataFile, moved.Location), catalog.RegisterOptions{Options: options}) == nil {
			p.Error("a table got a second name")
		}

		dropped, err := open(name).Drop(ctx, lakeweir.DropOptions{})
		if err != nil {
			p.wantError(err, "--purge") // the catalog owns the files
		} else {
			_, err = open(name).Snapshot(ctx)
			p.wantError(err, "there is no table")
			location := dropped.MetadataFile
			if location == "" {
				location = dropped.Location
			}
			name = "c.t"
			p.check(c.Register(ctx, p.prefix+name, location, catalog.RegisterOptions{Options: options}))
			p.check(p.load(open(name), lakeweir.WriteOptions{}, `{"id":4}`))
			p.want(open(name), "1", "4")
		}
		must(open(name).Drop(ctx, lakeweir.DropOptions{Purge: true}))
		_, err = open(name).Snapshot(ctx)
		p.wantError(err, "there is no table")
		if name == "c.t" {
			if left, _ := os.ReadDir(dropped.Location); len(left) > 0 && len(must(c.Tables(ctx, p.prefix+"a"))) == 1 {
				p.Errorf("the purge left %v", left)
			}
		}
		if left := must(c.Tables(ctx, p.prefix+"a")); len(left) == 2 {
			p.want(open("a.t"), "3")
		}
		p.want(open("a.u"), "2")
	})
}

func TestContractErasesAndMaintains(t *testing.T) {
	eachCatalog(t, func(p place) {
		for id := range 3 {
			p.check(p.load(p.open(), lakeweir.WriteOptions{}, fmt.Sprintf(`{"id":%d}`, id), `{"id":7}`))
		}
		erased, err := p.open().Erase(p.Context(), "id = 7", lakeweir.EraseOptions{Grace: new(time.Duration(0))})
		if errors.Is(err, lakeweir.ErrUnsupported) && p.prefix != "" {
			p.want(p.open(), "0", "1", "2", "7", "7", "7") // Unity Catalog manages it
			return
		}
		if err != nil || erased.RowsErased != 3 || erased.VersionsExpired != 3 {
			p.Errorf("the erasure gave %+v, %v", erased, err)
		}
		done := must(lakeweir.Maintain(p.Context(), must(p.connect().OpenAll(p.Context(), p.prefix, options)), lakeweir.MaintainOptions{}))
		if len(done) != 1 || done[0].FilesRewritten != 3 {
			p.Errorf("the upkeep did %+v", done)
		}
		if named := must(p.connect().OpenAll(p.Context(), p.prefix+"a.t", options)); len(named) != 1 {
			p.Errorf("a table's name gave %d tables", len(named))
		}
		p.want(p.open(), "0", "1", "2")
	})
}
