"""What only Iceberg has: transforms, manifests, format versions, row lineage and name mapping."""

import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.expressions import EqualTo

from interop.harness.cli import Table
from interop.harness.readers import open_pyiceberg, read_peer
from interop.harness.rows import assert_same_rows


@pytest.fixture(params=["iceberg-v2", "iceberg-v3"])
def table_format(request):
    return request.param


def rows(*ids):
    return pa.table({"id": pa.array(ids, pa.int64()), "part": [f"p {n % 2}" for n in ids]})


def call(spark, procedure, table, more=""):
    return spark.sql(f"CALL lake.system.{procedure}(table => '{spark.name(table)}'{more})")


PARTITION_VALUES = pa.table(
    {
        "a b": ["", "ñ/%"],
        "1st": pa.array([b"", b"\xff\x00"]),
        "code": pa.array([b"abc", b"\xfe\x00\x00"], pa.binary(3)),
        "price": pa.array([Decimal("-327.68"), Decimal("2.00")], pa.decimal128(9, 2)),
        "big": pa.array([Decimal(-(10**37)), Decimal(128)], pa.decimal128(38, 0)),
        "clock": [dt.time(0, 0, 0, 1), dt.time(23, 59)],
        "ratio": pa.array([-0.5, 2.5], pa.float32()),
        "key": pa.array([uuid.UUID(int=1).bytes, uuid.UUID(int=2**127).bytes], pa.uuid()),
    }
)


@pytest.mark.parametrize("partition_by", ["{}", "bucket(7,{})", "truncate(2,{})"])
def test_pyiceberg_prunes_by_our_partition_values(lakeweir, table, partition_by):
    unfit = {"{}": ["key"], "bucket(7,{})": ["ratio"], "truncate(2,{})": ["code", "clock", "ratio", "key"]}
    names = [name for name in PARTITION_VALUES.column_names if name not in unfit[partition_by]]
    terms = ",".join(partition_by.format(f'"{name}"') for name in names)
    for row in range(2):
        lakeweir.load(table, PARTITION_VALUES.slice(row, 1), "--partition-by", terms)
    theirs = open_pyiceberg(table.location)
    assert_same_rows(theirs.scan().to_arrow(), PARTITION_VALUES)
    for name in names:
        for value in PARTITION_VALUES[name].to_pylist():
            assert len(list(theirs.scan(EqualTo(name, value)).plan_files())) == 1, (name, value)


def test_spark_maintains_a_table_with_merged_manifests(lakeweir, spark, table):
    often = ["--property", "commit.manifest.min-count-to-merge=3", "--partition-by", "part"]
    for n in range(8):
        lakeweir.load(table, rows(n), *often)
    name = spark.name(table)
    assert spark.sql(f"SELECT * FROM {name}.manifests").num_rows <= 4
    assert_same_rows(read_peer(table), rows(*range(8)))
    if table.format == "iceberg-v3":
        lineage = spark.sql(f"SELECT id, _row_id AS row, _last_updated_sequence_number AS seq FROM {name}")
        assert_same_rows(lineage, [{"id": n, "row": n, "seq": n + 1} for n in range(8)])

    call(spark, "rewrite_data_files", table, ", options => map('rewrite-all', 'true')")
    call(spark, "rewrite_manifests", table)
    lakeweir.load(table, rows(9), "--mode", "replace-partitions")
    call(spark, "expire_snapshots", table, ", older_than => TIMESTAMP '2999-01-01', retain_last => 1")
    lakeweir.load(table, rows(11))
    assert_same_rows(spark.read(table), rows(0, 2, 4, 6, 9, 11))
    assert_same_rows(lakeweir.scan(table), rows(0, 2, 4, 6, 9, 11))


def test_we_write_to_a_version_one_table_and_upgrade_it(lakeweir, spark, tmp_path):
    table = Table(str(tmp_path / "table"), "iceberg-v1")
    name = spark.name(table)
    spark.sql(
        f"CREATE TABLE {name} (id long, part string) USING iceberg PARTITIONED BY (part) "
        "TBLPROPERTIES ('format-version' = 1, 'write.metadata.compression-codec' = 'gzip')"
    )

    def load(*ids, mode="append"):
        pq.write_table(rows(*ids), tmp_path / "rows.parquet")
        lakeweir.run("load", table, tmp_path / "rows.parquet", "--mode", mode)

    load(1, 2)
    spark.sql(f"INSERT INTO {name} VALUES (3, 'p 1'), (4, 'p 0')")
    load(5, mode="replace-partitions")
    lakeweir.run("alter", table, "--partition-by", "bucket(4,id)")
    load(6)
    assert_same_rows(spark.read(table, "id > 2"), rows(4, 5, 6))

    lakeweir.run("alter", table, "--format-version", "3", "--property", "write.delete.mode=merge-on-read")
    spark.sql(f"DELETE FROM {name} WHERE id = 4")
    load(7)
    assert_same_rows(lakeweir.scan(table), rows(2, 5, 6, 7))
    assert len(set(spark.sql(f"SELECT _row_id AS row FROM {name}")["row"].to_pylist()) - {None}) == 4


def test_replacing_a_partition_drops_only_its_deletes(lakeweir, spark, table):
    lakeweir.load(
        table, rows(*range(6)), "--partition-by", "part", "--property", "write.delete.mode=merge-on-read"
    )
    name = spark.name(table)
    spark.sql(f"DELETE FROM {name} WHERE id IN (2, 3)")
    lakeweir.load(table, rows(7), "--mode", "replace-partitions")
    assert spark.sql(f"SELECT * FROM {name}.delete_files").num_rows == 1
    assert_same_rows(spark.read(table), rows(0, 4, 7))
    assert_same_rows(lakeweir.scan(table), rows(0, 4, 7))


def test_spark_and_we_each_replace_the_others_deletes(lakeweir, spark, table):
    lakeweir.load(table, rows(*range(8)), "--property", "write.delete.mode=merge-on-read")
    name = spark.name(table)
    lakeweir.run("delete", table, "--where", "id = 1")
    spark.sql(f"DELETE FROM {name} WHERE id = 3")
    lakeweir.run("delete", table, "--where", "id = 5")
    assert spark.sql(f"SELECT record_count FROM {name}.delete_files").to_pylist() == [{"record_count": 3}]
    assert_same_rows(read_peer(table), rows(0, 2, 4, 6, 7))
    spark.sql(f"DELETE FROM {name} WHERE id = 7")
    assert spark.sql(f"SELECT record_count FROM {name}.delete_files").to_pylist() == [{"record_count": 4}]
    assert_same_rows(spark.read(table), rows(0, 2, 4, 6))
    assert_same_rows(lakeweir.scan(table), rows(0, 2, 4, 6))
    lakeweir.run("verify", table, "--deep")


def test_peers_follow_each_kind_of_alteration(lakeweir, spark, table, tmp_path):
    narrow = pa.array([{"x": 1}], pa.struct({"x": pa.int32()}))
    first = pa.table({"id": pa.array([1], pa.int32()), "old": ["a"], "gone": [1.5], "s": narrow})
    lakeweir.load(table, first, "--partition-by", "id")
    pq.write_table(first.set_column(0, "id", pa.array([2], pa.int32())), tmp_path / "plain.parquet")
    lakeweir.run("add-files", table, tmp_path / "plain.parquet")
    for change in (
        ["--widen-column", "id long", "--widen-column", "s struct<x long>"],
        ["--rename-column", "old=new", "--rename-column", "s.x=y"],
        ["--drop-column", "gone"],
        ["--add-column", "gone string"],
        ["--partition-by", "bucket(4,id),new", "--sort-by", "id desc"],
    ):
        lakeweir.run("alter", table, *change)
    last = {"id": 2**40, "new": "b", "s": {"y": 2**41}, "gone": "back"}
    lakeweir.load(table, pa.Table.from_pylist([last]))
    want = [last, *({"id": n, "new": "a", "s": {"y": 1}, "gone": None} for n in (1, 2))]
    assert_same_rows(spark.read(table), want)
    assert_same_rows(spark.read(table, "id = 2"), want[2:])
    assert_same_rows(read_peer(table), want)
    assert_same_rows(lakeweir.scan(table), want)
    assert_same_rows(spark.sql(f"SELECT * FROM {spark.name(table)} VERSION AS OF {first_id(table)}"), first)


def first_id(table):
    return open_pyiceberg(table.location).history()[0].snapshot_id
