"""Delta's own features, between lakeweir, Spark and deltalake."""

import datetime as dt
import json
from pathlib import Path

import deltalake
import pyarrow as pa
import pytest
from deltalake.exceptions import DeltaProtocolError

from interop.harness.cli import CommandError, Table
from interop.harness.readers import read_deltalake
from interop.harness.rows import assert_same_rows


@pytest.fixture
def table(tmp_path: Path) -> Table:
    return Table(str(tmp_path / "table"), "delta")


def rows(*ids):
    return pa.table({"id": list(ids), "v": [f"v{n}" for n in ids]})


def actions(table, version, kind):
    lines = (table.path / f"_delta_log/{version:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def keep_only_checkpoint(table, version):
    for file in (table.path / "_delta_log").iterdir():
        if file.name[:20].isdigit() and int(file.name[:20]) < version:
            file.unlink()


def made_by_spark(spark, table, columns="id long, v string", clauses="", **properties):
    """Makes a table that holds rows(1, 2). Each keyword is a property without its `delta.`."""
    settings = ", ".join(f"'delta.{key}' = '{value}'" for key, value in properties.items())
    clauses += f" TBLPROPERTIES ({settings})" if settings else ""
    spark.sql(f"CREATE TABLE {spark.name(table)} ({columns}) USING delta {clauses}")
    spark.sql(f"INSERT INTO {spark.name(table)} (id, v) VALUES (1, 'v1'), (2, 'v2')")
    return spark.name(table)


def table_builder(spark, table):
    """Returns Delta's builders of a table and of a long column, as Spark's SQL cannot generate columns."""
    api, session = spark.session._jvm.io.delta.tables.DeltaTable, spark.session._jsparkSession
    return api.create(session).location(table.location), lambda name: api.columnBuilder(
        session, name
    ).dataType("long")


@pytest.mark.parametrize(
    "properties",
    [
        [],
        ["delta.checkpointPolicy=v2", "delta.enableDeletionVectors=true"],
        ["delta.checkpoint.writeStatsAsStruct=true", "delta.checkpoint.writeStatsAsJson=false"],
    ],
    ids=["classic", "v2", "struct"],
)
def test_deltalake_opens_our_checkpoint_alone(lakeweir, table, properties):
    flags = [word for setting in properties for word in ("--property", setting)]
    lakeweir.load(table, rows(99), "--partition-by", "v", *flags)
    lakeweir.load(table, rows(1), "--mode", "overwrite")
    for n in range(2, 11):
        lakeweir.load(table, rows(n), "--token", f"job:{n}")
    keep_only_checkpoint(table, 10)
    (table.path / f"_delta_log/{10:020}.json").unlink()

    assert_same_rows(lakeweir.scan(table), rows(*range(1, 11)))
    assert lakeweir.load(table, rows(10), "--token", "job:10")["already_committed"]
    lakeweir.load(table, rows(11))
    assert_same_rows(read_deltalake(table.location), rows(*range(1, 12)))
    assert_same_rows(read_deltalake(table.location, "SELECT * FROM t WHERE id = 7 OR v = 'v3'"), rows(3, 7))
    assert deltalake.DeltaTable(table.location).transaction_version("job") == 10


def test_deltalake_and_lakeweir_take_turns(lakeweir, table):
    deltalake.write_deltalake(table.location, rows(1, 2), partition_by="v")
    lakeweir.load(table, rows(3))
    peer = deltalake.DeltaTable(table.location)
    peer.delete("id = 3")
    peer.create_checkpoint()
    keep_only_checkpoint(table, 2)
    lakeweir.load(table, rows(4))
    deltalake.write_deltalake(table.location, rows(5), mode="append")
    assert_same_rows(lakeweir.scan(table), rows(1, 2, 4, 5))
    assert_same_rows(read_deltalake(table.location), rows(1, 2, 4, 5))
    assert deltalake.DeltaTable(table.location).history()[1]["operationMetrics"]["numOutputRows"] == "1"


def test_deltalake_never_takes_a_mapped_column_for_nulls(lakeweir, table):
    lakeweir.load(table, rows(1).append_column("gone", pa.array([0])))
    lakeweir.run("alter", table, "--drop-column", "gone")
    assert_same_rows(deltalake.DeltaTable(table.location).to_pyarrow_table(), rows(1))
    lakeweir.run("alter", table, "--rename-column", "v=w")
    with pytest.raises(DeltaProtocolError, match="columnMapping"):
        deltalake.DeltaTable(table.location).to_pyarrow_table()
    assert read_deltalake(table.location).to_pylist() == [{"id": 1, "w": "v1"}]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_appends_to_sparks_mapped_columns(lakeweir, spark, table, mode):
    columns = "id long, v string, gone int, s struct<l: array<struct<x: int>>>"
    name = made_by_spark(spark, table, columns, "PARTITIONED BY (v)", **{"columnMapping.mode": mode})
    spark.sql(f"ALTER TABLE {name} RENAME COLUMN v TO `the v`")
    spark.sql(f"ALTER TABLE {name} DROP COLUMN gone")
    nested = pa.array([{"l": [{"x": 7}]}], pa.struct([("l", pa.list_(pa.struct([("x", pa.int32())])))]))
    lakeweir.load(table, pa.table({"id": [3], "the v": ["v3"], "s": nested, "gone": ["back"]}), "--evolve")

    want = [{"id": n, "the v": f"v{n}", "s": None, "gone": None} for n in (1, 2)]
    want.append({"id": 3, "the v": "v3", "s": {"l": [{"x": 7}]}, "gone": "back"})
    assert_same_rows(spark.read(table), want)
    assert_same_rows(lakeweir.scan(table), want)


def test_obeys_sparks_rules_for_rows(lakeweir, spark, table):
    builder, column = table_builder(spark, table)
    builder.addColumn("id", "long", False).addColumn("v", "varchar(3)").property("delta.appendOnly", "true")
    builder.addColumn(column("twice").generatedAlwaysAs("id * 2").build()).execute()
    spark.sql(f"ALTER TABLE {spark.name(table)} ADD CONSTRAINT small CHECK (id < 50 AND v <> 'v13')")
    lakeweir.load(table, rows(1, 2))

    for words, bad in {
        "small": rows(13),
        "id": pa.table({"id": pa.array([None], pa.int64()), "v": ["a"]}),
        "twice": rows(3).append_column("twice", pa.array([7])),
        "varchar": pa.table({"id": [3], "v": ["long"]}),
    }.items():
        with pytest.raises(CommandError, match=f"status 1\n.*{words}"):
            lakeweir.load(table, bad)
    with pytest.raises(CommandError, match=r"status 1\n.*append"):
        lakeweir.load(table, rows(3), "--mode", "overwrite")
    assert_same_rows(spark.read(table), rows(1, 2).append_column("twice", pa.array([2, 4])))


def test_fills_in_sparks_defaults(lakeweir, spark, table):
    columns = "id long, v string, state string DEFAULT 'new'"
    made_by_spark(spark, table, columns, **{"feature.allowColumnDefaults": "supported"})
    lakeweir.load(table, rows(3))
    assert_same_rows(spark.read(table), rows(1, 2, 3).append_column("state", pa.array(["new"] * 3)))


def test_appends_show_in_sparks_change_feed(lakeweir, spark, table):
    name = made_by_spark(spark, table, enableChangeDataFeed="true")
    lakeweir.load(table, rows(3))
    lakeweir.load(table, rows(4), "--mode", "overwrite")
    changes = spark.sql(
        f"SELECT id, _change_type AS kind, _commit_version AS n FROM table_changes('{name}', 2)"
    )
    want = [(3, "insert", 2), (1, "delete", 3), (2, "delete", 3), (3, "delete", 3), (4, "insert", 3)]
    assert_same_rows(changes, [dict(zip(("id", "kind", "n"), change, strict=True)) for change in want])


def test_shares_a_table_with_sparks_newer_features(lakeweir, spark, table):
    name = made_by_spark(
        spark,
        table,
        clauses="CLUSTER BY (id)",
        enableRowTracking="true",
        enableInCommitTimestamps="true",
        enableDeletionVectors="true",
        checkpointPolicy="v2",
        checkpointInterval=2,
    )
    spark.sql(f"DELETE FROM {name} WHERE id = 1")
    lakeweir.load(table, rows(3, 4))
    assert lakeweir.load(table, rows(5))["version"] == 4
    assert json.loads(actions(table, 4, "add")[0]["stats"])["minValues"]["id"] == 5
    moment = dt.datetime.fromtimestamp(actions(table, 4, "commitInfo")[0]["inCommitTimestamp"] / 1000, dt.UTC)
    keep_only_checkpoint(table, 4)

    # Spark must now learn the row ids, the clustering and the deletion vector from our checkpoint.
    spark.session._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    spark.sql(f"INSERT INTO {name} VALUES (6, 'v6')")
    tracked = spark.sql(f"SELECT id, _metadata.row_id, _metadata.row_commit_version AS version FROM {name}")
    versions = {2: 1, 3: 3, 4: 3, 5: 4, 6: 5}
    assert_same_rows(tracked, [{"id": n, "row_id": n - 1, "version": v} for n, v in versions.items()])
    assert spark.sql(f"DESCRIBE DETAIL {name}")["clusteringColumns"].to_pylist() == [["id"]]
    assert_same_rows(spark.sql(f"SELECT * FROM {name} TIMESTAMP AS OF '{moment}'"), rows(2, 3, 4, 5))
    assert_same_rows(lakeweir.scan(table), rows(2, 3, 4, 5, 6))


@pytest.mark.parametrize("transform", ["year", "month", "day", "hour"])
def test_time_partitions_are_utc_in_any_session_zone(lakeweir, spark, table, transform):
    # The second is an hour that Los Angeles skipped.
    moments = [
        dt.datetime(1969, 12, 31, 23, 59, 59, 500000),
        dt.datetime(2024, 3, 10, 2, 30),
        dt.datetime(2025, 1, 1),
    ]
    columns = {"at": pa.timestamp("us", "UTC"), "local": pa.timestamp("us")}
    ours = pa.table({name: pa.array(moments, kind) for name, kind in columns.items()})
    lakeweir.load(table, ours, "--partition-by", f"{transform}(at),{transform}(local)")
    once = lakeweir.scan(table)
    expected = {
        "year": [moment.year for moment in moments],
        "month": [moment.date().replace(day=1) for moment in moments],
        "day": [moment.date() for moment in moments],
        "hour": [(moment - dt.datetime(1970, 1, 1)) // dt.timedelta(hours=1) for moment in moments],
    }[transform]
    assert sorted(once[f"at_{transform}"].to_pylist()) == expected
    assert sorted(once[f"local_{transform}"].to_pylist()) == expected

    values = ", ".join(f"(TIMESTAMP '{moment}Z', TIMESTAMP_NTZ '{moment}')" for moment in moments)
    spark.session.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
    try:
        spark.sql(f"INSERT INTO {spark.name(table)} (at, local) VALUES {values}")
        # A change of the schema makes Spark check that it allows the expressions.
        spark.sql(f"ALTER TABLE {spark.name(table)} ADD COLUMN more int")
    finally:
        spark.session.conf.set("spark.sql.session.timeZone", "UTC")
    assert_same_rows(lakeweir.scan(table).drop_columns("more"), pa.concat_tables([once, once]))


def test_spark_reads_our_alterations(lakeweir, spark, table):
    narrow = pa.array([{"x": 1}], pa.struct({"x": pa.int32()}))
    first = pa.table({"id": pa.array([1], pa.int32()), "v": ["v1"], "gone": [1.5], "p": ["a"], "s": narrow})
    lakeweir.load(table, first, "--partition-by", "p", "--sort-by", "id")
    edits = ["--rename-column", "v=the v", "--rename-column", "p=q", "--drop-column", "gone"]
    lakeweir.run("alter", table, *edits, "--widen-column", "id long", "--widen-column", "s struct<x long>")
    tracking = [
        "--property",
        "delta.enableRowTracking=true",
        "--property",
        "delta.enableInCommitTimestamps=true",
    ]
    lakeweir.run("alter", table, "--add-column", "gone string", *tracking)
    lakeweir.load(table, pa.table({"id": [2**40], "the v": ["v2"], "gone": ["back"], "q": ["b"]}))
    spark.sql(f"ALTER TABLE {spark.name(table)} RENAME COLUMN id TO n")

    want = [
        {"n": 1, "the v": "v1", "gone": None, "q": "a", "s": {"x": 1}},
        {"n": 2**40, "the v": "v2", "gone": "back", "q": "b", "s": None},
    ]
    assert_same_rows(spark.read(table), want)
    assert_same_rows(lakeweir.scan(table), want)
    assert sorted(spark.sql(f"SELECT _metadata.row_id FROM {spark.name(table)}")["row_id"].to_pylist()) == [
        0,
        1,
    ]
