//go:build cgo

package sql_test

import (
	"testing"

	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

func TestQueriesLookInsideVariants(t *testing.T) {
	d := one(t)
	d.run(`CREATE TABLE t (id BIGINT, v VARIANT, l VARIANT[]);
		INSERT INTO t VALUES (1, '{"user": {"name": "Ann"}, "n": [1, 2.50]}', ['1', '{}']), (2, 'null', []), (3, NULL, NULL), (4, 5, NULL)`)
	d.gives(`SELECT v.user.name::VARCHAR, v.n[2]::DOUBLE, l[2] FROM t WHERE v.n[1]::INT = 1`, "Ann,2.5,{}")
	d.gives(`SELECT id FROM t WHERE v IS NULL`, "3")
	d.run(`CREATE TABLE u (name VARCHAR, n INT); INSERT INTO u SELECT v.user.name, v.n[1] FROM t WHERE id = 1`)
	d.gives(`FROM u`, "Ann,1")
	d.refuses(`INSERT INTO t (v) VALUES ('plain')`, "not JSON")
	d.refuses(`INSERT INTO t (v) VALUES ({a: INTERVAL 1 DAY}::VARIANT)`, "interval")
}

func TestJSONOfAFileReachesAVariantAsItIsWritten(t *testing.T) {
	d := one(t)
	file := d.file("rows.jsonl", `{"id":1,"v":{"a":1.50}}`, `{"id":2,"v":{"b":null}}`)
	d.run(`CREATE TABLE t (id BIGINT, v VARIANT); INSERT INTO t FROM ` + file + `; INSERT INTO t SELECT id + 2, v FROM ` + file)
	d.run(`MERGE INTO t USING ` + file + ` s ON false WHEN NOT MATCHED THEN INSERT VALUES (s.id + 4, s.v)`)
	d.gives(`SELECT v, count(*) FROM (SELECT v::JSON AS v FROM t) GROUP BY v ORDER BY v`, `{"a":1.50},3`, `{"b":null},3`)
}

func TestVariantsCrossDuckDBUnchanged(t *testing.T) {
	d := one(t)
	const typed = `{a: 1::TINYINT, b: -70000, c: 5000000000, d: 18446744073709551615::UBIGINT, e: -1.5, f: 1234567.891,
		g: -12345678901234567890.5, h: 0.1::FLOAT, i: 0.1::DOUBLE, j: DATE '1969-12-31', k: TIME '10:00:00.5',
		l: TIMESTAMP '2026-01-02 03:04:05', m: '2026-01-02 03:04:05.123456789'::TIMESTAMP_NS, n: TIMESTAMPTZ '2026-01-02 03:04:05+00',
		o: 'f47ac10b-58cc-4372-a567-0e02b2c3d479'::UUID, p: 'ab'::BLOB, q: [true, false, NULL], r: repeat('x', 3), s: {t: []}}`
	const want = `{"a":1,"b":-70000,"c":5000000000,"d":18446744073709551615,"e":-1.5,"f":1234567.891,` +
		`"g":-12345678901234567890.5,"h":0.1,"i":0.1,"j":"1969-12-31","k":"10:00:00.5",` +
		`"l":"2026-01-02T03:04:05","m":"2026-01-02T03:04:05.123456789","n":"2026-01-02T03:04:05Z",` +
		`"o":"f47ac10b-58cc-4372-a567-0e02b2c3d479","p":"6162","q":[true,false,null],"r":"xxx","s":{"t":[]}}`
	// More rows than DuckDB has in a chunk.
	d.run(`CREATE TABLE t AS SELECT range AS id, CASE WHEN range % 3 = 0 THEN ` + typed + `::VARIANT END AS v FROM range(5000)`)
	d.run(`INSERT INTO t VALUES (-1, 'null'), (-2, '{"a":1,"A":null}'), (-3, ` + typed + `)`)
	d.run(`UPDATE t SET id = id + 10000; MERGE INTO t USING (SELECT id - 10000 AS id, v FROM t) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *`)
	d.gives(`SELECT v, v IS NULL FROM t WHERE id IN (-3, -2, -1, 4998, 4999) ORDER BY id`,
		want+",false", `{"A":null,"a":1},false`, "null,false", want+",false", "null,true")
	d.gives(`SELECT count(v), count(DISTINCT v::JSON) FROM t`, "3340,3")
	d.gives(`SELECT variant_typeof(v.j), v.o::UUID, v.g::VARCHAR FROM t WHERE id = 0`,
		"DATE,f47ac10b-58cc-4372-a567-0e02b2c3d479,-12345678901234567890.5")
}

func TestQueriesSeeShapesAsWKB(t *testing.T) {
	d := one(t)
	d.run(`CREATE TABLE t (id INT, g geography(EPSG:4269, vincenty)); INSERT INTO t VALUES (1, 'POINT (1 2)'::GEOMETRY); UPDATE t SET id = 2`)
	d.gives(`SELECT id, ST_AsText(ST_GeomFromWKB(g)) FROM t`, "2,POINT (1 2)")
	d.refuses(`INSERT INTO t VALUES (3, 'ab'::BLOB)`, "WKB")
}

func TestStatementsNumberNewRowsAndKeepOldNumbers(t *testing.T) {
	t.Parallel()
	d := newDB(lake.New(t, lake.UpdatingKinds["delta-feed"]))
	const create = `CREATE OR REPLACE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 10 INCREMENT BY +1) NOT NULL,
		name VARCHAR PRIMARY KEY, n INT)`
	d.run(create + `; INSERT INTO t VALUES ('a', 0); INSERT INTO t VALUES (DEFAULT, 'b', 0); UPDATE t SET n = 1`)
	d.run(`MERGE INTO t USING (VALUES ('a', 2), ('c', 2)) s(name, n) ON t.name = s.name WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`)
	d.run(`BEGIN; INSERT INTO t VALUES ('d', 3); INSERT OR REPLACE INTO t VALUES ('d', 4), ('e', 4); COMMIT`)
	d.run(`INSERT OR REPLACE INTO t VALUES (DEFAULT, 'b', 5), (DEFAULT, 'f', 5); INSERT INTO t VALUES ('c', 6) ON CONFLICT DO UPDATE SET n = 6`)
	d.Want("10,a,2", "11,b,5", "12,c,6", "13,d,4", "14,e,4", "15,f,5")
	for _, statement := range []string{
		`INSERT INTO t VALUES (1, 'x', 0)`, `INSERT OR REPLACE INTO t VALUES (1, 'a', 0)`, `UPDATE t SET id = 1 WHERE name = 'a'`,
		`MERGE INTO t USING (VALUES (1, 'x', 0)) s(id, name, n) ON t.id = s.id WHEN NOT MATCHED THEN INSERT *`,
	} {
		d.refuses(statement, "generated always")
	}
	d.interrupt(`INSERT INTO t VALUES ('rival', 0)`)
	d.run(`MERGE INTO t USING (VALUES ('a', 7), ('g', 7)) s(name, n) ON t.name = s.name WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`)
	d.WantWhere("n IN (0, 7)", "10,a,7", "16,rival,0", "17,g,7")
	d.run(create + `; INSERT INTO t VALUES ('h', 0)`)
	d.Want("18,h,0")
	d.run(`CREATE OR REPLACE TABLE t (id BIGINT, name VARCHAR); INSERT INTO t VALUES (1, 'i')`)
	d.Want("1,i")
}
