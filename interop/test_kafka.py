"""Following a real Kafka broker, through kills of both sides."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import lakeweir as package
import pytest

from interop.harness.cli import Table
from interop.harness.follow import wait_for
from interop.harness.kafka import Topic, kafka
from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows

ROUNDS = 20


@pytest.fixture(scope="module")
def broker():
    with kafka() as server:
        yield server


def has_beyond(lakeweir, table, seq):
    return lakeweir.run("scan", table, "--where", f"seq > {seq}", "--count", status=None).stdout.strip("0\n")


def test_kills_aborted_transactions_and_a_restart_lose_and_double_nothing(lakeweir, broker, tmp_path):
    topic, commands = Topic(broker, "events"), {}
    for name in ("iceberg-v2", "delta"):
        for key in ((), ("--key", "id")):
            table = Table(f"{tmp_path}/{name}-{len(key)}/events", name)
            flags = "--topics", "events", "--flush-every", "30ms", *key, *table.options
            commands[table, bool(key)] = "follow", broker.url, table.path.parent, *flags
    with ThreadPoolExecutor(1) as sender:
        for kill in range(ROUNDS):
            with ExitStack() as stack:
                followers = [stack.enter_context(lakeweir.start(*command)) for command in commands.values()]
                for follower in followers:
                    stack.callback(follower.kill)
                for follower in followers:
                    assert "following" in follower.stderr.readline()
                if kill == ROUNDS // 2:
                    broker.stop()
                    broker.start()
                    topic.send()
                sent, sending = topic.sent, sender.submit(topic.send)
                if kill % 5 == 4:
                    # However busy the machine is, some kills come among the commits.
                    for table, _ in commands:
                        wait_for(partial(has_beyond, lakeweir, table, sent))
                time.sleep(topic.chance.uniform(0, 0.5))
                assert [follower.poll() for follower in followers] == [None] * len(followers)
            sending.result()
    for (table, keyed), command in commands.items():
        lakeweir.run(*command, "--once")
        want = [row for row in topic.latest.values() if row] if keyed else topic.appended
        assert_same_rows(read_peer(table), want)
        assert lakeweir.json(*command, "--once")["records"] == 0


def test_python_follows_a_topic(lakeweir, broker, tmp_path, monkeypatch):
    monkeypatch.setenv("LAKEWEIR_BIN", str(lakeweir.binary))
    broker.run("create", "people", 2)
    broker.run("send", "people", stdin='1\t{"id":1}\n2\t{"id":2}\n1\t\ncommit')
    deadline, changes = time.monotonic() + 30, 0
    while changes < 3 and time.monotonic() < deadline:  # A commit is readable a moment after it returns.
        [result] = package.follow(broker.url, tmp_path, topics=["people"], key=["id"], format="delta")
        changes += result.changes
    assert read_peer(Table(str(Path(tmp_path, "people")), "delta")).to_pylist() == [{"id": 2}]
