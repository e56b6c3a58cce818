"""Remembers what was read from files, until they change."""

import stat
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")


class FileCache(Generic[T]):
    def __init__(self, read: Callable[[Path], T]) -> None:
        self._read = read
        self._entries: dict[Path, tuple[tuple[int, int, int], T]] = {}

    def get(self, path: Path) -> T | None:
        """None if there is no regular file at the path."""
        try:
            status = path.stat()
        except (OSError, ValueError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        stamp = status.st_mtime_ns, status.st_size, status.st_ino
        if path not in self._entries or self._entries[path][0] != stamp:
            self._entries[path] = stamp, self._read(path)
        return self._entries[path][1]
