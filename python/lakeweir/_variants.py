"""Finds the variants of a table, which take dicts as JSON. A struct would give them all the same members."""

import base64
import json
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

_WORDS = re.compile(r'"(?:[^"]|"")*"|\([^)]*\)|[<>,]|[^\s<>,(]+')


@dataclass(frozen=True)
class Type:
    """A type of the table. A struct's parts are by their names in lower case."""

    kind: str
    parts: dict[str, "Type"] = field(default_factory=dict)

    def holds_variant(self) -> bool:
        return self.kind == "variant" or any(part.holds_variant() for part in self.parts.values())

    def part(self, name: object = None) -> "Type":
        """Returns a struct's field, a list's element or a map's value."""
        return self.parts.get(str(name).lower() if self.kind == "struct" else "", UNKNOWN)


UNKNOWN = Type("")

Target: TypeAlias = Callable[[Any], Type]
"""Gives the struct of the table's columns, for an Arrow table without rows that has the frame's."""


def of_columns(columns: list[str]) -> Type:
    """Reads columns as an explanation spells them."""
    return _nested("struct", iter(_WORDS.findall(",".join(columns) + ">")))


def _nested(kind: str, words: Iterator[str]) -> Type:
    parts, end = {}, ","
    while end == ",":
        name = next(words) if kind == "struct" else ""
        if name.startswith('"'):
            name = name[1:-1].replace('""', '"')
        part = Type(next(words))
        if part.kind in ("struct", "list", "map"):
            next(words)
            part = _nested(part.kind, words)
        parts[name.lower()] = part
        end = next(word for word in words if word in (",", ">"))
    return Type(kind, parts)


def of_state(state: str) -> Type:
    """Reads the columns of a transaction."""
    packed = base64.urlsafe_b64decode(state.strip().rpartition(".")[2] + "==")
    layout = json.loads(zlib.decompress(packed, -zlib.MAX_WBITS))["target"]["layout"]
    return _stored({"kind": "struct", "fields": layout["schema"]})


def _stored(stored: dict[str, Any]) -> Type:
    kind, fields = stored["kind"], stored.get("fields", [])
    return Type(
        kind, {one["name"].lower() if kind == "struct" else "": _stored(one["type"]) for one in fields}
    )
