"""Rewrites Python's control flow and built-ins into their traced counterparts."""

import ast
import re
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise

from pallas_ls.analysis.values import Array
from pallas_ls.index.api_paths import PALLAS_MODULES
from pallas_ls.rules.finding import Fix
from pallas_ls.rules.fixes.editing import Editor, Edits
from pallas_ls.rules.fixes.spelling import Spelling
from pallas_ls.rules.framework.syntax import ancestors, enclosing_function, own_nodes
from pallas_ls.source.edits import Edit
from pallas_ls.source.syntax import Site
from pallas_ls.source.text import Span

_JUMPS = (ast.Return, ast.Break, ast.Continue, ast.Yield, ast.YieldFrom, ast.Raise, ast.Delete)
_MUTATORS = ("append", "extend", "insert", "pop", "update")
_NOT_ARRAYS = (ast.Tuple, ast.List, ast.Dict, ast.Lambda, ast.JoinedStr)
_ELSE = re.compile(r"(?<=[\r\n])[ \t]*(else[ \t]*:)")


@dataclass
class Conditions:
    editor: Editor
    # The expressions whose truth Python asked of a traced value.
    tested: set[ast.AST]
    imports: list[Edit] = field(default_factory=list)

    def fix(self, test: Site, array: Array) -> Fix | None:
        if not self.editor.owns(test) or "#" in test.text:
            return None
        parent = test.at(ancestors(test)[0])
        if getattr(parent.node, "test", None) is not test.node:
            # `a or b` on numbers picks one of them, which no logical function does.
            picks = isinstance(test.node, ast.BoolOp) and str(array.dtype) != "bool"
            text = self._traced(test)
            edits = None if picks or text == test.text else self.editor.replace(test, text)
            return self.editor.fix("Use JAX's logical functions", edits, self.imports)
        if edits := self._as_where(parent, test):
            return self.editor.fix("Compute both, and choose with `jnp.where`", edits, self.imports)
        is_scalar = not (isinstance(array.shape, tuple) and array.shape)
        edits = self._as_when(parent, test) if is_scalar else None
        return self.editor.fix("Run the branch under `pl.when`", edits, self.imports)

    def _call(self, name: str, *arguments: str) -> str:
        function = self.editor.name(f"jax.numpy.{name}")
        self.imports += function.edits
        return f"{function.text}({', '.join(arguments)})"

    def _traced(self, site: Site) -> str:
        """The condition without `and`, `or`, `not` or a chained comparison on a traced value."""
        node = site.node
        if self.tested.isdisjoint(ast.walk(node)):
            return site.text
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self._call("logical_not", self._traced(site.at(node.operand)))
        if isinstance(node, ast.Compare) and len(node.ops) > 1:
            links = zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
            texts = [ast.unparse(ast.Compare(a, [op], [b])) for op, (a, b) in links]
            return reduce(lambda a, b: self._call("logical_and", a, b), texts)
        return self._joined(site) if isinstance(node, ast.BoolOp) else site.text

    def _joined(self, site: Site) -> str:
        """Python values at the front keep their short circuit: they may guard what follows."""
        word = "and" if isinstance(site.node.op, ast.And) else "or"
        *values, last = (site.at(value) for value in site.node.values)
        static = []
        while values and self.tested.isdisjoint(ast.walk(values[0].node)):
            static.append(_operand(values.pop(0)))
        texts = [self._traced(value) for value in (*values, last)]
        rest = reduce(lambda a, b: self._call(f"logical_{word}", a, b), texts)
        return f" {word} ".join([*static, _operand(last) if rest == last.text else rest])

    def _as_where(self, choice: Site, test: Site) -> Edits:
        target = ""
        match choice.node:
            case ast.IfExp(_, then, otherwise):
                if getattr(user := ancestors(choice)[0], "value", None) is choice.node and (
                    isinstance(user, ast.Subscript)
                ):
                    return None  # It may choose between refs.
            case ast.If(_, [ast.Assign([ast.Name(name) as old], then)], orelse):
                if not _is_plain_if(choice):
                    return None
                target = f"{name} = "
                match orelse:
                    case [ast.Assign([ast.Name(other)], otherwise)] if other == name:
                        pass
                    case [] if _is_bound_before(choice, name):
                        otherwise = old
                    case _:
                        return None
            case _:
                return None
        if "#" in choice.text or not all(map(_may_be_array, (then, otherwise))):
            return None
        arms = (choice.at(arm).text for arm in (then, otherwise))
        return self.editor.replace(choice, target + self._call("where", self._traced(test), *arms))

    def _as_when(self, branch: Site, test: Site) -> Edits:
        node = branch.node
        if not isinstance(node, ast.If) or not _is_plain_if(branch):
            return None
        when, condition = _pallas(self.editor, "when"), self._traced(test)
        edits = _as_function(branch, test, node.body, f"{when.text}({condition})")
        if edits is None or not node.orelse:
            return edits and [*edits, *when.edits]
        # The condition is evaluated again, so it must not read a ref that the first arm may write.
        if any(isinstance(part, ast.Subscript) for part in ast.walk(test.node)):
            return None
        between = branch.at(node.body[-1]).span.end, branch.at(node.orelse[0]).span.start
        keyword = _ELSE.search(branch.module.source.text, *between)
        if keyword is None or not _can_be_function(branch, node.orelse):
            return None
        header = _header(branch, f"{when.text}({self._call('logical_not', condition)})", "")
        return [*edits, Edit(Span(*keyword.span(1)), header), *when.edits]


def builtin_fix(editor: Editor, site: Site, builtin: str) -> Fix | None:
    call = site.node
    if not editor.owns(site) or not isinstance(call, ast.Call) or call.keywords:
        return None
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    parent = ancestors(site)[0]
    if builtin == "range":
        return editor.fix("Loop with `pl.loop`", _as_loop(editor, site.at(parent), site))
    if isinstance(parent, ast.Slice) or getattr(getattr(parent, "func", 0), "id", "") == "range":
        return None  # The result would have to be a Python value too.
    if builtin in ("min", "max") and len(call.args) == 2:
        function = editor.name(f"jax.numpy.{builtin}imum")
        return editor.fix(f"Use `{function.text}`", editor.replace(site.at(call.func), function))
    if builtin in ("int", "float") and len(call.args) == 1:
        dtype = editor.dtype(f"{builtin}32")
        return editor.fix(f"Cast to {builtin}32", editor.replace(site.at(call.func), dtype))
    return None


def _as_loop(editor: Editor, loop: Site, bounds: Site) -> Edits:
    node = loop.node
    if not isinstance(node, ast.For) or node.orelse or not isinstance(node.target, ast.Name):
        return None
    texts = [bounds.at(bound).text for bound in bounds.node.args]
    arguments = ["0", *texts] if len(texts) == 1 else texts[:2] + [f"step={s}" for s in texts[2:]]
    if "#" in bounds.text or any(text.startswith("-") for text in texts[2:]):
        return None
    function = _pallas(editor, "loop")
    decorator = f"{function.text}({', '.join(arguments)})"
    edits = _as_function(loop, bounds, node.body, decorator, node.target)
    return edits and [*edits, *function.edits]


def _as_function(
    statement: Site, head: Site, body: list[ast.stmt], decorator: str, index: ast.Name | None = None
) -> Edits:
    """Replaces a compound statement's first line with that of a decorated function."""
    text = statement.module.source.text
    colon = re.compile(r"[\s)]*:").match(text, head.span.end)
    if colon is None or not _can_be_function(statement, [index, *body] if index else body):
        return None
    header = _header(statement, decorator, index.id if index else "")
    return [Edit(Span(statement.span.start, colon.end()), header)]


def _header(statement: Site, decorator: str, parameter: str) -> str:
    source = statement.module.source
    row, column = source.position(statement.span.start)
    return f"@{decorator}\n{source.line(row)[:column]}def _({parameter}):"


def _can_be_function(statement: Site, body: list[ast.stmt] | list[ast.AST]) -> bool:
    """Whether nothing but its writes to refs reaches the code around it."""
    own = [node for part in body for node in (part, *own_nodes(part))]
    if any(isinstance(n, _JUMPS) or getattr(n, "attr", "") in _MUTATORS for n in own):
        return False
    stored = [node for node in own if isinstance(getattr(node, "ctx", None), ast.Store)]
    if any(isinstance(node, ast.Attribute) for node in stored):
        return False
    bound = {node.id for node in stored if isinstance(node, ast.Name)} - {"_"}
    function = enclosing_function(statement)
    inside = {node for part in body for node in ast.walk(part)}
    others = [node for node in ast.walk(function) if node not in inside] if function else []
    # A name that is updated here may also come from an outer function.
    updated = [node.target for node in own if isinstance(node, ast.AugAssign)]
    assigned = {t.id for n in own for t in getattr(n, "targets", ()) if isinstance(t, ast.Name)}
    return (
        function is not None
        and bound.isdisjoint(map(_name, others))
        and all(node.id in assigned for node in updated if isinstance(node, ast.Name))
    )


def _name(node: ast.AST) -> str:
    return node.arg if isinstance(node, ast.arg) else getattr(node, "id", "")


def _is_bound_before(statement: Site, name: str) -> bool:
    function = enclosing_function(statement)
    return function is not None and any(
        _name(node) == name and statement.at(node).span.end <= statement.span.start
        for node in own_nodes(function)
    )


def _is_plain_if(branch: Site) -> bool:
    return branch.text.startswith("if")


def _may_be_array(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float)
    return not isinstance(node, _NOT_ARRAYS) and not _name(node).endswith("ref")


def _operand(site: Site) -> str:
    binds_loosely = isinstance(site.node, ast.BoolOp | ast.IfExp | ast.NamedExpr)
    return f"({site.text})" if binds_loosely else site.text


def _pallas(editor: Editor, name: str) -> Spelling:
    return editor.name(*(f"{path}.{name}" for path in PALLAS_MODULES["pl"]))
