"""`check --diff`: the fixes as a patch."""

import os
import re
import sys
from pathlib import Path

from pallas_ls.cli.console import Style, painted, printable, shown, wants_colour

_ROW = re.compile(rb"[^\n]*\n|[^\n]+")  # To `patch`, a lone carriage return ends no row.
_NEEDS_QUOTES = re.compile(rb'[\x00-\x1f"\\]')
_STYLES = {"+": Style.GREEN, "-": Style.RED, "@": Style.CYAN}


def patch_of(path: Path, old: bytes, new: bytes) -> bytes:
    """In bytes, so that it applies whatever the file's encoding."""
    from difflib import diff_bytes, unified_diff

    name = Path(shown(path.resolve()))  # A patch cannot follow a link.
    relative = os.fsencode(name.relative_to(name.anchor).as_posix())
    headers = _header(b"a/" + relative), _header(b"b/" + relative)
    rows = diff_bytes(unified_diff, _ROW.findall(old), _ROW.findall(new), *headers)
    return b"".join(
        row if row.endswith(b"\n") else row + b"\n\\ No newline at end of file\n" for row in rows
    )


def print_patch(patch: bytes) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)
        return
    colour = wants_colour()
    for row in patch.splitlines():
        text = row.decode(errors="replace")
        style = Style.BOLD if text.startswith(("--- ", "+++ ")) else _STYLES.get(text[:1])
        print(painted(text, style, colour) if style else printable(text))


def _header(name: bytes) -> bytes:
    if _NEEDS_QUOTES.search(name):
        return b'"%s"' % _NEEDS_QUOTES.sub(lambda match: b"\\%03o" % match[0][0], name)
    return name + b"\t" * (b" " in name)  # Else `patch` ends the name at the space.
