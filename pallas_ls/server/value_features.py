"""Answers the requests that need to know what a kernel's names hold."""

import logging
from collections.abc import Callable, Mapping

from lsprotocol import types
from pygls.capabilities import get_capability
from pygls.lsp.server import LanguageServer

from pallas_ls.analysis.observation import observe
from pallas_ls.ide.hover import Hover
from pallas_ls.ide.values.facts import Facts
from pallas_ls.ide.values.hints import parameter_hints, promotion_hints
from pallas_ls.ide.values.hover import value_hover
from pallas_ls.ide.values.lens import lenses
from pallas_ls.ide.values.navigation import counterparts
from pallas_ls.ide.values.places import name_span, place_at
from pallas_ls.server.documents import Document
from pallas_ls.server.positions import Positions
from pallas_ls.source.syntax import Site
from pallas_ls.source.text import Span
from pallas_ls.workspace.workspace import Report, Workspace

logger = logging.getLogger(__name__)

# By the key under `pallasLs.inlayHints`.
_HINTS = {"parameters": parameter_hints, "promotions": promotion_hints}


class ValueFeatures:
    """Evaluates a document again when first asked about it, and keeps only the latest result."""

    def __init__(
        self,
        server: LanguageServer,
        client: types.ClientCapabilities,
        positions: Positions,
        workspace: Workspace,
        documents: Mapping[str, Document],
        report: Callable[[Document], Report],
    ) -> None:
        self._server, self._client, self._positions = server, client, positions
        self._workspace, self._documents, self._report = workspace, documents, report
        self._hints = list(_HINTS)
        self._latest: tuple[Report, Facts | None] | None = None

    def hover(self, document: Document, offset: int) -> Hover | None:
        place = place_at(document.file.module, offset)
        return value_hover(facts, *place) if place and (facts := self._facts(document)) else None

    def definition(self, params: types.DefinitionParams) -> list[types.Location] | None:
        document = self._documents.get(params.text_document.uri)
        if not document or not (facts := self._facts(document)):
            return None
        offset = self._positions.offset(document.source, params.position)
        # A cursor just after a name is on it too.
        places = (place_at(document.file.module, at) for at in (offset, max(offset - 1, 0)))
        found = (counterparts(facts, place[0]) for place in places if place)
        return [self._location(document, site) for site in next(filter(None, found), ())] or None

    def inlay_hints(self, params: types.InlayHintParams) -> list[types.InlayHint]:
        document = self._documents.get(params.text_document.uri)
        if not document or not self._hints or not (facts := self._facts(document)):
            return []
        within = self._positions.span(document.source, params.range)
        hints = sorted(hint for kind in self._hints for hint in _HINTS[kind](facts, within))
        return [
            types.InlayHint(
                self._positions.range(document.source, Span(offset, offset)).start,
                label,
                types.InlayHintKind.Type,
                tooltip=tooltip,
            )
            for offset, label, tooltip in hints
            if within.start <= offset <= within.end
        ]

    def code_lenses(self, params: types.CodeLensParams) -> list[types.CodeLens]:
        document = self._documents.get(params.text_document.uri)
        if not document or not (facts := self._facts(document)):
            return []
        proved = [
            (proof.span, proof.sentence.replace("`", "")) for proof in document.verdict.proofs
        ]
        return [
            types.CodeLens(self._positions.range(document.source, span), types.Command(title, ""))
            for span, title in (*sorted(lenses(facts)), *proved)
        ]

    def configure(self, section: object) -> list[str]:
        """Returns a line on each bad setting."""
        given = section.get("inlayHints") if isinstance(section, dict) else None
        if not isinstance(given, dict | None):
            return [f"pallasLs.inlayHints: set {' or '.join(_HINTS)} within it, not {given!r}"]
        chosen = given or {}
        hints = [kind for kind in _HINTS if chosen.get(kind) is not False]
        if hints != self._hints:
            self._hints = hints
            self.refresh()
        return [
            f"pallasLs.inlayHints.{key}: "
            + (f"write true or false, not {value!r}" if key in _HINTS else "unknown setting")
            for key, value in chosen.items()
            if key not in _HINTS or not isinstance(value, bool | None)
        ]

    def refresh(self) -> None:
        """The answers changed though the text did not, so the client must be told to ask again."""
        if not self._documents:
            return
        if get_capability(self._client, "workspace.inlay_hint.refresh_support"):
            self._server.workspace_inlay_hint_refresh(None)
        if get_capability(self._client, "workspace.code_lens.refresh_support"):
            self._server.workspace_code_lens_refresh(None)

    def forget(self) -> None:
        """Before a collection: a trace that survives one grows old, and old garbage stays."""
        self._latest = None

    def _facts(self, document: Document) -> Facts | None:
        report = self._report(document)
        if report.settings is None:
            return None
        if self._latest is None or self._latest[0] is not report:
            self._latest = report, None
            try:
                observation = observe(report.file.module, self._workspace.files.import_module)
                self._latest = report, Facts(observation, report.settings)
            except Exception:
                logger.exception("could not analyse %s", report.file.path or "an unsaved file")
        return self._latest[1]

    def _location(self, document: Document, site: Site) -> types.Location:
        path = site.module.path
        uri = path.as_uri() if path and path != document.file.path else document.uri
        return types.Location(uri, self._positions.range(site.module.source, name_span(site)))
