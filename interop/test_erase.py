"""After an erasure no file has the values, decoded by other software, and other engines read on."""

import json
import shutil

import deltalake
import pyarrow.fs
import pyarrow.parquet
import pytest
from pyiceberg.avro.file import AvroFile
from pyiceberg.io.pyarrow import PyArrowFileIO

from interop.harness.cli import Table
from interop.harness.readers import read_peer

# They are least and greatest, and so are bounds too.
EMAIL, NOTE = "aaa@secret", "zzz-private"


def decoded(file):
    text = f"{file}{file.read_bytes()!r}"
    if file.suffix == ".parquet":
        return text + repr(pyarrow.parquet.ParquetFile(file).read().to_pylist())
    if file.suffix == ".avro":
        with AvroFile(PyArrowFileIO().new_input(str(file))) as records:
            return text + repr(list(records))
    return text


def holding(table):
    files = [file for file in table.path.rglob("*") if file.is_file()]
    folders = [folder for folder in table.path.rglob("*secret*") if folder.is_dir()]
    return folders + [file for file in files if any(word in decoded(file) for word in ("secret", NOTE))]


def rows(read):
    return sorted(tuple(row.values()) for row in read.select(["id", "email", "note"]).to_pylist())


def erase(lakeweir, table, where=f"email = '{EMAIL}'"):
    assert holding(table)
    lakeweir.run("erase", table, "--where", where, "--yes", "--grace", "0s")
    assert holding(table) == []
    lakeweir.run("verify", table, "--deep")


def test_others_read_and_write_our_table_afterwards(lakeweir, spark, table):
    def load(text, *flags):
        done = lakeweir.run("load", table, "-", "--json", *flags, stdin="id,email,note\n" + text)
        return json.loads(done.stdout)

    feed = ["--property", "delta.enableChangeDataFeed=true"] if table.is_delta else []
    first = load("1,b@x,n\n2,c@x,n\n", "--key", "id", *table.options, *feed)
    for n in range(50):
        load(f"7,{EMAIL},{NOTE} {n}\n{10 + n % 5},d@x,{n}\n")
    others = rows(spark.read(table, "id <> 7"))

    erase(lakeweir, table)
    assert rows(spark.read(table)) == rows(read_peer(table)) == others
    earlier = spark.sql(f"SELECT * FROM {spark.name(table)} VERSION AS OF {first.get('snapshot_id', 0)}")
    assert rows(earlier) == [(1, "b@x", "n"), (2, "c@x", "n")]
    spark.sql(f"INSERT INTO {spark.name(table)} VALUES (99, 'e@x', 'n')")
    assert rows(lakeweir.scan(table)) == [*others, (99, "e@x", "n")]
    assert holding(table) == []


@pytest.mark.parametrize("table_format", ["iceberg-v2", "delta"])
def test_a_table_that_spark_has_deleted_from(lakeweir, spark, table):
    name = spark.name(table)
    using, properties = (
        "iceberg",
        "'write.delete.mode' = 'merge-on-read', 'write.summary.partition-limit' = 9",
    )
    if table.is_delta:
        using, properties = "delta", "'delta.checkpointInterval' = 2, 'delta.enableChangeDataFeed' = true"
    spark.sql(
        f"CREATE TABLE {name} (id BIGINT, email STRING, note STRING) USING {using} "
        f"PARTITIONED BY (email) TBLPROPERTIES ({properties})"
    )
    spark.sql(f"INSERT INTO {name} VALUES (1, 'b@x', 'n'), (7, '{EMAIL}', '{NOTE}'), (8, '{EMAIL}', 'n')")
    spark.sql(f"DELETE FROM {name} WHERE email = '{EMAIL}' AND id = 7")
    spark.sql(f"INSERT INTO {name} VALUES (2, 'c@x', 'n')")

    erase(lakeweir, table, "id IN (7, 8)")
    spark.sql(f"INSERT INTO {name} VALUES (3, 'c@x', 'n')")
    want = [(1, "b@x", "n"), (2, "c@x", "n"), (3, "c@x", "n")]
    assert rows(spark.read(table)) == rows(read_peer(table)) == rows(lakeweir.scan(table)) == want
    assert holding(table) == []


@pytest.mark.parametrize("table_format", ["delta"])
def test_a_write_that_began_before_a_partition_was_erased(lakeweir, table):
    text = f"id,email,note\n1,b@x,n\n7,{EMAIL},{NOTE}\n"
    lakeweir.run("load", table, "-", "--partition-by", "email", *table.options, stdin=text)
    replacement = pyarrow.table({"id": [2], "email": ["c@x"], "note": ["n"]})

    def slowly():
        yield from replacement.to_batches()
        erase(lakeweir, table)

    batches = pyarrow.RecordBatchReader.from_batches(replacement.schema, slowly())
    with pytest.raises(deltalake.exceptions.CommitFailedError):
        deltalake.write_deltalake(table.path, batches, mode="overwrite")
    assert rows(read_peer(table)) == [(1, "b@x", "n")]
    assert holding(table) == []


@pytest.mark.parametrize("table_format", ["iceberg-v2", "iceberg-v3"])
def test_spark_reads_a_relocated_table(lakeweir, spark, table):
    header = "id,email,note\n"
    lakeweir.run("load", table, "-", "--key", "id", *table.options, stdin=header + "1,a,n\n2,b,n\n3,c,n\n")
    lakeweir.run("load", table, "-", stdin=header + "1,a,new\n")
    moved = Table(f"{table}_moved", table.format)
    shutil.move(table.path, moved.path)
    lakeweir.run("relocate", moved)
    spark.sql(f"DELETE FROM {spark.name(moved)} WHERE id = 2")
    assert rows(spark.read(moved)) == rows(lakeweir.scan(moved)) == [(1, "a", "new"), (3, "c", "n")]


def test_erase_maintain_and_purge_in_a_bucket(lakeweir, s3, s3_table):
    lakeweir = lakeweir.with_env(s3.env)
    for text in ("1,b@x,n\n", f"7,{EMAIL},{NOTE}\n2,c@x,n\n"):
        flags = [*s3_table.options, "--compression", "none"]
        lakeweir.run("load", s3_table, "-", *flags, stdin="id,email,note\n" + text)
    lakeweir.run("erase", s3_table, "--where", f"email = '{EMAIL}'", "--yes", "--grace", "0s")
    assert lakeweir.json("maintain", s3_table)["files_rewritten"] == 2
    assert rows(read_peer(s3_table, s3)) == [(1, "b@x", "n"), (2, "c@x", "n")]

    files = s3.filesystem()
    everything = pyarrow.fs.FileSelector(s3_table.location.removeprefix("s3://"), True, True)
    stored = [info.path for info in files.get_file_info(everything) if info.is_file]
    assert stored
    assert [path for path in stored if b"secret" in files.open_input_file(path).read()] == []
    lakeweir.run("drop", s3_table, "--purge")
    assert [info for info in files.get_file_info(everything) if info.is_file] == []
