"""Turns text into a `Module`, one top-level statement at a time."""

import ast
import re
from bisect import bisect_right
from pathlib import Path

from pallas_ls.source.grammar import parse_statements
from pallas_ls.source.recovery import repair_block, starts_inside_previous_block
from pallas_ls.source.syntax import Block, Module
from pallas_ls.source.text import SourceText, Span

# A guess, since such a line may lie in a string or in brackets. But then the text before it does
# not parse, and `repair_block` finds the real end.
_BLOCK_START = re.compile(r"[\r\n](?=[^\s#)\]}\\])(?!(?:else|elif|except|finally)\b)")


def parse_module(text: str, path: Path | None = None, previous: Module | None = None) -> Module:
    """Never fails. Blocks whose text is unchanged since `previous` keep their trees."""
    module = Module(SourceText(text), path)
    reusable = dict(previous.trees) if previous else {}

    def parse(piece: str) -> list[ast.stmt] | None:
        # Popped, so that two equal blocks of one file never share nodes.
        tree = reusable.pop(piece) if piece in reusable else parse_statements(piece)
        module.trees[piece] = tree
        return tree

    ends = _likely_block_ends(text)
    start = 0
    while start < len(text) or not module.blocks:
        end = ends[min(bisect_right(ends, start), len(ends) - 1)]
        statements = parse(text[start:end])
        if statements is None:
            fault = start
            if module.blocks and starts_inside_previous_block(text, start):
                start = module.blocks.pop().start
                module.broken[:] = [span for span in module.broken if span.start < start]
            repaired, end, broken = repair_block(text, start, beyond=fault)
            statements = parse(repaired)
            module.broken += [Span(start, end)] if statements is None else broken
        module.blocks.append(Block(module, module.source.position(start)[0], statements or []))
        start = end
    return module


def _likely_block_ends(text: str) -> list[int]:
    ends, decorated = [], text.startswith("@")
    for match in _BLOCK_START.finditer(text):
        if not decorated:
            ends.append(match.end())
        decorated = text[match.end()] == "@"
    return [*ends, len(text)]
