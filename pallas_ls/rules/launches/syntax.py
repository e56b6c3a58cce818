"""Questions about the code around a site, asked only once there is something to report."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from pallas_ls.rules.fixes.editing import Editor, Edits
from pallas_ls.source.syntax import Block, Site

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@lru_cache(maxsize=4)
def _parents(block: Block) -> dict[ast.AST, ast.AST]:
    return {
        child: node
        for statement in block.statements
        for node in ast.walk(statement)
        for child in ast.iter_child_nodes(node)
    }


def ancestors(site: Site) -> list[ast.AST]:
    """Innermost first."""
    parents = _parents(site.block)
    found, node = [], site.node
    while node := parents.get(node):
        found.append(node)
    return found


def enclosing_function(site: Site) -> ast.AST | None:
    return next((node for node in ancestors(site) if isinstance(node, FUNCTIONS)), None)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes within, in order, without those of nested functions."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, FUNCTIONS):
            yield from own_nodes(child)


def sole_definition(site: Site, name: str) -> ast.expr | None:
    """The value of a name that the nearest function to bind it assigns exactly once."""
    for function in ancestors(site):
        nodes = list(own_nodes(function)) if isinstance(function, FUNCTIONS) else []
        bindings = [node for node in nodes if _binds(node, name)]
        if bindings:
            plain = (n for n in nodes if isinstance(n, ast.Assign) and n.targets == bindings)
            return next((assignment.value for assignment in plain), None)
    return None


def _binds(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Name):
        return node.id == name and isinstance(node.ctx, ast.Store)
    return isinstance(node, ast.arg) and node.arg == name


def append_items(editor: Editor, site: Site | None, items: list[str]) -> Edits:
    """Extends a tuple or a list that is written out."""
    if site is None or not isinstance(site.node, ast.Tuple | ast.List) or not site.node.elts:
        return None
    last = site.at(site.node.elts[-1])
    rest = site.module.source.text[last.span.end : site.span.end]
    if rest.partition("#")[0].count(")") > site.text.startswith("("):
        return None  # The last item has brackets of its own.
    added = "".join(f", {item}" for item in items)
    if rest == ",)":
        return editor.replace(site, f"{site.text[:-2]}{added})")
    return editor.wrap(last, "", added)
