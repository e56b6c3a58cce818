# pallas-ls: target=sm_90
import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

# show: plgpu.TilingTransform plgpu.SwizzleTransform plgpu.find_swizzle
swizzle = plgpu.find_swizzle(64 * 16)  # rows of 64 bfloat16s: 128 bytes
transforms = (plgpu.TilingTransform((8, swizzle // 2)), plgpu.SwizzleTransform(swizzle))
# end
assert swizzle == 128

# show: plgpu.BlockSpec
a_spec = plgpu.BlockSpec((64, 64), lambda k: (0, k), transforms=transforms, delay_release=1)
# end
b_spec = plgpu.BlockSpec((64, 64), lambda k: (k, 0), transforms=transforms, delay_release=1)


def matmul(a_gmem, b_gmem, o_gmem, acc_ref):
    # show: plgpu.emit_pipeline
    def step(indices, a_smem, b_smem):
        # show: plgpu.wgmma plgpu.wgmma_wait
        plgpu.wgmma(acc_ref, a_smem, b_smem)
        plgpu.wgmma_wait(1)  # the previous product is done, and this one runs on
        # end

    specs = [a_spec, b_spec]
    plgpu.emit_pipeline(step, grid=(4,), in_specs=specs, max_concurrent_steps=2)(a_gmem, b_gmem)
    # end
    o_gmem[...] = acc_ref[...]


def kernel(*refs):
    # show: plgpu.ACC
    pl.run_scoped(lambda acc_ref: matmul(*refs, acc_ref), plgpu.ACC((64, 64), jnp.float32))
    # end


def main():
    launch = plgpu.kernel(kernel, out_type=jax.ShapeDtypeStruct((64, 64), jnp.float32))
    return launch(jnp.ones((64, 256), jnp.bfloat16), jnp.ones((256, 64), jnp.bfloat16))
