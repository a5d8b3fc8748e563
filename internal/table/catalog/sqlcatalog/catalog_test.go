package sqlcatalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/table/both"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/format/formattest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type fixture struct {
	*Catalog
	store store.Store
}

func open(t *testing.T, st store.Store) *fixture {
	c := must(OpenSQLite(filepath.Join(t.TempDir(), "new folder%#", "catalog.db"), Options{Warehouse: "/"}))
	t.Cleanup(func() { _ = c.Close() })
	return &fixture{c, st}
}

func tableIn(c *fixture, name string) *iceberg.Table {
	return iceberg.OpenEntry(name, c.Pointer(must(catalog.ParseName(name)), c.store))
}

func create(t *testing.T, c *fixture, name string) (*iceberg.Table, error) {
	table := tableIn(c, name)
	definition := &format.Definition{Schema: must(schema.Parse("id long")), Properties: map[string]string{"write.metadata.previous-versions-max": "2"}}
	_, err := table.Commit(t.Context(), must(table.Latest(t.Context())), &format.Change{Define: definition})
	return table, err
}

func TestSeam(t *testing.T) {
	catalogs := map[store.Store]*fixture{}
	formattest.Run(t, formattest.Subject{FormatVersion: 2, Open: func(st store.Store, _ string) format.Table {
		if catalogs[st] == nil {
			catalogs[st] = open(t, st)
		}
		return tableIn(catalogs[st], "lake.t")
	}})
}

func TestReadingCreatesNothing(t *testing.T) {
	c := open(t, storetest.NewMemory())
	if ref := must(tableIn(c, "a.t").Latest(t.Context())).Ref(); ref != format.NoTable {
		t.Errorf("found %v", ref)
	}
	if _, err := c.Tables(t.Context(), nil); err == nil {
		t.Error("a missing database was listed")
	}
	if _, err := os.Stat(c.file); err == nil {
		t.Error("the database was made")
	}
}

func TestListsTablesButNotViews(t *testing.T) {
	c := open(t, storetest.NewMemory())
	for _, name := range []string{"a.t", "a.b.t", "ab.t", "a.view"} {
		must(create(t, c, name))
	}
	must(c.db.ExecContext(t.Context(), `UPDATE iceberg_tables SET iceberg_type = 'VIEW' WHERE table_name = 'view'`))
	got := must(c.Tables(t.Context(), []string{"a"}))
	slices.SortFunc(got, func(a, b catalog.Name) int { return strings.Compare(a.String(), b.String()) })
	if fmt.Sprint(got) != "[a.b.t a.t]" {
		t.Errorf("got %v", got)
	}
	if _, err := c.Tables(t.Context(), []string{"a", "typo"}); err == nil || !strings.Contains(err.Error(), "no namespace a.typo") {
		t.Errorf("a namespace that does not exist: %v", err)
	}
	must(c.db.ExecContext(t.Context(), `DELETE FROM iceberg_tables WHERE table_namespace = 'ab'`))
	if got, err := c.Tables(t.Context(), []string{"ab"}); len(got) > 0 || err != nil {
		t.Errorf("an empty namespace gives %v and %v", got, err)
	}
	if _, err := create(t, c, "a.view"); err == nil || !strings.Contains(err.Error(), "is a view") {
		t.Errorf("a table in the place of a view: %v", err)
	}
	must(c.db.ExecContext(t.Context(), `UPDATE iceberg_tables SET catalog_name = 'theirs'`))
	if _, err := c.Tables(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "theirs") {
		t.Errorf("the other catalog name is not suggested: %v", err)
	}
}

func TestWorksWithTheFirstLayoutOfTheTables(t *testing.T) {
	c := open(t, storetest.NewMemory())
	must(c.install(t.Context()))
	must(c.db.ExecContext(t.Context(), `ALTER TABLE iceberg_tables DROP COLUMN iceberg_type`))
	must(c.db.ExecContext(t.Context(), `INSERT INTO iceberg_namespace_properties VALUES ('default', 'a', 'location', 'file:///own/')`))
	c.columns = nil
	must(create(t, c, "a.t"))
	if got := must(tableIn(c, "a.t").Latest(t.Context())).Layout().Location; got != "/own/t" {
		t.Errorf("the table is at %s", got)
	}
}

func TestNewTableAvoidsTheFolderOfARenamedOne(t *testing.T) {
	c := open(t, storetest.NewMemory())
	must(create(t, c, "a.t"))
	must(c.db.ExecContext(t.Context(), `UPDATE iceberg_tables SET table_name = 'old'`))
	if got := must(create(t, c, "a.t")).Location(); got != "/a/t-2" {
		t.Errorf("the table is at %s", got)
	}
}

func TestNewTableAvoidsTheDeltaSideOfADroppedOne(t *testing.T) {
	c := open(t, storetest.NewMemory())
	definition := format.Definition{Format: format.Both, Schema: must(schema.Parse("id long"))}
	rivalsBase := must(tableIn(c, "a.t").Latest(t.Context()))
	table := both.Wrap(tableIn(c, "a.t"), false)
	commit := must(table.Commit(t.Context(), must(table.Latest(t.Context())), &format.Change{Define: &definition}))
	must(table.Tidy(t.Context(), commit.Ref, false))
	if got := must(rivalsBase.Propose(definition)).Location; got != "/a/t" {
		t.Errorf("a rival would write to %s", got)
	}
	must(c.db.ExecContext(t.Context(), `DELETE FROM iceberg_tables`))
	if got := must(create(t, c, "a.t")).Location(); got != "/a/t-2" {
		t.Errorf("the table is at %s", got)
	}
}

func TestForgottenMetadataFilesAreDeleted(t *testing.T) {
	memory := storetest.NewMemory()
	table := must(create(t, open(t, memory), "a.t"))
	for range 5 {
		commit := must(table.Commit(t.Context(), must(table.Latest(t.Context())), &format.Change{}))
		must(table.Tidy(t.Context(), commit.Ref, false))
	}
	var left []string
	for _, file := range memory.Locations() {
		if strings.HasSuffix(file, ".metadata.json") {
			left = append(left, store.Base(file)[:5])
		}
	}
	if fmt.Sprint(left) != "[00003 00004 00005]" {
		t.Errorf("left: %v", left)
	}
}

func TestBadURLIsNotQuoted(t *testing.T) {
	for _, rest := range []string{"hunter2@127.0.0.1:x/db", "a@hunter2@127.0.0.1/db", "a@127.0.0.1/hunter2@127.0.0.1/db", "1/hunter2@127.0.0.1/db"} {
		if _, err := OpenPostgres("postgres://me:"+rest, Options{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", rest, err)
		}
	}
}

func TestRegisteredTableIsReadOnlyOnceItsFolderHasGoneOn(t *testing.T) {
	c := open(t, storetest.NewMemory())
	byPath := iceberg.Open(c.store, "/folder")
	commit := func(change *format.Change) {
		must(byPath.Commit(t.Context(), must(byPath.Latest(t.Context())), change))
	}
	commit(&format.Change{Define: &format.Definition{Schema: must(schema.Parse("id long"))}})
	must(c.install(t.Context()))
	must(c.db.ExecContext(t.Context(), `INSERT INTO iceberg_tables VALUES ('default', 'n', 't', '/folder/metadata/v1.metadata.json', NULL, 'TABLE')`))
	if err := must(tableIn(c, "n.t").Latest(t.Context())).Writable(); err != nil {
		t.Fatal(err)
	}
	commit(&format.Change{})
	if err := must(tableIn(c, "n.t").Latest(t.Context())).Writable(); !errors.Is(err, format.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}
