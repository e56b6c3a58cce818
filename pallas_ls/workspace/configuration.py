"""Works out the options in force for a file."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pallas_ls.settings import SettingsError
from pallas_ls.source.directives import target_directives
from pallas_ls.source.syntax import Module
from pallas_ls.source.text import Span
from pallas_ls.workspace.file_cache import FileCache
from pallas_ls.workspace.options import Options, read_options

_PROJECT_KEYS = {
    "target": "target",
    "jax-version": "jax_version",
    "select": "select",
    "ignore": "ignore",
    "records": "records",
}


class Problem(NamedTuple):
    """A setting that was left out. With a span it is in the checked file; else it names its own."""

    message: str
    span: Span | None = None


class Configuration:
    """Flags, over a file's directives, over `pyproject.toml`, over the editor."""

    def __init__(self, flags: Options) -> None:
        self.flags = flags
        self.editor = Options()
        self._pyprojects = FileCache(_read_pyproject)

    def options_for(self, module: Module) -> tuple[Options, list[Problem]]:
        problems: list[Problem] = []
        targets: list[str] = []
        for names, span in target_directives(module):
            try:
                read_options({"target": names}, _PROJECT_KEYS)
                targets.append(names)
            except SettingsError as error:
                problems.append(Problem(str(error), span))
        directives = read_options({"target": targets}, _PROJECT_KEYS)
        project = self._project_options(module.path)
        if isinstance(project, Problem):
            problems.append(project)
            project = Options()
        return self.flags.over(directives).over(project).over(self.editor), problems

    def records_folder(self, inside: Path | None) -> tuple[Path | None, list[str]]:
        """The team's records for the files of a folder, and what is wrong with its settings."""
        project = self._project_options(inside and inside / "pyproject.toml")
        if isinstance(project, Problem):
            return self.flags.over(self.editor).records, [project.message]
        return self.flags.over(project).over(self.editor).records, []

    def _project_options(self, path: Path | None) -> Options | Problem:
        for folder in path.parents if path else ():
            if (found := self._pyprojects.get(folder / "pyproject.toml")) is not None:
                return found
        return Options()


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
        options = read_options(section, _PROJECT_KEYS)
        return replace(options, records=options.records and path.parent / options.records)
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, SettingsError) as error:
        return Problem(f"{path}: {error}")
