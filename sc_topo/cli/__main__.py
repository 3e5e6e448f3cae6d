"""`python -m sc_topo.cli`."""

import sys

from sc_topo.cli import main

sys.exit(main())
