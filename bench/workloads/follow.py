"""Following PostgreSQL, against the server's own clients doing no more than receiving."""

import json
import shutil
import subprocess
from dataclasses import replace
from functools import partial

import psycopg
import pyarrow.csv
import pyarrow.parquet as pq

from bench import check, data
from bench.model import Contender, Setting, Workload, python
from interop.harness import servers
from interop.harness.follow import Mirror, client

_DROP_SLOTS = (
    "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name !~ '^kept'"
)
_TYPES = {"int64": "bigint", "int32": "int", "string": "text", "date32[day]": "date"}


def _mirrors(setting: Setting) -> tuple[Mirror, dict[str, Mirror]]:
    """Starts a server. Returns a mirror to run SQL through, and one for each engine."""
    server = setting.cleanup.enter_context(
        servers.postgres(logical_decoding_work_mem="64MB", max_wal_size="4GB", autovacuum="off")
    )
    source = Mirror(setting.lakeweir(), server.url(), setting.folder, "")
    return source, {
        engine: replace(source, root=setting.folder / engine, format=name)
        for engine, name in setting.formats.items()
    }


def _command(mirror: Mirror, table: str) -> list[object]:
    return [mirror.lakeweir.binary, *mirror.command(table), "--once"]


def _first_copy(setting: Setting) -> list[Contender]:
    (source, mirrors), rows = _mirrors(setting), data.lineitem(setting.scale)
    file = pq.ParquetFile(rows)
    columns = ", ".join(f"{f.name} {_TYPES.get(str(f.type), 'numeric(15, 2)')}" for f in file.schema_arrow)
    with psycopg.connect(source.url) as connection:
        connection.execute(f"CREATE TABLE lineitem ({columns})".encode())
        with connection.cursor().copy("COPY lineitem FROM STDIN (FORMAT csv, FREEZE)") as copy:
            for batch in file.iter_batches():
                text = pyarrow.BufferOutputStream()
                pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
                copy.write(text.getvalue().to_pybytes())
        connection.execute("ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber)")
    source.sql("CHECKPOINT")

    def same_rows(mirror: Mirror) -> None:
        table = mirror.table("lineitem")
        check.same_rows(check.written_rows(table.location, is_delta=table.is_delta), rows)

    psql = [client("psql"), "-X", source.url, "-c", "COPY lineitem TO STDOUT"]
    return [
        *(
            Contender(
                engine,
                _command(mirror, "lineitem"),
                partial(same_rows, mirror),
                prepare=partial(source.sql, _DROP_SLOTS),
                output=mirror.root,
                against="psql",
            )
            for engine, mirror in mirrors.items()
        ),
        Contender("psql", psql, lambda: None, against="psql", discard_stdout=True),
    ]


def _accounts(source: Mirror, scale: float) -> int:
    """Makes pgbench's tables, and returns the number of accounts."""
    branches = max(1, round(10 * scale))
    subprocess.run(
        [client("pgbench"), "-i", "-s", str(branches), source.url], check=True, capture_output=True
    )
    return branches * 100_000


def _backlog(setting: Setting, updates: int, per_transaction: int) -> list[Contender]:
    """Each run starts from a copy of one slot, so all drain the very same log."""
    source, mirrors = _mirrors(setting)
    accounts, table = _accounts(source, setting.scale), "pgbench_accounts"
    for mirror in mirrors.values():
        mirror.once(tables=table)
    source.sql(f"UPDATE {table} SET abalance = 1 WHERE aid = 1")
    slots = {}
    for engine, mirror in mirrors.items():
        mirror.once(tables=table)  # builds the key index, which a follower that has been running has
        slots[engine] = json.loads((mirror.root / "_lakeweir/follow.json").read_text())["slot"]
        source.sql(f"SELECT pg_copy_logical_replication_slot('{slots[engine]}', 'kept_{slots[engine]}')")
        mirror.root.rename(f"{mirror.root}-kept")
    source.sql(f"""
        DO $$ BEGIN FOR i IN 1..{int(updates * setting.scale)} LOOP
            UPDATE {table} SET abalance = i WHERE aid = 1 + i::bigint * 7919 % {accounts};
            IF i % {per_transaction} = 0 THEN COMMIT; END IF;
        END LOOP; END $$""")
    end = source.value("SELECT pg_logical_emit_message(true, 'bench', '')")

    def rewind(slot: str) -> None:
        source.sql(_DROP_SLOTS, f"SELECT pg_copy_logical_replication_slot('kept_{slot}', '{slot}')")

    def restore(engine: str) -> None:
        rewind(slots[engine])
        shutil.copytree(f"{mirrors[engine].root}-kept", mirrors[engine].root, dirs_exist_ok=True)

    peer, slot = "pg_recvlogical", list(slots.values())[-1]
    drain = [
        client(peer),
        "-d",
        source.url,
        "-S",
        slot,
        "--start",
        "-E",
        end,
        "-f",
        "-",
        "-F",
        0,
        "--no-loop",
    ]
    drain += ["-o", "proto_version=2", "-o", "streaming=on", "-o", f"publication_names={slot}"]
    return [
        *(
            Contender(
                engine,
                _command(mirror, table),
                partial(mirror.assert_equal, table),
                prepare=partial(restore, engine),
                output=mirror.root,
                against=peer,
            )
            for engine, mirror in mirrors.items()
        ),
        Contender(
            peer, drain, lambda: None, prepare=partial(rewind, slot), against=peer, discard_stdout=True
        ),
    ]


def _latency(setting: Setting) -> list[Contender]:
    source, mirrors = _mirrors(setting)
    accounts, figures = _accounts(source, setting.scale), setting.folder / "latency.json"
    return [
        Contender(
            engine,
            python(
                "follow.latency",
                binary=mirror.lakeweir.binary,
                url=mirror.url,
                root=mirror.root,
                table_format=mirror.format,
                accounts=accounts,
                figures=figures,
            ),
            partial(mirror.assert_equal, "pgbench_accounts"),
            prepare=partial(source.sql, _DROP_SLOTS),
            output=mirror.root,
            notes=lambda: json.loads(figures.read_text()),
        )
        for engine, mirror in mirrors.items()
    ]


WORKLOADS = [
    Workload("follow-copy", "The first copy of lineitem from PostgreSQL", _first_copy),
    Workload(
        "follow-backlog",
        "Catching up on 1,000,000 updates, 1,000 to a transaction",
        partial(_backlog, updates=1_000_000, per_transaction=1000),
    ),
    Workload(
        "follow-commits",
        "Catching up on 500,000 transactions of one update",
        partial(_backlog, updates=500_000, per_transaction=1),
    ),
    Workload("follow-latency", "From a commit in PostgreSQL to reading its row over HTTP", _latency),
]
