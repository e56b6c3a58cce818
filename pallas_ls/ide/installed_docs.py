"""Signatures and docstrings, read by jedi from the user's JAX."""

import gc
import logging
import sysconfig
import warnings
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from pallas_ls.ide.written_signatures import written_signature

logger = logging.getLogger(__name__)

_DOCUMENTED = ("function", "class", "module")
_MOST_DECORATORS = 4
_MOST_CACHED_ROWS = 4000  # About 15 MB of trees.


class Docs(NamedTuple):
    signature: str = ""
    docstring: str = ""


def read_docs(site_packages: Path, path: str) -> Docs:
    """Slow at first, so keep it off the path to diagnostics. One call at a time."""
    try:
        definition = _definition(site_packages, path)
        if definition is None:
            return Docs()
        signature = written_signature(path.rpartition(".")[2], _source(definition))
        return Docs(signature, definition.docstring(raw=True))
    except Exception:  # jedi meets whatever is installed; the note is still worth showing.
        logger.exception("jedi could not read %s in %s", path, site_packages)
        return Docs()
    finally:
        _release_trees()


def _release_trees() -> None:
    """jedi would keep the tree of each file that it has read. It can reload them from disk."""
    import jedi
    from parso.cache import parser_cache

    rows = sum(len(file.lines) for files in parser_cache.values() for file in files.values())
    if rows > _MOST_CACHED_ROWS:
        jedi.cache.clear_time_caches(delete_all=True)
        gc.collect()  # The trees have cycles, and the server seldom collects old objects.


def _definition(site_packages: Path, path: str) -> Any:
    import jedi

    # It warns of each compiled module that it is kept from importing.
    warnings.filterwarnings("ignore", module="jedi")
    standard_library = sysconfig.get_path("stdlib")

    class StandardLibraryOnly(jedi.InterpreterEnvironment):  # type: ignore[misc]
        # jedi imports a compiled module if it lies on this path.
        def get_sys_path(self) -> list[str]:
            return [standard_library]

    project = jedi.Project(
        site_packages, sys_path=[standard_library, site_packages], smart_sys_path=False
    )
    parts = path.split(".")
    depth = 1
    while depth < len(parts) and _is_module(site_packages.joinpath(*parts[: depth + 1])):
        depth += 1
    code = f"import {'.'.join(parts[:depth])} as module\n{'.'.join(['module', *parts[depth:]])}"
    script = jedi.Script(code, project=project, environment=StandardLibraryOnly())
    names = script.goto(follow_imports=True)
    # An alias, such as `ds = dslice`. A member, as in `VMEM = MemorySpace.VMEM`, has no docs.
    statements = [name.description for name in names if name.type == "statement"]
    if any(not statement.rpartition(".")[2].isupper() for statement in statements):
        names = script.infer()
    # Of overloads, the last is the most general.
    return next((name for name in reversed(names) if name.type in _DOCUMENTED), None)


def _is_module(stem: Path) -> bool:
    return stem.is_dir() or stem.with_suffix(".py").is_file()


def _source(definition: Any) -> str:
    """Of a function or a class, from its first decorator."""
    if definition.type == "module":
        return ""
    last_row, _ = definition.get_definition_end_position()
    above = definition.get_line_code(before=_MOST_DECORATORS).splitlines(keepends=True)[:-1]
    decorators = [*takewhile(lambda row: row.lstrip().startswith("@"), reversed(above))]
    own: str = definition.get_line_code(after=last_row - definition.line)
    return "".join(reversed(decorators)) + own
