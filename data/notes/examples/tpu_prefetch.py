# pallas-ls: target=tpu-v5e
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def copy(order_ref, x_ref, o_ref):
    o_ref[...] = x_ref[...]


def main():
    x = jnp.ones((32, 128))
    # show: pltpu.PrefetchScalarGridSpec
    grid_spec = pltpu.PrefetchScalarGridSpec(
        num_scalar_prefetch=1,
        grid=(4,),
        in_specs=[pl.BlockSpec((8, 128), lambda i, order_ref: (order_ref[i], 0))],
        out_specs=pl.BlockSpec((8, 128), lambda i, order_ref: (i, 0)),
    )
    # end
    return pl.pallas_call(copy, out_shape=x, grid_spec=grid_spec)(jnp.array([3, 1, 0, 2]), x)
