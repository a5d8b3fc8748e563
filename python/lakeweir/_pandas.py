"""Converts a pandas frame a slice at a time. Its own Arrow stream would copy it whole."""

import contextlib
import datetime
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lakeweir._errors import RowError
from lakeweir._json import as_json
from lakeweir._variants import Target, Type

_SLICE_ROWS = 1 << 16

_LISTS = (list, tuple, set, np.ndarray)
_NESTED = (dict, list, tuple, np.ndarray)
_KINDS: tuple[Any, ...] = (
    (bool, np.bool_),
    (datetime.timedelta, np.timedelta64),
    numbers.Number,
    str,
    (bytes, bytearray, memoryview),
    datetime.datetime,
    datetime.date,
    datetime.time,
    dict,
    _LISTS,
)
"""Classes whose values may share a column. The first that fits counts."""


def batches(frame: Any, target: Target | None) -> Iterator[pa.Table]:
    columns = [(str(name), values) for name, values in frame.items()]
    # set_index(drop=False) leaves the same values in a column.
    columns += [level for level in _levels(frame.index) if not any(_same(level, one) for one in columns)]
    if target:
        columns = _with_variants(columns, target)
    kinds = []
    for name, values in columns:
        with _blaming(name):
            kinds.append(_common_type(values.to_numpy()) if values.dtype == "O" else None)
    for start in range(0, max(len(frame), 1), _SLICE_ROWS):
        arrays = []
        for (name, values), kind in zip(columns, kinds, strict=True):
            with _blaming(name):
                arrays.append(pa.array(values.iloc[start : start + _SLICE_ROWS], kind, from_pandas=True))
        yield pa.table(arrays, [name for name, _ in columns])


def _with_variants(columns: list[tuple[str, Any]], target: Target) -> list[tuple[str, Any]]:
    """Spells as JSON the dicts and lists that go into variants."""
    nested = {name for name, values in columns if values.dtype == "O" and _nests(values)}
    if not nested:
        return columns
    blanks = []
    for name, values in columns:
        with _blaming(name):
            first = values.head(0) if name in nested else values.dropna().head(1)
            blanks.append(pa.array(first, from_pandas=True)[:0])
    table = target(pa.table(blanks, [name for name, _ in columns]))
    spelled = []
    for name, values in columns:
        if name in nested and table.part(name).holds_variant():
            values = _spelled_column(name, values, table.part(name))
        spelled.append((name, values))
    return spelled


def _nests(values: Any) -> bool:
    return any(issubclass(one, _NESTED) for one in set(map(type, values.to_numpy())))


def _spelled_column(name: str, values: Any, kind: Type) -> Any:
    if kind.kind == "variant" and any(isinstance(one, str) for one in values):
        raise _refusal(
            name, "text among its dicts or lists may be JSON or a plain text; give all as JSON text"
        )
    try:
        return pd.Series([_spelled(one, kind) for one in values], dtype=object)
    except (TypeError, ValueError) as cause:
        raise _refusal(name, f"{cause}; convert it") from None


def _spelled(value: Any, kind: Type) -> Any:
    if kind.kind == "variant":
        return None if _is_null(value) else as_json(value)
    if not kind.holds_variant() or not isinstance(value, _NESTED):
        return value
    if isinstance(value, dict):
        return {name: _spelled(one, kind.part(name)) for name, one in value.items()}
    return [_spelled(one, kind.part()) for one in value]


def _is_null(value: object) -> bool:
    return value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and value != value)


def _same(one: tuple[str, Any], other: tuple[str, Any]) -> bool:
    return one[0] == other[0] and bool(one[1].array.equals(other[1].array))


def _levels(index: Any) -> list[tuple[str, Any]]:
    """Returns an index as columns, named as in a Parquet file, unless it only numbers the rows."""
    if index.nlevels == 1 and index.name is None and (index.dtype.kind in "iu" or index.empty):
        return []
    return [
        (f"__index_level_{i}__" if name is None else str(name), index.get_level_values(i).to_series())
        for i, name in enumerate(index.names)
    ]


@contextlib.contextmanager
def _blaming(column: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, ValueError, OverflowError) as cause:
        raise _refusal(column, f"{cause}; give the column one type, as with astype") from None


def _refusal(column: str, why: str) -> RowError:
    error = RowError(f"column {column!r}: {why}")
    error.column = column
    return error


def _common_type(objects: Any) -> pa.DataType:
    """Returns the type of a whole column of objects, of which a slice may show only nulls."""
    _check_kinds(objects)
    kind = pa.infer_type(objects, from_pandas=True)
    if pa.types.is_timestamp(kind) and any(getattr(moment, "nanosecond", 0) for moment in objects):
        return pa.timestamp("ns", kind.tz)
    return kind


def _check_kinds(objects: Any, nested: bool = False) -> None:
    """pyarrow would go by the first value, and cut off times, or take True for 1 and 5 for a date."""
    if set(map(type, objects)) <= {str, type(None)}:
        return
    values = [one for one in objects if not _is_null(one)]
    classes = {(type(one), getattr(one, "tzinfo", None) is not None) for one in values}
    kinds = {(next((kind for kind in _KINDS if issubclass(one, kind)), one), zoned) for one, zoned in classes}
    if len(kinds) > 1:
        raise ValueError("its values are of different kinds")
    if (datetime.time, True) in kinds:
        raise ValueError("no table type holds a time of day with a zone")
    if nested and any(isinstance(one, pd.Timestamp) and one.nanosecond for one in values):
        raise ValueError("nanoseconds within its lists or dicts would be lost")
    if (_LISTS, False) in kinds:
        _check_kinds([item for one in values for item in one], nested=True)
    if (dict, False) in kinds:
        for name in set().union(*values):
            _check_kinds([one.get(name) for one in values], nested=True)
