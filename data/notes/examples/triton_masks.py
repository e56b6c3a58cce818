# pallas-ls: target=sm_80
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton as pltriton


def kernel(x_ref, o_ref):
    # show: pl.next_power_of_2 pltriton.load pltriton.store
    size = pl.next_power_of_2(100)  # 128
    index = jnp.arange(size)
    x = pltriton.load(x_ref.at[index], mask=index < 100, other=0.0)
    pltriton.store(o_ref.at[index], x / x.sum(), mask=index < 100)
    # end


def main():
    x = jnp.ones(100)
    # show: pltriton.CompilerParams
    compiler_params = pltriton.CompilerParams(num_warps=4, num_stages=2)
    # end
    return pl.pallas_call(kernel, out_shape=x, compiler_params=compiler_params)(x)
