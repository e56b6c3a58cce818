"""`lax` functions do not promote: their operands must share a dtype."""

from collections.abc import Iterator
from functools import partial

from pallas_ls.analysis.dtypes import DType
from pallas_ls.analysis.library import expand
from pallas_ls.analysis.trace import Operation
from pallas_ls.analysis.worlds import World
from pallas_ls.rules.dtypes.agreement import disagreement
from pallas_ls.rules.finding import Fix
from pallas_ls.rules.fixes.editing import Editor
from pallas_ls.rules.fixes.stores import absorb_new_dtype, dtype_of
from pallas_ls.rules.framework.provenance import operand_site
from pallas_ls.rules.framework.review import Problem, Review
from pallas_ls.rules.framework.wording import quoted

CODE = "operand-dtype"
_SELECTS = ("lax.select", "lax.select_n")
_STRICT = expand(
    "lax. add sub mul div rem max min atan2 nextafter clamp eq ne lt le gt ge concatenate"
    " bitwise_and bitwise_or bitwise_xor shift_left shift_right_logical shift_right_arithmetic"
)


def check(review: Review) -> Iterator[Problem]:
    for operation in review.operations(*_SELECTS, *_STRICT):
        dtypes = [operand.dtype for operand in operation.operands]
        for problem in review.while_tracing(
            operation.context, partial(_mixed, review, operation), dtypes
        ):
            review.misdtyped.add(operation)
            yield problem


def _mixed(review: Review, operation: Operation, world: World) -> Problem | None:
    first = int(operation.name in _SELECTS)
    found = disagreement(world, operation.operands[first:])
    if found is None:
        return None
    pairs = [(position + first, dtype) for position, dtype in found]
    sites = [
        None if operation.name == "lax.concatenate" else operand_site(operation, p)
        for p, _ in pairs
    ]
    described = [
        f"{quoted(site, word)} is {dtype}"
        for site, word, (_, dtype) in zip(sites, ("one", "another"), pairs, strict=True)
    ]
    return Problem(
        "lax-operand-dtype",
        operation.site,
        f"`{operation.name}` does not promote its operands: {' and '.join(described)}."
        " Cast one of them.",
        fix=partial(_fix, Editor(review.trace.module), operation, world, pairs)
        if all(sites)
        else None,
    )


def _fix(
    editor: Editor, operation: Operation, world: World, pairs: list[tuple[int, DType]]
) -> Fix | None:
    """A constant takes the other operand's dtype; of two arrays, the narrower is widened."""

    def rank(pair: tuple[int, DType]) -> tuple[bool, bool, int]:
        operand, dtype = operation.operands[pair[0]], pair[1]
        is_constant = operand.static or (operand.source and operand.source.name == "full")
        return not is_constant, dtype.is_float, dtype.bits

    (moved, old), (kept, new) = sorted(pairs, key=rank)
    site, dtype = (
        operand_site(operation, moved),
        dtype_of(editor, operand_site(operation, kept), new),
    )
    if operation.operands[moved].static:
        as_array = editor.name("jax.numpy.asarray")
        cast = editor.wrap(
            site, f"{as_array.text}(", f", {dtype.text})", as_array.edits + dtype.edits
        )
    else:
        cast = editor.cast(site, dtype)
    result = operation.result
    widens = rank((moved, old))[0] and result is not None and str(result.dtype) != "bool"
    stores = absorb_new_dtype(editor, world, [result], new) if widens and result else None
    return editor.fix(f"Cast the {old} operand to {new}", cast, stores or [])
