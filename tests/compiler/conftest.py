import os
import shutil
import subprocess
import sys

import pytest

from tests.support.compiler import HAS_LIBTPU
from tests.support.projects import ROOT


@pytest.fixture(scope="session")
def old_jax():
    """A Python with JAX 0.10.2, the newest for Python 3.11. It is kept between runs."""
    uv = os.environ.get("UV") or shutil.which("uv")
    assert uv, "this test needs uv: start it with ./run"
    folder = ROOT / ".cache" / "jax-0.10.2"
    jax = "jax[tpu]" if HAS_LIBTPU else "jax"
    for command in (
        ["venv", "--allow-existing", "--python", sys.executable, folder],
        ["pip", "install", "--python", folder, f"{jax}==0.10.2", "absl-py"],
    ):
        subprocess.run([uv, "--quiet", *command], check=True)
    return folder / "bin" / "python"
