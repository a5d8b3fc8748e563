"""Following Kafka, against a consumer of the same library that drops what it reads."""

from functools import partial

import pyarrow.compute as pc

from bench.model import Contender, Setting, Workload, python
from interop import install
from interop.harness.cli import Table
from interop.harness.kafka import kafka
from interop.harness.readers import read_peer


def _backlog(setting: Setting, keys: int) -> list[Contender]:
    broker, count = setting.cleanup.enter_context(kafka()), int(5_000_000 * setting.scale)
    broker.run("create", "events", 6)
    rows, total = map(int, broker.run("fill", "events", count, int(keys * setting.scale)).split())

    def check(table: Table) -> None:
        column = read_peer(table)["seq"]
        if (got := (len(column), pc.sum(column).as_py())) != (rows, total):
            raise AssertionError(f"the rows and the sum of seq are {got}, not {(rows, total)}")

    flags = ["--topics", "events", "--once", "--memory", "512MiB", *["--key", "id"] * bool(keys)]
    peer, contenders = "franz-go", []
    for engine, name in setting.formats.items():
        root = setting.folder / engine
        table = Table(f"{root}/events", name)
        command: list[object] = [
            setting.lakeweir().binary,
            "follow",
            broker.url,
            root,
            *flags,
            *table.options,
        ]
        contenders.append(Contender(engine, command, partial(check, table), output=root, against=peer))
    if "spark" in setting.engines:
        root, jars = setting.folder / "spark", f"{install.jars()}/*:{install.spark_kafka()}/*"
        command = python("kafka.backlog", address=broker.address, root=root, jars=jars, keyed=bool(keys))
        checked = partial(check, Table(f"{root}/events", "iceberg-v2"))
        contenders.append(Contender("spark", command, checked, output=root, against=peer))
    return [*contenders, Contender(peer, broker.command("drop", "events", count), lambda: None, against=peer)]


WORKLOADS = [
    Workload("kafka-backlog", "A backlog of 5,000,000 JSON events of 300 bytes", partial(_backlog, keys=0)),
    Workload(
        "kafka-upserts",
        "The same backlog, as upserts over 1,000,000 random keys",
        partial(_backlog, keys=1_000_000),
    ),
]
