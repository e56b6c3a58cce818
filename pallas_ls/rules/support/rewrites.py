"""Fixes that say the same thing with primitives that the back end has."""

import ast
from collections.abc import Iterable
from typing import NamedTuple

from pallas_ls.analysis.terms import Kind, kind_of
from pallas_ls.analysis.trace import Operation
from pallas_ls.analysis.values import Array, Slice
from pallas_ls.rules.finding import Fix
from pallas_ls.rules.fixes.editing import Editor
from pallas_ls.rules.fixes.spelling import Spelling
from pallas_ls.rules.framework.lookup import operations_on
from pallas_ls.rules.framework.provenance import operand_site, ref_site
from pallas_ls.rules.framework.review import Review
from pallas_ls.rules.framework.syntax import stands_alone
from pallas_ls.rules.support.failures import Failure, works
from pallas_ls.source.syntax import Site

_PACKAGES = {"jnp": "jax.numpy", "lax": "jax.lax"}


class Identity(NamedTuple):
    """`template` calls the function `{f}` on the argument `{x}`."""

    function: str
    template: str
    drawback: str

    @property
    def shown(self) -> str:
        return self.template.format(f=self.function, x="x")


_NEAR_ZERO = "is less exact near 0"
IDENTITIES = {
    "expm1": Identity("jnp.exp", "{f}({x}) - 1", _NEAR_ZERO),
    "log1p": Identity("jnp.log", "{f}(1 + {x})", _NEAR_ZERO),
    "sinh": Identity("jnp.exp", "0.5 * ({f}({x}) - {f}(-{x}))", _NEAR_ZERO),
    "cosh": Identity("jnp.exp", "0.5 * ({f}({x}) + {f}(-{x}))", "overflows a little sooner"),
    "erfc": Identity("lax.erf", "1 - {f}({x})", "is less exact for large values"),
    "arctan": Identity("jnp.arctan2", "{f}({x}, 1.0)", "may round differently"),
    "arctanh": Identity("jnp.log", "0.5 * {f}((1 + {x}) / (1 - {x}))", _NEAR_ZERO),
}


def rewrite(review: Review, failure: Failure) -> Fix | None:
    operation, editor = failure.operation, Editor(review.trace.module)
    identity = IDENTITIES.get(operation.name.rpartition(".")[2])
    argument = operand_site(operation, 0) if identity else None
    if identity is None or argument is None or "#" in operation.site.text:
        return None
    dtype = failure.dtype.name if failure.dtype else "float32"
    if "float" not in dtype or not works(
        identity.function, (dtype,), failure.platform, review.version
    ):
        return None
    is_plain = isinstance(argument.node, ast.Name | ast.Subscript)
    if not is_plain and identity.template.count("{x}") > 1:
        return None
    module, _, name = identity.function.partition(".")
    function = editor.name(f"{_PACKAGES[module]}.{name}")
    needs_brackets = not is_plain and "({x})" not in identity.template
    text = identity.template.format(
        f=function.text, x=f"({argument.text})" if needs_brackets else argument.text
    )
    is_call = identity.template.startswith("{f}(") and identity.template.endswith(")")
    if not is_call and not stands_alone(operation.site):
        text = f"({text})"
    edits = editor.replace(operation.site, Spelling(text, function.edits))
    return editor.fix(f"Write {identity.shown}, which {identity.drawback}", edits)


def select_instead(review: Review, failure: Failure) -> Fix | None:
    """`x.at[i].set(number)` becomes a `where` on the position along that axis."""
    operation, editor = failure.operation, Editor(review.trace.module)
    site, items = operation.site, operation.details["selection"].by_dimension or ()
    picked = [(axis, item) for axis, item in enumerate(items) if item is not ...]
    match site.node:
        case ast.Call(
            ast.Attribute(ast.Subscript(ast.Attribute(ast.Name(array)), index), verb), [given], []
        ) if len(picked) == 1 and operation.operands[1].static and "#" not in site.text:
            [(axis, item)] = picked
        case _:
            return None
    position = failure.world.integer(item) if kind_of(item) is Kind.INT else None
    written = operation.details["selection"].written
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    if position is None or position < 0 or len(parts) != len(written):
        return None
    if not works("jnp.where", ("float32",), failure.platform, review.version):
        return None
    where, iota = editor.name("jax.numpy.where"), editor.name("jax.lax.broadcasted_iota")
    int32, value = editor.dtype("int32"), site.at(given).text
    chosen = site.at(next(p for p, w in zip(parts, written, strict=True) if w is item))
    if not isinstance(chosen.node, ast.Name | ast.Constant | ast.Attribute):
        return None
    if not (failure.dtype and failure.dtype.is_float) and operation.operands[1].dtype.is_float:
        return None  # `where` would promote the array, where `set` converts the number.
    mask = f"{iota.text}({int32.text}, {array}.shape, {axis}) == {chosen.text}"
    updated = value if verb == "set" else f"{array} + ({value})"
    text = f"{where.text}({mask}, {updated}, {array})"
    edits = editor.replace(site, Spelling(text, where.edits + iota.edits + int32.edits))
    return editor.fix("Select the element with a mask", edits, safe=True)


def index_the_ref(review: Review, failure: Failure) -> Fix | None:
    """`x = ref[...]` and `x[i]` become `ref[i]`, if the kernel never writes to the ref."""
    index, editor = failure.operation, Editor(review.trace.module)
    load, value = index.operands[0].source, operand_site(index, 0)
    if load is None or load.name != "load" or load.call or value is None:
        return None
    ref, whole = ref_site(load), load.details["selection"].by_dimension
    if ref is None or not isinstance(ref.node, ast.Name) or whole is None or set(whole) - {...}:
        return None
    if None in load.details["selection"].written or not _suits_a_ref(index, failure):
        return None
    root = load.operands[0].root
    if root.role != "input" or operations_on(review, root, "store", "atomic", "copy"):
        return None
    if value.node is not load.site.node and not _names_stay_bound(load, ref, value):
        return None
    return editor.fix(f"Index `{ref.text}` instead", editor.replace(value, ref.text), safe=True)


def _suits_a_ref(index: Operation, failure: Failure) -> bool:
    """A ref takes no new axes or strides, and a TPU's no traced index among the lanes."""
    items = index.details["selection"].written
    if any(item is None or (isinstance(item, Slice) and item.step is not None) for item in items):
        return False
    last = (index.details["selection"].by_dimension or items)[-1]
    return failure.use.name != "gather" and not (
        isinstance(last, Array) and failure.platform.backend == "tpu"
    )


def _pairs(target: ast.expr, value: ast.expr) -> Iterable[tuple[ast.expr, ast.expr]]:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        return zip(target.elts, value.elts, strict=False)
    return [(target, value)]


def _names_stay_bound(load: Operation, ref: Site, value: Site) -> bool:
    """Whether the value's name is this load's alone, and the ref's name reaches its use."""
    function = load.context.frame.function.node if load.context.frame else None
    if function is None or not isinstance(value.node, ast.Name):
        return False
    nodes = list(ast.walk(function))
    bound = [
        node.arg if isinstance(node, ast.arg) else node.id
        for node in nodes
        if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and type(node.ctx) is ast.Store)
    ]
    is_assigned = any(
        isinstance(target, ast.Name) and target.id == value.node.id and given is load.site.node
        for node in nodes
        if isinstance(node, ast.Assign)
        for target, given in _pairs(node.targets[0], node.value)
    )
    return (
        is_assigned
        and value.node in nodes
        and bound.count(value.node.id) == 1
        and bound.count(ref.node.id) <= 1
    )
