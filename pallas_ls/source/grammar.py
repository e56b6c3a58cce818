"""The one call to Python's parser."""

import ast
import warnings

BOM = "\ufeff"


def parse_statements(text: str) -> list[ast.stmt] | None:
    """None if the running Python cannot parse the text."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.startswith(BOM):
        text = "\f\f\f" + text[1:]  # As many bytes, and no indent.
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
