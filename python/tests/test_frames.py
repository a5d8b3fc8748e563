"""Frames as they really are give the values that a file would."""

import datetime as dt
import decimal
import io
import json
import uuid

import duckdb
import lakeweir
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def rows(table, by="id"):
    return table.scan().to_arrow().sort_by(by).to_pylist()


ROWS = [
    {
        "id": 1,
        "name": "Åsa, with a name of more than twelve bytes",
        "price": 1.5,
        "day": dt.date(2024, 2, 29),
        "at": dt.datetime(2024, 3, 1, 10, 0, 0, 250, tzinfo=dt.UTC),
        "tags": ["a", "b"],
        "pos": {"x": 1, "label": "north"},
        "ok": True,
    },
    {"id": 2, "name": "", "price": -0.25, "day": None, "at": None, "tags": [], "pos": None, "ok": False},
    {
        "id": 2**62 + 1,
        "name": None,
        "price": None,
        "day": None,
        "at": None,
        "tags": None,
        "pos": None,
        "ok": None,
    },
]
ARROW = pa.Table.from_pylist(ROWS)


def as_file(folder):
    pq.write_table(ARROW, folder / "rows.parquet")
    return folder / "rows.parquet"


def from_duckdb(_):
    return duckdb.from_arrow(ARROW)


WAYS = {
    "file": as_file,
    "names": lambda folder: [str(as_file(folder))],
    "dicts": lambda _: ROWS,
    "generated dicts": lambda _: iter(ROWS),
    "pages": lambda _: iter([[], ROWS[:2], ROWS[2:]]),
    "pyarrow": lambda _: ARROW,
    "batch": lambda _: ARROW.to_batches()[0],
    "reader": lambda _: ARROW.to_reader(max_chunksize=1),
    "batches": lambda _: iter(ARROW.to_batches(max_chunksize=2)),
    "polars": lambda _: pl.DataFrame(ARROW),
    "lazy": lambda _: pl.DataFrame(ARROW).lazy(),
    "pandas": lambda _: ARROW.to_pandas(),
    "pandas on arrow": lambda _: ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "duckdb": from_duckdb,
    "mixed": lambda _: [pl.DataFrame(ARROW[:1]), ARROW[1:2].to_pandas(), ARROW[2:]],
}


@pytest.mark.parametrize("way", WAYS)
def test_all_ways_in_agree(table, new, way, tmp_path):
    assert lakeweir.write(table, WAYS[way](tmp_path), **new).rows_added == 3
    reference = lakeweir.Table(tmp_path / "reference")
    reference.load(as_file(tmp_path), **new)
    assert rows(table) == ROWS
    assert table.info().columns == reference.info().columns


def test_pandas_types(table, new):
    frame = pd.DataFrame(
        {
            "id": pd.array([1, 2], "Int32"),
            "kind": pd.Categorical(["a", None]),
            "at": pd.to_datetime(["2024-03-31 03:00", None]).tz_localize("Europe/Oslo"),
            "big": pd.array([2**62 + 1, None], "Int64"),
            "flag": pd.array([None, True], "boolean"),
            "text": pd.array(["007", None], "string"),
            "money": [decimal.Decimal("19.99"), decimal.Decimal("100.5")],
            "raw": [b"\x00\xff", None],
            "ratio": [np.nan, 0.5],
        }
    )
    table.load(frame, **new)
    assert table.scan().to_arrow().to_pydict() == {
        "id": [1, 2],
        "kind": ["a", None],
        "at": [dt.datetime(2024, 3, 31, 1, tzinfo=dt.UTC), None],
        "big": [2**62 + 1, None],
        "flag": [None, True],
        "text": ["007", None],
        "money": [decimal.Decimal("19.99"), decimal.Decimal("100.50")],
        "raw": [b"\x00\xff", None],
        "ratio": [None, 0.5],
    }
    assert table.scan().to_pandas()["big"][0] == 2**62 + 1


@pytest.mark.parametrize("dtype", ["datetime64[ns]", object])
def test_nanoseconds_are_kept_or_refused(table, new, dtype):
    moment = pd.Timestamp("2024-01-01 00:00:00.000000001")
    frame = pd.DataFrame({"at": pd.Series([moment], dtype=dtype)})
    if new.get("format_version") == 3:
        table.load(frame, **new)
        assert table.scan().to_pandas()["at"][0] == moment
    else:
        with pytest.raises(lakeweir.RowError) as refusal:
            table.load(frame, **new)
        assert (refusal.value.row, refusal.value.column) == (1, "at")


@pytest.mark.parametrize(
    "values",
    [
        [1, "a"],
        [True, 2],
        [1.5, True],
        [dt.datetime(2024, 1, 1), 5],
        [dt.time(9, tzinfo=dt.UTC)],
        [{"on": dt.date(2024, 1, 1)}, {"on": dt.datetime(2024, 1, 1, 12)}],
        [[1.5], [True]],
        [[pd.Timestamp("2024-01-01 00:00:00.000000001")]],
        [2**62 + 1, 0.5],
        [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 12)],
        [dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=2)))],
    ],
)
def test_objects_of_several_kinds_are_refused(table, values):
    with pytest.raises(lakeweir.Error, match="one type") as refusal:
        table.load(pd.DataFrame({"mixed": pd.Series(values, dtype=object)}))
    assert refusal.value.column == "mixed"


DOCUMENTS = [{"a": 1}, {"b": None, "c": [1, "x", {"d": 2**70}]}, {"a": 2.5}, {"a": "text"}, [], 7, None]


def documents(table, column):
    return [json.dumps(row[column] and json.loads(row[column])) for row in rows(table)]


@pytest.mark.parametrize("way", ["new table", "old table", "frames", "transaction"])
def test_dicts_go_into_a_variant_as_they_are(table, way):
    frame = pd.DataFrame({"id": range(len(DOCUMENTS)), 'A "doc", b': DOCUMENTS, "day": dt.date(2024, 1, 1)})
    frame["pos"] = [{"x": 1}] * len(frame)
    column = '"a ""doc"", b" variant'
    new = {"format": "delta", "key": "id", "partition_by": "month(day)"}
    if way == "new table":
        table.load(frame, column_type=[column], check=["FROM this WHERE id < 0"], **new)
    else:
        table.create(schema=f"id long, {column}, day date, pos struct<x decimal(3,1)>", **new)
    if way == "transaction":
        txn = table.begin(tasks=1)
        txn.commit([txn.write(frame, task=0)])
    elif way != "new table":
        table.load(frame if way == "old table" else [frame[:2], frame[2:6], frame[6:]])
    assert documents(table, table.scan().schema.names[1]) == list(map(json.dumps, DOCUMENTS))
    assert table.count(where='"a ""doc"", b" IS NULL') == 1
    assert rows(table)[0]["pos"] == {"x": 1}


def test_dicts_go_into_nested_variants_as_they_are(table):
    table.create(schema="id long, s struct<n int, l list<variant>>", format_version=3)
    table.load(pd.DataFrame({"id": [1, 2], "s": [{"n": 1, "l": [{"a": 1}, {"b": 2}, "7"]}, None]}))
    assert [row["s"] for row in rows(table)] == [{"n": 1, "l": ['{"a":1}', '{"b":2}', '"7"']}, None]


@pytest.mark.parametrize("values", [[{"a": 1}, "7"], [{"a": b"bytes"}], [{"a": float("nan")}]])
def test_dicts_that_json_would_change_are_refused(table, values):
    with pytest.raises(lakeweir.RowError) as refusal:
        table.load(pd.DataFrame({"v": values}), schema="v variant", format="delta")
    assert refusal.value.column == "v"


def test_a_column_of_objects_has_one_type_throughout(table):
    late = [None] * 70_000 + [decimal.Decimal("1.25")]
    table.load(pd.DataFrame({"late": late}))
    assert table.scan(where="late IS NOT NULL").to_arrow().to_pylist() == [{"late": late[-1]}]


def test_only_an_index_of_row_numbers_is_left_out(tmp_path):
    frame = pd.DataFrame({"v": [5, 6, 7], "w": ["a", "b", "c"]})
    for name, (given, columns) in {
        "plain": (frame, ["v", "w"]),
        "filtered": (frame.iloc[[0, 2, 1]], ["v", "w"]),
        "named": (frame.rename_axis("n"), ["v", "w", "n"]),
        "levels": (frame.set_index(["v", "w"]), ["v", "w"]),
        "kept": (frame.set_index("v", drop=False), ["v", "w"]),
        "labels": (frame.set_axis(["x", "y", "z"]), ["v", "w", "__index_level_0__"]),
    }.items():
        lakeweir.write(tmp_path / name, given)
        assert lakeweir.Table(tmp_path / name).scan().schema.names == columns, name


def test_large_frames_of_views_and_categories_arrive_whole(table):
    frame = pl.select(id=pl.int_range(300_000)).with_columns(
        text=pl.format("some text that is longer than a view {}", "id"),
        kind=(pl.col("id") % 7).cast(pl.String).cast(pl.Categorical),
        level=pl.lit("low").cast(pl.Enum(["low", "high"])),
    )
    frame = frame.with_columns(many=pl.concat_list("text"), pair=pl.struct("text", "kind"))
    table.load(frame)
    expected = frame.cast(
        {"kind": pl.String, "level": pl.String, "pair": pl.Struct({"text": str, "kind": str})}
    )
    assert table.scan().to_polars().sort("id").equals(expected)


def test_values_of_dicts(table):
    key = uuid.uuid4()
    table.create(schema="id long, money decimal(30,10), u uuid, t time, x double, l list<long>")
    money = decimal.Decimal("12345678901234567890.0123456789")
    given = {
        "id": np.int64(1),
        "money": money,
        "u": key,
        "t": dt.time(9, 30),
        "x": float("inf"),
        "l": np.arange(2),
    }
    table.load([given, {"id": 2, "money": pd.NA, "t": pd.NaT}])
    first, second = rows(table)
    assert first == {**given, "l": [0, 1]}
    assert second == dict.fromkeys(given) | {"id": 2}
    with pytest.raises(lakeweir.RowError, match=r"row 2: .*bytes"):
        table.load([{"id": 3}, {"id": b"4"}])


@pytest.mark.parametrize("nothing", [[], iter([]), ARROW[:0], pl.DataFrame(ARROW[:0]), ARROW[:0].to_pandas()])
def test_no_rows_change_nothing(table, nothing):
    table.load(ARROW)
    assert table.load(nothing).rows_added == 0
    assert table.count() == 3


def test_a_later_frame_is_cast_exactly_or_refused(table):
    with pytest.raises(lakeweir.RowError) as refusal:
        table.load(iter([pa.table({"n": [1]}), pa.table({"n": [2.0]}), pa.table({"n": [2.5]})]))
    assert (refusal.value.row, refusal.value.column) == (3, "n")


@pytest.mark.parametrize(
    "wrong",
    [{"id": [1]}, 7, b"id\n1\n", [(1, 2)], [["a"]], pd.Series([1]), pl.Series([1]), io.StringIO("id")],
)
def test_what_is_not_rows_is_refused(table, wrong):
    with pytest.raises(lakeweir.UsageError):
        table.load(wrong)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_takes_the_type_of_its_first_value(table, frame):
    day = dt.date(2024, 1, 1)
    first = {"id": [1], "n": [None], "on": [None], "pos": [None], "never": [None]}
    second = {"id": [2], "n": [2.5], "on": [day], "pos": [{"x": 1}], "never": [None]}
    table.load(map(frame, [{}, {name: [] for name in first}, first, second]))
    assert table.scan().to_arrow().sort_by("id").to_pydict() == {k: first[k] + second[k] for k in first}


def test_text_after_a_frame_of_nan_stays_text(table):
    table.load([pd.DataFrame({"id": [1], "zip": [np.nan]}), pd.DataFrame({"id": [2], "zip": ["007"]})])
    assert [row["zip"] for row in rows(table)] == [None, "007"]


@pytest.mark.parametrize(
    ("later", "column"),
    [({"id": [2]}, "n"), ({"id": [2], "n": [2], "m": [3]}, "m"), ({"id": [2], "n": ["007"]}, "n")],
)
def test_frames_whose_columns_change_are_refused(table, later, column):
    table.load([{"id": 2, "n": 9}], key="id")
    with pytest.raises(lakeweir.RowError) as refusal:
        table.load([pa.table({"id": [1], "n": [1]}), pa.table(later)])
    assert (refusal.value.row, refusal.value.column) == (2, column)
    assert rows(table) == [{"id": 2, "n": 9}]


def test_the_types_of_polars_alone(table):
    given = {"id": [1], "none": [None], "empty": [[]], "pair": [{"a": 1, "b": None}], "wide": [2**100]}
    table.load(pl.DataFrame(given, schema_overrides={"wide": pl.Int128}))
    assert table.scan().to_arrow().to_pydict() == given
    with pytest.raises(lakeweir.RowError, match="objects"):
        table.load(pl.DataFrame({"id": [2], "none": pl.Series([object()], dtype=pl.Object)}))
