"""Every bundled record against real JAX and against its rule, and the record format."""

import json
import re
import subprocess
import sys

import pytest

from pallas_ls.analysis.program import evaluate
from pallas_ls.index.excerpts import changed_lines
from pallas_ls.index.records import (
    Kind,
    RecordError,
    all_records,
    load_record,
    read_record,
    records_for_api,
    records_for_rule,
)
from pallas_ls.index.search import search
from pallas_ls.rules.registry import run_rules
from pallas_ls.settings import GPUS, NEWEST_JAX, Settings
from pallas_ls.source.edits import apply_edits
from pallas_ls.source.parsing import parse_module
from tests.support.api import MODULES
from tests.support.compiler import Compiler, interpret, judge
from tests.support.projects import ROOT


def each(condition=lambda record: True):
    chosen = [record for record in all_records() if condition(record)]
    return pytest.mark.parametrize("record", chosen, ids=lambda record: record.id)


def findings(record, text):
    targets = record.targets[:1] if record.rule_targets is None else record.rule_targets
    return run_rules(evaluate(parse_module(text)), Settings(targets=targets))


@each(lambda record: record.kind is Kind.ERROR)
def test_jax_rejects_the_faulty_program_and_explain_finds_the_record(record):
    for target in record.targets:
        verdict = judge(record.faulty, target)
        assert verdict.error_class == record.error_class, (target, verdict)
        # A bare `assert` in JAX has no message; its traceback shows the line that failed.
        assert record.message in (verdict.message or verdict.traceback), target
        said = verdict.error if verdict.message else verdict.traceback
        assert re.search(record.pattern, said), target
        found = search(verdict.traceback, all_records()).records
        assert record in (found if record.wraps_cause else found[:1]), [r.id for r in found]


@each(lambda record: record.kind is Kind.DEPRECATION)
def test_jax_warns_of_the_faulty_program_only(record):
    def warnings(program):
        verdict = judge(program, record.targets[0])
        assert verdict.ok, verdict
        return [text for text in verdict.warnings if re.search(record.pattern, text)]

    [first, *_] = warnings(record.faulty)
    assert first.startswith(f"{record.error_class}: ")
    assert record.message in first
    assert not warnings(record.repaired)


@each(lambda record: record.kind is Kind.NUMERICAL_RISK)
def test_jax_accepts_the_faulty_program_and_computes_the_wrong_number(record):
    for target in record.targets:
        assert judge(record.faulty, target).kernels, target
    assert record.wrong_result != pytest.approx(record.right_result, nan_ok=True)
    assert interpret(record.faulty).value == pytest.approx(record.wrong_result, nan_ok=True)
    assert interpret(record.repaired).value == pytest.approx(record.right_result)


@each()
def test_jax_builds_the_repair(record):
    for target in record.targets:
        verdict = judge(record.repaired, target)
        assert verdict.kernels, (target, verdict)


@each(lambda record: record.rule)
def test_the_rule_flags_the_faulty_program(record):
    found = [(f.code, f.record, f.severity) for f in findings(record, record.faulty)]
    assert set(found) == {(record.rule, record.id, record.severity)}


@each()
def test_no_rule_flags_the_repair(record):
    assert findings(record, record.repaired) == []


@each(lambda record: record.fixable)
def test_the_fix_gives_the_repair(record):
    text = record.faulty
    for _ in range(10):
        fixes = [finding.fix for finding in findings(record, text) if finding.fix]
        if not fixes:
            break
        text = apply_edits(text, fixes[0].edits)
    assert text == record.repaired


@each()
def test_the_record_is_well_formed(record):
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", record.id)
    assert ".".join(map(str, NEWEST_JAX)) in record.jax_versions
    assert re.search(record.pattern, record.message)
    assert record.before != record.after
    assert 0 < len(record.before.splitlines()) <= 12
    assert 0 < len(record.after.splitlines()) <= 12


def test_every_api_that_a_record_names_exists():
    modules = MODULES | {"jnp": "jax.numpy", "lax": "jax.lax", "jax": "jax"}
    imports = [f"import {path} as {alias}" for alias, path in modules.items()]
    names = sorted({api for record in all_records() for api in record.apis})
    verdict = judge("\n".join([*imports, *names, "def main(): pass"]), "sm_90")
    assert verdict.ok, verdict


def test_records_are_found_by_api_and_by_rule():
    assert load_record("union-bool") in records_for_api("plgpu.RefUnion")
    assert load_record("union-bool") not in records_for_api("plgpu.wgmma")
    assert {"union-bool", "union-complex"} <= {r.id for r in records_for_rule("union-dtype")}
    assert records_for_rule("union-bool") == []


def test_loading_a_record_opens_one_file():
    script = """
import sys
from pallas_ls.index.records import load_record
sys.addaudithook(lambda event, args: event == "open" and print(args[0]))
load_record("union-bool")
"""
    opened = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert re.findall(r"[\w-]+\.toml", opened) == ["union-bool.toml"]


def written(folder, **changes):
    table = {
        "title": "Too\n  wide",
        "meaning": "It is wide.",
        "when": "Always.",
        "solutions": ["Narrow it."],
        "jax_versions": ["0.12.1"],
        "targets": ["sm_90", "gpu"],
        "error_class": "ValueError",
        "message": "too wide",
        "pattern": "too wide",
        "faulty": "x = 2\n",
        "repaired": "x = 1\n",
    } | changes
    path = folder / "wide.toml"
    path.write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items() if v is not None))
    return path


def test_reading_names_the_record_unwraps_prose_and_expands_families(tmp_path):
    record = read_record(written(tmp_path))
    assert (record.id, record.title) == ("wide", "Too wide")
    assert record.targets[0] == "sm_90"
    assert sorted(record.targets) == sorted(GPUS)


@pytest.mark.parametrize(
    ("changes", "severity"),
    [
        ({}, "error"),
        ({"severity": "warning"}, "warning"),
        ({"kind": "deprecation"}, "hint"),
        ({"kind": "numerical-risk", "wrong_result": 0, "right_result": 1.5}, "warning"),
    ],
)
def test_severity_follows_the_kind_unless_stated(tmp_path, changes, severity):
    assert read_record(written(tmp_path, **changes)).severity == severity


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"title": None}, "title"),
        ({"solutions": []}, "solutions"),
        ({"solutions": "Narrow it."}, "solutions"),
        ({"soltions": ["Narrow it."]}, "soltions"),
        ({"pattern": "too (wide"}, "pattern"),
        ({"pattern": None}, "pattern"),
        ({"targets": ["tpu-v9"]}, "targets"),
        ({"kind": "oops"}, "kind"),
        ({"severity": "fatal"}, "severity"),
        ({"fixable": "yes"}, "fixable"),
        ({"fixable": True}, "rule"),
        ({"kind": "numerical-risk"}, "wrong_result"),
    ],
)
def test_a_malformed_record_is_named_with_its_field(tmp_path, changes, field):
    with pytest.raises(RecordError, match=rf"wide\.toml: field `{field}`"):
        read_record(written(tmp_path, **changes))


@pytest.mark.parametrize("content", [b"title = ", b"\xff\xfe", None])
def test_an_unreadable_record_is_named(tmp_path, content):
    path = tmp_path / "broken.toml"
    if content:
        path.write_bytes(content)
    with pytest.raises(RecordError, match=r"broken\.toml: \S"):
        read_record(path)


@pytest.mark.parametrize(
    ("old", "new", "before", "after"),
    [
        ("def f():\n    a\n    b", "def f():\n    a\n    c", "b", "c"),
        ("a\nb\n    c", "x\nb\n    y", "a\n...\nc", "x\n...\ny"),
        ("f(\n    a,\n)", "f(\n    a,\n    b,\n)", "a,", "a,\nb,"),
        ("a\nb", "b", "a\nb", "b"),
        ("a\n    b", "a\n    if c:\n        b", "b", "if c:\n    b"),
    ],
)
def test_before_and_after_hold_the_changed_lines(old, new, before, after):
    assert changed_lines(old, new) == (before, after)


def test_one_programs_flags_do_not_reach_the_next():
    program = "import jax\n{}\ndef main(): return jax.numpy.array(jax.numpy.ones(1).itemsize)"
    assert interpret(program.format("jax.config.update('jax_enable_x64', True)")).value == 8
    assert interpret(program.format("print('noise')")).value == 4


def test_the_compiler_outlives_a_crash():
    compiler = Compiler()
    assert compiler.judge("import os; os._exit(3)", "sm_90").stage == "crash"
    assert compiler.judge("def main(): pass", "sm_90").ok
    compiler.close()
