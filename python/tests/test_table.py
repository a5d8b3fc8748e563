"""Each command through its call."""

import datetime as dt
import pickle

import duckdb
import lakeweir
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def ids(rows):
    return sorted(rows.to_arrow()["id"].to_pylist())


def test_a_table_from_creation_to_vacuum(table, new, tmp_path):
    table.create(schema='id long, "a,b" string, n int', key=["id", "a,b"], property={"owner": "x=y"}, **new)
    first = table.load([{"id": n, "a,b": "k", "n": n} for n in range(6)], token="job:1")
    assert (first.rows_added, first.snapshot_id is None) == (6, new["format"] == "delta")
    assert table.load(pa.table({"id": [0], "a,b": ["k"], "n": [9]})).rows_deleted == 1
    assert table.delete("id = 1").rows_deleted == 1
    assert table.delete(keys=pl.DataFrame({"id": [2, 3], "a,b": ["k", "other"]})).rows_deleted == 1
    table.alter(add_column=["note string", "more long"])
    assert table.scan().schema.names[-2:] == ["note", "more"]

    info = table.info()
    assert (info.rows, info.key, info.properties["owner"]) == (4, ["id", '"a,b"'], "x=y")
    assert ids(table.scan(where="n > 3", columns=["id"])) == [0, 4, 5]
    assert table.count(at=first.version) == 6
    assert all(commit.time.tzinfo for commit in table.history())

    assert sum(group.files for group in table.compact(all=True, dry_run=True)) == len(table.files())
    assert table.compact(all=True, target_file_size=1 << 20).files_added == 1
    assert table.vacuum(retain=dt.timedelta(0), force=True).files_removed > 0
    assert table.verify(deep=True).rows == 4
    table.export(tmp_path / "out.parquet", columns=["id", "n"])
    assert lakeweir.Table(tmp_path / "added").add_files(tmp_path / "out.parquet", **new).rows_added == 4


def test_checkpoint_and_explain(table):
    assert "id long" in table.explain([{"id": 1}]).columns
    table.load([{"id": 1}], format="delta")
    assert table.checkpoint().checkpoint_written


def test_a_scan_is_taken_directly_and_keeps_its_version(table, new):
    table.load(pa.table({"id": range(5)}), key="id", **new)
    table.delete("id = 2")
    rows = table.scan()
    table.delete("id = 3")
    expected = [0, 1, 3, 4]
    assert sorted(pl.DataFrame(rows)["id"]) == expected
    assert duckdb.sql("SELECT list(id ORDER BY id) FROM rows").fetchall() == [(expected,)]
    assert sorted(rows.to_pandas()["id"]) == sorted(rows.to_polars()["id"]) == expected
    assert sum(batch.num_rows for batch in rows) == 4
    assert table.scan(where="id > 9").to_polars().columns == ["id"]
    with pytest.raises(lakeweir.Error, match="nope"):
        table.scan(where="nope = 1")


def test_sql_over_tables_and_frames(table, new):
    table.load([{"id": 1, "v": "a"}], **new)
    frames = {
        "s": pd.DataFrame({"id": [2], "v": ["b"]}),
        "p": pl.DataFrame({"id": [3], "v": ["c"]}),
        "d": [{"n": 2}],
    }
    done = lakeweir.sql(
        "INSERT INTO t FROM s; SELECT 'between'; INSERT INTO t FROM p; SELECT id FROM t, d WHERE id >= n",
        tables={"t": table, **frames},
    )
    assert (done.rows_added, len(done.writes), len(done.queries)) == (2, 2, 2)
    assert ids(done) == sorted(pl.DataFrame(done)["id"]) == [2, 3]


def test_a_transaction_travels(table, new):
    txn = pickle.loads(pickle.dumps(table.begin(pa.table({"id": [0]}), tasks=2, **new)))
    messages = [txn.write([{"id": n}], task=n) for n in range(2)]
    with pytest.raises(lakeweir.Error, match="task"):
        txn.commit(messages[:1])
    assert txn.commit(messages).rows_added == 2
    dropped = table.begin()
    dropped.write([{"id": 5}], task=0)
    dropped.abort()
    assert ids(table.scan()) == [0, 1]


def test_a_catalog(tmp_path):
    settings = {"catalog": f"sqlite:{tmp_path}/lake.db", "warehouse": str(tmp_path / "w")}
    lakeweir.write("sales.orders", [{"id": 1}], **settings)
    assert lakeweir.tables(**settings) == ["sales.orders"]
    orders = lakeweir.Table("sales.orders", **settings)
    assert ids(lakeweir.sql("FROM o", tables={"o": orders})) == [1]
    assert repr(orders) == "lakeweir.Table('sales.orders')"


def test_names_that_look_like_flags_are_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"id": [1]}), "--evolve")
    assert lakeweir.write("--json", "--evolve").rows_added == 1
    assert lakeweir.Table("--json").count() == 1


def test_names_and_values_stay_text_in_a_notebook(tmp_path):
    table = lakeweir.Table(tmp_path / "<i>")
    assert "<i>" not in table._repr_html_()
    table.load([{"<b onclick=x>": "<script>alert(1)</script>"}])
    page = table._repr_html_()
    assert "&lt;script&gt;" in page and "1 rows" in page
    assert not any(tag in page for tag in ("<script", "<b onclick", "<i>"))


def test_changes_keep_their_versions(table, new):
    first = table.load([{"id": 1}], **new)
    table.load([{"id": 2}])
    rows = table.changes(first.version)
    table.load([{"id": 3}])
    assert ids(rows) == ids(rows) == [2]
    assert ids(table.changes(first.version, net=True)) == [2, 3]


def test_new_files(table, tmp_path):
    pq.write_table(pa.table({"id": [1]}), tmp_path / "a.parquet")
    first, second = (table.load(tmp_path / "*.parquet", new_files=True) for _ in range(2))
    assert (first.files_loaded, second.files_loaded, second.files_skipped) == (1, 0, 1)
    assert [file.version for file in table.loaded_files()] == [first.version]


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    lakeweir.write("~/a", [{"id": 1}])
    lakeweir.Table("~/a").export("~/a.csv")
    lakeweir.write(tmp_path / "b", "~/a.csv")
    assert lakeweir.write(tmp_path / "b", lakeweir.Table(tmp_path / "a")).rows_added == 1


def test_refusals_speak_of_python(table):
    table.load([{"id": 1}])
    with pytest.raises(lakeweir.Error, match=r"^the table has no column .*evolve=True"):
        table.load(pa.table({"id": [2], "n": [2]}))
    with pytest.raises(lakeweir.UsageError, match="to_pandas"):
        pd.DataFrame(table.scan())
    with pytest.raises(lakeweir.UsageError, match="columns"):
        table.scan(columns=[])


def test_erase_and_many_tables(tmp_path):
    users = lakeweir.Table(tmp_path / "lake/users")
    for row in ({"id": 1}, {"id": 2}, {"id": 3}):
        users.load([row], key="id")
    assert users.delete(keys=[{"id": 2}], dry_run=True).rows_deleted == 1
    with pytest.raises(lakeweir.Error, match="yes=True"):
        users.erase("id = 2")
    assert users.erase(keys=[{"id": 2}], yes=True, grace="0s").rows_erased == 1

    (status,) = lakeweir.status(tmp_path)
    assert (status.rows, status.needs, status.last_commit.year > 2000) == (2, ["compact"], True)
    assert [done.files_rewritten for done in lakeweir.maintain(tmp_path)] == [2]

    catalog = f"sqlite:{tmp_path}/catalog.db"
    assert users.relocate().moved_from is None
    lakeweir.register("a.users", users.name, catalog=catalog)
    lakeweir.rename("a.users", "a.people", catalog=catalog)
    assert lakeweir.Table("a.people", catalog=catalog).drop(purge=True).files_left == 0
    assert lakeweir.tables(tmp_path) == []
