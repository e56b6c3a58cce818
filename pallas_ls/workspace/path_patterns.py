"""Patterns for paths, as `.gitignore` writes them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    negated: bool
    only_folders: bool


class PathPatterns:
    """`lines` are relative to `base`. Those that are no pattern are left out, as git does."""

    def __init__(self, base: Path, lines: Sequence[str]) -> None:
        self.base, self.lines = base, tuple(lines)
        self.invalid: list[str] = []
        self._last_first = list(self._compiled())[::-1] if lines else []

    def verdict(self, path: Path, is_folder: bool) -> bool | None:
        """Whether the last pattern for this very entry takes it in. None if there is none."""
        if not self._last_first:
            return None
        name = "/".join(path.parts[len(self.base.parts) :])
        for regex, negated, only_folders in self._last_first:
            match = regex.search(name) if is_folder or not only_folders else None
            # pathspec's one group marks a match of a folder above the entry.
            if match and not match.lastgroup:
                return not negated
        return None

    def cover(self, path: Path, is_folder: bool) -> bool:
        """Whether they take in the entry, or a folder between it and the base."""
        depth = len(path.parts) - len(self.base.parts)
        return depth > 0 and (
            bool(self.verdict(path, is_folder)) or self.cover(path.parent, is_folder=True)
        )

    def _compiled(self) -> Iterator[_Pattern]:
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern  # Slow to import.

        for line in self.lines:
            only_folders = line.rstrip().endswith("/")
            try:
                pattern = GitIgnoreSpecPattern(line.rstrip()[:-1] if only_folders else line)
            except (ValueError, re.error):
                self.invalid.append(line)
                continue
            if pattern.regex:
                yield _Pattern(pattern.regex, not pattern.include, only_folders)
