"""The Pallas call that is being typed, and which of its parameters the cursor is on."""

from typing import NamedTuple

from pallas_ls.ide.cursor import Argument, Cursor
from pallas_ls.ide.markup import Paragraph, Part
from pallas_ls.ide.names import Names
from pallas_ls.index import api_versions
from pallas_ls.index.api_paths import short_name
from pallas_ls.index.notes import keyword_note, note_for
from pallas_ls.settings import Version
from pallas_ls.source.text import Span

_PARTIALS = ("functools.partial", "jax.tree_util.Partial")


class PallasCall(NamedTuple):
    """Through `partial`, the arguments are those after the function."""

    path: str
    signature: api_versions.Signature
    before: list[Argument]
    current: Argument
    after: list[Argument]

    def open_keywords(self) -> list[str]:
        """Those that no other argument has given, by name or by position."""
        given = {argument.keyword for argument in (*self.before, *self.after)}
        by_position = [argument for argument in self.before if _is_positional(argument)]
        given.update(self.signature.positional[: len(by_position)])
        return [name for name in self.signature.keywords if name not in given and name[0] != "_"]


class Parameter(NamedTuple):
    span: Span  # In the label.
    parts: list[Part]


class SignatureHelp(NamedTuple):
    label: str
    parts: list[Part]
    parameters: list[Parameter]
    active: int | None


def signature_help(cursor: Cursor, names: Names, version: Version) -> SignatureHelp | None:
    call = pallas_call_at(cursor, names, version)
    if call is None:
        return None
    short = short_name(call.path)
    label = short + call.signature.text
    words, parameters, start = [], [], len(short) + 1
    for word in call.signature.text[1:-1].split(", "):
        if word not in ("", "*", "/"):
            words.append(word.partition("=")[0])
            parts = keyword_parts(call.path, words[-1], version)
            parameters.append(Parameter(Span(start, start + len(word)), parts))
        start += len(word) + len(", ")
    note, active = note_for(short), _active_parameter(call, words)
    return SignatureHelp(
        label,
        [Paragraph(note.summary)] if note else [],
        parameters,
        words.index(active) if active else None,
    )


def pallas_call_at(cursor: Cursor, names: Names, version: Version) -> PallasCall | None:
    """None also where the JAX in force lacks the callee."""
    call = cursor.call()
    if call is None or call.callee is None:
        return None
    path, before = names.library_path(*call.callee), call.before
    if path in _PARTIALS and before and (function := cursor.chain_in(before[0])):
        path, before = names.library_path(*function), before[1:]
    if path is None or (signature := api_versions.signature(path, version)) is None:
        return None
    return PallasCall(path, signature, before, call.current, call.after)


def keyword_parts(path: str, keyword: str, version: Version) -> list[Part]:
    """What a keyword means, and what to write where it is deprecated or gone."""
    meaning = keyword_note(short_name(path), keyword)
    parts: list[Part] = [Paragraph(meaning)] if meaning else []
    status = api_versions.keyword_status(path, keyword, version)
    replacement = api_versions.replacement_for(path, keyword)
    if status and replacement and status.state is not api_versions.State.PRESENT:
        parts.append(Paragraph(replacement.advice, f"{status.state.value.capitalize()}:"))
    return parts


def _active_parameter(call: PallasCall, words: list[str]) -> str | None:
    """`words` are the parameters' names, with their stars."""
    more_keywords = next((word for word in words if word.startswith("**")), None)
    more_positional = next((word for word in words if word.count("*") == 1), None)
    keyword, typed = call.current.keyword, call.current.code.strip()
    if keyword or typed.startswith("**"):
        return keyword if keyword in call.signature.keywords else more_keywords
    if all(map(_is_positional, call.before)):
        if len(call.before) < len(call.signature.positional):
            return call.signature.positional[len(call.before)]
        if more_positional:
            return more_positional
    elif not any(argument.keyword for argument in call.before):
        return more_positional  # After `*items`, the position is unknown.
    return next((name for name in call.open_keywords() if name.startswith(typed)), more_keywords)


def _is_positional(argument: Argument) -> bool:
    return not argument.keyword and not argument.code.lstrip().startswith("*")
