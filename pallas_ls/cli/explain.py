"""`pallas-ls explain`: prints what the index knows of a code, an API name or an error."""

import argparse
import json
import sys
import textwrap
from collections.abc import Sequence

from pallas_ls.index.notes import note_for
from pallas_ls.index.records import Kind, Record, all_records
from pallas_ls.index.schema2 import to_schema2
from pallas_ls.index.search import Answer, Basis, search

_WIDTH = 88
_INDENT = "    "


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "query",
        nargs="*",
        metavar="QUERY",
        help="a rule's code, a record's id, an API name or error text; - reads standard input",
    )
    parser.add_argument(
        "--format",
        choices=("text", "json"),
        default="text",
        help="json is an array of schema-2 records, best first",
    )


def run(args: argparse.Namespace) -> int:
    query = _query(args.query)
    if not query.strip():
        print(
            "pallas-ls: nothing to explain: give a code, an API name or an error's text",
            file=sys.stderr,
        )
        return 2
    answer = search(query, all_records())
    missed = answer.basis is Basis.NO_MATCH
    if args.format == "json":
        label = {"nearMatch": True} if missed else {}
        print(json.dumps([to_schema2(record) | label for record in answer.records], indent=2))
        if missed:
            print(_answer_text(answer), file=sys.stderr)
    else:
        print(_answer_text(answer))
    return int(missed)


def _query(words: list[str]) -> str:
    if words == ["-"] or not (words or sys.stdin.isatty()):
        return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    return " ".join(words)


def _answer_text(answer: Answer) -> str:
    records = answer.records
    match answer.basis:
        case Basis.CODE:
            parts = [f"\n\n{'-' * _WIDTH}\n\n".join(map(_record_text, records))]
        case Basis.API:
            parts = [*map(_api_text, answer.names), _listing("Related records", records)]
        case Basis.ERROR:
            parts = [_record_text(records[0]), _listing("Also matching", records[1:])]
        case Basis.NO_MATCH:
            parts = [
                "No record or API name matches.",
                _block("Near matches, by spelling only", "\n".join(answer.names)),
                _listing("Near matches, which may be about another error", records),
            ]
    return _paragraphs(*parts)


def _record_text(record: Record) -> str:
    if record.kind is Kind.NUMERICAL_RISK:
        symptom = f"The example gives {record.wrong_result:g} instead of {record.right_result:g}."
    else:
        symptom = f"{record.error_class}: {record.message}"
    solutions = (_wrap(text, f"{n}. ") for n, text in enumerate(record.solutions, 1))
    facts = [
        f"Targets: {', '.join(record.targets)}",
        f"Confirmed on JAX: {', '.join(record.jax_versions)}",
    ]
    if record.rule:
        facts.append(f"Rule: {record.rule}" + (", with a fix" if record.fixable else ""))
    return _paragraphs(
        f"{record.id}: {record.title}",
        textwrap.indent(symptom, _INDENT),
        _wrap(record.meaning),
        _block("When", _wrap(record.when)),
        _block("Solutions", "\n".join(solutions)),
        _block("Before", record.before),
        _block("After", record.after),
        "\n".join(facts),
    )


def _api_text(name: str) -> str:
    note = note_for(name)
    if note is None:
        return name
    return _paragraphs(
        name,
        _wrap(note.summary),
        _wrap(note.details),
        _block("Example", note.example),
        note.url,
    )


def _listing(heading: str, records: Sequence[Record]) -> str:
    lines = "\n".join(f"{record.id}: {record.title}" for record in records)
    return _block(f"{heading} (`pallas-ls explain ID` shows one)", lines)


def _block(heading: str, body: str | None) -> str:
    return f"{heading}:\n{textwrap.indent(body.rstrip(), _INDENT)}" if body else ""


def _paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def _wrap(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        text,
        _WIDTH - len(_INDENT),
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )
