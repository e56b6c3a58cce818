"""Signatures and docstrings, read by jedi from the user's JAX."""

import ast
import logging
import re
import sysconfig
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from pallas_ls.source.grammar import parse_statements
from pallas_ls.source.scanning import logical_lines

logger = logging.getLogger(__name__)

_DOCUMENTED = ("function", "class", "module")
_LONGEST_ONE_LINE_SIGNATURE = 80
_MOST_HEADER_ROWS = 100
_FIELD_DEFAULT = re.compile(r"dataclasses\.field\([^()]*?\bdefault=([^,()]+)[^()]*\)")


class Docs(NamedTuple):
    signature: str = ""
    docstring: str = ""


def read_docs(site_packages: Path, path: str) -> Docs:
    """Slow at first, so keep it off the path to diagnostics. One call at a time."""
    try:
        definition = _definition(site_packages, path)
        if definition is None:
            return Docs()
        return Docs(_signature(definition, path), definition.docstring(raw=True))
    except Exception:  # jedi meets whatever is installed; the note is still worth showing.
        logger.exception("jedi could not read %s in %s", path, site_packages)
        return Docs()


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


def _signature(definition: Any, path: str) -> str:
    parameters = _as_written(definition) or _as_inferred(definition)
    if not parameters:
        return ""
    whole = path.rpartition(".")[2] + parameters
    whole = _FIELD_DEFAULT.sub(r"\1", whole)
    return whole if len(whole) <= _LONGEST_ONE_LINE_SIGNATURE else _one_parameter_a_line(whole)


def _as_written(definition: Any) -> str:
    """A function's own header. To infer through its decorators, jedi keeps 15 MB more of trees."""
    header = next(logical_lines(definition.get_line_code(after=_MOST_HEADER_ROWS), 0), None)
    match header and parse_statements(f"{header.code} pass"):
        case [ast.FunctionDef(args=parameters, returns=returns)]:
            result = f" -> {ast.unparse(returns)}" if returns else ""
            return f"({ast.unparse(parameters)}){result}"
    return ""


def _as_inferred(definition: Any) -> str:
    signatures = definition.get_signatures()
    return signatures[-1].to_string().removeprefix(signatures[-1].name) if signatures else ""


def _one_parameter_a_line(signature: str) -> str:
    name, _, rest = signature.partition("(")
    lines, depth, start = [], 0, 0
    for index, character in enumerate(rest):
        depth += (character in "([{") - (character in ")]}")
        if depth < 0 or (depth == 0 and character == ","):
            lines.append(f"    {' '.join(rest[start:index].split())},\n")
            start = index + 1
        if depth < 0:
            break
    return f"{name}(\n{''.join(lines)}){rest[start:]}"
