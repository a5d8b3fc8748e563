"""What a task costs on Temporal, beyond its work: a load of tiny files, one in each task."""

import subprocess

from bench.model import Contender, Setting, Workload
from interop.harness import servers
from interop.harness.cli import Table
from interop.harness.readers import read_peer

TASKS = 300


def _tiny_tasks(setting: Setting) -> list[Contender]:
    lakeweir, inputs = setting.lakeweir(), setting.folder / "inputs"
    inputs.mkdir()
    for n in range(TASKS):
        (inputs / f"{n:04}.csv").write_text(f"id\n{n}\n")
    temporal = ["--temporal", setting.cleanup.enter_context(servers.temporal())]
    worker = lakeweir.start("worker", *temporal, "--tasks", 4, "--quiet", stderr=subprocess.DEVNULL)
    setting.cleanup.enter_context(worker)
    setting.cleanup.callback(worker.terminate)

    def contender(engine: str, table_format: str) -> Contender:
        table = Table(str(setting.folder / engine), table_format)
        command = [
            lakeweir.binary,
            "load",
            table,
            inputs,
            *table.options,
            *temporal,
            "--task-size",
            "1B",
            "-q",
        ]

        def verify() -> None:
            assert len(lakeweir.json_lines("files", table)) == TASKS
            assert sorted(read_peer(table)["id"].to_pylist()) == list(range(TASKS))

        return Contender(engine, command, verify, output=table.path)

    return [contender(engine, table_format) for engine, table_format in setting.formats.items()]


WORKLOADS = [
    Workload("tasks", f"{TASKS} tasks of one row each, on Temporal's development server", _tiny_tasks)
]
