"""Staffa as a backend in the stock MNN package, against MNN's CPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import parser, save
from PIL import Image
from support import cat, mnn, models
from support.mnn_application import CPU, HEXAGON, apart
from support.models import Graph, decibels, normal, oracle

pytestmark = [pytest.mark.package, pytest.mark.usefixtures("staffa")]
rng = np.random.default_rng(0)
INTERFACES = pytest.mark.parametrize("interface", ["session", "module"])


def expect_like_mnn(found, pieces, least=80):
    for got, due, pieces_run, _ in found:
        assert pieces_run == pieces
        for name in due:
            assert got[name].shape == due[name].shape
            assert decibels(got[name], due[name]) > least, name


def images(*sizes, channels=3):
    return [{"x": normal(rng, batch, channels, height, width)} for batch, height, width in sizes]


def with_a_foreign_middle():
    """Staffa does not read Det."""
    graph = Graph(17, x=["batch", 3, "height", "width"])
    x = graph.node("Relu", graph.node("Conv", "x", normal(rng, 6, 3, 1, 1)), name="early")
    square = graph.node("Reshape", graph.node("Conv", x, normal(rng, 4, 6, 1, 1)), np.int64([-1, 2, 2]))
    middle = graph.node("Det", square, name="middle")
    graph.node("Add", graph.node("Abs", middle), graph.node("ReduceMax", x, keepdims=0), name="y")
    return mnn.convert(graph.save(outputs=["y"]))


@INTERFACES
@pytest.mark.large
def test_the_float_detector_is_one_piece_and_matches_mnn(outside_data, interface):
    picture = Image.open(outside_data / "photos" / "astronaut.png").convert("RGB").resize((320, 240))
    feeds = {"input": (np.asarray(picture, np.float32).transpose(2, 0, 1)[np.newaxis] - 127) / 128}
    options = {"is_packed": True} if interface == "module" else {}
    path = outside_data / "mnn" / "RFB-320.mnn"
    found, said = apart("runs", path, [feeds], ["scores", "boxes"], interface, runtime="", **options)
    print({name: decibels(found[0][0][name], due) for name, due in found[0][1].items()})
    expect_like_mnn(found, pieces=1)
    assert said == ""


@pytest.mark.parametrize(
    ("interface", "options"),
    [("session", {}), ("module", {}), ("module", {"shape_mutable": False}), ("module", {"rearrange": True})],
)
def test_an_input_may_change_its_size_and_its_values(interface, options):
    graph = Graph(17, x=["batch", 3, "height", "width"])
    x = graph.node("Conv", "x", normal(rng, 5, 3, 3, 2), normal(rng, 5), strides=[2, 1], name="image")
    # MNN works these sizes out, so they reach the backend as constants that change.
    sizes = graph.node("Concat", graph.node("Shape", x, end=3), np.int64([-1, 1]), axis=0)
    graph.node("Reshape", graph.node("Mul", x, normal(rng, 5, 1, 1)), sizes, name="y")
    graph.node("ArgMax", x, axis=1, name="best")
    outputs = ["image", "y", "best"]
    samples = images((1, 9, 8), (1, 9, 8), (2, 5, 13), (1, 9, 8))
    found, said = apart(
        "runs", mnn.convert(graph.save(outputs=outputs)), samples, outputs, interface, **options
    )
    expect_like_mnn(found, pieces=1)
    assert said == ""


@INTERFACES
def test_what_staffa_does_not_take_stays_on_mnns_cpu(interface):
    samples = images((1, 4, 5), (2, 3, 7))
    found, said = apart("runs", with_a_foreign_middle(), samples, ["y"], interface)
    expect_like_mnn(found, pieces=2)
    assert said.count("stay on MNN's CPU") == 1
    assert "such as 'middle'" in said
    assert "Staffa does not read this MNN operator" in said


def test_with_only_the_dsp_listed_a_float_model_stays_on_mnns_cpu():
    model = mnn.convert(models.classifier().save())
    outputs = list(oracle("model.onnx", images((1, 8, 6))[0]))
    found, said = apart("runs", model, images((1, 8, 6)), outputs, runtime="dsp")
    expect_like_mnn(found, pieces=0)
    assert "the DSP needs it in fixed point" in said


@pytest.mark.parametrize("flags", ["--saveExternalData", "--saveExternalData --weightQuantBits 8"])
def test_weights_in_another_file_are_found(flags):
    graph = Graph(x=[1, 64, 4, 4])
    graph.node("Tanh", graph.node("Conv", "x", normal(rng, 64, 64, 1, 1, deviation=0.1)), name="y")
    model = mnn.convert(graph.save(), *flags.split())
    assert Path(f"{model}.weight").stat().st_size > 4000
    ((got, due, pieces, _),), _ = apart("runs", model, images((1, 4, 4), channels=64), ["y"])
    assert pieces == 1
    assert decibels(got["y"], due["y"]) > 60


def test_a_static_model_shares_the_work_with_mnns_own_kernels():
    graph = Graph(x=[1, 3, 6, 6])
    x = graph.node("Conv", "x", normal(rng, 4, 3, 1, 1))
    both = graph.node("Concat", graph.node("Transpose", x, perm=[0, 1, 3, 2]), graph.node("Abs", x), axis=1)
    graph.node("Conv", both, normal(rng, 2, 8, 2, 1), name="y")
    Path("sizes.txt").write_text("input_size = 1\ninput_names = x\ninput_dims = 1x3x6x6\n")
    model = mnn.convert(graph.save(), "--saveStaticModel", "--inputConfigFile", "sizes.txt")
    found, _ = apart("runs", model, images((1, 6, 6), (1, 6, 6)), ["y"])
    assert found[0][2] > 1
    expect_like_mnn(found, pieces=found[0][2])


def test_a_loop_sees_each_step_and_keeps_each_result():
    text = """<ir_version: 8, opset_import: ["": 13]> counted (float[2] x) => (float[2] y, float[5, 2] all)
        <int64 count = {5}, bool go = {1}> {
          y, all = Loop(count, go, x) <body = step
              (int64 i, bool c, float[2] a) => (bool d, float[2] b, float[2] e) {
            f = Cast<to = 1>(i)
            b = Add(a, f)
            e = Mul(b, b)
            d = Identity(c)
          }>
        }"""
    save(parser.parse_model(text), "model.onnx")
    feeds = {"x": np.float32([1, -20])}
    ((got, _, pieces, _),), _ = apart("runs", mnn.convert("model.onnx"), [feeds], ["y", "all"], "module")
    assert pieces >= 5
    for name, due in oracle("model.onnx", feeds).items():
        np.testing.assert_array_equal(got[name], due)


def test_a_sequence_stays_with_mnn():
    graph = Graph(13, x=[3, 4])
    parts = graph.node("SplitToSequence", graph.node("Neg", "x"), axis=0)
    longer = graph.node("SequenceInsert", parts, graph.node("SequenceAt", parts, np.int64(1)))
    graph.node("Abs", graph.node("ConcatFromSequence", longer, axis=0), name="y")
    feeds = {"x": normal(rng, 3, 4)}
    found, _ = apart("runs", mnn.convert(graph.save(outputs=["y"])), [feeds], ["y"], "module")
    expect_like_mnn(found, pieces=2)
    np.testing.assert_array_equal(found[0][0]["y"], np.abs(feeds["x"][[0, 1, 2, 1]]))


def test_the_results_of_two_runs_stay_apart_and_outlive_their_module():
    model = mnn.convert(models.single("Neg", [1, 3, 2, 2]))
    first, second = images((1, 2, 2), (1, 2, 2))
    difference, _ = apart("difference_of_two_runs", model, first, second, "y")
    np.testing.assert_array_equal(difference, second["x"] - first["x"])


def test_a_callback_reads_tensors_inside_a_piece():
    model, (feeds,) = with_a_foreign_middle(), images((1, 4, 5))
    (got, _), (due, _) = (apart("seen_by_callbacks", model, feeds, backend) for backend in (HEXAGON, CPU))
    shared = got.keys() & due.keys()
    assert {"middle", "y"} < shared
    assert all(np.any(array) for array in got.values())
    assert min(decibels(got[name].ravel(), due[name].ravel()) for name in shared) > 80


def quantized_by_mnn(source, pictures, side, mean, deviation):
    settings = {"mean": mean, "normal": [1 / number for number in deviation], "path": f"{pictures}/"}
    return mnn.quantize(mnn.convert(source), settings | {"width": side, "height": side})


def expect_as_close_as_mnn(found, source, samples, output):
    due = np.concatenate([oracle(source, feeds)[output] for feeds in samples])
    ours, theirs = (decibels(np.concatenate([run[side][output] for run in found]), due) for side in (0, 1))
    print(f"Against float32: {ours:.1f} dB through Staffa, and {theirs:.1f} dB on MNN's CPU")
    assert [run[2:] for run in found] == [(1, 1)] * len(samples)
    assert ours > theirs - 0.5 > 10


@INTERFACES
def test_an_int8_network_takes_one_call_to_the_dsp(interface):
    graph = Graph(x=[1, 3, 16, 16])
    x = graph.node("Relu", graph.node("Conv", "x", normal(rng, 16, 3, 3, 3), normal(rng, 16), pads=[1] * 4))
    x = graph.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = graph.node("Add", x, graph.node("Conv", x, normal(rng, 16, 16, 3, 3, deviation=0.1), pads=[1] * 4))
    graph.node("Conv", graph.node("Relu", x), normal(rng, 8, 16, 2, 2), name="y")
    Path("pictures").mkdir()
    pixels = rng.integers(0, 256, (10, 16, 16, 3), np.uint8)
    for index, picture in enumerate(pixels[2:]):
        Image.fromarray(picture).save(f"pictures/{index}.png")
    model = quantized_by_mnn(graph.save(), "pictures", 16, [127.5] * 3, [127.5] * 3)
    samples = [
        {"x": np.float32(picture.transpose(2, 0, 1)[np.newaxis] / 127.5 - 1)} for picture in pixels[:2]
    ]
    found, said = apart("runs", model, samples, ["y"], interface, runtime="")
    expect_as_close_as_mnn(found, "model.onnx", samples, "y")
    assert said == ""


@pytest.mark.download
def test_resnet18_from_mnns_quantiser_takes_one_call_to_the_dsp(outside_data):
    cat.write_pretrained_job()
    mean, deviation = ([float(number) for number in text.split(",")] for text in cat.IMAGENET[1:4:2])
    model = quantized_by_mnn("resnet18.onnx", "calibration", 224, mean, deviation)
    pictures = [
        np.asarray(Image.open(path).convert("RGB").resize((224, 224)))
        for path in sorted((outside_data / "photos").iterdir())
    ]
    samples = [{"image": np.float32((x - mean) / deviation).transpose(2, 0, 1)[np.newaxis]} for x in pictures]
    found, _ = apart("runs", model, samples, ["logits"], runtime="dsp")
    expect_as_close_as_mnn(found, "resnet18.onnx", samples, "logits")


def test_a_thousand_sessions_leak_nothing():
    (ours, theirs), _ = apart("growth", with_a_foreign_middle(), images((1, 4, 5))[0], ["y"], 500)
    print("Heap bytes, descriptors, threads and pieces:", ours, "and on MNN's CPU:", theirs)
    assert ours[1:] == [0, 0, 2000]
    # The smallest block, lost by each session of one interface, would make 16,000 bytes.
    assert ours[0] < 8000


def test_a_wrong_list_of_runtimes_is_an_error_and_no_fallback():
    model = mnn.convert(models.single("Neg", [4]))
    status, said = apart("status_of_a_run", model, {}, "npu")
    assert status != 0
    assert "no runtime 'npu'" in said
    assert "with STAFFA_RUNTIME as 'npu', there is no runtime 'npu'" in refusal(STAFFA_RUNTIME="npu")


def refusal(**environment):
    script = "import staffa.mnn\ntry: staffa.mnn.register()\nexcept staffa.Error as error: print(error)"
    return subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment, text=True)


@pytest.mark.skipif("STAFFA_TEST_OLD_MNN" not in os.environ, reason="./dev test installs MNN 3.0.0")
def test_another_version_of_mnn_is_refused_by_name():
    assert "this is MNN 3.0.0, and Staffa's backend was checked with MNN 3.6.1" in refusal(
        PYTHONPATH=os.environ["STAFFA_TEST_OLD_MNN"]
    )


@pytest.mark.parametrize(
    ("host", "said"),
    [
        ("usual", "registered as type 10, with the folder ."),
        ("taken", "already has a backend for MNN_FORWARD_HEXAGON"),
        ("changed", "its classes differ from that release's"),
    ],
)
def test_a_cpp_application_whose_mnn_has_todays_strings(build, host, said):
    printed = subprocess.check_output([build / "bin" / "mock_mnn_application", host], text=True)
    assert said in printed
