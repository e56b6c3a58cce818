"""Rules about dtypes that must agree, and about the dtypes that one feature refuses."""

from pallas_ls.rules.dtypes import (
    atomic_dtype,
    fp8_cast,
    fuser_bitcast,
    matmul_accumulator,
    ref_transform,
    store_dtype,
    union_dtype,
)

RULES = [
    union_dtype,
    atomic_dtype,
    fp8_cast,
    fuser_bitcast,
    ref_transform,
    matmul_accumulator,
    store_dtype,
]
