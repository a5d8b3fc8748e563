"""The lakeweir binary, and the tables that tests give it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from interop.install import ROOT

FORMATS = ("iceberg-v2", "iceberg-v3", "delta")


@dataclass(frozen=True)
class Table:
    """Where a table is or will be, and its format. As a string it is its location."""

    location: str
    format: str

    def __str__(self) -> str:
        return self.location

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def is_delta(self) -> bool:
        return self.format == "delta"

    @property
    def options(self) -> list[str]:
        """The flags that make a new table in this format."""
        if self.is_delta:
            return ["--format", "delta"]
        return ["--format", "iceberg", "--format-version", self.format[-1]]


class CommandError(Exception):
    """lakeweir ended with a status that the caller did not expect."""


@dataclass(frozen=True)
class Lakeweir:
    """Runs commands. Arguments may be anything that has a string form."""

    binary: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def with_env(self, env: Mapping[str, str]) -> "Lakeweir":
        return replace(self, env={**self.env, **env})

    def start(self, *args: object, **popen: Any) -> "subprocess.Popen[str]":
        """Starts a command, by default with pipes for its output. The caller ends it."""
        popen = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **popen}
        command = [str(self.binary), *map(str, args)]
        return subprocess.Popen(command, env={**os.environ, **self.env}, encoding="utf-8", **popen)

    def run(
        self, *args: object, stdin: str = "", status: int | None = 0
    ) -> "subprocess.CompletedProcess[str]":
        """Runs a command to its end, and checks its exit status unless that is None."""
        with self.start(*args, stdin=subprocess.PIPE) as process:
            try:
                out, err = process.communicate(stdin)
            finally:
                process.kill()
        if status not in (None, process.returncode):
            raise CommandError(f"lakeweir {' '.join(map(str, args))}: status {process.returncode}\n{err}")
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def refuses(self, *args: object) -> str:
        """Runs a command that must fail with status 1, and returns its message."""
        return self.run(*args, status=1).stderr

    def json(self, *args: object) -> Any:
        return json.loads(self.run(*args, "--json").stdout)

    def json_lines(self, *args: object) -> list[Any]:
        return [json.loads(line) for line in self.run(*args, "--json").stdout.split("\n") if line]

    def load(self, table: Table, rows: Path | str | pa.Table, *flags: object) -> Any:
        """Loads a file or an Arrow table, making the table if need be. Returns the summary."""
        if isinstance(rows, Path | str):
            return self.json("load", table, rows, *table.options, *flags)
        with tempfile.TemporaryDirectory() as folder:
            file = f"{folder}/rows.arrow"
            with pa.ipc.new_file(file, rows.schema) as writer:
                writer.write_table(rows)
            return self.load(table, file, *flags)

    def scan(self, table: Table | str, *flags: object) -> pa.Table:
        with tempfile.TemporaryDirectory() as folder:
            self.run("scan", table, "--output", f"{folder}/rows.arrow", *flags)
            body = Path(folder, "rows.arrow").read_bytes()
        return (pa.ipc.open_file if body.startswith(b"ARROW1") else pa.ipc.open_stream)(body).read_all()


def build(folder: Path) -> Lakeweir:
    """Returns $LAKEWEIR_BIN, or else this checkout's binary, built into a folder."""
    if given := os.environ.get("LAKEWEIR_BIN"):
        return Lakeweir(Path(given).resolve())
    subprocess.run(["go", "build", "-o", folder / "lakeweir", "./cmd/lakeweir"], cwd=ROOT, check=True)
    return Lakeweir(folder / "lakeweir")
