import sys

from triton_smoke.cli import main

sys.exit(main())
