import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.projects import FAULTY, ROOT, write


@pytest.mark.editor
def test_neovim_with_no_settings_shows_explains_and_fixes(tmp_path):
    file = write(tmp_path, {"kernel.py": FAULTY}) / "kernel.py"
    folders = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("STATE", "DATA", "CACHE")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = Path(__file__).with_name("neovim.lua")
    done = subprocess.run(
        [os.environ.get("NVIM_PROGRAM", "nvim"), "--clean", "--headless", "-l", script, ROOT, file],
        env=os.environ | folders | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    row = file.read_text().split("\n")[6]
    assert row.startswith('    label = "é😀"; o_ref[...] = x_ref[...]')
    assert row.endswith(".astype(o_ref.dtype)")
    # Neovim logs whatever the server writes to stderr.
    assert not any("stderr" in log.read_text() for log in tmp_path.glob("STATE/**/lsp.log"))
