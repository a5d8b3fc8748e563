"""A small append to a table with a history. lakeweir is timed as a whole process, a peer as one call."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.parquet as pq

from bench import check, data
from bench.model import Contender, Setting, Workload, python
from bench.peers.load import catalog
from bench.tables import engine_of, peer_access, peer_of, tables
from interop.harness.cli import Lakeweir, Table
from interop.harness.servers import S3


@dataclass
class Append:
    """Appends of one file to a table that holds nothing else. Each run adds a commit."""

    lakeweir: Lakeweir
    table: Table
    rows: Path
    storage: S3 | None = None
    commits: int = 0

    def fill(self, commits: int, *flags: str) -> None:
        while self.commits < commits:
            self.lakeweir.load(self.table, self.rows, *flags)
            self.commits += 1

    def ours(self) -> Contender:
        command = [self.lakeweir.binary, "load", self.table, self.rows, "--quiet"]
        return Contender(
            engine_of(self.table),
            command,
            lambda: self._check(self.table.location),
            prepare=self._count,
            env=self.lakeweir.env,
            against=peer_of(self.table),
        )

    def theirs(self, setting: Setting) -> Contender:
        engine, folder = peer_of(self.table), tempfile.mkdtemp(dir=setting.folder)
        location, storage = peer_access(self.table, self.storage)
        call = {
            "engine": engine,
            "location": location,
            "storage": storage,
            "source": self.rows,
            "folder": folder,
        }

        def check_rows() -> None:
            if self.table.is_delta:
                self._check(location)
            else:
                self._check(catalog(folder, **storage).load_table("bench.t").metadata_location)

        return Contender(
            engine, python("calls.append", **call), check_rows, prepare=self._count, against=engine
        )

    def _count(self) -> None:
        self.commits += 1

    def _check(self, location: str) -> None:
        written = check.written_rows(location, self.storage, is_delta=self.table.is_delta)
        check.same_rows(written, self.rows, self.commits)


def first_rows(setting: Setting, count: int) -> Path:
    file = setting.folder / "few.parquet"
    pq.write_table(pq.ParquetFile(data.lineitem(0.01)).read().slice(0, count), file)
    return file


def _history(setting: Setting) -> list[Contender]:
    contenders, rows = [], first_rows(setting, 100)
    lengths = 10, max(20, int(1000 * setting.scale))
    for commits in lengths:
        for table in tables(setting, f"{setting.folder}/{commits}"):
            ours = Append(setting.lakeweir(), table, rows)
            ours.fill(commits - 1)
            theirs = Append(ours.lakeweir, replace(table, location=f"{table}-peer"), rows)
            if table.is_delta:  # an Iceberg table records its place, and cannot be copied
                shutil.copytree(table.location, theirs.table.location)
                theirs.commits = ours.commits
            theirs.fill(commits - 1)
            for contender in ours.ours(), theirs.theirs(setting):
                first = f"{contender.engine}, commit {lengths[0]}"
                contenders.append(replace(contender, variant=f"commit {commits}", against=first))
    return [contender for contender in contenders if contender.engine in setting.engines]


WORKLOADS = [Workload("append", "100 rows onto a short and a long history", _history)]
