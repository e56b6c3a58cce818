"""Works out the options in force for a file."""

import tomllib
from dataclasses import fields, replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from pallas_ls.settings import SettingsError
from pallas_ls.source.directives import target_directives
from pallas_ls.source.syntax import Module
from pallas_ls.source.text import Span
from pallas_ls.workspace.file_cache import FileCache
from pallas_ls.workspace.options import Options, read_options

FROM_DIRECTIVE, FROM_EDITOR = "a directive in the file", "the editor's settings"
_PROJECT_KEYS = {
    "target": "target",
    "jax-version": "jax_version",
    "select": "select",
    "ignore": "ignore",
    "records": "records",
    "compile-time-limit": "compile_time_limit",
    "compile-memory-limit": "compile_memory_limit",
    "compile-init": "compile_init",
}
_ONLY_FOR_THE_USER = {"compile", "compile-on-save", "compile-python", "python"}


class Problem(NamedTuple):
    """A setting that was left out. With a span it is in the checked file; else it names its own."""

    message: str
    span: Span | None = None


class InForce(NamedTuple):
    """`origins` says, for each field of the options that is set, which source set it."""

    options: Options
    origins: dict[str, str]
    problems: list[Problem]


class Configuration:
    """Flags, over a file's directives, over `pyproject.toml`, over the editor."""

    def __init__(self, flags: Options) -> None:
        self.flags = flags
        self.editor = Options()
        # In a workspace with several roots, each may have settings of its own.
        self.editor_in: dict[Path, Options] = {}
        self._pyprojects = FileCache(_read_pyproject)

    def in_file(self, module: Module) -> InForce:
        problems: list[Problem] = []
        targets: list[str] = []
        for names, span in target_directives(module):
            try:
                read_options({"target": names}, _PROJECT_KEYS)
                targets.append(names)
            except SettingsError as error:
                problems.append(Problem(str(error), span))
        directives = read_options({"target": targets}, _PROJECT_KEYS)
        return self._merge(module.path and module.path.parent, directives, problems)

    def in_folder(self, folder: Path | None) -> InForce:
        """For a file of the folder that has no directives."""
        return self._merge(folder, Options(), [])

    def records_folder(self, inside: Path | None) -> tuple[Path | None, list[str]]:
        """The team's records for the files of a folder, and what is wrong with its settings."""
        options, _, problems = self.in_folder(inside)
        return options.records, [problem.message for problem in problems]

    def editor_for(self, folder: Path | None) -> Options:
        roots = (folder, *folder.parents) if folder and self.editor_in else ()
        return next((self.editor_in[root] for root in roots if root in self.editor_in), self.editor)

    def _merge(self, folder: Path | None, directives: Options, problems: list[Problem]) -> InForce:
        sources = {"a flag": self.flags, FROM_DIRECTIVE: directives}
        for each in (folder, *folder.parents) if folder else ():
            path = each / "pyproject.toml"
            found = self._pyprojects.get(path)
            if isinstance(found, Problem):
                problems = [*problems, found]
            elif found:
                sources[str(path)] = found
            if found is not None:
                break
        sources[FROM_EDITOR] = self.editor_for(folder)
        origins = {
            field.name: origin
            for origin, options in reversed(sources.items())
            for field in fields(options)
            if getattr(options, field.name)
        }
        return InForce(reduce(Options.over, sources.values()), origins, problems)


def _read_pyproject(path: Path) -> Options | Problem | None:
    """None if it has no section for us."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if "pallas-ls" not in text:
            return None
        tools = tomllib.loads(text).get("tool")
        section = tools.get("pallas-ls") if isinstance(tools, dict) else None
        if section is None:
            return None
        if not isinstance(section, dict):
            raise SettingsError("tool.pallas-ls must be a table")
        if refused := sorted(_ONLY_FOR_THE_USER & section.keys()):
            raise SettingsError(
                f"unknown setting {refused[0]!r}; only you turn the compile check on and"
                " choose its Python, with a flag or in your editor's own settings"
            )
        options = read_options(section, _PROJECT_KEYS)
        return replace(options, records=options.records and path.parent / options.records)
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, SettingsError) as error:
        return Problem(f"{path}: {error}")
