"""Compaction beside live writers, and of tables that Spark wrote."""

import random
import threading

import pyarrow as pa

from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows

KEYS = 200_000


def rows(ids, version):
    return pa.table({"id": pa.array(ids, pa.int64()), "version": pa.array([version] * len(ids), pa.int64())})


def test_compactions_and_upserts_survive_each_other(lakeweir, table):
    lakeweir.load(table, rows(range(KEYS), 0), "--key", "id", "--sort-by", "id")
    versions, failures = [0] * KEYS, []
    stop, upserted = threading.Event(), threading.Event()

    def upsert_without_pause():
        chance, version = random.Random(1), 0
        try:
            while not stop.is_set():
                ids, version = chance.sample(range(KEYS), 50), version + 1
                lakeweir.run(
                    "load", table, "-", stdin="id,version\n" + "".join(f"{i},{version}\n" for i in ids)
                )
                for i in ids:
                    versions[i] = version
                upserted.set()
        except Exception as error:
            failures.append(error)
        upserted.set()

    writer = threading.Thread(target=upsert_without_pause)
    writer.start()
    summaries = []
    try:
        for _ in range(20):
            upserted.clear()
            assert upserted.wait(60) and not failures, failures
            summaries.append(lakeweir.json("compact", table, "--compression", "gzip"))
    finally:
        stop.set()
        writer.join()

    assert not failures
    assert all(summary["commits"] >= 1 and summary["files_removed"] >= 2 for summary in summaries)
    assert sum(summary["deletes_carried"] > 0 for summary in summaries) >= 10, summaries
    got = read_peer(table).sort_by("id")
    assert got["id"].to_pylist() == list(range(KEYS)) and got["version"].to_pylist() == versions
    lakeweir.run("verify", table, "--deep")


def test_spark_reads_the_same_rows_after_we_compact_its_deletes(lakeweir, spark, table):
    name = spark.name(table)
    if table.is_delta:
        using, row_id = "delta", "_metadata.row_id"
        properties = "'delta.enableDeletionVectors' = 'true', 'delta.enableRowTracking' = 'true'"
    else:
        using, row_id = "iceberg", "_row_id" if table.format == "iceberg-v3" else "0"
        properties = f"'format-version' = '{table.format[-1]}', 'write.delete.mode' = 'merge-on-read'"
    layout = f"USING {using} PARTITIONED BY (p) TBLPROPERTIES ({properties})"
    spark.sql(f"CREATE TABLE {name} (id BIGINT, p INT) {layout}")
    for first in (0, 100):
        spark.sql(f"INSERT INTO {name} SELECT id, CAST(id % 2 AS INT) FROM range({first}, {first + 100})")
    spark.sql(f"DELETE FROM {name} WHERE id % 7 = 0")
    query = f"SELECT id, p, {row_id} AS row_id FROM {name}"
    before = spark.sql(query)
    assert any(file["deleted_rows"] for file in lakeweir.json_lines("files", table))

    assert lakeweir.json("compact", table)["files_added"] == 2
    assert lakeweir.json("vacuum", table, "--retain", "0s", "--force")["bytes_freed"] > 0

    assert before.num_rows == 171
    assert_same_rows(spark.sql(query), before)
    assert not any(file["deleted_rows"] for file in lakeweir.json_lines("files", table))


def test_upkeep_works_in_a_bucket(lakeweir, s3, s3_table):
    lakeweir = lakeweir.with_env(s3.env)
    for version in range(3):
        lakeweir.load(s3_table, rows(range(version, version + 5), version), "--key", "id")

    assert lakeweir.json("compact", s3_table)["files_removed"] == 3
    assert lakeweir.json("vacuum", s3_table, "--retain", "0s", "--force")["files_removed"] >= 3

    want = pa.concat_tables([rows([0], 0), rows([1], 1), rows(range(2, 7), 2)])
    assert_same_rows(read_peer(s3_table, s3), want)
    lakeweir.run("verify", s3_table, "--deep")


def test_upkeep_works_through_a_catalog(lakeweir, tmp_path):
    lakeweir = lakeweir.with_env(
        {"LAKEWEIR_CATALOG": f"sqlite:{tmp_path}/catalog.db", "LAKEWEIR_WAREHOUSE": str(tmp_path / "lake")}
    )
    for n in range(3):
        lakeweir.run("load", "db.t", "-", stdin=f"id\n{n}\n")

    assert lakeweir.json("compact", "db.t")["files_removed"] == 3
    assert lakeweir.json("vacuum", "db.t", "--retain", "0s", "--force")["versions_expired"] == 3

    assert len(list(tmp_path.rglob("*.parquet"))) == 1
    assert lakeweir.scan("db.t")["id"].to_pylist() == [0, 1, 2]
