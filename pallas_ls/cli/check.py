"""`pallas-ls check`."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from pallas_ls.cli import compiling
from pallas_ls.cli.console import BAD_INPUT, CLEAN, FINDINGS, complain, counted
from pallas_ls.cli.discovery import python_files, shown
from pallas_ls.cli.formats import FORMATS, Found
from pallas_ls.rules.finding import Severity
from pallas_ls.settings import SettingsError
from pallas_ls.source.files import FileError, SourceFile, read_source
from pallas_ls.source.text import Span
from pallas_ls.workspace.fixing import fixes_in, settle
from pallas_ls.workspace.memory import collect_garbage_rarely
from pallas_ls.workspace.options import read_options
from pallas_ls.workspace.project_files import ProjectFile
from pallas_ls.workspace.workspace import Report, Workspace

_SETTINGS = ("target", "jax_version", "python", "select", "ignore")
_FLAGS = {name: name for name in (*_SETTINGS, *compiling.SETTINGS)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="files and folders (default: .)")
    add("--target", action="append", metavar="T", help="a chip or family: tpu-v6e, H100, tpu, ...")
    add("--jax-version", metavar="V", help="the JAX to check against (default: the installed one)")
    add("--python", metavar="PATH", help="the interpreter or environment that holds your JAX")
    add("--select", action="append", metavar="CODES", help="report only these rules")
    add("--ignore", action="append", metavar="CODES", help="do not report these rules")
    add("--fix", action="store_true", help="apply the fixes that keep the program's meaning")
    add("--unsafe-fixes", action="store_true", help="with --fix, also those that change numbers")
    add("--format", choices=FORMATS, default="full", help="the output format (default: full)")
    compiling.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    try:
        flags = read_options({name: getattr(args, name) for name in _FLAGS}, _FLAGS)
    except SettingsError as error:
        complain(str(error))
        return BAD_INPUT
    collect_garbage_rarely()
    workspace = Workspace(flags)
    compiler = compiling.Compiler(workspace, args.paths) if args.compile else None
    checker = _Checker(workspace, compiler, args.fix, args.unsafe_fixes)
    try:
        for path in python_files(args.paths or [Path()], checker.refuse_folder):
            checker.check(path)
    finally:
        if compiler:
            compiler.close()
    sys.stdout.write(FORMATS[args.format](checker.results))
    if compiler:
        print(compiler.account(), end="", file=sys.stdout if args.format == "full" else sys.stderr)
    if args.format == "full" and (checker.checked or not checker.refusals):
        print(checker.summary())
    if checker.refusals or (compiler and compiler.is_unusable):
        return BAD_INPUT
    serious = any(found.finding.severity != Severity.HINT for found in checker.results)
    return FINDINGS if serious else CLEAN


class _Checker:
    def __init__(
        self, workspace: Workspace, compiler: compiling.Compiler | None, fix: bool, unsafe: bool
    ) -> None:
        self._workspace, self._compiler, self._fix, self._unsafe = workspace, compiler, fix, unsafe
        self._fixed = 0
        self.checked = 0
        self.results: list[Found] = []
        self.refusals: set[str] = set()

    def check(self, path: Path) -> None:
        try:
            if path.suffix == ".ipynb":
                raise FileError("notebooks are not supported")
            saved = read_source(path)
        except FileError as error:
            self._refuse(f"{shown(path)}: {error}")
            return
        report = self._report(ProjectFile(saved.text, path))
        for message, span in report.problems:
            self._refuse(f"{_row_of(report, span)}: {message}" if span else message)
        if report.problems:
            return  # Its findings would be for targets that the user did not mean.
        self.checked += 1
        if report.settings is None:
            return
        if broken := report.file.module.broken:
            python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
            skipped = f"skipped {counted(len(broken), 'statement')} that {python} cannot parse"
            unfixed = self._fix and fixes_in(report, self._unsafe)
            complain(f"{_row_of(report, broken[0])}: {skipped}{'; not fixed' if unfixed else ''}")
        elif self._fix:
            report = self._apply_fixes(saved, report)
        source = report.file.module.source
        self.results += [Found(shown(path), source, finding) for finding in report.findings]

    def refuse_folder(self, error: OSError) -> None:
        self._refuse(f"{error.filename}: {error.strerror}")

    def summary(self) -> str:
        findings = [found.finding for found in self.results]
        counts = Counter(finding.severity for finding in findings)
        found = ", ".join(counted(counts[kind], kind) for kind in Severity if counts[kind])
        sentences = [f"Checked {counted(self.checked, 'file')}: {found or 'nothing found'}."]
        if self._fixed:
            sentences.append(f"Applied {counted(self._fixed, 'fix')}.")
        if fixes := [finding.fix for finding in findings if finding.fix]:
            flags = "--fix" if all(fix.safe for fix in fixes) else "--fix --unsafe-fixes"
            sentences.append(f"{len(fixes)} can be fixed with `{flags}`.")
        return " ".join(sentences)

    def _report(self, file: ProjectFile) -> Report:
        self._workspace.files.open(file)
        try:
            report = self._workspace.check(file)
            # The rules' fixes come first: they cost no compiler.
            is_settled = not (self._fix and fixes_in(report, self._unsafe))
            return self._compiler.check(report) if self._compiler and is_settled else report
        finally:
            self._workspace.files.close(file)

    def _apply_fixes(self, saved: SourceFile, report: Report) -> Report:
        fixed = settle(report, self._report, self._unsafe)
        if fixed.fixes:
            try:
                saved.replace_text(fixed.report.file.text)
            except FileError as error:
                self._refuse(f"{shown(saved.path)}: {error}")
                return report
            self._workspace.files.refresh()
            self._fixed += fixed.fixes
        return fixed.report

    def _refuse(self, message: str) -> None:
        if message not in self.refusals:
            self.refusals.add(message)
            complain(message)


def _row_of(report: Report, span: Span) -> str:
    module = report.file.module
    return f"{shown(module.path or Path())}:{module.source.position(span.start)[0] + 1}"
