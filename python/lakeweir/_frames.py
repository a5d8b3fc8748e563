"""Turns what a program holds into the engine's input: Arrow streams, JSON Lines, or names of files."""

import io
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any, Protocol, TypeAlias

from lakeweir._batches import is_frame, write_frame, write_frames
from lakeweir._child import Feed
from lakeweir._errors import RowError, UsageError
from lakeweir._json import as_json
from lakeweir._variants import Target


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowBatch(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[object, object]: ...


FileName: TypeAlias = str | os.PathLike[str]
Frame: TypeAlias = ArrowStream | ArrowBatch
Dicts: TypeAlias = Iterable[Mapping[str, Any]] | Iterable[list[Any]]
Data: TypeAlias = Frame | FileName | Iterable[Frame] | Dicts | Iterable[FileName]

_LINES_BYTES = 256 << 10


@dataclass(frozen=True)
class Input:
    """Files by name, or else what `feed` writes, in a format."""

    names: list[str]
    feed: Feed | None = None
    format: str | None = None


def as_input(data: Data, target: Target | None = None) -> Input:
    if is_frame(data):
        return Input(["-"], lambda out: write_frame(data, out, target), "arrow")
    if _is_name(data):
        data = [data]  # type: ignore[assignment]
    if isinstance(data, Mapping | bytes | io.IOBase) or not isinstance(data, Iterable):
        raise UsageError(
            f"rows cannot be of type {type(data).__name__}; give a frame, a list of dicts, or a file's name"
        )
    rest = _unpaged(data)
    first = list(itertools.islice(rest, 1))
    items = itertools.chain(first, rest)
    if not first:
        return Input(["-"], lambda out: out.writelines([b"[]"]), "json")
    if _is_name(first[0]):
        # A lone dash would be our own pipe.
        return Input(["./-" if name == "-" else name for name in map(os.path.expanduser, items)])
    if isinstance(first[0], Mapping):
        return Input(["-"], lambda out: _write_dicts(items, out), "jsonl")
    return Input(["-"], lambda out: write_frames(items, out, target), "arrow")


def _unpaged(items: Iterable[Any]) -> Iterator[Any]:
    """An API gives its rows in pages, which are lists of dicts."""
    for item in items:
        if isinstance(item, list) and all(isinstance(row, Mapping) for row in item):
            yield from item
        else:
            yield item


def _is_name(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _write_dicts(rows: Iterable[Any], out: IO[bytes]) -> None:
    lines = bytearray()
    for number, row in enumerate(rows, 1):
        try:
            lines += as_json(row).encode() + b"\n"
        except TypeError as cause:
            error = RowError(f"row {number}: {cause}; convert it, or give the rows as a frame")
            error.row = number
            raise error from None
        if len(lines) > _LINES_BYTES:
            out.write(lines)
            lines.clear()
    out.write(lines)
