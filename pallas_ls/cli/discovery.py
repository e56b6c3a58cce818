"""Which files the paths on a command line stand for."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

_NEVER_SOURCE = ("__pycache__", "node_modules", "site-packages")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


def python_files(paths: list[Path], on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Absolute paths, each file once. A path that is named is never skipped."""
    seen = set()
    for given in paths:
        for path in _walk(given, on_error) if os.path.isdir(given) else [given]:
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                yield Path(os.path.abspath(path))


def shown(path: Path) -> str:
    """Relative to the current folder, if it lies in it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _walk(top: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    for folder, folders, files in os.walk(top, onerror=on_error):
        folders[:] = sorted(name for name in folders if not _is_skipped(Path(folder, name)))
        paths = (Path(folder, name) for name in sorted(files) if name.endswith(".py"))
        yield from (
            path for path in paths if not path.name.startswith(".") and os.path.isfile(path)
        )


def _is_skipped(folder: Path) -> bool:
    return (
        folder.name.startswith(".")
        or folder.name in _NEVER_SOURCE
        or any(os.path.exists(folder / marker) for marker in _ENVIRONMENT_MARKERS)
    )
