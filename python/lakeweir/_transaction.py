"""A write that is spread over processes."""

from collections.abc import Iterable, Mapping
from typing import Unpack

from lakeweir import _calls, _child, _variants, options, results
from lakeweir._frames import Data, Input, as_input


class Transaction:
    """Tasks write files, anywhere, and one commit takes their messages. `Table.begin` makes it.

    It can be pickled, or made again from its `state`. Messages are strings.

    >>> txn = orders.begin(tasks=2)
    >>> messages = [txn.write(part, task=n) for n, part in enumerate([north, south])]
    >>> txn.commit(messages)
    """

    def __init__(self, state: str, **settings: Unpack[options.Settings]) -> None:
        self.state, self.settings = state, settings

    def _run(self, step: str, given: Mapping[str, object], rows: Input | None = None) -> list[str]:
        with _child.scratch() as folder:
            (folder / "state").write_text(self.state)
            positional = [str(folder / "state"), *(rows.names if rows else [])]
            return _calls.lines(
                f"txn {step}", positional, {**self.settings, **given}, rows, scratch=str(folder)
            )

    def write(self, data: Data, *, task: int, **given: Unpack[options.Reading]) -> str:
        """Writes one task's rows, and returns its message. Of several attempts at a task, one counts."""
        rows = as_input(data, lambda _: _variants.of_state(self.state))
        return self._run("write", {**given, "task": task}, rows)[0]

    def commit(self, messages: Iterable[str], **given: Unpack[options.Commit]) -> results.Result:
        """Commits the tasks' rows as one version. It is safe to repeat."""
        text = "".join(f"{message}\n" for message in messages).encode()
        return _calls.one(
            results.Result, self._run("commit", given, Input(["-"], lambda out: out.writelines([text])))
        )

    def abort(self) -> None:
        """Removes the tasks' files, unless the commit has landed or may."""
        self._run("abort", {})
