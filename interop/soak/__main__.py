"""Sets the stories up on a disk of their own, runs them all at once, and judges their tables."""

import argparse
import functools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from interop import soak
from interop.harness import cli
from interop.harness.kafka import Topic, kafka
from interop.soak.erasure import Erasure
from interop.soak.lake import LEADERS, Lake, Story
from interop.soak.landing import Landing
from interop.soak.live import Live
from interop.soak.topics import Topics, produce
from interop.soak.trial import DISK_BYTES, Actor, Trial
from interop.soak.upkeep import look_after
from interop.soak.versions import Ledger


@contextmanager
def own_disk(folder: Path) -> Iterator[Path]:
    """After a failure, what was on the disk stays in its place."""
    disk, copy = folder / "disk", folder / "copy"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "soak", disk], check=True)
    try:
        yield disk
    except BaseException:
        shutil.copytree(disk, copy)
        print(f"the tables and logs are kept in {folder}")
        raise
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
        if copy.exists():
            copy.replace(disk)


def judge(lake: Lake, stories: Sequence[Story]) -> None:
    want = {table: rows for story in stories for table, rows in story.finish().items()}
    for table, rows in want.items():
        lake.assert_holds(table, rows)
        lake.lakeweir.run("verify", table, "--deep")
    counts = {line["table"]: line["rows"] for line in lake.lakeweir.json_lines("status", lake.root.parent)}
    assert counts == {str(table): len(rows) for table, rows in want.items()}, f"status counts {counts}"
    print(f"{lake.kind}: {len(want)} tables are sound, and hold the model's {sum(counts.values())} rows")


def run(trial: Trial, folder: Path, kinds: Sequence[str]) -> None:
    with kafka() as broker, ExitStack() as servers:
        log, state = Topic(broker, "log", late_after=450), Topic(broker, "state", late_after=450)
        log.send()
        state.send()
        actors: list[Actor] = [trial.fill_disk_once, functools.partial(produce, trial, log, state)]
        lakes: list[tuple[Lake, list[Story]]] = []
        for kind in kinds:
            lake = Lake(trial.lakeweir, trial.disk / kind / "maintained", kind)
            (folder / kind).mkdir()
            live = Live(trial, lake, folder / kind / "server.log")
            servers.callback(live.served.kill)
            landing = Landing(trial, lake, folder / kind / "landing")
            stories: list[Story] = [live, landing, Topics(trial, lake, log, state), Ledger(trial, lake)]
            tables = [table for story in stories for table in story.tables]
            actors.append(functools.partial(look_after, trial, lake, tables))
            # An erasure may fail what runs beside it, so its table is out of the reach of `maintain`.
            stories.append(Erasure(trial, Lake(trial.lakeweir, trial.disk / kind, kind)))
            actors += [actor for story in stories for actor in story.actors]
            lakes.append((lake, stories))
        try:
            trial.run(actors)
        finally:
            trial.report()
        for lake, stories in lakes:
            judge(lake, stories)


def main() -> None:
    parser = argparse.ArgumentParser(description=soak.__doc__)
    parser.add_argument("--minutes", type=float, default=4, help="how long the actors go on")
    parser.add_argument("--format", choices=LEADERS, nargs="+", default=list(LEADERS))
    options, started = parser.parse_args(), time.monotonic()
    os.environ.pop("LAKEWEIR_CATALOG", None)
    folder = Path(tempfile.mkdtemp(prefix="soak-"))
    with own_disk(folder) as disk:
        run(Trial(cli.build(folder), disk, options.minutes * 60), folder, options.format)
    shutil.rmtree(folder)
    print(f"the soak passed in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
