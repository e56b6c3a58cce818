"""The compile check in the editor: on a command or on save, with progress that can be cancelled."""

import asyncio
import contextlib
import threading
import uuid
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from lsprotocol import types
from pygls.capabilities import get_capability
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from pallas_ls.compiler.supervisor import Supervisor
from pallas_ls.compiler.verdict import Verdict
from pallas_ls.server.documents import Document
from pallas_ls.server.editor_settings import CompileSettings
from pallas_ls.workspace.compiling import CannotCompile, Compilation
from pallas_ls.workspace.workspace import Report, Workspace

COMPILE = "pallas-ls.compile"
_SECONDS_TO_KEEP_A_SPARE = 1800  # It holds about half a gigabyte.
_MOST_PROOFS_SHOWN = 4


@dataclass
class _Job:
    cancelled: threading.Event = field(default_factory=threading.Event)
    reason: str = "The compile check was cancelled."


@dataclass
class Compiling:
    server: LanguageServer
    client: types.ClientCapabilities
    workspace: Workspace
    documents: Mapping[str, Document]
    report: Callable[[Document], Report]
    publish: Callable[[Document], None]
    warn_once: Callable[[str], None]
    settings: CompileSettings = field(default_factory=CompileSettings)

    def __post_init__(self) -> None:
        self._supervisor = Supervisor()
        self._jobs: dict[str, _Job] = {}
        self._tasks: set[asyncio.Task[object]] = set()
        self._turn = asyncio.Lock()
        self._expiry: asyncio.TimerHandle | None = None

    async def command(self, arguments: Sequence[object]) -> dict[str, object]:
        match arguments:
            case [str(uri)] if uri in self.documents:
                return await self._check(self.documents[uri], is_asked=True)
        raise JsonRpcInvalidParams(f"{COMPILE} takes the URI of an open document")

    def opened(self, document: Document) -> None:
        """So that the first save finds JAX started."""
        if self._is_on and self._expiry is None and self.report(document).settings:
            self._keep_spare(self._compilation(document))

    def saved(self, document: Document) -> None:
        self.stop(document, "The compile check began again.")
        if self._is_on:
            task = asyncio.create_task(self._check(document, is_asked=False))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def stop(self, document: Document, reason: str) -> None:
        if job := self._jobs.pop(document.uri, None):
            job.reason = reason
            job.cancelled.set()

    def configure(self, settings: CompileSettings) -> None:
        if settings != self.settings:
            self.settings, self._expiry = settings, None
            self._supervisor.drop_spare()
            for document in self.documents.values():
                self.stop(document, "The compile check's settings changed.")
                self.opened(document)

    @property
    def _is_on(self) -> bool:
        return self.settings.on_save and self.settings.allowed

    async def _check(self, document: Document, is_asked: bool) -> dict[str, object]:
        self.stop(document, "The compile check began again.")
        if not self.settings.allowed:
            return self._tell("unusable", "The compile check runs only in a trusted workspace.")
        compilation = self._compilation(document) if self.report(document).settings else None
        if compilation is None or not (is_asked or compilation.plan.has_kernels):
            return self._tell("nothing", "This file has no Pallas kernel to compile.", is_asked)
        job = self._jobs[document.uri] = _Job()
        try:
            async with self._progress(document, job) as ending, self._turn:
                outcomes = await asyncio.to_thread(compilation.run, self._supervisor, job.cancelled)
                if job.cancelled.is_set():
                    ending.message = job.reason
                    return self._tell("cancelled", job.reason, is_asked)
                document.verdict = verdict = compilation.verdict(outcomes)
                ending.message = verdict.headline
                self.publish(document)
        except CannotCompile as error:
            if not is_asked:
                self.warn_once(str(error))
            return self._tell("unusable", str(error), is_asked)
        finally:
            job.cancelled.set()  # The request itself may have been cancelled.
            if self._jobs.get(document.uri) is job:
                del self._jobs[document.uri]
        self._keep_spare(compilation)
        return self._tell(_status(verdict), _account(verdict), is_asked)

    def _compilation(self, document: Document) -> Compilation:
        return Compilation(self.workspace, self.report(document), self.settings.python)

    def _keep_spare(self, compilation: Compilation) -> None:
        with contextlib.suppress(CannotCompile):  # The next job will say so.
            compilation.keep_spare(self._supervisor)
        if self._expiry:
            self._expiry.cancel()
        loop = asyncio.get_running_loop()
        self._expiry = loop.call_later(_SECONDS_TO_KEEP_A_SPARE, self._supervisor.drop_spare)

    @contextlib.asynccontextmanager
    async def _progress(
        self, document: Document, job: _Job
    ) -> AsyncIterator[types.WorkDoneProgressEnd]:
        progress, token, ending = self.server.work_done_progress, "", types.WorkDoneProgressEnd()
        if get_capability(self.client, "window.work_done_progress"):
            with contextlib.suppress(JsonRpcException):
                await progress.create_async(offered := str(uuid.uuid4()))
                token = offered
        if token:
            name = document.file.path.name if document.file.path else "the file"
            begin = types.WorkDoneProgressBegin(title=f"Compiling {name}", cancellable=True)
            progress.begin(token, begin)
            progress.tokens[token].add_done_callback(lambda _: job.cancelled.set())
        try:
            yield ending
        finally:
            if token:
                progress.end(token, ending)

    def _tell(self, status: str, message: str, is_asked: bool = True) -> dict[str, object]:
        is_fine = status in ("passed", "nothing", "cancelled")
        kind = types.MessageType.Info if is_fine else types.MessageType.Warning
        if is_asked:
            self.server.window_show_message(types.ShowMessageParams(kind, f"pallas-ls: {message}"))
        elif status != "nothing":
            self.server.window_log_message(types.LogMessageParams(kind, message))
        return {"status": status, "message": message}


def _status(verdict: Verdict) -> str:
    return (
        "passed"
        if verdict.passed
        else "failed"
        if verdict.findings or verdict.proofs
        else "nothing"
    )


def _account(verdict: Verdict) -> str:
    proofs = [proof.sentence for proof in verdict.proofs]
    if (more := len(proofs) - _MOST_PROOFS_SHOWN) > 0:
        proofs[_MOST_PROOFS_SHOWN:] = [f"The code lenses show {more} more."]
    return " ".join([verdict.headline, *proofs, *verdict.notes])
