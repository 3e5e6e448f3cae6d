"""`sc-topo`, or `python -m sc_topo.cli`."""

import gc
import sys

from sc_topo.cli import main


def run() -> None:
    """Run the command as a process of its own."""
    # The libraries' objects last to the end, and collecting among them takes almost half a second.
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
