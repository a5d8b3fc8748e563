"""What follow makes of a source's changes and values, as other engines read it."""

import json
import math
from decimal import Decimal

import psycopg
import pytest

from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows

both_formats = pytest.mark.parametrize("table_format", ["iceberg-v2", "delta"])
one_format = pytest.mark.parametrize("table_format", ["iceberg-v2"])
LARGE = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 3200))"


@both_formats
@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_large_values_survive_updates_that_leave_them_alone(mirror, identity):
    mirror.sql(
        f"CREATE TABLE t (id int PRIMARY KEY, n int, body text); ALTER TABLE t REPLICA IDENTITY {identity}",
        f"INSERT INTO t VALUES (1, 0, {LARGE}), (2, 0, {LARGE})",
    )
    mirror.once()
    mirror.sql(
        f"INSERT INTO t VALUES (3, 0, {LARGE}); UPDATE t SET n = 1", "UPDATE t SET id = 20 WHERE id = 2"
    )
    mirror.once()
    mirror.assert_equal()
    mirror.sql("UPDATE t SET n = 2")
    assert mirror.once()["rows_copied"] == 0
    mirror.assert_equal()


def test_key_changes_and_truncation_appear_whole(mirror):
    mirror.sql("CREATE TABLE t (id int PRIMARY KEY, v text)", "INSERT INTO t VALUES (5, 'a'), (6, 'b')")
    mirror.once()
    mirror.sql("UPDATE t SET id = 50 WHERE id = 5; UPDATE t SET id = 5 WHERE id = 6")
    mirror.once()
    assert_same_rows(read_peer(mirror.table()), [{"id": 50, "v": "a"}, {"id": 5, "v": "b"}])
    versions = len(mirror.lakeweir.json_lines("history", mirror.table()))
    mirror.sql("INSERT INTO t VALUES (4, 'c'); TRUNCATE t; INSERT INTO t VALUES (9, 'd')")
    assert mirror.once()["rows_copied"] == 0
    assert_same_rows(read_peer(mirror.table()), [{"id": 9, "v": "d"}])
    assert len(mirror.lakeweir.json_lines("history", mirror.table())) == versions + 1


@both_formats
def test_a_table_without_a_key_keeps_its_equal_rows(mirror):
    mirror.sql(
        "CREATE TABLE t (a int, b text[]); ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t VALUES (1, '{x}'), (1, '{x}'), (1, '{x}'), (2, NULL)",
    )
    mirror.once()
    mirror.sql("DELETE FROM t WHERE ctid = '(0,1)'; UPDATE t SET a = 3 WHERE a = 2; INSERT INTO t VALUES (4)")
    mirror.once()
    mirror.assert_equal()


@both_formats
def test_open_transactions_interleave_and_roll_back(mirror):
    mirror.sql("CREATE TABLE t (id int PRIMARY KEY, v numeric(9, 2))")
    rows = "INSERT INTO t SELECT i, {} FROM generate_series({}, {}) i".format
    with mirror.following(), psycopg.connect(mirror.url) as kept, psycopg.connect(mirror.url) as aborted:
        kept.execute(rows(1, 1, 5000))
        aborted.execute(rows("'NaN'", 100_001, 105_000))
        kept.execute("SAVEPOINT a; " + rows("'NaN'", 5001, 9000) + "; SAVEPOINT b; DELETE FROM t; RELEASE b")
        mirror.sql(rows(2, -10, -1))
        kept.execute(f"ROLLBACK TO a; {rows(3, 7001, 30_000)}; DELETE FROM t WHERE id % 7 = 0")
        aborted.rollback()
        kept.commit()
    assert mirror.once()["rows_copied"] == 0
    mirror.assert_equal()
    assert mirror.value(
        f"SELECT stream_txns FROM pg_stat_replication_slots WHERE slot_name = '{mirror.slot('slot_name')}'"
    )


# A type, a literal, and the value if it is not what psycopg reads.
SAME = object()
VALUES = [
    ("boolean", "true", SAME),
    ("smallint", "-32768", SAME),
    ("bigint", "-9223372036854775808", SAME),
    ("real", "0.5", SAME),
    ("float8", "0.1234567890123456789", SAME),
    ("float8", "-0", SAME),
    ("float8", "NaN", math.nan),
    ("float8", "-Infinity", -math.inf),
    ("float8", "Infinity", math.inf),
    ("numeric(15, 2)", "-1234567890123.05", SAME),
    ("numeric(38, 9)", "-99999999999999999999999999999.999999999", SAME),
    ("numeric(12, 10)", "0.0000000012", SAME),
    ("numeric(20)", "10000000000000000", SAME),
    ("numeric", "1.50", "1.50"),
    ("numeric", "NaN", "NaN"),
    ("numeric", "-Infinity", "-Infinity"),
    ("numeric(50, 1)", "2", "2.0"),
    ("date", "0001-02-03", SAME),
    ("timestamp", "1969-12-31 23:59:59.00012", SAME),
    ("timestamptz", "2024-02-29 12:00:00.5+05:30", SAME),
    ("time", "24:00", "24:00:00"),
    ("interval", "1 month -2 days 3 seconds", "1 mon -2 days +00:00:03"),
    ("text", "é\t\\N\n", SAME),
    ("text", "", SAME),
    ("char(4)", "ab", "ab  "),
    ("bytea", "\\x00ff5c", SAME),
    ("json", '{"a":  1}', '{"a":  1}'),
    ("jsonb", '{"a":  1}', '{"a": 1}'),
    ("inet", "10.1.2.3", "10.1.2.3"),
    ("int4range", "[1,3]", "[1,4)"),
    ("mood", "calm", "calm"),
    ("price", "7.5", Decimal("7.50")),
    ("pair", "(,)", "(,)"),
    ("int[]", "{1,NULL,-3}", SAME),
    ("int[]", "{}", SAME),
    ("text[]", '{"a,b","NULL",NULL,"","q\\"\\\\"}', SAME),
    ("bigint[][]", "{{1,2},{3,NULL}}", SAME),
    ("timestamptz[]", '{"2020-01-01 00:00+01"}', SAME),
    ("bytea[]", '{"\\\\x01"}', SAME),
    ("mood[]", "{calm}", ["calm"]),
    ("price[]", "{1}", [Decimal(1)]),
    ("box[]", "{(1,1),(0,0);(2,2),(1,1)}", ["(1,1),(0,0)", "(2,2),(1,1)"]),
]


def test_copy_and_stream_give_the_same_values_whatever_the_settings(mirror):
    columns = ", ".join(f"c{i} {kind}" for i, (kind, _, _) in enumerate(VALUES))
    literals = ", ".join(f"'{text}'" for _, text, _ in VALUES)
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    odd = [
        "DateStyle = German",
        "TimeZone = 'Asia/Kolkata'",
        "extra_float_digits = -9",
        "bytea_output = escape",
    ]
    odd += ["IntervalStyle = iso_8601", "client_encoding = LATIN1"]
    mirror.sql(
        "CREATE TYPE mood AS ENUM ('calm')",
        "CREATE DOMAIN price AS numeric(6, 2); CREATE TYPE pair AS (a int, b int)",
        f"CREATE TABLE t (id int PRIMARY KEY, u uuid, {columns})",
        f"INSERT INTO t VALUES (1, '{uuid}', {literals}); INSERT INTO t VALUES (2)",
        *(f"ALTER DATABASE {mirror.value('SELECT current_database()')} SET {setting}" for setting in odd),
    )
    mirror.once()
    mirror.sql(f"INSERT INTO t VALUES (3, '{uuid}', {literals}); INSERT INTO t VALUES (4)")
    assert mirror.once()["rows_copied"] == 0
    same = ", ".join(f"c{i}" for i, (_, _, value) in enumerate(VALUES) if value is SAME)
    settings = "SET TimeZone = UTC; SET bytea_output = hex"
    want = mirror.sql(settings, f"SELECT id, u{'::text' * mirror.table().is_delta}, {same} FROM t")
    for row in want:
        row |= {f"c{i}": v if row["u"] else None for i, (_, _, v) in enumerate(VALUES) if v is not SAME}
    assert_same_rows(read_peer(mirror.table()), want)


@one_format
@pytest.mark.parametrize(
    ("kind", "value"),
    [("numeric(9, 2)", "NaN"), ("timestamp", "infinity"), ("date", "-infinity"), ("int[]", "{{1},{2}}")],
)
def test_a_value_that_does_not_fit_stops_both_paths_alike(mirror, kind, value):
    mirror.sql(f"CREATE TABLE t (id int PRIMARY KEY, v {kind})", "INSERT INTO t VALUES (1)")
    mirror.once()
    mirror.sql(f"INSERT INTO t VALUES (7, '{value}')")
    streamed, copied = mirror.refuses().splitlines()[-1], mirror.refuses("--copy-again").splitlines()[-1]
    assert f'public.t, key id=7, column "v": "{value}" does not fit' in streamed
    assert streamed == copied
    assert_same_rows(read_peer(mirror.table()), [{"id": 1, "v": None}])
    mirror.once("--text-columns", "t=v")
    mirror.assert_equal(columns="id, v::text")


@both_formats
def test_rejected_rows_are_reported_and_leave_no_old_version(mirror, tmp_path):
    rejects = tmp_path / "rejects.jsonl"
    mirror.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v numeric(9, 2), body text)",
        f"INSERT INTO t VALUES (1, 1, 'a'), (2, 'NaN', {LARGE}), (3, 3, 'c')",
    )
    assert mirror.once("--rejects", rejects)["rows_rejected"] == 1
    mirror.sql("UPDATE t SET v = 'NaN' WHERE id = 3; INSERT INTO t VALUES (4, 'NaN'), (5, 5)")
    assert "--max-rejects" in mirror.refuses("--rejects", rejects, "--max-rejects", 1)
    assert mirror.once("--rejects", rejects)["rows_rejected"] == 2
    assert sorted(read_peer(mirror.table())["id"].to_pylist()) == [1, 5]
    reports = [json.loads(line) for line in rejects.read_text().splitlines()]
    assert {(r["file"], r["column"]) for r in reports} == {("public.t", "v")}
    assert sorted(json.loads(r["raw"])["id"] for r in reports) == ["2", "3", "4"]
    mirror.sql("UPDATE t SET v = 0")
    mirror.once("--rejects", rejects)
    mirror.assert_equal()


@pytest.mark.parametrize("table_format", ["delta"])
def test_an_empty_partition_value_is_not_turned_into_null(mirror, tmp_path):
    mirror.sql("CREATE TABLE t (id int PRIMARY KEY, p text)", "INSERT INTO t VALUES (1, 'a'), (2, '')")
    assert 'key id=2, column "p"' in mirror.refuses("--partition-by", "p")
    assert mirror.once("--partition-by", "p", "--rejects", tmp_path / "bad")["rows_rejected"] == 1
    mirror.sql("INSERT INTO t VALUES (3, ''), (4, NULL); DELETE FROM t WHERE id = 1")
    assert mirror.once("--rejects", tmp_path / "bad")["rows_rejected"] == 1
    assert_same_rows(read_peer(mirror.table()), [{"id": 4, "p": None}])


@both_formats
def test_a_mirror_is_partitioned_by_time_through_changes_and_copies(mirror):
    mirror.sql(
        "CREATE TABLE t (id int, at timestamptz, v int); ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t VALUES (1, '2024-01-05'), (2, '2024-02-05'), (3, NULL)",
    )
    for change in [
        "SELECT",
        "UPDATE t SET at = '2025-01-01' WHERE id = 1; DELETE FROM t WHERE id = 3",
        "ALTER TABLE t ADD PRIMARY KEY (id), ALTER v TYPE text",
        "ALTER TABLE t ADD w int; UPDATE t SET at = at + '1 year'; DELETE FROM t WHERE id = 2",
    ]:
        mirror.sql(change)
        mirror.once("--partition-by", "month(at)")
        want = mirror.sql("SELECT * FROM t")
        assert_same_rows(read_peer(mirror.table()).select(list(want[0])), want)
    assert all(file["partition"] for file in mirror.lakeweir.json_lines("files", mirror.table()))


# Each step, and whether it needs a new copy.
ALTERATIONS = [
    (
        "ALTER TABLE t DROP a",
        "INSERT INTO t VALUES (2, 'r')",
        "ALTER TABLE t ADD c int",
        "INSERT INTO t VALUES (3, 's', 7)",
        False,
    ),
    (
        "UPDATE t SET b = 'old name' WHERE id = 1",
        'ALTER TABLE t RENAME b TO "B b"',
        "INSERT INTO t VALUES (4, 'u')",
        False,
    ),
    ("ALTER TABLE t ADD d text[]", "VACUUM t", False),
    ("ALTER TABLE t ADD e int DEFAULT 5", False),
    ("ALTER TABLE t DROP e", "ALTER TABLE t ADD e int", "INSERT INTO t (id, e) VALUES (5, 6)", True),
    ("INSERT INTO t (id, c) VALUES (6, 1)", "ALTER TABLE t ALTER c TYPE int USING c * 2", True),
    (
        "ALTER TABLE t ALTER c TYPE text, ALTER id TYPE bigint",
        "INSERT INTO t (id, c) VALUES (5e9, 'x')",
        True,
    ),
    ("ALTER TABLE t DROP CONSTRAINT t_pkey, DROP e, ADD k serial PRIMARY KEY", True),
    ("UPDATE t SET id = 1 WHERE k < 3", False),
]


def test_columns_come_go_and_change(mirror):
    mirror.sql("CREATE TABLE t (id int PRIMARY KEY, a text, b text)", "INSERT INTO t VALUES (1, 'p', 'q')")
    mirror.once()
    for *statements, copies in ALTERATIONS:
        mirror.sql(*statements)
        assert (mirror.once()["rows_copied"] > 0) == copies, statements
        mirror.assert_equal()


@both_formats
def test_alterations_are_followed_live(mirror):
    mirror.sql("CREATE TABLE t (id int PRIMARY KEY, a text, b text)", "INSERT INTO t VALUES (1, 'p', 'q')")
    with mirror.following("--flush-every", "100ms"):
        mirror.sql(
            "INSERT INTO t VALUES (10, 'x', 'y'); ALTER TABLE t ADD z int;"
            " INSERT INTO t VALUES (11, 'x', 'y', 1)"
        )
        mirror.sql(
            "ALTER TABLE t DROP z", *(statement for step in ALTERATIONS[:4] for statement in step[:-1])
        )
        mirror.sql("UPDATE t SET c = 0 WHERE id = 2")
        mirror.wait_for_confirmation()
    mirror.assert_equal()


@both_formats
def test_partitions_come_and_go(mirror):
    mirror.sql(
        "CREATE TABLE t (id int, at date, v text, PRIMARY KEY (id, at)) PARTITION BY RANGE (id)",
        "CREATE TABLE t0 (v text, at date NOT NULL, id int NOT NULL)",
        "ALTER TABLE t ATTACH PARTITION t0 FOR VALUES FROM (0) TO (10)",
        "INSERT INTO t VALUES (1, '2024-01-01', 'a'), (2, '2025-01-01', 'b')",
    )
    mirror.once("--partition-by", "public.t=bucket(2, id)" if not mirror.table().is_delta else "t=at")
    steps = [
        (
            "CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (10) TO (20)",
            "UPDATE t SET id = 12 WHERE id = 2",
            False,
        ),
        (
            "CREATE TABLE t2 (LIKE t); INSERT INTO t2 VALUES (21, '2024-01-01');"
            " ALTER TABLE t ATTACH PARTITION t2 DEFAULT",
            True,
        ),
        ("TRUNCATE t0", True),
        ("ALTER TABLE t DETACH PARTITION t2", True),
        (
            "CREATE TABLE t3 PARTITION OF t DEFAULT",
            "INSERT INTO t VALUES (31, '2024-01-01')",
            "DROP TABLE t3",
            True,
        ),
        (
            "CREATE TABLE t4 PARTITION OF t DEFAULT",
            "INSERT INTO t VALUES (41, '2024-01-01')",
            "TRUNCATE t4",
            True,
        ),
    ]
    for *statements, copies in steps:
        mirror.sql(*statements)
        assert (mirror.once()["rows_copied"] > 0) == copies, statements
        mirror.assert_equal()


@one_format
def test_generated_columns_are_mirrored_only_where_the_server_sends_them(mirror):
    mirror.sql("CREATE TABLE t (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id * 2) STORED, v text)")
    mirror.sql("INSERT INTO t (id, v) VALUES (1, 'a')")
    sent = int(mirror.value("SHOW server_version_num")) >= 180000
    if sent:
        mirror.sql("ALTER TABLE t ADD h int GENERATED ALWAYS AS (id * 3) VIRTUAL")
    unsent = "h" if sent else "g"
    assert f"--exclude-columns 'public.t={unsent}'" in mirror.refuses()
    flags = "--exclude-columns", f"public.t={unsent}"
    mirror.once(*flags)
    mirror.sql("INSERT INTO t (id, v) VALUES (2, 'b')")
    assert "generated column" in mirror.refuses()
    assert mirror.once(*flags)["rows_copied"] == 0
    mirror.assert_equal(columns="id, g, v" if sent else "id, v")
