"""Exit statuses, and lines for a person at a terminal."""

import re
import sys

CLEAN, FINDINGS, BAD_INPUT = 0, 1, 2

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")


def printable(text: str) -> str:
    """One line, in which a file's text or name cannot steer the terminal."""
    return _CONTROL.sub(" ", text)


def complain(message: str) -> None:
    print(f"pallas-ls: {printable(message)}", file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 'es' if noun.endswith('x') else 's'}"
