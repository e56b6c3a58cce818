"""Where the bundled data is."""

from pathlib import Path


def data_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    bundled = package / "data"
    return bundled if bundled.is_dir() else package.parent / "data"
