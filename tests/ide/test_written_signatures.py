import sysconfig
from pathlib import Path

import pytest
from parso.cache import parser_cache

from pallas_ls.ide.installed_docs import read_docs
from pallas_ls.ide.written_signatures import written_signature


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "@jit\ndef g(a, /, b: int = 1, *c, d=2, **e) -> X: 0",
            "(a, /, b: int = 1, *c, d=2, **e) -> X",
        ),
        ("  def g(a, *, b):\n    '''Text\nat the margin.'''", "(a, *, b)"),
        ("class G(B):\n  x: int\n  def __init__(self, y=1): 0", "(y=1)"),
        ("@dataclass(kw_only=True)\nclass G:\n  x: int", "(*, x: int)"),
        (
            "@dataclasses.dataclass\nclass G:\n  a: A = field(kw_only=True, default_factory=list)\n"
            "  b: B\n  c: ClassVar[C] = 1\n  d: D = field(init=False)\n  _: KW_ONLY\n  e: E = 2",
            "(b: B, *, a: A = list(), e: E = 2)",
        ),
        ("@dataclass\nclass G(Base):\n  x: int", None),
        ("class G:\n  x: int", None),
        ("def g(", None),
        ("", None),
    ],
)
def test_parameters_as_written(source, expected):
    assert written_signature("f", source) == (f"f{expected}" if expected else "")


def test_jedi_reads_a_dataclass_and_keeps_no_large_tree():
    site_packages = Path(sysconfig.get_path("purelib"))
    docs = read_docs(site_packages, "jax.experimental.pallas.CostEstimate")
    assert docs.signature.startswith("CostEstimate(\n    flops: int,\n")
    assert read_docs(site_packages, "jax.experimental.pallas.mosaic_gpu.wgmma").docstring
    assert not any(parser_cache.values())
