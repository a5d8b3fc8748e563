"""Where keeping to the letter of a specification is not enough for Spark to give the right rows."""

from __future__ import annotations

import datetime as dt
import json
import re
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from interop.harness.cli import CommandError, Lakeweir, Table
from interop.harness.rows import assert_same_rows
from interop.install import ROOT

if TYPE_CHECKING:
    from interop.harness.spark import Spark  # slow to import

only_delta = pytest.mark.parametrize("table_format", ["delta"])
only_iceberg = pytest.mark.parametrize("table_format", ["iceberg-v2"])
each_family = pytest.mark.parametrize("table_format", ["iceberg-v2", "delta"])

LOS_ANGELES = {"spark.sql.session.timeZone": "America/Los_Angeles"}


def ids(rows: pa.Table) -> list[int]:
    return sorted(rows["id"].to_pylist())


def log_file(table: Table, version: int, suffix: str = "json") -> Path:
    return table.path / "_delta_log" / f"{version:020}.{suffix}"


@each_family
def test_spark_finds_nan_after_a_compaction(lakeweir: Lakeweir, spark: Spark, table: Table) -> None:
    for key, x in enumerate([1.0, float("nan"), 2.0]):
        lakeweir.load(table, pa.table({"id": [key], "x": [x]}))
    lakeweir.run("compact", table)
    assert ids(spark.read(table, "x > 100")) == [1]


@only_iceberg
@pytest.mark.parametrize("flags", [[], ["--partition-by", "u"]])
def test_spark_finds_uuids_from_both_halves_of_their_range(
    lakeweir: Lakeweir, spark: Spark, table: Table, flags: list[str]
) -> None:
    keys = [str(uuid.UUID(int=high << 120 | 0x8001 << 48)) for high in (0x10, 0x20, 0x90, 0xF0)]
    lakeweir.run("create", table, "--schema", "id long, u uuid", *flags)
    lakeweir.load(table, pa.table({"id": range(4), "u": keys}))
    lakeweir.load(table, pa.table({"id": [4, 5], "u": keys[:2]}))
    queries = (f"SELECT id FROM {spark.name(table)} WHERE u = '{key}'" for key in keys)
    assert ids(spark.sql(" UNION ALL ".join(queries))) == list(range(6))


@only_delta
@pytest.mark.parametrize("stored_as", ["INT96", "TIMESTAMP_MICROS"])
def test_old_dates_keep_their_meaning(
    lakeweir: Lakeweir, spark: Spark, table: Table, tmp_path: Path, stored_as: str
) -> None:
    days = ["0001-01-01", "1000-03-01", "1582-10-04", "1582-10-15", "1883-11-17", "1899-12-31", "2024-02-29"]
    rows = ", ".join(f"({n}, DATE '{day}', TIMESTAMP '{day} 12:34:56.789')" for n, day in enumerate(days))
    with spark.calendar("Write", "LEGACY"), spark.settings(LOS_ANGELES):
        spark.sql(f"CREATE TABLE {spark.name(table)} USING delta AS SELECT * FROM VALUES {rows} t(id, d, at)")
        with spark.settings({"spark.sql.parquet.outputTimestampType": stored_as}):
            spark.session.table(spark.name(table)).write.parquet(str(tmp_path / "plain"))
    want = spark.read(table, "id <> 6")

    lakeweir.run("delete", table, "--where", "id = 6")
    assert_same_rows(lakeweir.scan(table), want)
    with spark.calendar("Read", "LEGACY"):
        assert_same_rows(spark.read(table), want)

    (file,) = (tmp_path / "plain").glob("*.parquet")
    other = Table(str(tmp_path / "other"), "iceberg-v2")
    assert "legacy calendar" in lakeweir.refuses("add-files", other, file)
    lakeweir.load(other, file)
    assert_same_rows(lakeweir.scan(other, "--where", "id <> 6"), want)


# How a column is written, and the formats in which Spark cannot read that.
STORAGES: dict[str, tuple[dict[str, object], list[str]]] = {
    "millis": ({"coerce_timestamps": "ms"}, ["iceberg-v2"]),
    "brotli": ({"compression": "brotli"}, ["iceberg-v2", "delta"]),
    "lz4": ({"compression": "lz4"}, []),
    "split": ({"use_byte_stream_split": ["x"]}, ["delta"]),
    "runs": ({"data_page_version": "2.0"}, ["iceberg-v2"]),
    "deltas": ({"column_encoding": {"id": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY"}}, []),
}


@each_family
def test_added_files_are_readable_or_refused(
    lakeweir: Lakeweir, spark: Spark, table: Table, tmp_path: Path
) -> None:
    at = dt.datetime(2024, 1, 1, 5, tzinfo=dt.UTC)
    rows = pa.table({"id": [1, 2], "x": [1.5, 2.5], "s": ["a", "b"], "b": [True, False], "at": [at, at]})
    lakeweir.load(table, rows)
    for name, (options, unreadable_in) in STORAGES.items():
        file = tmp_path / f"{name}.parquet"
        pq.write_table(rows, file, use_dictionary=False, **options)
        if table.format in unreadable_in:
            assert "load the file instead" in lakeweir.refuses("add-files", table, file), name
            lakeweir.load(table, file)
        else:
            lakeweir.run("add-files", table, file)
    assert_same_rows(spark.read(table), pa.concat_tables([rows] * (len(STORAGES) + 1)))


@only_iceberg
def test_added_file_whose_uuid_bounds_mislead_spark_is_refused(
    lakeweir: Lakeweir, table: Table, tmp_path: Path
) -> None:
    keys = pa.array([b"\x10" * 16, b"\x90" * 16], pa.uuid())
    pq.write_table(pa.table({"u": keys}), tmp_path / "keys.parquet")
    assert "load the file instead" in lakeweir.refuses("add-files", table, tmp_path / "keys.parquet")


@only_iceberg
def test_file_without_field_ids_outlasts_sparks_rename(
    lakeweir: Lakeweir, spark: Spark, table: Table, tmp_path: Path
) -> None:
    pq.write_table(pa.table({"id": [1], "v": ["a"]}), tmp_path / "rows.parquet")
    lakeweir.run("add-files", table, tmp_path / "rows.parquet")
    spark.sql(f"ALTER TABLE {spark.name(table)} UNSET TBLPROPERTIES ('schema.name-mapping.default')")
    spark.sql(f"ALTER TABLE {spark.name(table)} RENAME COLUMN v TO w")
    lakeweir.run("compact", table, "--all")
    assert_same_rows(spark.read(table), [{"id": 1, "w": "a"}])


@only_delta
def test_compacted_log_in_any_order(lakeweir: Lakeweir, table: Table) -> None:
    for key in range(4):
        deltalake.write_deltalake(table.location, pa.table({"id": [key]}), mode="overwrite")
    newest_first = [log_file(table, version).read_text().strip() for version in (3, 2, 1)]
    log_file(table, 1, f"{3:020}.compacted.json").write_text("\n".join(newest_first))
    assert ids(lakeweir.scan(table)) == [3]


@only_delta
def test_sparks_commits_are_whole_until_they_are_cut(lakeweir: Lakeweir, spark: Spark, table: Table) -> None:
    name = spark.name(table)
    spark.sql(
        f"CREATE TABLE {name} (id long, p long) USING delta PARTITIONED BY (p)"
        " TBLPROPERTIES ('delta.enableDeletionVectors'='true', 'delta.enableChangeDataFeed'='true')"
    )
    for statement in [
        f"INSERT INTO {name} SELECT id, id % 3 FROM range(12)",
        f"DELETE FROM {name} WHERE id IN (0, 1)",
        f"UPDATE {name} SET id = 20 WHERE id IN (3, 5)",
        f"MERGE INTO {name} t USING (SELECT * FROM range(6, 8)) s ON t.id = s.id WHEN MATCHED THEN DELETE",
        f"INSERT INTO {name} REPLACE WHERE p = 1 SELECT 30, 1",
        f"OPTIMIZE {name}",
        f"RESTORE TABLE {name} TO VERSION AS OF 2",
    ]:
        spark.session.sql(statement)
    assert ids(lakeweir.scan(table)) == list(range(2, 12))
    lakeweir.run("history", table)

    for version in range(1, 8):
        whole = log_file(table, version).read_text()
        lines = whole.splitlines()
        last = max(n for n, line in enumerate(lines) if {"add", "remove"} & json.loads(line).keys())
        log_file(table, version).write_text("\n".join(lines[:last]))
        # A restore writes a checkpoint, so that only the history needs its commit.
        command = "history" if version == 7 else "verify"
        assert lakeweir.run(command, table, "--at", version, status=None).returncode == 1, version
        log_file(table, version).write_text(whole)


@only_delta
def test_defaults_and_nested_varchars_are_sparks(
    lakeweir: Lakeweir, spark: Spark, table: Table, tmp_path: Path
) -> None:
    spark.sql(
        f"CREATE TABLE {spark.name(table)} (id long, st string DEFAULT 'new', tags array<varchar(3)>,"
        " who struct<string: int, code: char(2)>) USING delta"
        " TBLPROPERTIES ('delta.feature.allowColumnDefaults'='supported')"
    )
    file = tmp_path / "rows.jsonl"
    for bad in ['{"id":1,"tags":["abcd"]}', '{"id":1,"who":{"code":"abc"}}']:
        file.write_text(bad + "\n")
        assert "characters" in lakeweir.refuses("load", table, file)
    file.write_text('{"id":2,"tags":["abc"]}\n{"id":3,"st":"x"}\n')
    lakeweir.load(table, file)
    assert_same_rows(spark.read(table).select(["id", "st"]), [{"id": 2, "st": "new"}, {"id": 3, "st": "x"}])


GENERATED = {
    "day": ("date", "CAST(ts AS DATE)"),
    "hour": ("int", "HOUR(ts)"),
    "month": ("string", "DATE_FORMAT(ts, 'yyyy-MM')"),
    "start": ("timestamp", "DATE_TRUNC('DAY', ts)"),
    "late": ("boolean", "ts >= '2024-07-01 00:00:00'"),
    "seconds": ("long", "CAST(ts AS BIGINT)"),
}


@only_delta
def test_generated_columns_follow_sparks_time_zone(lakeweir: Lakeweir, spark: Spark, table: Table) -> None:
    api, session = spark.jvm.io.delta.tables.DeltaTable, spark.session._jsparkSession
    builder = (
        api.create(session).location(table.location).addColumn("id", "long").addColumn("ts", "timestamp")
    )
    for column, (kind, sql) in GENERATED.items():
        builder.addColumn(api.columnBuilder(session, column).dataType(kind).generatedAlwaysAs(sql).build())
    partition_by = spark.jvm.PythonUtils.toSeq(["day"])
    instants = [
        "2024-01-01T03:00:00Z",
        "2024-07-01T06:59:59Z",
        "2024-07-01T07:00:00Z",
        "2024-11-03T09:30:00Z",
    ]
    rows = pa.table({"id": [1, 2, 3, 4], "ts": instants})
    with spark.settings(LOS_ANGELES):
        builder.partitionedBy(partition_by).execute()
        spark.sql(f"INSERT INTO {spark.name(table)} (id, ts) VALUES (0, TIMESTAMP '2024-01-01 20:00:00')")
        with pytest.raises(CommandError, match=r"--property lakeweir\.time-zone"):
            lakeweir.load(table, rows)
        lakeweir.run("alter", table, "--property", "lakeweir.time-zone=America/Los_Angeles")
        lakeweir.load(table, rows)
        as_generated = " AND ".join(f"{column} = ({sql})" for column, (_, sql) in GENERATED.items())
        assert ids(spark.read(table, as_generated)) == [0, 1, 2, 3, 4]
        assert ids(spark.read(table, "ts = TIMESTAMP '2023-12-31 19:00:00'")) == [1]
    lakeweir.run("verify", table, "--deep")


@only_delta
def test_partition_values_follow_sparks_time_zone(lakeweir: Lakeweir, spark: Spark, table: Table) -> None:
    old_spelling = {"spark.databricks.delta.write.utcTimestampPartitionValues": "false"}
    with spark.settings(LOS_ANGELES | old_spelling):
        spark.sql(
            f"CREATE TABLE {spark.name(table)} USING delta PARTITIONED BY (p) AS"
            " SELECT id, TIMESTAMP '2024-07-01 10:00:00' AS at, at AS p FROM range(2)"
        )
        want = spark.read(table).cast(
            pa.schema({"id": pa.int64(), "at": "timestamp[us]", "p": "timestamp[us]"})
        )
    assert "--time-zone" in lakeweir.refuses("scan", table)
    assert_same_rows(lakeweir.scan(table, "--time-zone", "America/Los_Angeles"), want)
    lakeweir.run("alter", table, "--property", "lakeweir.time-zone=America/Los_Angeles")
    lakeweir.run("delete", table, "--where", "id = 1 AND p = '2024-07-01T17:00:00Z'")
    with spark.settings(LOS_ANGELES):
        assert ids(spark.read(table, "p = at")) == [0]


@each_family
def test_hadoop_reads_the_hints_that_we_replace(lakeweir: Lakeweir, spark: Spark, table: Table) -> None:
    using = table.format.partition("-")[0]
    often = "TBLPROPERTIES ('delta.checkpointInterval'='1')" if table.is_delta else ""
    spark.sql(f"CREATE TABLE {spark.name(table)} (id long) USING {using} {often}")
    spark.sql(f"INSERT INTO {spark.name(table)} VALUES (1)")
    hint = table.path / ("_delta_log/_last_checkpoint" if table.is_delta else "metadata/version-hint.text")
    assert hint.with_name(f".{hint.name}.crc").exists()
    lakeweir.load(table, pa.table({"id": [2]}))

    jvm = spark.jvm
    path = jvm.org.apache.hadoop.fs.Path(str(hint))
    stream = path.getFileSystem(spark.session._jsc.hadoopConfiguration()).open(path)
    assert bytes(stream.readAllBytes()) == hint.read_bytes()
    stream.close()


@only_iceberg
def test_spark_reads_what_its_properties_ask_for(lakeweir: Lakeweir, spark: Spark, table: Table) -> None:
    asked = [
        "--property",
        "write.object-storage.enabled=true",
        "--property",
        "write.delete.mode=copy-on-write",
    ]
    lakeweir.load(table, pa.table({"id": range(6), "p": ["a", "b"] * 3}), "--partition-by", "p", *asked)
    lakeweir.run("delete", table, "--where", "id = 2")
    assert spark.sql(f"SELECT * FROM {spark.name(table)}.delete_files").num_rows == 0
    assert ids(spark.read(table)) == [0, 1, 3, 4, 5]


def test_every_property_of_the_two_projects_is_in_the_manual(spark: Spark) -> None:
    jvm = spark.jvm
    constants = jvm.java.lang.Class.forName("org.apache.iceberg.TableProperties").getFields()
    texts = (
        str(constant.get(None)) for constant in constants if constant.getType().getName().endswith("String")
    )
    defined = {
        text + "NAME" * text.endswith(".") for text in texts if re.fullmatch(r"[a-z-]+(\.[a-z-]*)+", text)
    }
    entries = jvm.org.apache.spark.sql.delta.DeltaConfigs.getAllConfigs().values().iterator()
    while entries.hasNext():
        defined.add(entries.next().key())

    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs" / "properties.md").read_text())
    listed = re.findall(r"`([^`]+)`", " ".join(rows))
    patterns = [re.escape(name).replace("NAME", ".+").replace(r"\*", ".+") for name in listed]
    assert len(defined) > 130
    assert {name for name in defined if not any(re.fullmatch(pattern, name) for pattern in patterns)} == set()
