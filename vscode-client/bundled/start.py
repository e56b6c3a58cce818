"""Runs the pallas-ls in `libs`, which `npm run bundle` fills. Start it with `python -I -S`."""

import os
import sys

if __name__ == "__main__":
    sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "libs"))

    from pallas_ls.cli.main import main

    sys.exit(main())
