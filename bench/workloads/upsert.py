"""Upserts and merges. lakeweir is timed as a whole process, deltalake as one call."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from bench import check, data
from bench.model import Contender, Setting, Workload, python
from bench.workloads.load import Load
from interop.harness.cli import Table
from interop.harness.readers import connect_duckdb

KEY = ["l_orderkey", "l_linenumber"]
KEYED = ["--key", ",".join(KEY)]


@dataclass(frozen=True)
class Upsert:
    """A change to a table that starts each run as lakeweir loaded it."""

    setting: Setting
    start: Path
    rows: Path
    want: Path
    key: list[str]
    codec: str

    def ours(self, *flags: str) -> list[Contender]:
        lakeweir, contenders = self.setting.lakeweir(), []
        for engine, table_format in self.setting.formats.items():
            table = self.loaded(engine, table_format, "--key", ",".join(self.key))
            command = [lakeweir.binary, "load", table, self.rows, "--compression", self.codec, "--quiet"]
            contenders.append(self.contender(engine, table, [*command, *flags]))
        return contenders

    def merging(self, clauses: str) -> list[Contender]:
        """A MERGE of the rows, s, into the table, t."""
        lakeweir, contenders = self.setting.lakeweir(), []
        on = " AND ".join(f"t.{column} = s.{column}" for column in self.key)
        statement = f"MERGE INTO t USING '{self.rows}' s ON {on} {clauses}"
        for engine, table_format in self.setting.formats.items():
            table = self.loaded(engine, table_format, "--key", ",".join(self.key))
            flags = ["--table", f"t={table}", "--compression", self.codec, "--memory", "512MiB", "--quiet"]
            contenders.append(self.contender(engine, table, [lakeweir.binary, "sql", statement, *flags]))
        return contenders

    def theirs(self, **update: object) -> list[Contender]:
        if "deltalake" not in self.setting.engines:
            return []
        table = self.loaded("deltalake", "delta")
        command = python("calls.merge", location=table.location, source=self.rows, key=self.key, **update)
        return [self.contender("deltalake", table, command)]

    def loaded(self, name: str, table_format: str, *flags: str) -> Table:
        table = Table(str(self.setting.folder / name), table_format)
        self.setting.lakeweir().load(table, self.start, "--compression", self.codec, *flags)
        table.path.rename(f"{table}-start")
        return table

    def contender(self, engine: str, table: Table, command: list[object]) -> Contender:
        start = Path(f"{table}-start")

        def restore() -> None:
            shutil.rmtree(table.path, ignore_errors=True)
            shutil.copytree(start, table.path, copy_function=os.link)

        def written() -> dict[str, float]:
            return {"bytes written / change": round((_size(table.path) - _size(start)) / _size(self.rows), 2)}

        def check_rows() -> None:
            check.same_rows(check.written_rows(table.location, is_delta=table.is_delta), self.want)

        return Contender(engine, command, check_rows, prepare=restore, notes=written)


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def _changing(setting: Setting, chosen: str) -> Upsert:
    """Adds 1 to the quantity of the chosen rows."""
    start, folder = data.lineitem(setting.scale), setting.folder
    change = Upsert(setting, start, folder / "change.parquet", folder / "want.parquet", KEY, "snappy")
    changed = f"""SELECT * REPLACE ((l_quantity + ({chosen})::INTEGER)::DECIMAL(15, 2) AS l_quantity)
        FROM '{start}'"""
    with connect_duckdb() as connection:
        connection.execute(f"COPY ({changed} WHERE {chosen}) TO '{change.rows}' (COMPRESSION snappy)")
        connection.execute(f"COPY ({changed}) TO '{change.want}' (COMPRESSION snappy)")
    return change


def _scattered(setting: Setting) -> list[Contender]:
    change = _changing(setting, f"hash({', '.join(KEY)}) % 100 = 0")
    return [*change.ours(), *change.theirs()]


def _everything(setting: Setting) -> list[Contender]:
    return _changing(setting, "true").ours("--memory", "256MiB")


def _keeping_ids(setting: Setting) -> list[Contender]:
    change, lakeweir = _changing(setting, "true"), setting.lakeweir()
    contenders = []
    for table_format in ("iceberg-v2", "iceberg-v3") if "lakeweir-iceberg" in setting.engines else ():
        table = change.loaded(table_format, table_format, *KEYED)
        command = [lakeweir.binary, "load", table, change.rows, "--compression", "snappy", "--quiet"]
        contender = change.contender("lakeweir-iceberg", table, command)
        contenders.append(replace(contender, variant=table_format, against="lakeweir-iceberg, iceberg-v2"))
    return contenders


def _merge_scattered(setting: Setting) -> list[Contender]:
    change = _changing(setting, f"hash({', '.join(KEY)}) % 100 = 0")
    condition, columns = "s.l_quantity > t.l_quantity", ["l_quantity", "l_comment"]
    assignments = ", ".join(f"{column} = s.{column}" for column in columns)
    return [
        *change.merging(f"WHEN MATCHED AND {condition} THEN UPDATE SET {assignments}"),
        *change.theirs(condition=condition, columns=columns),
    ]


def _merge_everything(setting: Setting) -> list[Contender]:
    change = _changing(setting, "true")
    return [
        *change.merging("WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"),
        *change.theirs(),
    ]


def _changes(setting: Setting) -> list[Contender]:
    change, lakeweir = _changing(setting, f"hash({', '.join(KEY)}) % 100 = 0"), setting.lakeweir()
    contenders = []
    for engine, table_format in setting.formats.items():
        table = Table(str(setting.folder / engine), table_format)
        since = lakeweir.load(table, data.lineitem(setting.scale), "--compression", "snappy", *KEYED)[
            "version"
        ]
        updated = lakeweir.load(table, change.rows)["rows_added"]

        def check_count(table: Table = table, since: int = since, updated: int = updated) -> None:
            if len(lakeweir.json_lines("changes", table, "--since", since)) != 2 * updated:
                raise AssertionError(f"the changes are not those of {updated} updates")

        for variant, *command in (("scan", "scan", table), ("changes", "changes", table, "--since", since)):
            timed = [lakeweir.binary, *command, "--output-format", "arrow"]
            contenders.append(
                Contender(engine, timed, check_count, variant, against=f"{engine}, scan", discard_stdout=True)
            )
    return contenders


def _first_load(setting: Setting) -> list[Contender]:
    both = [*Load().ours(setting, "no key"), *Load().ours(setting, "with a key", KEYED)]
    return [replace(contender, against=f"{contender.engine}, no key") for contender in both]


WORKLOADS = [
    Workload("upsert", "A scattered 1% of lineitem, by key", _scattered),
    Workload("upsert-all", "All of lineitem again, by key, in 256 MiB", _everything),
    Workload("upsert-ids", "All of lineitem again, by key, with and without row ids", _keeping_ids),
    Workload("merge", "MERGE of 1% of lineitem, with a condition and two columns set", _merge_scattered),
    Workload("merge-all", "MERGE of a source as large as lineitem, in 512 MiB", _merge_everything),
    Workload("changes", "The changes after a 1% upsert, and a full scan", _changes),
    Workload("keyed-load", "A first load of lineitem, with and without a key", _first_load),
]
