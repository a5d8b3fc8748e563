"""Spark reads what lakeweir writes, and the two share a table, in every format."""

import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from interop.harness.rows import assert_same_rows

WIDE = Decimal("1234567890123456789012345678.0123456789")
MOMENT = dt.datetime(2025, 4, 1, 8, 0, 0, 250700)
BEFORE_EPOCH = dt.datetime(1969, 12, 31, 23, 59, 59, 999999)
POINT = pa.struct([("x", pa.int32()), ("label", pa.string())])

# Each column's type, and its values in the rows with ids 0 to 3.
COLUMNS = {
    "flag": (pa.bool_(), [True, False, None, True]),
    "tiny": (pa.int8(), [-128, 127, None, 0]),
    "small": (pa.int16(), [-32768, 32767, None, 0]),
    "whole": (pa.int32(), [-(2**31), 2**31 - 1, None, 0]),
    "big": (pa.int64(), [-(2**63), 2**63 - 1, None, 0]),
    "single": (pa.float32(), [1.5, float("-inf"), None, 0.25]),
    "real": (pa.float64(), [2.5, float("nan"), None, 7.5]),
    "price": (pa.decimal128(5, 2), [Decimal("-1.50"), Decimal("999.99"), None, Decimal("0.05")]),
    "total": (pa.decimal128(18, 4), [Decimal("-99999999999999.9999"), Decimal(1), None, Decimal(0)]),
    "wide": (pa.decimal128(38, 10), [WIDE.copy_negate(), WIDE, None, Decimal(0)]),
    "date": (pa.date32(), [dt.date(1969, 12, 31), dt.date(9999, 12, 31), None, dt.date(2024, 2, 29)]),
    "instant": (pa.timestamp("us", "UTC"), [BEFORE_EPOCH, MOMENT, None, MOMENT.replace(microsecond=0)]),
    "local": (pa.timestamp("us"), [BEFORE_EPOCH, MOMENT, None, MOMENT.replace(microsecond=0)]),
    "text": (pa.string(), ["a b/c=5%41:?#+ñ", "a" + "ж" * 40, None, ".."]),
    "bytes": (pa.binary(), [b"\x00\xff", b"", None, b"abc"]),
    "point": (POINT, [{"x": 1, "label": None}, {"x": 3, "label": "c"}, None, {"x": None, "label": "d"}]),
    "points": (pa.list_(POINT), [[{"x": 6, "label": "f"}, None], [], None, [None]]),
    "lookup": (pa.map_(pa.string(), pa.list_(pa.int64())), [{"m": [8, None], "n": None}, {}, None, {"": []}]),
}
EVERY_TYPE = pa.table({"id": [0, 1, 2, 3]} | {name: pa.array(v, kind) for name, (kind, v) in COLUMNS.items()})

# Each predicate, in the SQL that both engines read, and the ids that it selects.
FILTERS = {
    "flag = false": [1],
    "tiny = -128": [0],
    "big > 9223372036854775806": [1],
    "single < 0": [1],
    "isnan(real)": [1],
    "real = 7.5": [3],
    "price = -1.50": [0],
    f"wide >= {WIDE}": [1],
    "date < '1970-01-01'": [0],
    "instant > '2025-04-01 08:00:00.250300'": [1],
    "instant < '1970-01-01 00:00:00'": [0],
    "local = '2025-04-01 08:00:00.250700'": [1],
    f"text = '{'a' + 'ж' * 40}'": [1],
    "text LIKE 'a b/%'": [0],
    "text IS NULL": [2],
    "point.x = 3": [1],
    "points IS NULL": [2],
}


@pytest.mark.parametrize(
    "partition_by", ["", "text,price,flag,date,instant,local", "month(date),hour(instant),day(local)"]
)
def test_spark_reads_and_filters_every_type(lakeweir, spark, table, partition_by):
    flags = ["--partition-by", partition_by] if partition_by else []
    # Several files, so that a wrong bound or partition value loses a row.
    lakeweir.load(table, EVERY_TYPE.slice(0, 2), *flags)
    lakeweir.load(table, EVERY_TYPE.slice(2, 2), *flags)
    assert_same_rows(spark.read(table).select(EVERY_TYPE.column_names), EVERY_TYPE)

    selections = (
        f"SELECT {n} AS n, id FROM {spark.name(table)} WHERE {where}" for n, where in enumerate(FILTERS)
    )
    found = spark.sql(" UNION ALL ".join(selections)).to_pylist()
    assert {
        where: [row["id"] for row in found if row["n"] == n] for n, where in enumerate(FILTERS)
    } == FILTERS
    assert {where: lakeweir.scan(table, "--where", where)["id"].to_pylist() for where in FILTERS} == FILTERS


def test_spark_reads_types_that_it_lacks_as_their_nearest(lakeweir, spark, table, tmp_path):
    key = uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
    keys, codes = pa.array([key.bytes, None], pa.uuid()), pa.array([None, b"\x00ab"], pa.binary(3))
    pq.write_table(pa.table({"key": keys, "code": codes, "nothing": pa.nulls(2)}), tmp_path / "rows.parquet")
    lakeweir.load(table, tmp_path / "rows.parquet")
    want = [
        {"key": str(key), "code": None, "nothing": None},
        {"key": None, "code": b"\x00ab", "nothing": None},
    ]
    assert_same_rows(spark.read(table), want)


def orders(ids):
    return pa.table(
        {"id": ids, "region": ["EU" if n % 2 else "U K" for n in ids], "qty": [10 * n for n in ids]}
    )


def test_spark_and_lakeweir_take_turns(lakeweir, spark, table):
    name = spark.name(table)
    lakeweir.load(table, orders([1, 2]), "--partition-by", "region")
    spark.sql(f"INSERT INTO {name} VALUES (3, 'EU', 30), (4, 'U K', 40)")
    lakeweir.load(table, orders([5, 6]), "--token", "job:1")
    spark.sql(f"DELETE FROM {name} WHERE id IN (1, 6)")
    # These pass the tenth version, so that Spark goes on from our checkpoint.
    for n in range(7, 14):
        lakeweir.load(table, orders([n]))
    spark.sql(f"UPDATE {name} SET qty = 0 WHERE id = 2")
    spark.sql(f"ALTER TABLE {name} ADD COLUMN note string")
    assert lakeweir.load(table, orders([5, 6]), "--token", "job:1")["already_committed"]
    lakeweir.load(table, orders([14]).append_column("note", pa.array(["last"])))

    want = [row | {"note": None} for row in orders([2, 3, 4, 5, *range(7, 15)]).to_pylist()]
    want[0]["qty"], want[-1]["note"] = 0, "last"
    assert_same_rows(spark.read(table), want)
    assert_same_rows(lakeweir.scan(table), want)
