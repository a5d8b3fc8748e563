"""The row comparison must tell apart what differs, or no other test means anything."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

from interop.harness.rows import assert_same_rows

NAN = float("nan")
MAP = pa.map_(pa.string(), pa.float64())


def column(values, kind=None):
    return pa.table({"c": pa.array(values, kind)})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (column([1, None, 2], pa.int32()), column([2, 1, None])),
        (column(["a", None]).cast(pa.schema({"c": pa.string_view()})), column([None, "a"])),
        (pa.table({"c": pa.array(["a", None]).dictionary_encode()}), column([None, "a"])),
        (column([[("a", NAN), ("b", 1)]], MAP), [{"c": {"b": 1.0, "a": NAN}}]),
        (column([[9], [1, None], None, []]).slice(1), [{"c": []}, {"c": None}, {"c": [1, None]}]),
        (column([{"b": 0, "a": 0}, {"b": 2, "a": 1}]).slice(1), column([{"a": 1, "b": 2}])),
        (column([1000], pa.timestamp("ns")), [{"c": dt.datetime(1970, 1, 1, microsecond=1)}]),
        (column([1], pa.time32("s")), [{"c": dt.time(second=1)}]),
        (column([-1], pa.date32()), [{"c": dt.date(1969, 12, 31)}]),
        (column([Decimal("1.50")]), [{"c": Decimal("1.5")}]),
    ],
)
def test_equal_rows_match_across_representations(one, other):
    assert_same_rows(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (column([1, 1, 2]), column([1, 2, 2])),
        (column([0.0]), column([-0.0])),
        (column([NAN]), column([None], pa.float64())),
        (column([True]), column([1])),
        (column(["a"]), column([b"a"])),
        (column([2**53 + 1]), column([float(2**53)])),
        (column([[1, 2]]), column([[2, 1]])),
        (column([[], [1]]), column([None, [1]])),
        (column([{"a": None}, {"a": 1}]), column([None, {"a": 1}])),
        (column([1001], pa.timestamp("ns")), column([1], pa.timestamp("us"))),
        (column([], pa.int64()), pa.table({"d": pa.array([], pa.int64())})),
    ],
)
def test_different_rows_do_not_match(one, other):
    with pytest.raises(AssertionError):
        assert_same_rows(one, other)
