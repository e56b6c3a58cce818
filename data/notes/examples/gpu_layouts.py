# pallas-ls: target=sm_90
import jax
import jax.numpy as jnp
from jax.experimental.mosaic import gpu as mgpu
from jax.experimental.pallas import mosaic_gpu as plgpu


def kernel(x_gmem, o_gmem):
    # show: plgpu.load plgpu.Layout plgpu.Layout.WGMMA
    x = plgpu.load(x_gmem, layout=plgpu.Layout.WGMMA, optimized=False)
    # end
    # show: plgpu.layout_cast
    ones = plgpu.layout_cast(jnp.ones((64, 64)), plgpu.Layout.WGMMA)
    # end
    # show: plgpu.broadcasted_iota
    column = plgpu.broadcasted_iota(jnp.int32, (64, 64), 1, layout=plgpu.Layout.WGMMA)
    # end
    x = jnp.where(column < 50, x, ones)

    # show: plgpu.inline_mgpu plgpu.ShapeDtypeStruct mgpu.FragmentedArray
    result = plgpu.ShapeDtypeStruct(x.shape, x.dtype, layout=plgpu.Layout.WGMMA)

    @plgpu.inline_mgpu(arg_types=(plgpu.Layout.WGMMA,), return_type=result)
    def fast_exp(ctx, fragments: mgpu.FragmentedArray):
        return fragments.exp(approx=True)

    # end
    # show: plgpu.store
    plgpu.store(o_gmem, fast_exp(x), optimized=False)
    # end


def main():
    x = jnp.ones((64, 64))
    return plgpu.kernel(kernel, out_type=jax.typeof(x))(x)
