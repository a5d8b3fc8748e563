"""Tables of both formats, UniForm tables and symlink manifests, as other engines read and write them."""

import datetime as dt
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import deltalake
import pyarrow as pa
import pytest
from deltalake.exceptions import DeltaError, DeltaProtocolError
from pyiceberg.catalog.sql import SqlCatalog

from interop.harness import clickhouse as clickhouse_server
from interop.harness.cli import Lakeweir, Table
from interop.harness.clickhouse import ClickHouse
from interop.harness.readers import open_pyiceberg, read_peer
from interop.harness.rows import assert_same_rows
from interop.harness.spark import Spark


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ClickHouse]:
    with clickhouse_server.start(tmp_path_factory.getbasetemp()) as engine:
        yield engine


@dataclass(frozen=True)
class Both:
    """One folder, and all who use it."""

    lakeweir: Lakeweir
    spark: Spark
    clickhouse: ClickHouse
    path: Path

    @property
    def iceberg(self) -> Table:
        return Table(str(self.path), "iceberg-v2")

    @property
    def delta(self) -> Table:
        return Table(str(self.path), "delta")

    def run(self, command: str, *flags: object) -> Any:
        return self.lakeweir.json(command, self.path, *flags)

    def load(self, rows: pa.Table, *flags: object) -> None:
        file = self.path.with_name("rows.arrow")
        with pa.ipc.new_file(file, rows.schema) as writer:
            writer.write_table(rows)
        self.run("load", file, *flags)

    def make(self, rows: pa.Table, leader: str, version: int, *flags: str) -> None:
        if leader == "delta":
            self.load(rows, "--format", "both", "--format-version", version, *flags)
        else:
            self.load(rows, *flags)
            self.run("alter", "--format", "both", "--format-version", version)

    def agree(self, ids: list[int], *, without: Collection[str] = ()) -> None:
        """Has each engine read each side, before lakeweir could bring anything up to date."""
        __tracebackhide__ = True
        readers: dict[str, Callable[[Table], pa.Table]] = {
            "peer": read_peer,
            "clickhouse": self.clickhouse.read,
            "spark": self.spark.read,
        }
        sides = self.iceberg, self.delta
        found = [
            (name, side, read(side))
            for name, read in readers.items()
            if name not in without
            for side in sides
        ]
        want = self.lakeweir.scan(self.delta)
        assert sorted(want["id"].to_pylist()) == ids
        for name, side, rows in found:
            try:
                assert_same_rows(rows, want)
            except AssertionError as error:
                raise AssertionError(f"{name} of {side.format}: {error}") from None


@pytest.fixture
def both(lakeweir: Lakeweir, spark: Spark, clickhouse: ClickHouse, tmp_path: Path) -> Both:
    return Both(lakeweir, spark, clickhouse, tmp_path / "table")


def at(n: int) -> dt.datetime:
    return dt.datetime(2026, 1, 1 + n % 3, 12, 0, 0, 1 + n, tzinfo=dt.UTC)


def rows(*ids: int, note: str = "note", text: str = "old") -> pa.Table:
    return pa.table(
        {
            "id": ids,
            "at": [at(n) for n in ids],
            note: [f"{text} {n}" if n % 4 else None for n in ids],
            "n": pa.array(ids, pa.int32()),
            "price": pa.array([Decimal(n) / 4 for n in ids], pa.decimal128(9, 2)),
            "tags": [["a", str(n)] for n in ids],
        }
    )


@pytest.mark.parametrize(("leader", "version"), [("delta", 3), ("delta", 2), ("iceberg", 3), ("iceberg", 2)])
def test_each_kind_of_change_shows_on_both_sides(both: Both, leader: str, version: int) -> None:
    def agree(ids: list[int]) -> None:
        # Version 2 has no deletes to apply, so Spark, which is slow, sees only its end.
        both.agree(ids, without=["spark"] if version == 2 else [])

    both.make(rows(*range(1, 10)), leader, version, "--key", "id", "--partition-by", "day(at)")
    first = both.run("info")["version"]
    both.load(rows(2, 10, text="new"))
    both.run("delete", "--where", "id = 3")
    agree([1, 2, 4, 5, 6, 7, 8, 9, 10])
    vectors = [*both.path.rglob("*.puffin"), *both.path.rglob("*.bin")]
    assert len(vectors) == (4 if version == 3 else 0)
    assert not list(both.path.rglob("*-deletes.parquet"))
    with pytest.raises(DeltaProtocolError) if version == 3 else nullcontext():
        assert deltalake.DeltaTable(both.path).to_pyarrow_table().num_rows == 9

    both.run("restore", "--to", first)
    agree(list(range(1, 10)))
    both.run("alter", "--rename-column", "note=remark", "--drop-column", "price")
    both.run("alter", "--add-column", "price string", "--retype-column", "n string")
    both.load(
        pa.table({"id": [2], "at": [at(2)], "remark": ["newer"], "price": ["free"]}),
        "--missing-columns",
        "keep",
    )
    agree(list(range(1, 10)))
    both.run("erase", "--where", "remark = 'old 5'", "--yes", "--grace", "0s")
    assert not [file for file in both.path.rglob("*") if file.is_file() and b"old 5" in file.read_bytes()]
    agree([1, 2, 3, 4, 6, 7, 8, 9])

    both.run("compact", "--all")
    both.run("vacuum", "--retain", "0s", "--force")
    both.agree([1, 2, 3, 4, 6, 7, 8, 9])
    stored = [file for file in both.path.rglob("*.parquet") if "_delta_log" not in file.parts]
    assert len(stored) == both.run("info")["files"] == 3


def test_bounds_answer_min_and_max_exactly(both: Both) -> None:
    both.make(rows(1, 2), "delta", 2)
    shutil.rmtree(both.path / "metadata")
    both.load(rows(4))
    ends = both.spark.sql(f"SELECT min(at) AS low, max(at) AS high FROM {both.spark.name(both.iceberg)}")
    assert ends.to_pylist() == [{"low": at(1), "high": at(2)}]


def test_others_write_to_delta_and_not_to_iceberg(both: Both, tmp_path: Path) -> None:
    spark, delta, iceberg = both.spark, both.spark.name(both.delta), both.spark.name(both.iceberg)
    both.make(rows(1, 2, 3, 4), "delta", 3, "--partition-by", "n")
    both.load(rows(5, 6).set_column(3, "n", pa.array([9, 9], pa.int32())))
    spark.sql(f"INSERT INTO {delta} SELECT 7, at, note, n, price, tags FROM {delta} WHERE id = 1")
    spark.sql(f"DELETE FROM {delta} WHERE id = 5")
    both.run("checkpoint")
    both.agree([1, 2, 3, 4, 6, 7], without=["peer"])
    with pytest.raises(ValueError, match="timestamp"):  # Spark's INT96, which pyiceberg reads only in v2
        read_peer(both.iceberg)
    both.run("compact", "--all")

    with pytest.raises(Exception, match="cannot relocate metadata"):
        spark.sql(f"DELETE FROM {iceberg} WHERE n = 1")
    with pytest.raises(Exception, match="GC is disabled"):
        spark.sql(f"CALL lake.system.remove_orphan_files('{iceberg}')")
    catalog = SqlCatalog("c", uri=f"sqlite:///{tmp_path}/c.db", warehouse=str(tmp_path))
    catalog.create_namespace("n")
    registered = catalog.register_table("n.t", open_pyiceberg(str(both.path)).metadata_location)
    with pytest.raises(ValueError, match="write_to_the_delta_table"):
        registered.transaction().set_properties(a="b").commit_transaction()

    # A vacuum of Delta takes Iceberg's folder "metadata" for rubbish, which is derived again.
    age(both.path)
    spark.sql(f"VACUUM {delta}")
    assert not list(both.path.glob("metadata/*.json"))
    both.load(rows(8))
    both.agree([1, 2, 3, 4, 6, 7, 8], without=["spark"])


def test_deltalake_reads_and_writes_a_table_without_a_key(both: Both) -> None:
    both.make(rows(1, 2), "delta", 2)
    deltalake.write_deltalake(both.path, rows(3), mode="append")
    deltalake.DeltaTable(both.path).delete("id < 3")
    both.load(rows(4))
    both.agree([3, 4], without=["spark"])
    assert deltalake.DeltaTable(both.path).to_pyarrow_table().num_rows == 2
    both.run("alter", "--rename-column", "note=remark")
    with pytest.raises(DeltaProtocolError, match="columnMapping"):
        deltalake.DeltaTable(both.path).to_pyarrow_table()
    both.run("alter", "--widen-column", "n long")
    both.agree([3, 4], without=["peer"])
    assert read_peer(both.iceberg).num_rows == 2
    with pytest.raises(DeltaError, match="TypeWidening"):
        read_peer(both.delta)


def test_others_write_to_iceberg_and_not_to_delta(both: Both) -> None:
    spark, delta, iceberg = both.spark, both.spark.name(both.delta), both.spark.name(both.iceberg)
    both.make(rows(1, 2, 3), "iceberg", 2, "--property", "write.delete.mode=merge-on-read")
    spark.sql(f"INSERT INTO {iceberg} SELECT 7, at, note, n, price, tags FROM {iceberg} WHERE id = 1")
    spark.sql(f"DELETE FROM {iceberg} WHERE id = 2")
    both.run("alter", "--widen-column", "n long")
    both.load(rows(8))
    both.agree([1, 3, 7, 8])

    for statement in f"DELETE FROM {delta}", f"VACUUM {delta}":
        with pytest.raises(Exception, match="lakeweirDerivedFromIceberg"):
            spark.sql(statement)
    with pytest.raises(DeltaError, match="lakeweirDerivedFromIceberg"):
        deltalake.write_deltalake(both.path, read_peer(both.delta), mode="append")
    age(both.path)
    assert deltalake.DeltaTable(both.path).vacuum(full=True) == []
    forced = deltalake.DeltaTable(both.path).vacuum(
        0, dry_run=True, enforce_retention_duration=False, full=True
    )
    assert "metadata/version-hint.text" in forced
    spark.sql(f"CALL lake.system.remove_orphan_files('{iceberg}')")
    both.agree([1, 3, 7, 8], without=["spark"])


def test_a_variant_shows_on_both_sides(both: Both, tmp_path: Path) -> None:
    (tmp_path / "rows.jsonl").write_text('{"id": 1, "v": {"a": [1, "x"]}}\n')
    both.run("load", tmp_path / "rows.jsonl", "--format", "both", "--schema", "id long, v variant")
    for side in both.iceberg, both.delta:
        found = both.spark.sql(f"SELECT to_json(v) AS v FROM {both.spark.name(side)}")
        assert found.to_pylist() == [{"v": '{"a":[1,"x"]}'}]


def age(folder: Path) -> None:
    """Makes files old enough for a vacuum, but for those whose times are Delta's commits'."""
    for file in folder.rglob("*"):
        if "_delta_log" not in file.parts:
            os.utime(file, (10**9, 10**9))


def test_uniform_stays_current(both: Both) -> None:
    delta = both.spark.name(both.delta)
    both.spark.sql(
        f"CREATE TABLE {delta} USING delta PARTITIONED BY (p) "
        "TBLPROPERTIES ('delta.enableIcebergCompatV2' = 'true', 'delta.columnMapping.mode' = 'name') "
        "AS SELECT id, 'a' AS p, array(id) AS list FROM range(1, 4)"
    )
    # Spark converts only a table in a metastore. This leaves what it would: a property, and metadata.
    log = both.path / "_delta_log"
    first = (log / f"{0:020}.json").read_text().splitlines()
    definition = next(action for action in map(json.loads, first) if "metaData" in action)
    definition["metaData"]["configuration"]["delta.universalFormat.enabledFormats"] = "iceberg"
    (log / f"{1:020}.json").write_text(json.dumps(definition))
    catalog = SqlCatalog("c", uri=f"sqlite:///{both.path.parent}/c.db")
    catalog.create_namespace("n")
    converted = catalog.create_table("n.t", pa.schema({"id": pa.int64()}), str(both.path))
    converted.transaction().set_properties({"delta-version": "1"}).commit_transaction()

    both.load(pa.table({"id": [4], "p": ["b"], "list": [[4]], "more": [["x"]]}), "--evolve")
    both.run("delete", "--where", "id = 2")
    both.run("vacuum")
    both.agree([1, 3, 4], without=["clickhouse"])  # which has no null for a list
    ours = open_pyiceberg(str(both.path))
    assert (ours.metadata.table_uuid, ours.properties["delta-version"]) == (
        converted.metadata.table_uuid,
        "3",
    )
    assert Path(converted.metadata_location).exists()
    both.spark.sql(f"INSERT INTO {delta} VALUES (5, 'c', array(5), array('y'))")
    both.run("compact", "--all")
    both.agree([1, 3, 4, 5], without=["spark", "clickhouse"])


def test_symlink_manifests_are_those_that_spark_would_write(both: Both) -> None:
    delta, folder = both.spark.name(both.delta), both.path / "_symlink_format_manifest"

    def manifests() -> dict[Path, list[str]]:
        return {file: sorted(file.read_text().splitlines()) for file in folder.rglob("manifest")}

    both.spark.sql(
        f"CREATE TABLE {delta} USING delta PARTITIONED BY (p) "
        "TBLPROPERTIES ('delta.compatibility.symlinkFormatManifest.enabled' = 'true') "
        "AS SELECT id, 'p' || id AS p FROM range(1, 4)"
    )
    both.load(pa.table({"id": [4, 5, 6], "p": ["p1", "a b/c:é%", None]}))
    both.run("delete", "--where", "id = 2")
    both.run("compact", "--all")
    both.run("vacuum", "--retain", "0s", "--force")
    ours = manifests()
    assert len(ours) == 4
    both.spark.sql(f"GENERATE symlink_format_manifest FOR TABLE {delta}")
    assert ours == manifests()
    assert "symlink" in both.lakeweir.refuses("alter", both.path, "--rename-column", "id=n")
