"""Operators on seeded awkward settings that ONNX's own tests leave out, against ONNX Runtime."""

import numpy as np
import pytest
from support.models import Graph, expect_like_oracle, normal

pytestmark = pytest.mark.sweep


def check(staffa, op, x, *constants, opset=19, least=100, **attributes):
    graph = Graph(opset)
    feeds = graph.feed(x=x)
    graph.node(op, "x", *constants, **attributes)
    return expect_like_oracle(staffa, graph.save(), feeds, least)


def ints(rng, low, high, count):
    return rng.integers(low, high + 1, count).tolist()


@pytest.mark.parametrize("seed", range(30))
def test_conv_transpose(staffa, seed):
    rng = np.random.default_rng(seed)
    rank, groups = seed % 3 + 1, int(rng.integers(1, 4))
    kernel, strides = ints(rng, 1, 4, rank), ints(rng, 1, 3, rank)
    window = {"pads": ints(rng, 0, 1, 2 * rank), "dilations": ints(rng, 1, 2, rank)}
    window["output_padding"] = [int(rng.integers(stride)) for stride in strides]
    if seed % 5 == 0:
        kernel, window = (
            [size + 2 for size in kernel],
            {"auto_pad": str(rng.choice(["SAME_UPPER", "SAME_LOWER"]))},
        )
    x = normal(rng, 2, 2 * groups, *ints(rng, 3, 6, rank))
    check(
        staffa,
        "ConvTranspose",
        x,
        normal(rng, 2 * groups, 3, *kernel),
        normal(rng, 3 * groups),
        group=groups,
        strides=strides,
        **window,
    )


@pytest.mark.parametrize("op", ["Conv", "MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize("seed", range(6))
def test_windows_in_three_dimensions(staffa, op, seed):
    rng = np.random.default_rng(seed)
    window = {"kernel_shape": ints(rng, 2, 3, 3), "strides": ints(rng, 1, 2, 3), "pads": ints(rng, 0, 1, 6)}
    x = normal(rng, 2, 4, *ints(rng, 5, 8, 3))
    if op == "Conv":
        weights = normal(rng, 6, 2, *window["kernel_shape"])
        check(staffa, op, x, weights, normal(rng, 6), group=2, dilations=ints(rng, 1, 2, 3), **window)
    else:
        extra = {
            "MaxPool": {"outputs": 2, "storage_order": seed % 2},
            "AveragePool": {"count_include_pad": seed % 2},
        }
        check(staffa, op, x, ceil_mode=seed // 3, **window, **extra.get(op, {}))


TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(
    "mode", ["linear", "cubic", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
)
def test_resize(staffa, mode, transform):
    rng = np.random.default_rng(0)
    settings = {"mode": mode} if mode in ("linear", "cubic") else {"nearest_mode": mode}
    graph = Graph(19)
    feeds = graph.feed(x=normal(rng, 2, 3, 8, 12))
    # After a convolution, so that it also runs with channels last.
    x = graph.node("Conv", "x", normal(rng, 4, 3, 1, 1))
    outputs = [
        graph.node("Resize", x, "", *target, coordinate_transformation_mode=transform, **settings)
        for target in (
            [np.array([1, 1, 2, 3], np.float32)],
            [np.array([1, 1, 0.5, 1.25], np.float32)],
            ["", np.array([2, 4, 13, 5])],
            ["", np.array([2, 4, 16, 12])],
        )
    ]
    expect_like_oracle(staffa, graph.save(outputs=outputs), feeds)


@pytest.mark.parametrize(("op", "opset"), [("Upsample", 7), ("Upsample", 9), ("Resize", 10)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_resizes(staffa, op, opset, mode):
    x = normal(np.random.default_rng(0), 1, 2, 5, 10)
    scales = [1.0, 1.0, 2.5, 0.7 if op == "Resize" else 3.0]
    if opset == 7:
        check(staffa, op, x, opset=opset, mode=mode, scales=scales)
    else:
        check(staffa, op, x, np.array(scales, np.float32), opset=opset, mode=mode)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8])
def test_pad_beyond_the_input_and_crop(staffa, mode, dtype):
    x = np.arange(2 * 3 * 6).reshape(2, 3, 6).astype(dtype)
    graph = Graph(19)
    feeds = graph.feed(x=x)
    graph.node("Pad", "x", np.array([0, 7, -1, 1, 2, 3]), np.array(9, dtype), mode=mode)
    due = np.pad(
        x[:, :, 1:], [(0, 1), (7, 2), (0, 3)], mode, **({"constant_values": 9} if mode == "constant" else {})
    )
    np.testing.assert_array_equal(staffa.output(graph.save(), feeds), due, strict=True)


@pytest.mark.parametrize("seed", range(12))
def test_slice(staffa, seed):
    rng = np.random.default_rng(seed)
    limits = rng.choice([-(2**63), -9, -4, -1, 0, 1, 3, 9, 2**62], (2, 2))
    steps = np.where(limits[0] % 7 < limits[1] % 7, 1, -1) * rng.choice([1, 2, 2**62], 2)
    check(staffa, "Slice", rng.integers(0, 99, (7, 2, 7)), *limits, np.array([-1, 0]), steps)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("bqc,bchw->bqhw", [(1, 3, 4), (2, 4, 5, 6)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("iij,jA->A", [(3, 3, 4), (4, 2)]),
        ("ba", [(2, 3)]),
        ("i,j->ij", [(3,), (4,)]),
        ("ab,ab->", [(3, 4), (3, 4)]),
    ],
)
def test_einsum(staffa, equation, shapes):
    rng = np.random.default_rng(0)
    graph = Graph()
    feeds = graph.feed(**{f"x{index}": normal(rng, *shape) for index, shape in enumerate(shapes)})
    graph.node("Einsum", *feeds, equation=equation)
    due = np.einsum(equation, *feeds.values())
    np.testing.assert_allclose(staffa.output(graph.save(), feeds), due, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "settings"),
    [
        ("RNN", {"activations": ["LeakyRelu"], "activation_alpha": [0.2]}),
        ("GRU", {"linear_before_reset": 0, "clip": 1.5}),
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {}),
        (
            "LSTM",
            {
                "input_forget": 1,
                "activations": ["HardSigmoid", "Tanh", "Softsign"],
                "activation_alpha": [0.3],
                "activation_beta": [0.4],
            },
        ),
    ],
)
def test_recurrent(staffa, op, settings, direction):
    rng = np.random.default_rng(0)
    sides, size = 2 if direction == "bidirectional" else 1, 19
    width = size * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    shapes = [(sides, width, 7), (sides, width, size), (sides, 2 * width), (sides, 3, size)]
    shapes += [(sides, 3, size), (sides, 3 * size)] if op == "LSTM" else []
    constants = [normal(rng, *shape, deviation=0.3) for shape in shapes]
    constants.insert(3, np.array([5, 2, 4], np.int32))
    settings = {name: value * sides if isinstance(value, list) else value for name, value in settings.items()}
    check(
        staffa,
        op,
        normal(rng, 5, 3, 7),
        *constants,
        hidden_size=size,
        direction=direction,
        outputs=3 if op == "LSTM" else 2,
        **settings,
    )


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample_far_outside(staffa, mode, padding, align):
    rng = np.random.default_rng(0)
    check(
        staffa,
        "GridSample",
        normal(rng, 2, 3, 5, 7),
        normal(rng, 2, 9, 8, 2, deviation=2),
        opset=20,
        mode=mode,
        padding_mode=padding,
        align_corners=align,
    )


@pytest.mark.parametrize("centered", [0, 1])
def test_suppression_of_many_boxes(staffa, centered):
    rng = np.random.default_rng(0)
    boxes, scores = rng.random((2, 300, 4), np.float32), rng.random((2, 3, 300), np.float32)
    (kept,) = check(
        staffa,
        "NonMaxSuppression",
        boxes,
        scores,
        np.array([2**62]),
        np.float32([0.4]),
        np.float32([0.3]),
        center_point_box=centered,
    ).values()
    assert 100 < len(kept) < 1000


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align_past_the_edges(staffa, mode, opset):
    rng = np.random.default_rng(0)
    corners = np.sort(rng.uniform(-6, 26, (9, 2, 2)), 1).reshape(9, 4).astype(np.float32)
    check(
        staffa,
        "RoiAlign",
        normal(rng, 2, 3, 9, 11),
        corners,
        rng.integers(0, 2, 9),
        opset=opset,
        mode=mode,
        output_height=3,
        output_width=2,
        spatial_scale=0.5,
    )


@pytest.mark.parametrize("seed", range(8))
def test_integer_products_are_exact(staffa, seed):
    rng = np.random.default_rng(seed)
    depth = int(rng.choice([1, 7, 130, 1001]))
    a = rng.integers(0, 256, (2, int(rng.integers(1, 30)), depth), np.uint8)
    b = rng.integers(-128, 128, (depth, int(rng.integers(1, 40))), np.int8)
    zero_points = rng.integers(-128, 128, b.shape[1], np.int8)
    graph = Graph()
    feeds = graph.feed(a=a, b=b)
    outputs = [graph.node("MatMulInteger", "a", right, np.uint8(3), zero_points) for right in ("b", b)]
    for runtime in ("reference", "cpu"):
        for got in staffa.outputs(graph.save(outputs=outputs), feeds, "--runtime", runtime).values():
            np.testing.assert_array_equal(
                got, (a.astype(np.int32) - 3) @ (b.astype(np.int32) - zero_points), strict=True
            )


def test_a_deep_integer_convolution_is_exact_past_24_bits(staffa):
    rng = np.random.default_rng(0)
    x, weights = (
        rng.integers(200, 256, (1, 700, 3, 3), np.uint8),
        rng.integers(200, 256, (5, 700, 3, 3), np.uint8),
    )
    (sums,) = check(staffa, "ConvInteger", x, weights, np.uint8(1), np.uint8(2), pads=[1] * 4).values()
    assert sums.min() > 2**24


def test_casts_to_float16_round_as_numpy_does(staffa):
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    middles = (halves[:-1] + halves[1:]) / 2
    x = np.concatenate(
        [
            halves,
            middles,
            np.nextafter(middles, 0),
            np.nextafter(middles, 1e9),
            np.float32([65519, 65520, 1e9, np.inf, np.nan]),
        ]
    )
    graph = Graph()
    feeds = graph.feed(x=np.concatenate([x, -x]))
    half = graph.node("Cast", "x", to=10)
    got = staffa.outputs(graph.save(outputs=[half, graph.node("Cast", half, to=1)]), feeds)
    with np.errstate(over="ignore"):
        for array in got.values():
            np.testing.assert_array_equal(array, feeds["x"].astype(np.float16))


def test_integer_division_never_traps(staffa):
    graph = Graph()
    feeds = graph.feed(a=np.array([-(2**63), 7, -7]), b=np.array([-1, -2, 2]))
    model = graph.save(outputs=[graph.node("Div", "a", "b", name="quotient"), graph.node("Mod", "a", "b")])
    assert [x.tolist() for x in staffa.outputs(model, feeds).values()] == [[-(2**63), -3, -3], [0, -1, 1]]
    np.savez("zero.npz", a=feeds["a"], b=np.array([1, 0, 1]))
    assert "node 'quotient' (Div): it divides an integer by zero" in staffa.error("run", model, "zero.npz")


def test_noise_has_its_stated_distribution(staffa):
    graph = Graph()
    feeds = graph.feed(x=np.zeros(100_000, np.float32))
    outputs = [
        graph.node("RandomNormalLike", "x", mean=3.0, scale=2.0, seed=1.0),
        graph.node("RandomUniform", shape=[100_000], low=-1.0, high=5.0, seed=2.0),
    ]
    bell, flat = staffa.outputs(graph.save(outputs=outputs), feeds).values()
    # Five standard errors.
    assert (bell.mean(), bell.std(), flat.mean(), flat.std()) == pytest.approx((3, 2, 2, 3**0.5), abs=0.032)
    assert flat.min() >= -1
    assert flat.max() < 5
