"""Which JAX the user has. Environments are read as files, and never run."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pallas_ls.settings import NEWEST_JAX, Version
from pallas_ls.workspace.file_cache import FileCache
from pallas_ls.workspace.interpreter import FROM_OWN_ENVIRONMENT, FROM_SETTING
from pallas_ls.workspace.packages import Environment, release_of, version_in
from pallas_ls.workspace.pins import read_pin


class Installation(NamedTuple):
    version: Version
    site_packages: Path
    origin: str


class JaxVersion(NamedTuple):
    version: Version
    origin: str


def find_jax(python: Path | None, project: Path | None) -> Installation | None:
    """From the first likely environment that has one."""
    for folder, origin in _site_folders(python, project):
        if version := release_of(version_in(folder, "jax")):
            return Installation(version, folder, origin)
    return None


def _site_folders(python: Path | None, project: Path | None) -> Iterator[tuple[Path, str]]:
    environments = {FROM_SETTING: Environment.of(python)} if python else {}
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if prefix := os.getenv(variable):
            environments[variable] = Environment(Path(prefix))
    if project:
        environments |= {f"the project's {n}": Environment(project / n) for n in (".venv", "venv")}
    for origin, environment in environments.items():
        yield from ((folder, origin) for folder in environment.site_folders)
    yield from ((Path(p), FROM_OWN_ENVIRONMENT) for p in sys.path if p.endswith("-packages"))
    if sys.flags.no_site:  # As the extension starts it, with its Python's packages off the path.
        own = Environment.of(Path(sys.executable)).site_folders
        yield from ((folder, FROM_OWN_ENVIRONMENT) for folder in own)


class Pins:
    """The newest JAX that a project's lock file or requirements allow, where they limit it."""

    def __init__(self) -> None:
        self._files = FileCache(read_pin)

    def find(self, project: Path) -> JaxVersion | None:
        names = ("uv.lock", "poetry.lock", "pyproject.toml")
        paths = [*(project / name for name in names), *sorted(project.glob("requirements*.txt"))]
        for path in paths:
            if version := self._files.get(path):
                return JaxVersion(version, f"the pin in {path}")
        return None


def default_jax(installed: Installation | None, pins: Pins, project: Path | None) -> JaxVersion:
    """What the rules check against where no setting says."""
    if installed:
        return JaxVersion(installed.version, installed.origin)
    pin = pins.find(project) if project else None
    return pin or JaxVersion(NEWEST_JAX, "the default, the newest that pallas-ls knows")
