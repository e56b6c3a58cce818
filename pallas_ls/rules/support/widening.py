"""Edits that make an operation compute in another dtype."""

import ast
from collections.abc import Iterable

from pallas_ls.analysis.dtypes import DType
from pallas_ls.analysis.trace import Operation
from pallas_ls.analysis.values import Array
from pallas_ls.analysis.worlds import World
from pallas_ls.rules.fixes.editing import Editor, Edits
from pallas_ls.rules.fixes.stores import absorb_new_dtype
from pallas_ls.rules.framework.provenance import operand_site
from pallas_ls.rules.support.uses import promoted_operands
from pallas_ls.source.edits import Edit
from pallas_ls.source.syntax import Site
from pallas_ls.source.text import Span


def nested(*parts: Edits) -> Edits:
    """Edits to expressions that may begin or end together, the innermost first."""
    if None in parts:
        return None
    inserted: dict[Span, str] = {}
    others: list[Edit] = []
    for edit in (edit for part in parts for edit in part or ()):
        if edit.span.start != edit.span.end or "import " in edit.text:
            others.append(edit)
        elif edit.text.endswith("("):
            inserted[edit.span] = edit.text + inserted.get(edit.span, "")
        else:
            inserted[edit.span] = inserted.get(edit.span, "") + edit.text
    return [*(Edit(*insertion) for insertion in inserted.items()), *dict.fromkeys(others)]


def cast_operands(
    editor: Editor, operation: Operation, arrays: Iterable[Array], new: DType
) -> Edits:
    """Casts those of the operation's operands that are among `arrays`."""
    chosen = list(arrays)
    sites = [
        _written(operation, position)
        for position, operand in enumerate(operation.operands)
        if operand in chosen and not operand.static
    ]
    return nested(*(editor.cast(site, editor.dtype(new)) for site in sites)) if sites else None


def _written(operation: Operation, position: int) -> Site | None:
    site = operand_site(operation, position)
    is_list = site and isinstance(site.node, ast.List | ast.Tuple | ast.ListComp)
    return None if is_list or "concat" in operation.name or "stack" in operation.name else site


def compute_in(editor: Editor, operation: Operation, world: World, new: DType) -> Edits:
    """Casts the operands to `new`, and the result back where its old dtype is needed."""
    if isinstance(operation.site.node, ast.AugAssign):
        return _rewrite_update(editor, operation, world, new)
    operands = promoted_operands(operation) or operation.operands
    arrays = [array for array in operands if str(world.dtype(array.dtype)) != new.name]
    casts = cast_operands(editor, operation, arrays, new)
    old = world.dtype(operation.result.dtype) if operation.result else None
    if old is None or old.name in (new.name, "bool") or ".arg" in operation.name:
        return casts
    return nested(casts, restore(editor, operation, world, old, new))


def restore(editor: Editor, operation: Operation, world: World, old: DType, new: DType) -> Edits:
    """For a result that becomes `new`: casts it back at the stores, or else at once."""
    if operation.result and old.is_float == new.is_float and old.name[:4] != "uint":
        at_stores = absorb_new_dtype(editor, world, [operation.result], new)
        on_the_way = _widen_partners(editor, operation.result, world, old, new)
        if at_stores is not None and on_the_way is not None:
            return nested(on_the_way, at_stores)
    users = operation.result.users if operation.result else []
    if users and all(user.name == "cast" for user in users) and not old.is_integer:
        return []
    return editor.cast(operation.site, editor.dtype(old))


def _widen_partners(editor: Editor, result: Array, world: World, old: DType, new: DType) -> Edits:
    """JAX promotes no float8 or 4-bit value, so those that meet the wider result need a cast."""
    if old.bits > 8 or (old.is_integer and old.bits == 8):
        return []
    widened, users = [result], []
    for array in widened:
        for user in array.users:
            if user not in users and user.result and user.name not in ("cast", "full"):
                users.append(user)
                widened += [user.result] if str(user.result.dtype) == old.name else []
    parts = []
    for user in users:
        narrow = [
            operand
            for operand in promoted_operands(user)
            if operand not in widened and str(world.dtype(operand.dtype)) == old.name
        ]
        parts += [cast_operands(editor, user, narrow, new)] if narrow else []
    return nested(*parts)


def _rewrite_update(editor: Editor, operation: Operation, world: World, new: DType) -> Edits:
    """`a += b` becomes `a = (a.astype(new) + b.astype(new)).astype(old)`."""
    site, old = operation.site, world.dtype(operation.operands[0].dtype)
    if old is None:
        return None
    target, value = site.at(site.node.target), site.at(site.node.value)
    wide, narrow = editor.dtype(new), editor.dtype(old)
    is_atom = isinstance(value.node, ast.Name | ast.Constant | ast.Call | ast.Subscript)
    right = value.text if is_atom else f"({value.text})"
    if not operation.operands[1].static:
        right += f".astype({wide.text})"
    symbol = ast.unparse(ast.BinOp(ast.Name("a"), site.node.op, ast.Name("b"))).split()[1]
    text = f"({target.text}.astype({wide.text}) {symbol} {right}).astype({narrow.text})"
    if "#" in site.text:
        return None
    return editor.replace(site, wide._replace(text=f"{target.text} = {text}"))
