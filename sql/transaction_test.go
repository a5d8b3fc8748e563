//go:build cgo

package sql_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
)

func TestTransactionIsOneVersionAndSeesItsOwnWrites(t *testing.T) {
	eachUpdating(t, func(d *db) {
		before := d.run("CREATE TABLE t (id INT, v TEXT) PARTITIONED BY (v); INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'c')").writes[1]
		o := d.run(`BEGIN;
			CREATE TEMP TABLE old AS FROM t WHERE id = 1;
			DELETE FROM t WHERE id = 1;
			INSERT INTO t VALUES (4, 'd'), (5, 'd'), (6, 'f');
			UPDATE t SET v = upper(v) WHERE id IN (2, 4);
			MERGE INTO t USING (FROM old UNION ALL VALUES (4, '!')) s USING (id)
				WHEN MATCHED THEN UPDATE SET v = t.v || s.v WHEN NOT MATCHED THEN INSERT *;
			DELETE FROM t WHERE v = 'f';
			SELECT string_agg(id || v, ' ' ORDER BY id) FROM t;
			COMMIT`)
		if len(o.writes) != 1 || o.writes[0].Version != before.Version+1 || o.rows[0] != "1a 2A 3c 4D! 5d" {
			d.Errorf("the transaction gives %+v", o)
		}
		d.Want("1,a", "2,A", "3,c", "4,D!", "5,d")
		d.WantSound()
		d.gives("BEGIN; INSERT OVERWRITE t FROM t WHERE id < 3; INSERT INTO t SELECT count(*) + 5, 'n' FROM t; COMMIT; FROM t ORDER BY id",
			"1,a", "2,A", "7,n")
		d.WantSound()
	})
}

func TestTransactionKeepsKeysUnique(t *testing.T) {
	each(t, func(d *db) {
		d.gives(`BEGIN; CREATE TABLE t (id INT PRIMARY KEY, v TEXT, n INT); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2);
			INSERT OR REPLACE INTO t (id, v) VALUES (2, 'first'), (2, 'last'), (3, 'c'); SELECT count(*) FROM t; COMMIT`, "3")
		d.Want("1,a,1", "2,last,2", "3,c,null")
		if history, _ := d.Snapshot().History(d.Context()); len(history) != 1 {
			d.Errorf("the history is %+v", history)
		}
		d.run("BEGIN; DELETE FROM t WHERE id > 1; INSERT INTO t VALUES (2, 'again', 0); COMMIT")
		d.Want("1,a,1", "2,again,0")
		d.refuses("BEGIN; INSERT INTO t (id) VALUES (7); INSERT INTO t (id) VALUES (7); COMMIT", "duplicate key")
		d.WantSound()
	})
}

func TestTransactionThatFailsOrIsRolledBackLeavesNothing(t *testing.T) {
	each(t, func(d *db) {
		d.run("CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE u AS FROM t")
		const begun = "BEGIN; INSERT INTO t VALUES (2); DELETE FROM t WHERE n = 1;\n"
		if err := d.failure(begun+"UPDATE t SET n = 2.5; COMMIT", "line 2", "2.5"); errors.Is(err, lakeweir.ErrPartlyDone) {
			d.Errorf("%v is partly done", err)
		}
		d.refuses(begun, "add COMMIT")
		d.refuses(begun+"DELETE FROM u; COMMIT", "one table", "after its COMMIT")
		d.refuses(begun+"BEGIN; COMMIT", "begun already")
		d.refuses(begun+"CREATE OR REPLACE TABLE t (a INT); COMMIT", "before BEGIN")
		files := len(d.Store.Locations())
		d.gives(begun+"FROM t; ROLLBACK; FROM t", "2", "1")
		if len(d.Store.Locations()) != files {
			d.Errorf("a rollback left %q", d.Store.Locations())
		}
	})
}

func TestTransactionRunsAgainWholeUnlessItHasShownRows(t *testing.T) {
	each(t, func(d *db) {
		d.run("CREATE TABLE t AS SELECT 1 AS n")
		d.options.Write.Token = lakeweir.Token{App: "job", N: 1}
		const script = "BEGIN; CREATE TEMP TABLE x AS SELECT sum(n) AS n FROM t; DELETE FROM t; INSERT INTO t FROM x; %s COMMIT"
		d.interrupt("INSERT INTO t VALUES (10)")
		d.run(fmt.Sprintf(script, ""))
		d.Want("11")
		d.run("INSERT INTO t VALUES (0)")
		if o := d.run(fmt.Sprintf(script, "")); !o.writes[0].AlreadyCommitted {
			d.Errorf("the rerun reports %+v", o.writes)
		}
		d.options.Write.Token.N++
		d.interrupt("INSERT INTO t VALUES (100)")
		if _, err := d.try(fmt.Sprintf(script, "FROM t;")); !errors.Is(err, lakeweir.ErrConflict) {
			d.Errorf("%v is not ErrConflict", err)
		}
		d.Want("11", "100")
	})
}

func TestCreateOrReplaceKeepsOnlyTheHistory(t *testing.T) {
	each(t, func(d *db) {
		first := d.run("CREATE OR REPLACE TABLE t PRIMARY KEY (id) AS SELECT range AS id, 'a' AS v, 1 AS gone FROM range(3)").writes[0]
		d.run("CREATE OR REPLACE TABLE t AS SELECT 1.5 AS v, id // 2 AS id FROM t; INSERT INTO t VALUES (2.5, NULL)")
		d.Want("1.5,0", "1.5,0", "1.5,1", "2.5,null")
		d.WantSound()
		d.refuses("CREATE OR REPLACE TABLE t (k TEXT NOT NULL)", "make a new table")
		const daily = "CREATE OR REPLACE TABLE u (day DATE, k UUID, id TINYINT PRIMARY KEY) PARTITIONED BY (month(day));" +
			"INSERT INTO u (day, id) VALUES ('2026-01-01', 1);"
		d.gives(daily+daily+"SELECT day, id FROM u", "2026-01-01,1")
		d.refuses("CREATE OR REPLACE TABLE t AS SELECT error('no')::INT AS n", "no")
		d.gives(fmt.Sprintf("FROM t AT (VERSION => %d) WHERE id = 2", first.Version), "2,a,1")
		d.WantSound()
	})
}

func TestTableAtAnEarlierPoint(t *testing.T) {
	each(t, func(d *db) {
		first := d.run("CREATE TABLE t AS SELECT 1 AS n").writes[0].Version
		history, err := d.Snapshot().History(d.Context())
		d.Check(err)
		for !time.Now().After(history[0].Time.Add(2 * time.Millisecond)) {
			time.Sleep(time.Millisecond)
		}
		d.run("UPDATE t SET n = 2")
		d.options.Params = map[string]string{"v": fmt.Sprint(first), "then": history[0].Time.Format(time.RFC3339Nano)}
		d.gives(`SELECT t.n FROM t AT (VERSION => $v) WHERE n = 1; SELECT old.n, t.n FROM t old AT (TIMESTAMP => $then), t;
			SELECT old.n FROM t VERSION AS OF $v AS old; FROM t AT (TIMESTAMP => now() + INTERVAL 1 HOUR);
			MERGE INTO t USING t AT (VERSION => $v) s ON true WHEN MATCHED THEN UPDATE SET n = t.n * 10 + s.n; FROM t`,
			"1", "1,2", "1", "2", "21")
		d.refuses("FROM t AT (VERSION => 99)", "column 6", "99")
		d.refuses("FROM t AT (VERSION => 'first')", `has none named "first"`)
		d.refuses("FROM t AT (TIMESTAMP => '2000-01-01')", "no version as old")
	})
}

func TestParameterStaysText(t *testing.T) {
	d := one(t)
	const odd = `'); DELETE FROM t; -- ? $day \`
	d.options.Params = map[string]string{"day": "2026-01-01", "odd": odd, "n": "2.5", "file": strings.Trim(d.file("in.csv", "a", "7"), "'")}
	d.gives(`CREATE TABLE t (day DATE, s TEXT, n INT); INSERT INTO t VALUES ($day, $odd, 1);
		SELECT s, '$day', DATE $day + 1 AS a$day FROM t WHERE day = $day; FROM $file`, odd+",$day,2026-01-02", "7")
	d.refuses("INSERT INTO t (n) VALUES ($n)", "2.5")
	d.refuses("DELETE FROM t; SELECT $night", "column 23", "--param night=")
}
