"""Streams, driven through the Go API by bench/stream, with 256 MiB of memory."""

import json
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from bench import check
from bench.model import Contender, Setting, Workload
from interop.harness.readers import connect_duckdb
from interop.install import ROOT


@dataclass(frozen=True)
class Driver:
    program: Path
    setting: Setting
    engine: str

    def fill(self, tables: list[Path], rows: int) -> None:
        flags = ["-format", self.engine.removeprefix("lakeweir-"), "-rows", str(rows)]
        subprocess.run([self.program, *flags, "fill", *tables], check=True, stdout=subprocess.DEVNULL)

    def contender(self, job: str, variant: str, tables: list[Path], rows: int) -> Contender:
        saved = self.setting.folder / "figures.json"

        def notes() -> dict[str, float]:
            figures = json.loads(saved.read_text())
            return {name: round(value, 2) for name, value in figures.items() if name != "call_seconds"}

        def each_key_once() -> None:
            for table in tables:
                _check_keys(table, rows // len(tables), is_delta=self.engine == "lakeweir-delta")

        command = [self.program, "-rows", rows, "-figures", saved, job, *tables]
        return Contender(self.engine, command, each_key_once, variant=variant, notes=notes)

    def on_full_table(self, job: str, rows: int) -> Contender:
        rows = int(rows * self.setting.scale)
        tables = [self.setting.folder / f"{self.engine}-{rows}"]
        self.fill(tables, rows)
        return self.contender(job, f"{rows:,} rows", tables, rows)

    def on_empty_tables(self, count: int) -> Contender:
        output = self.setting.folder / "output"
        tables = [output / str(number) for number in range(count)]
        variant = f"{count} streams" if count > 1 else "1 stream"
        contender = self.contender("large", variant, tables, int(5_000_000 * self.setting.scale))
        return replace(contender, output=output, prepare=lambda: self.fill(tables, 0))


def _check_keys(table: Path, rows: int, *, is_delta: bool) -> None:
    with connect_duckdb() as connection:
        written = connection.from_arrow(check.written_rows(str(table), is_delta=is_delta))
        found = written.aggregate("count(*), sum(hash(id))").fetchall()
        if found != connection.sql(f"SELECT count(*), sum(hash(i)) FROM range({rows}) t(i)").fetchall():
            raise AssertionError(f"{table} does not hold each of {rows} keys once")


def _drivers(setting: Setting) -> list[Driver]:
    program = setting.folder / "stream"
    subprocess.run(["go", "build", "-o", program, "./bench/stream"], cwd=ROOT, check=True)
    return [Driver(program, setting, engine) for engine in setting.formats]


def _flush(setting: Setting) -> list[Contender]:
    contenders = []
    for driver in _drivers(setting):
        small = driver.on_full_table("flush", 6_000_000)
        contenders += [small, replace(driver.on_full_table("flush", 60_000_000), against=small.name)]
    return contenders


def _fresh(setting: Setting) -> list[Contender]:
    return [driver.on_full_table("fresh", 6_000_000) for driver in _drivers(setting)]


def _large(setting: Setting) -> list[Contender]:
    return [driver.on_empty_tables(count) for driver in _drivers(setting) for count in (1, 10)]


WORKLOADS = [
    Workload("stream-flush", "A flush of 1,000 random upserts", _flush),
    Workload("stream-fresh", "From a commit to reading its row back, p99", _fresh),
    Workload("stream-large", "5 million rows in open transactions, committed and flushed", _large),
]
