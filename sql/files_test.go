//go:build cgo

package sql_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/sql"
)

// folder returns a new folder with some files, given by name and content.
func (d *db) folder(files map[string]string) string {
	folder := d.TempDir()
	for name, content := range files {
		d.Check(os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		d.Check(os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	return folder
}

func TestLateRowsAndLaterFilesCount(t *testing.T) {
	d := one(t)
	const wholeNumbers = 300000
	folder := d.folder(map[string]string{
		"1.csv": "n\n" + strings.Repeat("100000\n", wholeNumbers) + "2.9\n", "2.csv": "n,note\n1,x\n",
		"1.json": strings.Repeat(`{"n":100000}`+"\n", wholeNumbers) + `{"n":2.9}`, "2.json": `{"n":1,"note":"x"}`,
	})
	const check = "SELECT n::DOUBLE, note FROM %s WHERE n < 9 ORDER BY 1"
	for _, from := range []string{
		"'$/*.csv'", `"$/*.csv"`, "'$/*.json'", "read_csv('$/*.csv')", "READ_CSV_AUTO(['$/1.csv', '$/2.csv'], header := true,)", "read_json('$/*.json')",
	} {
		from = strings.ReplaceAll(from, "$", folder)
		d.gives(fmt.Sprintf(check+"; CREATE OR REPLACE TABLE t AS FROM %[1]s;"+fmt.Sprintf(check, "t"), from),
			"1.0,x", "2.9,null", "1.0,x", "2.9,null")
	}
	d.gives(strings.ReplaceAll(`SELECT count(*) FROM (DESCRIBE FROM read_csv('$/[12].csv', union_by_name = false, sample_size = 9) LIMIT 0);
		FROM read_csv('$/2.csv', columns = {a: 'INT', b: 'TEXT'}, header = true)`, "$", folder), "1", "1,x")
}

func TestFileIsReadAsALoadReadsIt(t *testing.T) {
	each(t, func(d *db) {
		folder := d.folder(map[string]string{
			"in/day=2026-01-01/a.csv": "code;price\n007;1,50\n", "in/day=2026-01-02/A.csv": "code;price\n8;2,25\n",
			"text.csv": "id,code\n1,1.50\n",
		})
		u, err := lakeweir.Open(folder+"/u", lakeweir.Options{})
		d.Check(err)
		d.options.Tables["u"] = u
		_, err = u.Load(d.Context(), []string{folder + "/in"}, lakeweir.LoadOptions{WriteOptions: d.options.Write})
		d.Check(err)
		loaded := d.run("FROM u ORDER BY ALL; DESCRIBE u").rows
		d.gives("CREATE TABLE t AS FROM '"+folder+"/in'; FROM t ORDER BY ALL; DESCRIBE t", loaded...)
		d.gives(strings.ReplaceAll(`CREATE OR REPLACE TABLE t (n DECIMAL(3,1), code TEXT); INSERT INTO t FROM '$';
			INSERT INTO t (n, code) SELECT * FROM '$'; FROM t`, "$", folder+"/text.csv"), "1.0,1.50", "1.0,1.50")
	})
}

func TestTextOfAFileReachesAStringAsItIsWritten(t *testing.T) {
	d := one(t)
	file := d.folder(map[string]string{"a.csv": "id,Release\n1,1.10\n"}) + "/a.csv"
	d.run("CREATE TABLE t (id INT PRIMARY KEY, release TEXT)")
	for _, write := range []string{
		"MERGE INTO t USING '$' s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
		"MERGE INTO t USING (FROM '$' WHERE id + 1 = 2) s USING (id) WHEN MATCHED THEN UPDATE SET release = s.release",
		"INSERT INTO t FROM '$' ON CONFLICT (id) DO UPDATE SET release = excluded.release",
		"UPDATE t SET release = s.release FROM '$' s WHERE t.id = s.id",
	} {
		d.gives("INSERT OR REPLACE INTO t VALUES (1, 'old');"+strings.ReplaceAll(write, "$", file)+"; FROM t", "1,1.10")
	}
}

func TestFileKeepsItsNameInAQuery(t *testing.T) {
	d := one(t)
	folder := d.folder(map[string]string{"a.csv": "n\n1\n", "b/A.csv": "n\n2\n", "bad.csv": "n,m\n1,2\n3,4\n5,6,7\n"})
	d.gives(strings.ReplaceAll(`SELECT a.n, x.m FROM '$/a.csv', '$/b/A.csv' x(m); CREATE VIEW v AS FROM '$/a.csv';
		COPY (SELECT 3::TINYINT AS n, 'x' AS s) TO '$/p1.parquet'; COPY (SELECT 4 AS n) TO '$/p2.parquet';
		FROM v UNION ALL SELECT n FROM '$/p*.parquet' ORDER BY n; SELECT count(*) FROM '$/p*.parquet';
		WITH c AS NOT MATERIALIZED (FROM '$/a.csv') SELECT count(*) FROM c, c d`, "$", folder), "1,2", "1", "3", "4", "2", "1")
	d.refuses("SELECT 1;\nFROM '"+folder+"/gone.csv'", "line 2, column 6", "gone.csv")
	d.refuses("CREATE TABLE t AS FROM '"+folder+"/bad.csv'", "bad.csv", "line 4")
	d.options.Files = map[string]string{"Rows": folder + "/a.csv"}
	d.gives(`FROM "rows"`, "1")
	d.refuses(`DELETE FROM "rows"`, "can only be read")
	d.options.Input.Header = new(false)
	d.gives("SELECT count(*) FROM '"+folder+"/a.csv'", "2")
}

func TestFileThatGrowsMeanwhileIsNotCommitted(t *testing.T) {
	d := one(t)
	file := d.folder(map[string]string{"a.csv": "n\n1\n123"}) + "/a.csv"
	d.interruptWith(func() { d.Check(os.WriteFile(file, []byte("n\n1\n123456\n"), 0o600)) })
	d.refuses("CREATE TABLE t AS FROM '"+file+"'", "a.csv", "has changed")
}

func TestSpillFilesArePrivateAndDoNotStay(t *testing.T) {
	d := one(t)
	d.options.Memory = 64 << 20
	d.options.SpillDir = d.folder(map[string]string{"lakeweir-sql-killed/in-use": "", "lakeweir-sql-killed/rows.tmp": "x", "other/in-use": ""})
	list := func(pattern string) []string {
		found, err := filepath.Glob(filepath.Join(d.options.SpillDir, pattern))
		d.Check(err)
		return found
	}
	d.Check(sql.Run(t.Context(), "CREATE TEMP TABLE x AS SELECT md5(range::TEXT) FROM range(1500000); SELECT 1", d.options, func(sql.Result) error {
		d.run("SELECT 'another run leaves these alone'")
		spilled := list("lakeweir-sql-*/*.tmp")
		if len(spilled) == 0 || slices.ContainsFunc(spilled, func(path string) bool { return strings.Contains(path, "killed") }) {
			t.Fatalf("the spill files are %q", spilled)
		}
		folder, err := os.Stat(filepath.Dir(spilled[0]))
		if err == nil && folder.Mode().Perm() != 0o700 {
			t.Errorf("their folder is %s", folder.Mode())
		}
		return err
	}))
	if left := list("*"); len(left) != 1 {
		t.Errorf("%q are left", left)
	}
}

func TestALoadOfNewFilesAsksAboutThoseThatAStatementHasRead(t *testing.T) {
	each(t, func(empty *db) {
		for _, script := range []string{
			"INSERT INTO t FROM '%s'", "INSERT INTO t FROM read_csv('%s')", "CREATE TEMP TABLE x AS FROM '%s'; INSERT INTO t FROM x",
			"SET VARIABLE files = (SELECT list(file) FROM glob('%s')); INSERT INTO t FROM read_csv(getvariable('files'))",
			"CREATE TEMP TABLE x (n INT); COPY x FROM '%s'; BEGIN; INSERT INTO t FROM x; COMMIT",
		} {
			d := newDB(empty.Clone())
			// DuckDB's readers see the disk, and ours the table's store.
			land := func(name, content string) string {
				folder := d.folder(map[string]string{name: content})
				d.Check(d.Store.Put(d.Context(), folder+"/"+name, []byte(content)))
				info, err := os.Stat(folder + "/" + name)
				d.Check(err)
				d.Store.SetModified(folder, info.ModTime())
				return folder
			}
			loadNew := func(folder string) error {
				_, err := d.Open().LoadNew(d.Context(), []string{folder}, lakeweir.LoadOptions{}, lakeweir.NewFilesOptions{ChangedFiles: "load"})
				return err
			}
			d.run("CREATE TABLE t (n INT)")
			first, second := land("a.csv", "n\n1\n"), land("b.csv", "n\n2\n")
			d.Check(loadNew(first))
			d.run(fmt.Sprintf(script, second+"/*.csv") + "; INSERT INTO t SELECT 10 * n FROM '" + first + "/a.csv'")
			d.Check(loadNew(first))
			d.WantError(loadNew(second), "b.csv was read", "--mark-loaded")
			moved := newDB(d.Clone())
			stored, _ := moved.Store.Stat(d.Context(), second+"/b.csv")
			d.Check(errors.Join(moved.Store.Delete(d.Context(), stored.Location), moved.Store.Put(d.Context(), second+"/c.csv", []byte("n\n2\n"))))
			moved.Store.SetModified(second, stored.Modified)
			_, err := moved.Open().LoadNew(d.Context(), []string{second}, lakeweir.LoadOptions{}, lakeweir.NewFilesOptions{ChangedFiles: "skip"})
			d.WantError(err, "c.csv was read")
			_, err = d.Open().MarkLoaded(d.Context(), []string{second}, lakeweir.LoadOptions{}, lakeweir.NewFilesOptions{})
			d.Check(errors.Join(err, loadNew(second)))
			d.Want("1", "2", "10")
		}
	})
}
