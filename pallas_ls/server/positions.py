"""Converts between offsets and the client's positions. Nothing else knows its encoding."""

from lsprotocol import types

from pallas_ls.source.text import SourceText, Span

# The codec, and the bytes in one of its units.
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, encoding: str) -> None:
        self._codec, self._unit = _UNITS[encoding]

    def offset(self, source: SourceText, position: types.Position) -> int:
        """Past a line's or the text's end means that end; within a character, its start."""
        if position.line >= len(source.line_starts):
            return len(source.text)
        line = source.line(position.line)
        column = min(position.character, len(line))
        while (excess := self._length(line[:column]) - position.character) > 0:
            column -= max(excess // 4, 1)  # No character has more than four units.
        return source.line_starts[position.line] + column

    def span(self, source: SourceText, place: types.Range) -> Span:
        return Span(*sorted((self.offset(source, place.start), self.offset(source, place.end))))

    def range(self, source: SourceText, span: Span) -> types.Range:
        return types.Range(self._position(source, span.start), self._position(source, span.end))

    def _position(self, source: SourceText, offset: int) -> types.Position:
        row, column = source.position(offset)
        return types.Position(row, self._length(source.line(row)[:column]))

    def _length(self, text: str) -> int:
        return len(text.encode(self._codec, "surrogatepass")) // self._unit
