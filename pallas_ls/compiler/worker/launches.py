"""Finds the launches in a jaxpr, and builds each by itself for the chip.

Alone, a launch takes its operands from HBM as it does in a real program, is built even if its
result is unused, and costs nothing for the model around it.
"""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax._src import core, source_info_util
from jax._src.state.types import AbstractRef

from . import failures, places
from .chips import Chip
from .protocol import Building, Built, Failed, Message, Place, Stage

_LAUNCHES = ("pallas_call", "mpmd_map", "core_map", "mosaic_gpu_p")
_KERNEL_CALL = re.compile(r"custom_call @\S*(?:tpu_custom_call|mosaic_gpu|triton)")
_VMEM = r'"{}":\[\{{[^\]]*?"memory_space":"1"[^\]]*?"size":"(\d+)"'
_VMEM_USED = re.compile(_VMEM.format("used_scoped_memory_configs"))
_VMEM_LIMIT = re.compile(_VMEM.format("scoped_memory_configs"))


class Step(NamedTuple):
    """An equation, or a primitive being bound."""

    primitive: Any
    params: dict[str, Any]
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    source_info: Any
    equation: Any = None

    @property
    def is_launch(self) -> bool:
        return self.primitive.name in _LAUNCHES

    def children(self, platform: str) -> Iterator["Step"]:
        jaxprs = list(core.jaxprs_in_params(self.params))
        if platforms := self.params.get("branches_platforms"):  # From `lax.platform_dependent`.
            named = (i for i, names in enumerate(platforms) if names is None or platform in names)
            jaxprs = [jaxprs[index] for index in list(named)[:1]]
        for equation in (equation for jaxpr in jaxprs for equation in jaxpr.eqns):
            inputs, outputs = ([v.aval for v in vs] for vs in (equation.invars, equation.outvars))
            source_info = equation.source_info
            yield Step(equation.primitive, equation.params, inputs, outputs, source_info, equation)

    def within(self, platform: str) -> Iterator["Step"]:
        """Itself and all below it, but nothing inside a kernel."""
        yield self
        for child in () if self.is_launch else self.children(platform):
            yield from child.within(platform)


class Builder:
    def __init__(self, chip: Chip, send: Callable[[Message], None]) -> None:
        self._chip, self._send = chip, send
        self._shared_memory: list[int] = []
        self._seen: dict[int, Step] = {}
        # What the compiler refused, by the exception that the user's code was given for it.
        self.refusals: dict[Exception, list[Failed]] = {}
        self.has_built = False

    def install(self) -> None:
        """Overrides `interpret`, since it is the chip that is being asked about."""
        from jax._src.pallas import pallas_call
        from jax.experimental import pallas

        modules: list[Any] = [pallas_call, vars(jax._src.pallas).get("mpmd"), pallas]
        modules.append(jax._src.pallas.core)
        for value in (value for module in modules if module for value in vars(module).values()):
            if isinstance(value, core.Primitive) and value.name in _LAUNCHES:
                vars(value)["bind"] = functools.partial(_bind_for_chip, value)
        if not self._chip.is_tpu:
            self._watch_shared_memory()

    def build_all(self, step: Step) -> None:
        """Raises as the real call would, so that code which expects a failure can catch it."""
        refused = [
            outcome for unit in self._units(step) or [step] if (outcome := self._build(unit))
        ]
        if refused:
            self.refusals.setdefault(refused[0][0], []).extend(failed for _, failed in refused)
            raise refused[0][0]

    def launches_in(self, step: Step) -> list[Step]:
        return [each for each in step.within(self._chip.lowering_platform) if each.is_launch]

    def _units(self, step: Step) -> list[Step] | None:
        """The smallest steps that can stand alone and hold every launch; None if there are none."""
        if not step.is_launch and step.primitive.name != "shard_map":
            children = step.children(self._chip.lowering_platform)
            inner = [self._units(child) for child in children if self.launches_in(child)]
            if None not in inner:
                return [unit for units in inner for unit in units or ()]
        return [step] if all(map(_can_be_passed, (*step.inputs, *step.outputs))) else None

    def _build(self, unit: Step) -> tuple[Exception, Failed] | None:
        if unit.equation is not None and id(unit.equation) in self._seen:
            return None  # As in a loop that times a jitted function.
        launches = self.launches_in(unit)
        at = [places.of_source_info(launch.source_info) for launch in launches]
        self._send(Building(at[0]))
        stage = Stage.LOWER
        try:
            with self._chip.in_force(), self._mesh_of(unit) as shardings:
                lowered = self._lower(unit, *shardings)
                if not _KERNEL_CALL.search(lowered.as_text()):
                    return None  # It has no result and no effect, so JAX dropped it.
                stage = Stage.COMPILE
                text = lowered.compile().as_text() if self._chip.can_compile else ""
        except Exception as error:
            return error, failures.while_building(error, stage, at[0])
        self._seen[id(unit.equation)] = unit
        self.has_built = True
        # Of several launches in one unit, no figure says whose it is.
        memory, limit = self._memory(text) if len(launches) == 1 else (None, None)
        for launch, stack in zip(launches, at, strict=True):
            self._send(Built(stack, *_kernel_of(launch), self._chip.can_compile, memory, limit))
        return None

    def _lower(self, unit: Step, given: Sequence[Any], returned: Any) -> Any:
        def alone(*arrays: Any) -> list[Any]:
            operands = [
                jax.new_ref(array) if isinstance(aval, AbstractRef) else array
                for aval, array in zip(unit.inputs, arrays, strict=True)
            ]
            results = _bind(unit, operands)
            refs = (ref for ref in operands if isinstance(jax.typeof(ref), AbstractRef))
            return [*results, *map(jax.freeze, refs)]

        operands = [
            jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=where, weak_type=aval.weak_type)
            for aval, where in zip(unit.inputs, given, strict=True)
        ]
        options = {"out_shardings": returned} if returned else {}
        traced = jax.jit(alone, **options).trace(*operands)
        return traced.lower(lowering_platforms=(self._chip.lowering_platform,))

    @contextlib.contextmanager
    def _mesh_of(self, unit: Step) -> Iterator[tuple[list[Any], Any]]:
        """Puts the unit's mesh in force, and gives the shardings of its inputs and outputs."""
        chip, steps = self._chip, unit.within(self._chip.lowering_platform)
        mesh = next((s.params["mesh"] for s in steps if s.primitive.name == "shard_map"), None)
        if mesh is None:
            one = jax.sharding.SingleDeviceSharding(chip.devices[0]) if chip.can_compile else None
            yield [one] * len(unit.inputs), one
            return
        abstract = chip.abstract_mesh(mesh.axis_sizes, mesh.axis_names, mesh.axis_types)
        if chip.can_compile and isinstance(mesh, jax.sharding.AbstractMesh):
            devices = np.reshape(chip.devices[: mesh.size], mesh.axis_sizes)
            mesh = jax.sharding.Mesh(devices, mesh.axis_names, mesh.axis_types)
        specs = unit.params.get("in_specs") or [aval.sharding.spec for aval in unit.inputs]
        with jax.sharding.use_abstract_mesh(abstract):
            yield [jax.NamedSharding(mesh, spec) for spec in specs], None

    def _memory(self, compiled: str) -> tuple[int | None, int | None]:
        if self._chip.is_tpu:
            used, limit = _VMEM_USED.search(compiled), _VMEM_LIMIT.search(compiled)
            return int(used[1]) if used else 0 if compiled else None, limit and int(limit[1])
        sizes, self._shared_memory[:] = list(self._shared_memory), []
        return max(sizes, default=None), self._chip.devices[0].shared_memory_per_block_optin

    def _watch_shared_memory(self) -> None:
        try:
            from jax.experimental.mosaic.gpu import core as mosaic
        except ImportError:  # Without absl-py, only Triton works.
            return
        measure = mosaic._smem_tree_size

        def recorded(buffers: Any) -> int:
            self._shared_memory.append(measure(buffers))
            return self._shared_memory[-1]

        vars(mosaic)["_smem_tree_size"] = recorded


def _bind_for_chip(primitive: Any, *args: Any, **params: Any) -> Any:
    if "interpret" in params:
        params["interpret"] = False
    return type(primitive).bind(primitive, *args, **params)


def _bind(step: Step, operands: list[Any]) -> list[Any]:
    params = step.primitive.get_bind_params(step.params) if step.equation else step.params
    functions, params = params if isinstance(params, tuple) else ((), params)  # Before JAX 0.10.
    with source_info_util.user_context(step.source_info.traceback):
        results = step.primitive.bind(*functions, *operands, **params)
    return list(results) if step.primitive.multiple_results else [results]


def _can_be_passed(aval: Any) -> bool:
    """Not a semaphore, nor an array that an earlier step has pinned to a memory."""
    if isinstance(aval, AbstractRef):
        return aval.memory_space is None and _can_be_passed(aval.inner_aval)
    if type(aval) is not core.ShapedArray:
        return False
    is_key = jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key)
    is_plain = not jax.dtypes.issubdtype(aval.dtype, jax.dtypes.extended)
    return (is_plain or is_key) and aval.memory_space == core.MemorySpace.Device


def _kernel_of(launch: Step) -> tuple[Place | None, str]:
    info = next((jaxpr.debug_info for jaxpr in core.jaxprs_in_params(launch.params)), None)
    if info and info.func_filename and places.is_users(info.func_filename):
        return Place(info.func_filename, info.func_lineno or 1), info.func_name
    return None, ""
