"""The `# pallas-ls: ignore` directives: what each covers, and edits to add or remove one."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pallas_ls.source.directives import MARK, PREFIX, in_comments
from pallas_ls.source.edits import Edit
from pallas_ls.source.scanning import TOKEN, logical_lines
from pallas_ls.source.syntax import Block, Module
from pallas_ls.source.text import Span

_IGNORE = re.compile(PREFIX + r"ignore(?:[ \t]*\[([^\]#\r\n]*)\]|(?![\w-]|[ \t]*\[))")


class Ignore(NamedTuple):
    """With no brackets, it has neither codes nor a span `inside` them, and hides everything."""

    span: Span
    codes: tuple[str, ...] | None
    inside: Span | None


class Ignores:
    """A file's `ignore` directives. Each covers the statement that it is in or just above."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self.directives = [
            Ignore(Span(*match.span()), None, None)
            if match[1] is None
            else Ignore(
                Span(*match.span()), tuple(re.findall(r"[^,\s]+", match[1])), Span(*match.span(1))
            )
            for match in in_comments(module, _IGNORE)
        ]
        self._statements: dict[Block, tuple[list[Span], Iterator[Span]]] = {}
        self._by_row: dict[int, list[Ignore]] = {}
        for each in self.directives:
            self._by_row.setdefault(module.source.position(each.span.start)[0], []).append(each)

    def cover(self, code: str, offset: int) -> bool:
        return any(each.codes is None or code in each.codes for each in self.applying_at(offset))

    def edit_to_remove(self, directive: Ignore, codes: Sequence[str]) -> Edit:
        """The whole directive goes with its last code, and its row too if nothing else is on it."""
        kept = [code for code in directive.codes or () if code not in codes]
        if kept and directive.inside:
            return Edit(directive.inside, ", ".join(kept))
        source, (start, end) = self._module.source, directive.span
        row, column = source.position(start)
        before, after = source.line(row)[:column], source.line(row)[column + end - start :]
        if after.strip():  # A reason, or another tool's directive.
            gap = len(after) - len(after.lstrip())
            return Edit(Span(start, end + gap), "" if after[gap] == "#" else "# ")
        if before.strip() or row + 1 == len(source.line_starts):
            return Edit(Span(start - column + len(before.rstrip()), end + len(after)), "")
        return Edit(Span(start - column, source.line_starts[row + 1]), "")

    def edit_to_cover(self, code: str, offset: int) -> Edit:
        for _, _, inside in self.applying_at(offset):
            if inside:
                codes = self._module.source[inside].rstrip(", \t")
                place = Span(inside.start + len(codes), inside.end)
                return Edit(place, f", {code}" if codes else code)
        text = self._module.source.text
        # The first row end that is in no string and follows no backslash.
        end = next(
            token.start()
            for token in TOKEN.finditer(text, self._statement_at(offset).start)
            if token.lastgroup == "newline" and token.start() >= offset
        )
        start = end
        while text[start - 1 : start] in (" ", "\t"):
            start -= 1
        return Edit(Span(start, end), f"  # {MARK}: ignore[{code}]")

    def applying_at(self, offset: int) -> list[Ignore]:
        if not self._by_row:
            return []
        source = self._module.source
        first, last = (source.position(end)[0] for end in self._statement_at(offset))
        if first and source.line(first - 1).lstrip().startswith("#"):
            first -= 1
        return [each for row in range(first, last + 1) for each in self._by_row.get(row, ())]

    def _statement_at(self, offset: int) -> Span:
        block = self._module.block_at(offset)
        if block not in self._statements:
            lines = logical_lines(self._module.source.text, block.start)
            self._statements[block] = ([], (Span(line.start, line.end) for line in lines))
        read, unread = self._statements[block]
        while not read or read[-1].end <= offset:
            if (following := next(unread, None)) is None:
                return Span(offset, offset)
            read.append(following)
        return read[bisect_right(read, offset, key=lambda span: span.end)]
