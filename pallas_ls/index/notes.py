"""What each Pallas name is for, from `data/notes/`: one TOML file per module."""

import textwrap
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from pallas_ls.index.api_paths import PALLAS_MODULES
from pallas_ls.index.location import data_folder

_MODULES = (*PALLAS_MODULES, "mgpu")
_DOCS = "https://docs.jax.dev/en/latest/"
_SHOW, _END = "# show:", "# end"


@dataclass(frozen=True)
class Note:
    """The prose is Markdown, with no markup but `code`. The example is Python."""

    name: str
    summary: str
    details: str
    backends: tuple[str, ...]  # Of "TPU", "SparseCore", "Mosaic GPU" and "Triton".
    example: str | None
    url: str
    keywords: Mapping[str, str]


def note_for(short_name: str) -> Note | None:
    """The note on a name such as `pltpu.VMEM`. A member without one gets its owner's."""
    module, _, name = short_name.partition(".")
    if module not in _MODULES:
        return None
    notes = _module_notes(module)
    while name and name not in notes:
        name = name.rpartition(".")[0]
    return notes.get(name)


def keyword_note(short_name: str, keyword: str) -> str | None:
    """What a keyword means in a call of that name."""
    module, _, name = short_name.partition(".")
    # No falling back to the owner: a method does not take its class's keywords.
    note = _module_notes(module).get(name) if module in _MODULES else None
    return note.keywords.get(keyword) if note else None


def all_notes() -> list[Note]:
    return list({n.name: n for m in _MODULES for n in _module_notes(m).values()}.values())


@cache
def _module_notes(module: str) -> dict[str, Note]:
    """By name within the module, other spellings (`also`) included."""
    file = tomllib.loads((data_folder() / "notes" / f"{module}.toml").read_text("utf-8"))
    notes: dict[str, Note] = {}
    for name, entry in file["notes"].items():
        note = Note(
            name=f"{module}.{name}",
            summary=entry["summary"],
            details=" ".join(entry.get("details", "").split()),
            backends=tuple(entry.get("backends", file["backends"])),
            example=_examples().get(f"{module}.{name}"),
            url=_DOCS + entry.get("page", file["page"]),
            keywords=entry.get("keywords", {}),
        )
        notes |= dict.fromkeys([name, *entry.get("also", ())], note)
    return notes


@cache
def _examples() -> dict[str, str]:
    """Snippets by short name. A name marked in several places shows them all, in order."""
    parts = defaultdict(list)
    for program in sorted((data_folder() / "notes" / "examples").glob("*.py")):
        for names, snippet in _marked_lines(program.read_text("utf-8")):
            for name in names:
                parts[name].append(snippet)
    return {name: "\n...\n".join(snippets) for name, snippets in parts.items()}


def _marked_lines(program: str) -> Iterator[tuple[list[str], str]]:
    """The lines between each `# show: NAME ...` and its `# end`. Marks may nest."""
    marks: list[tuple[list[str], list[str]]] = []
    for line in program.splitlines():
        if line.strip().startswith(_SHOW):
            marks.append((line.strip().removeprefix(_SHOW).split(), []))
        elif line.strip() == _END:
            names, lines = marks.pop()
            yield names, textwrap.dedent("\n".join(lines)).strip("\n")
        else:
            for _, lines in marks:
                lines.append(line)
