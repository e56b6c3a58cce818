"""Turns completions and signatures into what this client understands."""

from collections.abc import Sequence

from lsprotocol import types
from pygls.capabilities import get_capability

from pallas_ls.ide.completion import Completion, Kind, completions
from pallas_ls.ide.cursor import cursor_at
from pallas_ls.ide.markup import Part, as_markdown, as_plain_text
from pallas_ls.ide.names import Names
from pallas_ls.ide.signature_help import signature_help
from pallas_ls.server.positions import Positions
from pallas_ls.settings import Version

COMPLETION_OPTIONS = types.CompletionOptions(trigger_characters=["."])
SIGNATURE_OPTIONS = types.SignatureHelpOptions(["(", ","], retrigger_characters=["=", ")"])

_ITEM = "text_document.completion.completion_item"
_SIGNATURE = "text_document.signature_help.signature_information"
_KINDS = {
    Kind.MODULE: types.CompletionItemKind.Module,
    Kind.CLASS: types.CompletionItemKind.Class,
    Kind.FUNCTION: types.CompletionItemKind.Function,
    Kind.CONSTANT: types.CompletionItemKind.Value,
    Kind.KEYWORD: types.CompletionItemKind.Variable,
}


class TypingHelp:
    def __init__(self, client: types.ClientCapabilities, positions: Positions) -> None:
        self._client, self._positions = client, positions

    def completion(
        self, names: Names, version: Version, position: types.Position
    ) -> list[types.CompletionItem] | None:
        source = names.module.source
        cursor = cursor_at(names.module, self._positions.offset(source, position))
        if cursor is None:
            return None
        word = self._positions.range(source, cursor.word)
        found = completions(cursor, names, version)
        return [self._item(each, word, rank) for rank, each in enumerate(found)] or None

    def signature(
        self, names: Names, version: Version, position: types.Position
    ) -> types.SignatureHelp | None:
        cursor = cursor_at(names.module, self._positions.offset(names.module.source, position))
        found = signature_help(cursor, names, version) if cursor else None
        if found is None:
            return None
        offsets = f"{_SIGNATURE}.parameter_information.label_offset_support"
        parameters = [
            types.ParameterInformation(
                # The label is ASCII, so its offsets hold in every encoding.
                (start, end) if get_capability(self._client, offsets) else found.label[start:end],
                self._documentation(parts, _SIGNATURE),
            )
            for (start, end), parts in found.parameters
        ]
        documentation = self._documentation(found.parts, _SIGNATURE)
        signature = types.SignatureInformation(found.label, documentation, parameters)
        # Left out, it would mean the first. Editors mark nothing for one past the last.
        active = len(parameters) if found.active is None else found.active
        return types.SignatureHelp([signature], active_signature=0, active_parameter=active)

    def _item(self, completion: Completion, word: types.Range, rank: int) -> types.CompletionItem:
        item = types.CompletionItem(
            label=completion.label,
            kind=_KINDS[completion.kind],
            detail=completion.detail,
            documentation=self._documentation(completion.parts, _ITEM),
            sort_text=f"{rank:03}",
            text_edit=types.TextEdit(word, completion.text),
        )
        if completion.deprecated and get_capability(self._client, f"{_ITEM}.tag_support"):
            item.tags = [types.CompletionItemTag.Deprecated]
        elif completion.deprecated and get_capability(self._client, f"{_ITEM}.deprecated_support"):
            item.deprecated = True
        return item

    def _documentation(
        self, parts: Sequence[Part], capability: str
    ) -> types.MarkupContent | str | None:
        if not parts:
            return None
        formats = get_capability(self._client, f"{capability}.documentation_format") or ()
        if types.MarkupKind.Markdown in formats:
            return types.MarkupContent(types.MarkupKind.Markdown, as_markdown(parts))
        return as_plain_text(parts)
