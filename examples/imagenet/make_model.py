"""Writes one of timm's pretrained classifiers as an ONNX file, without PyTorch.

Usage: make_model.py resnet18|inception_v3|vgg16 OUT.onnx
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


class Network:
    """Nodes around weights that have timm's names. Its input is "image", and its output "logits"."""

    def __init__(self, weights: Weights, epsilon: float = 1e-5) -> None:
        self.weights = weights
        self.epsilon = epsilon
        self.nodes: list[onnx.NodeProto] = []

    def node(self, op: str, name: str, inputs: list[str], **attributes: float | list[int]) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, None, None, None, **attributes))
        return name

    def parameters(self, layer: str) -> list[str]:
        names = [f"{layer}.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
        return [name for name in names if name in self.weights]

    def conv(self, x: str, name: str, stride: int = 1, padded: bool = True) -> str:
        pads = [side // 2 if padded else 0 for side in self.weights[f"{name}.weight"].shape[2:] * 2]
        return self.node("Conv", name, [x, *self.parameters(name)], strides=[stride] * 2, pads=pads)

    def norm(self, x: str, name: str) -> str:
        return self.node("BatchNormalization", name, [x, *self.parameters(name)], epsilon=self.epsilon)

    def max_pool(self, x: str, name: str, side: int = 3, pad: int = 0) -> str:
        return self.node("MaxPool", name, [x], kernel_shape=[side] * 2, strides=[2, 2], pads=[pad] * 4)

    def finish(self, x: str, classifier: str, side: int) -> onnx.ModelProto:
        x = self.node("Flatten", "flatten", [self.node("GlobalAveragePool", "global_pool", [x])])
        self.node("Gemm", "logits", [x, *self.parameters(classifier)], transB=1)
        used = {name for layer in self.nodes for name in layer.input}
        graph = helper.make_graph(
            self.nodes,
            "classifier",
            [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, side, side])],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1000])],
            [
                numpy_helper.from_array(self.weights[name], name)
                for name in sorted(used & self.weights.keys())
            ],
        )
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])


def resnet18(weights: Weights) -> onnx.ModelProto:
    net = Network(weights)

    def block(x: str, name: str, stride: int) -> str:
        y = net.node("Relu", f"{name}.act1", [net.norm(net.conv(x, f"{name}.conv1", stride), f"{name}.bn1")])
        y = net.norm(net.conv(y, f"{name}.conv2"), f"{name}.bn2")
        if stride > 1:
            x = net.norm(net.conv(x, f"{name}.downsample.0", stride), f"{name}.downsample.1")
        return net.node("Relu", f"{name}.act2", [net.node("Add", f"{name}.add", [y, x])])

    x = net.node("Relu", "act1", [net.norm(net.conv("image", "conv1", 2), "bn1")])
    x = net.max_pool(x, "maxpool", pad=1)
    for stage in (1, 2, 3, 4):
        x = block(x, f"layer{stage}.0", 1 if stage == 1 else 2)
        x = block(x, f"layer{stage}.1", 1)
    return net.finish(x, "fc", 224)


def vgg16(weights: Weights) -> onnx.ModelProto:
    net = Network(weights)
    x = "image"
    for stage in ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)):
        for index in stage:
            x = net.node("Relu", f"features.{index + 1}", [net.conv(x, f"features.{index}")])
        x = net.max_pool(x, f"features.{stage[-1] + 2}", 2)
    for name in ("pre_logits.fc1", "pre_logits.fc2"):
        x = net.node("Relu", f"{name}.act", [net.conv(x, name, padded=False)])
    return net.finish(x, "head.fc", 224)


def inception_v3(weights: Weights) -> onnx.ModelProto:
    net = Network(weights, epsilon=1e-3)

    def unit(x: str, name: str, stride: int = 1, padded: bool = True) -> str:
        x = net.conv(x, f"{name}.conv", stride, padded and stride == 1)
        return net.node("Relu", f"{name}.act", [net.norm(x, f"{name}.bn")])

    def branch(x: str, name: str, stride: int) -> list[str]:
        """One unit, or a numbered chain of them, which may end in a fork. The last has the stride."""
        units = sorted(key.removesuffix(".conv.weight") for key in weights if key.endswith(".conv.weight"))
        units = [found for found in units if found == name or found.startswith(f"{name}_")]
        ends = units[-2:] if units[-1].endswith("b") else units[-1:]
        for inner in units[: -len(ends)]:
            x = unit(x, inner)
        return [unit(x, end, stride) for end in ends]

    def mixed(x: str, block: str, branches: list[str], stride: int = 1) -> str:
        name = f"Mixed_{block}"
        parts = [part for kind in branches for part in branch(x, f"{name}.branch{kind}", stride)]
        if stride > 1:
            return net.node("Concat", name, [*parts, net.max_pool(x, f"{name}.pool")], axis=1)
        x = net.node(
            "AveragePool", f"{name}.pool", [x], kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1
        )
        return net.node("Concat", name, [*parts, unit(x, f"{name}.branch_pool")], axis=1)

    x = unit(unit(unit("image", "Conv2d_1a_3x3", 2), "Conv2d_2a_3x3", padded=False), "Conv2d_2b_3x3")
    x = unit(unit(net.max_pool(x, "Pool1"), "Conv2d_3b_1x1"), "Conv2d_4a_3x3", padded=False)
    x = net.max_pool(x, "Pool2")
    for block in ("5b", "5c", "5d"):
        x = mixed(x, block, ["1x1", "5x5", "3x3dbl"])
    x = mixed(x, "6a", ["3x3", "3x3dbl"], 2)
    for block in ("6b", "6c", "6d", "6e"):
        x = mixed(x, block, ["1x1", "7x7", "7x7dbl"])
    x = mixed(x, "7a", ["3x3", "7x7x3"], 2)
    for block in ("7b", "7c"):
        x = mixed(x, block, ["1x1", "3x3", "3x3dbl"])
    return net.finish(x, "fc", 299)


MODELS = {
    "resnet18": (resnet18, "timm/resnet18.a1_in1k"),
    "inception_v3": (inception_v3, "timm/inception_v3.tv_in1k"),
    "vgg16": (vgg16, "timm/vgg16.tv_in1k"),
}

if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in MODELS:
        sys.exit(__doc__)
    build, repository = MODELS[sys.argv[1]]
    onnx.save(build(load_file(hf_hub_download(repository, "model.safetensors"))), sys.argv[2])
