"""Works out the options in force for a file."""

import tomllib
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
        return read_options(section, _PROJECT_KEYS)
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, SettingsError) as error:
        return Problem(f"{path}: {error}")
