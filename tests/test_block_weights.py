"""ONNX Runtime's MatMulNBits, whose weights stay small in a stored model and on the DSP."""

from pathlib import Path

import numpy as np
import pytest
from support.cpu import expect
from support.models import Graph, decibels, expect_like_oracle, oracle


def product(graph, x, depth, columns, bits=4, block=32, zero_points=None, bias=False, **attributes):
    rng = np.random.default_rng(len(graph.nodes))
    blocks = -(-depth // block)
    codes = rng.integers(0, 256, (columns, blocks, block * bits // 8), np.uint8)
    scales = rng.uniform(-1, 1, columns * blocks).astype(np.float32) / 2**bits
    inputs = [x, codes, scales, "", "", rng.standard_normal(columns, np.float32) if bias else ""]
    if zero_points == "packed":
        inputs[3] = rng.integers(0, 256, columns * -(-blocks * bits // 8), np.uint8)
    elif zero_points == "float":
        inputs[3] = rng.uniform(0, 15, columns * blocks).astype(np.float32)
    return graph.node(
        "ms.MatMulNBits", *inputs, K=depth, N=columns, bits=bits, block_size=block, **attributes
    )


def reals(*shape):
    return np.random.default_rng(7).standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"block": 128, "zero_points": "packed", "bias": True},
        {"block": 64, "zero_points": "float"},
        {"bits": 8, "zero_points": "packed"},
        {"bits": 2, "bias": True},
    ],
    ids=str,
)
def test_products_are_float_on_the_cpu_and_have_16_bits_on_the_dsp(staffa, settings):
    graph = Graph()
    feeds = graph.feed(x=reals(2, 3, 328))
    name = product(graph, "x", 328, 70, **settings)
    due = expect_like_oracle(staffa, graph.save(), feeds)[name]
    assert decibels(staffa.output("stored.stf", feeds, "--runtime", "dsp"), due) > 78


@pytest.mark.sweep
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", [None, "packed", "float"])
def test_the_cpu_multiplies_the_blocks_where_they_lie(staffa, bits, zero_points):
    """Few rows and many have a kernel each. The depths end within a vector, and within a block."""
    graph = Graph()
    cases = [
        (1, 32, 7, 32),
        (1, 1120, 101, 32),
        (3, 331, 9, 96),
        (7, 600, 5, 128),
        (19, 555, 203, 32),
        (70, 288, 13, 64),
    ]
    feeds = graph.feed(**{f"x{i}": reals(rows, depth) for i, (rows, depth, _, _) in enumerate(cases)})
    outputs = [
        graph.node(
            "LeakyRelu", product(graph, name, depth, columns, bits, block, zero_points, bias=columns > 8)
        )
        for name, (_, depth, columns, block) in zip(feeds, cases, strict=True)
    ]
    expect(staffa, graph.save(outputs=outputs), feeds, "blocks", len(cases), bits=())


def test_accuracy_level_4_takes_the_faster_kernel(staffa):
    packets = {}
    for level in (0, 4):
        graph = Graph()
        feeds = graph.feed(x=reals(8, 512))
        name = product(graph, "x", 512, 256, accuracy_level=level)
        packets[level] = staffa.json("bench", graph.save(), "--runtime", "dsp", "--runs", 1)["dsp"]["packets"]
        if level == 0:
            due = oracle("model.onnx", feeds)[name]
    assert decibels(staffa.output("model.onnx", feeds, "--runtime", "dsp"), due) > 43
    assert packets[4] < packets[0]


def feed_forward(rows, width=576, inner=1536):
    graph = Graph(23)
    feeds = graph.feed(x=reals(rows, width))
    normal = graph.node("RMSNormalization", "x", reals(width))
    gate, up = (product(graph, normal, width, inner, accuracy_level=4) for _ in range(2))
    gated = graph.node("Mul", graph.node("Mul", gate, graph.node("Sigmoid", gate)), up)
    graph.node("Add", "x", product(graph, gated, inner, width, accuracy_level=4))
    return graph.save(), feeds


@pytest.mark.parametrize("runtimes", ["dsp", "dsp,cpu"])
def test_a_feed_forward_block_is_one_call(staffa, runtimes):
    model, feeds = feed_forward(5, 96, 160)
    report = staffa.json("bench", model, "--runtime", runtimes, "--runs", 1)
    assert {node["runtime"] for node in report["nodes"]} == {"dsp"}
    assert (report["dsp"]["calls"], report["macs"]) == (1, 3 * 5 * 96 * 160)
    # Rounding a block of normal numbers to 8 bits gives 45 dB. The gate squares that noise in, and a product
    # of two has longer tails, which are rounded again: about nine such shares in all.
    assert decibels(staffa.output(model, feeds, "--runtime", runtimes), staffa.output(model, feeds)) > 45 - 10


@pytest.mark.packets
@pytest.mark.parametrize(("rows", "least"), [(64, 100), (1, 70)])
def test_a_feed_forward_block_keeps_its_speed(staffa, rows, least):
    report = staffa.json("bench", feed_forward(rows)[0], "--runtime", "dsp", "--runs", 1)
    assert report["dsp"]["mac_per_packet"] > least


def test_a_stored_model_keeps_the_codes_and_can_still_be_quantised(staffa):
    graph = Graph()
    feeds = graph.feed(x=reals(40, 256))
    product(graph, "x", 256, 256)
    staffa("convert", graph.save(), "-o", "stored.stf")
    assert Path("stored.stf").stat().st_size < 256 * 256 * 5.2 / 8
    (got,) = staffa.same_bytes_everywhere(staffa.quantize("stored.stf", feeds), feeds).values()
    assert decibels(got, staffa.output("stored.stf", feeds)) > 30


def test_weights_of_the_wrong_size_are_named(staffa):
    graph = Graph(x=[1, 64])
    graph.node("ms.MatMulNBits", "x", np.zeros((3, 2, 16), np.uint8), reals(5), K=64, N=3, block_size=32)
    assert "has 5 elements, not 6" in staffa.error("info", graph.save())
