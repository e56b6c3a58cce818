# pallas-ls: target=tpu-v5e
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(offset_ref, x_ref, o_ref):
    # show: pl.loop pl.ds
    @pl.loop(0, 128, step=8)
    def _(row):
        o_ref[pl.ds(row, 8), :] = x_ref[pl.ds(row, 8), :] + 1

    # end
    # show: pl.multiple_of
    start = pl.multiple_of(offset_ref[0], 128)
    x = x_ref[:, pl.ds(start, 128)]
    # end
    # show: pl.Slice
    window = pl.Slice(start, 128)
    o_ref[:, window] = x
    # end
    # show: pltpu.roll
    previous = pltpu.roll(x, 1, axis=1)  # previous[:, j] is x[:, j - 1]
    # end
    # show: pltpu.bitcast
    words = pltpu.bitcast(x.astype(jnp.bfloat16), jnp.uint32)  # [128, 128] to [64, 128]
    # end
    assert words.shape == (64, 128)
    # show: pl.dslice
    o_ref[:, pl.dslice(start, 128)] += previous
    # end
    o_ref[:64, :128] += words.astype(jnp.int32).astype(jnp.float32)


def main():
    x = jnp.ones((128, 512))
    # show: pltpu.SMEM
    offset_spec = pl.BlockSpec(memory_space=pltpu.SMEM)  # the kernel reads offset_ref[0]
    # end
    launch = pl.pallas_call(kernel, out_shape=x, in_specs=[offset_spec, pl.BlockSpec()])
    return launch(jnp.array([128]), x)
