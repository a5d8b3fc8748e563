"""Looks after a lake's tables beside their writers."""

import random

from interop.harness.cli import Table
from interop.soak.lake import Lake
from interop.soak.trial import Trial

# Longer than any write takes, and short enough for versions to expire during the soak.
RETENTION = "90s"


def look_after(trial: Trial, lake: Lake, tables: list[Table]) -> None:
    """The first table is the busiest, and is vacuumed in every round."""
    for _ in trial.rounds(3):
        trial.attempt("status", "status", lake.root)
        trial.attempt("maintain", "maintain", lake.root)
        trial.attempt("compact", "compact", random.choice(tables))
        for table in tables[0], random.choice(tables[1:]):
            trial.attempt("vacuum", "vacuum", table, "--retain", RETENTION, "--force")
