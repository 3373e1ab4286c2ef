"""Silero VAD as a stream on the DSP, and float32 recurrent layers on the CPU beside ONNX Runtime.

Usage: python -m bench.voice STAFFA
"""

import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from bench.command import Staffa
from bench.turns import decibels, first_output, take_turns
from bench.voice_sound import speech_and_pauses, write_steps

SECONDS = 60
CALIBRATION_SEED = 0
TEST_SEEDS = range(100, 105)
# The operator, its size, and the steps and the batch of one run.
LAYERS = [
    (op, *sizes)
    for op in ("LSTM", "GRU")
    for sizes in [(128, 1, 1), (128, 100, 1), (512, 100, 1), (256, 100, 16)]
]


def float_probabilities(model: Path, steps: list[Path]) -> Any:
    session = onnxruntime.InferenceSession(model)
    state = np.zeros((2, 1, 128), np.float32)
    probabilities = []
    for step in steps:
        probability, state = session.run(None, {**np.load(step), "state": state})
        probabilities.append(probability.item())
    return np.array(probabilities)


def detect_voices(staffa: Staffa) -> dict[str, Any]:
    """Calibrates on one minute, and compares each of five others with ONNX Runtime in float32."""
    if "STAFFA_TEST_DATA" not in os.environ:
        sys.exit("STAFFA_TEST_DATA must name the folder that has models/silero_vad")
    model = Path(os.environ["STAFFA_TEST_DATA"], "models", "silero_vad", "silero_vad_16k_op15.onnx")
    write_steps(Path("calibration"), speech_and_pauses(CALIBRATION_SEED, SECONDS))
    report = staffa(
        "quantize", model, "--state", "stateN=state", "--calibration", "calibration", "-o", "vad.stf"
    )
    got, due = [], []
    for seed in TEST_SEEDS:
        steps = write_steps(Path(f"sound{seed}"), speech_and_pauses(seed, SECONDS))
        staffa("run", "vad.stf", *steps, "--runtime", "dsp", "-o", f"out{seed}")
        got.append([np.load(Path(f"out{seed}", step.name))["output"].item() for step in steps])
        due.append(float_probabilities(model, steps))
    is_speech = np.array(due) > 0.5
    agreement = np.mean((np.array(got) > 0.5) == is_speech, axis=1)
    dsp = staffa("bench", "vad.stf", steps[0], "--runtime", "dsp", "--runs", 3)["dsp"]
    return {
        "calls_per_step": dsp["calls"],
        "copied_bytes_per_step": dsp["copied_bytes"],
        "issue_cycles_per_step": dsp["issue_cycles"],
        "float_stretches": len(report["float_stretches"]),
        "steps": int(is_speech.size),
        "speech_share": float(is_speech.mean()),
        "agreement": float(agreement.mean()),
        "worst_minute_agreement": float(agreement.min()),
        "sqnr_db": decibels(np.array(got), np.array(due)),
    }


def save_layer(op: str, size: int, steps: int, batch: int) -> None:
    """As PyTorch exports it, with as many inputs as units."""
    rng = np.random.default_rng(0)
    width = size * (4 if op == "LSTM" else 3)
    shapes = {"w": (1, width, size), "r": (1, width, size), "b": (1, 2 * width)}
    weights = [
        numpy_helper.from_array(rng.uniform(-(size**-0.5), size**-0.5, shape).astype(np.float32), name)
        for name, shape in shapes.items()
    ]
    settings: dict[str, Any] = {"linear_before_reset": 1} if op == "GRU" else {}
    node = helper.make_node(op, ["x", *shapes], ["y"], hidden_size=size, **settings)
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [steps, batch, size])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [steps, 1, batch, size])
    graph = helper.make_graph([node], op, [x], [y], weights)
    onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), "layer.onnx")
    np.savez("x.npz", x=rng.standard_normal((steps, batch, size), np.float32))


def time_layers(staffa: Staffa) -> dict[str, Any]:
    """Milliseconds on one thread, each through its Python package."""
    rows = {}
    for op, size, steps, batch in LAYERS:
        save_layer(op, size, steps, batch)
        entries = {f"{engine}_ms": (engine, "layer.onnx") for engine in ("staffa", "onnxruntime")}
        times = take_turns(entries, 1, first_output(staffa, "layer.onnx", "reference"), least=80, turns=11)
        rows[f"{op}_size_{size}_steps_{steps}_batch_{batch}"] = times
    return rows


def measure(staffa: Path) -> dict[str, Any]:
    command = Staffa(str(staffa))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return {"silero_vad": detect_voices(command), "float_layers": time_layers(command)}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(json.dumps(measure(Path(sys.argv[1])), indent=2))
