# pallas-ls: target=sm_100
import jax
import jax.numpy as jnp
from jax.experimental.pallas import mosaic_gpu as plgpu


def kernel(a_gmem, b_gmem, o_gmem, a_smem, b_smem, loaded, acc_tmem, done):
    plgpu.copy_gmem_to_smem(a_gmem, a_smem, loaded)
    plgpu.copy_gmem_to_smem(b_gmem, b_smem, loaded)
    plgpu.barrier_wait(loaded)
    # show: plgpu.tcgen05_mma plgpu.tcgen05_commit_arrive
    plgpu.tcgen05_mma(acc_tmem, a_smem, b_smem, accumulate=False)
    plgpu.tcgen05_commit_arrive(done)
    plgpu.barrier_wait(done)
    # end
    # show: plgpu.async_load_tmem plgpu.wait_load_tmem
    o_gmem[...] = plgpu.async_load_tmem(acc_tmem)
    plgpu.wait_load_tmem()
    # end


def main():
    x = jnp.ones((128, 128), jnp.bfloat16)
    operand = plgpu.SMEM(x.shape, x.dtype)
    scratch_types = [operand, operand, plgpu.Barrier(num_arrivals=2)]
    # show: plgpu.TMEM
    scratch_types += [plgpu.TMEM((128, 128), jnp.float32), plgpu.Barrier(orders_tensor_core=True)]
    # end
    out_type = jax.ShapeDtypeStruct(x.shape, jnp.float32)
    return plgpu.kernel(kernel, out_type=out_type, scratch_types=scratch_types)(x, x)
