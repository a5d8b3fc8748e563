//go:build cgo

package sql_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
)

func TestDeleteTakesAnyCondition(t *testing.T) {
	eachUpdating(t, func(d *db) {
		o := d.run(`CREATE TABLE t PARTITIONED BY (p) AS SELECT range AS n, range % 2 AS p FROM range(10);
			CREATE TABLE u AS SELECT unnest([3, 3, 4]) AS k;
			DELETE FROM t WHERE n = (SELECT max(n) FROM t);
			DELETE FROM t AS x USING u WHERE x.n = u.k;
			WITH low AS (SELECT 1 AS k) DELETE FROM t WHERE EXISTS (FROM low WHERE k > t.n);
			DELETE FROM t WHERE nullif(n, 5) IS DISTINCT FROM n OR NULL;
			DELETE FROM t WHERE n > 100`)
		d.Want("1,1", "2,0", "6,0", "7,1", "8,0")
		if using, none := o.writes[3], o.writes[6]; using.RowsDeleted != 2 || none.Version != o.writes[5].Version {
			d.Errorf("the deletes report %+v and %+v", using, none)
		}
		d.WantSound()
		d.refuses("DELETE FROM t WEHRE", "expected WHERE")
		d.refuses("DELETE FROM t USING u UNION ALL SELECT NULL", "column 23", "not UNION")
		d.refuses("DELETE FROM t USING u LIMIT 1", "not LIMIT")
		d.refuses("DELETE FROM t WHERE COLUMNS(*) IS NULL", "name the columns")
		d.refuses("CREATE TEMP TABLE T AS SELECT 1 AS n; DELETE FROM t", "column 19", "name of a table already")
		d.refuses("CREATE OR REPLACE VIEW t AS SELECT 1 AS n", "name of a table already")
		d.refuses("DELETE FROM t WHERE m = 1", "column 21", `"m"`)
		d.gives("DELETE FROM t; SELECT count(*) FROM t", "0")
	})
}

func TestUpdateComputesFromTheOldRow(t *testing.T) {
	eachUpdating(t, func(d *db) {
		o := d.run(`CREATE TABLE t (a INT, b INT, price DECIMAL(6,2), day DATE) PARTITIONED BY (month(day));
			INSERT INTO t VALUES (1, 2, 1.25, '2026-01-31'), (3, 4, 2, '2026-01-01'), (5, 6, 3, NULL);
			UPDATE t SET a = b, b = a, day = day + 1 WHERE a = 1;
			UPDATE t x SET price = round(price * v.factor, 2) FROM (VALUES (3, 1.333), (5, 2)) v(a, factor) WHERE x.a = v.a`)
		d.gives("SELECT a, b, price, day FROM t ORDER BY a", "2,1,1.25,2026-02-01", "3,4,2.67,2026-01-01", "5,6,6.00,null")
		d.gives("SELECT a FROM t WHERE day >= '2026-02-01'", "2")
		if last := o.writes[3]; last.RowsAdded != 2 || last.RowsDeleted != 2 || last.Version != o.writes[2].Version+1 {
			d.Errorf("the update reports %+v", last)
		}
		d.WantSound()
		err := d.failure("UPDATE t SET price = price * 1.1 WHERE a = 2", `"price"`, "1.375")
		if bad, found := errors.AsType[*lakeweir.RowError](err); !found || bad.Row != 1 || bad.Column != "price" {
			d.Errorf("%v is not the RowError of the price", err)
		}
		d.refuses("UPDATE t SET a = a / 2 WHERE a = 3", "1.5")
		d.refuses("UPDATE t SET a = range FROM range(2)", "several rows")
		d.refuses("UPDATE t SET a = 1, A = 2", "column 21", "twice")
	})
}

func TestUpdateNeverDoublesAKey(t *testing.T) {
	each(t, func(d *db) {
		d.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
		for _, update := range []string{"UPDATE t SET id = 2 WHERE id = 1", "UPDATE t SET id = 9 WHERE id > 1"} {
			if err := d.failure(update); !errors.Is(err, lakeweir.ErrDuplicateKey) {
				d.Errorf("%s: %v is not ErrDuplicateKey", update, err)
			}
		}
		d.run("UPDATE t SET id = id + 1; UPDATE t SET v = upper(v) WHERE id = 2")
		d.Want("2,A", "3,b", "4,c")
	})
}

func TestChangesFindTheirRowsInLargeFilesWithDeletes(t *testing.T) {
	each(t, func(d *db) {
		d.gives(`CREATE TABLE t PRIMARY KEY (n) PARTITIONED BY (p) AS SELECT range AS n, range % 2 AS p, 0 AS v FROM range(150000);
			DELETE FROM t WHERE n % 7 = 0;
			UPDATE t SET v = 1 WHERE n % 5 = 0 AND n > 1000;
			SELECT count(*) FROM t;
			SELECT count(*) FROM t a JOIN t b ON a.n = b.n + 1 AND b.v = (b.n % 5 = 0 AND b.n > 1000)::INT;
			SELECT count(*) FROM range(1, 150000) WHERE range % 7 > 1`, "128571", "107142", "107142")
	})
}

// interrupt runs a statement of another writer when the next data file is opened.
func (d *db) interrupt(statement string) { d.interruptWith(func() { newDB(d.Lake).run(statement) }) }

func (d *db) interruptWith(other func()) {
	var done atomic.Bool
	d.Store.Before(func(op storetest.Op) (none storetest.Fault) {
		if strings.HasSuffix(op.Location, ".parquet") && !done.Swap(true) {
			other()
		}
		return none
	})
}

func TestASlowWriteGetsPastAQuickerWriter(t *testing.T) {
	each(t, func(d *db) {
		d.run("CREATE TABLE t AS SELECT 1 AS n")
		var inserts sync.WaitGroup
		var inserting atomic.Bool
		count := 0
		// An insert begins whenever the update writes a file, and comes first unless it has to wait.
		d.Store.Before(func(op storetest.Op) (none storetest.Fault) {
			if op.Kind != storetest.Create || !strings.HasSuffix(op.Location, ".parquet") || inserting.Swap(true) {
				return none
			}
			count++
			done := make(chan struct{})
			inserts.Go(func() {
				newDB(d.Lake).run("INSERT INTO t VALUES (0)")
				inserting.Store(false)
				close(done)
			})
			select {
			case <-done:
			case <-time.After(200 * time.Millisecond):
			}
			return none
		})
		d.run("UPDATE t SET n = n * 10")
		d.Store.Before(nil)
		inserts.Wait()
		d.gives("SELECT sum(n), count(*) FROM t", fmt.Sprintf("10,%d", 1+count))
		d.WantSound()
	})
}

func TestWritesThatReadTheirTableAreSerializable(t *testing.T) {
	each(t, func(d *db) {
		d.run("CREATE TABLE t (p INT, n INT) PARTITIONED BY (p); INSERT INTO t VALUES (1, 1), (2, 2)")
		d.interrupt("INSERT INTO t VALUES (1, 5)")
		d.run("UPDATE t SET n = n * 10 WHERE p = 1")
		d.Want("1,10", "1,50", "2,2")
		d.interrupt("UPDATE t SET n = 3 WHERE n = 50")
		d.run("DELETE FROM t WHERE n > 5")
		d.Want("1,3", "2,2")
		d.interrupt("INSERT INTO t VALUES (3, 4)")
		d.run("INSERT INTO t SELECT 3, max(n) + 1 FROM t")
		d.Want("1,3", "2,2", "3,4", "3,5")
		d.WantSound()
	})
}

func TestWriteOutsideTheScopeCausesNoSecondRun(t *testing.T) {
	each(t, func(d *db) {
		d.run("CREATE TABLE t (p INT, n INT) PARTITIONED BY (p); INSERT INTO t VALUES (1, 1), (2, 2)")
		d.interrupt("UPDATE t SET n = 0 WHERE p = 2")
		var runs atomic.Int32
		d.options.Progress = func(lakeweir.Progress) { runs.Add(1) }
		d.run("UPDATE t SET n = 9 WHERE p = 1")
		if d.Want("1,9", "2,0"); runs.Load() != 1 {
			d.Errorf("the update ran %d times", runs.Load())
		}
	})
}

func TestChangesRunAgainAfterACompactionHasMovedTheirRows(t *testing.T) {
	each(t, func(d *db) {
		d.run("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0), (2, 0); INSERT INTO t VALUES (3, 0)")
		for _, change := range []string{
			"UPDATE t SET n = n + 1 WHERE id = 1", "DELETE FROM t WHERE id = 2",
			"MERGE INTO t USING range(2) ON id = range WHEN MATCHED THEN UPDATE SET n = n + 1",
		} {
			d.interruptWith(func() {
				_, err := d.Open().Compact(d.Context(), lakeweir.CompactOptions{All: true})
				d.Check(err)
			})
			d.run(change)
		}
		d.Want("1,2", "3,0")
	})
}

func TestRacingUpdatesLoseNoIncrement(t *testing.T) {
	each(t, func(d *db) {
		d.run("CREATE TABLE t AS SELECT 0 AS n")
		var writers sync.WaitGroup
		for range 3 {
			writers.Go(func() {
				if _, err := newDB(d.Lake).try(strings.Repeat("UPDATE t SET n = n + 1;", 3)); err != nil {
					d.Error(err)
				}
			})
		}
		writers.Wait()
		d.Want("9")
	})
}
