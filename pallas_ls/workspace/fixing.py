"""Applies the fixes of a file's findings until none is left."""

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pallas_ls.rules.finding import Fix
from pallas_ls.source.edits import Edit, apply_edits, with_line_endings_of
from pallas_ls.source.grammar import parse_statements
from pallas_ls.source.text import SourceText
from pallas_ls.workspace.workspace import Report

logger = logging.getLogger(__name__)

_MOST_ROUNDS = 50


class Fixed(NamedTuple):
    report: Report
    fixes: int


def fixes_in(report: Report, unsafe: bool) -> list[Fix]:
    offered = (finding.fix for finding in report.findings)
    return [fix for fix in offered if fix and fix.edits and (fix.safe or unsafe)]


def settle(report: Report, recheck: Callable[[str], Report], unsafe: bool) -> Fixed:
    """The report on the fixed text. Fixes that never settle change nothing."""
    current, applied = report, 0
    for _ in range(_MOST_ROUNDS):
        text, count = _one_round(current.file.source, fixes_in(current, unsafe))
        if text == current.file.text:
            return Fixed(current, applied)
        current, applied = recheck(text), applied + count
    logger.error("the fixes for %s do not settle, so none was applied", report.file.path)
    return Fixed(report, 0)


def _one_round(source: SourceText, fixes: list[Fix]) -> tuple[str, int]:
    compatible = _compatible(fixes)
    # Should they break the syntax together, any one that does not is still progress.
    for attempt in [compatible, *([fix] for fix in fixes)] if fixes else []:
        text = apply_edits(source.text, with_line_endings_of(source, _merged_edits(attempt)))
        if parse_statements(text) is not None:
            return text, len(attempt)
    return source.text, 0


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
