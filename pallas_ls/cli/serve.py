"""`pallas-ls serve`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted; stdio is always used")
    # vscode-languageclient may add it; `initialize` says the same.
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    from pallas_ls.server.stdio import serve

    return serve()
