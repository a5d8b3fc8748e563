"""Checks that a result holds exactly the rows of its input, without holding them in memory."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from interop.harness.readers import connect_duckdb, open_pyiceberg
from interop.harness.servers import S3


def written_rows(location: str, storage: S3 | None = None, *, is_delta: bool) -> pa.RecordBatchReader:
    """Streams a table through deltalake or pyiceberg."""
    if not is_delta:
        return open_pyiceberg(location, storage).scan().to_arrow_batch_reader()
    table = deltalake.DeltaTable(location, storage_options=storage.delta_options if storage else None)
    return pa.RecordBatchReader.from_stream(
        deltalake.QueryBuilder().register("t", table).execute("SELECT * FROM t")
    )


def same_rows(got: pa.RecordBatchReader | Iterable[Path], want: Path, copies: int = 1) -> None:
    """Compares a stream, or Parquet files in Hive-style folders, with copies of a Parquet file.

    Values are first cast to that file's types, which a text input does not carry.
    """
    with connect_duckdb() as connection:
        if isinstance(got, pa.RecordBatchReader):
            rows = connection.from_arrow(got)
        else:
            rows = connection.read_parquet([str(file) for file in got], hive_partitioning=True)
        found = _digest(rows, connection.read_parquet(str(want)))
    expected = tuple(part * copies for part in _file_digest(want))
    if found != expected:
        raise AssertionError(f"the count and sum of row hashes are {found}, but {expected} in {want}")


def each_sorted(files: Iterable[Path], column: str) -> None:
    for file in files:
        values = pq.ParquetFile(file).read([column])[column]
        if not pc.all(pc.less_equal(values[:-1], values[1:]), min_count=0).as_py():
            raise AssertionError(f"{file} is not in the order of {column}")


@cache
def _file_digest(file: Path) -> tuple[int, ...]:
    with connect_duckdb() as connection:
        rows = connection.read_parquet(str(file))
        return _digest(rows, rows)


def _digest(rows: duckdb.DuckDBPyRelation, like: duckdb.DuckDBPyRelation) -> tuple[int, ...]:
    values = ", ".join(f'"{name}"::{kind}' for name, kind in zip(like.columns, like.types, strict=True))
    return rows.aggregate(f"count(*), sum(hash({values}))").fetchall()[0]
