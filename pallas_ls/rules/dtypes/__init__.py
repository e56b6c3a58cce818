"""Rules about dtypes that must agree, and about the dtypes that one feature refuses."""

from pallas_ls.rules.dtypes import (
    atomic_dtype,
    carry_dtype,
    copy_dtype,
    fp8_cast,
    fuser_bitcast,
    matmul_accumulator,
    operand_dtype,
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
    operand_dtype,
    carry_dtype,
    copy_dtype,
    store_dtype,
]
