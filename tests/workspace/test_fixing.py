"""The rounds of fixing, driven by made-up rules: a pattern, and the edits for a match."""

import re

from pallas_ls.rules.finding import Finding, Fix, Severity
from pallas_ls.source.edits import Edit
from pallas_ls.source.text import Span
from pallas_ls.workspace.fixing import settle
from pallas_ls.workspace.project_files import ProjectFile
from pallas_ls.workspace.workspace import Report


def fixed(text, rules, safe=True, unsafe=False):
    def check(text):
        findings = [
            Finding("r", Severity.ERROR, "", Span(*m.span()), "", fix=Fix("", edits(m), safe))
            for pattern, edits in rules.items()
            for m in re.finditer(pattern, text)
        ]
        return Report(ProjectFile(text, None), findings=findings)

    return settle(check(text), lambda file: check(file.text), unsafe).report.file.text


def replace(text):
    return lambda match: (Edit(Span(*match.span()), text),)


def test_overlapping_fixes_take_turns():
    assert fixed("a(b)", {r"a\(b\)": replace("c(b)"), "b": replace("d")}) == "c(d)"


def test_a_shared_edit_is_made_once_with_the_files_line_ending():
    rules = {"old": lambda match: (Edit(Span(0, 0), "import new\n"), *replace("new")(match))}
    assert fixed("x = old\r\ny = old\r\n", rules) == "import new\r\nx = new\r\ny = new\r\n"


def test_unsafe_fixes_need_consent():
    assert fixed("a", {"a": replace("b")}, safe=False) == "a"
    assert fixed("a", {"a": replace("b")}, safe=False, unsafe=True) == "b"


def test_a_fix_that_breaks_the_syntax_is_left_out():
    assert fixed("a + b", {"a": replace("("), "b": replace("c")}) == "a + c"


def test_fixes_that_never_settle_change_nothing(logged_errors):
    assert fixed("a", {"a": replace("a.b")}) == "a"
    assert "do not settle" in logged_errors.pop()
