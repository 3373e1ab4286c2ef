"""Well-known classifiers with seeded weights, in torchvision's shapes and with batch norm already folded."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Pair = int | tuple[int, int]


@dataclass(frozen=True)
class Image:
    name: str
    channels: int


class Network:
    def __init__(self, side: int) -> None:
        self.rng = np.random.default_rng(0)
        self.side = side
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.input = Image("image", 3)

    def constant(self, values: Any) -> str:
        self.constants.append(
            numpy_helper.from_array(np.asarray(values, np.float32), f"c{len(self.constants)}")
        )
        return self.constants[-1].name

    def node(self, op: str, channels: int, *inputs: str, **attributes: Any) -> Image:
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return Image(name, channels)

    def layer(self, op: str, x: Image, shape: tuple[int, ...], top: float | None, **attributes: Any) -> Image:
        """`top` limits the ReLU after it; None means that there is none."""
        weights = self.rng.standard_normal(shape, np.float32) * np.sqrt(
            np.float32(1 if top is None else 2) / np.prod(shape[1:], dtype=np.float32)
        )
        y = self.node(
            op,
            shape[0],
            x.name,
            self.constant(weights),
            self.constant(self.rng.normal(0, 0.1, shape[0])),
            **attributes,
        )
        return y if top is None else self.relu(y, top)

    def relu(self, x: Image, top: float = np.inf) -> Image:
        if top == np.inf:
            return self.node("Relu", x.channels, x.name)
        return self.node("Clip", x.channels, x.name, self.constant(0), self.constant(top))

    def conv(
        self,
        x: Image,
        channels: int,
        kernel: Pair = 1,
        stride: int = 1,
        same: bool = True,
        group: int = 1,
        top: float | None = np.inf,
    ) -> Image:
        sides = (kernel, kernel) if isinstance(kernel, int) else kernel
        pads = [side // 2 if same else 0 for side in sides * 2]
        return self.layer(
            "Conv",
            x,
            (channels, x.channels // group, *sides),
            top,
            strides=[stride] * 2,
            pads=pads,
            group=group,
        )

    def dense(self, x: Image, channels: int, top: float | None = None) -> Image:
        return self.layer("Gemm", x, (channels, x.channels), top, transB=1)

    def max_pool(self, x: Image, kernel: int = 3, pad: int = 0) -> Image:
        return self.node(
            "MaxPool", x.channels, x.name, kernel_shape=[kernel] * 2, strides=[2, 2], pads=[pad] * 4
        )

    def add(self, a: Image, b: Image) -> Image:
        return self.node("Add", a.channels, a.name, b.name)

    def concat(self, *parts: Image) -> Image:
        return self.node(
            "Concat", sum(part.channels for part in parts), *(part.name for part in parts), axis=1
        )

    def classify(self, x: Image) -> onnx.ModelProto:
        pooled = self.node("GlobalAveragePool", x.channels, x.name)
        return self.finish(self.dense(self.node("Flatten", x.channels, pooled.name), 1000))

    def finish(self, x: Image) -> onnx.ModelProto:
        image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, self.side, self.side])
        graph = helper.make_graph(
            self.nodes, "network", [image], [onnx.ValueInfoProto(name=x.name)], self.constants
        )
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])


def vgg16() -> onnx.ModelProto:
    net = Network(224)
    x = net.input
    for channels, count in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(count):
            x = net.conv(x, channels, 3)
        x = net.max_pool(x, 2)
    x = net.node("Flatten", 512 * 7 * 7, x.name)
    return net.finish(net.dense(net.dense(net.dense(x, 4096, np.inf), 4096, np.inf), 1000))


def resnet18() -> onnx.ModelProto:
    net = Network(224)
    x = net.max_pool(net.conv(net.input, 64, 7, 2), pad=1)
    for width in (64, 128, 256, 512):
        for block in range(2):
            stride = 2 if block == 0 and width > 64 else 1
            y = net.conv(net.conv(x, width, 3, stride), width, 3, top=None)
            x = net.relu(net.add(y, x if stride == 1 else net.conv(x, width, 1, stride, top=None)))
    return net.classify(x)


def resnet50() -> onnx.ModelProto:
    net = Network(224)
    x = net.max_pool(net.conv(net.input, 64, 7, 2), pad=1)
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(count):
            stride = 2 if block == 0 and width > 64 else 1
            y = net.conv(net.conv(net.conv(x, width), width, 3, stride), 4 * width, top=None)
            x = net.relu(net.add(y, x if block > 0 else net.conv(x, 4 * width, 1, stride, top=None)))
    return net.classify(x)


def mobilenet_v2() -> onnx.ModelProto:
    net = Network(224)
    x = net.conv(net.input, 32, 3, 2, top=6)
    for growth, channels, count, stride in (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ):
        for block in range(count):
            y = net.conv(x, growth * x.channels, top=6) if growth > 1 else x
            y = net.conv(y, y.channels, 3, stride if block == 0 else 1, group=y.channels, top=6)
            y = net.conv(y, channels, top=None)
            x = net.add(x, y) if block > 0 else y
    return net.classify(net.conv(x, 1280, top=6))


def inception_v3() -> onnx.ModelProto:
    net = Network(299)
    wide, tall = (1, 7), (7, 1)

    def chain(x: Image, *layers: tuple[int, Pair]) -> Image:
        for channels, kernel in layers:
            x = net.conv(x, channels, kernel)
        return x

    def pooled(x: Image, channels: int) -> Image:
        return net.conv(
            net.node(
                "AveragePool",
                x.channels,
                x.name,
                kernel_shape=[3, 3],
                strides=[1, 1],
                pads=[1] * 4,
                count_include_pad=1,
            ),
            channels,
        )

    def halved(x: Image, channels: int) -> Image:
        return net.conv(x, channels, 3, 2, same=False)

    def forked(x: Image) -> Image:
        return net.concat(net.conv(x, 384, (1, 3)), net.conv(x, 384, (3, 1)))

    x = net.max_pool(net.conv(net.conv(halved(net.input, 32), 32, 3, same=False), 64, 3))
    x = net.max_pool(net.conv(net.conv(x, 80), 192, 3, same=False))
    for channels in (32, 64, 64):
        x = net.concat(
            net.conv(x, 64),
            chain(x, (48, 1), (64, 5)),
            chain(x, (64, 1), (96, 3), (96, 3)),
            pooled(x, channels),
        )
    x = net.concat(halved(x, 384), halved(chain(x, (64, 1), (96, 3)), 96), net.max_pool(x))
    for c in (128, 160, 160, 192):
        x = net.concat(
            net.conv(x, 192),
            chain(x, (c, 1), (c, wide), (192, tall)),
            chain(x, (c, 1), (c, tall), (c, wide), (c, tall), (192, wide)),
            pooled(x, 192),
        )
    x = net.concat(
        halved(net.conv(x, 192), 320),
        halved(chain(x, (192, 1), (192, wide), (192, tall)), 192),
        net.max_pool(x),
    )
    for _ in range(2):
        x = net.concat(
            net.conv(x, 320), forked(net.conv(x, 384)), forked(chain(x, (448, 1), (384, 3))), pooled(x, 192)
        )
    return net.classify(x)


CLASSIFIERS = {
    "VGG16": vgg16,
    "ResNet-50": resnet50,
    "Inception v3": inception_v3,
    "MobileNetV2": mobilenet_v2,
}
