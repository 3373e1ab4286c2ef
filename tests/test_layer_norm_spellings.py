"""Layer and RMS normalisation become one layer however an exporter wrote them, and look-alikes do not."""

import numpy as np
import pytest
from support.models import Graph, expect_like_oracle, layers, normal

pytestmark = pytest.mark.sweep

WIDTH = 6
SHAPE = (2, WIDTH, WIDTH)  # With two equal axes, a statistic also broadcasts along the wrong one.
GAMMA = np.linspace(0.5, 2, WIDTH, dtype=np.float32)
BETA = np.linspace(-1, 1, WIDTH, dtype=np.float32)
EPSILON = 1e-2  # Large enough for its place to show in the result.


class Writer:
    """`n.Add(a, b)` writes that node. Python's numbers become float32, and its lists int64."""

    def __init__(self, graph):
        self.graph = graph

    def __getattr__(self, op):
        def operand(x):
            return np.float32(x) if isinstance(x, int | float) else np.array(x) if isinstance(x, list) else x

        return lambda *inputs, **attributes: self.graph.node(op, *map(operand, inputs), **attributes)


MEANS = {
    "ReduceMean": lambda n, x: n.ReduceMean(x, axes=[-1]),
    "positive axis": lambda n, x: n.ReduceMean(x, axes=[2]),
    "global pool": lambda n, x: n.GlobalAveragePool(x),
    "sum divided": lambda n, x: n.Div(n.ReduceSum(x, [-1]), WIDTH),
    "sum multiplied": lambda n, x: n.Mul(1 / WIDTH, n.ReduceSum(x, [2])),
    "Unsqueeze": lambda n, x: n.Unsqueeze(n.ReduceMean(x, axes=[-1], keepdims=0), [-1]),
    "Unsqueeze from the start": lambda n, x: n.Unsqueeze(n.ReduceMean(x, axes=[-1], keepdims=0), [2]),
    "Reshape": lambda n, x: n.Div(n.Reshape(n.ReduceSum(x, [2], keepdims=0), [2, -1, 1]), WIDTH),
    "Expand": lambda n, x: n.Expand(n.ReduceMean(x, axes=[-1]), list(SHAPE)),
}
INVERSE_ROOTS = {
    "Reciprocal": lambda n, v: n.Reciprocal(n.Sqrt(v)),
    "one over": lambda n, v: n.Div(1, n.Sqrt(v)),
    "root of the inverse": lambda n, v: n.Sqrt(n.Reciprocal(v)),
    "Pow -0.5": lambda n, v: n.Pow(v, -0.5),
    "Pow 0.5": lambda n, v: n.Pow(n.Pow(v, 0.5), -1),
}
MEAN, INVERSE_ROOT = MEANS["ReduceMean"], INVERSE_ROOTS["Reciprocal"]


def parts(n, x, mean_of=MEAN, inverse_root=INVERSE_ROOT):
    """The mean, the centred input and the inverse of the deviation."""
    mean = mean_of(n, x)
    centred = n.Sub(x, mean)
    return mean, centred, inverse_root(n, n.Add(EPSILON, mean_of(n, n.Mul(centred, centred))))


def plain(n, x, *spelling):
    _, centred, inverse = parts(n, x, *spelling)
    return n.Add(BETA, n.Mul(GAMMA, n.Mul(inverse, centred)))


def keras(n, x, *spelling, finish=lambda n, scaled, shift: n.Add(scaled, n.Sub(BETA, shift))):
    mean, _, inverse = parts(n, x, *spelling)
    scale = n.Mul(inverse, GAMMA)
    return finish(n, n.Mul(x, scale), n.Mul(mean, scale))


def keras_without_weights(n, x):
    mean, _, inverse = parts(n, x)
    return n.Add(n.Mul(x, inverse), n.Mul(n.Neg(mean), inverse))


def flax(n, x, floor=lambda n, v: n.Max(0, v), square=lambda n, x: n.Mul(x, x)):
    """Its statistics drop their axis, and its weights have the input's rank."""
    mean, squares = (n.Div(n.ReduceSum(part, [2], keepdims=0), WIDTH) for part in (x, n.Mul(x, x)))
    variance = floor(n, n.Sub(squares, square(n, mean)))
    mean, variance = (n.Reshape(part, [2, WIDTH, 1]) for part in (mean, variance))
    scale = n.Mul(INVERSE_ROOT(n, n.Add(variance, EPSILON)), GAMMA.reshape(1, 1, -1))
    return n.Add(n.Mul(n.Sub(x, mean), scale), BETA.reshape(1, 1, -1))


def divided(n, x, numerator=lambda n, x, mean: n.Sub(x, mean), root=lambda n, v: n.Sqrt(n.Add(v, EPSILON))):
    mean = MEAN(n, x)
    return n.Div(numerator(n, x, mean), root(n, MEAN(n, n.Pow(n.Sub(mean, x), 2))))


def rms(n, x, mean_of=MEAN, inverse_root=INVERSE_ROOT):
    return n.Mul(n.Mul(x, GAMMA), inverse_root(n, n.Add(mean_of(n, n.Pow(x, 2)), EPSILON)))


def operators(staffa, write, shape=SHAPE):
    """What is left of it, once its results have matched ONNX Runtime's."""
    graph = Graph(x=list(shape))
    write(Writer(graph), "x")
    expect_like_oracle(staffa, graph.save(), {"x": 1 + normal(np.random.default_rng(0), *SHAPE)})
    nodes = layers(staffa, "stored.stf", "--runtime", "cpu", "--input-shape", f"x=2,{WIDTH},{WIDTH}")
    return [node["op"] for node in nodes]


@pytest.mark.parametrize("write", [plain, keras, rms])
@pytest.mark.parametrize("mean", MEANS)
def test_every_way_to_write_a_mean(staffa, write, mean):
    due = "RMSNormalization" if write is rms else "LayerNormalization"
    assert operators(staffa, lambda n, x: write(n, x, MEANS[mean])) == [due]


@pytest.mark.parametrize("write", [plain, keras, rms])
@pytest.mark.parametrize("root", INVERSE_ROOTS)
def test_every_way_to_write_the_root(staffa, write, root):
    due = "RMSNormalization" if write is rms else "LayerNormalization"
    assert operators(staffa, lambda n, x: write(n, x, MEAN, INVERSE_ROOTS[root])) == [due]


@pytest.mark.parametrize(
    "write",
    [
        lambda n, x: keras(n, x, finish=lambda n, scaled, shift: n.Add(n.Sub(BETA, shift), scaled)),
        lambda n, x: keras(n, x, finish=lambda n, scaled, shift: n.Sub(n.Add(scaled, BETA), shift)),
        lambda n, x: keras(n, x, finish=lambda n, scaled, shift: n.Add(n.Sub(scaled, shift), BETA)),
        keras_without_weights,
        flax,
        lambda n, x: flax(n, x, floor=lambda n, v: n.Max(v, 0)),
        lambda n, x: flax(n, x, floor=lambda n, v: n.Relu(v)),
        lambda n, x: flax(n, x, floor=lambda n, v: v, square=lambda n, x: n.Pow(x, 2)),
        divided,
        lambda n, x: divided(n, x, root=lambda n, v: n.Pow(n.Add(v, EPSILON), 0.5)),
        lambda n, x: divided(n, x, numerator=lambda n, x, mean: n.Mul(GAMMA, n.Sub(x, mean))),
    ],
)
def test_every_order(staffa, write):
    assert operators(staffa, write) == ["LayerNormalization"]


@pytest.mark.parametrize(
    ("write", "due"),
    [
        (lambda n, x: n.Relu(keras(n, x)), ["LayerNormalization", "Clip"]),
        (lambda n, x: keras(n, n.Mul(x, x)), ["Mul", "LayerNormalization"]),
        (lambda n, x: rms(n, n.Mul(x, 3)), ["Mul", "RMSNormalization"]),
        (lambda n, x: flax(n, keras(n, x)), ["LayerNormalization"] * 2),
        (lambda n, x: rms(n, rms(n, x)), ["RMSNormalization"] * 2),
        (lambda n, x: n.Add(keras(n, x), x), ["LayerNormalization", "Add"]),
    ],
)
def test_its_neighbours_stay(staffa, write, due):
    assert operators(staffa, write) == due


def test_with_open_sizes_a_sum_is_a_mean_only_where_its_length_is_certain(staffa):
    def write(n, x):
        return plain(n, x, MEANS["sum divided"])

    assert operators(staffa, write, ["batch", "tokens", WIDTH]) == ["LayerNormalization"]
    open_sizes = ["batch", "tokens", "width"]
    assert "ReduceSum" in operators(staffa, write, open_sizes)
    after_weights = operators(staffa, lambda n, x: write(n, n.MatMul(x, np.diag(GAMMA))), open_sizes)
    assert after_weights == ["MatMul", "LayerNormalization"]


def keras_with_two_scales(n, x):
    mean, _, inverse = parts(n, x)
    return n.Sub(n.Mul(x, n.Mul(inverse, GAMMA)), n.Mul(mean, n.Mul(inverse, BETA)))


LOOK_ALIKES = {
    "unbiased": lambda n, x: plain(n, x, lambda n, x: n.Div(n.ReduceSum(x, [-1]), WIDTH - 1)),
    "bare sum": lambda n, x: rms(n, x, lambda n, x: n.ReduceSum(x, [-1])),
    "length over sum": lambda n, x: rms(n, x, lambda n, x: n.Div(WIDTH, n.ReduceSum(x, [-1]))),
    "wrong Unsqueeze": lambda n, x: plain(
        n, x, lambda n, x: n.Unsqueeze(n.ReduceMean(x, axes=[-1], keepdims=0), [1])
    ),
    "wrong Reshape": lambda n, x: plain(n, x, lambda n, x: n.Reshape(MEAN(n, x), [2, 1, WIDTH])),
    "axis not restored": lambda n, x: rms(n, x, lambda n, x: n.ReduceMean(x, axes=[0, 1], keepdims=0)),
    "local pool": lambda n, x: rms(n, x, lambda n, x: n.AveragePool(x, kernel_shape=[3], pads=[1, 1])),
    "no root": lambda n, x: plain(n, x, MEAN, lambda n, v: n.Reciprocal(v)),
    "times the deviation": lambda n, x: plain(n, x, MEAN, lambda n, v: n.Sqrt(v)),
    "two over": lambda n, x: keras(n, x, MEAN, lambda n, v: n.Div(2, n.Sqrt(v))),
    "epsilon outside": lambda n, x: divided(n, x, root=lambda n, v: n.Add(n.Sqrt(v), EPSILON)),
    "not centred": lambda n, x: divided(n, x, numerator=lambda n, x, mean: x),
    "negated": lambda n, x: divided(n, x, numerator=lambda n, x, mean: n.Sub(mean, x)),
    "mean added": lambda n, x: keras(n, x, finish=lambda n, scaled, shift: n.Add(scaled, shift)),
    "terms swapped": lambda n, x: keras(n, x, finish=lambda n, scaled, shift: n.Sub(shift, scaled)),
    "two scales": keras_with_two_scales,
    "floor of one": lambda n, x: flax(n, x, floor=lambda n, v: n.Max(v, 1)),
    "ceiling": lambda n, x: flax(n, x, floor=lambda n, v: n.Clip(v, 0, 1)),
    "mean not squared": lambda n, x: flax(n, x, square=lambda n, x: x),
}


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_a_look_alike_is_left_alone(staffa, name):
    assert not [op for op in operators(staffa, LOOK_ALIKES[name]) if "Normalization" in op]
