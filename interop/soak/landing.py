"""The guide's pipeline: new files into one table, and MERGE of changes(t) into three more."""

import functools
import random
from pathlib import Path

from interop.harness.cli import Table
from interop.harness.rows import Rows
from interop.pipeline import Pipeline
from interop.soak.lake import Lake
from interop.soak.trial import Actor, Trial
from interop.soak.versions import rewind


class Landing:
    def __init__(self, trial: Trial, lake: Lake, folder: Path) -> None:
        self.trial = trial
        self.pipeline = Pipeline(trial.lakeweir, lake.root, [lake.leader], random.getrandbits(32), folder)
        self.tables = list(self.pipeline.tables.values())
        if lake.is_both:
            for table in self.tables:
                trial.lakeweir.run("alter", table, "--format", "both")
        self.pipeline.sender.deliver(0, with_plan=True)
        self.pipeline.add_column()
        rewound = [self.pipeline.tables[name] for name in ("raw", "totals")]
        self.actors: list[Actor] = [self.deliver, self.load, self.load, self.derive]
        self.actors.append(functools.partial(rewind, trial, rewound))

    def deliver(self) -> None:
        for n in self.trial.rounds(2):
            self.pipeline.sender.deliver(n, with_plan=True)

    def load(self) -> None:
        for _ in self.trial.rounds(4):
            self.trial.attempt("load --new-files", *self.pipeline.load)

    def derive(self) -> None:
        for _ in self.trial.rounds(4):
            self.trial.insist("sql pipeline", *self.pipeline.derive)

    def finish(self) -> dict[Table, Rows]:
        self.trial.lakeweir.run(*self.pipeline.load)
        self.trial.lakeweir.run(*self.pipeline.derive)
        return {self.pipeline.tables[name]: rows for name, rows in self.pipeline.wanted().items()}
