"""What the derived side of a table of both formats costs, against the leading format alone."""

from dataclasses import replace

from bench import check, data
from bench.model import Contender, Setting, Workload
from bench.workloads.append import Append, first_rows
from bench.workloads.load import Load
from interop.harness.cli import Table


def _load(setting: Setting) -> list[Contender]:
    if "lakeweir-delta" not in setting.engines:
        return []
    in_delta = replace(setting, engines=["lakeweir-delta"])
    (alone,) = Load().ours(in_delta)
    command = ["both" if word == "delta" else word for word in alone.command]
    both = replace(alone, variant="both", command=command)

    def check_sides() -> None:
        both.check()
        check.same_rows(check.written_rows(str(both.output), is_delta=False), data.lineitem(setting.scale))

    return [replace(alone, against=alone.name), replace(both, check=check_sides, against=alone.name)]


def _history(setting: Setting) -> list[Contender]:
    """Each table is made in its leading format and converted. Its rows are checked on the derived side."""
    contenders, rows = [], first_rows(setting, 100)
    for commits in 10, max(20, int(1000 * setting.scale)):
        for engine, leader in setting.formats.items():
            alone, both = (
                Append(setting.lakeweir(), Table(f"{setting.folder}/{commits}/{leader}-{name}", leader), rows)
                for name in ("alone", "both")
            )
            both.fill(1)
            both.lakeweir.run("alter", both.table, "--format", "both")
            alone.fill(commits - 1)
            both.fill(commits - 1)
            both.table = replace(both.table, format="iceberg-v2" if both.table.is_delta else "delta")
            against = f"{engine}, commit {commits}"
            contenders += [
                replace(alone.ours(), variant=f"commit {commits}", against=against),
                replace(both.ours(), engine=engine, variant=f"both, commit {commits}", against=against),
            ]
    return contenders


WORKLOADS = [
    Workload("both-load", "lineitem into a table of both formats", _load),
    Workload("both-append", "100 rows onto a short and a long history, in both formats", _history),
]
