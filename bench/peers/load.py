"""Each peer's fastest way from files to Parquet files or a table, streaming where it can."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pyarrow as pa

Codec = Literal["snappy", "zstd"]


def polars(source: str, target: str, codec: Codec, partition: str | None, order: str | None) -> None:
    import polars as pl

    if _kind(source) == "csv":
        rows = pl.scan_csv(source, try_parse_dates=True)
    elif _kind(source) == "jsonl":
        rows = pl.scan_ndjson(source, infer_schema_length=2000)  # a column may begin with many nulls
    else:
        rows = pl.scan_parquet(source)
    if order:
        rows = rows.sort(order)
    if column := _day_of(partition):
        rows, partition = rows.with_columns(day=pl.col(column).dt.date()), "day"
    sink = pl.PartitionBy(target, key=partition) if partition else f"{target}/rows.parquet"
    rows.sink_parquet(sink, compression=codec, maintain_order=bool(order))


def duckdb(source: str, target: str, codec: Codec, partition: str | None, order: str | None) -> None:
    import duckdb

    connection = duckdb.connect(
        config={"preserve_insertion_order": False, "autoinstall_known_extensions": False}
    )
    connection.execute("SET enable_progress_bar = false")
    query = f"FROM '{source}'"
    if _kind(source) == "jsonl":
        # The format that it guesses for times refuses a later one without a fraction.
        columns = {name: kind for name, kind, *_ in connection.execute(f"DESCRIBE {query}").fetchall()}
        query = f"FROM read_ndjson('{source}', columns = {columns})"
    query += f" ORDER BY {order}" if order else ""
    if column := _day_of(partition):
        query, partition = f"SELECT *, {column}::DATE AS day {query}", "day"
    if partition:
        # With its default of 100 open files it writes many small ones.
        connection.execute("SET partitioned_write_max_open_files = 4096")
        options = f"FORMAT parquet, COMPRESSION {codec}, PARTITION_BY ({partition})"
    else:
        # A file for each thread is its documented way to write faster, and lakeweir does the same.
        options = f"FORMAT parquet, COMPRESSION {codec}, PER_THREAD_OUTPUT {not order}"
    name = "" if partition or not order else "/rows.parquet"
    connection.execute(f"COPY ({query}) TO '{target}{name}' ({options})")


def deltalake(source: str, target: str, codec: Codec, partition: str | None, order: str | None) -> None:
    from deltalake import WriterProperties, write_deltalake

    properties = WriterProperties(compression="ZSTD" if codec == "zstd" else "SNAPPY")
    rows = _read(source, order) if order else _stream(source)
    if column := _day_of(partition):
        rows, partition = _with_day(rows, column), "day"
    write_deltalake(target, rows, partition_by=partition, writer_properties=properties)


def pyiceberg(source: str, target: str, codec: Codec, partition: str | None, order: str | None) -> None:
    from pyiceberg.transforms import DayTransform

    rows = _in_microseconds(_read(source, order))
    properties = {"write.parquet.compression-codec": codec}
    with catalog(target).create_table_transaction(
        "bench.t", rows.schema, target, properties=properties
    ) as load:
        if partition:
            with load.update_spec() as spec:
                if column := _day_of(partition):
                    spec.add_field(column, DayTransform(), "day")
                else:
                    spec.add_identity(partition)
        load.append(rows)


def catalog(folder: str, **properties: str) -> Any:
    """Opens the SQLite catalog in a folder. pyiceberg cannot commit without one."""
    from pyiceberg.catalog.sql import SqlCatalog

    opened = SqlCatalog("bench", uri=f"sqlite:///{folder}/catalog.db", **properties)
    opened.create_namespace_if_not_exists("bench")
    return opened


def _kind(source: str) -> str:
    return source.removesuffix(".gz").rpartition(".")[2]


def _day_of(partition: str | None) -> str | None:
    """Returns the column of a partitioning that is spelt day(COLUMN)."""
    return partition[4:-1] if partition and partition.startswith("day(") else None


def _in_microseconds(rows: "pa.Table") -> "pa.Table":
    """pyarrow reads times in text as nanoseconds, which pyiceberg refuses."""
    import pyarrow as pa

    nanos, micros = pa.timestamp("ns"), pa.timestamp("us")
    return rows.cast(pa.schema([f.with_type(micros) if f.type == nanos else f for f in rows.schema]))


def _with_day(rows: "pa.Table | pa.RecordBatchReader", column: str) -> "pa.RecordBatchReader":
    import pyarrow as pa

    batches = rows.to_batches() if isinstance(rows, pa.Table) else rows
    return pa.RecordBatchReader.from_batches(
        rows.schema.append(pa.field("day", pa.date32())),
        (batch.append_column("day", batch[column].cast(pa.date32())) for batch in batches),
    )


def _read(source: str, order: str | None) -> "pa.Table":
    if "*" in source:
        rows = _stream(source).read_all()
    elif _kind(source) == "parquet":
        import pyarrow.parquet

        rows = pyarrow.parquet.ParquetFile(source).read()
    elif _kind(source) == "csv":
        import pyarrow.csv

        rows = pyarrow.csv.read_csv(source, convert_options=_empty_is_null())
    else:
        import pyarrow.json

        rows = pyarrow.json.read_json(source)
    return rows.sort_by(order) if order else rows


def _stream(source: str) -> "pa.RecordBatchReader":
    import pyarrow.csv
    import pyarrow.json
    import pyarrow.parquet

    if "*" in source:
        import pyarrow.dataset

        files = sorted(map(str, Path(source).parent.glob(Path(source).name)))
        return pyarrow.dataset.dataset(files, format="json").scanner().to_reader()
    if _kind(source) == "parquet":
        file = pyarrow.parquet.ParquetFile(source)
        return pyarrow.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches())
    if _kind(source) == "csv":
        return pyarrow.csv.open_csv(source, convert_options=_empty_is_null())
    return pyarrow.json.open_json(source)


def _empty_is_null() -> Any:
    import pyarrow.csv

    return pyarrow.csv.ConvertOptions(strings_can_be_null=True, null_values=[""])
