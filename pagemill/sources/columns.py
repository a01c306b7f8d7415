"""What a list or a crawl says of an input, kept in its source as a JSON object."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from typing import NamedTuple

import msgspec

from pagemill.storage import without_credentials

Plain = str | int | float | bool
_INT64 = range(-(1 << 63), 1 << 63)
_EXACT_AS_FLOAT = 1 << 53


class TypedColumn(NamedTuple):
    name: str
    kind: str  # Arrow's name for its type
    values: list[Plain | None]


def encode_columns(row: Mapping[str, object]) -> str:
    """Empty and binary values are left out, and a nested one becomes its JSON."""
    values = ((_clean(name), _plain(value)) for name, value in row.items())
    return msgspec.json.encode({name: v for name, v in values if v is not None}).decode()


def merge_columns(outer: str, inner: str) -> str:
    """A row that names a folder, an archive or a list speaks for all that is in it."""
    if not outer or not inner:
        return outer or inner
    return msgspec.json.encode(msgspec.json.decode(outer) | msgspec.json.decode(inner)).decode()


def typed_columns(rows: Sequence[str], taken: Iterable[str]) -> list[TypedColumn]:
    """The rows' values by column, under names that differ from `taken` even if case is ignored."""
    columns: dict[str, list[Plain | None]] = {}
    for index, row in enumerate(rows):
        for name, value in msgspec.json.decode(row).items() if row else ():
            if name not in columns:
                columns[name] = [None] * len(rows)
            columns[name][index] = value
    used, typed = set(taken), []
    for name, values in columns.items():
        shown = name
        while shown.lower() in used or (shown != name and shown in columns):
            shown = f"list_{shown}"
        used.add(shown.lower())
        typed.append(_typed(shown, values))
    return typed


def _typed(name: str, values: list[Plain | None]) -> TypedColumn:
    kinds = {type(value) for value in values if value is not None}
    if kinds == {bool}:
        return TypedColumn(name, "bool", values)
    if kinds == {int}:
        return TypedColumn(name, "int64", values)
    if kinds <= {int, float} and all(abs(v) <= _EXACT_AS_FLOAT for v in values if type(v) is int):
        return TypedColumn(name, "float64", values)
    texts = (v if v is None or isinstance(v, str) else json.dumps(v) for v in values)
    return TypedColumn(name, "string", list(texts))


def _plain(value: object) -> Plain | None:
    match value:
        case None | "" | bytes():
            return None
        case float():
            return value if math.isfinite(value) else None
        case int() if value in _INT64:
            return value
        case date() | time():
            return value.isoformat()
        case list() | dict():
            return _clean(json.dumps(value, ensure_ascii=False, default=str))
    return _clean(str(value))


def _clean(text: str) -> str:
    """Valid Unicode, and no signed URL, since it is saved in the workspace."""
    return without_credentials(text.encode(errors="replace").decode())
