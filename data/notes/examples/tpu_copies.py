# pallas-ls: target=tpu-v5e
import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(x_hbm, o_hbm):
    # show: pl.run_scoped pltpu.SemaphoreType pltpu.SemaphoreType.DMA
    def move(buffer, sem):
        # show: pltpu.async_copy
        pltpu.async_copy(x_hbm.at[pl.ds(0, 8)], buffer, sem).wait()
        # end
        # show: pltpu.sync_copy
        pltpu.sync_copy(buffer, o_hbm)
        # end

    pl.run_scoped(move, pltpu.VMEM((8, 128), jnp.float32), pltpu.SemaphoreType.DMA)
    # end

    @pl.with_scoped(pltpu.VMEM((8, 128), jnp.float32), pltpu.SemaphoreType.DMA)
    def move_in_the_background(buffer, sem):
        # show: pltpu.make_async_copy
        copy = pltpu.make_async_copy(x_hbm.at[pl.ds(8, 8)], buffer, sem)
        copy.start()
        copy.wait()  # other work can go before this line
        # end

    move_in_the_background()


def main():
    # show: pltpu.HBM
    in_specs = [pl.BlockSpec(memory_space=pltpu.HBM)]
    # end
    # show: pl.ANY
    out_specs = pl.BlockSpec(memory_space=pl.ANY)
    # end
    out_shape = jax.ShapeDtypeStruct((8, 128), jnp.float32)
    launch = pl.pallas_call(kernel, out_shape, in_specs=in_specs, out_specs=out_specs)
    return launch(jnp.ones((16, 128)))
