"""Writes timm's pretrained ResNet-18 as an ONNX file, without PyTorch.

Usage: make_model.py OUT.onnx
"""

import sys
from collections.abc import Mapping

import numpy as np
import numpy.typing as npt
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

Weights = Mapping[str, npt.NDArray[np.float32]]


def resnet18(weights: Weights) -> onnx.ModelProto:
    """Builds the network around weights that have torchvision's names."""
    nodes: list[onnx.NodeProto] = []

    def node(op: str, name: str, inputs: list[str], **attributes: int | list[int]) -> str:
        nodes.append(helper.make_node(op, inputs, [name], name, None, None, None, **attributes))
        return name

    def conv_norm(x: str, conv: str, norm: str, stride: int) -> str:
        pad = weights[f"{conv}.weight"].shape[-1] // 2
        x = node("Conv", conv, [x, f"{conv}.weight"], strides=[stride] * 2, pads=[pad] * 4)
        statistics = [f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
        return node("BatchNormalization", norm, [x, *statistics])

    def block(x: str, name: str, stride: int) -> str:
        y = node("Relu", f"{name}.act1", [conv_norm(x, f"{name}.conv1", f"{name}.bn1", stride)])
        y = conv_norm(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            x = conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return node("Relu", f"{name}.act2", [node("Add", f"{name}.add", [y, x])])

    x = node("Relu", "act1", [conv_norm("image", "conv1", "bn1", 2)])
    x = node("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in (1, 2, 3, 4):
        x = block(x, f"layer{stage}.0", 1 if stage == 1 else 2)
        x = block(x, f"layer{stage}.1", 1)
    x = node("Flatten", "flatten", [node("GlobalAveragePool", "global_pool", [x])])
    node("Gemm", "logits", [x, "fc.weight", "fc.bias"], transB=1)

    used = {name for layer in nodes for name in layer.input}
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1000])],
        [numpy_helper.from_array(weights[name], name) for name in sorted(used & weights.keys())],
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    onnx.save(resnet18(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))), sys.argv[1])
