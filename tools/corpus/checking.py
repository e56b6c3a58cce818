"""Runs pallas-ls on the projects' files, as they are or with a slip planted in memory."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import NamedTuple, TypeVar

from pallas_ls.settings import Version
from pallas_ls.workspace.memory import collect_garbage_rarely
from pallas_ls.workspace.options import Options
from pallas_ls.workspace.project_files import ProjectFile
from pallas_ls.workspace.workspace import Workspace, logger
from tools.corpus.projects import File

Job = TypeVar("Job")
Result = TypeVar("Result")
CRASH = "crash"


class Found(NamedTuple):
    path: str
    line: int
    code: str
    severity: str
    message: str


def check(file: File, text: str | None = None) -> list[Found]:
    """An exception in the analysis, which a user sees only in the log, has the severity `CRASH`."""
    workspace = _workspace(file.project.jax_version)
    buffer = ProjectFile(file.read() if text is None else text, file.path)
    found: list[Found] = []

    def record_crash(record: logging.LogRecord) -> bool:
        found.append(Found(file.name, 0, CRASH, CRASH, logging.Formatter().format(record)))
        return False

    logger.addFilter(record_crash)
    workspace.files.open(buffer)
    try:
        findings = workspace.check(buffer).findings
    finally:
        workspace.files.close(buffer)
        logger.removeFilter(record_crash)
    for finding in findings:
        line = buffer.source.position(finding.span.start)[0] + 1
        found.append(Found(file.name, line, finding.code, finding.severity.value, finding.message))
    return found


def on_every_core(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    with ProcessPoolExecutor(initializer=collect_garbage_rarely) as pool:
        return list(pool.map(work, jobs))


@cache
def _workspace(jax_version: Version) -> Workspace:
    return Workspace(Options(jax_version=jax_version))
