"""The `staffa` command and the `snpe-*` and `qairt-*` tools, which are native programs inside the package."""

import os
import signal
import sys
from pathlib import Path

from staffa import _native


def main() -> None:
    _execute("staffa")


def snpe_tool() -> None:
    _execute("staffa-snpe")


def _execute(program: str) -> None:
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(_native.__file__).parent / "bin" / program, sys.argv)
