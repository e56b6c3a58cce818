"""The project's Python files, found by import path and read as text."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from pallas_ls.source.files import FileError, read_source
from pallas_ls.source.parsing import parse_module
from pallas_ls.source.syntax import Module
from pallas_ls.source.text import SourceText
from pallas_ls.workspace.file_cache import FileCache

_LIBRARIES = frozenset({"jax", "jaxlib", "numpy", *sys.stdlib_module_names})
_ROOT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_KERNEL_API = re.compile(r"(?:pallas|mosaic)\b(?<!\wpallas)(?<!\wmosaic)(?!-ls)")
_IMPORT = re.compile(
    r"\bfrom[ \t]+(\.*)([\w.]*)[ \t]+import\b[ \t]*(\([^)]*|(?:\\\s+|[^\r\n#;])*)"
    r"|\bimport[ \t]+([\w., \t]+)"
)
# A caller, a package's `__init__`, a wrapper and the module that imports Pallas for it.
_MOST_HOPS = 3


class ProjectFile:
    """One version of a file, parsed only when needed."""

    def __init__(self, text: str, path: Path | None, previous: Module | None = None) -> None:
        self.text, self.path, self._previous = text, path, previous

    @cached_property
    def module(self) -> Module:
        previous, self._previous = self._previous, None
        return parse_module(self.text, self.path, previous)

    @cached_property
    def _unparsed_source(self) -> SourceText:
        return SourceText(self.text)

    @property
    def source(self) -> SourceText:
        return self.module.source if "module" in vars(self) else self._unparsed_source

    def edited(self, text: str) -> "ProjectFile":
        return ProjectFile(text, self.path, self._previous or vars(self).get("module"))

    @cached_property
    def names_kernel_api(self) -> bool:
        return "jax" in self.text and bool(_KERNEL_API.search(self.text))

    @cached_property
    def imports(self) -> list[tuple[str, int]]:
        """The name and level of all that may be an imported module."""
        found = []
        for dots, package, members, modules in _IMPORT.findall(self.text):
            names = re.findall(r"(?:^|[,(])[\s\\]*([\w.]+)", re.sub("#.*", "", members or modules))
            if not modules:
                found.append((package, len(dots)))
            found += [(f"{package}.{name}".lstrip("."), len(dots)) for name in names]
        return found


class ProjectFiles:
    def __init__(self) -> None:
        self._buffers: dict[Path, ProjectFile] = {}
        self._saved = FileCache(_read)
        self._namespaces: dict[Path, ProjectFile] = {}
        self._roots: dict[Path, list[Path]] = {}
        self._found: dict[Path, ProjectFile | None] = {}

    def refresh(self) -> None:
        """Looks at the disk anew. Until the next call, each import has one answer."""
        self._roots.clear()
        self._found.clear()

    def open(self, file: ProjectFile) -> None:
        """Puts this text in the place of what is on disk."""
        if file.path:
            self._buffers[file.path] = file

    def close(self, file: ProjectFile) -> None:
        if file.path:
            self._buffers.pop(file.path, None)

    def import_module(self, importer: Module, name: str, level: int) -> Module | None:
        file = self._find(importer.path, name, level)
        return file.module if file else None

    def reaches_kernel_api(self, file: ProjectFile) -> bool:
        """Errs towards yes, and parses nothing."""
        seen, frontier = {file}, [file]
        for _ in range(_MOST_HOPS):
            if any(each.names_kernel_api for each in frontier):
                return True
            imported = (self._find(f.path, *name) for f in frontier for name in f.imports)
            frontier = [each for each in dict.fromkeys(imported) if each and each not in seen]
            seen.update(frontier)
        return any(each.names_kernel_api for each in frontier)

    def _find(self, importer: Path | None, name: str, level: int) -> ProjectFile | None:
        parts = name.split(".") if name else []
        if importer is None or level > len(importer.parents):
            return None
        if level:
            return self._at(importer.parents[level - 1].joinpath(*parts), folder_only=not parts)
        if not parts or parts[0] in _LIBRARIES:
            return None
        folder = importer.parent
        if folder not in self._roots:
            self._roots[folder] = list(dict.fromkeys(_import_roots(folder)))
        # A package need not have an `__init__`, but one that encloses the file is known by name.
        enclosing = [above.parent for above in importer.parents if above.name == parts[0]]
        namespace = None
        for root in (*self._roots[folder], *enclosing):
            if self._at(root / parts[0]) and (file := self._at(root.joinpath(*parts))):
                if file is not self._namespaces.get(root.joinpath(*parts)):
                    return file
                namespace = namespace or file
        return namespace

    def _at(self, stem: Path, folder_only: bool = False) -> ProjectFile | None:
        file = self._file(stem / "__init__.py")
        if not file and not folder_only:
            file = self._file(stem.with_name(stem.name + ".py"))
        if not file and os.path.isdir(stem):
            return self._namespaces.setdefault(stem, ProjectFile("", stem / "__init__.py"))
        return file

    def _file(self, path: Path) -> ProjectFile | None:
        if path in self._buffers:
            return self._buffers[path]
        if path not in self._found:
            self._found[path] = self._saved.get(path)
        return self._found[path]


def project_root(folder: Path) -> Path:
    """The nearest folder that is marked as a project, or else this one."""
    for candidate in (folder, *folder.parents):
        if any(os.path.exists(candidate / marker) for marker in _ROOT_MARKERS):
            return candidate
    return folder


def _import_roots(folder: Path) -> Iterator[Path]:
    packages = [f for f in (folder, *folder.parents) if os.path.isfile(f / "__init__.py")]
    if folder not in packages:
        yield folder
    yield from (package.parent for package in packages if package.parent not in packages)
    root = project_root(folder)
    yield from (root, root / "src", folder)


def _read(path: Path) -> ProjectFile | None:
    try:
        return ProjectFile(read_source(path).text, path)
    except FileError:
        return None
