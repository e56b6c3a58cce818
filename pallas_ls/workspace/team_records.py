"""The folder that the `records` setting names, kept up to date as its files change."""

from pathlib import Path

from pallas_ls.index.team import Loaded, read_team_file
from pallas_ls.workspace.file_cache import FileCache


class TeamRecords:
    def __init__(self) -> None:
        self._files = FileCache(read_team_file)

    def in_folder(self, folder: Path | None) -> Loaded:
        loaded = Loaded([], [])
        try:
            paths = sorted(folder.iterdir()) if folder else []
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            return Loaded([], [f"cannot read the records folder {folder}: {reason}"])
        for path in filter(_may_hold_records, paths):
            if found := self._files.get(path):
                loaded.records.extend(found.records)
                loaded.problems.extend(found.problems)
        return loaded


def _may_hold_records(path: Path) -> bool:
    """Not a README, a hidden file or an editor's backup."""
    name = path.name.lower()
    return not name.startswith((".", "readme")) and not name.endswith((".md", "~"))
