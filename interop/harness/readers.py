"""Reading tables with other engines. Storage is an S3 server, or None for local disk."""

from collections.abc import Iterable
from pathlib import Path

import deltalake
import duckdb
import pyarrow as pa
from pyiceberg.io import load_file_io
from pyiceberg.table import StaticTable

from interop.harness.cli import Table
from interop.harness.servers import S3


def read_peer(table: Table, storage: S3 | None = None) -> pa.Table:
    """Reads with deltalake or pyiceberg, whichever knows the format."""
    if table.is_delta:
        return read_deltalake(table.location, storage=storage)
    return open_pyiceberg(table.location, storage).scan().to_arrow()


def open_pyiceberg(location: str, storage: S3 | None = None) -> StaticTable:
    """Opens a metadata file, or the latest version in a folder."""
    properties = storage.iceberg_properties if storage else {}
    if not location.endswith(".metadata.json"):
        files, metadata = load_file_io(properties, location), f"{location}/metadata"
        with files.new_input(f"{metadata}/version-hint.text").open() as hint:
            version = int(hint.read())
        # After a race or a crash the hint may lag, so look past it as Spark does.
        while files.new_input(f"{metadata}/v{version + 1}.metadata.json").exists():
            version += 1
        location = f"{metadata}/v{version}.metadata.json"
    return StaticTable.from_metadata(location, properties)


def read_deltalake(
    location: str, query: str = "SELECT * FROM t", version: int | None = None, storage: S3 | None = None
) -> pa.Table:
    """Runs a query on a Delta table named t. Only this way does deltalake apply deletion vectors."""
    table = deltalake.DeltaTable(location, version, storage.delta_options if storage else None)
    return pa.table(deltalake.QueryBuilder().register("t", table).execute(query).read_all())


def connect_duckdb() -> duckdb.DuckDBPyConnection:
    """Opens a quiet DuckDB in UTC that downloads no extensions."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    return connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")


def read_duckdb(files: Iterable[Path | str]) -> pa.Table:
    """Reads Parquet files as they are, knowing nothing of a table's deletes or partitions."""
    with connect_duckdb() as connection:
        names = [str(file) for file in files]
        return connection.read_parquet(names, hive_partitioning=False, union_by_name=True).to_arrow_table()
