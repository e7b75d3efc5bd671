"""The ``grapeshot`` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs the command line on ``sys.argv``, and returns its exit status."""
    # The command has its own way with Ctrl-C, which Python must not repeat when it ends.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["grapeshot", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
