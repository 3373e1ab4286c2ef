"""Runs `staffa quantize` on model.onnx and the folder `samples`."""

import numpy as np

from support.models import decibels, oracle

COMMAND = ["quantize", "model.onnx", "--calibration", "samples", "-o", "model.stf"]


def quantize(staffa, *flags):
    return staffa.json(*COMMAND, *flags)


def accuracy_on(staffa, tests, runtime="cpu", output="y"):
    """Of model.stf, over all of those samples."""
    got = [staffa.outputs("model.stf", feeds, "--runtime", runtime)[output] for feeds in tests]
    return decibels(np.stack(got), np.stack([oracle("model.onnx", feeds)[output] for feeds in tests]))


def encoding_of(staffa, tensor):
    """Its bits, step and zero point; or None for float32."""
    encoding = staffa.json("info", "model.stf", "--outputs", tensor)["outputs"][0].get("encoding")
    return encoding and (encoding["bits"], encoding["scales"][0], encoding["zero_points"][0])


def bits_of(staffa, *tensors):
    return [(encoding_of(staffa, tensor) or [32])[0] for tensor in tensors]


def dense(graph, rng, x, inputs, outputs, **attributes):
    return graph.node(
        "MatMul", x, rng.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32), **attributes
    )
