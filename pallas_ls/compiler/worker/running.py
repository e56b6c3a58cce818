"""Does a job: loads the file, and calls each entry point."""

import functools
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import core
from jax.experimental import pallas as pl

from . import examples, failures, loading, places
from .chips import Chip
from .dry_run import DryRun, trace_shard_maps
from .launches import Builder
from .protocol import Done, Job, Message, Stage, Started

_NEEDS_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)


def warm_up(chip: Chip) -> None:
    """The first kernel costs a second more than any other."""

    def kernel(x_ref: Any, o_ref: Any) -> None:
        o_ref[...] = jnp.exp(x_ref[...]) + 1

    with chip.in_force():
        out = jax.ShapeDtypeStruct((8, 128), jnp.float32)
        run = DryRun(chip, Builder(chip, lambda _: None))
    try:
        with run.in_force():
            jax.jit(lambda: pl.pallas_call(kernel, out)(jnp.ones(out.shape)))()
    except Exception:  # The user's own kernel will say what is wrong.
        return


def run(job: Job, chip: Chip, send: Callable[[Message], None]) -> None:
    os.chdir(job.folder)
    _Run(job, chip, send).run()


class _Run:
    def __init__(self, job: Job, chip: Chip, send: Callable[[Message], None]) -> None:
        self._job, self._send = job, send
        self._builder = Builder(chip, send)
        self._dry_run = DryRun(chip, self._builder)
        self._module: ModuleType | None = None
        self._reached: set[int] = set()
        self._builder.install()
        chip.impersonate()
        failures.remember_block_specs()
        trace_shard_maps()
        self._excuse_comparisons()

    def run(self) -> None:
        self._attempt(self._load)
        for index, (name, example) in enumerate(self._job.entries if self._module else ()):
            self._send(Started(index))
            self._attempt(functools.partial(self._enter, name, example))
        self._send(Done(sorted(self._reached)))

    def _load(self) -> None:
        self._module = loading.load(self._job, self._reached, self._has_seen_zeros)

    def _enter(self, name: str, example: str) -> None:
        assert self._module
        args, kwargs = examples.arguments(example, self._module, self._dry_run.array)
        function: Any = functools.reduce(getattr, name.split("."), self._module)
        call = functools.partial(function, *args, **kwargs)
        try:
            jax.jit(lambda: _arrays(call()))()
        except Exception as error:
            if not _needs_values(error):
                raise
        else:
            return
        call()  # It prints or tests its results, so it was not written for `jit`.

    def _attempt(self, work: Callable[[], None]) -> None:
        builder, escaped = self._builder, None
        builder.has_built = False
        try:
            with self._dry_run.in_force():
                work()
        except BaseException as error:
            escaped = error
        refusals, builder.refusals = builder.refusals, {}
        causes = _causes(escaped)
        for raised, refused in refusals.items():
            for failed in refused:
                failed.caught = raised not in causes
                self._send(failed)
        is_normal_end = isinstance(escaped, SystemExit) and not escaped.code and builder.has_built
        if escaped and refusals.keys().isdisjoint(causes) and not is_normal_end:
            failed = failures.while_running(escaped)
            failed.after_zeros = builder.has_built and failed.stage is Stage.HOST
            self._send(failed)

    def _has_seen_zeros(self) -> bool:
        """Whether a failed check may be due to a launch's zeros, and nothing else."""
        with core.take_current_trace() as trace:
            return self._builder.has_built and trace is self._dry_run

    def _excuse_comparisons(self) -> None:
        def excused(compare: Callable[..., None], *args: Any, **kwargs: Any) -> None:
            if not self._has_seen_zeros():
                compare(*args, **kwargs)

        for name in dir(np.testing):
            if name.startswith(("assert_all", "assert_array", "assert_almost", "assert_equal")):
                setattr(np.testing, name, functools.partial(excused, getattr(np.testing, name)))


def _arrays(result: Any) -> list[Any]:
    leaves = (leaf for leaf in jax.tree.leaves(result) if isinstance(leaf, jax.Array))
    return [leaf for leaf in leaves if isinstance(jax.typeof(leaf), core.ShapedArray)]


def _needs_values(error: Exception) -> bool:
    if failures.while_running(error).stage is not Stage.HOST:
        return False
    raised_in = places.frames_of(error)[0].f_code
    return (
        isinstance(error, _NEEDS_VALUES)
        or "Tracer" in str(error)  # As from `f"{x:.3f}"`.
        or raised_in.co_qualname.startswith("Tracer.")  # As from `x.block_until_ready()`.
        or raised_in.co_qualname.startswith("set_mesh")
    )


def _causes(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain
