"""`pallas-ls doctor`."""

import argparse
import os
import platform
from collections.abc import Iterator
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from pallas_ls.cli.console import BAD_INPUT, CLEAN, complain, printable
from pallas_ls.cli.discovery import shown
from pallas_ls.compiler.supervisor import Limits
from pallas_ls.settings import OLDEST_JAX_TO_COMPILE, SettingsError, dotted
from pallas_ls.source.files import FileError, read_source
from pallas_ls.source.parsing import parse_module
from pallas_ls.workspace.configuration import Configuration, InForce, Problem
from pallas_ls.workspace.environment import JaxVersion, Pins, default_jax, find_jax
from pallas_ls.workspace.interpreter import (
    Interpreter,
    find_interpreter,
    has_libtpu_build,
    install_command,
    project_environment_advice,
)
from pallas_ls.workspace.options import read_options
from pallas_ls.workspace.packages import Environment
from pallas_ls.workspace.project_files import project_root

_FLAGS = {name: name for name in ("target", "jax_version", "python", "select", "ignore")}
_PACKAGES = ("jax", "jaxlib", "libtpu", "absl-py")
_UNSET = {
    "select": "every rule",
    "compile-time-limit": f"{Limits().seconds:g}",
    "compile-memory-limit": f"{Limits().megabytes:g}",
    "compile-init": "lazy",
}


class _Row(NamedTuple):
    name: str
    value: str
    origin: str = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", default=".", metavar="PATH", help="a file or folder (default: .)")
    add("--target", action="append", metavar="T", help="a chip or family: tpu-v6e, H100, tpu, ...")
    add("--jax-version", metavar="V", help="the JAX to check against (default: the installed one)")
    add("--python", metavar="PATH", help="the interpreter or environment that holds your JAX")
    add("--select", action="append", metavar="CODES", help="report only these rules")
    add("--ignore", action="append", metavar="CODES", help="do not report these rules")


def run(args: argparse.Namespace) -> int:
    path = Path(os.path.abspath(args.path))
    project = project_root(path if os.path.isdir(path) else path.parent)
    try:
        flags = read_options({name: getattr(args, name) for name in _FLAGS}, _FLAGS)
        in_force = _in_force(Configuration(flags), path)
        interpreter = find_interpreter(flags.python, project)
    except (SettingsError, FileError) as error:
        complain(f"{shown(path)}: {error}" if isinstance(error, FileError) else str(error))
        return BAD_INPUT
    lines = [
        f"pallas-ls {version('pallas-ls')}, on Python {platform.python_version()}",
        *_table(f"Settings for {path}", list(_settings(in_force, project))),
        *_table("Compile check", list(_packages(interpreter))),
        "",
        *_advice(interpreter, in_force.options.target or (), project),
    ]
    print("\n".join(map(printable, lines)))
    for problem in in_force.problems:
        complain(problem.message)
    return BAD_INPUT if in_force.problems else CLEAN


def _in_force(configuration: Configuration, path: Path) -> InForce:
    """Each problem's message says where it is."""
    if os.path.isdir(path):
        return configuration.in_folder(path)
    module = parse_module(read_source(path).text, path)
    found = configuration.in_file(module)
    problems = [
        Problem(f"{shown(path)}:{module.source.position(span.start)[0] + 1}: {message}")
        if span
        else Problem(message)
        for message, span in found.problems
    ]
    return found._replace(problems=problems)


def _settings(in_force: InForce, project: Path) -> Iterator[_Row]:
    options, origins, _ = in_force
    for field in fields(options):
        name, value = field.name.replace("_", "-"), getattr(options, field.name)
        if field.name == "jax_version":
            jax = (
                JaxVersion(value, origins[field.name])
                if value
                else default_jax(find_jax(options.python, project), Pins(), project)
            )
            yield _Row(name, dotted(jax.version), jax.origin)
        elif value:
            yield _Row(name, _written(value), origins[field.name])
        else:
            yield _Row(name, _UNSET.get(name, "none"), "the default")


def _packages(interpreter: Interpreter | None) -> Iterator[_Row]:
    if interpreter is None:
        yield _Row("interpreter", "not found")
        return
    environment = Environment.of(interpreter.path)
    yield _Row("interpreter", str(interpreter.path), interpreter.origin)
    yield _Row("Python", environment.python_version or "unknown")
    for package in _PACKAGES:
        yield _Row(package, environment.version_of(package) or "not found")


def _advice(
    interpreter: Interpreter | None, targets: tuple[str, ...], project: Path
) -> Iterator[str]:
    needs_tpu = not targets or any(target.startswith("tpu") for target in targets)
    if interpreter is None:
        yield "The compile check needs a Python with JAX. Name one with `--python`."
    else:
        yield from _installing(interpreter.path, needs_tpu and has_libtpu_build())
    if needs_tpu and not has_libtpu_build():
        yield "libtpu exists only for Linux on x86-64, so here TPU kernels are only lowered."
    if advice := project_environment_advice(project, interpreter):
        yield advice


def _installing(python: Path, tpu: bool) -> Iterator[str]:
    environment = Environment.of(python)
    if not environment.site_folders:
        yield "The interpreter's files do not tell what it has; it may be a shim, as pyenv's is."
        yield "Name the environment with `--python`. If it lacks JAX, run:"
    else:
        lacks = [p for p in _PACKAGES if (tpu or p != "libtpu") and not environment.version_of(p)]
        if environment.jax and environment.jax < OLDEST_JAX_TO_COMPILE:
            lacks.insert(0, f"jax {dotted(OLDEST_JAX_TO_COMPILE)} or later")
        if not lacks:
            yield "The compile check has what it needs."
            return
        if lacks == ["libtpu"]:
            yield "Without libtpu, TPU kernels are only lowered. To compile them, run:"
        else:
            yield f"The compile check needs {', '.join(lacks)}. Run:"
    yield f"  {install_command(python, tpu)}"


def _table(title: str, rows: list[_Row]) -> Iterator[str]:
    yield from ("", title)
    width = max(len(row.name) for row in rows)
    for name, value, origin in rows:
        yield f"  {name:{width}}  {value}" + (f"  (from {origin})" if origin else "")


def _written(value: object) -> str:
    if isinstance(value, frozenset):
        return ", ".join(sorted(value))
    return ", ".join(value) if isinstance(value, tuple) else str(value)
