"""The quick fixes for findings."""

from collections.abc import Sequence
from typing import NamedTuple

from pallas_ls.rules.finding import Finding
from pallas_ls.source.directives import Ignores
from pallas_ls.source.edits import Edit, with_line_endings_of
from pallas_ls.source.syntax import Module


class Action(NamedTuple):
    title: str
    edits: list[Edit]
    finding: Finding
    is_repair: bool


def quick_fixes(module: Module, findings: Sequence[Finding]) -> list[Action]:
    """Every repair, then every way to ignore."""
    actions = [
        Action(
            finding.fix.title, with_line_endings_of(module.source, finding.fix.edits), finding, True
        )
        for finding in findings
        if finding.fix
    ]
    ignores = Ignores(module)
    for finding in findings:
        edit = ignores.edit_to_cover(finding.code, finding.span.start)
        actions.append(Action(f"Ignore {finding.code} in this statement", [edit], finding, False))
    return list({(action.title, *action.edits): action for action in actions}.values())
