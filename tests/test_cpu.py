"""The CPU's fused and special kernels, on every tier of this machine. Each test shows that its kernel ran."""

import numpy as np
import pytest
from support.cpu import conv, expect, methods, on_every_tier
from support.models import Graph, normal, single

pytestmark = pytest.mark.sweep


def test_a_tier_that_the_machine_lacks_is_refused_and_the_plain_one_runs(staffa, classifier):
    tiers = staffa.cpu_tiers("model.stf")
    assert len(tiers) > 1
    assert "indirect" in methods(staffa, "model.stf", {"x": classifier})
    staffa.environment["STAFFA_CPU_TIER"] = tiers[-1]
    assert set(methods(staffa, "model.stf", {"x": classifier})) == {"plain"}


@pytest.mark.parametrize("seed", range(4))
def test_a_depthwise_layer_is_chained_to_its_neighbours(staffa, seed):
    rng = np.random.default_rng(seed)
    shape = [1 + seed % 2, 3, 111, 83]
    graph = Graph(x=shape)
    x = graph.node("HardSwish", conv(graph, rng, "x", 61, 3, 1 + seed // 2))
    window = [
        {"pads": [1] * 4},
        {"strides": [2, 2], "pads": [0, 1, 4, 0]},
        {"dilations": [3, 1], "pads": [8, 0, 2, 1]},
        {"strides": [5, 1]},
    ][seed]
    x = graph.node("Relu", conv(graph, rng, x, 61, 1, 3, group=61, **window))
    x = conv(graph, rng, x, 3, 61)
    if seed == 0:
        graph.node("Add", "x", x)
    feeds = {"x": normal(rng, *shape)}
    expect(staffa, graph.save(), feeds, "chain")
    assert "chain" in methods(staffa, "model.stf", feeds)


@pytest.mark.parametrize(
    ("channels", "side", "group", "method"),
    [(32, 1, 1, "indirect"), (21, 1, 3, "indirect"), (70, 3, 1, "winograd 4"), (9, 3, 9, "depthwise")],
)
def test_a_convolution_does_its_activation_and_its_sum(staffa, channels, side, group, method):
    rng = np.random.default_rng(channels)
    graph = Graph(x=[2, channels, 15, 11])

    def layer(x):
        return conv(graph, rng, x, channels, channels // group, side, group=group, pads=[side // 2] * 4)

    # The first waits for a residual that is made later, so its input must outlive other layers.
    early = layer(graph.node("MaxPool", "x", kernel_shape=[1, 1]))
    x = graph.node("Relu", graph.node("Add", early, layer(graph.node("Sigmoid", layer("x")))))
    x = graph.node("Add", x, graph.node("Tanh", layer(x)))
    graph.node("Add", graph.node("Relu", layer(x)), x)
    feeds = {"x": normal(rng, 2, channels, 15, 11)}
    expect(staffa, graph.save(), feeds, method, count=5)
    assert methods(staffa, "model.onnx", feeds).count("fused") == 5


@pytest.mark.parametrize(("side", "method"), [(7, "winograd 2"), (30, "winograd 4")])
def test_winograd_suits_its_tile_to_the_image(staffa, side, method):
    rng = np.random.default_rng(0)
    model = single("Conv", [1, 128, side, side], normal(rng, 130, 128, 3, 3), pads=[1] * 4)
    expect(staffa, model, {"x": normal(rng, 1, 128, side, side)}, method)


def test_integer_winograd_is_exact_at_its_largest_sums(staffa):
    graph = Graph()
    feeds = graph.feed(x=np.full((1, 917, 8, 8), 255, np.uint8))
    weights = np.full((40, 917, 3, 3), 255, np.uint8)
    one, zero = np.float32(1), np.uint8(0)
    graph.node("QLinearConv", "x", one, zero, weights, one, zero, np.float32(2**22), zero, pads=[1] * 4)
    for got, due in on_every_tier(staffa, graph.save(), feeds):
        assert due.max() == round(917 * 9 * 255 * 255 / 2**22)
        np.testing.assert_array_equal(got, due)
    staffa.environment["STAFFA_CPU_TIER"] = staffa.cpu_tiers("model.onnx")[-2]
    assert "winograd 2" in methods(staffa, "model.onnx", feeds)


@pytest.mark.parametrize(("rows", "method"), [(1, "single row"), (7, "indirect")])
def test_a_deep_layer_is_summed_in_blocks(staffa, rows, method):
    rng = np.random.default_rng(0)
    graph = Graph(x=[rows, 9001])
    graph.node("Relu", graph.node("Gemm", "x", normal(rng, 9001, 83), normal(rng, 83)))
    expect(staffa, graph.save(), {"x": normal(rng, rows, 9001)}, method)


@pytest.mark.parametrize("mask", [(), (2, 1, 1, 77), (53, 77), (2, 3, 53, 1)])
@pytest.mark.parametrize("keeps_scores", [False, True])
def test_attention_is_one_kernel_unless_its_scores_are_read(staffa, mask, keeps_scores):
    rng = np.random.default_rng(0)
    graph = Graph()
    feeds = graph.feed(
        q=normal(rng, 2, 3, 53, 20),
        k=normal(rng, 2, 1, 20, 77),
        v=normal(rng, 3, 77, 70),
        mask=normal(rng, *mask),
    )
    scores = graph.node("Sub", "mask", graph.node("Div", graph.node("MatMul", "q", "k"), np.float32(3)))
    y = graph.node("MatMul", graph.node("Softmax", scores), "v")
    model = graph.save(outputs=[y, scores] if keeps_scores else [y])
    expect(staffa, model, feeds, "attention", 0 if keeps_scores else 1, bits=())


def test_the_attention_operator_is_one_kernel(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(23)
    feeds = graph.feed(q=normal(rng, 2, 4, 30, 8), k=normal(rng, 2, 2, 30, 8), v=normal(rng, 2, 2, 30, 5))
    graph.node("Attention", "q", "k", "v", is_causal=1)
    expect(staffa, graph.save(), feeds, "attention", bits=())


EXTREMES = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-30, 88.5, -87.5, 200, -200, 0]


@pytest.mark.parametrize(
    "op",
    ["Exp", "Gelu", "TanhGelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid", "Swish", "Tanh"],
)
def test_an_activation_holds_over_all_of_float32(staffa, op):
    x = np.concatenate([np.linspace(-20, 20, 20001), EXTREMES]).astype(np.float32)
    settings = {"approximate": "tanh"} if op == "TanhGelu" else {}
    model = single(op.replace("TanhG", "G"), x.shape, opset=24, **settings)
    assert methods(staffa, model, {"x": x}) == ["elementwise"]
    for got, due in on_every_tier(staffa, model, {"x": x}):
        # A few roundings of 2^-24 each. GELU's erfc is good to 1.5e-7, and is multiplied by x / 2.
        np.testing.assert_allclose(got, due, rtol=6e-7, atol=3e-7)


def test_quantizing_rounds_ties_to_even_and_saturates(staffa):
    graph = Graph()
    x = np.concatenate([np.arange(-300, 300) / 4, EXTREMES]).astype(np.float32)
    feeds = graph.feed(x=x)
    scale, zero = np.float32(0.5), np.uint8(101)
    x = graph.node("DequantizeLinear", graph.node("QuantizeLinear", "x", scale, zero), scale, zero)
    x = graph.node("Add", x, x)
    graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, 2 * scale, zero), 2 * scale, zero)
    conversions = staffa.json("bench", graph.save())["conversions"]
    assert [node["method"] for node in conversions] == ["elementwise", "fused"]
    for got, due in on_every_tier(staffa, "model.onnx", feeds):
        np.testing.assert_array_equal(got, due)


@pytest.mark.parametrize("length", [3, 17, 768, 300001])
@pytest.mark.parametrize("op", ["Softmax", "LayerNormalization", "RMSNormalization"])
def test_lines_of_any_length_and_far_from_zero(staffa, op, length):
    rng = np.random.default_rng(length)
    x = normal(rng, 3, length) + np.float32([[0], [1e4], [-300]])
    model = single(op, x.shape, *([] if op == "Softmax" else [normal(rng, length)]), opset=23)
    expect(staffa, model, {"x": x}, "lines", bits=())


@pytest.mark.parametrize("seed", range(6))
def test_a_transpose_of_floats_goes_in_blocks(staffa, seed):
    rng = np.random.default_rng(seed)
    x = normal(rng, *rng.permutation([2, 5, 35, 70]))
    order = [[0, 3, 1, 2], [3, 2, 1, 0], [1, 0, 3, 2]][seed % 3]
    expect(staffa, single("Transpose", x.shape, perm=order), {"x": x}, "transpose")
