"""Models that keep state: Silero VAD, recurrent layers, Whisper's decoder, and memory over a long stream.

Usage: python -m bench.streams STAFFA [--json]
"""

import json
import os
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import staffa
from onnx import TensorProto, helper

from bench import speech, voice
from bench.command import is_wanted, print_table

STEPS, FIRST_STEPS, CAPACITY, WIDTH = 100_000, 2_000, 100, 64


def resident_kibibytes() -> int:
    """Of this process, and of the emulator, which is its child."""
    children = [
        pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()
    ]
    pages = sum(int(Path("/proc", pid, "statm").read_text().split()[1]) for pid in ["self", *children])
    return pages * os.sysconf("SC_PAGESIZE") // 1024


def mixed_stream() -> bytes:
    """It has a carried state, two caches, and a mask that the host makes from their length."""
    nodes = [
        helper.make_node("Add", ["x", "sum"], ["total"]),
        helper.make_node("Tanh", ["total"], ["sum_out"]),
        helper.make_node(
            "Attention",
            ["x", "sum_out", "x", "mask", "past.key", "past.value"],
            ["y", "present.key", "present.value"],
            q_num_heads=4,
            kv_num_heads=4,
        ),
    ]
    shapes: dict[str, list[Any]] = {"x": [1, 1, WIDTH], "sum": [1, 1, WIDTH]}
    shapes |= {name: [1, 4, "past", WIDTH // 4] for name in ("past.key", "past.value")}
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]
    inputs.append(helper.make_tensor_value_info("mask", TensorProto.BOOL, [1, "total"]))
    outputs = [helper.make_empty_tensor_value_info(name) for name in ["sum_out", *nodes[-1].output]]
    graph = helper.make_graph(nodes, "stream", inputs, outputs)
    return bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]).SerializeToString())


def memory_growth() -> dict[str, Any]:
    """A new stream starts whenever the caches are full."""
    rng = np.random.default_rng(0)
    steps = [
        {"x": rng.standard_normal((1, 1, WIDTH), np.float32), "mask": np.ones((1, length + 1), bool)}
        for length in range(CAPACITY)
    ]
    states = staffa.convert(mixed_stream()).suggest_states()
    model = staffa.quantize(mixed_stream(), steps, states=states, capacity=CAPACITY, progress=False)
    figures: dict[str, Any] = {"steps": STEPS}
    for runtime in ("cpu", "dsp"):
        session, marks = staffa.Session(model, runtime), []
        for count in (FIRST_STEPS, STEPS):
            for step in range(count):
                if step % CAPACITY == 0:
                    session.reset_state()
                session.run(None, steps[step % CAPACITY])
            marks.append(resident_kibibytes())
        figures[runtime] = {"resident_kib": marks[0], "growth_kib": marks[1] - marks[0]}
    return figures


def flattened(figures: Any, name: str = "") -> list[dict[str, str]]:
    if isinstance(figures, dict):
        return [row for key, own in figures.items() for row in flattened(own, f"{name} {key}".strip())]
    return [{"Measure": name, "Figure": f"{figures:.4g}" if isinstance(figures, float) else str(figures)}]


def main(command: Path, as_json: bool) -> None:
    warnings.filterwarnings("ignore", ".*under QEMU")
    parts = {"memory": memory_growth, "voice": lambda: voice.measure(command), "whisper": speech.measure}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        figures = {name: measure() for name, measure in parts.items() if is_wanted(name)}
    if as_json:
        print(json.dumps({"emulated": True} | figures, indent=2))
        return
    for name, own in figures.items():
        print_table(f"{name}, with the DSP emulated", flattened(own))


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--json"]):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), "--json" in sys.argv)
