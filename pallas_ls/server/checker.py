"""Analyses the open documents on one thread, so that the event loop is always free to answer."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from pallas_ls.ide.names import Names
from pallas_ls.server.documents import Document
from pallas_ls.workspace.memory import collect_recent_garbage
from pallas_ls.workspace.workspace import Basis, Report, Workspace

logger = logging.getLogger(__name__)
T = TypeVar("T")

_GAP_SECONDS = 0.02
_MOST_UNCOLLECTED = 4  # Analyses.


class Superseded(BaseException):
    """The document changed under the work. No handler of the analysis may swallow it."""


class Checker:
    """`checked` is called on the loop, for each version that is still the latest."""

    def __init__(self, workspace: Workspace, checked: Callable[[Document], None]) -> None:
        self.workspace, self._checked = workspace, checked
        self.documents: dict[str, Document] = {}
        # Called on the thread before each collection, to let go of what must not grow old.
        self.release: Callable[[], None] = lambda: None
        self._thread = ThreadPoolExecutor(1, "analysis")
        self._waiting: dict[str, None] = {}
        self._task: asyncio.Task[None] | None = None
        self._collection: asyncio.TimerHandle | None = None
        self._uncollected = 0

    def put(self, document: Document) -> None:
        """What is being typed in goes first, and what imports it after."""
        old = self.documents.get(document.uri)
        self.workspace.files.open(document.file)
        if old is None or old.file.text != document.file.text:
            self._check_importers_of(document)
        self._check_soon(document)

    def remove(self, document: Document) -> None:
        del self.documents[document.uri]
        self.workspace.files.close(document.file)
        self._check_importers_of(document)

    def check_all(self) -> None:
        for document in list(self.documents.values()):
            self._check_soon(document.afresh())

    def basis(self, document: Document) -> Basis:
        """Costs no analysis, so the loop may ask."""
        if document.basis is None:
            document.basis = self.workspace.basis(document.file)
        return document.basis

    def names(self, document: Document) -> Names:
        """Only on the loop."""
        if document.names is None:
            document.names = Names(document.file.module, self.workspace.files.import_module)
        return document.names

    async def report(self, document: Document) -> Report:
        return document.report or await self.run(lambda: self.report_now(document))

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(work))

    def report_now(self, document: Document, pause: Callable[[], None] = lambda: None) -> Report:
        """Only on the thread."""
        if document.report is None:
            self.workspace.files.refresh()
            report = self.workspace.check(document.file, pause)
            document.report = replace(report, findings=[]) if self.is_excluded(document) else report
        return document.report

    def is_excluded(self, document: Document) -> bool:
        path = document.file.path
        return path is not None and self.workspace.configuration.is_excluded(path)

    def pause_for(self, document: Document) -> Callable[[], None]:
        """Ends the work that calls it, once nobody wants its result."""

        def pause() -> None:
            latest = self.documents.get(document.uri)
            if latest is None or latest.file is not document.file:
                raise Superseded

        return pause

    def _check_importers_of(self, changed: Document) -> None:
        for other in list(self.documents.values()):
            is_importer = other.report is None or changed.file.path in other.report.imports
            if other.uri != changed.uri and is_importer:
                self._check_soon(other.afresh())

    def _check_soon(self, document: Document) -> None:
        """After the messages that have already arrived, so a burst of edits is analysed once."""
        self.documents[document.uri] = document
        self._waiting.pop(document.uri, None)
        self._waiting[document.uri] = None
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while self._waiting:
            uri, _ = self._waiting.popitem()
            if document := self.documents.get(uri):
                try:
                    await self._check(document)
                except Exception:
                    logger.exception("could not publish the findings of %s", uri)

    async def _check(self, document: Document) -> None:
        def analyse() -> None:
            try:
                self.report_now(document, self.pause_for(document))
            except Superseded:
                pass
            except Exception:
                logger.exception("could not check %s", document.uri)
                document.report = Report(document.file)  # The last version's findings must go.

        if self._collection:
            self._collection.cancel()
        await self.run(analyse)
        if self.documents.get(document.uri) is document:
            self._checked(document)
        # Between keystrokes if there is a gap, so that the next edit does not wait for it.
        self._uncollected += 1
        if self._uncollected >= _MOST_UNCOLLECTED:
            self._collect()
        else:
            self._collection = asyncio.get_running_loop().call_later(_GAP_SECONDS, self._collect)

    def _collect(self) -> None:
        self._uncollected = 0
        self._thread.submit(self.release)
        self._thread.submit(collect_recent_garbage)
