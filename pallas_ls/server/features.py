"""Connects pygls to a `Session`."""

import inspect
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from pallas_ls.server.compiling import COMPILE
from pallas_ls.server.explaining import EXPLAIN
from pallas_ls.server.session import Session
from pallas_ls.server.typing_help import COMPLETION_OPTIONS, SIGNATURE_OPTIONS

_HANDLERS: dict[str, Callable[[Session, Any], Any]] = {
    types.INITIALIZED: Session.initialized,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION: Session.did_change_configuration,
    types.TEXT_DOCUMENT_DID_OPEN: Session.did_open,
    types.TEXT_DOCUMENT_DID_CHANGE: Session.did_change,
    types.TEXT_DOCUMENT_DID_SAVE: Session.did_save,
    types.TEXT_DOCUMENT_DID_CLOSE: Session.did_close,
    types.TEXT_DOCUMENT_CODE_ACTION: Session.code_action,
    types.TEXT_DOCUMENT_HOVER: Session.hover,
    types.TEXT_DOCUMENT_COMPLETION: Session.completion,
    types.TEXT_DOCUMENT_SIGNATURE_HELP: Session.signature_help,
    types.TEXT_DOCUMENT_DEFINITION: lambda session, params: session.values.definition(params),
    types.TEXT_DOCUMENT_INLAY_HINT: lambda session, params: session.values.inlay_hints(params),
    types.TEXT_DOCUMENT_CODE_LENS: lambda session, params: session.values.code_lenses(params),
}
_OPTIONS = {
    types.TEXT_DOCUMENT_CODE_ACTION: types.CodeActionOptions(
        [types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite]
    ),
    types.TEXT_DOCUMENT_COMPLETION: COMPLETION_OPTIONS,
    types.TEXT_DOCUMENT_SIGNATURE_HELP: SIGNATURE_OPTIONS,
}


def create_server() -> LanguageServer:
    server = LanguageServer("pallas-ls", version("pallas-ls"))

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        session = Session(server, params)
        for method, handler in _HANDLERS.items():
            # pygls's own handlers keep a second copy of each document, and leak a future an edit.
            server.protocol.fm.builtin_features.pop(method, None)
            server.feature(method, _OPTIONS.get(method))(_bound(handler, session))

        @server.command(EXPLAIN)
        async def explain(_: LanguageServer, *arguments: object) -> object:
            return await session.explaining.explain(arguments)

        @server.command(COMPILE)
        async def compile_file(_: LanguageServer, *arguments: object) -> object:
            return await session.compiling.command(arguments)

    return server


def _bound(handler: Callable[[Session, Any], Any], session: Session) -> Callable[[Any], Any]:
    """pygls sets attributes on a handler, which a bound method does not allow."""

    async def asynchronous(params: Any) -> Any:
        return await handler(session, params)

    def synchronous(params: Any) -> Any:
        return handler(session, params)

    return asynchronous if inspect.iscoroutinefunction(handler) else synchronous
