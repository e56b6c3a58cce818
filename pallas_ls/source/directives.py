"""The `# pallas-ls:` comments."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from pallas_ls.source.edits import Edit
from pallas_ls.source.grammar import parse_statements
from pallas_ls.source.limits import size_excess
from pallas_ls.source.scanning import TOKEN, logical_lines, next_statement
from pallas_ls.source.syntax import Block, Module, Site
from pallas_ls.source.text import SourceText, Span

_MARK = "pallas-ls"
_PREFIX = rf"#[ \t]*{_MARK}[ \t]*:[ \t]*"
_IGNORE = re.compile(_PREFIX + r"ignore(?:[ \t]*\[([^\]#\r\n]*)\]|(?![\w-]|[ \t]*\[))")
_TARGET = re.compile(_PREFIX + r"targets?[ \t]*=[ \t]*([^#\r\n]*)")
_EXAMPLE = re.compile(_PREFIX + r"(example\b[^\r\n]*)")
_MOST_EXAMPLE_ROWS = 200


class TargetDirective(NamedTuple):
    names: str
    span: Span


def target_directives(module: Module) -> list[TargetDirective]:
    return [
        TargetDirective(
            match[1].rstrip(), Span(match.start(), match.start() + len(match[0].rstrip()))
        )
        for match in _in_comments(module, _TARGET)
    ]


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
            for match in _in_comments(module, _IGNORE)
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
        return Edit(Span(start, end), f"  # {_MARK}: ignore[{code}]")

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


class Example(NamedTuple):
    """An `example` directive. `mistake` goes on from "This directive", if it cannot be used."""

    span: Span
    function: str
    text: str
    mistake: str = ""


def examples_above(function: Site) -> list[ast.Call]:
    """The well-formed `example(...)` directives above a `def` or its decorators, in order."""
    source = function.module.source
    calls = (
        _parse_example(match[1], source, row)
        for row in _rows_above(function)
        if (match := _EXAMPLE.match(source.line(row).strip()))
    )
    return [call for call in calls if call]


def example_directives(module: Module) -> list[Example]:
    """Every one in the file, the faulty ones too."""
    source, found = module.source, []
    matches = list(_in_comments(module, _EXAMPLE))
    owners = {
        row: name
        for block in (module.blocks if matches else ())
        for name, function in _named_functions(block.statements, "")
        for row in _rows_above(Site(block, function))
    }
    for match in matches:
        row, column = source.position(match.start())
        span = Span(match.start(), match.start() + len(match[0].rstrip()))
        call, mistake = _parse_example(match[1], source, row), ""
        if call is None:
            mistake = "is not a call that Python can read. Write `example(x=f32[8, 128], n=4)`"
        elif row not in owners or source.line(row)[:column].strip():
            mistake = "must stand on its own lines, above a top-level function or a method"
        found.append(Example(span, owners.get(row, ""), ast.unparse(call) if call else "", mistake))
    return found


def _named_functions(nodes: Iterable[ast.AST], prefix: str) -> Iterator[tuple[str, ast.stmt]]:
    """Those that can be reached from the module."""
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            yield prefix + node.name, node
        elif not isinstance(node, ast.AsyncFunctionDef | ast.expr):
            inner = f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix
            yield from _named_functions(ast.iter_child_nodes(node), inner)


def _rows_above(function: Site) -> Iterator[int]:
    source, node = function.module.source, function.node
    for above in [*node.decorator_list, node]:
        end = start = function.block.first_row + above.lineno - 1
        while start and _is_blank_or_comment(source.line(start - 1)):
            start -= 1
        yield from range(start, end)


def _is_blank_or_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("#", "")


def _parse_example(text: str, source: SourceText, row: int) -> ast.Call | None:
    below = map(source.line, range(row + 1, len(source.line_starts)))
    later = islice(takewhile(_may_continue_example, below), _MOST_EXAMPLE_ROWS)
    text = "\n".join([text, *(line.strip().removeprefix("#") for line in later)])
    match parse_statements(text[: next_statement(text, 0)]):
        case [ast.Expr(ast.Call(ast.Name("example")) as call)]:
            return call
    return None


def _may_continue_example(line: str) -> bool:
    return _is_blank_or_comment(line) and not _EXAMPLE.search(line)


def _in_comments(module: Module, directive: re.Pattern[str]) -> Iterator[re.Match[str]]:
    text = module.source.text
    if _MARK not in text or size_excess(text):
        return
    token = None
    for match in directive.finditer(text):
        # From the block's start, so that a half-typed string elsewhere hides nothing.
        if token is None or token.end() <= match.start():
            start = max(token.end() if token else 0, module.block_at(match.start()).start)
            token = next(each for each in TOKEN.finditer(text, start) if each.end() > match.start())
        if token.lastgroup == "comment":
            yield match
