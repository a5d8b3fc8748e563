"""Engines that skip row groups by our bloom filters find every key, and we find theirs."""

import datetime
import decimal
import random
import uuid

import pyarrow as pa
import pyarrow.parquet
import pytest

from interop.harness.readers import connect_duckdb

ROWS = 3000
EPOCH = datetime.datetime(2000, 1, 1)


def _decimal(number, digits):
    return decimal.Decimal(f"{(-1) ** number * (number * 7919 + 10 ** (digits - 1))}e-2")


# For each column of the key: its type, the value for a number, and how SQL spells that.
KEYS = {
    "i": ("int", lambda n: (-1) ** n * n * 1009, "{}"),
    "l": ("long", lambda n: (-1) ** n * n * 10**12, "{}"),
    "s": ("string", lambda n: f"clé {n}" + "x" * (n % 40), "'{}'"),
    "d": ("date", lambda n: EPOCH.date() + datetime.timedelta(n * 7), "DATE '{}'"),
    "t": (
        "timestamptz",
        lambda n: EPOCH.replace(tzinfo=datetime.UTC) + n * datetime.timedelta(1, 1, 1),
        "'{}'",
    ),
    "n9": ("decimal(9,2)", lambda n: _decimal(n, 9), "{}"),
    "n18": ("decimal(18,2)", lambda n: _decimal(n, 18), "{}"),
    "n25": ("decimal(25,2)", lambda n: _decimal(n, 25), "{}"),
    "few": ("string", lambda n: f"entry {n % 50}", "'{}'"),
    "u": ("uuid", lambda n: uuid.uuid5(uuid.NAMESPACE_OID, str(n)), "'{}'"),
}


def keyed_table(lakeweir, table, names):
    """Writes the even numbers in no order, and returns the one file."""
    schema = ", ".join(f"{name} {KEYS[name][0]}" for name in names)
    lakeweir.run("create", table, "--schema", f"n long, {schema}", "--key", ",".join(names), *table.options)
    numbers = random.Random(1).sample(range(0, 2 * ROWS, 2), ROWS)
    columns = {name: [str(KEYS[name][1](n)) for n in numbers] for name in names}
    lakeweir.load(table, pa.table({"n": numbers, **columns}))
    (file,) = table.path.rglob("part-*.parquet")
    return file


def equals(name, number):
    _, value, spelling = KEYS[name]
    return f"{name} = {spelling.format(value(number))}"


def test_spark_finds_keys_through_our_filters(lakeweir, spark, table):
    names = [name for name in KEYS if name != "u"]
    file = keyed_table(lakeweir, table, names)
    # Each column is asked for a row of its own, so that a wrong filter loses that row.
    wanted = {name: 2 * i + 100 for i, name in enumerate(names) if name != "few"}
    for name, number in wanted.items():
        where = f"{equals(name, number)} AND {equals('few', number)}"
        assert spark.read(table, where)["n"].to_pylist() == [number], name
        assert lakeweir.scan(table, "--where", where)["n"].to_pylist() == [number], name

    # With the filter's bits cleared Spark finds nothing, so it does go by them.
    with connect_duckdb() as connection:
        place = f"SELECT bloom_filter_offset, bloom_filter_length FROM parquet_metadata('{file}')"
        offset, length = connection.execute(f"{place} WHERE path_in_schema = 'l'").fetchone()
    bits = 1 << length.bit_length() - 1
    with file.open("r+b") as content:
        content.seek(offset + length - bits)
        content.write(bytes(bits))
    assert spark.read(table, equals("l", 102)).num_rows == 0
    # We notice the damage, and read the pages.
    assert lakeweir.scan(table, "--where", equals("l", 102)).num_rows == 1


@pytest.mark.parametrize("table_format", ["iceberg-v2"])
def test_duckdb_finds_keys_through_our_filters(lakeweir, table):
    file = keyed_table(lakeweir, table, list(KEYS))
    with connect_duckdb() as connection:
        filtered = "SELECT path_in_schema FROM parquet_metadata(?) WHERE bloom_filter_length > 0"
        assert [name for (name,) in connection.execute(filtered, [str(file)]).fetchall()] == list(KEYS)
        for name in KEYS:
            for number in range(0, 2 * ROWS, 502):
                found = connection.execute(f"SELECT n FROM '{file}' WHERE {equals(name, number)}").fetchall()
                assert (number,) in found, name
        for name in ("i", "l", "s"):
            probe = "SELECT bloom_filter_excludes FROM parquet_bloom_probe(?, ?, ?)"
            excluded = [
                connection.execute(probe, [str(file), name, KEYS[name][1](n)]).fetchone()[0]
                for n in range(40)
            ]
            assert excluded == [False, True] * 20, name


@pytest.mark.parametrize("writer", ["duckdb", "pyarrow"])
def test_upserts_find_keys_through_other_writers_indexes(lakeweir, table, tmp_path, writer):
    file = tmp_path / "theirs.parquet"
    rows = pa.table({"n": range(50_000), "key": [f"key {n * 7919 % 50_000}" for n in range(50_000)]})
    if writer == "duckdb":
        options = "ROW_GROUP_SIZE 10000, DICTIONARY_SIZE_LIMIT 50000, WRITE_BLOOM_FILTER true"
        with connect_duckdb() as connection:
            connection.register("given", rows)
            connection.execute(f"COPY given TO '{file}' ({options})")
    else:
        pyarrow.parquet.write_table(rows, file, data_page_size=2000, write_page_index=True)
    lakeweir.run("add-files", table, file, *table.options)
    chosen = rows.take([0, 9_999, 10_240, 31_415, 49_999])
    for key in ("n", "key"):
        done = lakeweir.load(table, chosen, "--mode", "upsert", "--key", key)
        assert (done["rows_added"], done["rows_deleted"]) == (5, 5)
        chosen = rows.take([1, 20_479, 20_480, 40_000, 49_998])
    assert lakeweir.scan(table).sort_by("n").to_pydict() == rows.to_pydict()
