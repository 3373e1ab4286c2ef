"""What the CPU does in one kernel: epilogues, chains of layers, joins and slices, in float32 and in codes."""

import numpy as np
import pytest
from support.cpu import conv, expect, methods, on_every_tier
from support.models import Graph, normal

pytestmark = pytest.mark.sweep


def expect_in_both_widths(staffa, model, feeds, method, count=1):
    expect(staffa, model, feeds, method, count, bits=(8, 16))


def ints(*values):
    return np.array(values, np.int64)


@pytest.mark.parametrize("seed", range(8))
def test_a_depthwise_window_slides_over_any_image(staffa, seed):
    rng = np.random.default_rng(seed)
    shapes = {
        f"x{i}": [1 + i % 2, (16, 21, 40)[i % 3], *rng.integers([1, 4], [9, 30]).tolist()] for i in range(5)
    }
    # So many channels cut a row into pieces.
    shapes["x5"] = [1, 200, 5, 37]
    graph = Graph(**shapes)
    outputs = []
    for name, (_, channels, height, _) in shapes.items():
        rows, columns = rng.choice([1, 2, 3, 5]), (3, 5)[seed % 2]
        above = rng.integers(0, rows + 1)
        pads = [
            above,
            rng.integers(columns // 4, columns // 2 + 1),
            max(rows - height - above, seed % 3),
            columns // 2,
        ]
        strides = [1, 1] if seed < 5 else rng.integers(1, 3, 2)
        weights = normal(rng, channels, 1, rows, columns)
        window = {"pads": list(map(int, pads)), "strides": list(map(int, strides))}
        outputs.append(graph.node("Conv", name, weights, normal(rng, channels), group=channels, **window))
    feeds = {name: normal(rng, *shape) for name, shape in shapes.items()}
    expect_in_both_widths(staffa, graph.save(outputs=outputs), feeds, "depthwise", len(shapes))


@pytest.mark.parametrize(("batch", "channels", "height"), [(1, 24, 151), (3, 10, 75)])
def test_a_long_chain_has_pools_and_operands_from_outside(staffa, batch, channels, height):
    rng = np.random.default_rng(channels)
    shape = [batch, channels, height, 131]
    graph = Graph(x=shape)

    def depthwise(x, side, **window):
        return conv(graph, rng, x, channels, 1, side, group=channels, pads=[side // 2] * 4, **window)

    x = graph.node("Add", conv(graph, rng, depthwise("x", 3), channels, channels), "x")
    x = graph.node("PRelu", x, normal(rng, channels, 1, 1))
    x = graph.node("MaxPool", depthwise(x, 5), kernel_shape=[3, 2], pads=[1, 0, 1, 1])
    x = graph.node(
        "Sub", normal(rng, channels, 1, 1), graph.node("HardSwish", conv(graph, rng, x, channels, channels))
    )
    depthwise(x, 3, strides=[2, 2])
    feeds = {"x": normal(rng, *shape)}
    expect_in_both_widths(staffa, graph.save(), feeds, "chain")
    assert set(methods(staffa, "model.onnx", feeds)) == {"chain", "fused"}


@pytest.mark.parametrize("channels", [8, 22, 96])
def test_squeeze_and_excite_joins_the_layer_that_reads_it(staffa, channels):
    rng = np.random.default_rng(channels)
    shape = [2, channels, 13, 17]
    graph = Graph(x=shape)
    x = graph.node("HardSwish", conv(graph, rng, "x", channels, channels))
    factors = graph.node("Sigmoid", conv(graph, rng, graph.node("GlobalAveragePool", x), channels, channels))
    conv(graph, rng, graph.node("Mul", factors, x), 12, channels)
    feeds = {"x": normal(rng, *shape) + normal(rng, 2, channels, 1, 1)}
    expect_in_both_widths(staffa, graph.save(), feeds, "chain")
    assert "elementwise" not in methods(staffa, "model.onnx", feeds)


@pytest.mark.parametrize("widths", [(32, 64, 16), (3, 21, 2)])
@pytest.mark.parametrize("joins_input", [False, True])
def test_layers_write_straight_into_a_concat(staffa, widths, joins_input):
    rng = np.random.default_rng(0)
    shape = [2, 32, 14, 15]
    graph = Graph(x=shape)
    x = conv(graph, rng, "x", 32, 32)
    parts = [
        graph.node("HardSwish", conv(graph, rng, x, widths[0], 32)),
        graph.node("Tanh", conv(graph, rng, x, widths[1], 32, 3, pads=[1] * 4)),
        graph.node("MaxPool", x, kernel_shape=[5, 5], pads=[2] * 4),
        graph.node("Sigmoid", conv(graph, rng, x, 32, 1, 3, group=32, pads=[1] * 4)),
        conv(graph, rng, x, widths[2], 32),
    ]
    parts[2:2] = [x] * joins_input
    conv(graph, rng, graph.node("Concat", *parts, axis=1), 5, sum(widths) + 32 * (2 + joins_input))
    expect_in_both_widths(staffa, graph.save(), {"x": normal(rng, *shape)}, "copy", int(joins_input))


@pytest.mark.parametrize(
    ("other", "kernels"),
    [((), 1), ((7,), 1), ((3, 1, 1, 7), 1), ((3, 50, 9, 1), 1), ((50, 9, 7), 4), ((3, 50, 1, 7), 4)],
)
def test_a_run_of_arithmetic_takes_any_broadcast(staffa, other, kernels):
    rng = np.random.default_rng(0)
    graph = Graph()
    feeds = graph.feed(x=normal(rng, 3, 50, 9, 7), y=normal(rng, *other) + np.float32(4))
    graph.node("Tanh", graph.node("Div", graph.node("Sub", "y", graph.node("Sigmoid", "x")), "y"))
    expect_in_both_widths(staffa, graph.save(), feeds, "elementwise", kernels)


@pytest.mark.parametrize(
    ("first", "second", "copies"),
    [((1, 9, 1, 2), (0, 70, 2, 2), 1), ((3, 64, 2, 3), (2, 19, 2, 2), 1), ((0, 8, 1, 1), (69, 0, 2, -2), 2)],
)
def test_slices_in_a_row_are_one_copy(staffa, first, second, copies):
    graph = Graph()
    feeds = graph.feed(x=normal(np.random.default_rng(0), 3, 9, 70))
    x = graph.node("Slice", "x", *map(ints, first))
    graph.node("Slice", x, *map(ints, second))
    expect(staffa, graph.save(), feeds, "copy", copies, bits=())
    for got, due in on_every_tier(staffa, "model.onnx", feeds):
        np.testing.assert_array_equal(got, due)
