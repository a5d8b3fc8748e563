"""The usual jobs on data of other shapes than lineitem's, with the default codec."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import check, data
from bench.model import Contender, Setting, Workload, python
from bench.workloads.compact import TARGET_SIZE, restoring
from bench.workloads.load import Load
from interop.harness.cli import Table


def _compaction(rows: Callable[[float], Path], setting: Setting) -> list[Contender]:
    """Merges the files of 4 MiB that lakeweir has made of a CSV file. deltalake is timed as one call."""
    lakeweir, want = setting.lakeweir(), rows(setting.scale)

    def contender(engine: str, table_format: str) -> Contender:
        table = Table(str(setting.folder / engine), table_format)
        lakeweir.load(
            table, data.converted(want, "csv.gz"), "--compression", "zstd", "--target-file-size", "4MiB"
        )

        def verify() -> None:
            check.same_rows(check.written_rows(table.location, is_delta=table.is_delta), want)
            assert len(lakeweir.json_lines("files", table)) <= 2 + setting.scale

        flags = ["--compression", "zstd", "--target-file-size", TARGET_SIZE, "--quiet"]
        command = [lakeweir.binary, "compact", table, *flags]
        if engine == "deltalake":
            command = python("calls.optimize", location=table.location, target_size=TARGET_SIZE, codec="zstd")
        return restoring(engine, table, command, verify)

    engines = {**setting.formats, **({"deltalake": "delta"} if "deltalake" in setting.engines else {})}
    return [contender(engine, table_format) for engine, table_format in engines.items()]


def _jobs(name: str, rows: Callable[[float], Path], time: str, order: str) -> list[Workload]:
    load = Load(rows, codec="zstd")

    def small_files(setting: Setting) -> list[Contender]:
        quarter = replace(setting, scale=setting.scale / 4)
        return replace(load, in_small_files=True).contenders(quarter)

    jobs: dict[str, tuple[str, Callable[[Setting], list[Contender]]]] = {
        "parquet": ("from zstd Parquet", load.with_floor),
        "csv": ("from one csv.gz", replace(load, extension="csv.gz").contenders),
        "jsonl": ("from one jsonl.gz", replace(load, extension="jsonl.gz").contenders),
        "small-files": ("from jsonl.gz files of 250 rows, a quarter as many", small_files),
        "partitioned": ("into 30 daily partitions", replace(load, partition=f"day({time})").contenders),
        "sorted": (f"sorted by {order}", replace(load, order=order).contenders),
        "compact": ("compacted from files of 4 MiB", partial(_compaction, rows)),
    }
    return [Workload(f"{name}-{job}", f"{name} {title}", run) for job, (title, run) in jobs.items()]


WORKLOADS = [
    *_jobs("events", data.events, "seen_at", "event_id"),
    *_jobs("readings", data.readings, "read_at", "sensor"),
]
