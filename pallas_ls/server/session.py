"""One editor's session: its documents, its settings, and the answers to its requests."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lsprotocol import types
from pygls.capabilities import get_capability
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from pallas_ls.compiler.verdict import Verdict, merged
from pallas_ls.ide.actions import example_drafts, quick_fixes
from pallas_ls.ide.hover import hover
from pallas_ls.ide.installed_docs import Docs, read_docs
from pallas_ls.ide.names import Names
from pallas_ls.ide.team_hover import with_team_records
from pallas_ls.rules.finding import Finding
from pallas_ls.server.compiling import Compiling
from pallas_ls.server.documents import Document
from pallas_ls.server.editor_settings import SECTION, editor_settings, section_of
from pallas_ls.server.explaining import Explaining
from pallas_ls.server.positions import Positions
from pallas_ls.server.replies import SOURCE, Replies, kind_of
from pallas_ls.server.typing_help import TypingHelp
from pallas_ls.server.value_features import ValueFeatures
from pallas_ls.settings import Version
from pallas_ls.workspace.memory import collect_recent_garbage
from pallas_ls.workspace.workspace import Report, Workspace


class Session:
    """All state changes on the event loop. Only jedi runs beside it."""

    def __init__(self, server: LanguageServer, params: types.InitializeParams) -> None:
        self._server, self._client = server, params.capabilities
        self._positions = Positions(server.workspace.position_encoding or "utf-16")
        self._replies = Replies(self._client, self._positions)
        self._typing_help = TypingHelp(self._client, self._positions)
        self._workspace = Workspace()
        self._documents: dict[str, Document] = {}
        self.values = ValueFeatures(
            server, self._client, self._positions, self._workspace, self._documents, self._report
        )
        self._unpublished: set[str] = set()
        self._warned: set[str] = set()
        self._jedi = ThreadPoolExecutor(1)
        self._docs: dict[tuple[object, str], asyncio.Future[Docs]] = {}
        self._root = Path(server.workspace.root_path) if server.workspace.root_path else None
        self.explaining = Explaining(self._workspace.configuration, self._root, self._warn_once)
        self.compiling = Compiling(
            server,
            self._client,
            self._workspace,
            self._documents,
            self._report,
            self._publish_verdict,
            self._warn_once,
        )
        options = params.initialization_options
        self._initial_section = section_of(options) or options
        self._configure(None)

    async def initialized(self, _: types.InitializedParams) -> None:
        await self._ask_for_settings()

    async def did_change_configuration(self, params: types.DidChangeConfigurationParams) -> None:
        if (section := section_of(params.settings)) is not None:
            self._configure(section)
        else:
            await self._ask_for_settings()

    def did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        document = self._documents[params.text_document.uri] = Document(params.text_document)
        self._workspace.files.open(document.file)
        self._publish_soon(document)
        self.compiling.opened(document)

    def did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if document := self._documents.get(params.text_document.uri):
            self.compiling.stop(document, "The file changed, so the compile check was stopped.")
            document.change(params.text_document.version, params.content_changes, self._positions)
            self._workspace.files.open(document.file)
            self._publish_soon(document)

    def did_save(self, params: types.DidSaveTextDocumentParams) -> None:
        """Others may import the file, and JAX may have been upgraded."""
        self._workspace.forget_environments()
        self._recheck_all()
        if saved := self._documents.get(params.text_document.uri):
            for other in self._documents.values():
                if other is not saved and _points_into(other.verdict, saved):
                    other.verdict = Verdict()
            self.compiling.saved(saved)

    def did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        if document := self._documents.pop(params.text_document.uri, None):
            self._workspace.files.close(document.file)
            self.compiling.stop(document, "The file was closed.")
            cleared = types.PublishDiagnosticsParams(document.uri, [])
            self._server.text_document_publish_diagnostics(cleared)

    def code_action(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        document, only = self._documents.get(params.text_document.uri), params.context.only
        if not document or self._report(document).settings is None:
            return []
        start, end = self._positions.span(document.source, params.range)
        # Neovim asks at the cursor, and names the diagnostics that it means.
        named = {
            (diagnostic.code, self._positions.span(document.source, diagnostic.range))
            for diagnostic in params.context.diagnostics
            if diagnostic.source == SOURCE
        }
        findings = [
            finding
            for finding in self._findings(document)
            if (finding.span.start <= end and start <= finding.span.end)
            or (finding.code, finding.span) in named
        ]
        module = document.file.module
        actions = [*example_drafts(module, start, findings), *quick_fixes(module, findings)]
        return [
            self._replies.code_action(document, action)
            for action in sorted(actions, key=lambda action: action.finding is None)
            if not only or any(kind_of(action).startswith(kind) for kind in only)
        ]

    async def hover(self, params: types.HoverParams) -> types.Hover | None:
        document = self._documents.get(params.text_document.uri)
        if not document or (report := self._report(document)).settings is None:
            return None
        # The document may move on while jedi works.
        file, findings = report.file, self._findings(document)
        offset = self._positions.offset(file.source, params.position)
        name, docs = self._names(document).api_name_at(offset), Docs()
        jax = document.jax = document.jax or self._workspace.installation(file)
        if name and not name.keyword and jax:
            if (jax, name.path) not in self._docs:
                work = self._jedi.submit(read_docs, jax.site_packages, name.path)
                self._docs[jax, name.path] = asyncio.wrap_future(work)
            # Shielded, so that a cancelled hover still fills the cache.
            docs = await asyncio.shield(self._docs[jax, name.path])
        value = None if name else self.values.hover(document, offset)
        answer = hover(findings, offset, name, docs, report.settings.jax_version, value)
        if name and not name.keyword:
            answer = with_team_records(answer, name, self.explaining.team_records(file.path))
        return self._replies.hover(file.source, answer) if answer else None

    def completion(self, params: types.CompletionParams) -> list[types.CompletionItem] | None:
        known = self._names_and_version(params.text_document.uri)
        return self._typing_help.completion(*known, params.position) if known else None

    def signature_help(self, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
        known = self._names_and_version(params.text_document.uri)
        return self._typing_help.signature(*known, params.position) if known else None

    def _names_and_version(self, uri: str) -> tuple[Names, Version] | None:
        document = self._documents.get(uri)
        if not document or (settings := self._report(document).settings) is None:
            return None
        return self._names(document), settings.jax_version

    def _names(self, document: Document) -> Names:
        if document.names is None:
            document.names = Names(document.file.module, self._workspace.files.import_module)
        return document.names

    async def _ask_for_settings(self) -> None:
        if get_capability(self._client, "workspace.configuration"):
            question = types.ConfigurationParams([types.ConfigurationItem(section=SECTION)])
            try:
                sections = await self._server.workspace_configuration_async(question)
            except JsonRpcException:
                return  # The client has none.
            self._configure(sections[0] if sections else None)

    def _configure(self, section: object) -> None:
        options, compiling, mistakes = editor_settings(section or self._initial_section, self._root)
        for message in mistakes + self.values.configure(section or self._initial_section):
            self._warn_once(message)
        if options != self._workspace.configuration.editor:
            self._workspace.configuration.editor = options
            for document in self._documents.values():
                document.verdict = Verdict()
                self.compiling.stop(document, "The settings changed.")
            self._recheck_all()
        self.compiling.configure(compiling)

    def _recheck_all(self) -> None:
        for document in self._documents.values():
            document.forget()
            self._publish_soon(document)
        self.values.refresh()

    def _publish_soon(self, document: Document) -> None:
        """After the messages that have already arrived, so a burst of edits is analysed once."""
        if document.uri not in self._unpublished:
            self._unpublished.add(document.uri)
            asyncio.get_running_loop().call_soon(self._publish, document.uri)

    def _publish(self, uri: str) -> None:
        self._unpublished.discard(uri)
        if not (document := self._documents.get(uri)):
            return
        report = self._report(document)
        diagnostics = [self._replies.diagnostic(document, f) for f in self._findings(document)]
        for message, span in report.problems:
            if span:
                diagnostics.append(self._replies.bad_directive(document, span, message))
            else:
                self._warn_once(message)
        published = types.PublishDiagnosticsParams(uri, diagnostics, document.version)
        self._server.text_document_publish_diagnostics(published)
        self.values.forget()
        collect_recent_garbage()

    def _publish_verdict(self, document: Document) -> None:
        self._publish(document.uri)
        self.values.refresh()

    def _findings(self, document: Document) -> list[Finding]:
        return merged(self._report(document).findings, document.verdict.findings)

    def _report(self, document: Document) -> Report:
        if document.report is None:
            self._workspace.files.refresh()
            document.report = self._workspace.check(document.file)
        return document.report

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warning = types.ShowMessageParams(types.MessageType.Warning, f"pallas-ls: {message}")
            self._server.window_show_message(warning)


def _points_into(verdict: Verdict, document: Document) -> bool:
    places = (place for finding in verdict.findings for place in finding.related)
    return any(place.module.path == document.file.path for place in places)
