"""Runs both arms of an undecided branch, and keeps track of the conditions in force."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from pallas_ls.analysis.merging import merge, widen
from pallas_ls.analysis.operators import equal
from pallas_ls.analysis.terms import (
    DTYPE,
    MACHINE,
    MISSING,
    Apply,
    Choice,
    Term,
    Value,
    choice,
    negate,
)
from pallas_ls.analysis.trace import Guards
from pallas_ls.analysis.values import Mutable, clock

Writes = dict[tuple[Mutable, str], Value]


class Raised(Exception):
    """The evaluated program raises on this path."""


class _Outcome(NamedTuple):
    value: Value
    writes: Writes
    guards: Guards


class Paths:
    def __init__(self) -> None:
        # Replaced, never changed, so that the trace can keep it.
        self.guards: Guards = {}
        self.open_branches = 0
        self._undo: Writes = {}
        self._arm_began = -1

    def write(self, holder: Mutable, name: str, value: Value) -> None:
        if holder.born < self._arm_began:
            self._undo.setdefault((holder, name), holder.slots.get(name, MISSING))
        holder.slots[name] = value

    def narrow(self, value: Value) -> Value:
        """The value, less the alternatives that the guards rule out."""
        while isinstance(value, Choice):
            outcome = self.decide(value.condition)
            if outcome is None:
                break
            value = value.then if outcome else value.otherwise
        if isinstance(value, Term):
            return self.guards.get((value,), value)
        return value

    def decide(self, condition: Value) -> bool | None:
        if not isinstance(condition, Term):
            return bool(condition)
        outcome: bool | None = self.guards.get(condition)
        if outcome is not None:
            return outcome
        if isinstance(condition, Choice):
            selector = self.decide(condition.condition)
            if selector is not None:
                return self.decide(condition.then if selector else condition.otherwise)
            outcome = self.decide(condition.then)
            return outcome if outcome == self.decide(condition.otherwise) else None
        if isinstance(condition, Apply) and condition.function is operator.not_:
            outcome = self.decide(condition.arguments[0])
            return None if outcome is None else not outcome
        return None

    def assume(self, condition: Value, outcome: bool = True) -> None:
        """Holds for the rest of this path."""
        known = self.decide(condition)
        if known is None:
            self.guards = self.guards.copy()
            self._learn(condition, outcome)
        elif known is not outcome:
            raise Raised

    def _learn(self, condition: Value, outcome: bool) -> None:
        if not isinstance(condition, Term):
            return
        if isinstance(condition, Choice):
            self._learn_from_choice(condition, outcome)
        elif isinstance(condition, Apply):
            if condition.function is operator.not_:
                self._learn(condition.arguments[0], not outcome)
                return
            if outcome and condition.function in (equal, operator.is_):
                term, value = condition.arguments
                if not isinstance(value, Term):
                    self.guards[term,] = value
        self.guards[condition] = outcome

    def _learn_from_choice(self, condition: Choice, outcome: bool) -> None:
        selector = self.decide(condition.condition)
        if self.decide(condition.then) is (not outcome):
            selector = False
        elif self.decide(condition.otherwise) is (not outcome):
            selector = True
        if selector is not None:
            self._learn(condition.condition, selector)
            self._learn(condition.then if selector else condition.otherwise, outcome)

    def branch(
        self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        outcome = self.decide(condition)
        if outcome is not None:
            return then() if outcome else otherwise()
        first, second = self._run_arm(condition, True, then), None
        # The only arm that does not raise is no longer a matter of choice.
        if first is None:
            self.assume(condition, False)
            return otherwise()
        second = self._run_arm(condition, False, otherwise)
        if second is None:
            for (holder, name), value in first.writes.items():
                self.write(holder, name, value)
            self.guards = first.guards
            return first.value
        for key in first.writes | second.writes:
            holder, name = key
            old = holder.slots.get(name, MISSING)
            merged = merge(condition, first.writes.get(key, old), second.writes.get(key, old))
            self.write(holder, name, merged)
        self._keep_limits(condition, first.guards)
        self._keep_limits(negate(condition), second.guards)
        return merge(condition, first.value, second.value)

    def repeat(self, body: Callable[[], Value]) -> None:
        """Runs the body of a loop of unknown length once, and widens what it changed."""
        outcome = self._run_arm(True, True, body)
        if outcome:
            for (holder, name), value in outcome.writes.items():
                self.write(holder, name, widen(holder.slots.get(name, MISSING), value))
            self._keep_limits(True, outcome.guards)

    def aside(self, body: Callable[[], Value]) -> Value:
        """Runs code that may never run, for the trace alone; MISSING if it raises."""
        outcome = self._run_arm(True, True, body)
        return outcome.value if outcome else MISSING

    def _run_arm(self, condition: Value, taken: bool, arm: Callable[[], Value]) -> _Outcome | None:
        outer = self.guards, self._undo, self._arm_began, self.open_branches
        undo: Writes = {}
        self._undo, self._arm_began = undo, next(clock)
        self.open_branches += condition is not True
        try:
            self.assume(condition, taken)
            value = arm()
            return _Outcome(value, {key: key[0].slots[key[1]] for key in undo}, self.guards)
        except Raised:
            return None
        finally:
            for (holder, name), old in undo.items():
                if old is MISSING:
                    del holder.slots[name]
                else:
                    holder.slots[name] = old
            self.guards, self._undo, self._arm_began, self.open_branches = outer

    def _keep_limits(self, condition: Value, inner: Guards) -> None:
        """An arm that refuses some dtypes or chips still does so once the branch is over."""
        if len(inner) <= len(self.guards) + 1 and condition is not True:
            return
        entering = Paths()
        entering._learn(condition, True)
        for limit, outcome in inner.items():
            if isinstance(limit, tuple) or limit in self.guards or limit in entering.guards:
                continue
            if limit.rests_on & (DTYPE | MACHINE):
                implied = choice(condition, limit if outcome else negate(limit), True)
                if self.decide(implied) is None:
                    self.assume(implied)
