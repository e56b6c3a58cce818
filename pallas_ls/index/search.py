"""Finds the records for a rule's code, a record's id, an API name or an error's text."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from pallas_ls.index.api_paths import short_name
from pallas_ls.index.error_text import likely_messages, printed_lines
from pallas_ls.index.notes import all_notes, note_for
from pallas_ls.index.records import Record

_NAME = re.compile(r"[`@]?([\w.-]{1,200})(?:\(\))?`?")
# What `from PACKAGE import MODULE` leaves out of a path.
_PACKAGES = ("", "jax.", "jax.experimental.", "jax.experimental.pallas.")
# Aliases that real code also gives to another module than the one we name by them.
_OTHER_MEANINGS = {
    "plgpu": "pltriton",
    "mgpu": "plgpu",
    "plmgpu": "plgpu",
    "plt": "pltriton",
    "pl_triton": "pltriton",
}
_REGEX_SYNTAX = re.compile(r"\\[A-Za-z]|(?<!\\)(?:\[.*?\]|\{.*?\}|\|[^)]*|\(\?.|[\\.*+?^$()])")


class Basis(Enum):
    """What the query turned out to be."""

    CODE = auto()
    API = auto()
    ERROR = auto()
    NO_MATCH = auto()


@dataclass(frozen=True)
class Answer:
    """Best first. Under `NO_MATCH`, the records and names only resemble the query."""

    basis: Basis
    records: Sequence[Record] = ()
    names: Sequence[str] = ()


def search(query: str, records: Sequence[Record]) -> Answer:
    lines = printed_lines(query)
    text = " ".join(lines)  # Undoes a terminal's wrapping.
    name = found[1] if (found := _NAME.fullmatch(text)) else None
    if name and (coded := _with_code(name.lower(), records)):
        return Answer(Basis.CODE, coded)
    if name and (apis := _apis_named(name, _known_apis(records))):
        return Answer(Basis.API, [r for r in records if set(apis) & set(r.apis)], apis)
    if matching := _matching(text, records):
        return Answer(Basis.ERROR, matching)

    from pallas_ls.index.near import near_names, near_records

    if name:
        codes = {code for record in records for code in (record.id, record.rule) if code}
        if names := near_names(short_name(name), codes | _known_apis(records)):
            return Answer(Basis.NO_MATCH, names=names)
    return Answer(Basis.NO_MATCH, near_records(likely_messages(lines), records))


def _with_code(code: str, records: Sequence[Record]) -> list[Record]:
    found = [record for record in records if code in (record.id, record.rule)]
    return sorted(found, key=lambda record: record.id != code)


def _known_apis(records: Sequence[Record]) -> set[str]:
    return {note.name for note in all_notes()} | {api for r in records for api in r.apis}


def _apis_named(name: str, known: Collection[str]) -> list[str]:
    """A bare name may belong to several modules."""
    alias, _, rest = name.partition(".")
    spellings = [short_name(package + name) for package in _PACKAGES]
    if alias in _OTHER_MEANINGS:
        spellings.append(f"{_OTHER_MEANINGS[alias]}.{rest}")
    for spelling in spellings:
        if spelling in known:
            return [spelling]
    if bare := sorted(api for api in known if api.endswith(f".{name}")):
        return bare
    # A note also answers for its other spellings, and for its members.
    return [note.name for note in map(note_for, spellings) if note][:1]


def _matching(text: str, records: Sequence[Record]) -> list[Record]:
    """A cause comes before its wrapper, and a longer pattern before a shorter one."""

    def rank(record: Record) -> tuple[bool, int, int, int]:
        fixed_text = _REGEX_SYNTAX.sub("", record.pattern)
        seen = sum(clue in text for clue in record.clues)
        return record.wraps_cause, -len(fixed_text), -seen, bool(record.clues)

    return sorted((r for r in records if r.pattern and re.search(r.pattern, text)), key=rank)
