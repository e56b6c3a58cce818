"""The package as a user gets it: outside the checkout, and with no JAX."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.projects import ROOT

UV = os.environ.get("UV") or ROOT / ".uv/bin/uv"  # `./run` provides one or the other.


def run(*command, cwd, status=0):
    hidden = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYENV_VERSION", "PYENV_DIR")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def wheel(repository):
    run(UV, "build", "--wheel", "--python", sys.executable, cwd=repository)
    return shutil.move(next(repository.glob("dist/*.whl")), repository.parent)


def git_url(repository):
    run("git", "init", cwd=repository)
    run("git", "add", ".", cwd=repository)
    identity = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    run("git", *identity, "commit", "--no-gpg-sign", "-m", "Copy", cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize(
    ("source", "python"), [(wheel, "3.11"), (git_url, sys.executable)], ids=["wheel", "git"]
)
def test_an_installed_copy_finds_the_examples_mistake(tmp_path, source, python):
    repository = tmp_path / "repository"
    for name in ("pallas_ls", "data"):
        shutil.copytree(ROOT / name, repository / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    run(UV, "venv", "--python", python, "env", cwd=tmp_path)
    run(UV, "pip", "install", "--python", "env", source(repository), cwd=tmp_path)
    shutil.rmtree(repository)
    shutil.copy(ROOT / "examples/matmul.py", tmp_path)
    program = tmp_path / "env/bin/pallas-ls"

    assert not list(tmp_path.glob("env/lib/*/site-packages/jax*"))
    done = run(program, "check", "matmul.py", cwd=tmp_path, status=1)
    assert (done.stdout.startswith("error[store-dtype]"), done.stderr) == (True, "")
    assert "astype" in run(program, "explain", "store-dtype", cwd=tmp_path).stdout
