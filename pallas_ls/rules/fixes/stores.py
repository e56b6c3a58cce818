"""Edits that keep stores valid."""

import ast

from pallas_ls.analysis.dtypes import DType
from pallas_ls.analysis.trace import Operation
from pallas_ls.analysis.values import Array, Ref
from pallas_ls.analysis.worlds import World
from pallas_ls.rules.fixes.editing import Editor, Edits
from pallas_ls.rules.fixes.spelling import Spelling
from pallas_ls.rules.framework.provenance import ref_site, stored_value_site
from pallas_ls.source.syntax import Site

# A wider operand changes the dtype of these in a way that no cast further on can undo.
_NEED_EXACT_DTYPE = ("dot", "bitcast", "carry", "branches", "atomic", "concretize")


def ref_dtype_text(access: Operation) -> str | None:
    site = ref_site(access)
    node = site and site.node
    while isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "at":
        node = node.value.value  # type: ignore[attr-defined]
    if site is None or not isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        return None
    return f"{site.at(node).text}.dtype"


def cast_stored_value(editor: Editor, store: Operation) -> Edits:
    site, dtype = stored_value_site(store), ref_dtype_text(store)
    if site is None or dtype is None:
        return None
    if isinstance(store.site.node, ast.AugAssign):
        return _cast_update(editor, store, site, dtype)
    value: Array = store.operands[1]
    if value.static:
        as_array = editor.name("jax.numpy.asarray")
        return editor.wrap(site, f"{as_array.text}(", f", {dtype})", as_array.edits)
    match site.node:
        case ast.Call(ast.Attribute(attr="astype"), [wrong], []):
            return editor.replace(site.at(wrong), dtype)
    return editor.cast(site, dtype)


def _cast_update(editor: Editor, store: Operation, operand: Site, dtype: str) -> Edits:
    """`ref[i] += v`. Casting `v` is the same sum only for floats; otherwise the result is cast."""
    node, ref = store.site.node, store.operands[0]
    is_integer = isinstance(ref.dtype, DType) and not ref.dtype.is_float
    update = store.operands[1].source
    if not is_integer and update and not update.operands[-1].static:
        return editor.cast(operand, dtype)
    target = store.site.at(node.target).text
    symbol = ast.unparse(ast.BinOp(ast.Name("a"), node.op, ast.Name("b"))).split()[1]
    value = (
        operand.text
        if isinstance(operand.node, ast.Name | ast.Constant | ast.Call)
        else f"({operand.text})"
    )
    return editor.replace(store.site, f"{target} = ({target} {symbol} {value}).astype({dtype})")


def absorb_new_dtype(
    editor: Editor, world: World, arrays: list[Array], new: DType, except_for: Ref | None = None
) -> Edits:
    """Casts at each store that would fail if the arrays had the dtype `new`.

    None if they also reach something that a cast at a store cannot mend.
    """
    edits, pending, seen = [], list(arrays), set()
    for array in pending:
        if array.escaped:
            return None
        for user in array.users:
            if user in seen or user.name in ("cast", "full"):
                continue
            seen.add(user)
            if user.name in _NEED_EXACT_DTYPE or user.name.startswith(("lax.", "plgpu.")):
                return None
            if user.name == "store":
                ref = user.operands[0]
                if not _fits(world, ref, new) and ref.root is not (except_for and except_for.root):
                    cast = cast_stored_value(editor, user)
                    if cast is None:
                        return None
                    edits += cast
            elif user.result and str(user.result.dtype) != "bool":
                pending.append(user.result)
    return edits


def _fits(world: World, ref: Ref, new: DType) -> bool:
    is_fixed = isinstance(ref.dtype, DType) and world.dtype(ref.dtype)
    return bool(is_fixed and (ref.dtype == new or (ref.dtype.is_integer and new.is_integer)))


def dtype_of(editor: Editor, site: Site | None, fallback: DType) -> Spelling:
    """`x.dtype` where the expression is a plain name or a load, else the dtype by name."""
    node = site and site.node
    if isinstance(node, ast.Subscript):
        node = node.value
    if site and isinstance(node, ast.Name):
        return Spelling(f"{node.id}.dtype")
    return editor.dtype(fallback)


def follows_ref(store: Operation) -> bool:
    """Whether the stored value is already cast to the ref's own `dtype`."""
    site = stored_value_site(store)
    return site is not None and site.text.endswith(f"({ref_dtype_text(store)})")
