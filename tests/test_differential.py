"""A quick slice of `python -m tools.differential`."""

from pallas_ls.rules.finding import Finding, Severity
from pallas_ls.source.text import Span
from tools.differential.command import GOAL, Comparison, compare
from tools.differential.oracle import Verdict
from tools.differential.programs import generate


def test_no_false_error_and_most_rejections_caught(tmp_path):
    comparisons = compare(seed=1, count=120, cache=tmp_path)
    assert [one.program.name for one in comparisons if one.is_false_error] == []
    caught = [one.is_caught for one in comparisons if not one.verdict.ok]
    assert len(comparisons) / 3 <= len(caught) <= 2 * len(comparisons) / 3
    assert sum(caught) >= GOAL * len(caught)


def test_a_seed_and_an_index_fix_the_program():
    assert generate(3, 7) == generate(3, 7)
    assert len({generate(seed, index).text for seed in (3, 4) for index in range(20)}) == 40


def test_only_an_error_on_an_accepted_kernel_is_false():
    def outcome(ok, severity):
        finding = Finding("code", severity, "message", Span(0, 1), "record")
        comparison = Comparison(generate(0, 0), Verdict(ok), [finding])
        return comparison.is_false_error, comparison.is_caught

    assert outcome(True, Severity.ERROR) == (True, True)
    assert outcome(False, Severity.ERROR) == (False, True)
    assert outcome(True, Severity.WARNING) == (False, True)
    assert outcome(False, Severity.HINT) == (False, False)
