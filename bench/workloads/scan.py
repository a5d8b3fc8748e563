"""Reading a table that lakeweir wrote into Arrow."""

from dataclasses import dataclass
from pathlib import Path

from bench import check, data
from bench.model import Contender, Setting, Workload, python
from bench.peers import calls
from bench.tables import engine_of, peer_access, peer_of, tables
from interop.harness.cli import Lakeweir, Table
from interop.harness.servers import S3


@dataclass(frozen=True)
class Scan:
    table: Table
    want: Path
    where: str | None = None
    storage: S3 | None = None

    def ours(self, lakeweir: Lakeweir) -> Contender:
        flags = ["--where", self.where] if self.where else []
        command = [lakeweir.binary, "scan", self.table, "--output-format", "arrow", *flags]
        return Contender(
            engine_of(self.table),
            command,
            lambda: check.same_rows(lakeweir.scan(self.table, *flags).to_reader(), self.want),
            env=lakeweir.env,
            against=peer_of(self.table),
            discard_stdout=True,
        )

    def theirs(self) -> Contender:
        engine, where = peer_of(self.table), self.where or "true"
        location, storage = peer_access(self.table, self.storage)
        return Contender(
            engine,
            python("calls.read", engine=engine, location=location, storage=storage, where=where),
            lambda: check.same_rows(calls.read(engine, location, storage, where).to_reader(), self.want),
            against=engine,
        )

    def contenders(self, setting: Setting, lakeweir: Lakeweir) -> list[Contender]:
        return [one for one in (self.ours(lakeweir), self.theirs()) if one.engine in setting.engines]


def _full_scan(setting: Setting) -> list[Contender]:
    contenders, rows = [], data.lineitem(setting.scale)
    for table in tables(setting, str(setting.folder)):
        setting.lakeweir().load(table, rows, "--compression", "snappy")
        contenders += Scan(table, rows).contenders(setting, setting.lakeweir())
    return contenders


WORKLOADS = [Workload("scan", "All of lineitem to Arrow", _full_scan)]
