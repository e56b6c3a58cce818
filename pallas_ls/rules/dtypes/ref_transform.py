"""Mosaic GPU cannot load or store through some views of a ref."""

import ast
from collections.abc import Iterator
from functools import partial

from pallas_ls.analysis.trace import Operation
from pallas_ls.analysis.values import Ref, View
from pallas_ls.analysis.worlds import World
from pallas_ls.index.support import Backend, Platform
from pallas_ls.rules.finding import Fix
from pallas_ls.rules.fixes.editing import Editor
from pallas_ls.rules.framework.provenance import ref_site, stored_value_site
from pallas_ls.rules.framework.review import Problem, Review
from pallas_ls.source.syntax import Site

CODE = "ref-transform"
_ADVICE = {
    "bitcast": "Bitcast the value instead, with `lax.bitcast_convert_type`.",
    "pad_ref": "Use the ref without padding.",
    "memory_space_cast": "Use the ref without the cast.",
}
_RECORDS = {
    "pad_ref": "warpgroup-transform-pad",
    "memory_space_cast": "warpgroup-transform-memory-space",
}


def check(review: Review) -> Iterator[Problem]:
    for access in review.operations("load", "store"):
        ref: Ref = access.operands[0]
        for view in ref.views:
            if view.name in _ADVICE:
                yield from review.while_compiling(
                    access, partial(_unsupported, review, access, view)
                )
                break


def _unsupported(
    review: Review, access: Operation, view: View, world: World, platform: Platform
) -> Problem | None:
    if platform.backend is not Backend.MOSAIC_GPU:
        return None
    record = _RECORDS.get(view.name, f"warpgroup-transform-{access.name}")
    return Problem(
        "lane-transform" if platform.semantics == "lane" else record,
        access.site,
        f"Mosaic GPU cannot {access.name} through `{view.name}`. {_ADVICE[view.name]}",
        [(view.call.site, "The view is made here.")],
        partial(_bitcast_value, Editor(review.trace.module), access, view, world),
    )


def _bitcast_value(editor: Editor, access: Operation, view: View, world: World) -> Fix | None:
    ref, written = access.operands[0], ref_site(access)
    old, new = world.dtype(view.base.dtype), world.dtype(ref.dtype)
    base, dtype = view.call.site_of(0), view.call.site_of(1, "dtype")
    if (
        view.name != "bitcast"
        or ref.parent is not view.base
        or not (old and new and old.bits == new.bits)
    ):
        return None
    if not (written and base and dtype) or not _in_one_function(written, view.call.site, access):
        return None
    function = editor.name("jax.lax.bitcast_convert_type")
    unview = editor.replace(written, base.text)
    if access.name == "load":
        convert = editor.wrap(access.site, f"{function.text}(", f", {dtype.text})", function.edits)
    elif isinstance(access.site.node, ast.AugAssign):
        return None
    else:
        value = stored_value_site(access)
        convert = editor.wrap(value, f"{function.text}(", f", {base.text}.dtype)", function.edits)
    return editor.fix("Bitcast the value instead of the ref", convert, unview, safe=True)


def _in_one_function(use: Site, view: Site, access: Operation) -> bool:
    """Whether the view's base is known by the same name where the view is used."""
    if use.node is view.node:
        return True
    frames = (frame.function for frame in access.context.frames())
    enclosing = [f.site for f in frames if f.block is use.block and f.site.span.covers(use.span)]
    return view.block is use.block and any(site.span.covers(view.span) for site in enclosing)
