# pallas-ls: target=tpu-v5e
import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def pipelines(x_hbm, o_hbm):
    # show: pltpu.emit_pipeline
    def body(x_ref, o_ref):
        o_ref[...] = x_ref[...] + 1

    spec = pl.BlockSpec((32, 128), lambda i: (i, 0))
    pltpu.emit_pipeline(body, grid=(4,), in_specs=[spec], out_specs=[spec])(x_hbm, o_hbm)
    # end

    # show: pl.Buffered
    triple = pl.BlockSpec((32, 128), lambda i: (i, 0), pipeline_mode=pl.Buffered(3))
    # end
    # show: pl.BoundedSlice
    ragged = pl.BlockSpec((pl.BoundedSlice(32), 128), lambda i: (pl.ds(32 * i, 8 * i + 8), 0))
    # end
    pltpu.emit_pipeline(body, grid=(4,), in_specs=[triple], out_specs=[ragged])(x_hbm, o_hbm)

    pipeline = pltpu.emit_pipeline(body, grid=(4,), in_specs=[spec], out_specs=[spec])
    # show: pltpu.BufferedRef pltpu.BufferType
    buffers = (
        pltpu.BufferedRef.create(spec, x_hbm.dtype, pltpu.BufferType.INPUT, buffer_count=2),
        pltpu.BufferedRef.create(spec, o_hbm.dtype, pltpu.BufferType.OUTPUT, buffer_count=2),
    )
    pl.run_scoped(lambda refs: pipeline(x_hbm, o_hbm, allocations=refs), buffers)
    # end


def main():
    x = jnp.ones((128, 128))

    # show: pl.kernel pltpu.TensorCoreMesh
    @pl.kernel(out_type=jax.typeof(x), mesh=pltpu.TensorCoreMesh(axis_name="core"))
    def copy(x_hbm, o_hbm):
        pltpu.sync_copy(x_hbm, o_hbm)

    y = copy(x)
    # end
    return pl.kernel(pipelines, jax.typeof(x), mesh=pltpu.TensorCoreMesh(axis_name="core"))(y)
