"""Whole networks: float32 against ONNX Runtime, and fixed point against itself on every runtime."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import models
from support.models import Graph, decibels, normal, oracle

pytestmark = pytest.mark.sweep

DEMO = Path(__file__).resolve().parent.parent / "examples" / "imagenet" / "demo.sh"


@pytest.mark.parametrize("seed", range(20))
def test_random_network(staffa, seed):
    feeds = models.random_network(seed)
    due = oracle("model.onnx", feeds)
    staffa("convert", "model.onnx", "-o", "float.stf")
    for model, runtime in (("model.onnx", "reference"), ("float.stf", "cpu")):
        got = staffa.outputs(model, feeds, "--runtime", runtime)
        assert list(got) == list(due)
        assert min(decibels(got[name], due[name]) for name in due) > 80

    fixed = staffa.same_bytes_everywhere(staffa.quantize("model.onnx", feeds), feeds)
    # One rounding to 8 bits leaves about 40 dB, and there are some 20 of them.
    assert min(decibels(fixed[name], due[name]) for name in list(due)[:3]) > 20


def test_constants_batch_norm_and_activation_fold_into_one_layer(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 3, 5, 5])
    weights = graph.node(
        "Transpose", graph.node("Add", normal(rng, 3, 4, 2, 2), np.float32(1)), perm=[1, 0, 2, 3]
    )
    x = graph.node("Conv", "x", weights, name="conv")
    x = graph.node("BatchNormalization", x, *normal(rng, 3, 4), np.ones(4, np.float32))
    graph.node("Clip", graph.node("Relu", graph.node("Identity", x)), "", np.float32(6), name="y")
    feeds = {"x": normal(rng, 1, 3, 5, 5)}
    assert [(node["name"], node["op"]) for node in models.layers(staffa, graph.save())] == [("conv", "Conv")]
    assert decibels(staffa.output("model.onnx", feeds), oracle("model.onnx", feeds)["y"]) > 80


def test_a_tensor_with_two_readers_is_not_fused_away(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 3, 5, 5])
    x = graph.node("Conv", "x", normal(rng, 4, 3, 2, 2))
    graph.node("Add", graph.node("Relu", x), x, name="y")
    feeds = {"x": normal(rng, 1, 3, 5, 5)}
    assert decibels(staffa.output(graph.save(), feeds), oracle("model.onnx", feeds)["y"]) > 80


def test_a_channels_last_model_is_never_transposed(staffa):
    graph = Graph(x=[1, 5, 6, 3])
    x = graph.node("Conv", graph.node("Transpose", "x", perm=[0, 3, 1, 2]), np.ones((4, 3, 2, 2), np.float32))
    graph.node("Transpose", x, perm=[0, 2, 3, 1])
    report = staffa.json("bench", graph.save(), "--runs", 1)
    assert [step for step in report["conversions"] if step["op"] == "Transpose"] == []


def test_memory_grows_with_a_networks_width_and_not_its_length(staffa):
    def session_bytes(length):
        graph = Graph(x=[1, 16, 64, 64])
        x = "x"
        for _ in range(length):
            x = graph.node("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)
        return staffa.json("info", graph.save())["session_bytes"]

    assert session_bytes(50) == session_bytes(4)


def test_nodes_fall_back_only_when_asked(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[2, 8], weights=[4, 8, 1])
    x = graph.node("Reshape", graph.node("Relu", "x", name="first"), np.array([2, 8, 1]), name="column")
    graph.node("Softmax", graph.node("Conv", x, "weights", name="live_weights"), axis=1, name="last")
    feeds = {"x": normal(rng, 2, 8), "weights": normal(rng, 4, 8, 1)}
    model = staffa.quantize(graph.save(), feeds)

    message = staffa.error("run", model, "calibration.npz", "--runtime", "dsp")
    assert "node 'live_weights' (Conv): not on dsp: it computes in float32" in message
    assert "--runtime dsp,cpu" in message
    report = staffa.json("bench", model, "--runtime", "dsp,cpu")
    places = {node["name"]: node["runtime"] for node in report["nodes"]}
    assert places == {"first": "dsp", "column": "dsp", "live_weights": "cpu", "last": "dsp"}
    assert report["dsp"]["calls"] == 2
    np.testing.assert_array_equal(
        staffa.output(model, feeds, "--runtime", "dsp,cpu"), staffa.output(model, feeds)
    )


@pytest.mark.large
def test_resnet18_runs_in_one_call_near_the_dsps_ceiling(staffa):
    feeds = models.seeded_resnet18()
    assert decibels(staffa.output("resnet18.onnx", feeds), oracle("resnet18.onnx", feeds)["logits"]) > 80
    model = staffa.quantize("resnet18.onnx", feeds)
    due = staffa.same_bytes_everywhere(model, feeds)
    np.testing.assert_equal(staffa.outputs(model, feeds, "--runtime", "dsp-hvx"), due)
    with_unit = staffa.json("bench", model, "--runtime", "dsp", "--runs", 1)["dsp"]
    assert (with_unit["calls"], with_unit["mac_per_cycle"] > 2000) == (1, True), with_unit

    # Packets are counted, not timed, so the figure repeats.
    report = staffa.json("bench", model, "--runtime", "dsp-hvx")
    assert report["macs"] == 1_814_073_344
    assert report["dsp"]["calls"] == 1
    assert 200 < report["macs"] / report["dsp"]["packets"] < 256
    assert sum(node.get("packets", 0) for node in report["nodes"]) == pytest.approx(
        report["dsp"]["packets"], rel=0.005
    )


@pytest.mark.download
def test_the_demo_sees_a_cat(staffa):
    printed = subprocess.check_output([DEMO, staffa.command[0], "."], text=True)
    assert "bytes are equal" in printed
    for runtime in ("cpu", "dsp"):
        (sample,) = staffa.json(
            "run", "resnet18.stf", "cat.png", "--labels", "labels.txt", "--runtime", runtime
        )["samples"]
        assert "cat" in sample["top"][0]["label"]
    staffa.same_bytes_everywhere("resnet18.stf", "cat.png")
    feeds = staffa.outputs("resnet18.stf", "cat.png", "--outputs", "image")
    assert decibels(staffa.output("resnet18.onnx", feeds), oracle("resnet18.onnx", feeds)["logits"]) > 80


def test_an_outside_model_of_opset_8_reads_digits(staffa, outside_data):
    strokes = {
        1: [(14, 4), (14, 24)],
        7: [(7, 7), (20, 7), (12, 24)],
        4: [(10, 5), (7, 15), (18, 15), (18, 5), (18, 24)],
    }
    Path("digits").mkdir()
    for digit, points in strokes.items():
        image = Image.new("L", (28, 28))
        ImageDraw.Draw(image).line(points, fill=255, width=3)
        image.save(f"digits/{digit}.png")
    source = outside_data / "models" / "mnist" / "mnist.onnx"
    staffa("quantize", source, "--calibration", "digits", "--mean", 0, "--std", 255, "-o", "mnist.stf")

    for digit in strokes:
        (scores,) = staffa.same_bytes_everywhere("mnist.stf", f"digits/{digit}.png").values()
        assert scores.argmax() == digit
        feeds = staffa.outputs("mnist.stf", f"digits/{digit}.png", "--outputs", "Input3")
        (due,) = oracle(source, feeds).values()
        assert decibels(staffa.output(source, feeds), due) > 80
