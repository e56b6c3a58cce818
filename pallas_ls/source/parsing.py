"""Turns text into a `Module`."""

import ast
from pathlib import Path

from pallas_ls.source.syntax import Block, Module
from pallas_ls.source.text import SourceText


def parse_module(text: str, path: Path | None = None) -> Module:
    module = Module(SourceText(text), path)
    module.blocks.append(Block(module, 0, ast.parse(text).body))
    return module
