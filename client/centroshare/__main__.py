import sys

from centroshare.cli import main

sys.exit(main())
