"""Finding a few rows of the web events by their key, a random UUID."""

from dataclasses import replace
from functools import partial

from bench import data
from bench.model import Contender, Setting, Workload
from bench.workloads.upsert import Upsert
from interop.harness.cli import Lakeweir, Table
from interop.harness.readers import connect_duckdb

KEY = "event_id"
FEW = 10


def _changing(setting: Setting, scale: float, chosen: str) -> Upsert:
    """Sets the visitor to -1 in the rows that the end of a query chooses."""
    setting.folder.mkdir(exist_ok=True)
    events, rows = data.events(scale), setting.folder / "change.parquet"
    with connect_duckdb() as connection:
        query = f"SELECT * REPLACE (-1::BIGINT AS visitor) FROM '{events}' {chosen}"
        connection.execute(f"COPY ({query}) TO '{rows}' (COMPRESSION zstd)")
    return Upsert(setting, events, rows, setting.folder / "want.parquet", [KEY], "zstd")


def _thousandth(setting: Setting) -> list[Contender]:
    change = _changing(setting, setting.scale, f"WHERE hash({KEY}) % 1000 = 0")
    with connect_duckdb() as connection:
        others = f"FROM '{change.start}' ANTI JOIN '{change.rows}' USING ({KEY})"
        connection.execute(f"COPY ({others} UNION ALL FROM '{change.rows}') TO '{change.want}'")
    return [*change.ours(), *change.theirs()]


def _check_few(lakeweir: Lakeweir, table: Table, change: Upsert) -> None:
    totals = f"SELECT count(*) AS n, bit_xor(hash({KEY}))::VARCHAR AS keys, countif(visitor = -1) AS changed"
    want = {**lakeweir.json("sql", f"{totals} FROM '{change.start}'"), "changed": FEW}
    got = lakeweir.json("sql", f"{totals} FROM t", "--table", f"t={table}")
    if got != want:
        raise AssertionError(f"the table has {got}, not {want}")


def _few(setting: Setting) -> list[Contender]:
    contenders = []
    for variant, scale in (("small", setting.scale), ("tenfold", 10 * setting.scale)):
        own = replace(setting, folder=setting.folder / variant)
        change = _changing(own, scale, f"ORDER BY hash({KEY}) LIMIT {FEW}")
        for contender in change.ours():
            table = Table(str(own.folder / contender.engine), setting.formats[contender.engine])
            check = partial(_check_few, setting.lakeweir(), table, change)
            against = f"{contender.engine}, small"
            contenders.append(replace(contender, variant=variant, check=check, against=against, notes=dict))
    return contenders


WORKLOADS = [
    Workload("upsert-uuid", "An upsert of 0.1% of the web events, by UUID", _thousandth),
    Workload("upsert-few", "An upsert of 10 random UUIDs into 4 million web events, and into 40", _few),
]
