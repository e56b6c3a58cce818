"""Which JAX the user has. Environments are read as files, and never run."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pallas_ls.settings import Version, parse_version
from pallas_ls.workspace.file_cache import FileCache

_SITE_FOLDERS = ("lib/python*/*-packages", "local/lib/python*/*-packages", "Lib/site-packages")
_NUMBER = r"\d{1,9}\.\d{1,9}(?:\.\d{1,9})?"
_LOCKED = re.compile(rf'^name = "jax"\s+version = "({_NUMBER})', re.M)
_REQUIRED = re.compile(
    r"""(?:^|["'])[ \t]*jax(?:\[[^\]\n]*\])?[ \t]*\(?([<>=~!][^\n;#]*)""", re.M | re.I
)
_BOUND = re.compile(rf"""(==|~=|<=|<|^=[ \t]*(?:{{.*?)?["'][~^]?)[ \t]*({_NUMBER})""")


class Installation(NamedTuple):
    version: Version
    site_packages: Path


def find_jax(python: Path | None, project: Path | None) -> Installation | None:
    """From the first likely environment that has one."""
    for folder in _site_folders(python, project):
        for record in folder.glob("jax-*.dist-info"):
            if number := re.match(_NUMBER, record.name.removeprefix("jax-")):
                return Installation(parse_version(number[0]), folder)
    return None


def _site_folders(python: Path | None, project: Path | None) -> Iterator[Path]:
    prefixes = []
    if python:
        folder = python if python.is_dir() else python.parent
        prefixes.append(folder.parent if folder.name in ("bin", "Scripts") else folder)
    prefixes += [Path(p) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (p := os.getenv(name))]
    if project:
        prefixes += [project / ".venv", project / "venv"]
    for prefix in prefixes:
        for pattern in _SITE_FOLDERS:
            yield from sorted(prefix.glob(pattern))
    yield from (Path(entry) for entry in sys.path if entry.endswith("-packages"))


class Pins:
    """The newest JAX that a project's lock file or requirements allow, where they limit it."""

    def __init__(self) -> None:
        self._files = FileCache(_read_pin)

    def of(self, project: Path) -> Version | None:
        names = ("uv.lock", "poetry.lock", "pyproject.toml")
        paths = [*(project / name for name in names), *sorted(project.glob("requirements*.txt"))]
        return next(filter(None, map(self._files.get, paths)), None)


def _read_pin(path: Path) -> Version | None:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError):
        return None
    if path.suffix == ".lock":
        return max(map(parse_version, _LOCKED.findall(text)), default=None)
    for requirement in _REQUIRED.findall(re.sub(r"#.*", "", text)):
        # On a line with several requirements, JAX's ends at its closing quote.
        own = re.split(r"""(?<=[\d*)])["']""", requirement)[0]
        if bound := _BOUND.search(own):
            major, minor, patch = version = parse_version(bound[2])
            if bound[1] != "<":
                return version
            if patch or minor:
                return (major, minor, patch - 1) if patch else (major, minor - 1, 0)
    return None
