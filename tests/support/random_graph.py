"""Seeded graphs in which any operator may read any recent tensor, so that layers meet in new ways."""

import numpy as np

from support.models import Graph, normal, oracle


class RandomGraph:
    """Its tensors have four dimensions. Each step takes a name and a shape, and gives a new name."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.graph = Graph(19)
        self.node = self.graph.node
        shape = [self.among(1, 1, 2), self.among(1, 3, 4, 8, 17, 32), *self.rng.integers(3, 13, 2)]
        self.feeds = self.graph.feed(x=normal(self.rng, *shape))
        self.shapes = {"x": self.feeds["x"].shape}

    def among(self, *items):
        return items[self.rng.integers(len(items))]

    def save(self, steps=12):
        """As model.onnx. Every tensor that nothing reads is an output."""
        rules = [getattr(self, name) for name in sorted(dir(self)) if name.startswith("add_")]
        while len(self.shapes) <= steps:
            source = self.among(*list(self.shapes)[-3:])
            name = self.among(*rules)(source, self.shapes[source])
            if name and np.prod(self.shapes[source]) < 20_000:
                self.shapes[name] = oracle(self.graph.model([name]).SerializeToString(), self.feeds)[
                    name
                ].shape
        read = {name for node in self.graph.nodes for name in node.input}
        return self.graph.save(outputs=[n.output[0] for n in self.graph.nodes if n.output[0] not in read])

    def window(self, shape):
        kernel = [int(self.rng.integers(1, min(size, 3) + 1)) for size in shape[2:]]
        pads = [int(self.rng.integers(size)) for size in kernel * 2]
        return {"kernel_shape": kernel, "pads": pads, "strides": [self.among(1, 1, 2), self.among(1, 1, 2)]}

    def add_conv(self, x, shape):
        window, groups = self.window(shape), self.among(1, 1, shape[1], 2 - shape[1] % 2)
        outputs = self.among(2, 5, 16, 33) if groups == 1 else groups * self.among(1, 1, 2)
        sizes = [outputs, shape[1] // groups, *window["kernel_shape"]]
        weights = normal(self.rng, *sizes, deviation=np.prod(sizes[1:]) ** -0.5)
        return self.node("Conv", x, weights, normal(self.rng, outputs), group=groups, **window)

    add_another_conv = add_conv

    def add_conv_transpose(self, x, shape):
        weights = normal(
            self.rng, shape[1], self.among(1, 6), 2, self.among(2, 3), deviation=shape[1] ** -0.5
        )
        return self.node("ConvTranspose", x, weights, strides=[2, self.among(1, 2)])

    def add_pool(self, x, shape):
        return self.node(self.among("MaxPool", "AveragePool"), x, **self.window(shape))

    def add_activation(self, x, shape):
        if self.among(0, 0, 0, 1):
            return self.node("PRelu", x, normal(self.rng, shape[1], 1, 1, deviation=0.3))
        return self.node(
            self.among("Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSwish", "Abs", "Neg", "Elu"), x
        )

    def add_pair(self, x, shape):
        others = [name for name, own in self.shapes.items() if all(np.equal(own, shape) | np.equal(own, 1))]
        constant = normal(self.rng, *(self.among(1, size) for size in shape))
        pair = [x, self.among(constant, *others)][:: self.among(1, -1)]
        ops = (
            ["Add", "Mul"]
            if all(isinstance(item, str) and item == x for item in pair)
            else ["Add", "Mul", "Sub", "Max"]
        )
        return self.node(self.among(*ops), *pair)

    def add_concat(self, x, shape):
        axis = self.among(1, 1, 2, 3)
        others = [
            name for name, own in self.shapes.items() if not np.delete(np.subtract(own, shape), axis).any()
        ]
        return self.node("Concat", x, self.among(*others), axis=axis)

    def add_transpose(self, x, shape):
        return self.node("Transpose", x, perm=[0, *self.rng.permutation([1, 2, 3]).tolist()])

    def add_reshape(self, x, shape):
        return self.node(
            "Reshape", x, np.int64(self.among([0, 0, -1, 1], [0, -1, 1, 0], [0, shape[3], 0, -1]))
        )

    def add_slice(self, x, shape):
        axis, step = self.among(1, 2, 3), self.among(1, 2, -1)
        return self.node(
            "Slice", x, *np.int64([[self.rng.integers(shape[axis])], [99 * step], [axis], [step]])
        )

    def add_gather(self, x, shape):
        axis = self.among(1, 2, 3)
        return self.node("Gather", x, self.rng.integers(-shape[axis], shape[axis], 4), axis=axis)

    def add_pad(self, x, shape):
        pads = self.rng.integers(0, 3, 8) * [0, 0, 1, 1, 0, 0, 1, 1]
        return self.node("Pad", x, pads, mode=self.among("constant", "edge"))

    def add_resize(self, x, shape):
        scales = np.float32([1, 1, 2, self.among(1, 2, 3)])
        return self.node("Resize", x, "", scales, mode=self.among("nearest", "linear"))

    def add_reduction(self, x, shape):
        return self.node(self.among("ReduceMean", "ReduceMax"), x, np.int64(self.among([2, 3], [1], [3])))

    def add_product(self, x, shape):
        if self.among(0, 1):
            return self.node(
                "MatMul", x, normal(self.rng, shape[3], self.among(1, 7, 34), deviation=shape[3] ** -0.5)
            )
        if shape[2] < 32:
            return self.node("MatMul", self.node("Tanh", x), self.node("Transpose", x, perm=[0, 1, 3, 2]))
        return None

    def add_softmax(self, x, shape):
        return self.node("Softmax", x, axis=self.among(1, 3))

    def add_layer_norm(self, x, shape):
        # With a wide epsilon, a row of equal values does not magnify the rounding.
        return self.node("LayerNormalization", x, *normal(self.rng, 2, shape[3]), epsilon=0.1)
