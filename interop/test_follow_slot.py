"""How follow treats the server: its checks, its slot, and crashes on either side."""

import json
import random
import shutil
import subprocess
import time
import urllib.error
import urllib.request
import uuid
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest

from interop.harness import servers
from interop.harness.follow import client, wait_for
from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows

pytestmark = pytest.mark.parametrize("table_format", ["iceberg-v2"])
KEYED = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')"
PGBENCH = ["pgbench_branches", "pgbench_history", "pgbench_accounts", "pgbench_tellers"]


def test_nothing_is_lost_or_doubled_by_twenty_kills_under_pgbench(mirror):
    subprocess.run([client("pgbench"), "-i", "-q", "-s", "2", mirror.url], check=True, capture_output=True)
    mirror.sql("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
    mirrors = [mirror, replace(mirror, root=mirror.root.with_name("delta"), format="delta")]
    tables, chance = ",".join(PGBENCH), random.Random(1)
    load = [client("pgbench"), "-n", "-c", "2", "-R", "200", "-T", "3600", mirror.url]
    with subprocess.Popen(load, stdout=subprocess.DEVNULL) as pgbench:
        try:
            for target in mirrors:
                # Twenty kills: as the slot is made, while the large table is copied, and while streaming.
                interrupted_copies = 0
                signs = ["snapshot"] * 2 + ["copying table=public.pgbench_accounts"] * 3 + ["following"] * 15
                for kills, sign in enumerate(signs):
                    if kills == 10:
                        # On a busy machine no run may have lived long enough to finish the copies.
                        target.once(tables=tables)
                    with target.lakeweir.start(*target.command(tables), "--flush-every", "150ms") as process:
                        log = ""
                        while sign not in log and "following" not in log:
                            log += (line := process.stderr.readline())
                            assert line, log
                        time.sleep(chance.uniform(0, 0.8 if sign == "following" else 0.02))
                        assert process.poll() is None, process.stderr.read()
                        process.kill()
                        log += process.stderr.read()
                        interrupted_copies += log.count("msg=copying") > log.count("msg=copied")
                        assert kills < 10 or "msg=copying" not in log, log
                assert interrupted_copies > 0
            assert pgbench.poll() is None
        finally:
            pgbench.kill()
    wait_for(
        lambda: not mirror.value("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'")
    )
    for target in mirrors:
        assert [result["rows_copied"] for result in target.results(tables=tables).values()] == [0] * 4
        for name in PGBENCH:
            target.assert_equal(name)


def test_the_slot_advances_while_idle_but_never_past_an_unflushed_change(mirror):
    mirror.sql(KEYED, "CREATE TABLE other (v text); ALTER TABLE other ALTER v SET STORAGE EXTERNAL")
    with mirror.following("--flush-every", "1h"):
        history = mirror.lakeweir.json_lines("history", mirror.table())
        mirror.sql(
            "INSERT INTO other SELECT repeat('x', 1000000) FROM generate_series(1, 200)", "DROP TABLE other"
        )
        mirror.wait_for_confirmation()
        assert mirror.lakeweir.json_lines("history", mirror.table()) == history
        mirror.sql("INSERT INTO t VALUES (2, 'b')")
        changed = mirror.value("SELECT pg_current_wal_lsn()")
        end = mirror.value("SELECT pg_logical_emit_message(true, 'test', repeat('x', 20000000))")
        wait_for(lambda: mirror.value(f"SELECT bool_or(write_lsn >= '{end}') FROM pg_stat_replication"))
        assert mirror.slot(f"confirmed_flush_lsn < '{changed}'")
    mirror.assert_equal()


def get(url):
    """Returns the status, and the body's lines as JSON."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return answer.status, [json.loads(line) for line in answer]
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.status, [json.load(refusal)]


def use_tls(server):
    """Gives the server a certificate of its own, and returns the URL that insists on it."""
    with psycopg.connect(server.url()) as connection:
        folder = Path(connection.execute("SHOW data_directory").fetchone()[0])
    key, certificate = folder / "server.key", folder / "server.crt"
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=test"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(request, check=True, capture_output=True)
    key.chmod(0o600)
    shutil.chown(key, folder.owner())
    server.execute("ALTER SYSTEM SET ssl = on")
    server.restart()
    return server.url().replace("sslmode=disable", f"sslmode=verify-full&sslrootcert={certificate}")


def test_reads_see_unflushed_changes_across_restarts_of_a_server_with_tls(mirror):
    address = f"127.0.0.1:{servers.free_ports(1)[0]}"

    def read():
        now = mirror.value("SELECT pg_current_wal_lsn() - '0/0'")
        _, rows = get(f"http://{address}/v1/tables/public.t/rows?min_lsn={now}")
        return sorted(row["id"] for row in rows)

    with servers.postgres() as server:
        mirror = replace(mirror, url=use_tls(server))
        mirror.sql(KEYED, "CREATE ROLE app SUPERUSER LOGIN")
        follower = replace(mirror, url=mirror.url.replace("postgres@", "app@"))
        with follower.following("--flush-every", "1h", "--listen", address):
            mirror.sql("INSERT INTO t VALUES (2, 'b')")
            assert read() == [1, 2]
            assert "another lakeweir" in mirror.refuses()
            # Too many connections is a passing fault, and lasts here until it has been seen.
            mirror.sql("GRANT ALL ON t TO app; ALTER ROLE app NOSUPERUSER REPLICATION CONNECTION LIMIT 0")
            server.restart()
            wait_for(lambda: get(f"http://{address}/healthz")[0] == 503)
            mirror.sql("INSERT INTO t VALUES (3, 'c')", "ALTER ROLE app CONNECTION LIMIT -1")
            wait_for(lambda: get(f"http://{address}/healthz")[0] == 200)
            assert read() == [1, 2, 3]
            assert read_peer(mirror.table()).num_rows == 1
        mirror.assert_equal()


def test_a_mirror_in_a_bucket_outlives_its_state_folder(mirror, s3, tmp_path):
    mirror.sql(KEYED, "INSERT INTO t VALUES (2, 'b'), (3, 'c')")
    for table_format in ("iceberg-v2", "delta"):
        root = f"s3://{s3.bucket}/{uuid.uuid4().hex}"
        target = replace(mirror, lakeweir=mirror.lakeweir.with_env(s3.env), root=root, format=table_format)
        target.once("--state-dir", tmp_path / table_format)
        for state in (table_format, f"{table_format}-elsewhere"):
            mirror.sql("UPDATE t SET v = v || '+' WHERE id < 3")
            assert target.once("--state-dir", tmp_path / state)["changes"] == 2
            assert_same_rows(read_peer(target.table(), s3), mirror.sql("SELECT * FROM t"))


def test_a_table_is_left_behind_only_when_asked_and_is_copied_when_it_returns(mirror):
    mirror.sql(KEYED, "CREATE TABLE u (v int); ALTER TABLE u REPLICA IDENTITY FULL; INSERT INTO u VALUES (1)")
    for tables, copied in [("t", 1), ("t,u", 3), ("t,u", 0), ("t", 0), ("t,u", 6), ("t,u", 0)]:
        mirror.sql("INSERT INTO u VALUES (2)")
        flags = ["--exclude-tables", "u"] if (tables, copied) == ("t", 0) else []
        if flags:
            assert "--exclude-tables 'public.u'" in mirror.refuses()
        assert mirror.once(*flags, tables=tables)["rows_copied"] == copied
    mirror.assert_equal("u")


def test_every_fault_is_named_before_anything_changes(mirror):
    user = f"user_{mirror.value('SELECT current_database()')}"
    mirror.sql(
        KEYED,
        "CREATE TABLE bare (v int); CREATE VIEW shown AS SELECT 1",
        "CREATE UNLOGGED TABLE fast (id int PRIMARY KEY)",
        "CREATE TABLE late (id int PRIMARY KEY DEFERRABLE)",
        "CREATE TABLE split (v int) PARTITION BY HASH (v)",
        f"CREATE ROLE {user} LOGIN; ALTER TABLE t ENABLE ROW LEVEL SECURITY",
    )
    limited = replace(mirror, url=mirror.url.replace("postgres@", f"{user}:hunter2@"))
    message = limited.refuses(tables="t,bare,shown,fast,late,split,absent")
    for remedy in [
        f"ALTER ROLE {user} REPLICATION",
        "GRANT CREATE ON DATABASE",
        "only the owner of public.t",
        "BYPASSRLS",
        "ALTER TABLE public.bare REPLICA IDENTITY FULL",
        "public.late has no replica identity",
        "public.split is partitioned and has no primary key",
        "public.shown is not a table",
        "ALTER TABLE public.fast SET LOGGED",
        "no table public.absent",
    ]:
        assert remedy in message
    assert "hunter2" not in message
    assert 'no column "nothing"' in mirror.refuses("--partition-by", "nothing")
    assert not mirror.value("SELECT count(*) FROM pg_publication")
    assert not mirror.root.exists()


def test_the_privileges_that_are_asked_for_are_enough(mirror):
    database = mirror.value("SELECT current_database()")
    user = f"owner_{database}"
    mirror.sql(
        KEYED,
        f"CREATE ROLE {user} LOGIN REPLICATION; GRANT CREATE ON DATABASE {database} TO {user}",
        f"ALTER TABLE t OWNER TO {user}; ALTER ROLE {user} SET statement_timeout = '1s'",
    )
    limited = replace(mirror, url=mirror.url.replace("postgres@", f"{user}@"))
    for change in ["SELECT", "INSERT INTO t VALUES (2)", "ALTER TABLE t ADD n int DEFAULT 1"]:
        mirror.sql(change)
        limited.once()
        mirror.assert_equal()
    limited.lakeweir.run("unfollow", limited.url, limited.root)


def test_a_server_that_cannot_decode_says_so(mirror):
    with servers.postgres(wal_level="replica") as server:
        assert "SET wal_level = logical" in replace(mirror, url=server.url()).refuses()


def test_slots_run_out_and_are_invalidated(mirror):
    with servers.postgres(max_replication_slots="1", max_slot_wal_keep_size="0") as server:
        mirror = replace(mirror, url=server.url())
        mirror.sql(KEYED)
        mirror.once()
        assert "max_replication_slots" in replace(mirror, root=mirror.root.with_name("second")).refuses()
        mirror.sql(*["UPDATE t SET v = v || 'a'", "SELECT pg_switch_wal()", "CHECKPOINT"] * 3)
        assert "has invalidated" in mirror.refuses()
        mirror.once("--copy-again")
        mirror.assert_equal()


def test_a_table_that_loses_its_key_is_no_longer_published(mirror):
    mirror.sql(KEYED)
    mirror.once()
    mirror.sql("ALTER TABLE t DROP CONSTRAINT t_pkey")
    assert "no replica identity" in mirror.refuses()
    mirror.sql("UPDATE t SET v = 'works'", "ALTER TABLE t ADD PRIMARY KEY (id)")
    mirror.once()
    mirror.assert_equal()


def test_a_lost_position_says_how_to_copy_again(mirror, postgres):
    def recovers(mirror, cause):
        mirror.sql("INSERT INTO t SELECT max(id) + 1 FROM t")
        message = mirror.refuses()
        assert cause in message and "--copy-again" in message
        mirror.once("--copy-again")
        mirror.sql("UPDATE t SET v = v || '!'")
        mirror.once()
        mirror.assert_equal()

    mirror.sql(KEYED)
    mirror.once()
    mirror.slot("pg_drop_replication_slot(slot_name)")
    recovers(mirror, "is gone")

    backup = replace(mirror, root=shutil.copytree(mirror.root, mirror.root.with_name("backup")))
    mirror.sql("DELETE FROM t WHERE id = 2")
    mirror.once()
    shutil.rmtree(mirror.root)
    backup.root.rename(mirror.root)
    recovers(mirror, "restored")

    name = f"other_{mirror.value('SELECT current_database()')}"
    postgres.execute(f"CREATE DATABASE {name}")
    other = replace(mirror, url=postgres.url(name))
    other.sql(KEYED)
    recovers(other, "another server or database")

    other.lakeweir.run("unfollow", other.url, other.root)
    assert not other.value("SELECT count(*) FROM pg_publication")
    assert not other.slot("count(*)")
    other.assert_equal()


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_text_arrives_as_utf8_or_not_at_all(mirror, postgres, encoding, tmp_path):
    name = f"{encoding.lower()}_{mirror.value('SELECT current_database()')}"
    postgres.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
    mirror, rejects = replace(mirror, url=postgres.url(name)), tmp_path / "rejects.jsonl"
    mirror.sql(KEYED)
    for key in (2, 3):
        mirror.sql(f"INSERT INTO t VALUES ({key}, convert_from('\\xe9', '{encoding}'))")
        assert mirror.once("--rejects", rejects)["rows_rejected"] == (encoding == "SQL_ASCII")
    assert sorted(read_peer(mirror.table())["v"].to_pylist()) == ["a"] + ["é"] * 2 * (encoding == "LATIN1")
    mirror.lakeweir.run("unfollow", mirror.url, mirror.root)
