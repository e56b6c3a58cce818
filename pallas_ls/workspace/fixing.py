"""Applies the fixes of a file's findings until none is left."""

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pallas_ls.rules.finding import Fix
from pallas_ls.source.edits import Edit, with_line_endings_of
from pallas_ls.source.grammar import compiles, parse_statements
from pallas_ls.workspace.overruns import Overrun
from pallas_ls.workspace.project_files import ProjectFile
from pallas_ls.workspace.workspace import Report

logger = logging.getLogger(__name__)

_MOST_ROUNDS = 50


class Fixed(NamedTuple):
    report: Report
    fixes: int
    # Why a fix that was offered was not made.
    note: str = ""


def fixes_in(report: Report, unsafe: bool) -> list[Fix]:
    offered = (finding.fix for finding in report.findings)
    return [fix for fix in offered if fix and fix.edits and (fix.safe or unsafe)]


def settle(report: Report, recheck: Callable[[ProjectFile], Report], unsafe: bool) -> Fixed:
    """The report on the fixed text. Fixes that never settle change nothing."""
    if not fixes_in(report, unsafe):
        return Fixed(report, 0)
    if any(type(problem) is Overrun for problem in report.problems):
        return Fixed(report, 0, "not fixed: it could not be checked to its end")
    if not _is_valid(report.file):
        return Fixed(report, 0, "not fixed: it has a syntax error")
    current, applied = report, 0
    for _ in range(_MOST_ROUNDS):
        fixes = fixes_in(current, unsafe)
        file, count = _one_round(current.file, fixes)
        if file.text == current.file.text:
            held_back = "a fix was left out, as it would cause a syntax error"
            return Fixed(current, applied, held_back if fixes and not count else "")
        current, applied = recheck(file), applied + count
    logger.error("the fixes for %s do not settle, so none was applied", report.file.path)
    return Fixed(report, 0)


def _one_round(file: ProjectFile, fixes: list[Fix]) -> tuple[ProjectFile, int]:
    compatible = _compatible(fixes)
    # Should they break the syntax together, any one that does not is still progress.
    for attempt in [compatible, *([fix] for fix in fixes)] if fixes else []:
        edited = file.with_edits(with_line_endings_of(file.source, _merged_edits(attempt)))
        if _is_valid(edited):
            return edited, len(attempt)
    return file, 0


def _is_valid(file: ProjectFile) -> bool:
    # Cells are compiled one at a time, and may hold what a module may not, such as `await`.
    return parse_statements(file.text) is not None if file.cells else compiles(file.text)


def _compatible(fixes: list[Fix]) -> list[Fix]:
    """Leaves a fix for the next round if it touches an earlier one's edit, other than its twin."""
    chosen: list[Fix] = []
    taken: set[Edit] = set()
    touched: set[int] = set()
    for fix in fixes:
        new = [edit.span for edit in fix.edits if edit not in taken]
        offsets = [offset for start, end in new for offset in range(start, end + 1)]
        if touched.isdisjoint(offsets):
            chosen.append(fix)
            taken.update(fix.edits)
            touched.update(offsets)
    return chosen


def _merged_edits(fixes: Iterable[Fix]) -> list[Edit]:
    edits: list[Edit] = []
    earlier: set[Edit] = set()
    for fix in fixes:
        edits += [edit for edit in fix.edits if edit not in earlier]
        earlier.update(fix.edits)
    return edits
