"""Files that other software wrote load into each format, and other engines read the same values."""

import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from interop.harness.corpus import corpus_cases
from interop.harness.readers import connect_duckdb, read_peer
from interop.harness.rows import assert_same_rows


@pytest.mark.parametrize("file", corpus_cases("parquet/*.parquet"))
def test_parquet_files_keep_their_values(lakeweir, table, file, request):
    lakeweir.load(table, file)

    if file.name == "int96_from_spark.parquet":  # it holds a year that only Spark reads without overflow
        want = request.getfixturevalue("spark").sql(f"SELECT * FROM parquet.`{file}`")
    else:
        want = pq.ParquetFile(file, coerce_int96_timestamp_unit="us").read()
    if file.name == "nullable.impala.parquet" and not table.is_delta:
        # pyiceberg reads a null map of structs as an empty one.
        assert_same_rows(request.getfixturevalue("spark").read(table), want)
    else:
        assert_same_rows(read_peer(table), want)


@pytest.mark.parametrize("file", corpus_cases("real/*.csv"))
def test_csv_files_keep_their_values(lakeweir, table, file):
    lakeweir.load(table, file)

    with connect_duckdb() as connection:
        by_duckdb = connection.read_csv(str(file)).to_arrow_table()
    # pyarrow knows NA among numbers. DuckDB knows Yes and No, and that empty text is null.
    want = pyarrow.csv.read_csv(file)
    for index, field in enumerate(want.schema):
        if field.type == pa.string():
            want = want.set_column(index, field.name, by_duckdb[index])
    assert_same_rows(read_peer(table), want)


@pytest.mark.parametrize("file", corpus_cases("real/*.jsonl"))
def test_json_lines_keep_their_values(lakeweir, table, file):
    lakeweir.load(table, file)
    with file.open() as lines:
        assert_same_rows(read_peer(table), [json.loads(line) for line in lines])
