"""A client that commits to PostgreSQL and reads its own writes from a follower."""

import http.client
import json
import random
import statistics
import time
from pathlib import Path

import psycopg

from interop.harness.cli import Lakeweir
from interop.harness.follow import Mirror
from interop.harness.servers import free_ports

_SECONDS = 12  # longer than the time between flushes


def latency(binary: str, url: str, root: str, table_format: str, accounts: int, figures: str) -> None:
    """Times each update from before its commit until its row has been read back."""
    mirror, (port,) = Mirror(Lakeweir(Path(binary)), url, Path(root), table_format), free_ports(1)
    chance, waits = random.Random(1), list[float]()
    with (
        mirror.following("--listen", f"127.0.0.1:{port}", tables="pgbench_accounts"),
        psycopg.connect(url, autocommit=True) as source,
    ):
        reader, end = http.client.HTTPConnection("127.0.0.1", port), time.monotonic() + _SECONDS
        while (started := time.monotonic()) < end:
            key, balance = chance.randint(1, accounts), len(waits) + 1
            source.execute("UPDATE pgbench_accounts SET abalance = %s WHERE aid = %s", [balance, key])
            ((position,),) = source.execute("SELECT pg_current_wal_lsn() - '0/0'").fetchall()
            reader.request(
                "GET", f"/v1/tables/public.pgbench_accounts/rows?min_lsn={position}&where=aid={key}"
            )
            if (row := json.loads(reader.getresponse().read())).get("abalance") != balance:
                raise AssertionError(f"read {row} after setting the balance to {balance}")
            waits.append(time.monotonic() - started)
        reader.close()
    centiles = statistics.quantiles(waits, n=100)
    Path(figures).write_text(json.dumps({"p50 ms": centiles[49] * 1000, "p99 ms": centiles[98] * 1000}))
    print(json.dumps({"call_seconds": centiles[49]}))
