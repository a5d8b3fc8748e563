"""Spells Python's values as JSON."""

import datetime
import decimal
import json
import uuid
from collections.abc import Mapping
from typing import Any


def as_json(value: Any) -> str:
    try:
        return json.dumps(value)
    except TypeError:
        pass
    if isinstance(value, Mapping):
        return (
            "{" + ",".join(f"{json.dumps(str(name))}:{as_json(item)}" for name, item in value.items()) + "}"
        )
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(as_json, value)) + "]"
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' nulls
        return "null"
    if isinstance(value, decimal.Decimal):
        return f"{value:f}"
    if isinstance(value, datetime.date | datetime.time):
        return json.dumps(value.isoformat())
    if isinstance(value, uuid.UUID):
        return json.dumps(str(value))
    if getattr(getattr(value, "dtype", None), "kind", "?") in "biuf":  # numpy's numbers and arrays
        return as_json(value.tolist())
    raise TypeError(f"a dict cannot carry a value of type {type(value).__name__}")
