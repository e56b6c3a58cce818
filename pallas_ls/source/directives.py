"""Finds the `# pallas-ls:` comments, and reads `target` and `example`."""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from pallas_ls.source.grammar import parse_statements
from pallas_ls.source.limits import size_excess
from pallas_ls.source.scanning import TOKEN, next_statement
from pallas_ls.source.syntax import Module, Site
from pallas_ls.source.text import SourceText, Span

MARK = "pallas-ls"
PREFIX = rf"#[ \t]*{MARK}[ \t]*:[ \t]*"
_TARGET = re.compile(PREFIX + r"targets?[ \t]*=[ \t]*([^#\r\n]*)")
_EXAMPLE = re.compile(PREFIX + r"(example\b[^\r\n]*)")
_MOST_EXAMPLE_ROWS = 200


class TargetDirective(NamedTuple):
    names: str
    span: Span


def target_directives(module: Module) -> list[TargetDirective]:
    matches = in_comments(module, _TARGET)
    return [TargetDirective(match[1].rstrip(), _span_of(match)) for match in matches]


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
    matches = list(in_comments(module, _EXAMPLE))
    owners = {
        row: name
        for block in (module.blocks if matches else ())
        for name, function in _named_functions(block.statements, "")
        for row in _rows_above(Site(block, function))
    }
    for match in matches:
        row, column = source.position(match.start())
        span = _span_of(match)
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


def _span_of(match: re.Match[str]) -> Span:
    return Span(match.start(), match.start() + len(match[0].rstrip()))


def in_comments(module: Module, directive: re.Pattern[str]) -> Iterator[re.Match[str]]:
    text = module.source.text
    if MARK not in text or size_excess(text):
        return
    token = None
    for match in directive.finditer(text):
        # From the block's start, so that a half-typed string elsewhere hides nothing.
        if token is None or token.end() <= match.start():
            start = max(token.end() if token else 0, module.block_at(match.start()).start)
            token = next(each for each in TOKEN.finditer(text, start) if each.end() > match.start())
        if token.lastgroup == "comment":
            yield match
