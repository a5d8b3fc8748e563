"""Writes frames as Arrow streams, a slice at a time, with the same columns throughout."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any

from arro3.core import Array, DataType, Field, RecordBatch, RecordBatchReader, Schema, Table
from arro3.io import write_ipc_stream

from lakeweir._errors import RowError, UsageError
from lakeweir._rows import Rows
from lakeweir._variants import Target

_SLICE_BYTES = 4 << 20
"""Rows are copied a slice at a time, which stays in the processor's cache."""

_LOOK_AHEAD_BYTES = 32 << 20


def is_frame(item: object) -> bool:
    kind = type(item)
    is_arrow = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")
    return is_arrow or _is(item, "polars", "LazyFrame")


def _is(item: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(item, getattr(sys.modules[module], name))


def write_frame(frame: Any, out: IO[bytes], target: Target | None) -> None:
    if _is(frame, "polars", "DataFrame") and frame.width:
        from lakeweir._polars import write

        write(frame, out)  # One frame has one set of columns, so its slices need no second look.
    else:
        write_frames([frame], out, target)


def write_frames(frames: Iterable[Any], out: IO[bytes], target: Target | None) -> None:
    seen: list[Schema] = []
    slices = map(_compact, _slices(frames, seen, target))
    first, fields = _look_ahead(slices)
    if not first:
        _write_columns(seen[0] if seen else Schema([]), out)
    elif len(first) > 1:
        _write_columns(Schema([fields[name] for name in first[0].column_names]), out)
    row = 1
    for rows in itertools.chain(first, slices):
        write_ipc_stream(_conform(rows, fields, row), out, compression=None)
        row += rows.num_rows


def _write_columns(columns: Schema, out: IO[bytes]) -> None:
    write_ipc_stream(Table.from_batches([], schema=columns), out, compression=None)


def _slices(frames: Iterable[Any], seen: list[Schema], target: Target | None) -> Iterator[RecordBatch]:
    """Gives slices that have rows. The first columns go to `seen`, in case there are none."""
    for batches in itertools.chain.from_iterable(_streams(frame, target) for frame in frames):
        if not seen and batches.schema.names:
            seen.append(batches.schema)
        for batch in batches:
            step = max(1, batch.num_rows * _SLICE_BYTES // max(batch.nbytes, 1))
            for start in range(0, batch.num_rows, step):
                yield batch.slice(start, min(step, batch.num_rows - start))


def _streams(frame: Any, target: Target | None) -> Iterator[RecordBatchReader | Rows]:
    if _is(frame, "polars", "Series") or _is(frame, "pandas", "Series"):
        raise UsageError("a Series is one column; give its to_frame()")
    if not is_frame(frame):
        raise UsageError(
            f"rows cannot be of type {type(frame).__name__}; give frames, or a dict for each row"
        )
    if _is(frame, "polars", "LazyFrame"):
        for part in itertools.chain([frame.clear().collect()], frame.collect_batches()):
            yield from _streams(part, target)
    elif _is(frame, "polars", "DataFrame"):
        from lakeweir._polars import streams

        yield from streams(frame)
    elif _is(frame, "pandas", "DataFrame"):
        from lakeweir._pandas import batches

        yield from map(RecordBatchReader.from_arrow, batches(frame, target))
    else:
        # Through Arrow's interface, an error of our own scan would lose its class.
        yield frame if isinstance(frame, Rows) else RecordBatchReader.from_arrow(frame)


def _look_ahead(slices: Iterator[RecordBatch]) -> tuple[list[RecordBatch], dict[str, Field]]:
    """Reads on until each column has shown a value, since a frame's type for nulls is only a guess."""
    first: list[RecordBatch] = []
    shown: dict[str, Field] = {}
    size = 0
    for rows in slices:
        first.append(rows)
        size += rows.nbytes
        for i, name in enumerate(rows.column_names):
            if name not in shown and not _is_blank(rows, i):
                shown[name] = rows.field(i) if len(first) == 1 else rows.field(i).with_nullable(True)
        if size > _LOOK_AHEAD_BYTES or shown.keys() >= set(first[0].column_names):
            break
    columns = [first[0].field(i) for i in range(first[0].num_columns)] if first else []
    return first, {field.name: shown.get(field.name, field) for field in columns}


def _is_blank(rows: RecordBatch, column: int) -> bool:
    return DataType.is_null(rows.field(column).type) or rows.column(column).null_count == rows.num_rows


def _conform(rows: RecordBatch, fields: dict[str, Field], row: int) -> RecordBatch:
    """The engine would take a column that goes missing for nulls, and the text 007 for a number."""
    for name in sorted(fields.keys() ^ set(rows.column_names)):
        raise _refusal(
            row, name, "only some frames have it; give all the same columns, or write each by itself"
        )
    for i, name in enumerate(rows.column_names):
        kind, wanted = rows.field(i).type, fields[name]
        if kind == wanted.type or len(fields) < rows.num_columns:  # The engine refuses a name that is twice.
            continue
        if _is_blank(rows, i):
            # The engine casts text to every type.
            nulls = Array([None] * rows.num_rows, DataType.string())
            rows = rows.set_column(i, Field(name, nulls.type), nulls)
        elif _is_text(kind) != _is_text(wanted.type) and not DataType.is_null(wanted.type):
            raise _refusal(row, name, "it is text in only some frames; give it one type in all")
    return rows


def _is_text(kind: DataType) -> bool:
    return DataType.is_string(kind) or DataType.is_large_string(kind)


def _refusal(row: int, column: str, why: str) -> RowError:
    error = RowError(f"row {row}, column {column!r}: {why}")
    error.row, error.column = row, column
    return error


def _compact(rows: RecordBatch) -> RecordBatch:
    """A slice of views, or of a dictionary, would be written with all the values of its frame."""
    for i in range(rows.num_columns):
        field = rows.field(i)
        plain = _plain(field)
        if plain.type != field.type:
            rows = rows.set_column(i, plain, Array.from_arrow(rows.column(i)).cast(plain))
    return rows


def _plain(field: Field) -> Field:
    kind = field.type
    if DataType.is_dictionary(kind) and kind.value_type:
        return _plain(field.with_type(kind.value_type))
    if DataType.is_string_view(kind):
        return field.with_type(DataType.large_string())
    if DataType.is_binary_view(kind):
        return field.with_type(DataType.large_binary())
    if DataType.is_struct(kind):
        return field.with_type(DataType.struct([_plain(child) for child in kind.fields]))
    if not DataType.is_map(kind) and kind.value_field and _plain(kind.value_field) != kind.value_field:
        return field.with_type(DataType.large_list(_plain(kind.value_field)))
    return field
