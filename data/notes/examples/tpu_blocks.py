# pallas-ls: target=tpu-v5e
import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl


def main():
    x = jnp.ones((1000, 256))

    # show: pl.pallas_call
    def double(x_ref, o_ref):
        o_ref[...] = 2 * x_ref[...]

    y = pl.pallas_call(double, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype))(x)
    # end

    # show: pl.BlockSpec pl.cdiv
    grid = (pl.cdiv(x.shape[0], 128),)  # 8 steps for 1000 rows
    rows = pl.BlockSpec((128, 256), lambda i: (i, 0))  # step i sees rows 128 * i and on
    # end
    # show: pl.CostEstimate
    cost = pl.CostEstimate(flops=x.size, transcendentals=0, bytes_accessed=2 * x.nbytes)
    # end
    return pl.pallas_call(
        double, out_shape=y, grid=grid, in_specs=[rows], out_specs=rows, cost_estimate=cost
    )(y)
