"""SNPE's DLC files: openpilot's and nnstreamer's, and ones written here for each layer."""

import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from support import dlc, udo
from support.models import Graph, decibels, normal, oracle

rng = np.random.default_rng(0)
X = normal(rng, 2, 9, 8, 4)


def planar(op, x, *constants, **attributes):
    """What an ONNX operator makes of an image with channels last."""
    graph = Graph(19)
    feeds = graph.feed(x=np.ascontiguousarray(x.transpose(0, 3, 1, 2)))
    graph.node(op, "x", *constants, name="y", **attributes)
    return oracle(graph.model().SerializeToString(), feeds)["y"].transpose(0, 2, 3, 1)


def weights(*shape):
    """Values that 8 bits hold exactly."""
    return dlc.tf8(normal(rng, *shape))[2]


def window3(strides, pads, strategy, **more):
    return {
        "stride_y": strides[0],
        "stride": strides[1],
        "padding_y": pads[0],
        "padding": pads[1],
        "padding_strategy": strategy,
        "padding_mode": 0,
        **more,
    }


def pool3(kind, strategy, pad=0, size=(3, 2), **more):
    return {
        "type": kind,
        "size_y": size[0],
        "size_x": size[1],
        "stride_y": 2,
        "stride_x": 1,
        "pad_y": pad,
        "pad_x": 0,
        "padding_size_strategy": strategy,
        **more,
    }


def resized(mode, transform):
    return planar(
        "Resize",
        X,
        "",
        "",
        np.int64([2, 4, 13, 16]),
        mode=mode,
        coordinate_transformation_mode=transform,
        nearest_mode="floor",
    )


W, GROUPED, DEPTHWISE, BIAS, DENSE = (
    weights(3, 2, 4, 6),
    weights(3, 2, 2, 6),
    weights(3, 2, 1, 4),
    weights(6),
    weights(6, 288),
)
CONSTANT = weights(1, 1, 1, 4)
POOL = {"kernel_shape": [3, 2], "strides": [2, 1]}
OIHW = (3, 2, 0, 1)
LAYERS3 = {
    "stated padding": (
        "Convolutional",
        planar("Conv", X, W.transpose(OIHW), BIAS, strides=[2, 1], pads=[2, 1, 2, 1], dilations=[1, 2]),
        window3([2, 1], [2, 1], 4, dilation_x=2, dilation_y=1, weights_0=W, bias=BIAS),
    ),
    "uneven padding": (
        "Convolutional",
        planar("Conv", X, GROUPED.transpose(OIHW), group=2, pads=[1, 0, 1, 1]),
        window3([1, 1], [1, 0], 3, groups=2, weights_0=GROUPED),
    ),
    "depthwise": (
        "Convolutional",
        planar("Conv", X, DEPTHWISE.transpose(OIHW), group=4),
        window3([1, 1], [0, 0], 2, groups=4, weights_0=DEPTHWISE),
    ),
    "deconvolution": (
        "Deconvolution",
        planar(
            "ConvTranspose",
            X,
            W.transpose(2, 3, 0, 1),
            BIAS,
            strides=[2, 2],
            pads=[1, 0, 1, 0],
            output_padding=[1, 0],
        ),
        window3([2, 2], [1, 0], 4, output_padding_y=1, output_padding_x=0, weights_0=W, bias=BIAS),
    ),
    "max pool": ("Pooling", planar("MaxPool", X, auto_pad="SAME_UPPER", **POOL), pool3(0, 3)),
    "average pool": (
        "Pooling",
        planar("AveragePool", X, pads=[1, 0, 1, 0], count_include_pad=1, **POOL),
        pool3(1, 4, 1, pool_region_include_padding=True),
    ),
    "rounded up": (
        "Pooling",
        planar("MaxPool", X, kernel_shape=[2, 2], strides=[2, 1], ceil_mode=1),
        pool3(0, 1, size=(2, 2)),
    ),
    "global pool": ("Pooling", X.mean((1, 2), keepdims=True), pool3(1, 1, size=(9, 8))),
    "fully connected": (
        "FullyConnected",
        X.reshape(2, -1) @ DENSE.T + BIAS,
        {"weights_0": DENSE, "bias": BIAS},
    ),
    "relu": ("Neuron", np.maximum(X, 0), {"type": 1}),
    "sigmoid": ("Neuron", 1 / (1 + np.exp(-X)), {"type": 3, "a": 1.0}),
    "clip": ("Neuron", X.clip(-1, 0.5), {"type": 4, "min_clamp": -1.0, "max_clamp": 0.5}),
    "hard swish": ("Neuron", X * (X + 3).clip(0, 6) / 6, {"type": 6}),
    "permute": ("Permute", X.transpose(0, 3, 1, 2), {"order": [0, 3, 1, 2]}),
    "reshape": ("Reshape", X.reshape(2, 72, 4), {}),
    "crop": ("Crop", X[:, 2:7, :, 1:2], {"offsets": [0, 2, 0, 1], "counts": [0, 5, 0, 1]}),
    "strided slice": (
        "StridedSlice",
        X[:, 1:8:3, 2, :3],
        {
            "begin": [1, 1, 2, 2],
            "end": [0, 8, 3, 3],
            "strides": [1, 3, 1, 1],
            "begin_mask": 9,
            "end_mask": 1,
            "shrink_axis_mask": 4,
            "new_axis_mask": 0,
        },
    ),
    "scaling": ("Scaling", resized("linear", "asymmetric"), {"resize_mode": 0}),
    "aligned scaling": (
        "Scaling",
        resized("linear", "align_corners"),
        {"resize_mode": 0, "align_corners": True},
    ),
    "centred scaling": (
        "Scaling",
        resized("linear", "half_pixel"),
        {"resize_mode": 0, "half_pixel_centers": True},
    ),
}
NETWORKS3 = {name: [(kind, ["x"], "y", due, settings)] for name, (kind, due, settings) in LAYERS3.items()} | {
    name: [("Const", [], "c", constant, {"value": constant}), (kind, ["x", "c"], "y", due, settings)]
    for name, (kind, constant, due, settings) in {
        "sum": ("ElementwiseOp", X[::-1], X + X[::-1], {"op": 0, "coeffs": [1.0, 1.0]}),
        "product": ("ElementwiseOp", X[::-1], X * X[::-1], {"op": 1}),
        "broadcast sum": ("ElementwiseBinaryOp", CONSTANT, X + CONSTANT, {"op": 0}),
        "broadcast product": ("ElementwiseBinaryOp", CONSTANT, X * CONSTANT, {"op": 1}),
        "quotient": ("ElementwiseBinaryOp", np.float32([6]), X / 6, {"op": 4}),
        "concat": ("Concat", 2 * X, np.concatenate([X, 2 * X], 3), {"axis": 3}),
    }.items()
}
WINDOW4 = {"stride": [2, 1], "pad_amount": [[1, 0], [0, 1]]}
PADDED = {"strides": [2, 1], "pads": [1, 0, 0, 1]}
NETWORKS4 = {
    name: [(kind, ["x", *constants], "y", due, settings)]
    for name, (kind, constants, due, settings) in {
        "conv": (
            "Conv2d",
            [GROUPED, BIAS],
            planar("Conv", X, GROUPED.transpose(OIHW), BIAS, group=2, dilations=[1, 2], **PADDED),
            WINDOW4 | {"dilation": [1, 2], "group": 2, "padding_size_strategy": 5},
        ),
        "depthwise": (
            "DepthWiseConv2d",
            [DEPTHWISE],
            planar("Conv", X, DEPTHWISE.transpose(OIHW), group=4, **PADDED),
            WINDOW4 | {"dilation": [1, 1]},
        ),
        "relu": ("Neuron", [], np.maximum(X, 0), {"neuron_type": "Relu"}),
        "sigmoid": ("Neuron", [], 1 / (1 + np.exp(-X)), {"neuron_type": "Sigmoid"}),
        "clip": (
            "Neuron",
            [],
            X.clip(0, 1.5),
            {"neuron_type": "ReluMinMax", "min_value": 0.0, "max_value": 1.5},
        ),
        "sum": ("Eltwise_Binary", [CONSTANT], X + CONSTANT, {"eltwise_type": "ElementWiseAdd"}),
        "pool": (
            "Pool",
            [],
            planar("MaxPool", X, kernel_shape=[3, 2], **PADDED),
            WINDOW4 | {"pool_type": "PoolMax2d", "filter_size": [3, 2]},
        ),
        "pad": (
            "Pad",
            [],
            np.pad(X, [[0, 0], [1, 2], [0, 0], [0, 3]], constant_values=0.5),
            {"pad_amount": [[0, 0], [1, 2], [0, 0], [0, 3]], "scheme": 0, "pad_constant_value": 0.5},
        ),
        "nearest": (
            "Resize",
            [],
            resized("nearest", "asymmetric"),
            {"transformation_mode": 3, "interpolation_mode": 0},
        ),
        "bilinear": (
            "Resize",
            [],
            resized("linear", "asymmetric"),
            {"transformation_mode": 3, "interpolation_mode": 1},
        ),
        "transpose": ("Transpose", [], X.transpose(0, 3, 1, 2), {"perm": [0, 3, 1, 2]}),
        "reshape": ("Reshape", [], X.reshape(-1, 4), {}),
    }.items()
}


@pytest.mark.parametrize(
    ("write", "layers"),
    [
        pytest.param(write, layers, id=f"{write.__name__} {name}")
        for write, networks in ((dlc.format3, NETWORKS3), (dlc.format4, NETWORKS4))
        for name, layers in networks.items()
    ],
)
@pytest.mark.sweep
def test_a_layer_in_float32_and_in_8_bits(staffa, write, layers):
    due = layers[-1][3]
    got = staffa.output(write(X, layers), {"x": X})
    assert got.shape == due.shape
    assert decibels(got, due) > 100
    # The input and the output are each rounded to 8 bits, which leaves about 40 dB.
    assert decibels(staffa.same_bytes_everywhere(write(X, layers, coded=True), {"x": X})["y"], due) > 30


@pytest.mark.parametrize(
    ("write", "layers"),
    [(dlc.format3, NETWORKS3["uneven padding"]), (dlc.format4, NETWORKS4["conv"])],
    ids=["3", "4"],
)
def test_weights_may_have_an_encoding_for_each_channel(staffa, write, layers):
    model = write(X, layers, coded=True, weight_axis=3)
    assert decibels(staffa.same_bytes_everywhere(model, {"x": X})["y"], layers[-1][3]) > 30


@pytest.mark.parametrize(
    ("write", "layer", "changes", "message"),
    [
        (
            dlc.format3,
            ("Lstm", ["x"], "y", X, {}),
            {},
            "'y_layer' (Lstm): the meaning of this type of DLC layer is not known",
        ),
        (dlc.format3, NETWORKS3["relu"][0], {"type": 2}, "its 'type' is 2, whose meaning is not known"),
        (dlc.format3, NETWORKS3["depthwise"][0], {"padding_mode": 1}, "'padding_mode' is 1"),
        (dlc.format3, NETWORKS3["depthwise"][0], {"padding_strategy": 6}, "'padding_strategy' is 6"),
        (
            dlc.format3,
            NETWORKS3["depthwise"][0],
            {"stride": 2},
            "the file gives 'y' the shape [2, 7, 7, 4], but",
        ),
        (dlc.format3, NETWORKS3["scaling"][0], {"resize_mode": 1}, "'resize_mode' is 1"),
        (
            dlc.format3,
            ("ElementwiseOp", ["x", "x"], "y", X, {}),
            {"op": 0, "coeffs": [1.0, 2.0]},
            "'coeffs' hold 2",
        ),
        (dlc.format4, ("Softmax", ["x"], "y", X, {}), {}, "(Softmax): the meaning of this type"),
        (dlc.format4, NETWORKS4["relu"][0], {"neuron_type": "Elu"}, "'neuron_type' is 'Elu'"),
        (dlc.format4, NETWORKS4["pad"][0], {"scheme": 2}, "'scheme' is 2"),
        (dlc.format4, NETWORKS4["nearest"][0], {"transformation_mode": 0}, "'transformation_mode' is 0"),
    ],
)
def test_what_is_not_known_is_refused_by_name(staffa, write, layer, changes, message):
    assert message in staffa.error("info", write(X, [(*layer[:4], layer[4] | changes)]))


def test_format_2_is_refused_and_a_compressed_archive_is_read(staffa):
    assert "a DLC of format 2" in staffa.error("info", dlc.save(2, {}, {}))
    model = dlc.format3(X, NETWORKS3["fully connected"], compression=zipfile.ZIP_DEFLATED)
    assert decibels(staffa.output(model, {"x": X}), LAYERS3["fully connected"][1]) > 100


def test_a_small_archive_in_zip64_is_read(staffa, monkeypatch):
    """SNPE writes every size as all ones, with its value in an extra field."""
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 0)
        model = dlc.format3(X, NETWORKS3["fully connected"])
    assert b"\xff" * 8 in Path(model).read_bytes().rpartition(b"PK\1\2")[2]
    assert decibels(staffa.output(model, {"x": X}), LAYERS3["fully connected"][1]) > 100


@pytest.mark.parametrize("write", [dlc.format3, dlc.format4])
def test_a_damaged_file_is_an_error_and_never_a_crash(staffa, write):
    whole = Path(
        write(X, (NETWORKS3["stated padding"] if write is dlc.format3 else NETWORKS4["conv"]), coded=True)
    ).read_bytes()
    Path("bad.dlc").write_bytes(whole[:-30])
    assert "cut short" in staffa.error("info", "bad.dlc")
    Path("bad.dlc").write_bytes(whole[:300] + bytes([whole[300] ^ 1]) + whole[301:])
    assert "member 'model': it is damaged" in staffa.error("info", "bad.dlc")

    with zipfile.ZipFile("model.dlc") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    statuses = set()
    for seed in range(60):
        random = np.random.default_rng(seed)
        name = ["model", "model.params"][seed % 2]
        changed = bytearray(members[name])
        changed[random.integers(len(changed))] = random.choice([0, 1, 127, 255])
        with zipfile.ZipFile("bad.dlc", "w") as archive:
            for entry in (members | {name: bytes(changed)}).items():
                archive.writestr(*entry)
        statuses.add(staffa("convert", "bad.dlc", "-o", "bad.stf", status=(0, 1)).returncode)
    assert statuses == {0, 1}


@pytest.mark.parametrize("version", [3, 4])
def test_a_users_operator_gets_its_image_with_channels_last(staffa, build, version):
    udo.copy_plain_package(build)
    report = np.zeros(2048, np.float32)
    if version == 3:
        settings = {"package_name": "Plain", "udo_type": "Describe", "param_list": {}}
        model = dlc.format3(X, [("UDO", ["x"], "y", report, settings)])
    else:
        model = dlc.format4(X, [("Describe", ["x"], "y", report, {"packageName": "Plain"})])
    assert "package 'Plain'; name that one's registration library with --udo" in staffa.error("info", model)
    (seen,) = udo.Described(staffa.output(model, {"x": X}, "--udo", udo.PLAIN)).inputs
    assert seen.layout == "NHWC"
    np.testing.assert_array_equal(seen.elements, X)


def test_nnstreamers_files_add_two(staffa, outside_data):
    x = {"input": np.float32([10])}
    assert staffa.output(outside_data / "dlc" / "add2_float.v2.dlc", x) == 12
    codes = staffa.output(
        outside_data / "dlc" / "add2_uint8.v2.dlc",
        {"input": np.uint8([10])},
        "--runtime",
        "dsp",
        "--buffer-type",
        "TF8",
    )
    assert codes == round(12 * 255 / 257)


def driver_camera(outside_data, shape):
    """A face as openpilot packs one: four phases of luma and two of chroma, from -1 to 1."""
    photo = Image.open(outside_data / "photos" / "astronaut.png").crop((100, 0, 356, 400)).convert("YCbCr")
    luma, blue, red = np.moveaxis(np.asarray(photo.resize((2 * shape[3], 2 * shape[2])), np.float32), 2, 0)
    planes = [
        luma[::2, ::2],
        luma[1::2, ::2],
        luma[::2, 1::2],
        luma[1::2, 1::2],
        blue[::2, ::2],
        red[::2, ::2],
    ]
    return np.stack(planes)[np.newaxis].clip(16, 240) / 128 - 1


def test_openpilots_model_agrees_with_its_onnx_twin(staffa, outside_data):
    model, twin = (outside_data / "dlc" / name for name in ("dmonitoring_089_q.dlc", "dmonitoring_089.onnx"))
    feeds = {"input_img": driver_camera(outside_data, [1, 6, 320, 160])}
    agreement = decibels(staffa.output(model, feeds, "--runtime", "cpu-fp32"), oracle(twin, feeds)["outputs"])
    print(f"{agreement:.1f} dB")
    assert agreement > 20

    staffa("convert", model, "-o", "dlc.stf")
    staffa("convert", twin, "-o", "twin.stf")
    ours, theirs = dlc.conv_weights("dlc.stf"), dlc.conv_weights("twin.stf")
    assert len(ours) == sum(node.op_type in ("Conv", "Gemm") for node in onnx.load(twin).graph.node)
    steps_apart = max(np.abs(values - theirs[name][0]).max() / step for name, (values, step) in ours.items())
    print(f"{steps_apart:.4f} steps")
    # Two converters folded the batch norms, in float32.
    assert steps_apart < 0.5 + 1e-3


@pytest.mark.large
@pytest.mark.parametrize("name", ["089", "0813", "tf_same"])
def test_openpilots_models_run_on_the_dsp_as_they_are(staffa, outside_data, name):
    model = outside_data / "dlc" / f"dmonitoring_{name}_q.dlc"
    inputs = staffa.json("info", model)["inputs"]
    feeds = {
        port["name"]: driver_camera(outside_data, port["shape"])
        if len(port["shape"]) == 4
        else np.zeros(port["shape"], np.float32)
        for port in inputs
    }
    (fixed,) = staffa.same_bytes_everywhere(model, feeds).values()
    print(f"{decibels(fixed, staffa.output(model, feeds, '--runtime', 'cpu-fp32')):.1f} dB from float32")
    assert len(np.unique(fixed)) > 10
    assert staffa.json("bench", model, "--runtime", "dsp")["dsp"]["calls"] == 1
