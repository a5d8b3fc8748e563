"""Several lakeweir processes at once, each adding rows of the columns writer and n."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from interop.harness.cli import Lakeweir, Table


def rows_of(writers: Iterable[int], appends: int) -> list[dict[str, int]]:
    return [{"writer": writer, "n": n} for writer in writers for n in range(appends)]


def race(lakeweir: Lakeweir, table: Table, writers: int, appends: int, *flags: str) -> list[Any]:
    """Each writer loads its rows one at a time. Returns the summaries in the order of rows_of."""

    def write(writer: int) -> list[Any]:
        command = ["load", table, "-", "--json", *table.options, *flags]
        loads = (lakeweir.run(*command, stdin=f"writer,n\n{writer},{n}\n") for n in range(appends))
        return [json.loads(load.stdout) for load in loads]

    with ThreadPoolExecutor(writers) as pool:
        return [summary for summaries in pool.map(write, range(writers)) for summary in summaries]
