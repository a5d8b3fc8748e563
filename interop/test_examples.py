"""The programs in examples/ build, and peers read what they write."""

import contextlib
import os
import random
import signal
import subprocess
import time

import pyarrow as pa
import pytest

from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows
from interop.install import ROOT

pytestmark = pytest.mark.parametrize("table_format", ["iceberg-v2", "delta"])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for name in ("sink", "connector"):
        subprocess.run(["go", "build", "-o", folder / name, "."], cwd=ROOT / "examples" / name, check=True)
    return folder


def flags(table):
    return ["-table", str(table), "-format", table.format.split("-")[0]]


def test_the_connector_uses_both_levels(built, lakeweir, table):
    subprocess.run([built / "connector", *flags(table)], check=True)

    want = pa.table({"id": [1, 2, 3], "region": ["north", "south", "west"], "page views": [4, 9, 1]})
    assert_same_rows(read_peer(table), want)
    lakeweir.run("verify", table, "--deep")


def test_the_sink_can_be_killed_at_any_point(built, lakeweir, table):
    chance, epochs, kills = random.Random(1), 40, 0
    command = [built / "sink", *flags(table), "-epochs", str(epochs)]
    for _ in range(15):
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as sink:
            sink.stdout.readline()
            time.sleep(chance.uniform(0, 0.06))
            with contextlib.suppress(ProcessLookupError):
                # Sometimes the writers outlive their committer.
                chance.choice([os.kill, os.killpg])(sink.pid, signal.SIGKILL)
        kills += sink.returncode == -signal.SIGKILL
    subprocess.run(command, check=True)

    assert kills >= 5
    assert sorted(read_peer(table)["id"].to_pylist()) == list(range(epochs * 3000))
    assert len(lakeweir.json_lines("history", table)) == epochs
