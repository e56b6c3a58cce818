"""Reduces a pasted traceback or log to the words that JAX printed."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TIME = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
# A log's time stamp, then pytest's `E`.
_MARGIN = re.compile(rf"^(?:\[?{_TIME}\]? ?)?(?:E(?: |$))?")
_EXCEPTION = re.compile(r"(?:Error|Exception|Warning): ")
# pytest and IPython quote the code around a `raise`, with the messages that were not raised.
_QUOTED_CODE = re.compile(r"""[\s>-]*(?:\d+\s+)?(?:raise \w+\(|f?(["']).*\1[,)]?\s*$)""")


def printed_lines(text: str) -> list[str]:
    """The lines that hold words, without colours, margins or quoted messages."""
    text = _COLOUR.sub("", text)
    lines = [_MARGIN.sub("", line) for line in text.splitlines()]
    if _EXCEPTION.search(text) and len(lines) > 1:
        lines = [line for line in lines if not _QUOTED_CODE.match(line)]
    return [" ".join(words) for line in lines if (words := line.split())]


def likely_messages(lines: list[str]) -> list[str]:
    """What follows each exception's class; in text that names none, every line."""
    messages = [line[found.end() :] for line in lines if (found := _EXCEPTION.search(line))]
    return [*dict.fromkeys(messages or lines)]
