"""Comparing rows as multisets, whichever Arrow types an engine chose for them.

Columns and struct fields match by name, and a map's entries in any order. Numbers match
by exact value, except that NaN equals NaN and -0.0 differs from 0.0. Times match across
units, and a timestamp without a zone counts as UTC. Nothing is rounded.
"""

import datetime as dt
import math
import uuid
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

import pyarrow as pa

Rows: TypeAlias = pa.Table | Sequence[Mapping[str, Any]]

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def assert_same_rows(got: Rows, want: Rows) -> None:
    """Each side is an Arrow table or a list of dicts, in which a struct or a map is a dict."""
    __tracebackhide__ = True
    if isinstance(got, pa.Table) and isinstance(want, pa.Table):
        names = sorted(got.column_names), sorted(want.column_names)
        if names[0] != names[1]:
            raise AssertionError("got columns {}, want {}".format(*names))
    have, need = Counter(_rows(got)), Counter(_rows(want))
    if have != need:
        raise AssertionError(
            f"got {have.total()} rows, want {need.total()}"
            f"{_describe('unexpected', have - need)}{_describe('missing', need - have)}"
        )


def _describe(what: str, rows: Counter[Hashable]) -> str:
    examples = "".join(f"\n  {count} x {str(row)[:600]}" for row, count in islice(rows.items(), 3))
    return f"\n{rows.total()} {what}{examples}"


def _rows(rows: Rows) -> list[Hashable]:
    if not isinstance(rows, pa.Table):
        return [_value(row) for row in rows]
    return [row for batch in rows.to_batches() for row in _values(batch.to_struct_array())]


def _entries(pairs: Iterable[tuple[Hashable, Hashable]]) -> Hashable:
    return tuple(sorted(pairs, key=lambda pair: str(pair[0])))


def _value(value: Any) -> Hashable:
    match value:
        case bool():
            return ("boolean", value)
        case float() if math.isnan(value) or (value == 0 and math.copysign(1, value) < 0):
            return ("float", str(value))
        case dt.datetime():
            zoned = value if value.tzinfo else value.replace(tzinfo=dt.UTC)
            return ("timestamp", (zoned - _EPOCH) // dt.timedelta(microseconds=1) * 1000)
        case dt.date():
            return ("date", (value - _EPOCH.date()).days)
        case dt.time():
            return (
                "time",
                (dt.datetime.combine(_EPOCH, value, dt.UTC) - _EPOCH) // dt.timedelta(microseconds=1) * 1000,
            )
        case uuid.UUID():
            return value.bytes
        case Mapping():
            return _entries((_value(key), _value(item)) for key, item in value.items())
        case list() | tuple():
            return ("list", *map(_value, value))
    plain: Hashable = value
    return plain


def _values(array: pa.Array) -> list[Hashable]:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _values(array.storage)
    if pa.types.is_dictionary(kind):
        entries = _values(array.dictionary)
        return [None if index is None else entries[index] for index in array.indices.to_pylist()]
    if pa.types.is_nested(kind):
        valid = array.is_valid().to_pylist()
        return [value if present else None for value, present in zip(_nested(array), valid, strict=True)]
    if pa.types.is_date(kind):
        return _counts("date", array.cast(pa.date32()), 1)
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return _counts("time" if pa.types.is_time(kind) else "timestamp", array, _NANOSECONDS[kind.unit])
    return [_value(value) for value in array.to_pylist()]


def _counts(tag: str, array: pa.Array, scale: int) -> list[Hashable]:
    """Python's own dates and times lack the range and the precision."""
    counts = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64()).to_pylist()
    return [None if count is None else (tag, count * scale) for count in counts]


def _nested(array: pa.Array) -> list[Hashable]:
    if pa.types.is_struct(array.type):
        fields = [(field.name, _values(array.field(i))) for i, field in enumerate(array.type)]
        return [_entries((name, values[row]) for name, values in fields) for row in range(len(array))]
    if pa.types.is_fixed_size_list(array.type):
        array = array.cast(pa.list_(array.type.value_field))
    offsets = array.offsets.to_pylist()
    spans = [slice(offsets[row], offsets[row + 1]) for row in range(len(array))]
    if pa.types.is_map(array.type):
        pairs = list(zip(_values(array.values.field(0)), _values(array.values.field(1)), strict=True))
        return [_entries(pairs[span]) for span in spans]
    elements = _values(array.values)
    return [("list", *elements[span]) for span in spans]
