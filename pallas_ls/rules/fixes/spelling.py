"""Writes a library name the way the user's file already reaches it."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from pallas_ls.rules.framework.caching import once_for_each
from pallas_ls.source.edits import Edit
from pallas_ls.source.syntax import Module, Site
from pallas_ls.source.text import Span

_NEW_IMPORTS = {
    "jax.numpy": ("import jax.numpy as jnp", "jnp"),
    "jax.lax": ("from jax import lax", "lax"),
    "jax.experimental.pallas": ("from jax.experimental import pallas as pl", "pl"),
    "jax.experimental.pallas.tpu": ("from jax.experimental.pallas import tpu as pltpu", "pltpu"),
    "jax.experimental.pallas.triton": (
        "from jax.experimental.pallas import triton as pltriton",
        "pltriton",
    ),
    "jax.experimental.pallas.mosaic_gpu": (
        "from jax.experimental.pallas import mosaic_gpu as plgpu",
        "plgpu",
    ),
}
# `import jax` alone loads these.
_LOADED_BY_JAX = ("jax.numpy", "jax.lax", "jax.nn")


class Spelling(NamedTuple):
    text: str
    # Adds the import, where one is needed.
    edits: tuple[Edit, ...] = ()


def spell(module: Module, *paths: str) -> Spelling:
    """`paths` are the import paths of one object; the first is imported if none is in reach."""
    options = [
        name + path[len(target) :]
        for path in paths
        for name, target in _imported(module).items()
        if target in (path, path.rpartition(".")[0])
        or (target == "jax" and path.rpartition(".")[0] in _LOADED_BY_JAX)
    ]
    if options:
        return Spelling(min(options, key=lambda option: option.count(".")))
    package, _, name = paths[0].rpartition(".")
    statement, alias = _NEW_IMPORTS.get(package, ("", ""))
    if not alias or alias in _names(module):
        statement, alias = f"import {package}", package
    return Spelling(f"{alias}.{name}", (_add_import(module, statement),))


def _top_level(module: Module) -> Iterator[Site]:
    for block in module.blocks:
        for statement in block.statements:
            yield Site(block, statement)


@once_for_each
def _imported(module: Module) -> dict[str, str]:
    return dict(_bindings(module))


def _bindings(module: Module) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with the path that it stands for."""
    for site in _top_level(module):
        for node in site.node.body if isinstance(site.node, ast.Try) else [site.node]:
            if isinstance(node, ast.ImportFrom) and not node.level:
                for alias in node.names:
                    yield alias.asname or alias.name, f"{node.module}.{alias.name}"
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    yield alias.asname or alias.name, alias.name
                    if not alias.asname:
                        yield (alias.name.partition(".")[0],) * 2


@once_for_each
def _names(module: Module) -> set[str]:
    nodes = (node for site in _top_level(module) for node in ast.walk(site.node))
    return {getattr(node, key, "") for node in nodes for key in ("id", "arg", "name", "asname")}


def _add_import(module: Module, statement: str) -> Edit:
    """After the imports at the head of the file, or else before its first code."""
    source, last, first_code = module.source, None, None
    for site in _top_level(module):
        if isinstance(site.node, ast.Import | ast.ImportFrom):
            last = site
        elif last or not isinstance(getattr(site.node, "value", None), ast.Constant):
            first_code = site
            break
    if last is None:
        start = first_code.block.start if first_code else 0
        return Edit(Span(start, start), f"{statement}\n")
    row = source.position(last.span.end)[0]
    if first_code and source.position(first_code.span.start)[0] == row:
        # The line may end inside that statement, even inside a string.
        return Edit(Span(last.span.end, last.span.end), f"; {statement}")
    end = source.line_starts[row] + len(source.line(row))
    return Edit(Span(end, end), f"\n{statement}")
