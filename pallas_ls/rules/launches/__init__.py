"""Rules about how a kernel is launched and traced."""

from types import ModuleType

from pallas_ls.rules.launches import (
    aliases,
    block_rank,
    captured_array,
    dimension_semantics,
    index_map_arity,
    index_map_rank,
    kernel_arity,
    kernel_returns,
    launch_backend,
    spec_count,
    traced_slice,
    traced_value,
)

RULES: list[ModuleType] = [
    spec_count,
    kernel_arity,
    block_rank,
    index_map_arity,
    index_map_rank,
    dimension_semantics,
    aliases,
    launch_backend,
    kernel_returns,
    captured_array,
    traced_value,
    traced_slice,
]
