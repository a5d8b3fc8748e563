"""Spells keyword arguments as the flags that they are named after."""

import datetime
import os
from collections.abc import Mapping

from lakeweir._errors import UsageError

_NAME_LISTS = {"key", "columns", "zorder"}
_TERM_LISTS = {"partition_by", "sort_by"}
_PATHS = {"output", "rejects", "spill_dir", "state_dir", "warehouse", "kafka_ca", "kafka_cert", "kafka_key"}
_SIZES = {"memory", "target_file_size", "task_size", "commit_size"}


def command_line(command: str, positional: list[str], options: Mapping[str, object]) -> list[str]:
    flags = [
        f"--{name.replace('_', '-')}={text}"
        for name, value in options.items()
        if value is not None
        for text in _texts(command, name, value)
    ]
    return [*command.split(), "--json", *flags, "--", *positional]


def _texts(command: str, name: str, value: object) -> list[str]:
    """Returns a text for each time that the flag is given."""
    if isinstance(value, Mapping):
        if any("=" in str(key) for key in value):
            raise UsageError(f"the names in {name} cannot hold =")
        return [f"{key}={_text(item)}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        if name == "columns" and not value:
            raise UsageError("columns is empty; name some, or leave it out to get all")
        if not value and command != "alter":
            return []
        by_table = command == "follow" and any("=" in str(term) for term in value)
        if name in _NAME_LISTS and not by_table:
            return [",".join(map(_quoted, value))]
        if name in _TERM_LISTS and not by_table:
            return [",".join(value)]
        return [_text(item) for item in value]
    if name in _PATHS:
        return [os.path.expanduser(_text(value))]
    if name in _SIZES and isinstance(value, int):
        return [f"{value}B"]
    return [_text(value)]


def _quoted(column: str) -> str:
    plain = column == column.strip() and not set(column) & set(',"()')
    return column if plain else '"' + column.replace('"', '""') + '"'


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str | int | float) or type(value).__name__ in ("Decimal", "UUID", "ZoneInfo"):
        return str(value)
    raise UsageError(f"no argument takes a value of type {type(value).__name__}")
