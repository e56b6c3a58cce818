"""Python loops: unrolled where they are short, and otherwise run once and widened."""

import ast
from collections.abc import Callable, Sequence

from pallas_ls.analysis.evaluator import NODES, Evaluator, handles
from pallas_ls.analysis.python.assignments import assign
from pallas_ls.analysis.python.statements import RETURNED, test
from pallas_ls.analysis.sequences import content, forget_content, item_of, spread
from pallas_ls.analysis.terms import Choice, Kind, Symbol, Value, either, kind_of, unknown
from pallas_ls.analysis.values import Gap, IteratorValue

_BROKE = "<broke>"
MAX_UNROLLED_RANGE = 8
MAX_UNROLLED = 32
MAX_SPLIT_SEQUENCES = 4
# Once its passes have cost this much, one widened pass stands for the rest of a loop.
FUEL_PER_LOOP = 150

# Runs one pass, and returns the condition under which the loop ends.
Pass = Callable[[Value], Value]


def for_each(ev: Evaluator, iterable: Value, run_pass: Pass) -> None:
    def over(held: Value) -> None:
        if isinstance(held, range) and held[MAX_UNROLLED_RANGE:]:
            # The first passes are real; some mistakes need an index that is not zero.
            items = [held[0], held[1], Gap(unknown(kind=Kind.INT))]
        else:
            items = spread(held)
        _run_passes(ev, items if len(items) <= MAX_UNROLLED else [items[0], Gap()], run_pass)

    held = content(ev, iterable)
    if type(iterable) is IteratorValue:
        forget_content(ev, iterable)  # The loop may leave some of it.
    if isinstance(held, Choice) and len(held.leaves) <= MAX_SPLIT_SEQUENCES:
        ev.split_present(held, over)
    else:
        over(held)


def _run_passes(ev: Evaluator, items: Sequence[Value], run_pass: Pass) -> None:
    limit = ev.fuel - FUEL_PER_LOOP
    for position, item in enumerate(items, 1):
        ev.spend(1)
        if ev.fuel < limit and position < len(items):
            kinds = set(map(kind_of, items[position - 1 :]))
            ev.repeat(lambda: run_pass(unknown(kind=kinds.pop() if len(kinds) == 1 else None)))  # noqa: B023
            return
        if isinstance(item, Gap):
            ev.repeat(lambda: run_pass(item_of(item)))  # noqa: B023
        elif (ends := run_pass(item)) is not False:
            rest = items[position:]
            ev.branch(ends, lambda: None, lambda: _run_passes(ev, rest, run_pass))  # noqa: B023
            return


@handles(NODES, ast.For, ast.AsyncFor)
def _for(ev: Evaluator, node: ast.For | ast.AsyncFor) -> Value:
    def run_pass(item: Value) -> Value:
        assign(ev, node.target, item)
        with ev.using(loop=ev.site(node.iter) if isinstance(item, Symbol) else ev.loop):
            return _run_body(ev, node.body)

    return _as_loop(ev, node, lambda: for_each(ev, ev.evaluate(node.iter), run_pass))


@handles(NODES, ast.While)
def _while(ev: Evaluator, node: ast.While) -> Value:
    def run_passes() -> None:
        limit = ev.fuel - FUEL_PER_LOOP
        while ev.fuel > limit:
            going = ev.decide(test(ev, node.test))
            if going is False:
                return
            if going is None or (ends := _run_body(ev, node.body)) is not False:
                if going and ends is True:
                    return
                break
        # It may have run no further, so its changes are a choice before they are widened.
        more = unknown(kind=Kind.BOOL)
        ev.repeat(lambda: ev.branch(more, lambda: _run_body(ev, node.body), lambda: False))

    return _as_loop(ev, node, run_passes)


def _run_body(ev: Evaluator, body: list[ast.stmt]) -> Value:
    if ev.run(body) is False:
        return False
    slots = ev.scope.slots
    return ev.narrow(either(slots.get(RETURNED, False), slots[_BROKE]))


def _as_loop(
    ev: Evaluator, node: ast.For | ast.AsyncFor | ast.While, run: Callable[[], None]
) -> Value:
    scope = ev.scope
    outer = scope.slots.get(_BROKE, False)
    ev.write(scope, _BROKE, False)
    run()
    broke, returned = scope.slots[_BROKE], scope.slots.get(RETURNED, False)
    ev.write(scope, _BROKE, outer)
    if (outcome := ev.decide(returned)) is not None:
        returned = outcome
    if not node.orelse:
        return returned
    return ev.branch(either(returned, broke), lambda: returned, lambda: ev.run(node.orelse))


@handles(NODES, ast.Break)
def _break(ev: Evaluator, node: ast.Break) -> Value:
    ev.write(ev.scope, _BROKE, True)
    return True


@handles(NODES, ast.Continue)
def _continue(ev: Evaluator, node: ast.Continue) -> Value:
    return True
