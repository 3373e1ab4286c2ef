"""Faults that users have reported in other runtimes, each with its right result."""

from pathlib import Path

import numpy as np
import pytest
from support.models import Graph, decibels, expect_like_oracle, normal, single


def image(rows):
    return np.array(rows, np.float32)[None, None]


def expect(staffa, model, x, due):
    """In float32 and in fixed point, on every runtime."""
    for runtime in ("reference", "cpu"):
        np.testing.assert_allclose(
            staffa.output(model, {"x": x}, "--runtime", runtime), due, atol=1e-5, strict=True
        )
    fixed = staffa.same_bytes_everywhere(staffa.quantize(model, {"x": x}), {"x": x})["y"]
    step = (max(due.max(), 0) - min(due.min(), 0)) / 255
    np.testing.assert_allclose(fixed, due, atol=step, strict=True)


def test_tiny_weights_do_not_overflow_the_bias(staffa):
    weights = np.array([1e-7, -2e-7, 0], np.float32).reshape(3, 1, 1, 1)
    bias = np.array([5, -4.5, 2], np.float32)
    x = image([[0, 127.5]])
    expect(
        staffa,
        single("Conv", x.shape, weights, bias),
        x,
        x * weights.reshape(3, 1, 1) + bias.reshape(3, 1, 1),
    )


def test_max_pool_does_not_pad_with_zeros(staffa):
    x = image([[-1, -2], [-3, -4]])
    expect(staffa, single("MaxPool", x.shape, kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4), x, x)


def test_average_pool_counts_uneven_padding(staffa):
    model = single("AveragePool", [1, 1, 2, 2], kernel_shape=[2, 2], pads=[0, 0, 1, 1], count_include_pad=1)
    expect(staffa, model, image(np.ones((2, 2))), image([[1, 0.5], [0.5, 0.25]]))


def test_average_pool_does_not_count_the_overhang(staffa):
    model = single(
        "AveragePool", [1, 1, 3, 3], kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, count_include_pad=1
    )
    expect(staffa, model, image(np.ones((3, 3))), image(np.ones((2, 2))))


@pytest.mark.parametrize("sign", [1, -1], ids=["zero point 0", "zero point 255"])
def test_conv_pads_unevenly_with_the_zero_point(staffa, sign):
    model = single("Conv", [1, 1, 4, 4], image(np.ones((3, 3))), strides=[2, 2], pads=[0, 0, 1, 1])
    expect(staffa, model, sign * image(np.ones((4, 4))), sign * image([[9, 6], [6, 4]]))


@pytest.mark.parametrize(
    ("mode", "due"), [("floor", "0001122"), ("round_prefer_floor", "0011222"), ("ceil", "0112222")]
)
def test_nearest_resize_rounds_as_it_is_told(staffa, mode, due):
    model = single(
        "Resize",
        [1, 1, 1, 3],
        "",
        "",
        np.array([1, 1, 1, 7]),
        nearest_mode=mode,
        coordinate_transformation_mode="asymmetric",
    )
    expect(staffa, model, image([[0, 1, 2]]), image([list(map(int, due))]))


def test_five_dimensions_after_a_convolution(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 4, 64, 64])
    x = graph.node("Reshape", graph.node("Conv", "x", normal(rng, 6, 4, 1, 1)), np.array([1, 3, 2, 64, 64]))
    graph.node("Mul", graph.node("Transpose", x, perm=[0, 1, 3, 4, 2]), normal(rng, 1, 3, 1, 1, 2), name="y")
    feeds = {"x": normal(rng, 1, 4, 64, 64)}
    due = expect_like_oracle(staffa, graph.save(), feeds)["y"]
    assert due.shape == (1, 3, 64, 64, 2)
    assert decibels(staffa.same_bytes_everywhere(staffa.quantize("model.onnx", feeds), feeds)["y"], due) > 25


@pytest.mark.parametrize("op", ["Gather", "GatherElements"])
def test_indices_are_exact_and_checked(staffa, op):
    graph = Graph()
    feeds = graph.feed(x=np.arange(1000, dtype=np.float32) % 256, at=np.array([0, 999, -1, -1000, 301, -302]))
    graph.node(op, "x", "at", name="y")
    for model in (graph.save(), staffa.quantize("model.onnx", feeds)):
        assert "encoding" not in staffa.json("info", model)["inputs"][1]
        for runtime in ("reference", "cpu", "dsp" if (op, model) == ("Gather", "model.stf") else "dsp,cpu"):
            np.testing.assert_array_equal(
                staffa.output(model, feeds, "--runtime", runtime), feeds["x"][feeds["at"]]
            )
            for wrong in (1000, -1001, 2**40):
                np.savez("wrong.npz", x=feeds["x"], at=np.array([0, 1, 2, 3, 4, wrong]))
                message = staffa.error("run", model, "wrong.npz", "--runtime", runtime)
                assert f"node 'y' ({op}): the index {wrong} is out of range: axis 0 has size 1000" in message


@pytest.mark.parametrize("declared", [["N", 1, "H", "W"], ["?", 1, "?", "?"], [None, 1, None, None], None])
def test_open_sizes_come_from_the_data(staffa, declared):
    model = staffa.quantize(single("GlobalMaxPool", declared), {"x": image([[0, 255]])})
    x = np.arange(2 * 3 * 5, dtype=np.float32).reshape(2, 1, 3, 5)
    assert staffa.same_bytes_everywhere(model, {"x": x})["y"].tolist() == [[[[14]]], [[[29]]]]


def test_an_nhwc_array_is_told_how_to_transpose(staffa, classifier):
    np.save("nhwc.npy", classifier.transpose(0, 2, 3, 1))
    message = staffa.error("run", "model.onnx", "nhwc.npy")
    assert "must be [1, 3, 8, 6], but [1, 8, 6, 3] was given" in message
    assert "transpose it with (0, 3, 1, 2)" in message


def test_output_names_are_kept_and_never_become_paths(staffa):
    names = ["/a/b", "_a_b", "x:0", "758", "../up", "größe"]
    graph = Graph(x=[1])
    for index, name in enumerate(names):
        graph.node("Add", "x", np.float32(index), name=name)
    graph.save(outputs=names)
    np.save("zero.npy", np.zeros(1, np.float32))
    staffa("run", "model.onnx", "zero.npy", "-o", "out")
    assert [(name, value[0]) for name, value in np.load("out/zero.npz").items()] == [
        (n, i) for i, n in enumerate(names)
    ]
    assert {str(path) for path in Path().rglob("*")} == {"model.onnx", "zero.npy", "out", "out/zero.npz"}


def test_an_input_list_binds_by_name_and_tells_wrong_sizes(staffa):
    graph = Graph(a=[4], b=[4])
    graph.node("Add", "a", "b")
    np.full(4, 255, np.float32).tofile("f.raw")
    np.full(4, 510, np.float32).tofile("g.raw")
    Path("list.txt").write_text("b:=g.raw a:=f.raw\n")
    staffa("quantize", graph.save(), "--calibration", "list.txt", "-o", "model.stf")
    assert [port["encoding"]["scales"] for port in staffa.json("info", "model.stf")["inputs"]] == [[1], [2]]

    np.ones(4, np.uint8).tofile("bytes.raw")
    Path("list.txt").write_text("b:=g.raw a:=f.raw\nb:=g.raw a:=bytes.raw\n")
    message = staffa.error("quantize", "model.onnx", "--calibration", "list.txt", "-o", "model.stf")
    assert "list.txt, line 2" in message
    assert "16 bytes were expected, but 4 were found" in message


def test_a_tensor_too_large_for_the_dsp_fails_at_load_with_its_size(staffa):
    graph = Graph(x=[1, 1, "H", "W"])
    graph.node("Conv", "x", np.ones((64, 1, 3, 3), np.float32), pads=[1] * 4, name="wide")
    model = staffa.quantize(graph.save(), {"x": image([[1]])}, bits=8)
    message = staffa.error("info", model, "--input-shape", "x=1,1,8192,8192", "--runtime", "dsp")
    assert f"needs a buffer of {64 * 8192 * 8192} bytes" in message


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("scales", [(0.5, 0.6), (1.3, 2.7)])
@pytest.mark.parametrize("transform", ["align_corners", "tf_crop_and_resize"])
def test_a_fractional_size_keeps_both_corners(staffa, mode, scales, transform):
    x = normal(np.random.default_rng(0), 1, 2, 7, 9)
    region = np.float32([0, 0, 0, 0, 1, 1, 1, 1])
    settings = {"mode": mode, "coordinate_transformation_mode": transform}
    model = single("Resize", x.shape, region, np.float32([1, 1, *scales]), **settings)
    expect_like_oracle(staffa, model, {"x": x})
    np.testing.assert_allclose(staffa.output(model, {"x": x})[..., -1, -1], x[..., -1, -1], rtol=1e-5)


@pytest.mark.parametrize("heads", [1, 2])
def test_cached_keys_and_values_get_no_bias(staffa, heads):
    rng = np.random.default_rng(0)
    graph = Graph()
    key, value = normal(rng, 2, 2, heads, 6, 8 // heads)
    feeds = graph.feed(q=normal(rng, 2, 4, 8), k=key, v=value)
    graph.node("ms.MultiHeadAttention", "q", "k", "v", normal(rng, 24), num_heads=heads)
    expect_like_oracle(staffa, graph.save(), feeds)


def test_a_value_for_an_input_with_a_default_is_refused(staffa):
    graph = Graph(x=[2])
    graph.node("Add", "x", graph.input(graph.constant(np.float32([10, 20])), [2]))
    staffa("convert", graph.save(), "-o", "model.stf")
    np.savez("both.npz", x=np.float32([1, 2]), constant0=np.float32([0, 0]))
    for model in ("model.onnx", "model.stf"):
        assert "a default for input 'constant0'" in staffa.error("run", model, "both.npz")
        assert staffa.output(model, {"x": np.float32([1, 2])}).tolist() == [11, 22]
