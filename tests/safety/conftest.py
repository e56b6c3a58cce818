from tests.cli.conftest import check, run_check  # noqa: F401
