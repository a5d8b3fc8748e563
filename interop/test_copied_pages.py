"""Files whose pages were copied from other writers' files, as other engines read them."""

import polars
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from interop.harness.readers import connect_duckdb, read_duckdb, read_peer

ROWS = 100_001
COLUMNS = """
    i AS id, md5(i::VARCHAR) AS digest, CASE WHEN i % 9 > 0 THEN 'é' || i % 300 END AS word,
    (i % 5000 / 4)::DECIMAL(12, 2) AS price, DATE '2020-01-01' + (i % 900)::INTEGER AS day, i / 7 AS share,
    i % 3 = 0 AS third, [i % 5, NULL] AS pair"""


def _inputs(folder, codec):
    """A file from each of three writers, and their rows."""
    folder.mkdir()
    with connect_duckdb() as connection:
        rows = connection.sql(f"SELECT {COLUMNS} FROM range({3 * ROWS}) t(i)").to_arrow_table()
        first = connection.from_arrow(rows.slice(0, ROWS))
        first.to_parquet(str(folder / "duckdb.parquet"), compression=codec)
    required = pa.schema([field.with_nullable(field.name in ("word", "pair")) for field in rows.schema])
    pq.write_table(
        rows.slice(ROWS, ROWS).cast(required),
        folder / "pyarrow.parquet",
        compression=codec,
        store_decimal_as_integer=True,
    )
    polars.DataFrame(rows.slice(2 * ROWS)).write_parquet(folder / "polars.parquet", compression=codec)
    return rows


def _same(got, want):
    return got.select(want.column_names).cast(want.schema).sort_by("id").equals(want)


@pytest.mark.parametrize("codec", ["snappy", "zstd"])
def test_other_engines_read_copied_pages(lakeweir, spark, table, tmp_path, codec):
    want = _inputs(tmp_path / "in", codec)
    for file in sorted((tmp_path / "in").iterdir()):
        lakeweir.load(table, file, "--compression", codec)
    lakeweir.run("compact", table, "--compression", codec)
    lakeweir.run("verify", table, "--deep")

    (path,) = [file["path"] for file in lakeweir.json_lines("files", table)]
    footer = pq.read_metadata(path)
    # Encoding the rows would have joined the row groups.
    assert [footer.row_group(i).num_rows for i in range(footer.num_row_groups)] == [ROWS] * 3
    assert _same(read_peer(table), want)
    assert _same(read_duckdb([path]), want)
    assert _same(polars.read_parquet(path).to_arrow(), want)

    digest = "count(*), bit_xor(xxhash64(id, digest, word, price, day, share, third, pair))"
    pq.write_table(want, tmp_path / "want.parquet")
    largest = pc.max(want["digest"]).as_py()
    for where in ("true", f"digest >= '{largest}' OR id IN (0, {ROWS}, {3 * ROWS - 1}) OR word = 'é7'"):
        expected = spark.sql(f"SELECT {digest} FROM parquet.`{tmp_path}/want.parquet` WHERE {where}")
        assert spark.sql(f"SELECT {digest} FROM {spark.name(table)} WHERE {where}") == expected
