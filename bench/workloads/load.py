"""Loading files. lakeweir, deltalake and pyiceberg make a table; polars and DuckDB only files."""

import shlex
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench import check, data
from bench.measure import data_files
from bench.model import Contender, Setting, Workload, python
from interop.harness.cli import Table
from interop.install import ROOT


@dataclass(frozen=True)
class Load:
    rows: Callable[[float], Path] = data.lineitem
    extension: str = "parquet"
    codec: str = "snappy"
    partition: str | None = None
    order: str | None = None
    in_small_files: bool = False

    def contenders(self, setting: Setting) -> list[Contender]:
        return [*self.ours(setting), *(self._peer(setting, engine) for engine in setting.peers)]

    def ours(self, setting: Setting, variant: str = "", flags: Sequence[str] = ()) -> list[Contender]:
        options = ["--compression", self.codec, "--quiet", *flags]
        options += ["--partition-by", self.partition] if self.partition else []
        options += ["--sort-by", self.order] if self.order else []
        contenders = []
        for engine, table_format in setting.formats.items():
            table = Table(str(setting.folder / "output"), table_format)
            command = [
                setting.lakeweir().binary,
                "load",
                table,
                self._source(setting),
                *table.options,
                *options,
            ]
            contenders.append(replace(self._contender(setting, engine, command), variant=variant))
        return contenders

    def with_floor(self, setting: Setting) -> list[Contender]:
        """Adds the least that a writer which checks values can do: decompress each page, and copy it."""
        if "floor" not in setting.engines:
            return self.contenders(setting)
        program, output = setting.folder / "floor", setting.folder / "output"
        subprocess.run(["go", "build", "-o", program, "./bench/floor"], cwd=ROOT, check=True)
        command = [program, self._source(setting), output / "rows.parquet"]
        return [*self.contenders(setting), self._contender(setting, "floor", command)]

    def in_little_memory(self, setting: Setting) -> list[Contender]:
        return [*self.contenders(setting), *self.ours(setting, "256 MiB", ["--memory", "256MiB"])]

    def _source(self, setting: Setting) -> Path:
        if self.in_small_files:
            return data.small_files(self.rows(setting.scale)) / "*.jsonl.gz"
        return data.converted(self.rows(setting.scale), self.extension)

    def _peer(self, setting: Setting, engine: str) -> Contender:
        job = {"codec": self.codec, "partition": self.partition, "order": self.order}
        command = python(
            f"load.{engine}", source=self._source(setting), target=setting.folder / "output", **job
        )
        return self._contender(setting, engine, command)

    def _contender(self, setting: Setting, engine: str, command: Sequence[object]) -> Contender:
        output = setting.folder / "output"

        def check_rows() -> None:
            if engine == "pyiceberg":
                rows = check.written_rows(str(max(output.glob("metadata/*.metadata.json"))), is_delta=False)
            elif engine == "deltalake" or engine in setting.formats:
                rows = check.written_rows(str(output), is_delta="delta" in engine)
            else:
                rows = data_files(output)
            check.same_rows(rows, self.rows(setting.scale))
            if self.order:
                check.each_sorted(data_files(output), self.order)

        return Contender(
            engine, command, check_rows, prepare=lambda: _warm(self._source(setting)), output=output
        )


def _warm(pattern: Path) -> None:
    """Brings an input into the page cache, so that the first contender does not pay for all."""
    for file in pattern.parent.glob(pattern.name):
        with file.open("rb", buffering=0) as reader:
            while reader.read(1 << 20):
                pass


def _against(contenders: list[Contender], variant: str) -> list[Contender]:
    return [replace(contender, against=f"{contender.engine}, {variant}") for contender in contenders]


def _threads(setting: Setting) -> list[Contender]:
    runs = [Load().ours(setting, name, ["--threads", name[0]]) for name in ("1 thread", "2 threads")]
    return _against([*runs[0], *runs[1], *map(_twice_at_once, runs[0])], "2 threads")


def _twice_at_once(once: Contender) -> Contender:
    """Two loads that share only the machine. Half their time is the best that two threads can do on it."""
    first, second = (
        shlex.join(f"{word}/{table}" if word == str(once.output) else word for word in map(str, once.command))
        for table in ("first", "second")
    )
    script = f"{first} & {second} && wait $!"
    # The other contenders have had the same command's rows checked.
    return replace(once, variant="1 thread, twice at once", command=["sh", "-c", script], check=lambda: None)


def _tenfold(load: Load, flags: Sequence[str], setting: Setting) -> list[Contender]:
    large = load.ours(replace(setting, scale=setting.scale * 10), "10x rows", flags)
    return _against([*load.ours(setting, "1x rows", flags), *large], "1x rows")


_MONTHS, _DAYS, _SORTED = (
    Load(partition="l_shipmonth"),
    Load(partition="l_shipdate"),
    Load(order="l_shipdate"),
)

WORKLOADS = [
    Workload("parquet", "lineitem from Parquet", Load().with_floor),
    Workload("csv", "lineitem from CSV", Load(extension="csv").contenders),
    Workload("partitioned", "lineitem into 84 partitions", _MONTHS.contenders),
    Workload("sorted", "lineitem sorted by l_shipdate", _SORTED.in_little_memory),
    Workload("many-partitions", "lineitem into 2,526 partitions", _DAYS.in_little_memory),
    Workload("parquet-zstd", "lineitem from Parquet, zstd", Load(codec="zstd").contenders),
    Workload("csv-zstd", "lineitem from CSV, zstd", Load(extension="csv", codec="zstd").contenders),
    Workload(
        "partitioned-zstd", "lineitem into 84 partitions, zstd", replace(_MONTHS, codec="zstd").contenders
    ),
    Workload("sorted-zstd", "lineitem sorted by l_shipdate, zstd", replace(_SORTED, codec="zstd").contenders),
    Workload("wide", "200 columns, half of the values null", Load(data.wide).contenders),
    Workload("text", "Documents of text", Load(data.text).contenders),
    Workload("nested", "Nested JSON Lines", Load(data.nested, "jsonl").contenders),
    Workload("threads", "lineitem with one thread and with two", _threads),
    Workload("tenfold", "lineitem with ten times the rows", partial(_tenfold, Load(), [])),
    Workload(
        "tenfold-sorted", "The same, sorted in 256 MiB", partial(_tenfold, _SORTED, ["--memory", "256MiB"])
    ),
]
