# pallas-ls: target=sm_90
import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu


def kernel(x_gmem, o_gmem, smem, filled):
    thread = lax.axis_index("thread")

    # show: plgpu.barrier_arrive
    @pl.when(thread == 0)
    def _():
        smem[...] = x_gmem[...]
        plgpu.barrier_arrive(filled)  # thread 1 waits for this

    # end
    # show: plgpu.set_max_registers
    @pl.when(thread == 0)
    def _():
        plgpu.set_max_registers(40, action="decrease")

    # end
    @pl.when(thread == 1)
    def _():
        plgpu.barrier_wait(filled)
        o_gmem[...] = smem[...]


def main():
    x = jnp.ones(256)
    return plgpu.kernel(
        kernel,
        out_type=jax.typeof(x),
        scratch_types=[plgpu.SMEM(x.shape, x.dtype), plgpu.Barrier()],
        num_threads=2,
        thread_name="thread",
    )(x)
