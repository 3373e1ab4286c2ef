"""Layers that exporters write out are recognised, and near misses are left alone."""

import numpy as np
import pytest
from support.models import Graph, expect_like_oracle, layers, normal

pytestmark = pytest.mark.sweep

SHAPE = (2, 12, 4, 6)


class Term:
    """Writes nodes through Python's operators."""

    def __init__(self, graph, name):
        self.graph, self.name = graph, name

    def op(self, op, *others, **attributes):
        inputs = [
            x.name if isinstance(x, Term) else np.float32(x) if isinstance(x, int | float) else x
            for x in (self, *others)
        ]
        return Term(self.graph, self.graph.node(op, *inputs, **attributes))

    def __add__(self, other):
        return self.op("Add", other)

    def __sub__(self, other):
        return self.op("Sub", other)

    def __mul__(self, other):
        return self.op("Mul", other)

    def __truediv__(self, other):
        return self.op("Div", other)


def layer_norm(x, axes, variance_axes=None):
    centered = x - x.op("ReduceMean", axes=axes)
    return centered / (centered.op("Pow", 2).op("ReduceMean", axes=variance_axes or axes) + 1e-5).op("Sqrt")


def tanh_gate(x, cube):
    return ((x + cube * 0.044715) * 0.7978845608).op("Tanh") + 1


def shuffle(x, split, order, merged):
    return x.op("Reshape", np.array(split)).op("Transpose", perm=order).op("Reshape", np.array(merged))


LINE = np.linspace(0.5, 2, 6, dtype=np.float32)
WRITTEN_OUT = [
    ("Swish", lambda x: x * x.op("Sigmoid")),
    ("Swish", lambda x: (x * 1.702).op("Sigmoid") * x),
    ("HardSwish", lambda x: x * x.op("HardSigmoid", alpha=1 / 6)),
    ("HardSwish", lambda x: x * (x + 3).op("Clip", 0, 6) / 6),
    ("HardSwish", lambda x: (x + np.float32([3])).op("Relu").op("Clip", "", 6) * (1 / 6) * x),
    ("Gelu", lambda x: x * ((x / 2**0.5).op("Erf") + 1) * 0.5),
    ("Gelu", lambda x: (x * 0.5) * ((x * 0.5**0.5).op("Erf") + 1)),
    ("Gelu", lambda x: (x * 0.5) * tanh_gate(x, x.op("Pow", 3))),
    ("Gelu", lambda x: x * (tanh_gate(x, x * x * x) * 0.5)),
    ("LayerNormalization", lambda x: layer_norm(x, [-1]) * LINE + LINE),
    ("LayerNormalization", lambda x: layer_norm(x, [3, 2])),
    ("LayerNormalization", lambda x: layer_norm(x, [1])),
    (
        "RMSNormalization",
        lambda x: x * ((x * x).op("ReduceMean", axes=[-1]) + 1e-6).op("Sqrt").op("Reciprocal") * LINE,
    ),
    ("DepthToSpace", lambda x: shuffle(x, [2, 3, 2, 2, 4, 6], [0, 1, 4, 2, 5, 3], [2, 3, 8, 12])),
    ("DepthToSpace", lambda x: shuffle(x, [2, 2, 2, 3, 4, 6], [0, 3, 4, 1, 5, 2], [2, 3, 8, 12])),
    ("SpaceToDepth", lambda x: shuffle(x, [2, 12, 2, 2, 3, 2], [0, 1, 3, 5, 2, 4], [2, 48, 2, 3])),
    ("ChannelShuffle", lambda x: shuffle(x, [2, 3, 4, 4, 6], [0, 2, 1, 3, 4], SHAPE)),
    ("ChannelShuffle", lambda x: shuffle(x, [2, 2, 6, 24], [0, 2, 1, 3], SHAPE)),
]
NEAR_MISSES = [
    lambda x: x * (x + 1).op("Sigmoid"),
    lambda x: x * x.op("HardSigmoid"),
    lambda x: x * (x + 3).op("Clip", 0, 5) / 6,
    lambda x: x * ((x / 1.41).op("Erf") + 1) * 0.5,
    lambda x: x * ((x / 2**0.5).op("Erf") + 1) * 0.51,
    lambda x: (x * 0.5) * tanh_gate(x, x.op("Pow", 2)),
    lambda x: layer_norm(x, [1, 3]),
    lambda x: layer_norm(x, [3], [2]),
    lambda x: layer_norm(x, [1]) * LINE,
    lambda x: shuffle(x, [2, 9, 32], [0, 2, 1], SHAPE),
]


def run(staffa, write):
    """The operators left of it, between two convolutions."""
    rng = np.random.default_rng(0)
    graph = Graph()
    feeds = graph.feed(x=normal(rng, *SHAPE))
    y = write(Term(graph, "x").op("Conv", normal(rng, 12, 12, 1, 1)))
    y.op("MaxPool", kernel_shape=[1, 1])
    expect_like_oracle(staffa, graph.save(), feeds)
    return [node["op"] for node in layers(staffa, "stored.stf")][1:-1]


@pytest.mark.parametrize(("op", "write"), WRITTEN_OUT)
def test_it_becomes_one_node(staffa, op, write):
    ops = run(staffa, write)
    # Normalisations still need the source's layout.
    assert (ops if "Norm" not in op else [name for name in ops if name != "Transpose"]) == [op]


@pytest.mark.parametrize("write", NEAR_MISSES)
def test_a_near_miss_keeps_its_meaning(staffa, write):
    assert len(set(run(staffa, write)) - {"Transpose"}) > 0


def test_a_tensor_inside_a_pattern_can_still_be_an_output(staffa):
    graph = Graph()
    feeds = graph.feed(x=np.array(0.5, np.float32))
    x = Term(graph, "x")
    gate = (x * np.float32([1])).op("Sigmoid")
    expect_like_oracle(staffa, graph.save(outputs=[gate.name, (x * gate).name]), feeds)
