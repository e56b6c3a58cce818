"""Runs ordinary JAX code with no chip and little memory.

Small arrays are computed on the CPU. A launch is built for the chip and returns zeros. A large
array is only a shape and a dtype, and reads as zeros.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import core, shard_map, source_info_util

from .chips import Chip
from .launches import Builder, Step

_MOST_ELEMENTS = 2**20


class Hollow(core.Tracer):  # type: ignore[type-arg]
    __slots__ = ("_aval",)

    def __init__(self, trace: "DryRun", aval: Any) -> None:
        self._trace, self._aval = trace, aval

    @property
    def aval(self) -> Any:  # type: ignore[override]
        return self._aval

    @property
    def sharding(self) -> Any:
        return self._aval.sharding

    def __array__(self, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        return np.broadcast_to(np.zeros((), dtype or self.dtype), self.shape)

    def __repr__(self) -> str:
        return self._aval.str_short()  # type: ignore[no-any-return]

    def block_until_ready(self) -> "Hollow":
        return self


class DryRun(core.Trace):
    def __init__(self, chip: Chip, builder: Builder) -> None:
        super().__init__()
        self._chip, self._builder = chip, builder

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        with self._chip.in_force(), core.set_current_trace(self):
            yield

    def array(self, shape: Sequence[int], dtype: Any) -> Hollow:
        dtype = jax.dtypes.canonicalize_dtype(dtype)
        return Hollow(self, core.ShapedArray(tuple(shape), dtype))

    def process_primitive(self, primitive: Any, args: Any, params: Any, /) -> Any:
        inputs = [jax.typeof(arg) for arg in args]
        with core.eval_context():
            try:
                result, _ = primitive.abstract_eval(*inputs, **params)
            except NotImplementedError:
                return primitive.bind(*args, **params)
            outputs = result if primitive.multiple_results else [result]
            step = Step(primitive, params, inputs, outputs, source_info_util.current())
            if self._builder.launches_in(step):
                self._builder.build_all(step)
            elif not any(isinstance(arg, Hollow) for arg in args) and self._is_cheap(step):
                # It fails where it names the chip's devices, which cannot run anything.
                with contextlib.suppress(Exception):
                    return primitive.bind(*args, **params)
            values = [self._zeros(aval) for aval in outputs]
        return values if primitive.multiple_results else values[0]

    def stage_value(self, value: Any) -> Any:
        with core.eval_context():
            return value if isinstance(value, Hollow) else core.eval_trace.stage_value(value)

    def process_call(self, primitive: Any, function: Any, args: Any, params: Any, /) -> Any:
        return self._inline(function, args)

    def process_custom_jvp_call(self, _: Any, function: Any, *rest: Any, **__: Any) -> Any:
        return self._inline(function, rest[-1])

    process_custom_vjp_call = process_custom_jvp_call

    def _inline(self, function: Any, args: Any) -> Any:
        with core.set_current_trace(self):
            return function.call_wrapped(*args)

    def _is_cheap(self, step: Step) -> bool:
        steps = step.within(self._chip.lowering_platform)
        return all(_is_small(aval) for each in steps for aval in each.outputs)

    def _zeros(self, aval: Any) -> Any:
        if _is_small(aval) and isinstance(aval.dtype, np.dtype):
            return jax.device_put(np.zeros(aval.shape, aval.dtype))
        return Hollow(self, aval)


def _is_small(aval: Any) -> bool:
    """A ref is never small: a launch may have to write to it."""
    is_local = type(aval) is core.ShapedArray and aval.sharding.mesh.empty
    return is_local and math.prod(aval.shape) <= _MOST_ELEMENTS


def trace_shard_maps() -> None:
    """Outside `jit`, JAX would run the body once on each device."""
    make = shard_map._shard_map

    def jitted(*args: Any, **kwargs: Any) -> Callable[..., Any]:
        mapped = make(*args, **kwargs)

        @functools.wraps(mapped)
        def call(*operands: Any) -> Any:
            with core.take_current_trace() as trace:
                is_eager = isinstance(trace, DryRun)
            return jax.jit(lambda: mapped(*operands))() if is_eager else mapped(*operands)

        return call

    vars(shard_map)["_shard_map"] = jitted
