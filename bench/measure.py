"""Runs contenders in turns, so that a change in the machine's mood touches all alike."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bench.model import PEERS, Contender
from interop.install import ROOT


@dataclass
class Result:
    name: str
    engine: str
    runs: list[float] = field(default_factory=list)
    seconds: float = 0
    peak_bytes: int = 0
    output_bytes: int | None = None
    ratio: float | None = None
    against: str | None = None
    notes: dict[str, float] = field(default_factory=dict)


def measure(contenders: list[Contender], runs: int, check: bool) -> list[Result]:
    results = [
        Result(contender.name, contender.engine, against=contender.against) for contender in contenders
    ]
    for run in range(runs):
        for contender, result in zip(contenders, results, strict=True):
            _run(contender, result)
            if check and run == runs - 1:
                contender.check()
            if contender.output:
                shutil.rmtree(contender.output)
    _compare(results)
    return results


def _run(contender: Contender, result: Result) -> None:
    if contender.output:
        contender.output.mkdir(parents=True)
    contender.prepare()
    os.sync()  # peers leave their writes to the kernel, which the next contender should not pay for
    with tempfile.NamedTemporaryFile("r") as report:
        process = subprocess.run(
            [sys.executable, "-IS", f"{ROOT}/bench/launch.py", report.name, *map(str, contender.command)],
            env={**os.environ, "PYTHONPATH": str(ROOT), **contender.env},
            stdout=subprocess.DEVNULL if contender.discard_stdout else subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        if process.returncode != 0:
            raise RuntimeError(f"{contender.name} failed:\n{process.stderr}")
        seconds, peak = report.read().split()
    printed = process.stdout or ""
    result.runs.append(json.loads(printed)["call_seconds"] if '"call_seconds"' in printed else float(seconds))
    result.seconds = median(result.runs)
    result.peak_bytes = max(result.peak_bytes, int(peak))
    result.notes = dict(contender.notes())
    if contender.output:
        result.output_bytes = sum(
            file.stat().st_size for file in contender.output.rglob("*") if file.is_file()
        )
        result.notes["files"] = len(data_files(contender.output))


def data_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*.parquet") if "_delta_log" not in file.parts)


def _compare(results: list[Result]) -> None:
    by_name = {result.name: result for result in results}
    fastest = min((r for r in results if r.engine in PEERS), key=lambda r: r.seconds, default=None)
    for result in results:
        if other := by_name.get(result.against) if result.against else fastest:
            result.against, result.ratio = other.name, result.seconds / other.seconds
