"""Sessions of ONNX Runtime that use a build's plug-in."""

import json
from pathlib import Path
from typing import Any

import onnxruntime

NAME = "StaffaExecutionProvider"


class Provider:
    def __init__(self, build: Path) -> None:
        if not self.devices():
            onnxruntime.register_execution_provider_library(NAME, str(Path(build, "lib/libstaffa_ort.so")))

    @staticmethod
    def devices() -> list[Any]:
        return [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]

    def session(
        self,
        model: str | bytes | Path,
        fallback: bool = False,
        config: dict[str, str] | None = None,
        profile: bool = False,
        **provider_options: str,
    ) -> Any:
        """Without `fallback`, it cannot be made unless Staffa takes every node."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        options.enable_profiling = profile
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "0" if fallback else "1")
        for key, value in (config or {}).items():
            options.add_session_config_entry(key, value)
        options.add_provider_for_devices(self.devices(), provider_options)
        return onnxruntime.InferenceSession(model, options, enable_fallback=False)


def operators_run(session: Any) -> list[str]:
    """Those of a profiled session, in order, with "Staffa" for each part of Staffa's."""
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if "provider" in event.get("args", {})]
    return ["Staffa" if node["provider"] == NAME else node["op_name"] for node in nodes]
