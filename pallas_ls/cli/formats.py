"""The output formats of `check`."""

import json
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pallas_ls.cli.console import printable
from pallas_ls.cli.discovery import shown
from pallas_ls.rules.finding import Finding, Fix
from pallas_ls.source.edits import with_line_endings_of
from pallas_ls.source.text import SourceText, Span

_MOST_EXCERPT_ROWS = 4


class Found(NamedTuple):
    filename: str
    source: SourceText
    finding: Finding


class _Place(NamedTuple):
    filename: str
    source: SourceText
    span: Span
    message: str


def as_json(results: list[Found]) -> str:
    objects = [
        {
            "filename": found.filename,
            "code": found.finding.code,
            "severity": found.finding.severity,
            "message": found.finding.message,
            **_json_range(found.source, found.finding.span),
            "related": [
                {"filename": name, "message": message, **_json_range(source, span)}
                for name, source, span, message in _related(found)
            ],
            "fix": _json_fix(found.source, found.finding.fix),
        }
        for found in results
    ]
    return json.dumps(objects, indent=2) + "\n"


def as_full(results: list[Found]) -> str:
    return "".join(printable(row).rstrip() + "\n" for found in results for row in _full_rows(found))


FORMATS: dict[str, Callable[[list[Found]], str]] = {"full": as_full, "json": as_json}


def _related(found: Found) -> Iterator[_Place]:
    for related in found.finding.related:
        name = shown(related.module.path) if related.module.path else found.filename
        yield _Place(name, related.module.source, related.span, related.message)


def _json_range(source: SourceText, span: Span) -> dict[str, dict[str, int]]:
    places = {"location": source.position(span.start), "end_location": source.position(span.end)}
    return {key: {"row": row + 1, "column": column + 1} for key, (row, column) in places.items()}


def _json_fix(source: SourceText, fix: Fix | None) -> dict[str, object] | None:
    if fix is None:
        return None
    edits = with_line_endings_of(source, fix.edits)
    return {
        "title": fix.title,
        "safe": fix.safe,
        "edits": [{"content": text, **_json_range(source, span)} for span, text in edits],
    }


def _full_rows(found: Found) -> Iterator[str]:
    finding = found.finding
    places = [_Place(found.filename, found.source, finding.span, ""), *_related(found)]
    margin = " " * max(len(str(p.source.position(p.span.end)[0] + 1)) for p in places)
    yield f"{finding.severity}[{finding.code}]: {finding.message}"
    for index, place in enumerate(places):
        row, column = place.source.position(place.span.start)
        yield f"{margin}{':::' if index else '-->'} {place.filename}:{row + 1}:{column + 1}"
        yield f"{margin} |"
        yield from _excerpt(place, margin, "-" if index else "^")
    if finding.fix:
        yield f"{margin} = {'fix' if finding.fix.safe else 'unsafe fix'}: {finding.fix.title}"
    yield ""


def _excerpt(place: _Place, margin: str, mark: str) -> Iterator[str]:
    (first, start), (last, end) = map(place.source.position, place.span)
    last_shown = min(last, first + _MOST_EXCERPT_ROWS - 1)
    for row in range(first, last_shown + 1):
        line = place.source.line(row)
        left = _cells(line[: start if row == first else len(line) - len(line.lstrip())])
        right = _cells(line[:end] if row == last else line)
        yield f"{row + 1:>{len(margin)}} | {line.expandtabs(4)}"
        label = place.message if row == last_shown else ""
        yield f"{margin} | {' ' * left}{mark * max(right - left, 1)} {label}"


def _cells(text: str) -> int:
    """How wide a terminal draws the text."""
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text.expandtabs(4)
    )
