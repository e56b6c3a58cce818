# pallas-ls: target=tpu-v6e
import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc as plsc


def kernel(x_hbm, o_hbm, x_ref, o_ref):
    pltpu.sync_copy(x_hbm, x_ref)

    # show: plsc.parallel_loop
    @plsc.parallel_loop(0, 128, step=8, unroll=2)
    def _(i):
        o_ref[pl.ds(i, 8)] = x_ref[pl.ds(i, 8)] + 1

    # end
    pltpu.sync_copy(o_ref, o_hbm)


def main():
    x = jnp.ones(128, jnp.int32)
    # show: plsc.VectorSubcoreMesh
    mesh = plsc.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore")
    # end
    buffer = pltpu.VMEM(x.shape, x.dtype)
    return pl.kernel(kernel, jax.typeof(x), mesh=mesh, scratch_types=[buffer, buffer])(x)
