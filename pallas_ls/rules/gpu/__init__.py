"""Rules about shapes and memory in Triton and Mosaic GPU."""

from types import ModuleType

from pallas_ls.rules.gpu import (
    array_size,
    dot_shape,
    generation,
    input_write,
    mma_dtype,
    mma_operand,
    mma_shape,
    power_of_two,
    smem_overflow,
    swizzle_tiling,
    tensor_memory,
)

RULES: list[ModuleType] = [
    power_of_two,
    dot_shape,
    array_size,
    swizzle_tiling,
    tensor_memory,
    mma_dtype,
    mma_shape,
    mma_operand,
    smem_overflow,
    input_write,
    generation,
]
