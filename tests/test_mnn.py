"""MNN files, against MNN's own runtime."""

import os
from pathlib import Path

import numpy as np
import pytest
from onnx.numpy_helper import from_array
from PIL import Image
from support import mnn, models
from support.models import Graph, decibels, normal, oracle

rng = np.random.default_rng(0)


def agreement(staffa, model, feeds, *flags, layout="NCHW"):
    """That of the worst output, in decibels."""
    got = staffa.outputs(model, feeds, *flags)
    due = mnn.run(model, feeds, got, layout)
    assert [(a.shape, a.dtype) for a in got.values()] == [(a.shape, a.dtype) for a in due.values()]
    worst = min(decibels(got[name], due[name]) for name in due)
    print(f"{worst:.1f} dB")
    return worst


def photo(outside_data, width, height):
    image = Image.open(outside_data / "photos" / "astronaut.png").convert("RGB").resize((width, height))
    return np.asarray(image, np.float32).transpose(2, 0, 1)[np.newaxis].copy()


@pytest.mark.skipif("STAFFA_TEST_OLD_MNN" not in os.environ, reason="./dev test installs MNN 3.0.0")
def test_the_samples_match_mnn_and_their_twin(staffa, outside_data):
    folder = outside_data / "mnn"
    feeds = {"input": (photo(outside_data, 320, 240) - 127) / 128}
    assert agreement(staffa, folder / "RFB-320.mnn", feeds, layout="NC4HW4") > 80
    coded = folder / "RFB-320-quant-KL-5792.mnn"
    twin = oracle(folder / "version-RFB-320_simplified.onnx", feeds)
    theirs = mnn.run(coded, feeds, twin, "NC4HW4", is_old=True)
    ours, on_dsp = (staffa.outputs(coded, feeds, "--runtime", order) for order in ("cpu", "dsp,cpu"))
    for name, due in twin.items():
        np.testing.assert_array_equal(on_dsp[name], ours[name])
        print(
            name, decibels(ours[name], theirs[name]), decibels(ours[name], due), decibels(theirs[name], due)
        )
        # Two 8-bit runtimes round apart, but are closer to each other than to float32.
        assert decibels(ours[name], theirs[name]) > decibels(theirs[name], due)
        assert decibels(ours[name], due) > decibels(theirs[name], due) - 1
    report = staffa.json("info", coded, "--runtime", "dsp,cpu")
    assert sum(node["macs"] for node in report["nodes"] if node["runtime"] == "dsp") > 0.8 * report["macs"]


@pytest.mark.large
@pytest.mark.parametrize("name", ["resnet18", "yunet", "yolox_nano"])
def test_a_converted_network_matches_mnn_and_then_runs_on_the_dsp(staffa, outside_data, name):
    if name == "resnet18":
        feeds, source = models.seeded_resnet18(), "resnet18.onnx"
    else:
        (source,) = (outside_data / "models" / name).glob("*.onnx")
        feeds = (
            {"input": photo(outside_data, 192, 160)}
            if name == "yunet"
            else {"images": photo(outside_data, 416, 416)}
        )
    model = mnn.convert(source)
    assert agreement(staffa, model, feeds) > 60
    due = staffa.outputs(model, feeds)
    for output, array in staffa.outputs(source, feeds).items():
        assert decibels(due[output], array) > 80
    fixed = staffa.same_bytes_everywhere(staffa.quantize(model, feeds), feeds)
    assert min(decibels(fixed[output], due[output]) for output in due) > 15


def small_network(kept=1.0):
    graph = Graph(x=[1, 16, 9, 8])
    # MNN would compute a square window by Winograd's method, which costs it 50 dB.
    sparse = normal(rng, 32, 64, 3, 2) * (rng.random((32, 64, 3, 2)) < kept)
    x = graph.node("Relu", graph.node("Conv", "x", normal(rng, 64, 16, 1, 1), normal(rng, 64)))
    x = graph.node(
        "Conv", graph.node("Conv", x, normal(rng, 64, 1, 3, 3), group=64), sparse, pads=[1, 0, 1, 1]
    )
    graph.node(
        "Mul",
        graph.node("ConvTranspose", x, normal(rng, 32, 8, 2, 2), strides=[2, 2]),
        normal(rng, 1, 8, 14, 12),
        name="y",
    )
    return graph.save(), {"x": normal(rng, 1, 16, 9, 8)}


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("--fp16", 1),
        ("--weightQuantBits 8", 1),
        ("--weightQuantBits 8 --weightQuantAsymmetric=0", 1),
        ("--weightQuantBits 4 --weightQuantBlock 32", 1),
        ("--weightQuantBits 3", 1),
        ("--weightQuantBits 8 --weightQuantScaleBit 16", 1),
        ("--weightQuantBits 8", 0.05),
        ("--weightQuantBits 8 --weightQuantAsymmetric=0", 0.05),
        ("--detectSparseSpeedUp", 0.05),
    ],
)
def test_compressed_weights_are_widened_and_can_be_quantised(staffa, flags, kept):
    source, feeds = small_network(kept)
    model = mnn.convert(source, *flags.split())
    assert Path(model).stat().st_size < 0.6 * Path(source).stat().st_size
    assert agreement(staffa, model, feeds) > 100
    fixed = staffa.same_bytes_everywhere(staffa.quantize(model, feeds), feeds)
    assert decibels(fixed["y"], staffa.output(model, feeds)) > 20


def test_a_network_from_mnns_quantiser_runs_in_fixed_point(staffa):
    graph = Graph(x=[1, 3, 16, 16])
    x = graph.node("Relu", graph.node("Conv", "x", normal(rng, 16, 3, 3, 3), normal(rng, 16), pads=[1] * 4))
    x = graph.node(
        "Add", x, graph.node("Conv", x, normal(rng, 16, 1, 3, 3, deviation=0.3), group=16, pads=[1] * 4)
    )
    graph.node("Conv", x, normal(rng, 8, 16, 2, 2), strides=[2, 2], name="y")
    Path("photos").mkdir()
    pixels = rng.integers(0, 256, (8, 16, 16, 3), np.uint8)
    for index, picture in enumerate(pixels):
        Image.fromarray(picture).save(f"photos/{index}.png")
    settings = {"mean": [127.5] * 3, "normal": [1 / 127.5] * 3, "width": 16, "height": 16, "path": "photos/"}
    mnn.quantize(mnn.convert(graph.save()), settings)

    feeds = {"x": np.float32(pixels[:1].transpose(0, 3, 1, 2) / 127.5 - 1)}
    ours, theirs = (
        staffa.same_bytes_everywhere("int8.mnn", feeds)["y"],
        mnn.run("int8.mnn", feeds, ["y"])["y"],
    )
    assert decibels(ours, theirs) > decibels(theirs, oracle("model.onnx", feeds)["y"]) > 25


def test_operators_that_the_converter_writes_for_onnx(staffa):
    graph = Graph(17, x=[2, 4, "height", 8])
    node, x = graph.node, "x"
    image, positive = node("Conv", x, normal(rng, 4, 4, 1, 1)), node("Add", node("Abs", x), np.float32(0.5))
    rows = node("Reshape", x, np.int64([0, 36, 8]))
    scales, sizes = np.float32([1, 1, 2, 1.5]), np.int64([2, 4, 5, 11])
    outputs = [
        *(
            node(op, image)
            for op in (
                "Sigmoid",
                "Tanh",
                "HardSwish",
                "HardSigmoid",
                "LeakyRelu",
                "Elu",
                "Selu",
                "Softplus",
                "Erf",
                "Neg",
                "Floor",
                "Exp",
            )
        ),
        *(node(op, positive) for op in ("Sqrt", "Log", "Reciprocal")),
        *(node(op, positive, image) for op in ("Sub", "Mul", "Max", "Min")),
        node("Div", image, positive),
        node("Pow", positive, np.float32(1.5)),
        node("Where", node("Greater", x, image), x, positive),
        node("Clip", image, np.float32(-1), np.float32(2)),
        node("PRelu", image, normal(rng, 4, 1, 1)),
        node("BatchNormalization", x, *normal(rng, 3, 4), np.float32([1, 2, 3, 4])),
        node("InstanceNormalization", image, *normal(rng, 2, 4)),
        node("LayerNormalization", rows, *normal(rng, 2, 8)),
        node("LRN", image, size=3, alpha=0.5),
        node("Softmax", image, axis=1),
        node(
            "Conv", x, normal(rng, 6, 2, 3, 2), group=2, strides=[2, 1], pads=[0, 1, 2, 0], dilations=[1, 2]
        ),
        node("Conv", x, normal(rng, 6, 4, 2, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
        node(
            "ConvTranspose",
            x,
            normal(rng, 4, 3, 3, 2),
            normal(rng, 3),
            strides=[2, 2],
            pads=[1, 0, 1, 0],
            output_padding=[1, 0],
        ),
        node("ConvTranspose", x, normal(rng, 4, 1, 4, 4), group=4, strides=[2, 2], pads=[1] * 4),
        node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        node("MaxPool", x, kernel_shape=[2, 3], strides=[1, 1], pads=[0, 1, 1, 1]),
        *(
            node(
                "AveragePool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, count_include_pad=counts
            )
            for counts in (0, 1)
        ),
        node(
            "Gemm",
            node("Flatten", node("GlobalAveragePool", image)),
            normal(rng, 5, 4),
            normal(rng, 5),
            transB=1,
        ),
        node("MatMul", rows, node("Transpose", rows, perm=[0, 2, 1])),
        *(
            node("Resize", image, "", scales, mode="linear", coordinate_transformation_mode=mode)
            for mode in ("half_pixel", "align_corners", "asymmetric")
        ),
        node("Resize", image, "", "", sizes, mode="nearest"),
        *(node(f"Reduce{kind}", image, axes=[1, 3], keepdims=0) for kind in ("Mean", "Max", "Min", "L1")),
        node("ArgMax", x, axis=1),
        *node("Split", image, np.int64([1, 3]), axis=1, outputs=2),
        *node("Split", x, axis=2, outputs=3),
        node("Slice", x, np.int64([1, -6]), np.int64([8, 99]), np.int64([2, 3]), np.int64([3, 2])),
        node("Gather", x, np.int64([3, 0]), axis=1),
        *(
            node("Pad", x, np.int64([0, 0, 1, 2, 0, 0, 0, 3]), mode=mode)
            for mode in ("constant", "reflect", "edge")
        ),
        *(node("DepthToSpace", image, blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
        node("Shape", x, start=1, end=-1),
        node("Tile", rows, np.int64([1, 1, 2])),
        node(
            "Expand",
            node("Unsqueeze", rows, np.int64([1])),
            node("Concat", node("Shape", x, end=2), np.int64([36, 8]), axis=0),
        ),
        # Without a stated value, MNN's converter writes uninitialised memory.
        node("Add", x, node("ConstantOfShape", node("Shape", image), value=from_array(np.float32([1.5])))),
    ]
    model, feeds = mnn.convert(graph.save(outputs=outputs)), {"x": normal(rng, 2, 4, 9, 8)}
    got, due = staffa.outputs(model, feeds), mnn.run(model, feeds, outputs)
    assert {name: array.shape for name, array in got.items()} == {
        name: array.shape for name, array in due.items()
    }
    # MNN's exponential is an approximation.
    assert {
        name: decibels(got[name], due[name]) for name in outputs if not decibels(got[name], due[name]) > 60
    } == {}


def test_operators_of_detection_heads(staffa):
    graph = Graph(17, x=[2, 4, 9, 8], boxes=[1, 30, 4], scores=[1, 1, 30])
    node, x = graph.node, "x"
    grid = np.float32(rng.uniform(-1.2, 1.2, (2, 3, 5, 2)))
    places = np.argsort(rng.random((2, 4, 9, 8)), 2)[:, :, :3]
    outputs = [
        *node("TopK", x, np.int64([3]), axis=1, outputs=2),
        *node("TopK", x, np.int64([2]), largest=0, outputs=2),
        node("NonMaxSuppression", "boxes", "scores", np.int64([25]), np.float32([0.3]), np.float32([0.2])),
        node("GridSample", x, grid, align_corners=1),
        node("GridSample", x, grid, mode="nearest", padding_mode="border"),
        node(
            "RoiAlign",
            x,
            np.float32([[0, 1, 5, 7], [2.5, 2, 6, 4]]),
            np.int64([1, 0]),
            output_height=2,
            output_width=3,
            sampling_ratio=2,
        ),
        node("GatherND", x, np.int64([[1, 2], [0, 3]])),
        node("GatherND", x, np.int64([[[1], [3]], [[2], [0]]]), batch_dims=1),
        node("GatherND", x, rng.integers(0, 9, (2, 4, 1)), batch_dims=2),
        node("Mod", node("Cast", node("Mul", x, np.float32(9)), to=7), np.int64([4, -3] * 4), fmod=1),
        node("GatherElements", x, places, axis=2),
        node("ScatterElements", x, places, normal(rng, *places.shape), axis=2),
        node("ScatterND", x, np.int64([[1, 2], [0, 3]]), normal(rng, 2, 9, 8)),
        *(node(op, x) for op in ("Round", "Sinh", "Cosh", "Asinh", "Identity")),
    ]
    feeds = {"x": normal(rng, 2, 4, 9, 8), "boxes": rng.random((1, 30, 4), np.float32)}
    feeds["scores"] = rng.random((1, 1, 30), np.float32)
    source = graph.save(outputs=outputs)
    got = staffa.outputs(mnn.convert(source), feeds)
    for name, due in oracle(source, feeds).items():
        assert got[name].shape == due.shape, name
        np.testing.assert_allclose(got[name], due, rtol=1e-5, atol=1e-5, err_msg=name)


def test_where_mnns_kernels_fail_the_source_model_decides(staffa):
    # Its cubic resizing is wrong near the edges, and this slice corrupts its heap.
    graph = Graph(x=[2, 4, 9, 8])
    outputs = [
        graph.node("Resize", "x", "", "", np.int64([2, 4, 5, 11]), mode="cubic"),
        graph.node("Slice", "x", *np.int64([[1, -1], [8, 0], [2, 3], [3, -2]])),
    ]
    source, feeds = graph.save(outputs=outputs), {"x": normal(rng, 2, 4, 9, 8)}
    got = staffa.outputs(mnn.convert(source), feeds)
    assert min(decibels(got[name], due) for name, due in oracle(source, feeds).items()) > 100


def test_blocks_with_uneven_edges_follow_tensorflows_definition(staffa):
    # MNN's runtime shifts these when the top and the left differ.
    x = normal(rng, 2, 5, 8, 3)
    split = np.pad(x, [(0, 0), (0, 1), (3, 1), (0, 0)]).reshape(2, 3, 2, 4, 3, 3)
    due = split.transpose(2, 4, 0, 1, 3, 5).reshape(12, 3, 4, 3)
    for kind, given, wanted in (("SpaceToBatchND", x, due), ("BatchToSpaceND", due, x)):
        model = mnn.chain(given.shape, "NHWC", (kind, "SpaceBatch", blocks([2, 3], [[0, 1], [3, 1]])))
        np.testing.assert_array_equal(staffa.output(model, {"x": given}), wanted, strict=True)


def conversion(source, destination):
    return ("ConvertTensor", "TensorConvertInfo", {"source": source, "dest": destination})


def blocks(sizes, edges):
    return {
        key: {"dims": np.shape(numbers), "dataType": "DT_INT32", "int32s": np.ravel(numbers).tolist()}
        for key, numbers in (("blockShape", sizes), ("padding", edges))
    }


CONV = {
    "common": {"kernelX": 2, "kernelY": 3, "strideX": 2, "outputCount": 4, "padMode": "SAME", "relu6": True},
    "weight": normal(rng, 72).tolist(),
    "bias": [1, 2, 3, 4],
}
PACKED_CONV = [conversion("NHWC", "NC4HW4"), ("Convolution", "Convolution2D", CONV)]
UNPACK = conversion("NC4HW4", "NHWC")
POOL = {"kernelX": 3, "kernelY": 2, "strideX": 2, "strideY": 2, "type": "AVEPOOL"}


@pytest.mark.parametrize(
    ("layout", "operators"),
    [
        (
            "NHWC",
            [
                *PACKED_CONV,
                ("Pooling", "Pool", POOL | {"padType": "SAME"}),
                UNPACK,
                ("Softmax", "Axis", {"axis": -1}),
            ],
        ),
        (
            "NHWC",
            [
                *PACKED_CONV,
                UNPACK,
                ("Reshape", "Reshape", {"dimType": "NHWC"}, [1, -1, 2]),
                ("Reduction", "ReductionParam", {"operation": "MEAN"}, [1]),
            ],
        ),
        (
            "NHWC",
            [*PACKED_CONV, ("Interp", "Interp", {"resizeType": 2, "halfPixelCenters": True}, [7, 9]), UNPACK],
        ),
        ("NHWC", [*PACKED_CONV, ("Shape", None, None)]),
        ("NHWC", [*PACKED_CONV, ("Reshape", "Reshape", {"dimType": "NHWC"}, [1, 12, 1, 8]), UNPACK]),
        ("NHWC", [("CumSum", "CumSum", {"exclusive": True, "reverse": True}, 2)]),
        (
            "NHWC",
            [
                conversion("NHWC", "NC4HW4"),
                ("SpaceToBatchND", "SpaceBatch", blocks([2, 2], [[2, 4], [2, 2]])),
                ("Convolution", "Convolution2D", CONV),
                ("BatchToSpaceND", "SpaceBatch", blocks([2, 2], [[0, 1], [0, 2]])),
                UNPACK,
            ],
        ),
        ("NHWC", [("SpaceToBatchND", "SpaceBatch", blocks([3, 2], [[0, 0], [0, 0]]))]),
        (
            "NHWC",
            [
                ("Padding", None, None, [[0, 0], [1, 1], [2, 0], [0, 1]]),
                ("SpaceToDepth", "DepthSpaceParam", {"blockSize": 2}),
            ],
        ),
        (
            "NHWC",
            [
                (
                    "StridedSlice",
                    "StridedSliceParam",
                    {"beginMask": 2, "endMask": 5, "shrinkAxisMask": 8},
                    [0, 3, 1, 2],
                    [0, 5, 0, 3],
                    [1, 2, 1, 1],
                )
            ],
        ),
        (
            "NHWC",
            [
                ("SliceTf", None, None, [0, 1, 2, 0], [1, -1, 3, 2]),
                ("ExpandDims", "ExpandDims", {}, 1),
                ("Pack", "PackParam", {"axis": 2}),
                ("Squeeze", "SqueezeParam", {}),
            ],
        ),
        (
            "NC4HW4",
            [
                ("Scale", "Scale", {"channels": 6, "scaleData": [1, 2, 3, 4, 5, 6], "biasData": [1] * 6}),
                ("Pooling", "Pool", POOL | {"padX": 1}),
            ],
        ),
        (
            "NC4HW4",
            [
                ("Normalize", "Normalize", {"eps": 0.1, "scale": [1, 2, 3, 4, 5, 6]}),
                ("Resize", "Resize", {"xScale": 2, "yScale": 1.5}),
            ],
        ),
        (
            "NC4HW4",
            [
                ("ReLU", "Relu", {"slope": 0.25}),
                ("Interp", "Interp", {"resizeType": 1, "outputWidth": 5, "outputHeight": 13}),
            ],
        ),
    ],
)
def test_layouts_and_operators_of_tensorflow_and_caffe(staffa, layout, operators):
    feeds = {"x": normal(rng, 1, 6, 8, 3)}
    assert agreement(staffa, mnn.chain([1, 6, 8, 3], layout, *operators), feeds, layout=layout) > 60


def test_pooling_and_resizing_along_one_axis(staffa):
    graph = Graph(13, x=[1, 5, 17])
    pooled = graph.node("MaxPool", "x", kernel_shape=[3], strides=[2], pads=[1, 1])
    mean = graph.node("AveragePool", "x", kernel_shape=[2], strides=[2])
    resized = graph.node("Resize", "x", "", np.float32([1, 1, 2]), mode="linear")
    graph.save(outputs=[pooled, mean, resized])
    feeds = {"x": normal(rng, 1, 5, 17)}
    got = staffa.outputs(mnn.convert("model.onnx"), feeds)
    assert min(decibels(got[name], due) for name, due in oracle("model.onnx", feeds).items()) > 100


@pytest.mark.large
def test_a_published_model_that_scatters_onto_zeros(staffa, outside_data):
    models = sorted((outside_data / "mnn").glob("hyperlpr_*.mnn"))
    assert models
    for model in models:
        (port,) = staffa.json("info", model)["inputs"]
        feeds = {port["name"]: photo(outside_data, *port["shape"][:1:-1]) / 255}
        assert agreement(staffa, model, feeds) > 80


def test_the_end_of_a_caffe_ssd(staffa):
    variances = [0.1, 0.1, 0.2, 0.2]
    prior = {
        "minSizes": [9],
        "maxSizes": [14],
        "aspectRatios": [2],
        "variances": variances,
        "flip": True,
        "offset": 0.5,
    }
    output = {
        "classCount": 3,
        "nmsThresholdold": 0.3,
        "nmsTopK": 100,
        "keepTopK": 6,
        "confidenceThreshold": 0.5,
        "shareLocation": True,
    }
    feeds = {
        "map": normal(rng, 1, 2, 3, 4),
        "image": normal(rng, 1, 3, 24, 40),
        "offsets": normal(rng, 1, 192, 1, 1),
        "scores": rng.uniform(0, 1, (1, 144, 1, 1)).astype(np.float32),
    }
    layers = [
        ("PriorBox", "PriorBox", prior, [0, 1], 1),
        ("DetectionOutput", "DetectionOutput", output, [2, 3, 4], 1),
    ]
    model = mnn.network(feeds, "NC4HW4", layers)
    assert agreement(staffa, model, feeds, layout="NC4HW4") > 100


def test_the_end_of_a_tensorflow_ssd(staffa):
    limits = {"maxDetections": 6, "maxClassesPerDetection": 1, "nmsScoreThreshold": 0.5, "iouThreshold": 0.3}
    settings = limits | {"numClasses": 3, "centerSizeEncoding": [10, 8, 5, 4]}
    feeds = {
        "offsets": normal(rng, 1, 60, 4),
        "scores": rng.uniform(0, 1, (1, 60, 4)).astype(np.float32),
        "anchors": rng.uniform(0.2, 0.7, (60, 4)).astype(np.float32),
    }
    model = mnn.network(
        feeds, "NHWC", [("DetectionPostProcess", "DetectionPostProcessParam", settings, [0, 1, 2], 4)]
    )
    assert agreement(staffa, model, feeds, layout="NHWC") > 100


def test_what_is_not_read_is_named(staffa):
    model = mnn.chain([1, 4], "NCHW", ("UnaryOp", "UnaryOp", {"opType": "ERFINV"}), ("Where", None, None))
    message = staffa.error("info", model)
    assert "'t1' (UnaryOp): its 'opType' is 27" in message
    assert "'t2' (Where): Staffa does not read this MNN operator" in message
    assert "without --saveExternalData" in staffa.error(
        "info", mnn.convert(small_network()[0], "--saveExternalData")
    )


def test_a_damaged_file_is_an_error_and_never_a_crash(staffa):
    whole = Path(mnn.convert(models.classifier().save(), "--weightQuantBits", 4)).read_bytes()
    Path("bad.mnn").write_bytes(whole[: len(whole) // 2])
    assert "cut short" in staffa.error("info", "bad.mnn")
    statuses = set()
    for seed in range(100):
        random = np.random.default_rng(seed)
        changed = bytearray(whole)
        changed[random.integers(len(changed))] = random.choice([0, 1, 127, 255])
        Path("bad.mnn").write_bytes(changed)
        statuses.add(staffa("convert", "bad.mnn", "-o", "bad.stf", status=(0, 1)).returncode)
    assert statuses == {0, 1}
