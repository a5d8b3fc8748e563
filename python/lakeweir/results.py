"""What calls return. The fields are those that the commands print with --json."""

import dataclasses
import datetime
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Result:
    """A write. `version` is Delta's version, or Iceberg's sequence number."""

    version: int
    snapshot_id: int | None = None
    already_committed: bool
    rows_read: int = 0
    rows_added: int
    rows_deleted: int
    rows_rejected: int
    rows_superseded: int = 0
    rows_skipped: int = 0
    files_added: int
    files_removed: int
    bytes_added: int
    columns_added: list[str] = field(default_factory=list)
    columns_retyped: list[str] = field(default_factory=list)
    checkpoint_due: bool = field(default=False, repr=False)
    checkpoint_written: bool = field(default=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class LoadResult(Result):
    """The fields of its own are filled by `new_files=True`."""

    commits: int | None = None
    files_loaded: int | None = None
    files_skipped: int | None = None
    bad_files: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class CompactResult(Result):
    commits: int
    bytes_removed: int
    deletes_carried: int


@dataclass(frozen=True, kw_only=True)
class Group:
    """Files that a compaction would rewrite together."""

    files: int
    rows: int
    bytes: int
    partition: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class VacuumResult:
    versions_expired: int
    files_removed: int
    bytes_freed: int
    files_left_outside: int = 0
    paths: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Holder:
    name: str
    remedy: str


@dataclass(frozen=True, kw_only=True)
class EraseResult:
    version: int
    snapshot_id: int | None = None
    rows_erased: int
    files_rewritten: int
    bytes_rewritten: int
    versions_expired: int
    metadata_files_cleaned: int
    files_removed: int
    bytes_freed: int
    holders: list[Holder] = field(default_factory=list)
    dry_run: bool


@dataclass(frozen=True, kw_only=True)
class TableStatus:
    table: str
    format: str | None = None
    version: int
    last_commit: datetime.datetime | None = None
    last_operation: str | None = None
    rows: int
    bytes: int
    files: int
    small_files: int
    deleted_share: float
    needs: list[str] = field(default_factory=list)
    read_only: str | None = None
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class MaintainResult:
    table: str
    needs: list[str] = field(default_factory=list)
    version: int
    commits: int
    files_rewritten: int
    files_added: int
    versions_expired: int
    files_removed: int
    bytes_freed: int
    postponed: bool
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class DropResult:
    table: str
    location: str
    metadata_file: str | None = None
    files_removed: int
    bytes_freed: int
    files_left: int
    paths: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class RelocateResult:
    location: str
    moved_from: str | None = None


@dataclass(frozen=True, kw_only=True)
class VerifyResult:
    """True if the table has no fault."""

    faults: list[str] = field(default_factory=list)
    files: int
    rows: int

    def __bool__(self) -> bool:
        return not self.faults


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    detail: str
    rows: int = 0
    seconds: float = 0
    bytes_spilled: int = 0


@dataclass(frozen=True, kw_only=True)
class Explanation:
    columns: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str
    type: str
    required: bool
    identity: str = ""


@dataclass(frozen=True, kw_only=True)
class SizeClass:
    min_bytes: int
    files: int


@dataclass(frozen=True, kw_only=True)
class Health:
    """`next` is the command that the table needs, if any, and `why` the reason."""

    file_sizes: list[SizeClass] = field(default_factory=list)
    deleted_share: float
    partitions: int
    largest_partition: str | None = None
    skew: float
    next: str | None = None
    why: str | None = None


@dataclass(frozen=True, kw_only=True)
class Info:
    location: str
    format: str
    format_version: int | None = None
    protocol: str
    version: int
    snapshot_id: int | None = None
    columns: list[Column]
    key: list[str] = field(default_factory=list)
    partition_by: str
    sort_by: str
    properties: dict[str, str] = field(default_factory=dict)
    rows: int
    deleted_rows: int
    files: int
    bytes: int
    tokens: dict[str, int] = field(default_factory=dict)
    health: Health


@dataclass(frozen=True, kw_only=True)
class File:
    """A live data file. `rows` includes the deleted ones."""

    path: str
    rows: int
    deleted_rows: int
    bytes: int
    partition: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Commit:
    version: int
    snapshot_id: int | None = None
    time: datetime.datetime
    operation: str
    token: str | None = None
    message: str | None = None
    inputs: list[str] = field(default_factory=list)
    more_inputs: int = 0
    restored_version: int | None = None
    engine: str | None = None
    engine_operation: str | None = None
    rows_added: int
    rows_deleted: int
    files_added: int
    files_removed: int
    bytes_added: int


@dataclass(frozen=True, kw_only=True)
class Ref:
    """A tag or a branch. `time` is when its version was committed."""

    name: str
    kind: str
    version: int
    snapshot_id: int | None = None
    time: datetime.datetime


@dataclass(frozen=True, kw_only=True)
class LoadedFile:
    """An input that `new_files=True` knows, and the commit that took it."""

    path: str
    bytes: int
    fate: str
    version: int | None = None
    time: datetime.datetime


@dataclass(frozen=True, kw_only=True)
class Followed:
    """What a run did to a mirror, which has rows_copied, or to a topic's table, which has records."""

    table: str
    rows_copied: int = 0
    records: int = 0
    changes: int
    rows_skipped: int = 0
    rows_rejected: int
    left_out: str | None = None


@dataclass(frozen=True, kw_only=True)
class Slot:
    """A replication slot, and how much log the server kept for it."""

    slot: str
    database: str
    held_bytes: int


def parsed(kind: type[T], printed: Any) -> T:
    """Returns what a command printed as one of these classes."""
    inner: Any = kind
    if dataclasses.is_dataclass(kind):
        given: Mapping[str, Any] = printed
        fields = (f for f in dataclasses.fields(kind) if given.get(f.name) is not None)
        return kind(**{f.name: parsed(f.type, given[f.name]) for f in fields})  # type: ignore[arg-type]
    if typing.get_origin(kind) is list:
        printed = [parsed(typing.get_args(kind)[0], item) for item in printed]
    elif inner in (datetime.datetime, datetime.datetime | None):
        printed = datetime.datetime.fromisoformat(printed)
    elif inner == int | None:  # Snapshot ids come as strings.
        printed = int(printed)
    return typing.cast(T, printed)
