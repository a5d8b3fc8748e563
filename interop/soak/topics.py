"""A follower of two Kafka topics: one is appended, and one is upserted by key."""

import functools
import random

from interop.harness.cli import Table
from interop.harness.kafka import Topic
from interop.harness.rows import Rows
from interop.soak.lake import Lake
from interop.soak.trial import Actor, Trial
from interop.soak.versions import rewind

FOLLOWER_LIFE_SECONDS = 1, 15


def produce(trial: Trial, *topics: Topic) -> None:
    for _ in trial.rounds(1):
        for topic in topics:
            topic.send()


class Topics:
    def __init__(self, trial: Trial, lake: Lake, log: Topic, state: Topic) -> None:
        self.trial, self.log, self.state = trial, log, state
        self.tables = [
            lake.create(log.name, "id long, seq long"),
            lake.create(state.name, "id long, seq long", "--key", "id"),
        ]
        flags = "--topics", f"{log.name},{state.name}", "--key", f"{state.name}=id", "--flush-every", "500ms"
        self.command = "follow", log.broker.url, lake.root, *flags
        # A follower stops if its table goes back to before it had offsets.
        trial.lakeweir.run(*self.command, "--once")
        self.first_flushes = self.flushes()
        self.actors: list[Actor] = [self.follow, functools.partial(rewind, trial, self.tables)]

    def flushes(self) -> set[int]:
        """The versions of the appended table that a follower has made."""
        history = self.trial.lakeweir.json_lines("history", self.tables[0])
        return {commit["version"] for commit in history if commit.get("engine_operation") == "stream"}

    def follow(self) -> None:
        for _ in self.trial.rounds(0.5):
            life = random.uniform(*FOLLOWER_LIFE_SECONDS)
            self.trial.attempt("follow kafka", *self.command, life=life)

    def finish(self) -> dict[Table, Rows]:
        assert self.flushes() - self.first_flushes, "the killed followers committed nothing"
        self.trial.lakeweir.run(*self.command, "--once")
        latest = [row for row in self.state.latest.values() if row]
        return dict(zip(self.tables, (self.log.appended, latest), strict=True))
