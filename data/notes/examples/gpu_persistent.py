# pallas-ls: target=sm_90
import jax
import jax.numpy as jnp
from jax.experimental.pallas import mosaic_gpu as plgpu


def kernel(x_gmem, o_gmem):
    # show: plgpu.nd_loop plgpu.NDLoopInfo plgpu.planar_snake
    @plgpu.nd_loop((4 * 8,), collective_axes="sm")
    def _(step: plgpu.NDLoopInfo):
        i, j = plgpu.planar_snake(step.index[0], (4, 8), minor_dim=1, tile_width=2)
        o_gmem[i, j] = 2 * x_gmem[i, j]

    # end


def main():
    x = jnp.ones((4, 8, 128))
    return plgpu.kernel(kernel, out_type=jax.typeof(x), grid=(8,), grid_names=("sm",))(x)
