"""The `staffa` command, which is a native program inside the package."""

import os
import signal
import sys
from pathlib import Path

from staffa import _native


def main() -> None:
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(_native.__file__).parent / "bin" / "staffa", ["staffa", *sys.argv[1:]])
