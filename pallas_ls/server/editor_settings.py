"""The editor's `pallasLs` section."""

from pathlib import Path

from pallas_ls.settings import SettingsError
from pallas_ls.workspace.options import Options, read_options

SECTION = "pallasLs"
_KEYS = {
    "target": "target",
    "jaxVersion": "jax_version",
    "python": "python",
    "select": "select",
    "ignore": "ignore",
    "records": "records",
}
_READ_ELSEWHERE = ("path", "trace", "inlayHints")


def section_of(settings: object) -> object:
    return settings.get(SECTION) if isinstance(settings, dict) else None


def editor_options(section: object, root: Path | None) -> tuple[Options, list[str]]:
    """The valid settings, and a line on each of the others."""
    options, mistakes = Options(), []
    for key, value in section.items() if isinstance(section, dict) else ():
        if key == "python" and root and isinstance(value, str) and value:
            value = value.replace("${workspaceFolder}", str(root))
            value = str(root / value) if (root / value).exists() else value
        if key == "records" and root and isinstance(value, str) and value[:1] not in ("", "~"):
            value = str(root / value.replace("${workspaceFolder}", str(root)))
        try:
            if key not in _READ_ELSEWHERE:
                options = read_options({key: value}, _KEYS).over(options)
        except SettingsError as error:
            mistakes.append(f"{SECTION}.{key}: {error}")
    return options, mistakes
