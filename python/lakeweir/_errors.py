"""One class of error for each exit status of the engine."""

from typing import ClassVar


class Error(Exception):
    """A call failed. Unless its class says otherwise, nothing was committed.

    Where a row is at fault, `file`, `row` (from 1), `line` and `column` say which.
    `arguments` names the arguments that the message offers as a way out.
    """

    status: ClassVar[int] = 1
    file: str | None = None
    row: int | None = None
    line: int | None = None
    column: str | None = None
    arguments: tuple[str, ...] = ()


class RowError(Error):
    """The table cannot take a row as it is."""


class NoTableError(Error):
    """There is no table under the name."""


class CheckError(Error):
    """A `check` has returned rows, some of which the message shows, or could not be run."""


class UsageError(Error, ValueError):
    """An argument is unknown, or its value is wrong."""

    status = 2


class ConflictError(Error):
    """Another writer did something that this write cannot be reconciled with."""

    status = 3


class UnknownOutcomeError(Error):
    """The commit may have landed. Repeat the write with its token, or look at the history."""

    status = 4


class PartlyDoneError(Error):
    """A job of several commits failed after some, which stand."""

    status = 5


class LakeweirWarning(UserWarning):
    """Something that the engine guessed, or upkeep that failed after a commit."""


BY_STATUS = {kind.status: kind for kind in (UsageError, ConflictError, UnknownOutcomeError, PartlyDoneError)}
BY_SIGN: dict[str, type[Error]] = {"check_failed": CheckError, "row": RowError, "no_table": NoTableError}
