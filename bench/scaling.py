"""How load time and memory grow with a model's number of nodes.

Usage: python -m bench.scaling STAFFA
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

CHANNELS = 16
REPEATS = 5


def chain(node_count: int) -> onnx.ModelProto:
    """Blocks of ten nodes, as exporters write them: a layer, SiLU, shape arithmetic and a residual sum."""
    rng = np.random.default_rng(0)
    nodes = []
    constants = [numpy_helper.from_array(np.array([0, 0, -1]), "rows")]
    x = "x"
    for block in range(node_count // 10):
        weights = rng.normal(0, 0.01, (CHANNELS, CHANNELS, 3, 3)).astype(np.float32)
        constants.append(numpy_helper.from_array(weights, f"w{block}"))
        conv, gate, silu, shape, rows, soft, image, relu, total, y = (f"t{block}_{i}" for i in range(10))
        nodes += [
            helper.make_node("Conv", [x, f"w{block}"], [conv], pads=[1] * 4),
            helper.make_node("Sigmoid", [conv], [gate]),
            helper.make_node("Mul", [conv, gate], [silu]),
            helper.make_node("Shape", [silu], [shape]),
            helper.make_node("Reshape", [silu, "rows"], [rows]),
            helper.make_node("Softmax", [rows], [soft]),
            helper.make_node("Reshape", [soft, shape], [image]),
            helper.make_node("Relu", [image], [relu]),
            helper.make_node("Add", [relu, x], [total]),
            helper.make_node("Tanh", [total], [y]),
        ]
        x = y
    ports = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, CHANNELS, 8, 8]) for name in ("x", x)
    ]
    graph = helper.make_graph(nodes, "chain", ports[:1], ports[1:], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def measure(staffa: str, model: Path) -> tuple[float, float]:
    """Milliseconds to open and compile, and the process's peak in MiB."""
    command = ["time", "--format", "%M", staffa, "bench", str(model), "--runs", "1", "--json"]
    runs = [subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(REPEATS)]
    return statistics.median(json.loads(run.stdout)["load_ms"] for run in runs), int(runs[0].stderr) / 1024


def main(staffa: str) -> None:
    print("\n  nodes  ONNX file, MiB  load, ms  peak memory, MiB")
    with tempfile.TemporaryDirectory() as folder:
        for count in (10, 1_000, 10_000, 100_000):
            path = Path(folder, "chain.onnx")
            onnx.save(chain(count), path)
            load_ms, peak = measure(staffa, path)
            print(f"{count:7} {path.stat().st_size / 2**20:15.1f} {load_ms:9.1f} {peak:17.1f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
