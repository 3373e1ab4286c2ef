"""Layers on planar tensors give the bytes of the plain kernels, on images of several segments and bands."""

import numpy as np
import pytest
from support.matrix_unit import Network
from support.models import normal

pytestmark = pytest.mark.sweep


@pytest.fixture(autouse=True)
def on_planes(staffa):
    staffa.environment["STAFFA_DSP_PLANES"] = "always"


def nodes_of(staffa, model, runtime="dsp-hvx"):
    return staffa.json("info", model, "--runtime", runtime)["nodes"]


def expect_on_planes(staffa, net, bits, ops):
    """From the first convolution to the last, and `ops` are among them."""
    model = staffa.quantize(net.save(), net.feeds, bits=bits)
    staffa.same_bytes_everywhere(model, net.feeds, "dsp-hvx")
    nodes = nodes_of(staffa, model)
    places = [place for place, node in enumerate(nodes) if node["op"] == "Conv"]
    between = nodes[places[0] : places[-1] + 1]
    assert {node["method"] for node in between} == {"hvx-planes"}
    assert set(ops) <= {node["op"] for node in between}


def window(net, x, outputs, inputs, kernel, **attributes):
    return net.node(
        "Conv", x, normal(net.rng, outputs, inputs, *kernel), normal(net.rng, outputs), **attributes
    )


# Each takes a tensor of 10 channels, and gives a tensor and its number of channels.
def depthwise(net, x):
    x = window(net, x, 10, 1, (3, 3), group=10, pads=[1] * 4)
    x = window(net, x, 10, 1, (5, 5), group=10, pads=[2] * 4, strides=[2, 1])
    x = window(net, x, 10, 1, (3, 4), group=10, pads=[0, 3, 2, 0], dilations=[1, 2])
    return window(net, x, 10, 1, (3, 3), group=10, pads=[0, 0, 1, 1], strides=[2, 2]), 10


def dense_windows(net, x):
    x = window(net, x, 7, 10, (3, 3), pads=[2] * 4, dilations=[2, 2])
    x = window(net, x, 3, 7, (2, 5))
    x = window(net, x, 5, 3, (5, 3), pads=[2, 1, 2, 1], strides=[3, 2])
    return window(net, x, 6, 5, (1, 1), strides=[2, 2]), 6


def squeeze_and_excite(net, x):
    gate = net.node("Sigmoid", net.conv(net.node("GlobalAveragePool", x), 10, 10))
    return net.node("Mul", x, gate), 10


def activations(net, x):
    y = net.node("PRelu", x, normal(net.rng, 10, 1, 1))
    y = net.node("Mul", net.node("HardSwish", y), normal(net.rng, 1, 10, 1, 1))
    return net.node("Add", net.node("Tanh", y), x), 10


def max_pools(net, x):
    x = net.node("MaxPool", x, kernel_shape=[5, 5], pads=[2] * 4)
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 0, 1, 1])
    return net.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1), 10


def shuffle_unit(net, x):
    kept, changed = (net.slice(x, 1, start, start + 5) for start in (0, 5))
    x = net.node("Concat", kept, net.conv(net.conv(changed, 9, 5), 5, 9), axis=1)
    shape = net.feeds["x"].shape[2:]
    x = net.node("Transpose", net.node("Reshape", x, np.array([1, 2, 5, *shape])), perm=[0, 2, 1, 3, 4])
    return net.node("Reshape", x, np.array([1, 10, *shape])), 10


def crops_and_repeats(net, x):
    x = net.slice(net.slice(net.slice(x, 1, 2, 9), 2, 1, 1000, 3), 3, 3, -1, 2)
    x = net.node(
        "Resize",
        x,
        "",
        np.array([1, 1, 2, 2], np.float32),
        mode="nearest",
        nearest_mode="floor",
        coordinate_transformation_mode="asymmetric",
    )
    return net.node("Concat", net.conv(x, 7, 7), x, axis=2), 7


CHAINS = {
    depthwise: [],
    dense_windows: [],
    squeeze_and_excite: ["GlobalAveragePool", "Mul"],
    activations: ["PRelu", "HardSwish", "Add"],
    max_pools: ["MaxPool"],
    shuffle_unit: ["Slice", "Concat", "ChannelShuffle"],
    crops_and_repeats: ["Slice", "Resize", "Concat"],
}


# The wider image has rows of several segments, and the smaller VTCM cuts it into many bands.
@pytest.mark.parametrize(
    ("bits", "size", "units", "vtcm"), [(8, (23, 301), 3, 48), (16, (37, 141), 4, 8192), (8, (14, 27), 5, 0)]
)
@pytest.mark.parametrize("chain", CHAINS, ids=lambda chain: chain.__name__)
def test_a_chain_stays_on_planes(staffa, chain, bits, size, units, vtcm):
    staffa.environment |= {"STAFFA_EMULATOR_HVX_UNITS": str(units), "STAFFA_EMULATOR_VTCM_KIB": str(vtcm)}
    net = Network(1, 3, *size)
    x, channels = chain(net, net.conv("x", 10, 3, 3))
    net.conv(x, 3, channels)
    expect_on_planes(staffa, net, bits, CHAINS[chain])


def inverted_residual(channels, side):
    net = Network(1, channels, side, side)
    x = net.node("Relu", net.conv("x", 6 * channels, channels))
    x = net.node("Relu", net.conv(x, 6 * channels, 1, 3, group=6 * channels))
    net.conv(x, channels, 6 * channels)
    return net


@pytest.mark.parametrize(("channels", "side", "method"), [(16, 56, "hvx-planes"), (128, 7, "hvx")])
def test_planes_are_chosen_for_few_channels_on_many_pixels(staffa, channels, side, method):
    del staffa.environment["STAFFA_DSP_PLANES"]
    net = inverted_residual(channels, side)
    nodes = nodes_of(staffa, staffa.quantize(net.save(), net.feeds, bits=8))
    assert {node["method"] for node in nodes if node["op"] == "Conv"} == {method}


def test_a_wrong_setting_lists_the_right_ones(staffa, classifier):
    staffa.environment["STAFFA_DSP_PLANES"] = "often"
    message = staffa.error("run", "model.stf", "x.npy", "--runtime", "dsp", status=2)
    assert "there is no STAFFA_DSP_PLANES setting 'often'; the choices are cheapest, always, never" in message
