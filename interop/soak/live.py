"""One table with a key under every kind of writer, and a copy that follows its changes."""

import random
import sys
from pathlib import Path

from interop.harness.cli import Lakeweir, Table
from interop.harness.rows import Rows
from interop.install import ROOT
from interop.soak.lake import Lake, as_csv, as_rows
from interop.soak.served import Served
from interop.soak.trial import Trial

# Each writer has keys of its own, so that the order between writers does not matter.
UPSERTED, STREAMED, FIRST_LOADED = range(20_000), range(100_000, 120_000), 1_000_000
COUNTED, FROM_PYTHON, STAGED = range(200_000, 200_200), range(300_000, 302_000), range(400_000, 400_500)

# It adds, so a statement that was applied twice shows. The bounds keep it off most files of other writers.
COUNT = """MERGE INTO t USING (SELECT unnest({ids}) AS id) s
ON t.id = s.id AND t.id BETWEEN {first} AND {last}
WHEN MATCHED AND t.v = 3 THEN DELETE
WHEN MATCHED THEN UPDATE SET v = t.v + 1
WHEN NOT MATCHED THEN INSERT VALUES (s.id, 1)"""

COPY = """MERGE INTO replica r USING changes(t) s ON r.id = s.id
WHEN MATCHED AND s._change_type = 'delete' THEN DELETE
WHEN MATCHED THEN UPDATE SET v = s.v
WHEN NOT MATCHED AND s._change_type <> 'delete' THEN INSERT VALUES (s.id, s.v)"""


class Live:
    def __init__(self, trial: Trial, lake: Lake, log: Path) -> None:
        self.trial = trial
        self.table = lake.create("served/t", "id long, v long", "--key", "id")
        self.replica = lake.create("replica", "id long, v long")
        self.copy = "sql", COPY, f"--table=t={self.table}", f"--table=replica={self.replica}"
        self.want: dict[int, int] = {}
        self.tables = [self.table, self.replica]
        self.served = Served(trial, self.table, log)
        self.actors = [self.load, self.upsert, self.merge, self.python, self.stream, self.replicate]
        self.actors.append(self.served.watch_and_kill)
        if not self.table.is_delta:
            self.actors.append(self.publish)

    def write(self, name: str, n: int, rows: dict[int, int]) -> None:
        self.trial.insist(name, "load", self.table, "-", "--token", f"{name}:{n}", stdin=as_csv(rows))
        self.want.update(rows)

    def load(self) -> None:
        for n in self.trial.rounds(4):
            first = FIRST_LOADED + 1000 * n
            self.write("load", n, dict.fromkeys(range(first, first + 1000), n))

    def upsert(self) -> None:
        for n in self.trial.rounds(2):
            self.write("upsert", n, dict.fromkeys(random.sample(UPSERTED, 300), n))

    def merge(self) -> None:
        for n in self.trial.rounds(3):
            ids = random.sample(COUNTED, 60)
            flags = f"--table=t={self.table}", "--token", f"merge:{n}"
            statement = COUNT.format(ids=ids, first=min(ids), last=max(ids))
            self.trial.insist("sql MERGE", "sql", statement, *flags, refusal="changed meanwhile")
            for key in ids:
                count = self.want.pop(key, 0)
                if count != 3:
                    self.want[key] = count + 1

    def python(self) -> None:
        env = {"LAKEWEIR_BIN": str(self.trial.lakeweir.binary), "PYTHONPATH": f"{ROOT}:{ROOT / 'python'}"}
        python = Lakeweir(Path(sys.executable), env)
        for n in self.trial.rounds(5):
            rows = dict.fromkeys(random.sample(FROM_PYTHON, 200), n)
            script = "-m", "interop.soak.python_writer", self.table, n, *rows
            self.trial.insist("python", *script, program=python)
            self.want.update(rows)

    def stream(self) -> None:
        for lsn in self.trial.rounds(0.2):
            gone, *kept = random.sample(STREAMED, 30)
            events = [{"op": "upsert", "row": {"id": key, "v": lsn}} for key in kept]
            self.served.send(*events, {"op": "delete", "key": {"id": gone}}, {"op": "commit", "lsn": lsn})
            self.want.update(dict.fromkeys(kept, lsn))
            self.want.pop(gone, None)

    def publish(self) -> None:
        """Stages rows on a branch while main moves on. Those of every third branch must never arrive."""
        for n in self.trial.rounds(3):
            branch, rows = f"staging{n}", dict.fromkeys(random.sample(STAGED, 50), n)
            self.trial.ensure("branch", "branch", self.table, branch, already="is taken")
            flags = "--branch", branch, "--token", f"staged:{n}"
            self.trial.insist("load --branch", "load", self.table, "-", *flags, stdin=as_csv(rows))
            if n % 3 != 2:
                self.trial.insist("publish", "publish", self.table, branch)
                self.want.update(rows)
            self.trial.ensure(
                "branch --delete", "branch", self.table, branch, "--delete", already="no branch"
            )

    def replicate(self) -> None:
        for _ in self.trial.rounds(3):
            self.trial.insist("sql changes(t)", *self.copy)

    def finish(self) -> dict[Table, Rows]:
        self.served.stop()
        self.trial.lakeweir.run(*self.copy)
        return dict.fromkeys(self.tables, as_rows(self.want))
