"""Each of the quantiser's steps, on a model that is ruined without it."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.models import Graph, decibels, normal, oracle, single, write_samples
from support.quantizing import COMMAND, accuracy_on, bits_of, encoding_of, quantize


def accuracy(staffa, feeds, *flags, runtime="cpu"):
    """Of the only output."""
    quantize(staffa, *flags)
    (due,) = oracle("model.onnx", feeds).values()
    return decibels(staffa.output("model.stf", feeds, "--runtime", runtime), due)


@pytest.mark.parametrize(
    ("values", "bits", "step", "zero_point"),
    [
        ([5, 10], 8, 0.0392157, 0),
        ([-20, -6], 8, 0.0784314, 255),
        ([-5.1, 5.1], 8, 0.04, 128),
        ([-1.8, -1, 0, 0.5], 8, 0.0090196, 200),
        ([-1.8, -1, 0, 0.5], 16, 3.509575e-5, 51288),
        ([0, 0], 8, 3.92157e-5, 0),
        ([-0.00094, 0.001], 8, 3.92157e-5, 24),
    ],
)
def test_snpes_rule_gives_its_worked_values(staffa, values, bits, step, zero_point):
    single("Identity", [len(values)])
    (feeds,) = write_samples([{"x": np.float32(values)}])
    quantize(staffa, "--ranges", "tf", "--activations", bits)
    assert encoding_of(staffa, "x") == (bits, pytest.approx(step, rel=1e-5), zero_point)
    if len(values) == 4:
        single("Transpose", [4])
        quantize(staffa, "--ranges", "tf", "--activations", bits)
        codes = np.round(staffa.output("model.stf", feeds) / step) + zero_point
        assert codes.tolist() == {8: [0, 89, 200, 255], 16: [0, 22795, 51288, 65535]}[bits]


def test_min_max_and_percentile(staffa):
    single("Abs", [10_000])
    x = np.linspace(0, 1, 10_000, dtype=np.float32)
    x[:5] = 10
    write_samples([{"x": x}])
    quantize(staffa, "--ranges", "min-max", "--activations", 8)
    assert encoding_of(staffa, "y")[1] == pytest.approx(10 / 255)
    quantize(staffa, "--ranges", "percentile", "--percentile", 99, "--activations", 8)
    assert encoding_of(staffa, "y")[1] == pytest.approx(0.99 / 255, rel=0.01)


def test_least_error_spends_no_codes_where_the_activation_is_flat(staffa):
    graph = Graph(x=[1, 1, 64, 64])
    graph.node(
        "HardSwish",
        graph.node(
            "Conv", "x", np.float32([1, 0.02]).reshape(2, 1, 1, 1), np.float32([-100, 1]), name="sums"
        ),
    )
    graph.save()
    rng = np.random.default_rng(0)
    feeds = write_samples({"x": rng.uniform(-100, 90, (1, 1, 64, 64)).astype(np.float32)} for _ in range(4))[
        0
    ]
    plain = accuracy(staffa, feeds, "--activations", 8, "--ranges", "min-max")
    assert accuracy(staffa, feeds, "--activations", 8) > plain + 15
    _, step, zero_point = encoding_of(staffa, "sums")
    assert -3.3 < -step * zero_point < -2


@pytest.mark.parametrize("writer", ["Conv", "LayerNormalization"])
def test_equalisation_saves_small_channels_and_is_undone_for_whoever_looks(staffa, writer):
    rng = np.random.default_rng(0)
    sizes = np.float32([50, 1, 0.5, 1, 2, 1, 0.7, 1])
    graph = Graph()
    if writer == "Conv":
        shape = (1, 4, 16, 16)
        x = graph.node("Conv", "x", normal(rng, 8, 4, 1, 1) * sizes[:, None, None, None], sizes)
        x = graph.node("MaxPool", graph.node("Relu", x, name="middle"), kernel_shape=[2, 2])
        graph.node("Conv", x, normal(rng, 8, 1, 3, 3) / sizes[:, None, None, None], group=8)
    else:
        shape = (1, 100, 8)
        x = graph.node(writer, "x", sizes, sizes / 2, name="middle")
        graph.node("MatMul", x, normal(rng, 8, 8) / sizes[:, None])
    graph.input("x", shape)
    graph.save()
    feeds = write_samples({"x": normal(rng, *shape)} for _ in range(4))[0]
    plain = accuracy(staffa, feeds, "--activations", 8, "--no-equalization")
    assert accuracy(staffa, feeds, "--activations", 8) > plain + 10
    due = staffa.output("model.onnx", feeds, "--outputs", "middle")
    for runtime in ("cpu", "dsp"):
        assert (
            decibels(staffa.output("model.stf", feeds, "--outputs", "middle", "--runtime", runtime), due) > 30
        )


def swish_between_layers(rng, activation, smallest, groups):
    """Its channels run from 30 down to `smallest`, and the layer after it brings them level."""
    sizes = np.float32(np.geomspace(30, smallest, 32))[:, None, None, None]
    graph = Graph(x=[1, 8, 16, 16])
    x = graph.node("Conv", "x", normal(rng, 32, 8, 1, 1) * sizes / 3, name="sums")
    if activation == "Swish":
        x = graph.node("Mul", x, graph.node("Sigmoid", x), name="middle")
    else:
        x = graph.node(activation, x, name="middle")
    graph.node(
        "Conv",
        x,
        normal(rng, 32, 32 // groups, 5, 5) / (sizes if groups > 1 else sizes[:, 0]),
        group=groups,
        name="y",
    )
    graph.save()
    samples = [{"x": normal(rng, 1, 8, 16, 16)} for _ in range(18)]
    write_samples(samples[2:])
    return samples[:2]


def test_a_layer_after_swish_reads_a_scaled_copy_with_8_bits(staffa):
    tests = swish_between_layers(np.random.default_rng(0), "Swish", 1, groups=1)
    packets = {}
    for flags in ([], ["--no-equalization"]):
        quantize(staffa, "--target-sqnr", 27, *flags)
        assert bits_of(staffa, "sums", "middle") == [16, 16]
        assert accuracy_on(staffa, tests) > 27
        staffa.same_bytes_everywhere("model.stf", tests[0])
        packets[bool(flags)] = staffa.json("bench", "model.stf", "--runtime", "dsp-hvx")["dsp"]["packets"]
    assert packets[False] < 0.9 * packets[True]


def test_a_channel_that_calibration_saw_at_rest_after_a_swish_may_wake(staffa):
    rng = np.random.default_rng(0)
    sizes = np.float32(np.geomspace(30, 1, 32))[:, None, None, None]
    weights, bias = normal(rng, 32, 8, 1, 1) * sizes / 3, np.zeros(32, np.float32)
    # The last channel wakes only where all inputs are high together.
    weights[-1], bias[-1] = 3, -40
    graph = Graph(x=[1, 8, 16, 16])
    x = graph.node("Conv", "x", weights, bias)
    x = graph.node("Mul", x, graph.node("Sigmoid", x))
    graph.node("Conv", x, normal(rng, 32, 32, 5, 5) / sizes[:, 0], name="y")
    graph.save()
    write_samples({"x": normal(rng, 1, 8, 16, 16)} for _ in range(16))
    quantize(staffa, "--target-sqnr", 27)
    waking = normal(rng, 1, 8, 16, 16)
    waking[..., 8, 8] = 2.5
    assert accuracy_on(staffa, [{"x": waking}]) > 27


@pytest.mark.parametrize("activation", ["Swish", "HardSwish"])
def test_equalisation_passes_a_swish_whose_channels_are_too_unlike_for_16_bits(staffa, activation):
    tests = swish_between_layers(np.random.default_rng(0), activation, 0.003, groups=32)
    quantize(staffa, "--activations", 16, "--no-equalization")
    plain = accuracy_on(staffa, tests)
    quantize(staffa, "--activations", 16)
    assert accuracy_on(staffa, tests, "dsp") > plain + 15
    got, due = (
        staffa.output(model, tests[0], "--outputs", "middle") for model in ("model.stf", "model.onnx")
    )
    assert decibels(got, due) > 35


def smooth_images(rng, count, batch=1):
    """Neighbouring values are much alike, and far from zero."""
    for _ in range(count):
        yield {
            "x": 5
            + normal(rng, batch, 1, 1, 1)
            + normal(rng, batch, 1, 12, 1)
            + normal(rng, batch, 20, 12, 12, deviation=0.1)
        }


@pytest.mark.parametrize("groups", [1, 2, 20])
def test_rounding_makes_up_for_its_own_error_on_other_data(staffa, groups):
    rng = np.random.default_rng(0)
    weights = normal(rng, 20, 20 // groups, 3, 3)
    single("Conv", [None, 20, 12, 12], weights - weights.mean(axis=(1, 2, 3), keepdims=True), group=groups)
    write_samples(smooth_images(rng, 16))
    (other,) = smooth_images(rng, 1, 30)
    nearest, corrected, compensated = (
        accuracy(staffa, other, *flags, runtime="cpu-fp32")
        for flags in (["--no-compensation", "--no-bias-correction"], ["--no-compensation"], [])
    )
    assert corrected > nearest + 6
    assert compensated > corrected + 3


@pytest.mark.parametrize(("side", "padding", "groups"), [(12, 0, 1), (1, 1, 1), (12, 0, 2)])
def test_a_mean_that_8_bits_lose_is_put_back_once(staffa, side, padding, groups):
    """Beside the first channel, which no weight reads, the last ones round to zero."""
    rng = np.random.default_rng(0)
    weights = normal(rng, 8, 8 // groups, 3, 3)
    weights[: 8 // groups, 0] = 0
    graph = Graph(x=[None, 8, side, side])
    first = graph.node("Conv", "x", weights, pads=[padding] * 4, group=groups)
    graph.node("Conv", graph.node("Relu", first), normal(rng, 4, 8, 1, 1), name="y")
    graph.save()

    def sample(count):
        x = rng.uniform(0.28, 0.3, (count, 8, side, side))
        x[:, 0] = rng.uniform(0, 255, x[:, 0].shape)
        x[:, 1:3] = rng.integers(0, 2, x[:, 1:3].shape)
        return {"x": x.astype(np.float32)}

    write_samples(sample(4) for _ in range(16))
    other = sample(30)
    plain, corrected = (
        accuracy(staffa, other, "--activations", 8, "--ranges", "min-max", *flags)
        for flags in (["--no-bias-correction"], [])
    )
    assert corrected > plain + 15


def test_too_few_samples_leave_the_rounding_plain(staffa):
    rng = np.random.default_rng(0)
    single("MatMul", [1, 300], normal(rng, 300, 10))
    write_samples({"x": normal(rng, 1, 300)} for _ in range(4))
    quantize(staffa)
    default = Path("model.stf").read_bytes()
    quantize(staffa, "--no-compensation", "--no-bias-correction")
    assert Path("model.stf").read_bytes() == default


def network_with_one_outlier_channel(rng):
    """Only "outlier" needs 16 bits: its large channel is ignored, and a residual sum rules out equalising."""
    graph = Graph(x=[1, 8, 16, 16])
    x = graph.node(
        "Relu", graph.node("Conv", "x", normal(rng, 8, 8, 3, 3, deviation=0.2), pads=[1] * 4), name="before"
    )
    x = graph.node("Add", x, np.float32([300, 0, 0, 0, 0, 0, 0, 0]).reshape(8, 1, 1), name="outlier")
    x = graph.node("Slice", x, np.array([1]), np.array([8]), np.array([1]))
    graph.node(
        "Conv",
        graph.node("Conv", x, normal(rng, 8, 7, 1, 1), name="after"),
        normal(rng, 8, 8, 1, 1),
        name="y",
    )
    graph.save()
    return write_samples({"x": normal(rng, 1, 8, 16, 16)} for _ in range(8))[0]


def test_auto_widens_only_what_the_target_needs(staffa):
    feeds = network_with_one_outlier_channel(np.random.default_rng(0))
    due = oracle("model.onnx", feeds)["y"]
    report = quantize(staffa)
    assert [entry["tensor"] for entry in report["widened"]] == ["outlier", "y"]
    assert (report["activation_bits"], report["warnings"]) == ("mixed", [])
    compared = staffa.json("compare", "model.onnx", "model.stf", "samples")["layers"]
    bits = {layer["tensor"]: layer["b"]["bits"] for layer in compared}
    assert [bits[name] for name in ("before", "outlier", "after")] == [8, 16, 8]
    got = decibels(staffa.same_bytes_everywhere("model.stf", feeds)["y"], due)
    assert got > 23
    assert report["results"] == [
        {"output": "y", "tensor": "y", "part": "whole", "sqnr_db": pytest.approx(got, abs=1), "target_db": 23}
    ]
    assert report["relative_cost"] == pytest.approx(1 + sum(entry["cost"] for entry in report["widened"]))
    assert report["relative_cost"] > 1

    assert len(quantize(staffa, "--target-sqnr", 5)["widened"]) == 1
    assert len(quantize(staffa, "--target-sqnr", got + 4)["widened"]) > 2
    assert quantize(staffa, "--activations", 16)["activation_bits"] == 16
    assert decibels(staffa.same_bytes_everywhere("model.stf", feeds)["y"], due) > got + 4


@pytest.mark.parametrize(
    ("flags", "cause"),
    [([8], "so the activations limit it"), ([16, "--target-sqnr", 90], "so they limit it")],
)
def test_with_a_stated_width_a_missed_target_is_told_with_its_measured_cause(staffa, flags, cause):
    if flags == [8]:
        network_with_one_outlier_channel(np.random.default_rng(0))
    else:
        single("MatMul", [9, 8], normal(np.random.default_rng(0), 8, 8))
        write_samples([{"x": normal(np.random.default_rng(1), 9, 8)}])
    told = staffa(*COMMAND, "--activations", *flags).stderr
    assert "warning: output 'y' reaches" in told
    assert "Rounding only the weights leaves" in told
    assert cause in told


@pytest.mark.parametrize("bits", ["auto", "8"])
def test_scores_survive_beside_boxes(staffa, bits):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 8, 10, 10])
    boxes = graph.node(
        "Conv", "x", normal(rng, 4, 8, 1, 1, deviation=30), np.full(4, 320, np.float32), name="boxes"
    )
    scores = graph.node(
        "Sigmoid", graph.node("Conv", "x", normal(rng, 3, 8, 1, 1, deviation=0.5)), name="scores"
    )
    rows = graph.node("Reshape", graph.node("Concat", boxes, scores, axis=1), np.array([1, 7, -1]))
    graph.node("Transpose", rows, perm=[0, 2, 1], name="y")
    graph.save()
    feeds = write_samples({"x": normal(rng, 1, 8, 10, 10)} for _ in range(4))[0]
    report = quantize(staffa, "--activations", bits)
    assert [(result["output"], result["tensor"]) for result in report["results"]] == [
        ("y", "boxes"),
        ("y", "scores"),
    ]
    got, due = staffa.same_bytes_everywhere("model.stf", feeds)["y"], oracle("model.onnx", feeds)["y"]
    assert decibels(got[..., 4:], due[..., 4:]) > 30
    assert staffa.json("bench", "model.stf", "--runtime", "dsp")["dsp"]["calls"] == 1


def test_scores_are_widened_when_boxes_share_them_before_the_output(staffa):
    rng = np.random.default_rng(0)
    graph = Graph()
    feeds = graph.feed(boxes=rng.uniform(0, 640, (50, 4)).astype(np.float32), logits=normal(rng, 50, 3))
    head = graph.node("Concat", "boxes", graph.node("Sigmoid", "logits"), axis=1, name="head")
    graph.node("Split", head, np.array([4, 3]), axis=1, outputs=2, name="y")
    graph.save()
    write_samples([feeds])
    told = staffa("quantize", "model.onnx", "--calibration", "samples", "-o", "model.stf").stdout
    assert "\n  head " in told
    assert (
        decibels(staffa.same_bytes_everywhere("model.stf", feeds)["y_1"], oracle("model.onnx", feeds)["y_1"])
        > 35
    )


def test_a_class_number_is_judged_by_the_scores_before_it(staffa):
    rng = np.random.default_rng(0)
    graph = Graph()
    feeds = graph.feed(x=normal(rng, 70, 9))
    graph.node("ArgMax", graph.node("MatMul", "x", normal(rng, 9, 5), name="scores"), axis=1, name="y")
    graph.save()
    write_samples([feeds])
    assert quantize(staffa, "--activations", 16)["results"][0]["tensor"] == "scores"
    assert (
        np.mean(staffa.same_bytes_everywhere("model.stf", feeds)["y"] == oracle("model.onnx", feeds)["y"])
        > 0.95
    )


def test_confident_samples_do_not_hide_ruined_logits(staffa):
    graph = Graph(x=[1, 3])
    graph.node("Softmax", graph.node("Neg", "x", name="logits"), name="y")
    graph.save()
    write_samples({"x": np.float32([[-30, 0.3 * i, -0.7]])} for i in range(4))
    results = {
        result["tensor"]: result["sqnr_db"] for result in quantize(staffa, "--activations", 8)["results"]
    }
    assert results["y"] > 90 > results["logits"]


@pytest.mark.parametrize("kind", ["words", "embeddings", "classes", "no logits"])
def test_a_large_mean_does_not_hide_ruined_logits(staffa, kind):
    """As in GPT-2, one large feature moves all the logits together."""
    rng = np.random.default_rng(0)
    size = 8192 if kind == "embeddings" else 50
    table = normal(rng, size, 16) + 60 * np.eye(1, 16, dtype=np.float32)
    graph = Graph()
    if kind == "words":
        x = graph.node("Gather", table, graph.input("x", [6], np.int64))
        samples = [{"x": rng.integers(0, size, 6)} for _ in range(17)]
    else:
        x = graph.input("x", [6, 16])
        samples = [{"x": rng.choice(table, 6)} for _ in range(17)]
    weights = normal(rng, 16, size, deviation=0.25)
    weights[0] = 1
    logits = graph.node("MatMul", x, weights, name="logits")
    if kind == "classes":
        graph.node("Softmax", graph.node("Transpose", logits, name="columns"), axis=0)
    graph.save()
    write_samples(samples[1:])
    reported = quantize(staffa, "--activations", 8)["results"][-1]["sqnr_db"]
    got, due = (
        staffa.output(model, samples[0], "--outputs", "logits") for model in ("model.stf", "model.onnx")
    )
    centred = decibels(got - got.mean(1, keepdims=True), due - due.mean(1, keepdims=True))
    assert decibels(got, due) > centred + 20
    assert reported == pytest.approx(decibels(got, due) if kind == "no logits" else centred, abs=2)


def test_a_sample_that_cannot_be_right_is_named(staffa):
    single("Relu", [1, 3, 4, 4])
    good = np.random.default_rng(0).uniform(-2, 2, (1, 3, 4, 4)).astype(np.float32)
    command = [
        "quantize",
        "model.onnx",
        "--calibration",
        "samples",
        "-o",
        "model.stf",
        "--mean",
        120,
        "--std",
        58,
        "--activations",
        8,
    ]
    write_samples({"x": x} for x in (good, 0 * good + 1, 58 * good + 120, good / 255))
    lines = staffa(*command).stderr.splitlines()
    assert len(lines) == 3
    assert "'samples/1.npz' is constant: every value of input 'x' is 1" in lines[0]
    for line, name in zip(lines[1:], "23", strict=True):
        assert f"'samples/{name}.npz' is out of scale" in line
        assert "the stored image preparation gives -2.06897 to 2.32759" in line
    Path("model.stf").unlink()
    np.savez("samples/2.npz", x=np.where(good > 1, np.nan, good))
    assert "'samples/2.npz': tensor 'x' holds NaN or infinity" in staffa.error(*command)
    assert not Path("model.stf").exists()


@pytest.mark.large
def test_memory_does_not_grow_with_the_samples(staffa):
    single("Conv", [1, 1, 512, 512], np.ones((2, 1, 3, 3), np.float32))
    np.save("x.npy", normal(np.random.default_rng(0), 1, 1, 512, 512))

    def peak(count):
        Path("list.txt").write_text("x.npy\n" * count)
        command = [*staffa.command, "quantize", "model.onnx", "--calibration", "list.txt", "-o", "model.stf"]
        return int(
            subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, check=True).stderr
        )

    assert peak(300) < 1.05 * peak(70)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--percentile", 99], "needs --ranges percentile"),
        (["--ranges", "best"], "least-error"),
        (["--target-sqnr", "nan"], "target"),
        (["--target-sqnr", "y=30dB"], "takes DB or OUTPUT=DB"),
        (["--precision", "conv=4"], "takes TENSOR=8, TENSOR=16 or TENSOR=float"),
        (["--precision", "16"], "takes TENSOR=8"),
    ],
)
def test_wrong_settings(staffa, classifier, flags, message):
    command = ["quantize", "model.onnx", "--calibration", "x.npy", "-o", "out.stf", *flags]
    assert message in staffa.error(*command, status=2)
