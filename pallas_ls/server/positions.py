"""Converts between offsets and the client's positions. Nothing else knows its encoding."""

from lsprotocol import types

from pallas_ls.source.text import SourceText, Span


class Positions:
    def __init__(self, encoding: str) -> None:
        self._encoding = encoding

    def offset(self, source: SourceText, position: types.Position) -> int:
        """Past a line's or the text's end means that end; within a character, its start."""
        if position.line >= len(source.line_starts):
            return len(source.text)
        return source.offset_in(self._encoding, position.line, position.character)

    def span(self, source: SourceText, place: types.Range) -> Span:
        return Span(*sorted((self.offset(source, place.start), self.offset(source, place.end))))

    def range(self, source: SourceText, span: Span) -> types.Range:
        start, end = (source.position_in(self._encoding, offset) for offset in span)
        return types.Range(types.Position(*start), types.Position(*end))
