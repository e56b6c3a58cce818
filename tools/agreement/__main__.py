import sys

from tools.agreement.command import main

sys.exit(main())
