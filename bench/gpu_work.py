"""What the kernels for a GPU do in one run of each network. Nothing is timed, so any OpenCL device serves.

Usage: python -m bench.gpu_work STAFFA
STAFFA_BENCH_ONLY, when set, names the networks to count, with commas between. They are then listed by layer.
"""

import os
import shutil
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx

from bench import cpu_models, networks
from bench.command import Staffa, is_wanted, print_table, run_benchmark

OUTSIDE = {
    "Super-resolution": ("super_resolution", "input=1,1,224,224"),
    "YOLOX-nano": ("yolox_nano", "images=1,3,416,416"),
    "UltraFace": ("ultraface", "input=1,3,240,320"),
    "ShuffleNet V2, 8 bits": ("shufflenet_v2_int8", "input=1,3,224,224"),
}


def seeded(make: Callable[[], onnx.ModelProto]) -> list[str]:
    onnx.save(make(), "model.onnx")
    return ["model.onnx"]


def quantized(staffa: Staffa, make: Callable[[], onnx.ModelProto]) -> list[str]:
    np.save("x.npy", cpu_models.image(224))
    staffa("quantize", *seeded(make), "--calibration", "x.npy", "--activations", 8, "-o", "model.stf")
    return ["model.stf"]


def outside(folder: str, shape: str) -> list[str]:
    assert cpu_models.DATA is not None
    (path,) = (cpu_models.DATA / "models" / folder).glob("*.onnx")
    return [shutil.copy(path, "model.onnx"), "--input-shape", shape]


def cells(work: dict[str, Any]) -> dict[str, str]:
    return {
        "Launches": str(work["launches"]),
        "Work-items": f"{work['work_items']:,}",
        "Read, MB": f"{work['bytes_read'] / 1e6:,.1f}",
        "Written, MB": f"{work['bytes_written'] / 1e6:,.1f}",
    }


def main(staffa: Staffa) -> None:
    # Each writes a model, and gives the arguments that open it.
    cases = {name: partial(seeded, make) for name, make in networks.CLASSIFIERS.items()}
    cases["MobileNetV2, 8 bits"] = partial(quantized, staffa, networks.mobilenet_v2)
    if cpu_models.DATA is not None:
        cases |= {name: partial(outside, *place) for name, place in OUTSIDE.items()}
    rows = []
    for name, save in cases.items():
        if not is_wanted(name):
            continue
        report = staffa("info", *save(), "--runtime", "gpu", STAFFA_GPU_KERNELS="images")
        memory = {"Memory, MB": f"{report['session_bytes'] / 1e6:,.1f}"}
        rows.append({"Network": name} | cells(report["gpu"]) | memory)
        if "STAFFA_BENCH_ONLY" in os.environ:
            layers = [node for node in report["nodes"] if "gpu" in node]
            print_table(
                f"The layers of {name}.",
                [{"Layer": node["name"], "Method": node["method"]} | cells(node["gpu"]) for node in layers],
            )
    print_table("The work of one run on gpu, with the kernels for a GPU.", rows)


if __name__ == "__main__":
    run_benchmark(main, __doc__)
