import sys

from triton_smoke.doctor.cli import main

sys.exit(main())
