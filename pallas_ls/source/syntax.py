"""A parsed file, and references to the nodes in it."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pallas_ls.source.text import SourceText, Span


@dataclass(eq=False)
class Module:
    source: SourceText
    path: Path | None
    blocks: list[Block] = field(default_factory=list)
    # Statements that did not parse; each stands in the tree as `pass`.
    broken: list[Span] = field(default_factory=list)


@dataclass(eq=False)
class Block:
    """Top-level statements parsed on their own, so that an edit elsewhere reuses their tree.

    The nodes' line numbers count from the block's first row, and the nodes are shared between
    versions of a file: never change one, and ask a `Site` where it is.
    """

    module: Module
    first_row: int
    statements: list[ast.stmt]


class Site(NamedTuple):
    """A syntax node and the block that holds it."""

    block: Block
    node: Any

    @property
    def module(self) -> Module:
        return self.block.module

    @property
    def span(self) -> Span:
        source, node, row = self.block.module.source, self.node, self.block.first_row - 1
        return Span(
            source.offset_of_utf8(row + node.lineno, node.col_offset),
            source.offset_of_utf8(row + node.end_lineno, node.end_col_offset),
        )

    @property
    def text(self) -> str:
        return self.block.module.source[self.span]

    def at(self, node: ast.AST) -> Site:
        """The site of another node of the same block."""
        return Site(self.block, node)
