"""One short name for each library object, whichever path imported it."""

from functools import lru_cache

# The first path of each module is the one that every supported JAX has.
PALLAS_MODULES = {
    "pl": ("jax.experimental.pallas", "jax.pallas"),
    "pltpu": ("jax.experimental.pallas.tpu", "jax.pallas.tpu"),
    "plsc": ("jax.experimental.pallas.tpu_sc", "jax.pallas.tpu_sc"),
    "plgpu": ("jax.experimental.pallas.mosaic_gpu", "jax.pallas.mosaic_gpu"),
    "pltriton": ("jax.experimental.pallas.triton",),
    "fuser": ("jax.experimental.pallas.fuser", "jax.pallas.fuser"),
}
# Kernels that ship with JAX. To one another they are a project, not a library.
JAX_KERNELS = "jax.experimental.pallas.ops."
_OTHER_MODULES = {
    "mgpu": ("jax.experimental.mosaic.gpu",),
    "jnp": ("jax.numpy",),
    "lax": ("jax.lax",),
    "np": ("numpy",),
    "ir": ("jaxlib.mlir.ir", "jax._src.lib.mlir.ir", "jax.extend.mlir.ir"),
}
_SHORT_NAMES = {
    path: short for short, paths in (PALLAS_MODULES | _OTHER_MODULES).items() for path in paths
}


@lru_cache(maxsize=4096)
def short_name(path: str) -> str:
    """`jax.pallas.tpu.VMEM` gives `pltpu.VMEM`; a path outside these modules stays as it is."""
    module = path
    while module:
        if module in _SHORT_NAMES:
            return _SHORT_NAMES[module] + path[len(module) :]
        module = module.rpartition(".")[0]
    return path


def is_kernel_api(path: str) -> bool:
    """Whether an import path lies in Pallas or in Mosaic GPU."""
    return path.startswith("jax.") and short_name(path).partition(".")[0] in (
        *PALLAS_MODULES,
        "mgpu",
    )
