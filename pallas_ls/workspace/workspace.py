"""A file in, its findings out."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from pallas_ls.analysis.program import evaluate
from pallas_ls.rules.finding import Finding
from pallas_ls.rules.registry import run_rules
from pallas_ls.settings import Settings, Version
from pallas_ls.source.directives import Ignores
from pallas_ls.workspace.configuration import Configuration, Problem
from pallas_ls.workspace.environment import Installation, Pins, default_jax, find_jax
from pallas_ls.workspace.options import Options
from pallas_ls.workspace.project_files import ProjectFile, ProjectFiles, project_root

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """`settings` is None for a file that has nothing to do with Pallas."""

    file: ProjectFile
    settings: Settings | None = None
    findings: list[Finding] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class Workspace:
    def __init__(self, flags: Options | None = None) -> None:
        self.files = ProjectFiles()
        self.configuration = Configuration(flags or Options())
        self._pins = Pins()
        self._installations: dict[tuple[Path | None, Path | None], Installation | None] = {}

    def check(self, file: ProjectFile) -> Report:
        if not self.files.reaches_kernel_api(file):
            return Report(file)
        module = file.module
        options, _, problems = self.configuration.in_file(module)
        settings = Settings(options.target or (), options.jax_version or self._jax_version(file))
        try:
            found = run_rules(evaluate(module, self.files.import_module), settings)
        except Exception:
            logger.exception("could not analyse %s", file.path or "an unsaved file")
            found = []
        ignores = Ignores(module)
        findings = [
            finding
            for finding in found
            if options.reports(finding.code) and not ignores.cover(finding.code, finding.span.start)
        ]
        findings.sort(key=lambda finding: (finding.span, finding.code, finding.message))
        return Report(file, settings, findings, problems)

    def installation(self, file: ProjectFile) -> Installation | None:
        folder = file.path.parent if file.path else None
        python = self.configuration.flags.python or self.configuration.editor_for(folder).python
        key = python, project_root(folder) if folder else None
        if key not in self._installations:
            self._installations[key] = find_jax(*key)
        return self._installations[key]

    def forget_environments(self) -> None:
        self._installations.clear()

    def _jax_version(self, file: ProjectFile) -> Version:
        project = project_root(file.path.parent) if file.path else None
        return default_jax(self.installation(file), self._pins, project).version
