"""A chip that is not there: what JAX compiles for, and what the user's code is told."""

import dataclasses
import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import jax
import jax.extend.backend
from jax.experimental import mesh_utils, topologies

_KIB = 1024
# The topology, the device's kind, and its cores.
_TPUS = {
    "tpu-v4": ("v4:2x2x1", "TPU v4", 2),
    "tpu-v5e": ("v5e:2x2", "TPU v5 lite", 1),
    "tpu-v5p": ("v5p:2x2x1", "TPU v5", 2),
    "tpu-v6e": ("v6e:2x2", "TPU v6 lite", 1),
    "tpu-7x": ("tpu7x:2x2x1", "TPU7x", 1),
}
# The device's kind, compute capability and SMs, and the shared memory that a block may have.
_GPUS = {
    "sm_80": ("NVIDIA A100", "8.0", 108, 163 * _KIB),
    "sm_89": ("NVIDIA L4", "8.9", 58, 99 * _KIB),
    "sm_90": ("NVIDIA H100", "9.0", 132, 227 * _KIB),
    "sm_100": ("NVIDIA B200", "10.0", 148, 227 * _KIB),
}
# They would choose real devices, which is too late once JAX has started.
_DEVICE_FLAGS = ("jax_platforms", "jax_platform_name", "jax_num_cpu_devices")


@dataclasses.dataclass(frozen=True)
class _Device:
    platform: str
    device_kind: str
    id: int = 0
    process_index: int = 0

    def memory_stats(self) -> None:
        return None


@dataclasses.dataclass(frozen=True)
class _Tpu(_Device):
    num_cores: int = 1


@dataclasses.dataclass(frozen=True)
class _Gpu(_Device):
    compute_capability: str = ""
    core_count: int = 0
    shared_memory_per_block_optin: int = 0


class Chip:
    def __init__(self, target: str) -> None:
        self.is_tpu = target in _TPUS
        self.platform = "tpu" if self.is_tpu else "gpu"
        self.lowering_platform = "tpu" if self.is_tpu else "cuda"
        self.can_compile = self.is_tpu and importlib.util.find_spec("libtpu") is not None
        self.devices: list[Any]
        if self.is_tpu:
            topology, kind, cores = _TPUS[target]
            self.devices = [_Tpu("tpu", kind, num_cores=cores)]
            if self.can_compile:
                self.devices = topologies.get_topology_desc(topology, "tpu").devices
        else:
            kind, capability, cores, memory = _GPUS[target]
            self.devices = [_Gpu("gpu", kind, 0, 0, capability, cores, memory)]
        self._abstract_device = _abstract_device(self.devices[0], cores)

    def in_force(self) -> Any:
        """A context in which Pallas traces and lowers for this chip."""
        return jax.sharding.use_abstract_mesh(self.abstract_mesh((), ()))

    def abstract_mesh(self, *arguments: Any) -> Any:
        return jax.sharding.AbstractMesh(*arguments, abstract_device=self._abstract_device)

    def impersonate(self) -> None:
        """Changes JAX's public names only, so that JAX itself still finds the CPU."""
        real_devices, real_update = jax.devices, jax.config.update

        def devices(backend: str | None = None) -> list[Any]:
            is_ours = backend in (None, self.platform, self.lowering_platform)
            return list(self.devices) if is_ours else real_devices(backend)

        def update(name: str, value: object) -> None:
            if name not in _DEVICE_FLAGS:
                real_update(name, value)

        answers: dict[tuple[object, str], object] = {
            (jax, "devices"): devices,
            (jax, "local_devices"): lambda process_index=None, backend=None: devices(backend),
            (jax, "device_count"): lambda backend=None: len(devices(backend)),
            (jax, "local_device_count"): lambda backend=None: len(devices(backend)),
            (jax, "default_backend"): lambda: self.platform,
            (jax, "make_mesh"): self._on_our_devices(jax.make_mesh),
            (mesh_utils, "create_device_mesh"): self._on_our_devices(mesh_utils.create_device_mesh),
            (jax.extend.backend, "get_default_device"): lambda: self.devices[0],
            (jax.config, "update"): update,
            (jax.distributed, "initialize"): lambda *_, **__: None,  # It would use the network.
        }
        for (owner, name), answer in answers.items():
            setattr(owner, name, answer)

    def _on_our_devices(self, make: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(make)
        def made(*args: Any, **kwargs: Any) -> Any:
            is_given = make.__name__ == "create_device_mesh" and len(args) > 1
            if not is_given and kwargs.get("devices") is None:
                kwargs["devices"] = self.devices
            return make(*args, **kwargs)

        return made


def _abstract_device(device: Any, cores: int) -> Any:
    base: Any = jax.sharding.AbstractDevice
    fields = {"device_kind": device.device_kind, "num_cores": cores, "platform": device.platform}
    known = {field.name: fields[field.name] for field in dataclasses.fields(base)}
    if isinstance(device, _Gpu):  # Mosaic GPU assumes 9.0 without it.
        base = type("Gpu", (base,), {"compute_capability": device.compute_capability})
    return base(**known)
