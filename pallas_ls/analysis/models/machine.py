"""Questions about the hardware and about JAX itself, and JAX's flags."""

from pallas_ls.analysis.arguments import Call
from pallas_ls.analysis.conversions import truth
from pallas_ls.analysis.evaluator import Evaluator
from pallas_ls.analysis.library import CONSTANTS, model
from pallas_ls.analysis.terms import Kind, Value, unknown
from pallas_ls.analysis.values import Made

CONSTANTS["jax.__version__"] = lambda ev: ev.machine("version")
CONSTANTS["jax.__version_info__"] = lambda ev: ev.machine("version_info")
CONSTANTS["jax.version.__version_info__"] = CONSTANTS["jax.__version_info__"]
CONSTANTS["jax.version.__version__"] = CONSTANTS["jax.__version__"]
CONSTANTS["jax.config.jax_enable_x64"] = CONSTANTS["jax.config.x64_enabled"] = lambda ev: ev.x64


@model(
    "jax. devices local_devices default_backend extend.backend.get_default_device",
    "jax. extend.backend.get_backend sharding.get_abstract_mesh",
    "pltpu.get_tpu_info pltpu.is_tpu_device plsc.get_sparse_core_info",
    "pltriton.get_gpu_info pltriton.is_gpu_device",
    raw=True,
)
def _hardware(ev: Evaluator, call: Call) -> Value:
    return ev.machine(call.name)


@model("importlib.metadata.version importlib.util.find_spec inspect.signature", raw=True)
def _installation(ev: Evaluator, call: Call) -> Value:
    return unknown(ev.machine("version"))


@model("jax.config.update")
def _set_flag(ev: Evaluator, call: Call) -> Value:
    if call.get(0, "name") == "jax_enable_x64":
        enabled = truth(ev, call.get(1, "val"), call.site)
        ev.x64 = unknown(kind=Kind.BOOL) if ev.open_branches and ev.frame else enabled
    return None


@model("pltpu.force_tpu_interpret_mode plgpu.force_gpu_interpret_mode", raw=True)
def _interpreter_context(ev: Evaluator, call: Call) -> Value:
    return Made("context", {"interpreting": True}, call)


@model("jax.enable_x64 jax.experimental.enable_x64")
def _x64_context(ev: Evaluator, call: Call) -> Value:
    return Made("context", {"x64": truth(ev, call.get(0, "new_val", True), call.site)}, call)
