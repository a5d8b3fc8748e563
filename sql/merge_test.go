//go:build cgo

package sql_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
)

// opened runs a script, and counts the data files of before that it opens.
func (d *db) opened(script string) int {
	d.Helper()
	before, steps := d.Stored(".parquet"), len(d.Store.Trace())
	d.run(script)
	opened := map[string]bool{}
	for _, op := range d.Store.Trace()[steps:] {
		if op.Kind.Reads() && slices.Contains(before, op.Location) {
			opened[op.Location] = true
		}
	}
	return len(opened)
}

func TestMergeTakesEachRowByItsFirstClause(t *testing.T) {
	eachUpdating(t, func(d *db) {
		o := d.run(`CREATE TABLE t (id INT, v TEXT, n INT) PARTITIONED BY (n);
			INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 2), (4, 'd', 2), (5, 'e', 3), (6, 'f', 3), (NULL, 'g', 3);
			CREATE TABLE u AS FROM (VALUES (1, 'gone'), (2, 'B'), (3, 'c'), (7, 'new'), (8, 'gone'), (9, NULL), (NULL, 'null')) v(id, v);
			MERGE INTO t USING u ON t.id = u.id
			WHEN MATCHED AND u.v = 'gone' THEN DELETE
			WHEN MATCHED AND CASE WHEN t.v = u.v THEN false ELSE true END THEN UPDATE SET t.v = u.v, n = t.n + 10
			WHEN NOT MATCHED AND v IS NULL THEN INSERT (id) VALUES (id)
			WHEN NOT MATCHED BY TARGET AND v <> 'gone' THEN INSERT VALUES (id, v, 0)
			WHEN NOT MATCHED BY SOURCE AND id = 4 THEN DO NOTHING
			WHEN NOT MATCHED BY SOURCE AND id < 6 THEN UPDATE SET v = upper(v)
			WHEN NOT MATCHED BY SOURCE AND n = 3 THEN DELETE`)
		d.Want("2,B,11", "3,c,2", "4,d,2", "5,E,3", "7,new,0", "9,null,null", "null,null,0")
		if merged := o.writes[3]; merged.RowsAdded != 5 || merged.RowsDeleted != 5 || merged.Version != o.writes[1].Version+1 {
			d.Errorf("the merge reports %+v", merged)
		}
		d.WantSound()
	})
}

func TestMergeHasSparksSpellingAndDuckDBs(t *testing.T) {
	d := one(t)
	d.run("CREATE TABLE t (id INT, v TEXT DEFAULT 'none')")
	const reordered = "(SELECT 'x' AS v, 0 AS other, unnest([1, 3]) AS id) s"
	const ordered = "(VALUES (1, 'x'), (3, 'x')) AS s(id, w)"
	file := d.file("new.csv", "v,id", "x,1", "x,3")
	for _, merge := range []string{
		"t USING " + reordered + " ON s.id = t.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
		"t AS `my t` USING " + reordered + " ON (`my t`.id <=> s.id) WHEN NOT MATCHED THEN INSERT (`my t`.v, id) VALUES (v, s.id) " +
			"WHEN MATCHED AND NOT `my t`.v <=> s.v THEN UPDATE SET `my t`.v = s.v",
		"t USING " + ordered + " USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
		"t USING " + ordered + " USING (id) WHEN MATCHED THEN UPDATE BY POSITION WHEN NOT MATCHED THEN INSERT VALUES (s.id, w)",
		"t USING " + file + " ON t.id = new.id WHEN MATCHED THEN UPDATE BY NAME WHEN NOT MATCHED THEN INSERT BY NAME",
		"t USING range(1, 4, 2) ON id = range WHEN MATCHED THEN UPDATE SET v = 'x' WHEN NOT MATCHED THEN INSERT VALUES (range, 'x')",
		"t USING (SELECT unnest([1, 3]) AS id, 0 AS rowid) s USING (id) WHEN MATCHED THEN UPDATE SET v = chr(120 + s.rowid::INT) " +
			"WHEN NOT MATCHED THEN INSERT VALUES (id, 'x')",
	} {
		d.gives("INSERT OVERWRITE t VALUES (1, 'a'), (2, 'b'); MERGE INTO "+merge+"; FROM t ORDER BY id", "1,x", "2,b", "3,x")
	}
	d.gives(`WITH s AS (SELECT unnest([1, 4, 5]) AS id), five AS (SELECT 5) MERGE INTO t USING s USING (id)
		WHEN MATCHED THEN UPDATE SET v = DEFAULT
		WHEN NOT MATCHED AND id IN (FROM five) THEN INSERT DEFAULT VALUES
		WHEN NOT MATCHED THEN INSERT VALUES (id, (SELECT max(v) FROM t)); FROM t ORDER BY id`, "1,none", "2,b", "3,x", "4,x", "null,none")
}

func TestMergeRefusesWhatHasNoOneMeaning(t *testing.T) {
	each(t, func(d *db) {
		d.run("CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(6,2)); INSERT INTO t VALUES (1, 1.25), (2, 2)")
		const twice = "MERGE INTO t USING (SELECT 1 AS id, range AS price FROM range(2)) s ON t.id = s.id "
		const once = "MERGE INTO t USING (SELECT unnest([1, 3]) AS id) s ON t.id = s.id "
		d.refuses(twice+"WHEN MATCHED THEN UPDATE SET *", "several rows of the source", "(id = 1)", "QUALIFY")
		d.refuses(twice+"WHEN MATCHED AND s.price = 0 THEN DELETE", "several rows of the source")
		d.refuses(once+"WHEN MATCHED THEN UPDATE SET price = price * 1.1", `"price"`, "1.375")
		d.refuses(once+"WHEN NOT MATCHED THEN INSERT *", `has no "price"`, "BY NAME")
		d.refuses(once+"WHEN NOT MATCHED THEN INSERT VALUES (s.id, t.price)", `"t"`)
		d.refuses(once+"WHEN NOT MATCHED BY SOURCE THEN UPDATE SET price = s.id", `"s"`)
		d.refuses(once+"WHEN MATCHED AND false THEN UPDATE SET cost = 1", `no column "cost"`)
		d.refuses(once+"WHEN MATCHED THEN DELETE WHEN MATCHED THEN DO NOTHING", "would get none")
		d.refuses(once+"WHEN NOT MATCHED THEN DELETE", "expected INSERT")
		d.refuses(once+"WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN ERROR 'no ' || id", "ERROR: no 3")
		d.refuses("MERGE INTO t USING t ON true WHEN MATCHED THEN DELETE", "give one an alias")
		if err := d.failure(once + "WHEN NOT MATCHED THEN INSERT (id) VALUES (2)"); !errors.Is(err, lakeweir.ErrDuplicateKey) {
			d.Errorf("%v is not ErrDuplicateKey", err)
		}
		d.run(strings.Replace(twice, "range(2)", "range(2) QUALIFY row_number() OVER (PARTITION BY id ORDER BY price DESC) = 1", 1) +
			"WHEN MATCHED THEN UPDATE SET *")
		d.Want("1,1.00", "2,2.00")
		d.run(twice + "WHEN NOT MATCHED THEN INSERT *;" + twice + "WHEN MATCHED THEN DELETE")
		d.Want("2,2.00")
	})
}

func TestMergeMovesARowToItsNewPartition(t *testing.T) {
	each(t, func(d *db) {
		d.gives(`CREATE TABLE t (id INT, day DATE) PARTITIONED BY (month(day)); INSERT INTO t VALUES (1, '2026-01-31');
			MERGE INTO t USING (SELECT range::INT AS id, DATE '2026-02-01' AS day FROM range(2)) s USING (id)
			WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
			SELECT id FROM t WHERE day >= '2026-02-01' ORDER BY id`, "0", "1")
		d.WantSound()
	})
}

func TestMergeKeepsEachClausesValuesInTheirOwnTypes(t *testing.T) {
	d := one(t)
	d.gives(`CREATE TABLE t (id INT, n BIGINT); INSERT INTO t VALUES (1, 0), (2, 0);
		MERGE INTO t USING range(1, 3) ON id = range
		WHEN MATCHED AND id = 1 THEN UPDATE SET n = 9007199254740993::BIGINT WHEN MATCHED THEN UPDATE SET n = 4 / 2;
		FROM t ORDER BY id`, "1,9007199254740993", "2,2")
}

func TestMergeComputesItsSourceAndItsConditionsOnce(t *testing.T) {
	d := one(t)
	d.gives(`CREATE TABLE t AS SELECT range AS id, 0.0::DOUBLE AS r, 0.0::DOUBLE AS again FROM range(3000);
		MERGE INTO t USING (SELECT range AS id, random() AS r FROM range(6000)) s ON t.id = s.id
		WHEN MATCHED AND random() < 0.5 THEN UPDATE SET r = s.r, again = s.r WHEN MATCHED THEN UPDATE SET r = -s.r, again = -s.r
		WHEN NOT MATCHED AND random() < 0.5 THEN INSERT VALUES (id, r, r) WHEN NOT MATCHED THEN INSERT VALUES (id, -r, -r);
		SELECT count(*), count(DISTINCT id) FROM t WHERE r = again AND r <> 0`, "6000,6000")
}

func TestMergeReadsOnlyTheFilesThatItNeeds(t *testing.T) {
	each(t, func(d *db) {
		const update = " WHEN MATCHED THEN UPDATE SET v = t.v + 1"
		for merge, want := range map[string]int{
			"(SELECT unnest([3, 35]) AS id) s ON t.id = s.id" + update:                               2,
			"(SELECT 13::TINYINT AS id) s ON s.id IS NOT DISTINCT FROM t.id AND true" + update:       1,
			"(SELECT range + 30 AS id FROM range(300000)) s USING (id)" + update:                     1,
			"(SELECT 13 AS id) s ON t.id % 10 = s.id - 10 AND t.p = 2" + update:                      1,
			"(SELECT 13 AS id) s ON t.id = s.id OR t.id = 23" + update:                               4,
			"(SELECT 13 AS id) s USING (id) WHEN NOT MATCHED THEN INSERT BY NAME":                    1,
			"(SELECT 13 AS id) s USING (id) WHEN NOT MATCHED BY SOURCE AND p = 1 THEN DELETE":        1,
			"(FROM t WHERE p = 0) s ON t.id = s.id + 0 AND t.p = 0 WHEN MATCHED THEN UPDATE SET v=1": 1,
		} {
			d := newDB(d.Clone())
			d.run("CREATE TABLE t PARTITIONED BY (p) AS SELECT range AS id, range // 10 AS p, 0 AS v FROM range(40)")
			if got := d.opened("MERGE INTO t USING " + merge); got != want {
				d.Errorf("%s read %d files, want %d", merge, got, want)
			}
		}
	})
}

func TestMergeMatchesTheKeysThatDuckDBWould(t *testing.T) {
	d := one(t)
	d.run("CREATE TABLE t (id INT, s TEXT, day DATE, n INT); INSERT INTO t VALUES (1, 'a', '2026-01-01', 0), (NULL, 'b', NULL, 0)")
	for source, on := range map[string]string{
		"SELECT unnest([1, 99999999999]) AS id":                  "t.id = s.id",
		"SELECT 1.0::DOUBLE AS id":                               "t.id = s.id",
		"SELECT NULL::INT AS id":                                 "t.id <=> s.id",
		"SELECT 'A' COLLATE NOCASE AS s":                         "t.s = s.s",
		"SELECT unnest(['2026-01-01', 'infinity'])::DATE AS day": "t.day = s.day",
		"SELECT 7 AS id":                                         "t.s = 'a' AND false BETWEEN false AND t.id = s.id IS NOT NULL",
		"SELECT 8 AS id":                                         "CASE WHEN true AND t.id = s.id AND true THEN false ELSE t.s = 'a' END",
	} {
		o := d.run("MERGE INTO t USING (" + source + ") s ON " + on + " WHEN MATCHED THEN UPDATE SET n = n + 1")
		if o.writes[0].RowsDeleted != 1 {
			t.Errorf("%s ON %s: %+v", source, on, o.writes[0])
		}
	}
}

func TestMergeOfManyRowsFitsLittleMemory(t *testing.T) {
	d := one(t)
	d.options.Memory, d.options.SpillDir = 128<<20, t.TempDir()
	const rows = "SELECT range + $ AS id, md5(range::TEXT) || md5((range + $)::TEXT) AS v, $ AS n FROM range(800000)"
	d.gives("CREATE TABLE t AS "+strings.ReplaceAll(rows, "$", "0")+"; DELETE FROM t WHERE id % 1000 = 0;"+
		"MERGE INTO t USING ("+strings.ReplaceAll(rows, "$", "100000")+") s USING (id) "+
		"WHEN MATCHED THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT *;"+
		"SELECT count(*), count(*) FILTER (n > 0), count(*) FILTER (v LIKE md5((id - 100000)::TEXT) || '%') FROM t", "899900,100700,800000")
}

func TestMergeReadsALargeSourceWhereItIs(t *testing.T) {
	d := one(t)
	file := d.file("rows.parquet")
	d.run(`CREATE TABLE u PARTITIONED BY (p) AS SELECT range AS id, range % 3 AS p, md5(range::TEXT) || md5(id::TEXT || 'x') AS v FROM range(300000);
		DELETE FROM u WHERE id % 100 = 0; COPY u TO ` + file + ` (COMPRESSION uncompressed)`)
	for _, source := range []string{"u", file} {
		d.gives(`CREATE OR REPLACE TABLE t AS SELECT range * 2 AS id, 9::BIGINT AS p, '' AS v FROM range(200000);
			MERGE INTO t USING `+source+` s ON t.id = s.id
			WHEN MATCHED AND s.p = 0 THEN UPDATE SET v = s.v WHEN MATCHED AND s.p = 1 THEN UPDATE SET * WHEN MATCHED THEN DELETE
			WHEN NOT MATCHED AND p > 0 THEN INSERT * WHEN NOT MATCHED THEN INSERT VALUES (id, -1, v);
			SELECT p, count(*), count(*) FILTER (v LIKE md5(id::TEXT) || '%') FROM t GROUP BY p ORDER BY p`,
			"-1,50000,50000", "1,99000,99000", "2,50000,50000", "9,102000,49000")
	}
}

func TestMergeIsSerializable(t *testing.T) {
	each(t, func(d *db) {
		d.run("CREATE TABLE t (id INT, n INT); INSERT INTO t VALUES (1, 1), (3, 3)")
		d.interrupt("INSERT INTO t VALUES (2, 5)")
		d.run("MERGE INTO t USING range(1, 3) ON id = range WHEN MATCHED THEN UPDATE SET n = n + 1 WHEN NOT MATCHED THEN INSERT VALUES (range, 0)")
		d.Want("1,2", "2,6", "3,3")
	})
}

func TestInsertOnConflict(t *testing.T) {
	each(t, func(d *db) {
		d.run(`CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, note TEXT); INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b');
			INSERT INTO t (id, n) VALUES (1, 10), (2, -1), (3, 9007199254740993), (4.0::DOUBLE, 4::DOUBLE)
				ON CONFLICT (id) DO UPDATE SET n = n + excluded.n WHERE excluded.n > 0;
			INSERT INTO t SELECT range // 2 + 4, range, 'first' FROM range(4) ON CONFLICT DO NOTHING;
			INSERT OR IGNORE INTO t BY NAME SELECT 'ignored' AS note, 1 AS id;
			INSERT INTO t AS old VALUES (2, DEFAULT, 'c') ON CONFLICT DO UPDATE SET note = old.note || EXCLUDED.note`)
		d.Want("1,11,a", "2,2,bc", "3,9007199254740993,null", "4,4,null", "5,2,first")
		d.refuses("INSERT INTO t (id) VALUES (1), (1) ON CONFLICT DO UPDATE SET n = 0", "several rows")
		d.refuses("INSERT INTO t (id) VALUES (8), (8) ON CONFLICT DO UPDATE SET n = 0", "duplicate key")
		d.refuses("INSERT INTO t (id) VALUES (1.5) ON CONFLICT DO NOTHING", "1.5")
		d.refuses("INSERT INTO t (n) SELECT 1 ON CONFLICT DO NOTHING", `no column "id"`)
		d.refuses("INSERT INTO t (id) VALUES (1) ON CONFLICT (n) DO NOTHING", "key is (id)")
		d.run("CREATE TABLE u (id INT)")
		d.refuses("INSERT OR IGNORE INTO u VALUES (1)", "no key")
	})
}

func TestMergeGivesOneSourceRowToEachRowThatItMatches(t *testing.T) {
	eachUpdating(t, func(d *db) {
		d.run(`CREATE TABLE t AS FROM (VALUES (1, 'a'), (1, 'b'), (2, 'c'), (3, 'd')) s(id, v);
			MERGE INTO t USING (VALUES (1, 'x'), (2, 'y'), (3, 'z'), (4, 'new')) s(id, v) ON t.id = s.id
			WHEN MATCHED AND s.id = 1 THEN UPDATE SET * WHEN MATCHED AND s.id = 2 THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`)
		d.Want("1,x", "1,x", "2,y", "3,d", "4,new")
	})
}
