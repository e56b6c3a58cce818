"""Changes to a file's text."""

from collections.abc import Iterable
from typing import NamedTuple

from pallas_ls.source.text import LINE_END, SourceText, Span


class Edit(NamedTuple):
    span: Span
    text: str


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """The edits must not overlap. Insertions at one place keep their order."""
    pieces, done = [], 0
    for span, replacement in sorted(edits, key=lambda edit: edit.span):
        pieces += [text[done : span.start], replacement]
        done = span.end
    return "".join(pieces) + text[done:]


def with_line_endings_of(source: SourceText, edits: Iterable[Edit]) -> list[Edit]:
    return [Edit(span, LINE_END.sub(source.line_ending, text)) for span, text in edits]
