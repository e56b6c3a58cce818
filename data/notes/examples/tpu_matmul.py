# pallas-ls: target=tpu-v6e
import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def matmul(a_ref, b_ref, o_ref, acc_ref):
    # show: pl.when pl.program_id
    @pl.when(pl.program_id(1) == 0)
    def _():
        acc_ref[...] = jnp.zeros_like(acc_ref)

    # end
    acc_ref[...] += jnp.dot(a_ref[...], b_ref[...], preferred_element_type=jnp.float32)

    # show: pl.num_programs
    @pl.when(pl.program_id(1) == pl.num_programs(1) - 1)
    def _():
        o_ref[...] = acc_ref[...].astype(o_ref.dtype)

    # end


def main():
    # show: pltpu.get_tpu_info
    block = pltpu.get_tpu_info().mxu_column_size  # 256 on v6e
    # end
    # show: pltpu.ChipVersion pltpu.get_tpu_info_for_chip
    v5e = pltpu.get_tpu_info_for_chip(pltpu.ChipVersion.TPU_V5E, 1)
    # end
    assert (block, v5e.mxu_column_size) == (256, 128)
    # show: pltpu.VMEM
    scratch_shapes = [pltpu.VMEM((block, block), jnp.float32)]
    # end
    # show: pltpu.CompilerParams pltpu.PARALLEL pltpu.ARBITRARY
    compiler_params = pltpu.CompilerParams(
        dimension_semantics=(pltpu.PARALLEL, pltpu.ARBITRARY),  # rows, then the contraction
        vmem_limit_bytes=64 * 2**20,
    )
    # end
    return pl.pallas_call(
        matmul,
        out_shape=jax.ShapeDtypeStruct((2 * block, block), jnp.bfloat16),
        grid=(2, 4),
        in_specs=[
            pl.BlockSpec((block, block), lambda i, k: (i, k)),
            pl.BlockSpec((block, block), lambda i, k: (k, 0)),
        ],
        out_specs=pl.BlockSpec((block, block), lambda i, k: (i, 0)),
        scratch_shapes=scratch_shapes,
        compiler_params=compiler_params,
    )(jnp.ones((2 * block, 4 * block), jnp.bfloat16), jnp.ones((4 * block, block), jnp.bfloat16))
