import sys

from tools.mutations.command import main

if __name__ == "__main__":
    sys.exit(main())
