"""A real Unity Catalog server, shared with Delta's Java kernel and with pyiceberg."""

import os
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyiceberg.catalog import load_catalog

from interop.harness.cli import Table
from interop.harness.races import race, rows_of
from interop.harness.rows import assert_same_rows
from interop.harness.serving import Server
from interop.harness.unity import start
from interop.install import ROOT


def rows(ids, value):
    return pa.table({"id": pa.array(ids, pa.int64()), "v": [value] * len(ids)})


@pytest.fixture(scope="module")
def unity():
    with start() as server:
        yield server


@pytest.fixture
def schema():
    return f"main.s{uuid.uuid4().hex}"


@pytest.fixture
def managed(lakeweir, unity):
    return lakeweir.with_env({"LAKEWEIR_CATALOG": f"unity+{unity.url}"})


@pytest.fixture(params=["MANAGED", "EXTERNAL"])
def kind(request):
    return request.param


@pytest.fixture
def ours(managed, kind, tmp_path):
    """lakeweir, set to make each kind of table."""
    return managed.with_env({"LAKEWEIR_WAREHOUSE": str(tmp_path / "lake")} if kind == "EXTERNAL" else {})


def agree(lakeweir, unity, table, want):
    assert_same_rows(lakeweir.scan(table), want)
    assert_same_rows(pa.Table.from_pylist(unity.read(str(table)), want.schema), want)


def test_the_kernel_reads_what_we_create_upsert_and_compact(ours, unity, schema, kind):
    table = Table(f"{schema}.t", "delta")
    ours.load(table, rows(range(1000), "old"), "--key", "id", "--property", "delta.checkpointInterval=3")
    assert unity.load(str(table))["metadata"]["table-type"] == kind
    ours.load(table, rows([998, 1000], "new"))
    want = pa.concat_tables([rows([*range(998), 999], "old"), rows([998, 1000], "new")])
    agree(ours, unity, table, want)
    assert ours.json("compact", table)["files_removed"] == 2
    agree(ours, unity, table, want)

    # The kernel's commit to a managed table is known only to the catalog, until ours follows it.
    unity.append(str(table), {"id": 1001, "v": "kernel"})
    assert len(unity.load(str(table)).get("commits") or []) == (kind == "MANAGED")
    agree(ours, unity, table, pa.concat_tables([want, rows([1001], "kernel")]))
    ours.run("tag", table, "before")
    ours.run("delete", table, "--where", "id > 1")
    ours.run("sql", f"UPDATE {table} SET v = 'set' WHERE id = 1")
    ours.run("compact", table)
    ours.run("vacuum", table, "--retain", "0s", "--force")
    agree(ours, unity, table, pa.concat_tables([rows([0], "old"), rows([1], "set")]))
    ours.run("restore", table, "--to", "before")
    agree(ours, unity, table, pa.concat_tables([want, rows([1001], "kernel")]))
    ours.run("verify", table, "--deep")
    assert not unity.load(str(table)).get("commits")


def test_the_catalog_follows_the_definition(ours, unity, schema):
    table = Table(f"{schema}.t", "delta")
    columns = "id long not null, v string, at timestamp, m map<string, list<struct<x: decimal(9,2)>>>"
    mapped = ["--property", "delta.columnMapping.mode=name", "--property", "delta.enableRowTracking=true"]
    ours.run("create", table, "--schema", columns, "--partition-by", "v", *mapped)
    ours.load(table, rows([1], "a").append_column("n", pa.array([7])), "--evolve")
    ours.run("alter", table, "--rename-column", "n=k", "--drop-column", "at", "--property", "owner.team=x")
    known = unity.load(str(table))["metadata"]
    assert [field["name"] for field in known["columns"]["fields"]] == ["id", "v", "m", "k"]
    assert known["partition-columns"] == ["v"] and known["properties"]["owner.team"] == "x"
    assert [(row["id"], row["v"], row["k"]) for row in unity.read(str(table))] == [(1, "a", 7)]
    ours.run("sql", f"CREATE OR REPLACE TABLE {schema}.u AS SELECT 1::BIGINT AS id")
    ours.run("sql", f"CREATE OR REPLACE TABLE {schema}.u AS SELECT id, v FROM {table}")
    agree(ours, unity, f"{schema}.u", rows([1], "a"))


def test_racing_writers_lose_nothing(ours, unity, schema):
    table = Table(f"{schema}.t", "delta")
    race(ours, table, 2, 10)
    agree(ours, unity, table, pa.Table.from_pylist(rows_of(range(2), 10)))
    assert len(ours.json_lines("history", table)) == 20


def test_tasks_without_a_catalog_make_a_table(ours, lakeweir, unity, schema, tmp_path):
    table, state = f"{schema}.t", tmp_path / "state"
    state.write_text(ours.run("txn", "begin", table, "--schema", "id long, v string").stdout)

    def task(n):
        message = lakeweir.run("txn", "write", state, "-", "--task", n, stdin=f"id,v\n{n},a\n").stdout
        (tmp_path / f"message{n}").write_text(message)
        return tmp_path / f"message{n}"

    with ThreadPoolExecutor(2) as pool:
        messages = list(pool.map(task, range(2)))
    for repeated in False, True:
        assert ours.json("txn", "commit", state, *messages)["already_committed"] == repeated
    agree(ours, unity, table, rows([0, 1], "a"))


def test_workers_and_python_reach_a_managed_table(managed, unity, schema, temporal, tmp_path):
    name, catalog = f"{schema}.t", f"unity+{unity.url}"
    flags = ["--temporal", temporal, "--temporal-queue", uuid.uuid4().hex]
    with managed.start("worker", *flags, "--catalog", catalog) as worker:
        try:
            for n in range(2):
                managed.load(Table(name, "delta"), rows([n], "a"), "--key", "id", *flags)
            assert managed.json("compact", name, *flags)["files_removed"] == 2
        finally:
            worker.terminate()
    script = f"import lakeweir; lakeweir.Table({name!r}, catalog={catalog!r}).load([{{'id': 1, 'v': 'b'}}])"
    env = {**os.environ, "LAKEWEIR_BIN": str(managed.binary), "PYTHONPATH": str(ROOT / "python")}
    subprocess.run([sys.executable, "-c", script], env=env, cwd=tmp_path, check=True)
    agree(managed, unity, name, pa.table({"id": [0, 1], "v": ["a", "b"]}))


def test_serve_and_follow_keep_tables_there(ours, unity, schema, mirror_of_one, tmp_path):
    server = Server(ours, tmp_path / "state", tmp_path / "log", "--namespace", schema)
    try:
        server.request("PUT", "/v1/tables/t", {"schema": "id long, v string", "key": ["id"]})
        for lsn, value in enumerate("abc", 1):
            events = [{"op": "upsert", "row": {"id": key, "v": value}} for key in (0, lsn)]
            server.request("POST", "/v1/tables/t/events", *events, {"op": "commit", "lsn": lsn})
            server.request("POST", "/v1/tables/t/flush")
    finally:
        assert server.stop() == 0
    agree(ours, unity, f"{schema}.t", pa.table({"id": [0, 1, 2, 3], "v": list("cabc")}))

    follow = [
        "follow",
        mirror_of_one.url,
        tmp_path / "root",
        "--tables",
        "t",
        "--namespace",
        schema,
        "--once",
    ]
    ours.run(*follow)
    mirror_of_one.sql("UPDATE t SET v = 'b'; INSERT INTO t VALUES (2, 'b')")
    ours.run(*follow)
    agree(ours, unity, f"{schema}.public_t", rows([1, 2], "b"))


@pytest.fixture
def table_format():
    return "delta"


@pytest.fixture
def mirror_of_one(mirror):
    mirror.sql("CREATE TABLE t (id bigint PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')")
    return mirror


def test_its_iceberg_tables_go_through_rest(managed, unity, schema):
    table = Table(f"{schema}.i", "iceberg-v2")
    managed.load(table, rows([1, 2], "old"), "--key", "id")
    managed.run("load", table, "-", stdin="id,v\n2,new\n")
    managed.run("compact", table)
    managed.load(Table(f"{schema}.d", "delta"), rows([1], "old"))
    theirs = load_catalog(
        "uc", type="rest", uri=f"{unity.url}/api/2.1/unity-catalog/iceberg", warehouse="main"
    )
    got = theirs.load_table(str(table).removeprefix("main.")).scan().to_arrow()
    assert_same_rows(got, pa.table({"id": [1, 2], "v": ["old", "new"]}))
    assert managed.json_lines("tables", schema) == [{"table": f"{schema}.d"}, {"table": str(table)}]
    for name in "id":
        managed.run("rename", f"{schema}.{name}", f"{schema}.{name}2")
        assert managed.scan(f"{schema}.{name}2").num_rows > 0
        managed.run("drop", f"{schema}.{name}2", "--purge")
    assert managed.json_lines("tables", schema) == []


def test_it_keeps_the_contract_of_catalogs(unity):
    """With LAKEWEIR_SLOW set, that includes a fault at each request."""
    skip = [] if os.environ.get("LAKEWEIR_SLOW") else ["-skip=AFault"]
    command = ["go", "test", "-count=1", "-v", "-timeout=5m", "./catalog", "-run=TestContract/unity", *skip]
    env = {**os.environ, "LAKEWEIR_TEST_UNITY": unity.url}
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert result.returncode == 0 and "--- PASS: TestContractRacing" in result.stdout, (
        result.stdout + result.stderr
    )
