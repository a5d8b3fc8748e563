"""Runs workloads on lakeweir and on other engines, in turns, and checks every result.

  bench/run                                                  everything; takes long
  bench/run parquet csv                                      some workloads
  bench/run parquet --engines lakeweir,polars --runs 1 --scale 0.1      a quick look
  bench/run --from results.json --chart chart.svg            a chart of saved results

Inputs are generated once, into the cache folder. $LAKEWEIR_BIN names a binary that is already built.
"""

import argparse
import json
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from bench import chart, report
from bench.measure import measure
from bench.model import ENGINES, Setting
from bench.workloads import WORKLOADS
from interop.harness import cli
from interop.install import CACHE


def parse_arguments() -> argparse.Namespace:
    listing = "workloads:\n" + "\n".join(
        f"  {name:24}{workload.title}" for name, workload in WORKLOADS.items()
    )
    parser = argparse.ArgumentParser(
        "bench/run", description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", default=list(WORKLOADS))
    add("--engines", default=",".join(ENGINES), help="lakeweir, or some of: %(default)s")
    add("--runs", type=int, default=5, help="runs of each engine (%(default)s)")
    add("--scale", type=float, default=1, help="size of the inputs, as a TPC-H scale (%(default)s)")
    add("--no-check", action="store_true", help="do not read the results back")
    add("--folder", type=Path, default=CACHE, help="where tables are written (%(default)s)")
    add("--save", type=Path, default=CACHE / "results.json", help="where results go (%(default)s)")
    add("--from", type=Path, dest="saved", metavar="FILE", help="show saved results instead of measuring")
    add("--chart", type=Path, metavar="FILE", help="draw the results as SVG")
    arguments = parser.parse_args()
    chosen = arguments.engines.split(",")
    if unknown := (set(arguments.workloads) - WORKLOADS.keys()) | (set(chosen) - {"lakeweir", *ENGINES}):
        parser.error(f"no such workload or engine: {', '.join(sorted(unknown))}")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    arguments.engines = [engine for engine in ENGINES if engine in chosen or engine.split("-")[0] in chosen]
    return arguments


def run(arguments: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    lakeweir = cache(lambda: cli.build(scratch))
    results = {
        **report.environment(),
        "scale": arguments.scale,
        "checked": not arguments.no_check,
        "workloads": {},
    }
    for name in arguments.workloads:
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=scratch)))
            setting = Setting(lakeweir, arguments.engines, arguments.scale, folder, cleanup)
            rows = measure(WORKLOADS[name].contenders(setting), arguments.runs, not arguments.no_check)
        results["workloads"][name] = {
            "title": WORKLOADS[name].title,
            "results": [asdict(row) for row in rows],
        }
        print(report.table(name, results["workloads"][name]), flush=True)
        arguments.save.write_text(json.dumps(results, indent=1) + "\n")
    return results


def main() -> None:
    arguments = parse_arguments()
    if arguments.saved:
        results = json.loads(arguments.saved.read_text())
        for name, workload in results["workloads"].items():
            print(report.table(name, workload))
    else:
        with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.folder.resolve()) as scratch:
            results = run(arguments, Path(scratch))
        print(f"Saved in {arguments.save}")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(results))


if __name__ == "__main__":
    main()
