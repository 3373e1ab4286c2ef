"""One runtime with one model, in a process of its own.

Usage: python -m bench.peers ENGINE MODEL SAMPLE.npz THREADS
For each line of input it runs for a moment, and answers with a line of JSON. The clock and the memory count
start once the engine's library is loaded.
"""

import importlib
import json
import os
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

SECONDS_IN_A_TURN = 0.05
Feeds = dict[str, Any]
Run = Callable[[], list[Any]]  # It gives every output.


def staffa(
    library: Any, model: str, feeds: Feeds, threads: int, runtime: str = "cpu", maps: bool = False
) -> Run:
    session = library.Session(library.convert(model, map_files=maps), runtime, threads=threads)
    return lambda: list(session.run(None, feeds))


def onnx_runtime(library: Any, model: str, feeds: Feeds, threads: int, is_optimised: bool = False) -> Run:
    options = library.SessionOptions()
    if is_optimised:
        options.graph_optimization_level = library.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    session = library.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda: list(session.run(None, feeds))


def openvino(library: Any, model: str, feeds: Feeds, threads: int) -> Run:
    core = library.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in feeds.items()})
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(feeds).values())


def ncnn(library: Any, model: str, feeds: Feeds, threads: int) -> Run:
    network = library.Net()
    network.opt.num_threads = threads
    for narrow in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(network.opt, f"use_{narrow}", False)
    network.load_param(str(Path(model).with_suffix(".ncnn.param")))
    network.load_model(str(Path(model).with_suffix(".ncnn.bin")))
    # It has no axis for the batch.
    inputs = [array[0].astype(np.int32) if array.dtype == np.int64 else array[0] for array in feeds.values()]

    def run() -> list[Any]:
        with network.create_extractor() as extractor:
            for index, array in enumerate(inputs):
                extractor.input(f"in{index}", library.Mat(array))
            return [np.array(extractor.extract(name)[1]) for name in network.output_names()]

    return run


def mnn(library: Any, model: str, feeds: Feeds, threads: int, backend: int = 0) -> Run:
    interpreter = library.Interpreter(str(Path(model).with_suffix(".mnn")))
    session = interpreter.createSession({"numThread": threads, "precision": "high", "backend": backend})
    is_tflite = model.endswith(".tflite")
    layout = library.Tensor_DimensionType_Tensorflow if is_tflite else library.Tensor_DimensionType_Caffe

    def on_host(array: Any) -> Any:
        if array.dtype == np.float32:
            return library.Tensor(array.shape, library.Halide_Type_Float, array, layout)
        return library.Tensor(array.shape, library.Halide_Type_Int, array.astype(np.int32), layout)

    ports = interpreter.getSessionInputAll(session)
    for name, array in feeds.items():
        interpreter.resizeTensor(ports[name], array.shape)
    interpreter.resizeSession(session)
    inputs = [(ports[name], on_host(array)) for name, array in feeds.items()]
    outputs = [
        (port, on_host(np.zeros(port.getShape(), np.float32)))
        for port in interpreter.getSessionOutputAll(session).values()
    ]

    def run() -> list[Any]:
        for port, tensor in inputs:
            port.copyFrom(tensor)
        interpreter.runSession(session)
        for port, tensor in outputs:
            port.copyToHostTensor(tensor)
        return [tensor.getNumpyData() for _, tensor in outputs]

    return run


def staffa_in_mnn(library: Any, model: str, feeds: Feeds, threads: int) -> Run:
    plug_in = importlib.import_module("staffa.mnn")
    plug_in.register()
    run = mnn(library, model, feeds, threads, plug_in.BACKEND)

    def checked() -> list[Any]:
        before = plug_in.calls()
        results = run()
        assert plug_in.calls() == before + 1, "the network is not one piece"
        return results

    return checked


def litert(library: Any, model: str, feeds: Feeds, threads: int) -> Run:
    interpreter = library.Interpreter(model, num_threads=threads)
    interpreter.allocate_tensors()
    inputs = [(port["index"], feeds[port["name"]]) for port in interpreter.get_input_details()]
    outputs = [port["index"] for port in interpreter.get_output_details()]

    def run() -> list[Any]:
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def opencv_on_opencl(library: Any, model: str, feeds: Feeds, threads: int) -> Run:
    # Without this it takes only Intel's GPUs, and leaves any other device for its CPU code.
    os.environ["OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES"] = "1"
    assert library.ocl.useOpenCL()
    network = library.dnn.readNetFromONNX(model)
    network.setPreferableTarget(library.dnn.DNN_TARGET_OPENCL)

    def run() -> list[Any]:
        for name, array in feeds.items():
            network.setInput(array, name)
        return [network.forward()]

    return run


def clblast(library: Any, model: str, feeds: Feeds, threads: int) -> Run:
    from bench.clblast import Layer

    layer = Layer(library, model, feeds)
    return lambda: [layer.run()]


# Each name starts with the modules that it imports.
ENGINES: dict[str, Callable[..., Run]] = {
    "staffa": staffa,
    "staffa:gpu": partial(staffa, runtime="gpu"),
    "staffa:gpu-fp32": partial(staffa, runtime="gpu-fp32"),
    "staffa:mapped": partial(staffa, maps=True),
    "onnxruntime": onnx_runtime,
    "onnxruntime:optimised": partial(onnx_runtime, is_optimised=True),
    "openvino": openvino,
    "ncnn": ncnn,
    "MNN": mnn,
    "MNN+staffa.mnn": staffa_in_mnn,
    "ai_edge_litert.interpreter": litert,
    "cv2:opencl": opencv_on_opencl,
    "pyopencl:clblast": clblast,
}


def mebibytes(field: str) -> float:
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def main(engine: str, model: str, sample: str, threads: int) -> None:
    # Some engines print as they load.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.environ["CI"] = "true"  # OpenVINO then sends no usage statistics.
    # A model that was converted to another layout has a sample of its own.
    own_sample = Path(model).with_suffix(".npz")
    feeds = dict(np.load(own_sample if own_sample.exists() else sample))
    library, *_ = map(importlib.import_module, engine.partition(":")[0].split("+"))
    memory = mebibytes("VmRSS")
    start = time.perf_counter()
    run = ENGINES[engine](library, model, feeds, threads)
    result = run()
    first_ms = 1000 * (time.perf_counter() - start)
    np.savez("first.npz", *result)
    print(
        json.dumps({"first_ms": first_ms, "peak_mib": mebibytes("VmHWM") - memory}), file=answers, flush=True
    )
    for _ in sys.stdin:
        # The first run only refills the caches.
        runs = max(1, round(SECONDS_IN_A_TURN / timeit.timeit(run, number=1)))
        print(json.dumps(timeit.repeat(run, number=1, repeat=runs)), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))
