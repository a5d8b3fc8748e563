"""What a workload is: contenders that do the same job, each as a process of its own."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from interop.harness.cli import Lakeweir

FORMATS = {"iceberg": "iceberg-v2", "delta": "delta"}
PEERS = ("polars", "duckdb", "deltalake", "pyiceberg")
ENGINES = ("lakeweir-iceberg", "lakeweir-delta", *PEERS, "spark", "floor")


@dataclass(frozen=True)
class Contender:
    """One row of a workload's results."""

    engine: str
    command: Sequence[object]
    """Timed as a whole, unless it prints a JSON object with the key call_seconds."""
    check: Callable[[], None]
    """Called after the last run. Raises unless the result is right."""
    variant: str = ""
    prepare: Callable[[], object] = lambda: None
    """Called before each run, off the clock."""
    output: Path | None = None
    """A folder that is emptied before each run and measured after it."""
    env: Mapping[str, str] = field(default_factory=dict)
    against: str | None = None
    """The name of the contender that the ratio refers to. By default it is the fastest peer."""
    notes: Callable[[], Mapping[str, float]] = dict
    """More figures about the last run."""
    discard_stdout: bool = False

    @property
    def name(self) -> str:
        return f"{self.engine}, {self.variant}" if self.variant else self.engine


@dataclass(frozen=True)
class Setting:
    """What a workload may use. Its folder is removed, and its cleanup run, when it ends."""

    lakeweir: Callable[[], Lakeweir]
    engines: Sequence[str]
    scale: float
    folder: Path
    cleanup: ExitStack

    @property
    def formats(self) -> dict[str, str]:
        """The chosen lakeweir engines, each with its format as Table names it."""
        return {
            f"lakeweir-{name}": full for name, full in FORMATS.items() if f"lakeweir-{name}" in self.engines
        }

    @property
    def peers(self) -> list[str]:
        return [engine for engine in PEERS if engine in self.engines]


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    contenders: Callable[[Setting], list[Contender]]


def python(function: str, **arguments: object) -> list[object]:
    """Returns the command that calls MODULE.FUNCTION of bench/peers. Paths arrive as strings."""
    module, name = function.split(".")
    call = f"import json, sys; from bench.peers.{module} import {name}; {name}(**json.loads(sys.argv[1]))"
    return [sys.executable, "-c", call, json.dumps(arguments, default=str)]
