"""Looks after a lake's tables beside their writers."""

import random

from interop.harness.cli import Table
from interop.soak.lake import Lake
from interop.soak.trial import Trial


def look_after(trial: Trial, lake: Lake, tables: list[Table]) -> None:
    for _ in trial.rounds(3):
        trial.attempt("status", "status", lake.root)
        trial.attempt("maintain", "maintain", lake.root)
        trial.attempt("compact", "compact", random.choice(tables))
        for table in random.sample(tables, 2):
            trial.attempt("vacuum", "vacuum", table, "--retain", "90s", "--force")
