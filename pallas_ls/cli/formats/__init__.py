"""The output formats of `check`. Each has a file."""

from collections.abc import Callable

from pallas_ls.cli.formats.github import as_github
from pallas_ls.cli.formats.json_array import as_json
from pallas_ls.cli.formats.sarif import as_sarif
from pallas_ls.cli.formats.text import as_concise, as_full
from pallas_ls.cli.results import Result

FORMATS: dict[str, Callable[[list[Result]], str]] = {
    "full": as_full,
    "concise": as_concise,
    "json": as_json,
    "github": as_github,
    "sarif": as_sarif,
}
# A summary follows these.
FOR_PEOPLE = ("full", "concise")
