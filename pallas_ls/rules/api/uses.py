"""Which uses of Pallas's names to judge: those that no test of the JAX version stands before."""

import ast
import re
from collections.abc import Iterator

from pallas_ls.analysis.terms import MACHINE, OPAQUE, Symbol, Term, subterms
from pallas_ls.analysis.trace import ApiUse
from pallas_ls.rules.framework.review import Problem, Review
from pallas_ls.settings import Version

# The beginnings of the questions about the machine that say nothing of JAX's version.
_HARDWARE = ("generation", "jax.devices", "jax.local_devices", "jax.default_backend", "pl")


def names(review: Review) -> Iterator[ApiUse]:
    module = review.trace.module
    return (use for use in review.trace.api_uses if not use.call and use.site.module is module)


def calls(review: Review) -> Iterator[ApiUse]:
    module = review.trace.module
    return (use for use in review.trace.api_uses if use.call and use.site.module is module)


def reported(review: Review, use: ApiUse, problem: Problem) -> list[Problem]:
    if _may_test_version(review, use) or _is_patched(use):
        return []
    return review.while_tracing(use.context, lambda _: problem)


def _may_test_version(review: Review, use: ApiUse) -> bool:
    context = use.context
    if not context.conditional:
        return any(map(_asks_about_jax, review.world(context).undecided()))
    guards = [guard for guard in context.guards if isinstance(guard, Term)]
    return any(map(_asks_about_jax, guards)) or any(map(_is_foreign_flag, guards))


def _asks_about_jax(guard: Term) -> bool:
    return any(
        isinstance(term, Symbol) and term.rests_on & MACHINE and not term.name.startswith(_HARDWARE)
        for term in subterms(guard)
    )


def _is_foreign_flag(guard: Term) -> bool:
    """Whether a condition rests only on code that was not followed, and on no parameter."""
    symbols = [term for term in subterms(guard) if isinstance(term, Symbol)]
    return any(symbol.rests_on & OPAQUE and not symbol.name for symbol in symbols)


def _is_patched(use: ApiUse) -> bool:
    """A shim such as `pltpu.CompilerParams = pltpu.TPUCompilerParams` gives JAX the name."""
    name = use.api.path.rpartition(".")[2]
    if not re.search(rf"""\.{name}\s*=[^=]|["']{name}["']""", use.site.module.source.text):
        return False
    statements = (statement for block in use.site.module.blocks for statement in block.statements)
    return any(_sets(node, name) for statement in statements for node in ast.walk(statement))


def _sets(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Attribute(owner, attribute, ast.Store()):
            return attribute == name and getattr(owner, "id", "") != "self"
        case ast.Call(ast.Name("setattr"), [_, ast.Constant(attribute), _]):
            return attribute == name
    return False


def release(version: Version) -> str:
    return f"JAX {'.'.join(map(str, version))}"
