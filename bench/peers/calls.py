"""Scans, small appends and merges by the peers that know tables.

A location is a Delta table's folder or an Iceberg table's metadata file.
"""

import json
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


def read(engine: str, location: str, storage: dict[str, str], where: str = "true") -> "pa.Table":
    if engine == "pyiceberg":
        from pyiceberg.table import StaticTable

        return StaticTable.from_metadata(location, storage).scan(where).to_arrow()
    import pyarrow as pa
    from deltalake import DeltaTable, QueryBuilder

    query = QueryBuilder().register("t", DeltaTable(location, storage_options=storage))
    return pa.table(query.execute(f"SELECT * FROM t WHERE {where}").read_all())


def append(engine: str, location: str, storage: dict[str, str], source: str, folder: str) -> None:
    """Times the call alone: the imports and the reading of the rows are free."""
    import pyarrow.parquet

    rows = pyarrow.parquet.read_table(source)
    if engine == "deltalake":
        from deltalake import write_deltalake

        _time(lambda: write_deltalake(location, rows, mode="append", storage_options=storage))
        return
    import pyiceberg.io.pyarrow  # noqa: F401

    from bench.peers.load import catalog

    tables = catalog(folder, **storage)
    if not tables.table_exists("bench.t"):
        tables.register_table("bench.t", location)
    _time(lambda: tables.load_table("bench.t").append(rows))


def merge(
    location: str, source: str, key: list[str], condition: str = "", columns: list[str] | None = None
) -> None:
    """Upserts with deltalake, or updates some columns where a condition holds. Times the call alone."""
    import pyarrow.parquet
    from deltalake import DeltaTable

    rows = pyarrow.parquet.read_table(source)
    predicate = " AND ".join(f"t.{column} = s.{column}" for column in key)

    def run() -> None:
        merger = DeltaTable(location).merge(rows, predicate, source_alias="s", target_alias="t")
        if columns:
            merger.when_matched_update({column: f"s.{column}" for column in columns}, condition).execute()
        else:
            merger.when_matched_update_all().when_not_matched_insert_all().execute()

    _time(run)


def optimize(location: str, target_size: int, codec: str = "snappy") -> None:
    """Compacts with deltalake, and times the call alone."""
    from deltalake import DeltaTable, WriterProperties

    chosen = WriterProperties(compression="ZSTD" if codec == "zstd" else "SNAPPY")
    _time(lambda: DeltaTable(location).optimize.compact(target_size=target_size, writer_properties=chosen))


def _time(call: Callable[[], object]) -> None:
    started = time.perf_counter()
    call()
    print(json.dumps({"call_seconds": time.perf_counter() - started}))
