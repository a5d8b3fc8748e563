"""Every command, flag and printed field has its counterpart. The Go tests keep the records true."""

import dataclasses
import inspect
import re
import typing

import lakeweir
import pytest
from lakeweir import Table, Transaction, options, results

from interop.install import ROOT

CALLS = {
    "load": [Table.load],
    "scan": [Table.scan, Table.export],
    "txn begin": [Table.begin],
    "txn write": [Transaction.write],
    "txn commit": [Transaction.commit],
    "txn abort": [Transaction.abort],
}

# These keep running, or only group others.
NO_CALL = {"serve", "worker", "txn"}

NO_ARGUMENT = {
    "": {"json", "version"},
    # Table.explain; header=False; and a watch does not return.
    "load": {"explain", "no_header", "watch"},
    "delete": {"no_header"},
    "erase": {"no_header"},
    "txn write": {"no_header"},
    # Table.count
    "scan": {"count"},
    # Table.loaded_files
    "history": {"files"},
    # The rows come back as Arrow.
    "changes": {"output", "output_format", "no_header", "spreadsheet"},
    # The statements are a string, tables are `tables`, and the rows come back as Arrow.
    "sql": {"file", "table", "output", "output_format", "no_header", "spreadsheet"},
    # The call is always --once.
    "follow": {"once", "listen", "auth_token_file", "tls_cert", "tls_key"},
}

RESULTS = {
    "load": results.Result,
    "load --new-files": results.LoadResult,
    "load --explain": results.Explanation,
    "compact": results.CompactResult,
    "compact --dry-run": results.Group,
    "drop": results.DropResult,
    "erase": results.EraseResult,
    "maintain": results.MaintainResult,
    "relocate": results.RelocateResult,
    "status": results.TableStatus,
    "files": results.File,
    "follow": results.Followed,
    "follow kafka": results.Followed,
    "history": results.Commit,
    "history --files": results.LoadedFile,
    "refs": results.Ref,
    "unfollow": results.Slot,
    "info": results.Info,
    "vacuum": results.VacuumResult,
    "verify": results.VerifyResult,
}

# Their calls return a name, nothing, or parts of the above.
NO_RESULT = {"tables", "rename", "register", "txn abort", "sql EXPLAIN"}


def recorded_flags():
    flags = {}
    for line in (ROOT / "testdata/api/commands.txt").read_text().splitlines():
        command, flag = re.match(r"lakeweir((?: [a-z][a-z-]*)*)(?: --([a-z0-9-]+))?", line).groups("")
        flags.setdefault(command.strip(), set()).update([flag.replace("-", "_")] if flag else [])
    return flags


FLAGS = recorded_flags()


def arguments_of(call):
    names = set()
    for name, parameter in inspect.signature(call).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            names |= typing.get_args(parameter.annotation)[0].__annotations__.keys()
        else:
            names.add(name)
    return names


def calls_of(command):
    name = command.replace("-", "_")
    found = [getattr(Table, name, None), getattr(lakeweir, name, None)]
    return CALLS.get(command) or list(filter(callable, found))


def test_the_flags_of_every_command_are_settings():
    assert FLAGS[""] - NO_ARGUMENT[""] == set(options.Settings.__annotations__)


@pytest.mark.parametrize("command", sorted(FLAGS.keys() - NO_CALL - {""}))
def test_a_command_has_a_call_with_its_flags(command):
    calls = calls_of(command)
    assert calls, "add a call, or list the command in NO_CALL"
    arguments = set().union(*map(arguments_of, calls))
    assert FLAGS[command] - arguments - NO_ARGUMENT.get(command, set()) == set()
    for call in calls:
        named = inspect.signature(call).parameters.keys()
        assert arguments_of(call) - named - FLAGS[command] - FLAGS[""] == set(), "these have no flag"


def has_field(kind, path):
    for name in path:
        while not dataclasses.is_dataclass(kind):
            kind = typing.get_args(kind)[0]
        kind = typing.get_type_hints(kind).get(name)
        if kind is None:
            return False
    return True


def test_results_have_every_printed_field():
    printed = re.findall(r"^(.+): \.(\S+)", (ROOT / "testdata/api/json.txt").read_text(), re.MULTILINE)
    assert len(printed) > 100
    paths = [(command, re.findall(r"\w+", path)) for command, path in printed if command not in NO_RESULT]
    assert [one for one in paths if one[0] not in RESULTS or not has_field(RESULTS[one[0]], one[1])] == []
