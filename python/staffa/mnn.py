"""Plugs Staffa into the stock `MNN` package, as its backend for the Hexagon DSP."""

import ctypes
import importlib
import os
from pathlib import Path

from staffa import _native
from staffa._errors import error_for

BACKEND = 10
"""MNN_FORWARD_HEXAGON, for the key "backend" of a session's or a runtime manager's config."""

LIBRARY = Path(_native.__file__).parent / "lib" / "libstaffa_mnn.so"

_library = ctypes.CDLL(str(LIBRARY))
_library.staffa_mnn_last_error.restype = ctypes.c_char_p
_library.staffa_mnn_calls.restype = _library.staffa_mnn_dsp_calls.restype = ctypes.c_int64


def register() -> None:
    """Call it before making a session. It may be called more than once."""
    engine = importlib.import_module("_mnncengine")
    if status := _library.staffa_mnn_register(os.fsencode(str(engine.__file__))):
        raise error_for(status, os.fsdecode(_library.staffa_mnn_last_error()))


def calls() -> int:
    """How many pieces Staffa has run for MNN in this process."""
    return int(_library.staffa_mnn_calls())


def dsp_calls() -> int:
    """How many calls to the DSP those pieces took."""
    return int(_library.staffa_mnn_dsp_calls())
