"""Following a whole database: its schemas, an administrator's publication, a catalog, and the metrics."""

import os
import re
import subprocess
import urllib.request
import uuid
from dataclasses import replace

import pytest
from pyiceberg.catalog import load_catalog

from interop.harness import servers
from interop.harness.follow import client, wait_for
from interop.harness.pooler import pooler
from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows
from interop.install import ROOT

both_formats = pytest.mark.parametrize("table_format", ["iceberg-v2", "delta"])
one_format = pytest.mark.parametrize("table_format", ["iceberg-v2"])
PUBLIC = "--schemas", "public"


def keyed(*names):
    return [f"CREATE TABLE {n} (id int PRIMARY KEY, v text); INSERT INTO {n} VALUES (1, 'a')" for n in names]


def copied(results):
    return sorted(name for name, result in results.items() if result["rows_copied"])


@one_format
def test_the_tables_of_a_schema_come_and_go_while_the_others_are_followed(mirror):
    mirror.sql(
        *keyed("t", "dropped", "secret"),
        "CREATE TABLE bare (id int); INSERT INTO bare VALUES (1); CREATE VIEW shown AS SELECT 1",
        "CREATE TABLE split (id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE leaf PARTITION OF split DEFAULT",
    )
    flags = *PUBLIC, "--exclude-tables", "secret"
    assert 'no schema "pubic"' in mirror.refuses("--schemas", "pubic", tables="")
    assert "no table public.secrets" in mirror.refuses(*PUBLIC, "--exclude-tables", "secrets", tables="")
    refusal = mirror.refuses(*flags, tables="")
    assert "public.bare is left out, and has no mirror" in refusal
    assert "no replica identity" in refusal
    assert "--exclude-tables" in refusal
    assert mirror.ids("t") == [1]
    results = mirror.results(*PUBLIC, "--exclude-tables", "secret,bare")
    assert list(results) == ["public.dropped", "public.split", "public.t"]
    with mirror.following(*flags, "--flush-every", "50ms", tables=""):
        mirror.sql(
            "UPDATE bare SET id = 2; DROP TABLE dropped; ALTER TABLE split RENAME TO renamed",
            *keyed("new"),
            "ALTER TABLE bare ADD PRIMARY KEY (id); INSERT INTO renamed VALUES (3); INSERT INTO t VALUES (2)",
        )
        want = {"t": [1, 2], "new": [1], "bare": [2], "renamed": [3], "dropped": [1]}
        wait_for(lambda: {name: mirror.ids(name) for name in want} == want)
        mirror.sql("ALTER TABLE new DROP CONSTRAINT new_pkey")
        wait_for(lambda: mirror.published() == ["bare", "renamed", "t"])
    mirror.sql("UPDATE new SET id = 5; ALTER TABLE new ADD PRIMARY KEY (id)")
    assert copied(mirror.results(*flags)) == ["public.new"]
    mirror.assert_equal("new")
    assert "may not read" in mirror.as_role("REPLICATION").refuses(*flags, tables="")
    assert copied(mirror.results(*flags)) == []
    mirror.lakeweir.run("unfollow", mirror.url, mirror.root)
    mirror.lakeweir.run("delete", mirror.table("dropped"), "--where", "id = 1")


@one_format
def test_a_single_run_fails_while_a_mirror_falls_behind_its_table(mirror):
    mirror.sql(*keyed("t", "u"))
    mirror.results(*PUBLIC)
    mirror.sql("ALTER TABLE u DROP CONSTRAINT u_pkey", "INSERT INTO u VALUES (2); INSERT INTO t VALUES (2)")
    for _ in range(2):
        assert "public.u is left out, and its mirror falls behind" in mirror.refuses(*PUBLIC, tables="")
    assert (mirror.ids("t"), mirror.ids("u")) == ([1, 2], [1])
    mirror.results(*PUBLIC, "--exclude-tables", "u")
    mirror.sql("ALTER TABLE u ADD PRIMARY KEY (id)")
    mirror.results(*PUBLIC)
    assert mirror.ids("u") == [1, 2]


@both_formats
def test_the_others_go_on_while_one_is_copied_and_no_kill_loses_a_change(mirror):
    mirror.sql(*keyed("t", "u"), "INSERT INTO t SELECT i, i FROM generate_series(2, 500) i")
    mirror.results(*PUBLIC)
    with pooler(mirror.url) as pool:
        pooled, flags = replace(mirror, url=pool.url), (*PUBLIC, "--flush-every", "50ms")
        pool.flowing.clear()
        # Only the stream shows this: the catalog has nothing to say of it afterwards.
        mirror.sql(
            "ALTER TABLE t RENAME v TO w; UPDATE t SET w = 'b' WHERE id = 1; ALTER TABLE t RENAME w TO v"
        )
        with mirror.lakeweir.start(*pooled.command(""), *flags) as process:
            assert pool.held.acquire(timeout=60)
            mirror.sql("INSERT INTO u VALUES (2); DELETE FROM t WHERE id = 2")
            wait_for(lambda: mirror.ids("u") == [1, 2])
            process.kill()
        with pooled.following(*flags, tables=""):
            assert pool.held.acquire(timeout=60)
            mirror.sql("INSERT INTO u VALUES (3); DELETE FROM t WHERE id > 3")
            wait_for(lambda: mirror.ids("u") == [1, 2, 3])
            pool.flowing.set()
            wait_for(lambda: mirror.ids() == [1, 3])
    mirror.assert_equal()
    mirror.assert_equal("u")


@one_format
def test_a_role_that_can_only_replicate_and_select_follows_a_publication(mirror):
    mirror.sql(
        *keyed("t", "u", "unpublished"),
        """INSERT INTO t VALUES (20); CREATE PUBLICATION "The lake's" FOR TABLE t WHERE (id < 10), u (id)""",
        "CREATE PUBLICATION inserts FOR TABLE t WITH (publish = 'insert')",
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC",
    )
    limited, given = mirror.as_role("REPLICATION"), ("--publication", '"The lake\'s"')
    assert "has no publication" in limited.refuses("--publication", "absent")
    assert "leaves some kinds of change out" in limited.refuses("--publication", "inserts")
    assert "ADD TABLE public.unpublished" in limited.refuses(*given, tables="unpublished")
    assert copied(limited.results(*given)) == ["public.t", "public.u"]
    mirror.sql("""INSERT INTO t VALUES (2), (30); ALTER PUBLICATION "The lake's" ADD TABLE unpublished""")
    assert copied(limited.results(*given)) == ["public.unpublished"]
    assert mirror.ids() == [1, 2]
    mirror.assert_equal("u", "id")
    assert "is followed with --publication" in mirror.refuses()

    # The publication goes on sending a table that we have given up, so only our own record shows the gap.
    mirror.sql("INSERT INTO u VALUES (2)")
    limited.results(*given, "--exclude-tables", "u")
    assert copied(limited.results(*given)) == ["public.u"]
    options = """ALTER PUBLICATION "The lake's" SET (publish = '{}')""".format
    mirror.sql(options("insert"), "DELETE FROM t WHERE id = 2", options("insert, update, delete, truncate"))
    limited.results(*given)
    assert mirror.ids() == [1]
    limited.lakeweir.run("unfollow", limited.url, limited.root)
    assert (mirror.slot("count(*)"), mirror.value("SELECT count(*) FROM pg_publication")) == (0, 2)


@one_format
def test_a_publication_of_all_tables_brings_partitions_as_it_sends_them(mirror):
    mirror.sql(
        *keyed("t"),
        "CREATE TABLE split (id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE leaf PARTITION OF split DEFAULT",
        "INSERT INTO split VALUES (1); CREATE PUBLICATION everything FOR ALL TABLES",
    )
    given = "--publication", "everything"
    assert "publish_via_partition_root" in mirror.refuses(*given, tables="split")
    assert copied(mirror.results(*given)) == ["public.leaf", "public.t"]
    mirror.sql(
        "ALTER TABLE t SET UNLOGGED",
        "INSERT INTO t VALUES (2)",
        "ALTER TABLE t SET LOGGED",
        "INSERT INTO split VALUES (2)",
    )
    assert copied(mirror.results(*given)) == ["public.t"]
    assert mirror.ids() == mirror.ids("leaf") == [1, 2]
    mirror.sql("ALTER PUBLICATION everything SET (publish_via_partition_root = true)")
    mirror.results(*given)
    mirror.assert_equal("split")


@both_formats
def test_an_excluded_column_is_in_no_file_and_no_message(mirror, tmp_path):
    rejects = tmp_path / "rejects.jsonl"
    mirror.sql(
        "CREATE TABLE t (id int, ssn text, due date); ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t VALUES (1, 'SECRET', NULL), (1, 'SECRET 2', NULL), (2, 'SECRET', 'infinity')",
        *keyed("u"),
    )
    assert 'no column "snn"' in mirror.refuses(*PUBLIC, "--exclude-columns", "t=snn", tables="")
    assert 'no table has a column "snn"' in mirror.refuses("--exclude-columns", "snn")
    assert "not among the tables" in mirror.refuses(*PUBLIC, "--exclude-columns", "tt=ssn", tables="")
    assert "part of the key" in mirror.refuses("--exclude-columns", "u=id", tables="u")
    said = mirror.refuses("--exclude-columns", "t=ssn")
    for change, flags in [
        ("SELECT", ["--exclude-columns", "t=ssn"]),
        ("DELETE FROM t WHERE ssn = 'SECRET 2'; INSERT INTO t VALUES (3, 'SECRET', 'infinity')", []),
        (
            "ALTER TABLE t RENAME ssn TO number; INSERT INTO t VALUES (4, 'SECRET')",
            ["--exclude-columns", "t=ssn"],
        ),
        ("SELECT", ["--copy-again"]),
        ("ALTER TABLE t RENAME TO people", []),
    ]:
        mirror.sql(change)
        said += mirror.lakeweir.run(
            *mirror.command(""), *PUBLIC, "--once", "--rejects", rejects, *flags
        ).stderr
    for name in ("t", "people"):
        assert_same_rows(read_peer(mirror.table(name)), [{"id": 1, "due": None}, {"id": 4, "due": None}])
    assert "infinity" in rejects.read_text() and "SECRET" not in said
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]
    assert copied(mirror.results(*PUBLIC, "--exclude-columns", "u=v", "--rejects", rejects)) == ["public.u"]
    mirror.assert_equal("u", "id")


@one_format
def test_a_misspelt_exclusion_is_refused_in_any_run_and_a_dropped_table_is_not(mirror):
    mirror.sql(*keyed("t", "followed"))
    mirror.results(*PUBLIC)
    mirror.sql(*keyed("secrets"), "DROP TABLE followed")
    assert "no table public.secret to" in mirror.refuses(*PUBLIC, "--exclude-tables", "secret", tables="")
    for change in ("SELECT", "DROP TABLE secrets"):
        mirror.sql(change)
        assert list(mirror.results(*PUBLIC, "--exclude-tables", "secrets,followed")) == ["public.t"]


@one_format
def test_mirrors_go_to_a_namespace_and_those_in_the_folder_stay(mirror, tmp_path):
    uri = f"sqlite:///{tmp_path}/catalog.db"
    lakeweir, into = mirror.lakeweir, ("--catalog", uri, "--namespace", "shop")

    def rows(name):
        return load_catalog("default", type="sql", uri=uri).load_table(name).scan().to_arrow()

    mirror.sql(*keyed("t"))
    assert "--namespace" in lakeweir.run(*mirror.command(), "--catalog", uri, status=2).stderr
    assert "only Iceberg" in lakeweir.run(*replace(mirror, format="delta").command(), *into, status=2).stderr
    replace(mirror, lakeweir=lakeweir.with_env({"LAKEWEIR_CATALOG": uri})).once()
    mirror.sql(*keyed("u"), "INSERT INTO t VALUES (2)")
    assert copied(mirror.results(*PUBLIC, *into)) == ["public.u"]
    mirror.assert_equal()
    assert_same_rows(rows("shop.public_u"), mirror.sql("SELECT * FROM u"))
    assert "is followed with --namespace shop" in mirror.refuses(*PUBLIC, tables="")
    assert "--namespace shop" in lakeweir.run("unfollow", mirror.url, mirror.root, status=1).stderr
    lakeweir.run("unfollow", mirror.url, mirror.root, *into)
    lakeweir.run("delete", "shop.public_u", "--catalog", uri, "--where", "id = 1")

    without_root = "--catalog", uri, "--namespace", "other"
    for change, rows_copied in [("SELECT", 1), ("UPDATE u SET v = 'b'", 0)]:
        mirror.sql(change)
        result = lakeweir.json("follow", mirror.url, "--tables", "u", "--once", *without_root)
        assert result["rows_copied"] == rows_copied
    assert_same_rows(rows("other.public_u"), mirror.sql("SELECT * FROM u"))
    lakeweir.run("unfollow", mirror.url, *without_root)
    assert not mirror.slot("count(*)")


@one_format
def test_mirrors_go_to_a_rest_catalog_with_their_files_in_a_bucket(mirror, s3):
    bucket = f"tables-{uuid.uuid4().hex[:8]}"
    s3.create_table_bucket(bucket)
    env = {**s3.env, "LAKEWEIR_CATALOG": s3.catalog, "LAKEWEIR_CATALOG_PREFIX": bucket}
    mirror, flags = replace(mirror, lakeweir=mirror.lakeweir.with_env(env)), (*PUBLIC, "--namespace", "shop")
    mirror.sql(*keyed("t", "u", "w"))
    assert "give a folder" in mirror.lakeweir.refuses("follow", mirror.url, *flags)
    assert len(copied(mirror.results(*flags))) == 3
    mirror.sql(
        "ALTER TABLE t ADD n int DEFAULT 5; INSERT INTO t VALUES (2); ALTER TABLE u ALTER id TYPE bigint"
    )
    assert copied(mirror.results(*flags)) == ["public.u"]
    catalog = load_catalog("rest", type="rest", uri=s3.catalog, prefix=bucket, **s3.iceberg_properties)
    for name in ("t", "u", "w"):
        rows = catalog.load_table(f"shop.public_{name}").scan().to_arrow()
        assert_same_rows(rows, mirror.sql(f"SELECT * FROM {name}"))


@one_format
def test_the_metrics_show_a_source_that_is_down_and_a_table_that_is_left_out(mirror):
    address = f"127.0.0.1:{servers.free_ports(1)[0]}"

    def metric(name, table=""):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://{address}/metrics"
        ) as answer:
            labels = f'{{table="public.{table}"}}' if table else ""
            return float(
                re.search(rf"^lakeweir_{name}{re.escape(labels)} (.*)", answer.read().decode(), re.M)[1]
            )

    with servers.postgres() as server:
        mirror = replace(mirror, url=server.url())
        mirror.sql(*keyed("t"), "CREATE TABLE bare (id int)")
        with mirror.following(*PUBLIC, "--listen", address, tables=""):
            wait_for(lambda: metric("lag_seconds", "t") == 0)
            assert (metric("failing", "t"), metric("failing", "bare")) == (0, 1)
            server.stop()
            wait_for(lambda: metric("failing", "t") == 1 and metric("lag_seconds", "t") > 1)
            server.start()
            wait_for(lambda: metric("failing", "t") == 0 and metric("lag_seconds", "t") == 0)
            # A change that is not flushed holds the slot, and all that follows it.
            mirror.sql(
                "INSERT INTO t VALUES (2)",
                "SELECT pg_logical_emit_message(true, 'test', repeat('x', 3000000))",
            )
            wait_for(lambda: metric("source_held_bytes") > 3_000_000)


@one_format
def test_the_guide_runs_and_prints_what_it_shows(mirror, tmp_path):
    """Its blocks need a server, so the test of the other pages leaves them alone."""
    text = (ROOT / "docs/guides/mirror-a-database.md").read_text().replace("\\\n", "")
    (tmp_path / "lakeweir").symlink_to(mirror.lakeweir.binary)
    env = {**os.environ, "ADMIN": mirror.url, "SHOP": mirror.url.replace("postgres@", "lake@")}
    env["PATH"] = f"{tmp_path}:{client('psql').parent}:{env['PATH']}"
    steps = "".join(re.findall(r"```shell-session(\n.*?)\n```", text, re.S)).split("\n$ ")[1:]
    assert steps
    for step in steps:
        line, _, shown = step.partition("\n")
        done = subprocess.run(line, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert not shown or done.stdout.strip() == shown
