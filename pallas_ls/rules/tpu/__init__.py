"""Rules about shapes, indices and memory on a TPU, and the two that hold on any back end."""

from types import ModuleType

from pallas_ls.rules.tpu import (
    array_index,
    block_shape,
    bool_reshape,
    float_index,
    hbm_access,
    scalar_store,
    smem_overflow,
    smem_vector,
    store_shape,
    unaligned_index,
    vmem_overflow,
)

RULES: list[ModuleType] = [
    block_shape,
    hbm_access,
    float_index,
    array_index,
    scalar_store,
    smem_vector,
    store_shape,
    unaligned_index,
    bool_reshape,
    vmem_overflow,
    smem_overflow,
]
