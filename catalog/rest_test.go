package catalog_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/restcatalog"
)

const nested = `{"id":1,"pos":{"x":10,"y":20},"price":500}`

func TestANewTableIsWrittenWithTheCatalogsIDs(t *testing.T) {
	for _, staging := range []string{"", "refused", "ignored"} {
		t.Run("staging "+staging, func(t *testing.T) {
			p, server := onDisk(t)
			server.Staging, server.DepthFirst = staging, "created"
			definition := lakeweir.Definition{PartitionBy: "price", SortBy: "price", Key: []string{"price"}}
			p.check(p.load(p.open(), lakeweir.WriteOptions{Definition: definition}, nested))
			p.want(p.open(), `1,{"x":10,"y":20},500`)
			p.add(`{"id":2,"pos":{"x":11,"y":21},"price":500}`)
			p.want(p.open(), `2,{"x":11,"y":21},500`)
			found := must(must(p.open().Snapshot(t.Context())).Verify(t.Context(), lakeweir.VerifyOptions{Deep: true}))
			if len(found.Faults) > 0 {
				t.Errorf("faults: %q", found.Faults)
			}
		})
	}
}

func TestACatalogThatRenumbersAtTheCommitIsFoundOut(t *testing.T) {
	p, server := onDisk(t)
	server.DepthFirst = "committed"
	p.wantError(p.load(p.open(), lakeweir.WriteOptions{}, nested), "other ids", "create or alter a table before loading it")

	p, server = onDisk(t)
	server.DepthFirst = "committed"
	must(p.open().Create(t.Context(), lakeweir.Definition{Schema: must(lakeweir.ParseSchema("id long, pos struct<x: long, y: long>, price long"))}))
	p.add(nested)
	p.want(p.open(), `1,{"x":10,"y":20},500`)
}

func TestATagThatIsSetDuringAVacuumKeepsItsRows(t *testing.T) {
	for _, c := range []struct {
		version   int
		replyLost bool
	}{{2, false}, {3, false}, {2, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			p, server := onDisk(t)
			p.check(p.load(p.open(), lakeweir.WriteOptions{Definition: lakeweir.Definition{FormatVersion: c.version}}, `{"id":1}`))
			var first json.Number
			server.Set(func() { first = server.Tables["a/t"]["current-snapshot-id"].(json.Number) })
			p.check(p.load(p.open(), lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, `{"id":2}`))
			tagFirst := func(w http.ResponseWriter, run func()) {
				tagged := maps.Clone(server.Tables["a/t"])
				refs := maps.Clone(tagged["refs"].(restcatalog.Object))
				refs["audit"], tagged["refs"] = restcatalog.Object{"type": "tag", "snapshot-id": first}, refs
				server.Store("a/t", tagged)
				run()
				if c.replyLost {
					panic(http.ErrAbortHandler)
				}
				_ = json.NewEncoder(w).Encode(restcatalog.Object{"metadata": server.Tables["a/t"], "metadata-location": server.Tables["a/t"]["file"]})
			}
			server.Set(func() { server.Intercept = tagFirst })
			p.check(p.vacuum(p.open()))
			p.add(`{"id":3}`)
			p.check(p.vacuum(p.open()))
			p.want(p.open(), "2", "3")
			p.wantAt(must(p.open().SnapshotAt(t.Context(), must(first.Int64()))), "1")
		})
	}
}

func TestACatalogsTableIsRefusedByItsFolder(t *testing.T) {
	for _, numbered := range []bool{false, true} {
		p, server := onDisk(t)
		server.Numbered = numbered
		p.add(`{"id":1}`)
		p.add(`{"id":2}`)
		var file string
		server.Set(func() { file = server.Tables["a/t"]["file"].(string) })
		byFolder := must(lakeweir.Open(server.Warehouse+"/a/t", options))
		_, err := byFolder.Snapshot(t.Context())
		for _, err := range []error{err, p.load(byFolder, lakeweir.WriteOptions{}, `{"id":3}`), p.vacuum(byFolder)} {
			p.wantError(err, "--catalog", file)
		}
		p.want(must(lakeweir.Open(file, options)), "1", "2")
		p.want(p.open(), "1", "2")
	}
}

// register makes a table by path, and gives the catalog its version 1.
func register(p place, server *restcatalog.Server) (folder string) {
	folder = server.Warehouse + "/a/t"
	p.check(p.load(must(lakeweir.Open(folder, options)), lakeweir.WriteOptions{}, `{"id":1}`))
	file := must(os.Open(folder + "/metadata/v1.metadata.json"))
	defer file.Close()
	decoder, table := json.NewDecoder(file), restcatalog.Object{"file": file.Name()}
	decoder.UseNumber()
	p.check(decoder.Decode(&table))
	server.Set(func() { server.Tables["a/t"] = table })
	return folder
}

func TestOfARegisteredTablesTwoSidesTheFirstToCommitShutsTheOtherOut(t *testing.T) {
	for _, numbered := range []bool{false, true} {
		p, server := onDisk(t)
		server.Numbered = numbered
		byFolder := must(lakeweir.Open(register(p, server), options))
		p.check(p.load(byFolder, lakeweir.WriteOptions{}, `{"id":2}`))
		p.wantError(p.load(p.open(), lakeweir.WriteOptions{}, `{"id":3}`), "register it again")
		p.wantError(p.vacuum(p.open()), "register it again")
		p.want(byFolder, "1", "2")

		p, server = onDisk(t)
		server.Numbered = numbered
		byFolder = must(lakeweir.Open(register(p, server), options))
		p.add(`{"id":2}`)
		p.wantError(p.load(byFolder, lakeweir.WriteOptions{}, `{"id":3}`), "--catalog")
		p.wantError(p.vacuum(byFolder), "--catalog")
		p.want(p.open(), "1", "2")
	}
}

func TestAFolderOfAnotherWriterWithoutAHintMayBeACatalogs(t *testing.T) {
	p, server := onDisk(t)
	folder := register(p, server)
	hint, first := filepath.Join(folder, "metadata", "version-hint.text"), filepath.Join(folder, "metadata", "v1.metadata.json")
	p.check(os.Remove(hint))
	p.check(os.WriteFile(first, bytes.ReplaceAll(must(os.ReadFile(first)), []byte(`"lakeweir.`), []byte(`"other.`)), 0o600))
	err := p.load(must(lakeweir.Open(folder, options)), lakeweir.WriteOptions{}, `{"id":2}`)
	p.wantError(err, "put 1 into "+hint)
	if !errors.Is(err, lakeweir.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
	p.check(os.WriteFile(hint, []byte("1"), 0o600))
	p.check(p.load(must(lakeweir.Open(folder, options)), lakeweir.WriteOptions{}, `{"id":2}`))
}
