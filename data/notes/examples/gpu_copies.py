# pallas-ls: target=sm_90
import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu


def kernel(x_gmem, o_gmem, x_smem, o_smem, barrier):
    # show: plgpu.copy_gmem_to_smem plgpu.barrier_wait
    plgpu.copy_gmem_to_smem(x_gmem, x_smem, barrier)
    plgpu.barrier_wait(barrier)
    x = x_smem[...]
    # end
    # show: plgpu.commit_smem plgpu.copy_smem_to_gmem plgpu.wait_smem_to_gmem
    o_smem[...] = x + 1
    plgpu.commit_smem()
    plgpu.copy_smem_to_gmem(o_smem, o_gmem)
    plgpu.wait_smem_to_gmem(0)
    # end


def main():
    x = jnp.ones((128, 64))

    # show: plgpu.kernel
    @plgpu.kernel(out_type=jax.typeof(x), grid=(2,), grid_names=("rows",))
    def double(x_gmem, o_gmem):
        rows = pl.ds(64 * lax.axis_index("rows"), 64)
        o_gmem[rows] = 2 * x_gmem[rows]

    y = double(x)
    # end
    # show: plgpu.SMEM plgpu.Barrier
    buffer = plgpu.SMEM((128, 64), jnp.float32)
    scratch_types = [buffer, buffer, plgpu.Barrier(num_arrivals=1)]
    # end
    # show: plgpu.CompilerParams plgpu.LoweringSemantics
    compiler_params = plgpu.CompilerParams(
        approx_math=True, lowering_semantics=plgpu.LoweringSemantics.Lane
    )
    # end
    return plgpu.kernel(
        kernel, out_type=jax.typeof(x), scratch_types=scratch_types, compiler_params=compiler_params
    )(y)
