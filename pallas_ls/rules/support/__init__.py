"""Rules that read the measured support tables."""

from types import ModuleType

from pallas_ls.rules.support import (
    bitcast_width,
    fuser_operation,
    index_dtype,
    matmul_operands,
    no_lowering,
    no_promotion,
    operand_kind,
    operation_dtype,
    strided_reduction,
    unsupported_dtype,
)

RULES: list[ModuleType] = [
    no_promotion,
    operand_kind,
    unsupported_dtype,
    no_lowering,
    operation_dtype,
    index_dtype,
    bitcast_width,
    matmul_operands,
    fuser_operation,
    strided_reduction,
]
