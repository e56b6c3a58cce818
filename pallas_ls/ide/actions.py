"""The quick fixes for findings."""

from collections.abc import Sequence
from typing import NamedTuple

from pallas_ls.ide.example_draft import draft_example
from pallas_ls.rules.finding import Finding
from pallas_ls.settings import COMPILE_INCOMPLETE
from pallas_ls.source.directives import Ignores
from pallas_ls.source.edits import Edit, with_line_endings_of
from pallas_ls.source.syntax import Module


class Action(NamedTuple):
    title: str
    edits: list[Edit]
    finding: Finding | None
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


def example_drafts(module: Module, offset: int, findings: Sequence[Finding]) -> list[Action]:
    """A quick fix where the compile check asked for an example, and else a refactoring."""
    asking = next((finding for finding in findings if finding.code == COMPILE_INCOMPLETE), None)
    draft = draft_example(module, asking.span.start if asking else offset)
    return [Action(*draft, asking, asking is not None)] if draft else []
