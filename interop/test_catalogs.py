"""Catalogs that lakeweir shares with pyiceberg and with Java."""

import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import CommitFailedException

from interop.harness.cli import Table
from interop.harness.rows import assert_same_rows
from interop.install import ROOT


def rows(*ids):
    return pa.table({"id": pa.array(ids, pa.int64()), "part": [f"p {n % 2}" for n in ids]})


def named(name, version=2):
    return Table(name, f"iceberg-v{version}")


@pytest.fixture(params=["sqlite", "postgres"])
def sql_catalog(request, lakeweir, tmp_path):
    """lakeweir with a catalog set, and a function that opens the same one in pyiceberg."""
    if request.param == "sqlite":
        uri = f"sqlite:///{tmp_path}/catalog.db"
    else:
        uri = request.getfixturevalue("database").replace("postgres:", "postgresql+psycopg:")
    warehouse = f"file://{tmp_path}/warehouse"
    env = {"LAKEWEIR_CATALOG": uri, "LAKEWEIR_CATALOG_NAME": "shared", "LAKEWEIR_WAREHOUSE": warehouse}
    return lakeweir.with_env(env), lambda: load_catalog("shared", type="sql", uri=uri, warehouse=warehouse)


def test_pyiceberg_takes_over_a_catalog_that_we_made(sql_catalog):
    lakeweir, open_catalog = sql_catalog
    lakeweir.load(named("a.b.t"), rows(1, 2), "--partition-by", "part")
    catalog = open_catalog()
    assert catalog.list_tables("a.b") == [("a", "b", "t")]
    catalog.load_table("a.b.t").append(rows(3))
    lakeweir.load(named("a.b.t"), rows(4))
    catalog.load_table("a.b.t").delete("id = 1")
    lakeweir.run("compact", "a.b.t")
    lakeweir.run("vacuum", "a.b.t", "--retain", "0s", "--force")
    assert_same_rows(lakeweir.scan("a.b.t"), rows(2, 3, 4))
    assert_same_rows(catalog.load_table("a.b.t").scan("part = 'p 0'").to_arrow(), rows(2, 4))


def test_writers_race_with_pyiceberg(sql_catalog):
    lakeweir, open_catalog = sql_catalog
    catalog = open_catalog()
    catalog.create_namespace("a")
    catalog.create_table("a.t", rows(0).schema)

    def ours(first):
        for n in range(first, first + 8):
            lakeweir.load(named("a.t"), rows(n))

    def theirs(first):
        left = list(range(first, first + 8))
        while left:
            with suppress(CommitFailedException):
                catalog.load_table("a.t").append(rows(left[-1]))
                left.pop()

    with ThreadPoolExecutor(4) as pool:
        for job in [pool.submit(write, 8 * i) for i, write in enumerate([ours, ours, ours, theirs])]:
            job.result()
    assert_same_rows(catalog.load_table("a.t").scan().to_arrow(), rows(*range(32)))
    assert_same_rows(lakeweir.scan("a.t"), rows(*range(32)))
    assert lakeweir.json_lines("tables") == [{"table": "a.t"}]


def test_writers_race_to_make_the_catalog_and_the_table(sql_catalog):
    lakeweir, open_catalog = sql_catalog
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: lakeweir.load(named("a.t"), rows(n)), range(6)))
    assert_same_rows(open_catalog().load_table("a.t").scan().to_arrow(), rows(*range(6)))


def test_rest_catalog_of_seaweedfs(lakeweir, s3, tmp_path):
    bucket = f"tables-{uuid.uuid4().hex[:8]}"
    s3.create_table_bucket(bucket)
    lakeweir = lakeweir.with_env(
        {**s3.env, "LAKEWEIR_CATALOG": s3.catalog, "LAKEWEIR_CATALOG_PREFIX": bucket}
    )
    lakeweir.load(named("sales.orders"), rows(1, 2), "--partition-by", "part")
    lakeweir.load(named("sales.orders"), rows(3))
    catalog = load_catalog("rest", type="rest", uri=s3.catalog, prefix=bucket, **s3.iceberg_properties)
    catalog.load_table("sales.orders").append(rows(4))
    assert_same_rows(lakeweir.scan("sales.orders"), rows(1, 2, 3, 4))
    assert_same_rows(catalog.load_table("sales.orders").scan().to_arrow(), rows(1, 2, 3, 4))
    assert lakeweir.json_lines("tables") == [{"table": "sales.orders"}]
    folder = catalog.load_table("sales.orders").location()
    lakeweir.refuses("delete", folder, "--where", "id = 1")
    lakeweir.run("compact", "sales.orders")
    assert_same_rows(catalog.load_table("sales.orders").scan().to_arrow(), rows(1, 2, 3, 4))
    (tmp_path / "new.csv").write_text("id,part\n5,p 1\n")
    assert "ordinary bucket" in lakeweir.refuses("load", "sales.new", tmp_path / "new.csv", "--new-files")
    assert_same_rows(lakeweir.scan("sales.orders"), rows(1, 2, 3, 4))


@pytest.fixture
def java_catalog(spark, tmp_path):
    from interop.harness.java_catalog import serve  # slow to import

    with serve(spark, tmp_path / "warehouse") as url:
        yield url


@pytest.mark.parametrize("version", [2, 3])
def test_java_accepts_our_rest_commits(lakeweir, java_catalog, version):
    lakeweir, table = lakeweir.with_env({"LAKEWEIR_CATALOG": java_catalog}), named("a.t", version)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: lakeweir.load(table, rows(n), "--partition-by", "part"), range(6)))
    assert len(lakeweir.json_lines("history", table)) == 6
    lakeweir.run("alter", table, "--partition-by", "bucket(2,id)", "--sort-by", "id desc")
    lakeweir.load(table, rows(6), "--token", "job:1")
    assert lakeweir.load(table, rows(6), "--token", "job:1")["already_committed"]
    lakeweir.run("alter", table, "--partition-by", "part", "--format-version", "3")
    lakeweir.load(named("a.t", 3), rows(7).append_column("more", pa.array([None], pa.int64())), "--evolve")
    lakeweir.run("compact", table)
    lakeweir.run("vacuum", table, "--retain", "0s", "--force")
    assert len(lakeweir.json_lines("history", table)) == 1
    lakeweir.run("verify", table)
    theirs = load_catalog("java", type="rest", uri=java_catalog).load_table("a.t")
    assert_same_rows(theirs.scan(selected_fields=("id", "part")).to_arrow(), rows(*range(8)))


def test_postgres_keeps_the_contract_of_catalogs(database):
    command = ["go", "test", "-count=1", "-v", "./catalog", "-run=TestContract", "-skip=AFault"]
    env = {**os.environ, "LAKEWEIR_TEST_CATALOG": database}
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert result.returncode == 0 and "--- PASS: TestContractRacing" in result.stdout, (
        result.stdout + result.stderr
    )


@pytest.mark.parametrize("version", [2, 3])
def test_java_takes_back_a_tag_that_was_set_during_our_vacuum(lakeweir, spark, tmp_path, version):
    from interop.harness.java_catalog import serve  # slow to import

    def tag_first(catalog, body):
        if "remove-snapshots" in body:
            table = catalog.inner.loadTable(catalog.iceberg.catalog.TableIdentifier.parse("a.t"))
            table.manageSnapshots().createTag("audit", table.currentSnapshot().parentId()).commit()
            # This catalog keeps its files in memory, where others would have them in the bucket.
            metadata = table.operations().current()
            Path(metadata.metadataFileLocation()).write_text(
                catalog.iceberg.TableMetadataParser.toJson(metadata)
            )

    with serve(spark, tmp_path / "warehouse", tag_first) as url:
        lakeweir, table = lakeweir.with_env({"LAKEWEIR_CATALOG": url}), named("a.t", version)
        lakeweir.load(table, rows(1))
        lakeweir.load(table, rows(2), "--mode", "overwrite")
        lakeweir.run("vacuum", table, "--retain", "0s", "--force")
        lakeweir.load(table, rows(3))
        theirs = load_catalog("java", type="rest", uri=url).load_table("a.t")
        assert_same_rows(
            theirs.scan(snapshot_id=theirs.snapshot_by_name("audit").snapshot_id).to_arrow(), rows(1)
        )
        assert_same_rows(theirs.scan().to_arrow(), rows(2, 3))
