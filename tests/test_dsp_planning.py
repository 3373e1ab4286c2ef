"""Fusion, free joins and bands of large images on the DSP: each is used, and changes no result."""

import numpy as np
import pytest
from support.models import Graph, decibels, normal, oracle

pytestmark = pytest.mark.sweep


def conv(graph, rng, x, outputs, inputs, side=1, **attributes):
    weights = normal(rng, outputs, inputs, side, side, deviation=inputs**-0.5 / side)
    return graph.node("Conv", x, weights, normal(rng, outputs, deviation=0.2), **attributes)


def packets_by_layer(staffa, model, feeds):
    np.savez("feeds.npz", **feeds)
    report = staffa.json("bench", model, "feeds.npz", "--runtime", "dsp-hvx", "--runs", 1)
    packets = {}
    for node in report["nodes"]:
        packets[node["name"]] = packets.get(node["name"], 0) + (node.get("packets") or 0)
    return packets


def expect_like_cpu(staffa, model, feeds):
    due = staffa.outputs(model, feeds)
    for runtime in ("dsp", "dsp-hvx"):
        for name, array in staffa.outputs(model, feeds, "--runtime", runtime).items():
            np.testing.assert_array_equal(array, due[name], strict=True, err_msg=f"{name} on {runtime}")


@pytest.mark.parametrize("channels", [5, 32, 70])
@pytest.mark.parametrize("depthwise", [False, True])
def test_a_convolution_does_its_activation_and_residual_sum(staffa, channels, depthwise):
    rng = np.random.default_rng(channels)
    graph = Graph(x=[2, 3, 11, 13])
    x = conv(graph, rng, "x", channels, 3)
    for name, order in (("first", 1), ("second", -1)):
        inputs, groups = (1, channels) if depthwise else (channels, 1)
        y = conv(graph, rng, x, channels, inputs, 3, pads=[1] * 4, group=groups)
        x = graph.node("Add", *[graph.node("Tanh", y, name=f"{name} tanh"), x][::order], name=f"{name} sum")
    conv(graph, rng, x, 4, channels)
    feeds = {"x": normal(rng, 2, 3, 11, 13)}
    model = staffa.quantize(graph.save(), feeds)
    staffa.same_bytes_everywhere(model, feeds, "dsp-hvx")
    packets = packets_by_layer(staffa, model, feeds)
    assert [packets[f"{name} {op}"] for name in ("first", "second") for op in ("tanh", "sum")] == [0] * 4


@pytest.mark.parametrize("widths", [(32, 64), (7, 40, 3)])
def test_convolutions_write_straight_into_their_concat(staffa, widths):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 8, 9, 10])
    parts = [graph.node("Relu", conv(graph, rng, "x", width, 8)) for width in widths]
    conv(graph, rng, graph.node("Concat", *parts, axis=1, name="join"), 4, sum(widths))
    feeds = {"x": normal(rng, 1, 8, 9, 10)}
    model = staffa.quantize(graph.save(), feeds)
    staffa.same_bytes_everywhere(model, feeds, "dsp-hvx")
    assert packets_by_layer(staffa, model, feeds)["join"] == 0


@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize(("classes", "axis"), [(21, 1), (300, 1), (3, 3), (130, 2)])
def test_a_segmenter_runs_to_its_labels(staffa, op, last, classes, axis):
    rng = np.random.default_rng(classes)
    graph = Graph(x=[2, 6, 7, 9])
    x = graph.node("PRelu", conv(graph, rng, "x", 8, 6), normal(rng, 8, 1, 1))
    x = graph.node("ConvTranspose", x, normal(rng, 8, classes, 3, 3), strides=[2, 2], pads=[1, 0, 0, 1])
    scores = graph.node("Resize", x, "", np.array([1, 1, 2, 1.5], np.float32), mode="linear", name="scores")
    graph.node(op, scores, axis=axis, keepdims=0, select_last_index=last, name="labels")
    feeds = {"x": normal(rng, 2, 6, 7, 9)}
    graph.save(outputs=["scores", "labels"])
    got = staffa.same_bytes_everywhere(staffa.quantize("model.onnx", feeds), feeds)
    assert decibels(got["scores"], oracle("model.onnx", feeds)["scores"]) > 25
    lines = np.flip(got["scores"], axis) if last else got["scores"]
    places = lines.argmax(axis) if op == "ArgMax" else lines.argmin(axis)
    np.testing.assert_array_equal(got["labels"], lines.shape[axis] - 1 - places if last else places)


def test_a_pixel_shuffle_of_a_large_image_stays_on_the_dsp(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 1, 540, 960])
    x = graph.node("Reshape", conv(graph, rng, "x", 9, 1), np.array([1, 1, 3, 3, 540, 960]))
    x = graph.node("Transpose", x, perm=[0, 1, 4, 2, 5, 3])
    graph.node("Reshape", x, np.array([1, 1, 1620, 2880]))
    feeds = {"x": normal(rng, 1, 1, 540, 960)}
    expect_like_cpu(staffa, staffa.quantize(graph.save(), feeds), feeds)


def test_a_4k_image_is_planned_in_bands(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 1, "H", "W"])
    x = "x"
    for outputs, inputs in ((64, 1), (64, 64), (1, 64)):
        x = conv(graph, rng, x, outputs, inputs, 3, pads=[1] * 4)
    model = staffa.quantize(graph.save(), {"x": normal(rng, 1, 1, 20, 20)})
    report = staffa.json("info", model, "--runtime", "dsp", "--input-shape", "1,1,2160,3840")
    assert report["session_bytes"] < 2160 * 3840 * 64 / 2, "no 64-channel tensor may exist whole"
    assert sum(node["macs"] for node in report["nodes"]) == 2160 * 3840 * 9 * (64 + 64 * 64 + 64)


@pytest.mark.large
@pytest.mark.parametrize(("seed", "shape", "bands"), [(0, (2, 2, 577, 457), 2), (1, (1, 2, 1531, 613), 3)])
def test_bands_give_the_bytes_of_the_whole(staffa, seed, shape, bands):
    """The shapes are barely large enough for that many bands of 32 MiB, since QEMU takes long over each."""
    rng = np.random.default_rng(seed)
    graph = Graph(x=["N", 2, "H", "W"])
    window = {"pads": rng.integers(0, 3, 4).tolist(), "dilations": [seed + 1, 1]}
    wide = graph.node("Relu", conv(graph, rng, "x", 32, 2, 3, **window), name="wide")
    x = conv(graph, rng, wide, 32, 1, 3, group=32, auto_pad="SAME_LOWER")
    x = graph.node("Mul", graph.node("Add", graph.node("Sigmoid", x), wide), normal(rng, 32, 1, 1))
    x = graph.node(
        "Concat", x, graph.node("Slice", wide, np.array([3]), np.array([7]), np.array([1])), axis=1
    )
    side = graph.node(
        "MaxPool", x, kernel_shape=[3, 2], strides=[2 + seed, 3], ceil_mode=1, pads=[seed, 0, 0, 0]
    )
    x = graph.node("DepthToSpace", x, blocksize=2 + seed % 2)
    y = conv(graph, rng, x, 2, 4 if seed % 2 else 9, 3, strides=[3, 8], pads=[1, 0, 2, 1])
    graph.save(outputs=[y, side])
    model = staffa.quantize("model.onnx", {"x": normal(rng, 1, 2, 30, 30)}, bits=16)
    expect_like_cpu(staffa, model, {"x": normal(rng, *shape)})
    plan = staffa.json("info", model, "--runtime", "dsp", "--input-shape", ",".join(map(str, shape)))
    assert sum(node["op"] == "DepthToSpace" for node in plan["nodes"]) == bands
