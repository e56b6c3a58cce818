"""An open document. pygls's own copy goes wrong after a form feed or U+2028."""

import os
from collections.abc import Sequence
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from pallas_ls.compiler.following import after_edit
from pallas_ls.compiler.verdict import Verdict
from pallas_ls.ide.names import Names
from pallas_ls.server.positions import Positions
from pallas_ls.source.edits import Edit, apply_edits
from pallas_ls.source.text import SourceText
from pallas_ls.workspace.environment import Installation
from pallas_ls.workspace.project_files import ProjectFile
from pallas_ls.workspace.workspace import Report


class Document:
    def __init__(self, item: types.TextDocumentItem) -> None:
        self.uri, self.version = item.uri, item.version
        path = to_fs_path(item.uri)
        self.file = ProjectFile(item.text, Path(os.path.abspath(path)) if path else None)
        # Worked out when first needed, for this version.
        self.report: Report | None = None
        self.names: Names | None = None
        self.jax: Installation | None = None
        self.verdict = Verdict()

    def change(
        self,
        version: int,
        changes: Sequence[types.TextDocumentContentChangeEvent],
        positions: Positions,
    ) -> None:
        before = self.source
        for change in changes:
            text = change.text
            if isinstance(change, types.TextDocumentContentChangePartial):
                span = positions.span(self.source, change.range)
                text = apply_edits(self.file.text, [Edit(span, text)])
            self.file = self.file.edited(text)
        self.version = version
        if self.file.text != before.text:  # What was proved holds for one text only.
            self.verdict = Verdict(after_edit(self.verdict.findings, before, self.source))
        self.forget()

    def forget(self) -> None:
        self.jax = None
        self.report = self.names = None

    @property
    def source(self) -> SourceText:
        return self.file.source
