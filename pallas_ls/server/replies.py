"""Turns findings, actions and hovers into what this client understands."""

from lsprotocol import types
from pygls.capabilities import get_capability

from pallas_ls.ide.actions import Action
from pallas_ls.ide.hover import Hover
from pallas_ls.ide.markup import as_markdown, as_plain_text
from pallas_ls.rules.finding import Finding, Related, Severity
from pallas_ls.server.documents import Document
from pallas_ls.server.positions import Positions
from pallas_ls.settings import UNUSED_IGNORE
from pallas_ls.source.syntax import Module
from pallas_ls.source.text import SourceText, Span

SOURCE = "pallas-ls"
_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}


class Replies:
    def __init__(self, client: types.ClientCapabilities, positions: Positions) -> None:
        self._positions = positions
        formats = get_capability(client, "text_document.hover.content_format") or ()
        self._markdown = types.MarkupKind.Markdown in formats
        self._versioned = get_capability(client, "workspace.workspace_edit.document_changes")

    def diagnostic(self, document: Document, finding: Finding) -> types.Diagnostic:
        return types.Diagnostic(
            range=self._positions.range(document.source, finding.span),
            message=finding.message,
            severity=_SEVERITIES[finding.severity],
            code=finding.code,
            source=SOURCE,
            tags=[types.DiagnosticTag.Unnecessary] if finding.code == UNUSED_IGNORE else None,
            related_information=[self._related(document, r) for r in finding.related] or None,
        )

    def bad_directive(self, document: Document, span: Span, message: str) -> types.Diagnostic:
        place = self._positions.range(document.source, span)
        return types.Diagnostic(place, message, types.DiagnosticSeverity.Warning, source=SOURCE)

    def code_action(self, document: Document, action: Action) -> types.CodeAction:
        edits = [
            types.TextEdit(self._positions.range(document.source, span), text)
            for span, text in sorted(action.edits, key=lambda edit: edit.span)
        ]
        if self._versioned:
            name = types.OptionalVersionedTextDocumentIdentifier(document.uri, document.version)
            edit = types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(name, edits)])
        else:
            edit = types.WorkspaceEdit(changes={document.uri: edits})
        return types.CodeAction(
            title=action.title,
            kind=action.kind.value,
            diagnostics=[self.diagnostic(document, action.finding)] if action.finding else None,
            is_preferred=action.is_repair,
            edit=edit,
        )

    def hover(self, source: SourceText, hover: Hover) -> types.Hover:
        if self._markdown:
            content = types.MarkupContent(types.MarkupKind.Markdown, as_markdown(hover.parts))
        else:
            content = types.MarkupContent(types.MarkupKind.PlainText, as_plain_text(hover.parts))
        return types.Hover(content, self._positions.range(source, hover.span))

    def location(self, document: Document, module: Module, span: Span) -> types.Location:
        path = module.path
        uri = path.as_uri() if path and path != document.file.path else document.uri
        return types.Location(uri, self._positions.range(module.source, span))

    def _related(self, document: Document, related: Related) -> types.DiagnosticRelatedInformation:
        place = self.location(document, related.module, related.span)
        return types.DiagnosticRelatedInformation(place, related.message)
