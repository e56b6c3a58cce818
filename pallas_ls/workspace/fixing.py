"""Applies the fixes of a file's findings until none is left."""

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pallas_ls.rules.finding import Fix
from pallas_ls.source.edits import Edit, with_line_endings_of
from pallas_ls.source.grammar import parse_statements
from pallas_ls.workspace.project_files import ProjectFile
from pallas_ls.workspace.workspace import Report

logger = logging.getLogger(__name__)

_MOST_ROUNDS = 50


class Fixed(NamedTuple):
    report: Report
    fixes: int


def fixes_in(report: Report, unsafe: bool) -> list[Fix]:
    offered = (finding.fix for finding in report.findings)
    return [fix for fix in offered if fix and fix.edits and (fix.safe or unsafe)]


def settle(report: Report, recheck: Callable[[ProjectFile], Report], unsafe: bool) -> Fixed:
    """The report on the fixed text. Fixes that never settle change nothing."""
    current, applied = report, 0
    for _ in range(_MOST_ROUNDS):
        file, count = _one_round(current.file, fixes_in(current, unsafe))
        if file.text == current.file.text:
            return Fixed(current, applied)
        current, applied = recheck(file), applied + count
    logger.error("the fixes for %s do not settle, so none was applied", report.file.path)
    return Fixed(report, 0)


def _one_round(file: ProjectFile, fixes: list[Fix]) -> tuple[ProjectFile, int]:
    compatible = _compatible(fixes)
    # Should they break the syntax together, any one that does not is still progress.
    for attempt in [compatible, *([fix] for fix in fixes)] if fixes else []:
        edited = file.with_edits(with_line_endings_of(file.source, _merged_edits(attempt)))
        if parse_statements(edited.text) is not None:
            return edited, len(attempt)
    return file, 0


def _compatible(fixes: list[Fix]) -> list[Fix]:
    """Leaves a fix for the next round if it touches an earlier one's edit, other than its twin."""
    chosen: list[Fix] = []
    taken: set[Edit] = set()
    for fix in fixes:
        new = [edit for edit in fix.edits if edit not in taken]
        if not any(_touch(edit, other) for edit in new for other in taken):
            chosen.append(fix)
            taken.update(new)
    return chosen


def _merged_edits(fixes: Iterable[Fix]) -> list[Edit]:
    edits: list[Edit] = []
    for fix in fixes:
        earlier = set(edits)
        edits += [edit for edit in fix.edits if edit not in earlier]
    return edits


def _touch(one: Edit, other: Edit) -> bool:
    return one.span.start <= other.span.end and other.span.start <= one.span.end
