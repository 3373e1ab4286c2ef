"""ONNX's own tests of single operators."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
OPERATORS = {
    *("Add", "AveragePool", "BatchNormalization", "Clip", "Concat", "Constant", "Conv", "Dropout", "Flatten"),
    *("Gemm", "GlobalAveragePool", "GlobalMaxPool", "Identity", "MatMul", "MaxPool", "Relu", "Reshape"),
    *("Softmax", "Transpose"),
}
# Parts of a test's name, and what its refusal must say.
REFUSED = {
    "pool_3d": "windows of 3 dimensions",
    "with_argmax": "is not supported, only the first",
    "_mask": "is not supported, only the first",
    "training_mode": "is not supported, only the first",
    "training_dropout": "training mode",
    "test_reshape": "its shape must be a constant",
    "identity_opt": "tensor",
    "identity_sequence": "tensor",
}


def cases():
    for path in sorted(FOLDER.glob("*/model.onnx")):
        if {node.op_type for node in onnx.load(path).graph.node} <= OPERATORS:
            yield pytest.param(path, id=path.parent.name)


def arrays(path, kind, ports):
    files = (path.parent / "test_data_set_0" / f"{kind}_{index}.pb" for index in range(len(ports)))
    return {
        port.name: numpy_helper.to_array(onnx.load_tensor(file))
        for port, file in zip(ports, files, strict=True)
    }


@pytest.mark.parametrize("path", list(cases()))
def test_node(staffa, path):
    reason = next((text for part, text in REFUSED.items() if part in path.parent.name), None)
    if reason:
        assert reason in staffa.error("convert", path, "-o", "model.stf")
        return
    graph = onnx.load(path).graph
    for runtime in ("reference", "cpu"):
        got = staffa.outputs(path, arrays(path, "input", graph.input), "--runtime", runtime)
        for name, due in arrays(path, "output", graph.output).items():
            # The tolerances are those of ONNX's test runner.
            np.testing.assert_allclose(got[name], due, rtol=1e-3, atol=1e-7, strict=True)
