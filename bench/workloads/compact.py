"""Compaction. lakeweir is timed as a whole process, deltalake as one call."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet

from bench import check, data
from bench.model import Contender, Setting, Workload, python
from interop.harness.cli import Table
from interop.harness.readers import connect_duckdb

FILES, TARGET_SIZE = 1000, 256 << 20


def restoring(engine: str, table: Table, command: Sequence[object], verify: Callable[[], None]) -> Contender:
    """Returns a contender that finds the table as it is now in each run."""
    start = table.path.rename(f"{table}-start")

    def restore() -> None:
        shutil.rmtree(table.path, ignore_errors=True)
        shutil.copytree(start, table.path, copy_function=os.link)

    return Contender(engine, command, verify, prepare=restore)


def _small_files(setting: Setting) -> list[Contender]:
    lakeweir, rows, pieces = setting.lakeweir(), data.lineitem(setting.scale), setting.folder / "pieces"
    pieces.mkdir()
    whole = pyarrow.parquet.read_table(rows)
    size = -(-whole.num_rows // FILES)
    for n in range(FILES):
        pyarrow.parquet.write_table(whole.slice(n * size, size), pieces / f"{n:04}.parquet")

    def contender(engine: str, table_format: str) -> Contender:
        table = Table(str(setting.folder / engine), table_format)
        lakeweir.run("add-files", table, pieces, "--copy", *table.options)

        def verify() -> None:
            check.same_rows(check.written_rows(table.location, is_delta=table.is_delta), rows)
            assert len(lakeweir.json_lines("files", table)) <= 2 + setting.scale

        command = [
            lakeweir.binary,
            "compact",
            table,
            "--compression",
            "snappy",
            "--memory",
            "512MiB",
            "--quiet",
        ]
        if engine == "deltalake":
            command = python("calls.optimize", location=table.location, target_size=TARGET_SIZE)
        return restoring(engine, table, command, verify)

    engines = {**setting.formats, **({"deltalake": "delta"} if "deltalake" in setting.engines else {})}
    return [contender(engine, table_format) for engine, table_format in engines.items()]


def _many_partitions(setting: Setting) -> list[Contender]:
    """Loads rows that cycle through 10,000 partitions and compacts two such loads."""
    lakeweir, rows, count = (
        setting.lakeweir(),
        setting.folder / "rows.parquet",
        int(5_000_000 * setting.scale),
    )
    with connect_duckdb() as connection:
        connection.execute(f"COPY (SELECT i AS id, i % 10000 AS p FROM range({count}) t(i)) TO '{rows}'")
    limited = ["prlimit", "--nofile=256", lakeweir.binary, "--memory", "512MiB", "--quiet"]

    def contenders(engine: str, table_format: str) -> list[Contender]:
        loaded, compacted = (Table(str(setting.folder / f"{engine}-{n}"), table_format) for n in range(2))

        def verify(table: Table, copies: int) -> Callable[[], None]:
            def one_full_file_each() -> None:
                files = lakeweir.json_lines("files", table)
                assert [file["rows"] for file in files] == [copies * count // 10_000] * 10_000
                stored = [Path(file["path"]) for file in files[::1000]]
                assert all(
                    pyarrow.parquet.read_metadata(path).num_rows == files[0]["rows"] for path in stored
                )

            return one_full_file_each

        for _ in range(2):
            lakeweir.load(compacted, rows, "--partition-by", "p")
        load = [*limited, "load", loaded, rows, *loaded.options, "--partition-by", "p"]
        compaction = restoring(engine, compacted, [*limited, "compact", compacted], verify(compacted, 2))
        return [
            Contender(engine, load, verify(loaded, 1), variant="load", output=loaded.path),
            replace(compaction, variant="compact two loads"),
        ]

    return [
        one for engine, table_format in setting.formats.items() for one in contenders(engine, table_format)
    ]


WORKLOADS = [
    Workload("compact", "lineitem from 1,000 files, in 512 MiB", _small_files),
    Workload(
        "ten-thousand", "5 million rows in 10,000 partitions, in 512 MiB and 256 files", _many_partitions
    ),
]
