"""Packet counts repeat exactly, so they guard the kernels' speed without a clock."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.models import Graph, normal, rounded, single

# A layer's operator, input, weights, attributes, and its packets on a v73 with four units.
LAYERS = {
    "first layer": ("Conv", [1, 3, 112, 112], [64, 3, 7, 7], {"strides": [2, 2], "pads": [3] * 4}, 225_305),
    "3x3": ("Conv", [1, 128, 28, 28], [128, 128, 3, 3], {"pads": [1] * 4}, 481_015),
    "pointwise": ("Conv", [1, 96, 28, 28], [144, 96, 1, 1], {}, 71_942),
    "1x7": ("Conv", [1, 160, 17, 17], [160, 160, 1, 7], {"pads": [0, 3, 0, 3]}, 236_852),
    "depthwise": ("Conv", [1, 144, 56, 56], [144, 1, 3, 3], {"pads": [1] * 4, "group": 144}, 140_504),
    "max pool": ("MaxPool", [1, 64, 112, 112], None, {"kernel_shape": [3, 3], "strides": [2, 2]}, 50_900),
    "softmax": ("Softmax", [200, 1000], None, {}, 159_523),
    "attention softmax": ("Softmax", [2, 197, 197], None, {}, 119_507),
    "add": ("Add", [197, 768], [197, 768], {}, 7_781),
    "transpose": ("Transpose", [1, 85, 3549], None, {"perm": [0, 2, 1]}, 49_569),
    "LayerNorm": ("LayerNormalization", [197, 768], [768], {}, 54_642),
    "GELU": ("Gelu", [197, 768], None, {}, 12_991),
}


# The same with 16-bit activations.
WIDE_LAYERS = {
    "3x3": 973_636,
    "pointwise": 164_315,
    "depthwise": 204_654,
    "softmax": 138_293,
    "attention softmax": 69_555,
    "add": 21_017,
    "transpose": 77_312,
    "LayerNorm": 58_980,
    "GELU": 24_579,
}
CASES = [(name, 8, layer[-1]) for name, layer in LAYERS.items()] + [
    (name, 16, packets) for name, packets in WIDE_LAYERS.items()
]


# Issue cycles on the matrix unit, with the copies to tiles and back, by layer and activations' bits.
UNIT_CYCLES = {
    ("first layer", 8): 26_526,
    ("3x3", 8): 29_008,
    ("pointwise", 8): 11_086,
    ("1x7", 8): 20_158,
    ("depthwise", 8): 55_730,
    ("3x3", 16): 58_664,
    ("depthwise", 16): 117_016,
}


@pytest.fixture
def same_compiler(build):
    if b"clang version 22." not in (build / "lib" / "staffa" / "libstaffa_skel_v73.so").read_bytes():
        pytest.skip("the tables count clang 22's code, and another compiler's differs by up to 10%")


def counts_of(staffa, name, bits, runtime):
    op, shape, weights, attributes, _ = LAYERS[name]
    rng = np.random.default_rng(0)
    model = single(op, shape, *([normal(rng, *weights)] if weights else []), opset=20, **attributes)
    model = staffa.quantize(model, {"x": normal(rng, *shape)}, bits=bits)
    return staffa.json("bench", model, "calibration.npz", "--runtime", runtime, "--runs", 1)["dsp"]


@pytest.mark.packets
@pytest.mark.usefixtures("same_compiler")
@pytest.mark.parametrize(("name", "bits"), UNIT_CYCLES)
def test_a_layer_on_the_matrix_unit_loses_less_than_five_percent(staffa, name, bits):
    staffa.environment["STAFFA_DSP_TILES"] = "always"
    dsp = counts_of(staffa, name, bits, "dsp")
    assert dsp["matrix_multiplies"] > 0
    assert dsp["issue_cycles"] < 1.05 * UNIT_CYCLES[name, bits]
    assert dsp["issue_cycles"] > 0.9 * UNIT_CYCLES[name, bits], (
        "it has become faster: lower its count in the table"
    )


@pytest.mark.packets
@pytest.mark.usefixtures("same_compiler")
@pytest.mark.parametrize(("name", "bits", "packets"), CASES)
def test_a_layer_on_hvx_loses_less_than_three_percent(staffa, name, bits, packets):
    dsp = counts_of(staffa, name, bits, "dsp-hvx")
    assert dsp["packets"] < 1.03 * packets
    assert dsp["packets"] > 0.9 * packets, "it has become faster: lower its count in the table"
    assert dsp["busiest_thread_packets"] < 0.3 * dsp["packets"]


@pytest.mark.packets
def test_a_16_bit_swish_and_its_channel_factors_are_one_cheap_command(staffa):
    rng = np.random.default_rng(0)
    shape = [1, 48, 56, 56]
    graph = Graph(21, x=shape)

    def constant(codes, scale):
        return graph.node("DequantizeLinear", codes, np.float32(scale))

    weights = constant(rng.integers(-127, 128, (48, 1, 3, 3), np.int8), 0.01)
    x = graph.node("Conv", rounded(graph, "x", 0.03, np.uint8(128)), weights, group=48, pads=[1] * 4)
    x = rounded(graph, x, 5e-4, np.uint16(30000))
    x = rounded(graph, graph.node("Mul", x, graph.node("Sigmoid", x)), 3e-4, np.uint16(999))
    factors = constant(rng.integers(999, 65535, (1, 48, 1, 1), np.uint16), 1e-3)
    rounded(graph, graph.node("Mul", x, factors), 0.1, np.uint8(9))
    model = graph.save()
    staffa.same_bytes_everywhere(model, {"x": normal(rng, *shape)}, "dsp-hvx")
    nodes = staffa.json("bench", model, "--runtime", "dsp-hvx", "--runs", 1)["nodes"]
    each = {node["op"]: node.get("packets", 0) / np.prod(shape) for node in nodes}
    assert each["Conv"] < 0.45
    assert each["Swish"] < 0.21
    assert each["Mul"] < 0.04, "all that is left of it is the copy to the output"


def join_of_inputs(staffa, widths, rows, bits):
    rng = np.random.default_rng(0)
    feeds = {f"x{index}": normal(rng, rows, width) for index, width in enumerate(widths)}
    graph = Graph(**{name: list(array.shape) for name, array in feeds.items()})
    graph.node("Concat", *feeds, axis=1)
    return staffa.quantize(graph.save(), feeds, bits=bits), feeds


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("widths", [(16, 16), (32, 64, 32), (64, 16, 8, 8, 32, 32), (8, 32, 24), (16, 3)])
def test_a_join_of_narrow_tensors_gives_the_same_bytes(staffa, widths, bits):
    staffa.same_bytes_everywhere(*join_of_inputs(staffa, widths, 1031, bits), "dsp-hvx")


@pytest.mark.packets
def test_a_join_of_narrow_tensors_takes_few_packets_for_each_row(staffa):
    model, _ = join_of_inputs(staffa, (32, 32), 10_000, 8)
    dsp = staffa.json("bench", model, "calibration.npz", "--runtime", "dsp-hvx", "--runs", 1)["dsp"]
    assert dsp["packets"] < 1.03 * 100_311


def test_the_trace_has_an_event_for_each_layer(staffa, classifier):
    report = staffa.json("bench", "model.stf", "--runtime", "dsp-hvx", "--runs", 1, "--trace", "trace.json")
    events = [
        event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    assert {event["name"] for event in events} == {"x", "conv", "pool", "flat", "scores"}
    assert sum(event["args"]["macs"] for event in events) == report["macs"]
    ends = [event["ts"] + event["dur"] for event in events]
    assert [event["ts"] for event in events[1:]] == pytest.approx(ends[:-1])
    (conv,) = (node for node in report["nodes"] if node["op"] == "Conv")
    assert conv["bytes"] == 3 * 48 + 5 * 27 + 5 * 48
    assert conv["mac_per_packet"] == pytest.approx(conv["macs"] / conv["packets"])


def test_a_profile_changes_no_result_and_a_wrong_one_lists_the_rest(staffa, classifier):
    np.testing.assert_array_equal(
        staffa.output("model.stf", "x.npy", "--runtime", "dsp", "--profile", "burst"),
        staffa.output("model.stf", "x.npy"),
    )
    message = staffa.error("run", "model.stf", "x.npy", "--profile", "fast", status=2)
    assert "there is no performance profile 'fast'; the choices are burst, high_performance" in message
