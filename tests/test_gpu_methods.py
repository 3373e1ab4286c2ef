"""The GPU's methods for products: when each is chosen, that it is right, and what it saves."""

import numpy as np
import pytest
from support.models import Graph, decibels, normal, single

pytestmark = pytest.mark.opencl


@pytest.fixture(autouse=True)
def kernels_for_a_gpu(staffa):
    staffa.environment["STAFFA_GPU_KERNELS"] = "images"


def layer_of(staffa, model, runtime="gpu"):
    (node,) = (node for node in staffa.json("info", model, "--runtime", runtime)["nodes"] if node["macs"])
    return node


def awkward_3x3(seed, least_channels, least_side):
    """Gives the weights, the inputs, and a function that saves the layer with some weights or input."""
    rng = np.random.default_rng(seed)
    inputs, outputs = (least_channels + 4 * rng.integers(0, 4, 2)).tolist()
    batch, pads = rng.integers(1, 3), rng.integers(0, 4, 4)
    sides = least_side + 2 + rng.integers(0, 6, 2)
    weights, bias = normal(rng, outputs, inputs, 3, 3, deviation=0.05), normal(rng, outputs)
    feeds = {
        "x": np.maximum(normal(rng, batch, inputs, *sides), 0),
        "other": normal(rng, batch, outputs, *(sides + pads[:2] + pads[2:] - 2)),
    }

    def save(given):
        graph = Graph()
        graph.feed(**feeds, **({given: weights} if isinstance(given, str) else {}))
        y = graph.node("Conv", "x", given, bias, pads=pads.tolist())
        graph.node("Relu", graph.node("Add", y, "other"))
        return graph.save()

    return weights, feeds, save


@pytest.mark.parametrize("seed", range(4))
def test_winograds_large_tiles_err_far_less_than_half_weights_would(staffa, seed):
    weights, feeds, save = awkward_3x3(seed, 64, 24)
    with_halves = staffa.output(save(np.float32(np.float16(weights))), feeds, "--runtime", "reference")
    due = staffa.output(save(weights), feeds, "--runtime", "reference")
    assert layer_of(staffa, "model.onnx")["method"] == "winograd4"
    got = staffa.output("model.onnx", feeds, "--runtime", "gpu")
    assert np.abs(got - due).max() < np.abs(with_halves - due).max() / 8


@pytest.mark.parametrize("seed", range(4))
def test_winograds_small_tiles_are_as_accurate_as_the_direct_sum(staffa, seed):
    weights, feeds, save = awkward_3x3(seed, 128, 12)
    due = staffa.output(save(weights), feeds, "--runtime", "reference")
    assert layer_of(staffa, "model.onnx", "gpu-fp32")["method"] == "winograd2"
    got = staffa.output("model.onnx", feeds, "--runtime", "gpu-fp32")
    # Weights that are an input take the direct sum.
    direct = staffa.output(save("w"), feeds | {"w": weights}, "--runtime", "gpu-fp32")
    assert layer_of(staffa, "model.onnx", "gpu-fp32")["method"] == "conv"
    assert decibels(got, due) >= decibels(direct, due) > 115


@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ([1, 64, 16, 16], {}),
        ([1, 32, 40, 40], {}),
        ([1, 64, 1, 400], {}),
        ([1, 64, 64, 64], {"strides": [2, 2]}),
    ],
    ids=["few tiles", "few channels", "one row", "a stride"],
)
def test_where_winograd_would_not_pay_the_sum_is_direct(staffa, shape, attributes):
    weights = normal(np.random.default_rng(0), 64, shape[1], 3, 3)
    assert layer_of(staffa, single("Conv", shape, weights, pads=[1] * 4, **attributes))["method"] == "conv"


@pytest.mark.parametrize(
    ("rows", "depth", "columns", "team"), [(1, 2048, 1000, 16), (3, 516, 4, 32), (2, 132, 20, 8)]
)
def test_teams_split_the_depth_of_a_layer_with_few_rows(staffa, rows, depth, columns, team):
    rng = np.random.default_rng(0)
    # Whole numbers keep every sum exact, in any order.
    x, w = (rng.integers(-9, 10, shape).astype(np.float32) for shape in ((rows, depth), (depth, columns)))
    for method, feeds in (("split_conv", {"x": x}), ("split_matmul", {"x": x, "w": w})):
        graph = Graph()
        graph.feed(**feeds)
        graph.node("MatMul", "x", "w" if "w" in feeds else w)
        np.testing.assert_array_equal(staffa.output(graph.save(), feeds, "--runtime", "gpu"), x @ w)
        layer = layer_of(staffa, "model.onnx")
        assert (layer["method"], layer["gpu"]["work_items"]) == (method, rows * columns // 4 * team)


@pytest.mark.parametrize(("rows", "method"), [(1, "split_byte_conv"), (9, "byte_conv")])
def test_8_bit_weights_stay_bytes_and_lose_nothing(staffa, rows, method):
    rng = np.random.default_rng(0)
    codes = rng.integers(-127, 128, (512, 512)).astype(np.int8)
    scales = rng.uniform(0.001, 0.002, 512).astype(np.float32)
    graph = Graph()
    feeds = graph.feed(x=normal(rng, rows, 512))
    graph.node("MatMul", "x", graph.node("DequantizeLinear", codes, scales, axis=1))
    got = staffa.output(graph.save(), feeds, "--runtime", "gpu")
    assert decibels(got, feeds["x"].astype(np.float64) @ (codes * scales)) > 115
    assert layer_of(staffa, "model.onnx")["method"] == method
    # As halves, the weights alone would take twice their bytes.
    assert staffa.json("info", "model.onnx", "--runtime", "gpu")["session_bytes"] < 1.5 * codes.nbytes


def test_bench_reports_the_work_of_each_layer_and_its_sum(staffa, classifier):
    report = staffa.json("bench", "model.onnx", "--runtime", "gpu", "--runs", 1)
    works = [node["gpu"] for node in report["nodes"] if "gpu" in node]
    assert report["gpu"].pop("copied_bytes") == classifier.nbytes + 4 * 4
    assert report["gpu"] == {key: sum(work[key] for work in works) for key in works[0]}
    assert f"GPU launches {report['gpu']['launches']} " in " ".join(
        staffa("bench", "model.onnx", "--runtime", "gpu").stdout.split()
    )
    assert "gpu" not in staffa.json("bench", "model.onnx", "--runs", 1)
