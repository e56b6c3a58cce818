"""The newest JAX that one lock file or list of requirements allows."""

import re
from pathlib import Path

from pallas_ls.index.api_versions import releases
from pallas_ls.settings import Version, parse_version
from pallas_ls.workspace.packages import RELEASE

_LOCKED = re.compile(rf'^name = "jax"\s+version = "({RELEASE})', re.M)
# `jax[tpu]>=0.8,<0.11`, on a row of its own or in quotes.
_REQUIRED = re.compile(
    r"""(?:^|["'])[ \t]*jax(?:\[[^\]\n]*\])?[ \t]*\(?((?:[<>!]|[=~]=)[^\n;"']*)""", re.M | re.I
)
# `jax = "^0.9"` or `jax = { version = "^0.9" }`, but not the list of an extra that is named `jax`.
_FOR_POETRY = re.compile(
    r"""^[ \t]*jax[ \t]*=[ \t]*(?:(?:\[\s*)?\{[^}\n]*?\bversion[ \t]*=[ \t]*)?["']([^\n"']*)""",
    re.M | re.I,
)
_BOUND = re.compile(rf"(==|~=|<=|<|^[~^]?)[ \t]*({RELEASE})(\.\*)?")


def read_pin(path: Path) -> Version | None:
    """None if the file sets no upper bound."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError):
        return None
    if path.suffix == ".lock":
        return max(map(parse_version, _LOCKED.findall(text)), default=None)
    text = re.sub(r"#.*", "", text)
    bounds = map(_BOUND.search, [*_REQUIRED.findall(text), *_FOR_POETRY.findall(text)])
    return next(filter(None, (_newest_within(*each.groups("")) for each in bounds if each)), None)


def _newest_within(operator: str, number: str, wildcard: str) -> Version | None:
    major, minor, patch = allowed = parse_version(number)
    if operator == "<":
        if not (patch or minor):
            return None
        ceiling, allowed = allowed, (major, minor, patch - 1) if patch else (major, minor - 1, 0)
    elif operator == "~=" and number.count(".") == 1:
        ceiling = major + 1, 0, 0
    elif operator in ("~=", "~", "^") or wildcard:
        ceiling = major, minor + 1, 0
    else:
        return allowed
    # A bound may lie outside the releases that are known.
    return max([allowed, *(release for release in releases() if release < ceiling)])
