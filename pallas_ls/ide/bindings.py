"""Which statements give a name its value in a scope."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pallas_ls.source.syntax import Site

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (*FUNCTIONS, *COMPREHENSIONS, ast.ClassDef)
STAR = "*"


class Imported(NamedTuple):
    """`from module import member`, or with no member, the module itself."""

    module: str
    level: int = 0
    member: str = ""


class Binding(NamedTuple):
    """A value of None is one that hover does not follow."""

    site: Site  # The name has its value from the end of this.
    value: Imported | ast.expr | None
    always: bool  # Not in a branch, a loop or a `try`.


Bindings = dict[str, list[Binding]]


def scope_bindings(scope: Site) -> Bindings:
    node = scope.node
    if isinstance(node, COMPREHENSIONS):
        return bindings_in(scope.at(generator.target) for generator in node.generators)
    body = [node.body] if isinstance(node, ast.Lambda) else node.body
    parameters = ast.iter_child_nodes(node.args) if isinstance(node, FUNCTIONS) else ()
    return bindings_in(map(scope.at, [*(p for p in parameters if isinstance(p, ast.arg)), *body]))


def bindings_in(statements: Iterable[Site]) -> Bindings:
    """In source order. Star imports are filed under `STAR`."""
    found: Bindings = defaultdict(list)
    outer: set[str] = set()
    for statement in statements:
        pending = [statement.node]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Global | ast.Nonlocal):
                outer.update(node.names)
            bound = list(_bound_by(node))
            for name, value in bound:
                found[name].append(Binding(statement.at(node), value, node is statement.node))
            if not isinstance(node, SCOPES) and not (bound and _is_alias(node)):
                pending += reversed(list(ast.iter_child_nodes(node)))
    return {name: bindings for name, bindings in found.items() if name not in outer}


def imported_by(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> Imported:
    """What the alias spells out in full, though `import a.b` binds only `a`."""
    if isinstance(statement, ast.Import):
        return Imported(alias.name)
    return Imported(statement.module or "", statement.level, alias.name)


def _is_alias(node: ast.AST) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign)


def _bound_by(node: ast.AST) -> Iterator[tuple[str, Imported | ast.expr | None]]:
    match node:
        case ast.Import(names) | ast.ImportFrom(names=names):
            for alias in names:
                name = alias.asname or alias.name.partition(".")[0]
                is_package = isinstance(node, ast.Import) and not alias.asname
                yield name, Imported(name) if is_package else imported_by(node, alias)
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=value):
            yield name, value
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            names_only = [target.id for target in targets if isinstance(target, ast.Name)]
            if len(names_only) == len(targets) == len(values):
                yield from zip(names_only, values, strict=True)
        case (
            ast.Name(name, ast.Store())
            | ast.arg(name)
            | ast.FunctionDef(name)
            | ast.AsyncFunctionDef(name)
            | ast.ClassDef(name)
            | ast.ExceptHandler(name=str(name))
            | ast.MatchAs(name=str(name))
            | ast.MatchStar(str(name))
        ):
            yield name, None
