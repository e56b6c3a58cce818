"""A team's own records, in schema 2 or in our TOML. Their text and patterns are not trusted."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pallas_ls.index.api_paths import short_name
from pallas_ls.index.excerpts import changed_lines
from pallas_ls.index.notes import all_notes
from pallas_ls.index.patterns import fixed_length
from pallas_ls.index.records import Record, field_value

# Schema 2's fields, by the field of a record whose type and checks they share.
_SCHEMA_2 = {
    "errorCode": "rule",
    "errorClass": "error_class",
    "errorMessage": "message",
    "messagePattern": "pattern",
    "documentation": "meaning",
    "triggerScenarios": "when",
    "solutions": "solutions",
    "exampleFix": "faulty",
    "tags": "apis",
}
_ONLY_IN_SCHEMA_2 = {*_SCHEMA_2, "schemaVersion"} - {"solutions"}
_EMPTY = {"when": "", "jax_versions": (), "targets": (), "faulty": "", "repaired": ""}
_EXAMPLE_MARK = re.compile(r"^(?://|#) *(?:before|after)\b.*\n?", re.MULTILINE | re.IGNORECASE)
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.\w+)+|(?<=`)\w+(?=[`(])")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_LONGEST_PATTERN, _LONGEST_TITLE = 2000, 120


@dataclass(frozen=True, kw_only=True)
class TeamRecord(Record):
    path: Path
    example: tuple[str, str] = ("", "")
    original: Mapping[str, object] = field(default_factory=dict, compare=False)  # If schema 2.

    @cached_property
    def _change(self) -> tuple[str, str]:
        return changed_lines(self.faulty, self.repaired) if self.repaired else self.example


class Loaded(NamedTuple):
    """Each problem names its file, and its field if one is wrong."""

    records: list[TeamRecord]
    problems: list[str]


def read_team_file(path: Path) -> Loaded:
    """TOML if the name says so, else JSON: one record, or an array of them."""
    try:
        data = path.read_bytes()
        is_toml = path.suffix.lower() == ".toml"
        content = tomllib.loads(data.decode("utf-8-sig")) if is_toml else json.loads(data)
    except OSError as error:
        return Loaded([], [f"{path}: {error.strerror}"])
    except (ValueError, RecursionError) as error:
        return Loaded([], [f"{path}: not {'TOML' if is_toml else 'JSON'}: {error}"])
    loaded = Loaded([], [])
    is_array = isinstance(content, list)
    for number, table in enumerate(content if is_array else [content], 1):
        try:
            loaded.records.append(_record(path, f"{path.stem}{f'-{number}' * is_array}", table))
        except ValueError as error:
            loaded.problems.append(f"{path}: {f'record {number}: ' * is_array}{error}")
    return loaded


def _record(path: Path, default_id: str, table: object) -> TeamRecord:
    table = table.get("record", table) if isinstance(table, dict) else table
    if not isinstance(table, dict):
        raise ValueError("a record must be an object with fields")
    if _ONLY_IN_SCHEMA_2 & table.keys():
        values = _from_schema_2(table)
    else:
        values = _checked(table, {name: name for name in table}, ("title", "meaning", "solutions"))
    values = {"id": _printable(default_id), **_EMPTY, **values}
    prose = [values["title"], values["meaning"], values["when"], *values["solutions"]]
    named = _NAME.findall("\n".join([*prose, *values.get("example", ())]))
    values["apis"] = _apis(values.get("apis", ()), named)
    return TeamRecord(path=path, **values)


def _from_schema_2(table: dict[str, Any]) -> dict[str, Any]:
    if table.get("schemaVersion") not in (2, None):
        raise ValueError("field `schemaVersion`: must be 2")
    values = _checked(table, _SCHEMA_2, ("documentation", "solutions"))
    names = _checked(table, {"id": "title", "slug": "title"}, ())
    if "title" in names:
        values["id"] = names["title"]
    message = values.get("message", "")
    if message and "pattern" not in values:
        pieces = _PLACEHOLDER.split(" ".join(message.split())[: _LONGEST_PATTERN // 4])
        values |= _checked(
            {"errorMessage": ".{0,200}".join(map(re.escape, pieces))},
            {"errorMessage": "pattern"},
            (),
        )
    values["title"] = " ".join((message or values["meaning"]).split())[:_LONGEST_TITLE]
    sides = [side.strip("\n") for side in _EXAMPLE_MARK.split(values.pop("faulty", ""))]
    values["example"] = (sides[1], sides[2]) if len(sides) == 3 else ("", "\n".join(sides))
    values["original"] = {key: table[key] for key in table if not key.startswith("sourceCode")}
    return values


def _checked(
    table: Mapping[str, Any], names: Mapping[str, str], needed: Iterable[str]
) -> dict[str, Any]:
    """The values by our names for them. `names` and errors use the file's."""
    values = {}
    for key, name in names.items():
        if (value := table.get(key)) is None or value == "":
            continue
        try:
            if name == "pattern" and isinstance(value, str):
                _check_pattern(value)
            values[name] = field_value(name, value if name == "pattern" else _printable(value))
        except (ValueError, re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"field `{key}`: {error}") from error
    for key in needed:
        if not values.get(names.get(key, key)):
            raise ValueError(f"field `{key}`: missing or empty")
    return values


def _check_pattern(pattern: str) -> None:
    if len(pattern) > _LONGEST_PATTERN:
        raise ValueError(f"longer than {_LONGEST_PATTERN} characters")
    if not fixed_length(pattern):
        raise ValueError("has no fixed text, so it would match unrelated errors")


def _printable(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_printable, value)]
    return _UNPRINTABLE.sub("", value) if isinstance(value, str) else value


def _apis(tags: Iterable[str], mentions: Iterable[str]) -> tuple[str, ...]:
    """The library's names among the words. A bare one stands for each module that has it."""
    words = {short_name(word[:200]) for word in (*tags, *mentions)}
    noted = {note.name for note in all_notes()}
    found = {name for name in noted if {name, name.rpartition(".")[2]} & words}
    return tuple(sorted(found | {word for word in words if word.startswith(("jnp.", "lax."))}))
