"""Other engines decompress the pages for which lakeweir builds snappy and zstd streams itself."""

import random
import string

import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from interop.harness.readers import read_duckdb

# More than one zstd block of longs, and several pages of prose.
ROWS = 70_000


def sample_rows(count: int) -> pa.Table:
    chance = random.Random(7)
    words = ["".join(chance.choices(string.ascii_lowercase + "é", k=2 + n % 7)) for n in range(400)]
    columns: dict[str, list[object]] = {
        "id": list(range(count)),
        "prose": [" ".join(chance.choices(words, k=chance.randrange(20))) for _ in range(count)],
    }
    for varying in (2, 3, 4):
        for name, base in (("positive", 0x0123_4567 << 32), ("negative", -1 << 40)):
            columns[f"{name}_{varying}"] = [base + chance.getrandbits(8 * varying) for _ in range(count)]
    columns["with_nulls"] = [None if n % 9 == 0 else chance.getrandbits(24) for n in range(count)]
    return pa.table(columns)


@pytest.mark.parametrize("table_format", ["delta"])
@pytest.mark.parametrize("codec", ["snappy", "zstd"])
@pytest.mark.parametrize("count", [1200, ROWS])
def test_pages_of_longs_and_prose_keep_their_values(lakeweir, table, codec, count):
    want = sample_rows(count)
    lakeweir.load(table, want, "--compression", codec, "--threads", 1)

    (file,) = table.path.glob("*.parquet")
    assert pq.read_metadata(file).row_group(0).column(0).compression == codec.upper()
    by_cpp = pq.read_table(file, page_checksum_verification=True)
    for got in (by_cpp, read_duckdb([file]), polars.read_parquet(file).to_arrow()):
        assert got.cast(want.schema).equals(want)


@pytest.mark.parametrize("table_format", ["delta"])
@pytest.mark.parametrize("codec", ["snappy", "zstd"])
def test_spark_reads_pages_of_longs_and_prose(lakeweir, spark, table, codec):
    want = sample_rows(ROWS)
    lakeweir.load(table, want, "--compression", codec)

    assert spark.read(table).sort_by("id").cast(want.schema).equals(want)
