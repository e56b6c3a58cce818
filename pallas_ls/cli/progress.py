"""A progress bar on stderr, for a long run at a terminal."""

import contextlib
import os
import sys
from collections.abc import Iterable
from time import monotonic
from typing import TypeVar

from pallas_ls.cli.console import is_terminal

T = TypeVar("T")

_QUIET_SECONDS, _REDRAW_SECONDS = 1.0, 0.1
_WIDTH = 24
_ERASE = "\r\x1b[K"


def with_progress(verb: str, items: Iterable[T], total: int) -> list[T]:
    """All the items. The bar is gone afterwards, however it ends."""
    if total < 2 or not is_terminal(sys.stderr):
        return list(items)
    done: list[T] = []
    due, is_drawn = monotonic() + _QUIET_SECONDS, False
    try:
        for item in items:
            done.append(item)
            if monotonic() >= due:
                due, is_drawn = monotonic() + _REDRAW_SECONDS, True
                _draw(
                    f"{verb} {len(done)}/{total} [{'=' * (_WIDTH * len(done) // total):{_WIDTH}}]"
                )
    finally:
        if is_drawn:
            _draw("")
    return done


def _draw(text: str) -> None:
    with contextlib.suppress(OSError, ValueError):  # A row that wraps could not be erased.
        text = text[: (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1]
    print(_ERASE + text, end="", file=sys.stderr, flush=True)
