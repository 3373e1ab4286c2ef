"""The instructions that the AArch64 build runs for each multiply-accumulate, counted under QEMU.

Usage: python -m bench.neon STAFFA
The AArch64 build is build-aarch64, beside that command's build. STAFFA_AARCH64_SYSROOT has its C library.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench import cpu_blocks
from bench.accuracy_samples import write_samples
from bench.command import Staffa, is_wanted, print_table, run_benchmark
from bench.cpu_cases import CASES

TIERS = ["neon", "neon-dot", "neon-i8mm"]
# The outputs, the inputs of each, and the side of the window.
LAYERS = {"1x1, 128 channels": (128, 128, 1), "1x1, 32 channels": (32, 32, 1), "Depthwise 3x3": (64, 1, 3)}
# Those that QEMU runs in a minute or so.
NETWORKS = ["YuNet", "UltraFace", "PP-OCR classifier", "Face landmark"]


def instructions(staffa: Staffa, model: str, tier: str) -> int:
    """Of one inference on one thread: what a benchmark takes more for one more run."""
    build = staffa.path.parent.parent
    sysroot = os.environ["STAFFA_AARCH64_SYSROOT"]
    qemu: list[str | Path] = ["qemu-aarch64", "-cpu", "max", "-L", sysroot]
    qemu += ["-E", f"STAFFA_CPU_TIER={tier}", "-plugin", build / "lib" / "libcount_instructions.so"]
    command = [
        *qemu,
        build.with_name("build-aarch64") / "bin" / "staffa",
        "bench",
        model,
        "x.npz",
        "--threads",
        "1",
    ]
    fewer, more = (
        int(subprocess.run([*command, "--runs", runs], capture_output=True, check=True).stderr.split()[-1])
        for runs in ("1", "2")
    )
    return more - fewer


def per_mac(staffa: Staffa, model: str, tier: str) -> str:
    return f"{instructions(staffa, model, tier) / staffa('bench', model, 'x.npz', '--runs', 1)['macs']:.3f}"


def save_layers(outputs: int, inputs: int, side: int) -> None:
    """So many in a row that the conversions at both ends count for little."""
    rng = np.random.default_rng(0)
    shape, count = [1, outputs, 16, 16], 2560 // outputs
    weights = np.zeros((outputs, inputs, side, side), np.float32)
    weights[np.arange(outputs), np.arange(outputs) % inputs, side // 2, side // 2] = 1
    weights += 0.01 * rng.standard_normal(weights.shape, np.float32)
    window = {"group": outputs // inputs, "pads": [side // 2] * 4}
    graph = helper.make_graph(
        [helper.make_node("Conv", [f"x{i}", "w"], [f"x{i + 1}"], **window) for i in range(count)],  # type: ignore[arg-type]
        "layers",
        [helper.make_tensor_value_info("x0", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(f"x{count}", TensorProto.FLOAT, shape)],
        [numpy_helper.from_array(weights, "w")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")
    np.savez("x.npz", x0=rng.standard_normal(shape, np.float32))


def row_of(staffa: Staffa, name: str, model: str) -> dict[str, str]:
    """Float32 is the same on every tier."""
    return {"Work": name, "float32": per_mac(staffa, model, TIERS[0])} | {
        f"`{tier}`": per_mac(staffa, "fixed.stf", tier) for tier in TIERS
    }


def main(staffa: Staffa) -> None:
    rows = []
    for name, layer in LAYERS.items():
        save_layers(*layer)
        for bits in (8, 16):
            staffa(
                "quantize", "model.onnx", "--calibration", "x.npz", "--activations", bits, "-o", "fixed.stf"
            )
            rows.append(row_of(staffa, f"{name}, {bits} bits", "model.onnx"))
    for count in (1, 64):
        cpu_blocks.save("model.onnx", count, 1024, 256)
        rows.append(
            {
                "Work": f"4-bit `MatMulNBits`, {count} x 1024",
                "float32": per_mac(staffa, "model.onnx", TIERS[0]),
            }
        )
    for name, case in CASES.items():
        if name in NETWORKS and is_wanted(name):
            sample, *others = case.save()
            np.savez("x.npz", **sample)
            write_samples("calibration", others or [sample])
            staffa("quantize", case.model, "--calibration", "calibration", "-o", "fixed.stf")
            rows.append(row_of(staffa, name, case.model))
    print_table("Instructions per MAC: in float32, and quantised on each tier.", rows)


if __name__ == "__main__":
    run_benchmark(main, __doc__)
