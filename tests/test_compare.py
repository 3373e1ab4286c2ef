"""`staffa compare`, and its page in a browser."""

import re
import subprocess
from html import unescape
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.models import Graph, decibels, normal, oracle, single, write_samples

HOSTILE = '</title><script>document.title="run"</script><img src=x onerror=alert(1)> & "é"'


@pytest.fixture
def samples(staffa):
    """The layer named HOSTILE ruins the 8-bit model, which shows only in the SQNR of the next."""
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 4, 9, 9])
    x = graph.node(
        "Relu", graph.node("Conv", "x", normal(rng, 4, 4, 3, 3, deviation=0.2), name="conv"), name="relu"
    )
    x = graph.node("Add", x, np.float32([200, 0, 0, 0]).reshape(4, 1, 1), name=HOSTILE)
    x = graph.node("Slice", x, np.array([1]), np.array([4]), np.array([1]), name="slice")
    graph.node("GlobalAveragePool", x, name="y")
    graph.save()
    feeds = write_samples({"x": normal(rng, 1, 4, 9, 9)} for _ in range(3))
    staffa("quantize", "model.onnx", "--calibration", "samples", "--activations", 8, "-o", "model.stf")
    return feeds


def test_the_worst_layer_comes_first_with_its_true_figures(staffa, samples):
    result = staffa.json("compare", "model.onnx", "model.stf", "samples", "--runtime", "dsp")
    assert (result["samples"], result["a"]["runtime"], result["b"]) == (
        3,
        "cpu",
        {"model": "model.stf", "runtime": "dsp", "emulated": True},
    )
    layers = {layer["tensor"]: layer for layer in result["layers"]}
    assert result["layers"][0]["name"] == HOSTILE
    assert max(result["layers"], key=lambda layer: layer["loss_db"] or 0)["name"] == "slice"
    assert result["layers"][0]["share"] > 0.9
    assert layers["slice"]["share"] == 0
    assert sum(cause["share"] for cause in result["causes"]) == pytest.approx(1)
    assert (layers["relu"]["name"], layers["relu"]["op"], layers["relu"]["b"]["bits"]) == ("conv", "Conv", 8)
    assert layers["relu"]["b"]["packets"] > 0
    for name in ("relu", "slice", HOSTILE, "y"):
        a, b = (
            np.stack([staffa.output(model, feeds, "--outputs", name) for feeds in samples])
            for model in ("model.onnx", "model.stf")
        )
        assert layers[name]["sqnr_db"] == pytest.approx(decibels(b, a))
        assert [layers[name][side][end] for side in "ab" for end in ("min", "max")] == [
            a.min(),
            a.max(),
            b.min(),
            b.max(),
        ]
    assert (
        staffa("compare", "model.onnx", "model.stf", "samples/0.npz")
        .stdout.splitlines()[1]
        .startswith(f"  {HOSTILE}")
    )


def test_two_runtimes(staffa, samples):
    same = staffa.json(
        "compare", "model.stf", "model.stf", "samples", "--runtime-a", "reference", "--runtime", "dsp"
    )
    assert {(layer["identical"], layer["sqnr_db"]) for layer in same["layers"]} == {(True, None)}
    assert (same["causes"], same["outputs"][0]["identical"]) == ([], True)
    other = staffa.json("compare", "model.stf", "model.stf", "samples", "--runtime-a", "cpu-fp32")
    assert other["layers"][0]["name"] == HOSTILE
    assert not other["layers"][0]["identical"]


def quantized(staffa, graph, feeds, *flags):
    graph.save()
    write_samples(feeds)
    staffa(
        "quantize", "model.onnx", "--calibration", "samples", "--activations", 8, "-o", "model.stf", *flags
    )
    return "model.onnx", "model.stf", "samples"


def chain(path, layers, changes):
    """Rotations that keep an error's size. `changes` has a relative error for the weights of some."""
    rng = np.random.default_rng(0)
    graph, x = Graph(x=[4, 16]), "x"
    for index in range(layers):
        weights = np.linalg.qr(normal(rng, 16, 16))[0] * (1 + changes.get(index, 0))
        x = graph.node("MatMul", x, np.float32(weights), name=f"layer{index}")
    return graph.save(path)


def test_a_cost_is_what_onnx_runtime_measures_for_that_layer_alone(staffa):
    changes = {7: 0.01, 151: -0.03, 152: 0.002, 399: 0.02}
    feeds = write_samples({"x": normal(np.random.default_rng(seed), 4, 16)} for seed in range(2))
    result = staffa.json("compare", chain("a.onnx", 400, {}), chain("b.onnx", 400, changes), "samples")
    assert [cause["layers"] for cause in result["causes"][:3]] == [["layer151"], ["layer399"], ["layer7"]]
    assert [layer["name"] for layer in result["layers"][:3]] == ["layer151", "layer399", "layer7"]
    for cause, index in zip(result["causes"], (151, 399, 7), strict=False):
        alone = chain("alone.onnx", 400, {index: changes[index]})
        got, due = (np.stack([oracle(path, x)["layer399"] for x in feeds]) for path in (alone, "a.onnx"))
        assert cause["parts"][0]["sqnr_db"] == pytest.approx(decibels(got, due), abs=0.3)
        assert cause["share"] == pytest.approx(changes[index] ** 2 / 0.0014, abs=0.02)
    # Layers that cost nothing are not taken one by one.
    assert len(result["causes"]) < 50
    assert sorted(name for cause in result["causes"] for name in cause["layers"]) == sorted(
        layer["name"] for layer in result["layers"]
    )


def test_the_number_of_measurements_has_a_limit(staffa):
    write_samples([{"x": normal(np.random.default_rng(0), 4, 16)}])
    everywhere = dict.fromkeys(range(600), 1e-4)
    result = staffa.json("compare", chain("a.onnx", 600, {}), chain("b.onnx", 600, everywhere), "samples")
    assert 32 < len(result["causes"]) <= 129


def test_a_large_output_is_measured_as_closely(staffa):
    for path, factor in (("a.onnx", 1), ("b.onnx", 1.01)):
        graph = Graph(x=[1, 50, 1000])
        graph.node("Abs", graph.node("Mul", "x", np.float32(factor), name="scaled"), name="y")
        graph.save(path)
    write_samples([{"x": normal(np.random.default_rng(0), 1, 50, 1000)}])
    cause = staffa.json("compare", "a.onnx", "b.onnx", "samples")["causes"][0]
    assert (cause["layers"], cause["parts"][0]["sqnr_db"]) == (["scaled"], pytest.approx(40, abs=0.3))


def test_clipping_that_an_activation_makes_harmless_is_not_blamed(staffa):
    for path, floor, gain in (("a.onnx", -1000, 1), ("b.onnx", -12, 1.02)):
        graph = Graph(x=[1, 500])
        x = graph.node("Max", "x", np.float32(floor), name="clipped")
        x = graph.node("Tanh", graph.node("Mul", x, graph.node("Sigmoid", x)))
        graph.node("Mul", x, np.float32(gain), name="y")
        graph.save(path)
    write_samples([{"x": normal(np.random.default_rng(0), 1, 500, deviation=60)}])
    layers = staffa.json("compare", "a.onnx", "b.onnx", "samples")["layers"]
    (clipped,) = (layer for layer in layers if layer["name"] == "clipped")
    assert clipped["a"]["min"] < -200 < clipped["b"]["min"]
    # What it loses is in the flat end of the Swish.
    assert clipped["max_error"] == 0
    assert (layers[0]["name"], layers[0]["share"]) == ("y", pytest.approx(1, abs=1e-3))


def test_boxes_that_are_decoded_in_8_bits(staffa):
    """The output passes 35 dB while its boxes move by pixels."""
    rng, side = np.random.default_rng(0), 80
    graph = Graph(x=[1, 3, side, side])

    def head(channels):
        x = graph.node("Conv", "x", normal(rng, channels, 3, 1, 1, deviation=0.5))
        return graph.node("Sigmoid", graph.node("Reshape", x, np.array([1, channels, -1])))

    anchors = np.float32(np.indices((side, side)).reshape(1, 2, -1))
    centres = graph.node("Add", head(2), anchors, name="centres")
    boxes = graph.node("Concat", centres, graph.node("Add", head(2), np.float32(2), name="sizes"), axis=1)
    graph.node("Concat", graph.node("Mul", boxes, np.float32(8), name="pixels"), head(6), axis=1, name="y")
    models = quantized(staffa, graph, ({"x": normal(rng, 1, 3, side, side)} for _ in range(3)))
    result = staffa.json("compare", *models)
    (output,) = result["outputs"]
    assert (output["kind"], output["sqnr_db"] > 35, output["box_iou"] < 0.93) == ("yolov8", True, True)
    assert {layer["name"] for layer in result["layers"][:2]} == {"centres", "sizes"}
    assert sum(layer["share"] for layer in result["layers"][:2]) > 0.9
    assert "y (boxes): " in staffa("compare", *models).stdout.partition("cost the outputs most")[2]


def test_an_input_that_is_clipped_and_the_sample_that_shows_it(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[64, 16])
    graph.node("Sigmoid", graph.node("MatMul", "x", normal(rng, 16, 16, deviation=0.02)))
    models = quantized(staffa, graph, ({"x": normal(rng, 64, 16)} for _ in range(4)))
    np.savez("samples/2.npz", x=normal(rng, 64, 16) * np.float32([8] + [1] * 15))
    result = staffa.json("compare", *models, "--attribution-samples", 1)
    assert (result["attributed_samples"], result["outputs"][0]["worst_sample"]) == (1, "samples/2.npz")
    first = result["layers"][0]
    assert (first["name"], first["op"], first["b"]["bits"]) == ("x", "Input", 8)
    assert first["b"]["max"] < 5 < first["a"]["max"]
    unranked = staffa.json("compare", *models, "--attribution-samples", 0)
    assert unranked["causes"] == []
    assert unranked["layers"] == sorted(unranked["layers"], key=lambda layer: layer["sqnr_db"])


@pytest.mark.parametrize("first", ["model.onnx", "model.stf"])
def test_equalised_channels_are_no_error(staffa, first):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 4, 20, 20])
    gains = np.float32([1, 0.1, 0.01, 1]).reshape(4, 1, 1, 1)
    x = graph.node("Conv", "x", normal(rng, 4, 4, 3, 3) * gains, name="uneven")
    graph.node("Conv", x, normal(rng, 4, 4, 1, 1) / gains.reshape(1, 4, 1, 1), name="y")
    _, *rest = quantized(staffa, graph, ({"x": normal(rng, 1, 4, 20, 20)} for _ in range(4)))
    assert b"channel_factors" in Path("model.stf").read_bytes()
    result = staffa.json("compare", first, *rest, "--runtime-a", "cpu-fp32")
    causes = result["causes"]
    assert {cause["layers"][0] for cause in causes} == {"x", "uneven", "y"}
    noise = sum(10 ** (-cause["parts"][0]["sqnr_db"] / 10) for cause in causes)
    assert -10 * np.log10(noise) == pytest.approx(result["outputs"][0]["sqnr_db"], abs=0.5)


def test_the_layer_that_makes_nan_and_an_output_that_changes_its_size(staffa):
    for path, shift in (("a.onnx", 10), ("b.onnx", 0)):
        graph = Graph(x=[40])
        x = graph.node("Add", graph.node("Neg", "x"), np.float32(shift), name="shifted")
        graph.node("Sqrt", x, name="root")
        graph.node("Compress", x, graph.node("Greater", x, np.float32(0)), name="chosen")
        graph.save(path, ["root", "chosen"])
    write_samples([{"x": normal(np.random.default_rng(0), 40)}])
    result = staffa.json("compare", "a.onnx", "b.onnx", "samples")
    assert [(output["identical"], output["sqnr_db"]) for output in result["outputs"]] == [(False, None)] * 2
    assert (result["causes"][0]["layers"], result["causes"][0]["share"]) == (["shifted"], 1)
    assert "'chosen' changes its shape" in result["notes"][0]


def test_models_that_share_no_output_or_disagree_on_a_shape(staffa):
    for path, width, last in (("a.onnx", 3, "y"), ("b.onnx", 5, "y"), ("c.onnx", 3, "z")):
        graph = Graph(x=[1, 4])
        x = graph.node("MatMul", "x", np.ones((4, width), np.float32), name="hidden")
        graph.node("MatMul", x, np.ones((width, 2), np.float32), name=last)
        graph.save(path)
    write_samples([{"x": np.ones((1, 4), np.float32)}])
    for other, note in (
        ("b.onnx", "A cannot go on from B's tensors"),
        ("c.onnx", "no output of the same name"),
    ):
        result = staffa.json("compare", "a.onnx", other, "samples")
        assert (result["causes"], result["layers"][0]["name"]) == ([], "hidden")
        assert note in result["notes"][0]
        assert note in staffa("compare", "a.onnx", other, "samples").stdout


@pytest.mark.large
def test_the_ranking_on_yolox(staffa, outside_data):
    """ONNX Runtime confirms that the first layer costs far more than the one with the least SQNR."""
    source, photo = outside_data / "models/yolox_nano/yolox_nano.onnx", outside_data / "photos/astronaut.png"
    staffa(
        "quantize",
        source,
        "--calibration",
        photo,
        "--bgr",
        "--activations",
        8,
        "--no-equalization",
        "-o",
        "model.stf",
    )
    result = staffa.json("compare", source, "model.stf", photo)
    (output,) = result["outputs"]
    assert (output["kind"], output["meaning"]) == ("yolox", "a YOLOX head with 80 classes")
    assert output["boxes_a"] >= output["matched_boxes"] >= 1

    feeds = staffa.outputs("model.stf", photo, "--outputs", "images")
    due = oracle(source, feeds)["output"]

    def sqnr_with_rounded(layer):
        model = onnx.load(source)
        low, high = min(layer["b"]["min"], 0), layer["b"]["max"]
        graph, step = Graph(prefix="added_"), np.float32((high - low) / 255)
        steps = graph.node("Div", graph.node("Clip", "exact", np.float32(low), np.float32(high)), step)
        graph.node("Mul", graph.node("Round", steps), step, name=layer["tensor"])
        (place,) = (i for i, node in enumerate(model.graph.node) if layer["tensor"] in node.output)
        model.graph.node[place].output[0] = "exact"
        for node in reversed(graph.nodes):
            model.graph.node.insert(place + 1, node)
        model.graph.initializer.extend(graph.constants)
        return decibels(oracle(model.SerializeToString(), feeds)["output"], due)

    least_sqnr = min(result["layers"], key=lambda layer: layer["sqnr_db"] or np.inf)
    assert sqnr_with_rounded(result["layers"][0]) < sqnr_with_rounded(least_sqnr) - 15


@pytest.mark.package
def test_from_python(staffa, samples):
    import staffa as package

    due = staffa.json("compare", "model.onnx", "model.stf", "samples")
    arrays = (feeds["x"] for feeds in samples)
    with pytest.warns(UserWarning, match="under QEMU"):
        got = package.compare(
            onnx.load("model.onnx"), package.convert("model.stf"), arrays, runtime="dsp", html="page.html"
        )
    assert [(layer.name, layer.share, layer.sqnr_db) for layer in got.layers] == [
        (layer["name"], layer["share"], layer["sqnr_db"]) for layer in due["layers"]
    ]
    assert (got.causes[0].layers, got.causes[0].parts[0].output, got.samples) == ([HOSTILE], "y", 3)
    (output,) = got.outputs
    assert (output.kind, output.predictions, output.box_iou) == ("classes", 3, None)
    assert f"samples/{output.worst_sample}.npz" == due["outputs"][0]["worst_sample"]
    assert "What costs the outputs most" in Path("page.html").read_text()

    same = package.compare("model.stf", Path("model.stf"), "samples", output_kinds={"y": "values"})
    assert (same.outputs[0].kind, same.outputs[0].sqnr_db, same.causes) == ("values", np.inf, [])
    for arguments, message in (
        ({"samples": []}, "no samples"),
        ({"samples": [{"z": 0}]}, "sample 0: the model's inputs are"),
        ({"samples": samples, "output_kinds": "yolov8"}, "output 'y': to be taken for yolov8"),
        ({"samples": samples, "html": "model.stf"}, "would replace"),
    ):
        with pytest.raises(package.InvalidArgumentError, match=message):
            package.compare("model.onnx", "model.stf", **arguments)


def test_models_with_nothing_in_common_and_a_page_over_an_input(staffa, samples):
    assert "would replace 'model.stf'" in staffa.error(
        "compare", "model.onnx", "model.stf", "samples", "--html", "model.stf", status=2
    )
    graph = Graph(x=[1, 4, 9, 9])
    graph.node("Relu", "x", name="other")
    assert "no tensor of the same name" in staffa.error(
        "compare", graph.save("other.onnx"), single("Abs", [1, 4, 9, 9]), "samples"
    )


@pytest.mark.browser
def test_the_page_in_chromium(staffa, samples):
    staffa("compare", "model.onnx", "model.stf", "samples", "--runtime", "dsp", "--html", "page.html")
    browser = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--user-data-dir=profile",
        "--disable-background-networking",
    ]
    page = subprocess.run(
        [*browser, "--dump-dom", Path("page.html").resolve().as_uri()],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    ).stdout
    assert "<title>Staffa: two models, layer by layer</title>" in page
    assert {"script", "img", "link", "iframe"}.isdisjoint(re.findall(r"<(\w+)", page))
    rows = re.findall(r'<tr id="(layer\d+)"><td>([^<]*)', page)
    assert unescape(rows[0][1]) == HOSTILE
    plots = dict(re.findall(r'<svg id="([\w-]+)"(.*?)</svg>', page, re.DOTALL))
    assert list(plots) == ["shares", "sqnr", "ranges", "time-a", "time-b", "placement"]
    for plot in plots.values():
        assert re.findall(r'<a href="#(\w+)"', plot) == [row[0] for row in rows]
        assert "nan" not in plot
    assert plots["sqnr"].count('<rect class="other"') >= 1
    first_cause = re.search(r'<table id="causes">.*?<a href="#(\w+)">([^<]*)', page, re.DOTALL)
    assert first_cause.groups() == rows[0]
    assert "taken for the scores of 3 classes" in page
    assert plots["placement"].count('<rect class="dsp"') == 4
