"""A copy between refs moves bytes, so both must have one dtype."""

from collections.abc import Iterator
from functools import partial

from pallas_ls.analysis.dtypes import DType
from pallas_ls.analysis.trace import Operation
from pallas_ls.analysis.values import Buffer, Ref
from pallas_ls.analysis.worlds import World
from pallas_ls.rules.dtypes.agreement import disagreement
from pallas_ls.rules.finding import Fix
from pallas_ls.rules.fixes.editing import Editor, Edits
from pallas_ls.rules.fixes.spelling import Spelling
from pallas_ls.rules.fixes.stores import cast_stored_value, follows_ref
from pallas_ls.rules.framework.lookup import operations_on
from pallas_ls.rules.framework.provenance import operand_site
from pallas_ls.rules.framework.review import Problem, Review
from pallas_ls.rules.framework.wording import declared, quoted

CODE = "copy-dtype"


def check(review: Review) -> Iterator[Problem]:
    for copy in review.operations("copy"):
        source, destination = copy.operands
        if source.dtype is not destination.dtype:
            dtypes = (source.dtype, destination.dtype)
            yield from review.while_tracing(copy.context, partial(_mismatch, review, copy), dtypes)


def _mismatch(review: Review, copy: Operation, world: World) -> Problem | None:
    found = disagreement(world, copy.operands)
    if found is None or copy.call is None:
        return None
    (_, sent), (_, held) = found
    on_tpu = copy.call.name.startswith("pltpu.")
    if on_tpu and sent.is_integer and held.is_integer and sent.bits == held.bits:
        return None  # The TPU compiler's integers have no sign.
    if on_tpu and "bool" in (sent.name, held.name):
        return None  # It keeps booleans as int32.
    source, destination = copy.operands
    names = (
        quoted(operand_site(copy, 0), "the source"),
        quoted(operand_site(copy, 1), "the destination"),
    )
    return Problem(
        "tpu-copy-dtype" if on_tpu else "mosaic-gpu-copy-dtype",
        copy.site,
        f"A copy cannot convert: {names[0]} holds {sent}, and {names[1]} holds {held}."
        " Give both one dtype, and cast at the load or store.",
        [declared(destination, held), declared(source, sent)],
        partial(_fix, review, copy, sent, held),
        cause=(source.root.site, destination.root.site) if source.root.site else None,
    )


def _fix(review: Review, copy: Operation, sent: DType, held: DType) -> Fix | None:
    """The scratch buffer takes the other ref's dtype; its loads and stores do the converting."""
    editor = Editor(review.trace.module)
    sides = zip(copy.operands, (sent, held), copy.operands[::-1], (held, sent), strict=True)
    for ref, old, other, new in sides:
        buffer = ref.root.backing
        if (
            ref.root.role != "scratch"
            or not isinstance(buffer, Buffer)
            or ref.dtype is not ref.root.dtype
        ):
            continue
        if "transforms" in buffer.call.kwargs and old.bits != new.bits:
            return None  # Its tiling was chosen for the old width.
        site = buffer.call.site_of(1, "dtype")
        declaration = editor.replace(site, _dtype_in_wrapper(editor, copy, buffer, other, new))
        title = f"Declare the scratch buffer as {new}, and convert at its loads and stores"
        return editor.fix(title, declaration, *_conversions(editor, review, ref, old))
    return None


def _dtype_in_wrapper(
    editor: Editor, copy: Operation, buffer: Buffer, other: Ref, dtype: DType
) -> Spelling:
    """`x.dtype` where the other ref is the operand `x` of the launch that declares the buffer."""
    launch = copy.context.launch
    inputs = launch.arguments.get("input", []) if launch else []
    if launch and other.root in inputs:
        passed, inside, whole = (
            launch.run.site_of(inputs.index(other.root)),
            buffer.call.site,
            launch.run.site,
        )
        is_inline = (
            inside.block is whole.block and whole.span.start <= inside.span.start < whole.span.end
        )
        if passed and is_inline and passed.text.isidentifier():
            return Spelling(f"{passed.text}.dtype")
    return editor.dtype(dtype)


def _conversions(editor: Editor, review: Review, ref: Ref, old: DType) -> Iterator[Edits]:
    for access in operations_on(review, ref, "load", "store"):
        if access.name == "store":
            yield [] if follows_ref(access) else cast_stored_value(editor, access)
        elif access.result and any(user.name != "cast" for user in access.result.users):
            is_update = any(
                user.site.node is not access.site.node
                and getattr(user.site.node, "target", None) is access.site.node
                for user in access.result.users
            )
            yield [] if is_update else editor.cast(access.site, editor.dtype(old))
