"""ClickHouse, as chdb has it. It needs its own pyarrow, so it runs in an environment of its own."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from interop import install
from interop.harness.cli import Table

_SERVE = """
import sys, chdb
for query in sys.stdin:
    try:
        open(sys.argv[1], "wb").write(chdb.query(query, "Arrow").bytes())
        print(flush=True)
    except RuntimeError as error:
        print(repr(error), flush=True)
"""


class ClickHouseError(Exception):
    """A query failed."""


@dataclass(frozen=True)
class ClickHouse:
    process: "subprocess.Popen[str]"
    answer: Path

    def read(self, table: Table) -> pa.Table:
        assert self.process.stdin
        assert self.process.stdout
        function = "deltaLakeLocal" if table.is_delta else "icebergLocal"
        print(f"SELECT * FROM {function}('{table}')", file=self.process.stdin, flush=True)
        if (reply := self.process.stdout.readline()) != "\n":
            raise ClickHouseError(reply)
        return pa.ipc.open_file(self.answer.read_bytes()).read_all()


@contextmanager
def start(root: Path) -> Iterator[ClickHouse]:
    """Starts an engine that may read the files below a folder."""
    answer = root / "clickhouse.arrow"
    command: list[str | Path] = [install.pinned("chdb").with_name("python"), "-c", _SERVE, answer]
    with subprocess.Popen(
        command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield ClickHouse(process, answer)
