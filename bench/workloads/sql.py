"""INSERT INTO a partitioned table from a query."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from bench import check, data
from bench.model import Contender, Setting, Workload
from bench.workloads.load import Load
from interop.harness.cli import Table

_GENERATED = """
    SELECT range AS id, range % 12 AS month, hash(range) % 100000 / 100 AS price,
        TIMESTAMP '2026-01-01' + to_seconds(range) AS "at", 'customer ' || hash(range) % 1000000 AS name
    FROM range({rows})"""


def _inserts(
    setting: Setting, query: str, partition: str, verify: Callable[[Table], None], *flags: str
) -> list[Contender]:
    lakeweir, output = setting.lakeweir(), setting.folder / "output"
    create = f"CREATE TABLE t PARTITIONED BY ({partition}) AS {query} LIMIT 0"
    contenders = []
    for engine, table_format in setting.formats.items():
        table = Table(str(output), table_format)
        options = ["--table", f"t={table}", "--compression", "snappy", "--quiet", *flags]
        contenders.append(
            Contender(
                engine,
                [lakeweir.binary, "sql", f"INSERT INTO t {query}", *options],
                partial(verify, table),
                prepare=partial(lakeweir.run, "sql", create, *options, *table.options),
                output=output,
            )
        )
    return contenders


def _from_parquet(setting: Setting) -> list[Contender]:
    source = data.lineitem(setting.scale)

    def verify(table: Table) -> None:
        check.same_rows(check.written_rows(table.location, is_delta=table.is_delta), source)

    only_duckdb = replace(setting, engines=[engine for engine in setting.engines if engine == "duckdb"])
    return [
        *_inserts(setting, f"SELECT * FROM '{source}'", "l_shipmonth", verify),
        *Load(partition="l_shipmonth").contenders(only_duckdb),
    ]


def _generated(setting: Setting) -> list[Contender]:
    rows = int(60_000_000 * setting.scale)

    def verify(table: Table) -> None:
        totals = "SELECT count(*) AS n, sum(id)::BIGINT AS ids FROM t WHERE month = id % 12"
        got = setting.lakeweir().json("sql", totals, "--table", f"t={table}")
        if got != {"n": rows, "ids": rows * (rows - 1) // 2}:
            raise AssertionError(f"{rows} rows were inserted, and the table has {got}")

    return _inserts(setting, _GENERATED.format(rows=rows), "month", verify, "--memory", "512MiB")


WORKLOADS = [
    Workload("sql-partitioned", "INSERT of lineitem into 84 partitions, and DuckDB's COPY", _from_parquet),
    Workload("sql-generated", "INSERT of 60 million generated rows with --memory 512MiB", _generated),
]
