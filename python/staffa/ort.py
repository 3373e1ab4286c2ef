"""Plugs Staffa into the stock `onnxruntime` package, of version 1.24 or later."""

from pathlib import Path
from typing import Any

import onnxruntime

from staffa import _native

PROVIDER = "StaffaExecutionProvider"
LIBRARY = Path(_native.__file__).parent / "lib" / "libstaffa_ort.so"


def register() -> list[Any]:
    """Gives the provider's devices. It may be called more than once."""
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 24):
        raise RuntimeError(
            f"Staffa's provider needs ONNX Runtime 1.24 or later, not {onnxruntime.__version__}"
        )
    if not LIBRARY.exists():
        raise RuntimeError("this package was built without ONNX Runtime's headers, so it has no provider")
    if not _devices():
        onnxruntime.register_execution_provider_library(PROVIDER, str(LIBRARY))
    return _devices()


def session_options(**provider_options: str | int) -> Any:
    """New `onnxruntime.SessionOptions` that prefer Staffa, such as `session_options(runtime="DSP")`."""
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(register(), {key: str(value) for key, value in provider_options.items()})
    return options


def _devices() -> list[Any]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
