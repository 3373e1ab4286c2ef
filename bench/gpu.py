"""The OpenCL backend beside CLBlast and OpenCV, on the same GPU. Every time includes the transfers.

A CPU's OpenCL runs other kernels than a GPU, so there the peers are left out.
The counts of bench.gpu_work come first.

Usage: python -m bench.gpu STAFFA
STAFFA_BENCH_ONLY, when set, names the cases to run, with commas between.
"""

import importlib
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench import cpu_models, gpu_work
from bench.clblast import first_device
from bench.command import Staffa, is_wanted, print_table, run_benchmark
from bench.cpu_models import Feeds
from bench.turns import WrongResult, decibels, first_output, take_turns

RUNTIMES = ("gpu-fp32", "gpu")
CLBLAST = ("CLBlast", "pyopencl:clblast")
OPENCV = ("OpenCV", "cv2:opencl")


def layer(op: str, x: tuple[int, ...], weights: tuple[int, ...], **attributes: Any) -> Feeds:
    rng = np.random.default_rng(0)
    graph = helper.make_graph(
        [helper.make_node(op, ["x", "w"], ["y"], **attributes)],
        op,
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(rng.standard_normal(weights, np.float32) / 32, "w")],
    )
    onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")
    return {"x": rng.standard_normal(x, np.float32)}


def product(rows: int, depth: int, columns: int) -> Feeds:
    return layer("MatMul", (rows, depth), (depth, columns))


def convolution(side: int, inputs: int, outputs: int, kernel: int, stride: int = 1) -> Feeds:
    weights = (outputs, inputs, kernel, kernel)
    return layer("Conv", (1, inputs, side, side), weights, pads=[kernel // 2] * 4, strides=[stride] * 2)


LAYERS: dict[str, Callable[[], Feeds]] = {
    "GEMM 256x256x256": partial(product, 256, 256, 256),
    "GEMM 1024x1024x1024": partial(product, 1024, 1024, 1024),
    "GEMM 197x768x3072": partial(product, 197, 768, 3072),
    "7x7 by 2: 3 to 64 on 224x224": partial(convolution, 224, 3, 64, 7, 2),
    "3x3: 64 to 64 on 56x56": partial(convolution, 56, 64, 64, 3),
    "3x3: 256 to 256 on 14x14": partial(convolution, 14, 256, 256, 3),
    "1x1: 512 to 128 on 28x28": partial(convolution, 28, 512, 128, 1),
}


def measure(staffa: Staffa, name: str, feeds: Feeds, peer: tuple[str, str] | None) -> dict[str, str]:
    np.savez("x.npz", **feeds)
    # The peers need the output's type and shape.
    onnx.shape_inference.infer_shapes_path("model.onnx")
    due = first_output(staffa, "model.onnx", "reference")
    entries = {runtime: (f"staffa:{runtime}", "model.onnx") for runtime in RUNTIMES}
    play = partial(take_turns, threads=1, due=due, least=35, turns=5)
    row = {"Case": name}
    times = {}
    if peer is not None:
        title, engine = peer
        try:
            times = play(entries | {title: (engine, "model.onnx")})
            row["Peer's time over gpu-fp32's"] = f"{times[title] / times['gpu-fp32']:.1f}"
        except WrongResult:
            row[title] = "wrong result"
    row |= {key: f"{ms:.1f}" for key, ms in (times or play(entries)).items()}
    for runtime in RUNTIMES:
        row[f"{runtime}, dB"] = f"{decibels(first_output(staffa, 'model.onnx', runtime), due):.0f}"
    return row


def main(staffa: Staffa) -> None:
    gpu_work.main(staffa)
    opencl = importlib.import_module("pyopencl")
    device = first_device(opencl)
    is_gpu = device.type & opencl.device_type.GPU
    os.environ["OPENCV_OPENCL_DEVICE"] = f"{device.platform.name}:{'GPU' if is_gpu else 'CPU'}:0"
    # The work-group sizes in the user's cache may have been tuned on a busy machine.
    os.environ["STAFFA_CACHE"] = "cache"
    print(f"The device is {device.name}, under {device.platform.version}.")
    if not is_gpu:
        print("It is a CPU's OpenCL, so these times say nothing of a GPU's.")
    for title, cases, peer in (("Layers", LAYERS, CLBLAST), ("Networks", cpu_models.CLASSIFIERS, OPENCV)):
        rows = [
            measure(staffa, name, save(), peer if is_gpu else None)
            for name, save in cases.items()
            if is_wanted(name)
        ]
        print_table(f"{title}, in milliseconds.", rows)


if __name__ == "__main__":
    run_benchmark(main, __doc__)
