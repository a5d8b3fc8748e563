"""A PostgreSQL database, and the folder that mirrors it."""

import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import dict_row

from interop import install
from interop.harness.cli import CommandError, Lakeweir, Table
from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows


def client(name: str) -> Path:
    """Returns a program that comes with the server, such as pgbench."""
    return install.program("initdb").resolve().parent / name


def wait_for(condition: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s")
        time.sleep(0.05)


@dataclass(frozen=True)
class Mirror:
    lakeweir: Lakeweir
    url: str
    root: Path
    format: str

    def sql(self, *statements: str) -> list[dict[str, Any]]:
        """Runs each text as a transaction of its own, and returns the rows of the last."""
        with psycopg.connect(self.url, autocommit=True, row_factory=dict_row) as connection:
            connection.execute("SET DateStyle = ISO; SET extra_float_digits = 3; SET client_encoding = UTF8")
            for statement in statements:
                cursor = connection.execute(statement.encode())
            return cursor.fetchall() if cursor.description else []

    def value(self, query: str) -> Any:
        return next(iter(self.sql(query)[0].values()))

    def table(self, name: str = "t") -> Table:
        return Table(f"{self.root}/public.{name}", self.format)

    def command(self, tables: str = "t") -> list[object]:
        return ["follow", self.url, self.root, "--tables", tables, *self.table().options]

    def once(self, *flags: object, tables: str = "t") -> dict[str, Any]:
        """Catches up, and returns the result of the last table."""
        result: dict[str, Any] = self.lakeweir.json_lines(*self.command(tables), "--once", *flags)[-1]
        return result

    def refuses(self, *flags: object, tables: str = "t") -> str:
        return self.lakeweir.refuses(*self.command(tables), "--once", *flags)

    @contextmanager
    def following(self, *flags: object, tables: str = "t") -> Iterator["subprocess.Popen[str]"]:
        """Enters once changes are streaming, and leaves with a SIGTERM that must end it cleanly."""
        with self.lakeweir.start(*self.command(tables), *flags) as process:
            try:
                assert process.stderr
                log = ""
                while "following" not in (line := process.stderr.readline()):
                    if not line:
                        raise CommandError(log)
                    log += line
                yield process
                process.send_signal(signal.SIGTERM)
                log += process.stderr.read()
                if process.wait() != 0:
                    raise CommandError(log)
            finally:
                process.kill()

    def slot(self, column: str) -> Any:
        return self.value(f"SELECT {column} FROM pg_replication_slots WHERE database = current_database()")

    def wait_for_confirmation(self) -> None:
        """Returns when the slot has passed everything that was written before the call."""
        end = self.value("SELECT pg_logical_emit_message(true, 'test', '')")
        wait_for(lambda: self.slot(f"confirmed_flush_lsn >= '{end}'"))

    def assert_equal(self, name: str = "t", columns: str = "*") -> None:
        __tracebackhide__ = True
        assert_same_rows(read_peer(self.table(name)), self.sql(f"SELECT {columns} FROM {name}"))
