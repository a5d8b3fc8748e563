"""Other engines see our restores, tags and branches, and we see theirs."""

import json

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from pyiceberg.catalog import load_catalog

from interop.harness import java_catalog
from interop.harness.cli import Table
from interop.harness.follow import wait_for
from interop.harness.readers import open_pyiceberg, read_peer
from interop.harness.rows import assert_same_rows


def rows(*ids, v="a"):
    return pa.table({"id": pa.array(ids, pa.int64()), "v": [v] * len(ids)})


def expire_in_java(spark, table):
    """The library's own expiry goes by what each snapshot added and removed, and not by what is needed."""
    loaded = spark.jvm.org.apache.iceberg.hadoop.HadoopTables(spark.session._jsc.hadoopConfiguration())
    loaded.load(table.location).expireSnapshots().expireOlderThan(2**62).commit()


@pytest.mark.parametrize("table_format", ["delta"])
def test_others_read_a_restored_delta_table(lakeweir, spark, table):
    lakeweir.load(table, rows(1, 2, 3), "--key", "id", "--partition-by", "v")
    good = lakeweir.json("delete", table, "--where", "id = 3")
    lakeweir.run("alter", table, "--retype-column", "id string", "--add-column", "extra int")
    lakeweir.run("alter", table, "--rename-column", "v=w")
    lakeweir.run("restore", table, "--to", good["version"])
    assert_same_rows(read_peer(table), rows(1, 2))
    assert_same_rows(spark.read(table, "id > 1"), rows(2))


@pytest.mark.parametrize("table_format", ["iceberg-v2", "iceberg-v3"])
def test_a_restored_iceberg_table_outlives_the_expiry_of_others(lakeweir, spark, table):
    lakeweir.load(table, rows(1, 2, 3), "--key", "id", "--partition-by", "v")
    good = lakeweir.json("delete", table, "--where", "id = 3")
    lakeweir.run("alter", table, "--retype-column", "id string", "--add-column", "extra int")
    lakeweir.run("alter", table, "--partition-by", "truncate(1, v)", "--sort-by", "extra")
    lakeweir.load(table, pa.table({"id": ["9"], "v": ["b"]}), "--mode", "overwrite")
    lakeweir.run("restore", table, "--to", good["version"])
    assert_same_rows(read_peer(table), rows(1, 2))
    spark.sql(f"INSERT INTO {spark.name(table)} VALUES (4, 'a')")
    expire_in_java(spark, table)
    assert_same_rows(spark.read(table, "id > 1"), rows(2, 4))
    lakeweir.run("verify", table, "--deep")


@pytest.mark.parametrize("table_format", ["delta"])
def test_our_delta_restore_is_as_sparks(lakeweir, spark, table, tmp_path):
    twin, seen = Table(str(tmp_path / "twin"), "delta"), []
    features = ["--property=delta.enableChangeDataFeed=true", "--property=delta.enableRowTracking=true"]
    for one in (table, twin):
        lakeweir.load(one, rows(1, 2, 3), "--key", "id", *features)
        lakeweir.load(one, rows(2, 4, v="bad"))
    lakeweir.run("restore", table, "--to", 0, "--message", "why")
    spark.sql(f"RESTORE TABLE {spark.name(twin)} TO VERSION AS OF 0")
    for one in (table, twin):
        lines = (one.path / f"_delta_log/{2:020}.json").read_text().splitlines()
        (info,) = [action["commitInfo"] for action in map(json.loads, lines) if "commitInfo" in action]
        counts = {name: n for name, n in info["operationMetrics"].items() if "Size" not in name}
        seen.append(
            [info["operation"], info["operationParameters"], sorted(info["operationMetrics"]), counts]
        )
    assert seen[0] == seen[1]
    feed = spark.sql(
        f"SELECT concat_ws(' ', _change_type, id, v) c FROM table_changes('{spark.name(table)}', 2)"
    )
    assert sorted(feed["c"].to_pylist()) == ["delete 2 bad", "delete 4 bad", "insert 2 a"]
    ids = spark.sql(f"SELECT id, _metadata.row_id FROM {spark.name(table)}")
    assert_same_rows(ids, [{"id": n, "row_id": n - 1} for n in (1, 2, 3)])
    assert DeltaTable(table.location).history(1)[0]["userMetadata"] == "why"
    assert lakeweir.json_lines("history", twin)[-1]["restored_version"] == 0


@pytest.mark.parametrize("table_format", ["iceberg-v3"])
def test_spark_shares_tags_and_branches(lakeweir, spark, table):
    name = spark.name(table)

    def at(ref):
        return spark.sql(f"SELECT * FROM {name} VERSION AS OF '{ref}'")

    lakeweir.load(table, rows(1, 2), "--property", "write.delete.mode=merge-on-read")
    lakeweir.run("tag", table, "ours")
    lakeweir.run("branch", table, "b")
    lakeweir.load(table, rows(3), "--branch", "b", "--token", "job:1")
    spark.sql(f"INSERT INTO {name}.branch_b VALUES (4, 'a')")
    assert_same_rows(at("b"), rows(1, 2, 3, 4))
    assert_same_rows(open_pyiceberg(table.location).scan().use_ref("b").to_arrow(), rows(1, 2, 3, 4))
    spark.sql(f"CALL lake.system.fast_forward('{name}', 'main', 'b')")
    assert lakeweir.load(table, rows(3), "--token", "job:1")["already_committed"]

    spark.sql(f"ALTER TABLE {name} CREATE TAG `2026-01-01`")
    spark.sql(f"ALTER TABLE {name} CREATE BRANCH theirs")
    spark.sql(f"DELETE FROM {name}.branch_theirs WHERE id = 1")
    lakeweir.load(table, rows(5), "--branch", "theirs")
    lakeweir.load(table, rows(6))
    assert "both a time and a tag" in lakeweir.run("scan", table, "--at", "2026-01-01", status=2).stderr
    spark.sql(f"ALTER TABLE {name} CREATE TAG `1`")
    assert "both a version and a tag" in lakeweir.run("restore", table, "--to", 1, status=2).stderr
    query = ("sql", "FROM t AT (VERSION => '1')", "--table", f"t={table.location}")
    assert "both a version and a tag" in lakeweir.run(*query, status=1).stderr
    lakeweir.run("publish", table, "theirs")
    assert_same_rows(at("ours"), rows(1, 2))
    for ref in lakeweir.json_lines("refs", table):
        lakeweir.run(ref["kind"], table, ref["name"], "--delete")
    expire_in_java(spark, table)
    assert_same_rows(spark.read(table), rows(2, 3, 4, 5, 6))
    assert len(set(spark.sql(f"SELECT _row_id FROM {name}")["_row_id"].to_pylist())) == 5


@pytest.mark.parametrize("table_format", ["iceberg-v2", "delta"])
def test_a_tag_in_a_bucket_outlives_a_vacuum(lakeweir, s3, s3_table):
    lakeweir = lakeweir.with_env(s3.env)
    lakeweir.load(s3_table, rows(1))
    lakeweir.run("tag", s3_table, "first")
    for n in (2, 3):
        lakeweir.load(s3_table, rows(n), "--mode", "overwrite", "--check", "FROM this WHERE id = 1")
    lakeweir.run("vacuum", s3_table, "--retain", "0s", "--force")
    lakeweir.run("restore", s3_table, "--to", "first")
    assert_same_rows(read_peer(s3_table, s3), rows(1))


def test_pyiceberg_shares_tags_and_branches(lakeweir, tmp_path):
    uri, table = f"sqlite:///{tmp_path}/catalog.db", Table("a.t", "iceberg-v2")
    lakeweir = lakeweir.with_env({"LAKEWEIR_CATALOG": uri})
    catalog = load_catalog("default", type="sql", uri=uri, warehouse=f"file://{tmp_path}/warehouse")
    catalog.create_namespace("a")
    catalog.create_table("a.t", rows(0).schema)
    lakeweir.run("branch", table, "first")
    lakeweir.load(table, rows(1), "--branch", "first")
    lakeweir.run("publish", table, "first")

    theirs = catalog.load_table("a.t")
    head = theirs.current_snapshot().snapshot_id
    theirs.manage_snapshots().create_tag(head, "one").create_branch(head, "b").commit()
    catalog.load_table("a.t").append(rows(2), branch="b")
    catalog.load_table("a.t").overwrite(rows(9))
    lakeweir.run("tag", table, "nine")
    assert_same_rows(lakeweir.scan(table, "--branch", "b"), rows(1, 2))
    lakeweir.run("restore", table, "--to", "one")
    lakeweir.run("publish", table, "b")
    lakeweir.run("vacuum", table, "--retain", "0s", "--force")
    assert_same_rows(catalog.load_table("a.t").scan().to_arrow(), rows(1, 2))
    assert_same_rows(catalog.load_table("a.t").scan().use_ref("nine").to_arrow(), rows(9))


def test_javas_catalog_takes_branches_and_restores_that_race(lakeweir, spark, tmp_path):
    table, rivals = Table("a.t", "iceberg-v3"), []

    def before(catalog, body):
        if rivals and "add-snapshot" in body:
            rivals.pop()()

    with java_catalog.serve(spark, tmp_path, before) as url:
        lakeweir = lakeweir.with_env({"LAKEWEIR_CATALOG": url})
        first = lakeweir.load(table, rows(1))
        lakeweir.run("branch", table, "b")
        rivals.append(lambda: lakeweir.load(table, rows(2), "--branch", "b"))
        lakeweir.load(table, rows(3))
        lakeweir.run("publish", table, "b")
        lakeweir.load(table, rows(4), "--branch", "b")
        lakeweir.run("publish", table, "b")
        assert_same_rows(lakeweir.scan(table), rows(1, 2, 3, 4))

        lakeweir.run("alter", table, "--add-column", "extra int")
        lakeweir.run("restore", table, "--to", first["version"])
        assert_same_rows(lakeweir.scan(table), rows(1))
        doomed = lakeweir.load(table, rows(5), "--mode", "overwrite")
        lakeweir.load(table, rows(6), "--mode", "overwrite")
        rivals.append(lambda: lakeweir.run("vacuum", table, "--retain", "0s", "--force"))
        assert "no longer in the table's history" in lakeweir.refuses(
            "restore", table, "--to", doomed["version"]
        )
        assert_same_rows(lakeweir.scan(table), rows(6))
        assert [ref["name"] for ref in lakeweir.json_lines("refs", table)] == ["b"]


@pytest.mark.parametrize("table_format", ["iceberg-v2", "delta"])
def test_a_mirror_that_we_restore_is_brought_forward_again(lakeweir, mirror):
    mirror.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')")
    mirror.once()
    lakeweir.run("tag", mirror.table(), "first")
    mirror.sql("ALTER TABLE t ADD n int; INSERT INTO t VALUES (2, 'b', 7)")
    mirror.once()
    lakeweir.run("restore", mirror.table(), "--to", "first")
    assert mirror.ids() == [1]
    with mirror.following():
        wait_for(lambda: mirror.ids() == [1, 2])
        lakeweir.run("restore", mirror.table(), "--to", "first")
        wait_for(lambda: mirror.ids() == [1, 2])
    mirror.assert_equal()
