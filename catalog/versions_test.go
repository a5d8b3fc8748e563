package catalog_test

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir"
)

func TestContractRestoresATaggedVersion(t *testing.T) {
	eachCatalog(t, func(p place) {
		ctx, once := p.Context(), lakeweir.WriteOptions{Evolve: true, Token: lakeweir.Token{App: "job", N: 1}}
		p.check(p.load(p.open(), lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}}}, `{"id":1,"v":"a"}`))
		must(p.open().Tag(ctx, "good", nil))
		p.check(p.load(p.open(), once, `{"id":1,"v":"bad","n":7}`))
		p.check(p.vacuum(p.open()))
		must(p.open().Restore(ctx, must(p.open().SnapshotNamed(ctx, "good")), lakeweir.RestoreOptions{}))
		p.check(p.load(p.open(), once, `{"id":2,"v":"b"}`))
		must(p.open().DeleteTag(ctx, "good", lakeweir.DeleteRefOptions{}))
		p.check(p.vacuum(p.open()))
		p.want(p.open(), "1,a", "2,b")
		if refs := must(p.open().Refs(ctx)); len(refs) > 0 {
			p.Errorf("%v are left", refs)
		}
	})
}

func TestContractBranchesAreWrittenBesideMain(t *testing.T) {
	eachCatalog(t, func(p place) {
		ctx := p.Context()
		p.check(p.load(p.open(), lakeweir.WriteOptions{}, `{"id":0}`))
		_, err := p.open().Branch(ctx, "a", nil)
		if must(p.open().Snapshot(ctx)).Definition().Format == lakeweir.Delta {
			if !errors.Is(err, lakeweir.ErrUnsupported) {
				p.Errorf("got %v", err)
			}
			return
		}
		p.check(err)
		must(p.open().Branch(ctx, "b", nil))
		var writers errgroup.Group
		for i, name := range []string{"main", "a", "b"} {
			table := p.open().OnBranch(name)
			writers.Go(func() (err error) {
				for n := range 3 {
					err = errors.Join(err, p.load(table, lakeweir.WriteOptions{}, fmt.Sprintf(`{"id":%d}`, 1+3*i+n)))
				}
				return err
			})
		}
		p.check(writers.Wait())
		p.want(p.open(), "0", "1", "2", "3")
		must(p.open().Publish(ctx, "a", lakeweir.PublishOptions{}))
		p.check(p.load(p.open().OnBranch("a"), lakeweir.WriteOptions{}, `{"id":10}`))
		must(p.open().Publish(ctx, "a", lakeweir.PublishOptions{}))
		p.check(p.vacuum(p.open()))
		p.want(p.open(), "0", "1", "10", "2", "3", "4", "5", "6")
		p.want(p.open().OnBranch("b"), "0", "7", "8", "9")
	})
}
