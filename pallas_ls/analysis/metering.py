"""Bounds one file's work by what it really costs, and says whether a bound was reached."""

import ast

from pallas_ls.analysis.evaluator import NODES, Evaluator, Importer, OutOfFuel
from pallas_ls.analysis.terms import Value
from pallas_ls.source.syntax import Module

MOST_STEPS = 1_500_000
# An expression is one step. What it leaves in the trace costs more, as every rule reads that.
_STEPS_PER_RECORD = 15
_STEPS_PER_CHECK = 256


class MeteredEvaluator(Evaluator):
    """Fuel counts statements, and one statement can be as long as a file."""

    def __init__(self, module: Module, importer: Importer | None) -> None:
        super().__init__(module, importer)
        self.ran_out = False
        self._steps = self._next_check = 0

    def evaluate(self, node: ast.AST) -> Value:
        self._steps += 1
        if self._steps > self._next_check:
            self._check_steps()
        return NODES[type(node)](self, node)

    def spend(self, steps: int) -> None:
        # A ration for host code runs out in real kernels too, but a function's whole fuel does not.
        self.ran_out |= steps > self.fuel + self.reserve
        self._steps += 1
        if self._steps > self._next_check:
            self._check_steps()
        super().spend(steps)

    def _check_steps(self) -> None:
        records = len(self.trace.operations) + len(self.trace.api_uses)
        if self._steps + records * _STEPS_PER_RECORD > MOST_STEPS:
            self.ran_out = True
            raise OutOfFuel
        self._next_check = self._steps + _STEPS_PER_CHECK
