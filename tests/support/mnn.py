"""MNN's own converter, quantiser and runtime."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np


def call_tool(name, *arguments):
    # Its commands report each use to a server, so the functions behind them are called.
    subprocess.run(
        [sys.executable, "-c", f"import _tools; _tools.{name}(*{arguments!r})"],
        check=True,
        capture_output=True,
    )


def convert(model, *flags, source="ONNX"):
    Path("model.mnn").unlink(missing_ok=True)
    call_tool(
        "mnnconvert",
        ["mnn", "-f", source, "--modelFile", str(model), "--MNNModel", "model.mnn", *map(str, flags)],
    )
    return "model.mnn"


def quantize(model, settings):
    """From the RGB pictures in the folder that `settings` names."""
    methods = {"format": "RGB", "feature_quantize_method": "KL", "weight_quantize_method": "MAX_ABS"}
    Path("config.json").write_text(json.dumps(methods | settings))
    call_tool("mnnquant", ["mnn", model, "int8.mnn", "config.json"])
    return "int8.mnn"


def input_op(name, index, shape, layout):
    settings = {"dims": shape, "dformat": layout}
    return {"type": "Input", "main_type": "Input", "main": settings, "outputIndexes": [index], "name": name}


def chain(shape, layout, *operators):
    """Each operator is (type, kind of settings, settings, constants...), and reads the one before it."""
    names = ["x"]
    ops = [input_op("x", 0, shape, layout)]

    def add(op):
        names.append(f"t{len(names)}")
        ops.append(op | {"outputIndexes": [len(names) - 1], "name": names[-1]})
        return len(names) - 1

    last = 0
    for kind, settings_kind, settings, *constants in operators:
        inputs = [last]
        for array in map(np.asarray, constants):
            data = (
                {"dataType": "DT_INT32", "int32s": array.ravel().tolist()}
                if array.dtype.kind == "i"
                else {"float32s": array.ravel().tolist()}
            )
            inputs.append(
                add(
                    {
                        "type": "Const",
                        "main_type": "Blob",
                        "main": {"dims": array.shape, "dataFormat": "NHWC", **data},
                    }
                )
            )
        last = add(
            {"type": kind, "inputIndexes": inputs}
            | ({"main_type": settings_kind, "main": settings} if settings_kind else {})
        )
    return save(ops, names, layout)


def network(feeds, layout, layers):
    """A layer is its type, its kind of settings, those, its inputs' numbers, and its count of outputs."""
    names = list(feeds)
    ops = [input_op(name, index, feeds[name].shape, layout) for index, name in enumerate(names)]
    for kind, settings_kind, settings, inputs, count in layers:
        outputs = list(range(len(names), len(names) + count))
        names += [f"t{index}" for index in outputs]
        wiring = {"inputIndexes": inputs, "outputIndexes": outputs, "name": names[outputs[0]]}
        ops.append({"type": kind, "main_type": settings_kind, "main": settings} | wiring)
    return save(ops, names, layout)


def save(ops, names, layout):
    source = "TENSORFLOW" if layout == "NHWC" else "CAFFE"
    Path("model.json").write_text(json.dumps({"oplists": ops, "tensorName": names, "sourceType": source}))
    return convert("model.json", source="JSON")


def _run(path, feeds, outputs, layout):
    """A packed result is given as NCHW."""
    import MNN

    runtime = MNN.nn.create_runtime_manager(({"precision": "high", "backend": 0, "numThread": 1},))
    module = MNN.nn.load_module_from_file(str(path), list(feeds), list(outputs), runtime_manager=runtime)
    arrays = [np.ascontiguousarray(array) for array in feeds.values()]
    inputs = [
        MNN.expr.const(array, list(array.shape), MNN.expr.NHWC if layout == "NHWC" else MNN.expr.NCHW)
        for array in arrays
    ]
    if layout == "NC4HW4":
        inputs = [MNN.expr.convert(given, MNN.expr.NC4HW4) for given in inputs]
    results = [
        MNN.expr.convert(result, MNN.expr.NCHW) if result.data_format == MNN.expr.NC4HW4 else result
        for result in module.forward(inputs)
    ]
    return {name: np.array(result.read()) for name, result in zip(outputs, results, strict=True)}


def run(path, feeds, outputs, layout="NCHW", is_old=False):
    """In a process of its own, since some of MNN's kernels write out of bounds."""
    Path("call.pickle").write_bytes(pickle.dumps((path, feeds, list(outputs), layout)))
    environment = os.environ | ({"PYTHONPATH": os.environ["STAFFA_TEST_OLD_MNN"]} if is_old else {})
    subprocess.check_call([sys.executable, __file__], env=environment, stdout=subprocess.DEVNULL)
    return dict(np.load("results.npz"))


if __name__ == "__main__":
    np.savez("results.npz", **_run(*pickle.loads(Path("call.pickle").read_bytes())))
