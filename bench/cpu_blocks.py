"""One MatMulNBits with 4-bit weights, beside ONNX Runtime's."""

from contextlib import ExitStack, closing
from itertools import product

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.command import Staffa, print_table
from bench.turns import Player, WrongResult, decibels, first_output, play_in_turns

BLOCK = 32
# The depth and the outputs: a layer of a 7B language model, and one of a 135M.
SHAPES = [(4096, 4096), (576, 1536)]


def save(path: str, rows: int, depth: int, outputs: int, accuracy_level: int = 0) -> int:
    """Gives the bytes of its weights."""
    rng = np.random.default_rng(0)
    weights = {
        "codes": rng.integers(0, 256, (outputs, depth // BLOCK, BLOCK // 2), np.uint8),
        "scales": rng.uniform(0.005, 0.02, outputs * depth // BLOCK).astype(np.float32),
    }
    sizes = {"K": depth, "N": outputs, "bits": 4, "block_size": BLOCK, "accuracy_level": accuracy_level}
    graph = helper.make_graph(
        [helper.make_node("MatMulNBits", ["x", *weights], ["y"], domain="com.microsoft", **sizes)],  # type: ignore[arg-type]
        "product",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [rows, depth])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [rows, outputs])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    np.savez("x.npz", x=rng.standard_normal((rows, depth), np.float32))
    return sum(array.nbytes for array in weights.values())


def measure(staffa: Staffa) -> None:
    table = []
    for (depth, outputs), rows in product(SHAPES, (1, 64)):
        packed = save("exact.onnx", rows, depth, outputs)
        # At this level ONNX Runtime rounds the input to 8 bits.
        save("rounding.onnx", rows, depth, outputs, accuracy_level=4)
        staffa("convert", "exact.onnx", "-o", "exact.stf")
        due = first_output(staffa, "exact.stf", "reference")
        entries = {
            "Staffa": ("staffa", "exact.stf"),
            "ONNX Runtime": ("onnxruntime", "exact.onnx"),
            "ONNX Runtime, 8-bit input": ("onnxruntime", "rounding.onnx"),
        }
        with ExitStack() as stack:
            players = {
                title: stack.enter_context(closing(Player(*entry, 1))) for title, entry in entries.items()
            }
            quality = {title: decibels(player.results[0], due) for title, player in players.items()}
            if min(quality["Staffa"], quality["ONNX Runtime"]) < 100:
                raise WrongResult(f"Not the reference runtime's result: {quality}")
            times = play_in_turns(players)
        table.append(
            {"Weights": f"{outputs} x {depth}", "Rows": str(rows)}
            | {"Speed": f"{times['ONNX Runtime'] / times['Staffa']:.2f}"}
            | {title: f"{times[title]:.3f} ({quality[title]:.0f} dB)" for title in entries}
            | {"Packed, MiB": f"{packed / 2**20:.1f}"}
            | {
                f"{title}, MiB": f"{players[title].start['peak_mib']:.1f}"
                for title in ("Staffa", "ONNX Runtime")
            }
        )
    print_table("A 4-bit MatMulNBits on one thread, in milliseconds, with its peak memory.", table)
