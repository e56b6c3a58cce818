"""`pallas-ls explain`: prints what the index knows of a code, an API name or an error."""

import argparse
import json
import os
import sys
from pathlib import Path

from pallas_ls.cli.console import BAD_INPUT, complain, printable
from pallas_ls.ide.explanation import answer_json, answer_text
from pallas_ls.index.records import all_records
from pallas_ls.index.search import Basis, search
from pallas_ls.workspace.configuration import Configuration
from pallas_ls.workspace.options import Options
from pallas_ls.workspace.team_records import TeamRecords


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
    parser.add_argument(
        "--records", type=Path, metavar="FOLDER", help="a folder of your team's own records"
    )


def run(args: argparse.Namespace) -> int:
    query = _query(args.query)
    if not query.strip():
        complain("nothing to explain: give a code, an API name or an error's text")
        return BAD_INPUT
    configuration = Configuration(Options(records=args.records))
    folder, bad_settings = configuration.records_folder(Path.cwd())
    team = TeamRecords().in_folder(folder)
    answer = search(query, [*team.records, *all_records()])
    for problem in (*bad_settings, *team.problems, *answer.problems):
        complain(problem)
    missed = answer.basis is Basis.NO_MATCH
    text = "\n".join(map(printable, answer_text(answer).split("\n")))
    if args.format == "json":
        print(json.dumps(answer_json(answer), indent=2))
        if missed:
            print(text, file=sys.stderr)
    else:
        print(text)
    return BAD_INPUT if bad_settings or (folder and not os.path.isdir(folder)) else int(missed)


def _query(words: list[str]) -> str:
    if words == ["-"] or not (words or sys.stdin.isatty()):
        return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    return " ".join(words)
