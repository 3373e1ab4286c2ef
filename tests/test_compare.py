"""`staffa compare`, and its page in a browser."""

import re
import subprocess
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from support.models import Graph, decibels, normal, single, write_samples

HOSTILE = '</title><script>document.title="run"</script><img src=x onerror=alert(1)> & "é"'


@pytest.fixture
def samples(staffa):
    """Its layer named HOSTILE ruins the 8-bit model."""
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 4, 9, 9])
    x = graph.node(
        "Relu", graph.node("Conv", "x", normal(rng, 4, 4, 3, 3, deviation=0.2), name="conv"), name="relu"
    )
    x = graph.node("Add", x, np.float32([200, 0, 0, 0]).reshape(4, 1, 1), name="shifted")
    x = graph.node("Slice", x, np.array([1]), np.array([4]), np.array([1]), name=HOSTILE)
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
    assert max(result["layers"], key=lambda layer: layer["loss_db"] or 0)["name"] == HOSTILE
    assert (layers["relu"]["name"], layers["relu"]["op"], layers["relu"]["b"]["bits"]) == ("conv", "Conv", 8)
    assert layers["relu"]["b"]["packets"] > 0
    for name in ("relu", "shifted", HOSTILE, "y"):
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
    other = staffa.json("compare", "model.stf", "model.stf", "samples", "--runtime-a", "cpu-fp32")
    assert other["layers"][0]["name"] == HOSTILE
    assert not other["layers"][0]["identical"]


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
    assert list(plots) == ["sqnr", "ranges", "time-a", "time-b", "placement"]
    for plot in plots.values():
        assert re.findall(r'<a href="#(\w+)"', plot) == [row[0] for row in rows]
        assert "nan" not in plot
    assert plots["sqnr"].count('<rect class="poor"') >= 1
    assert plots["placement"].count('<rect class="dsp"') == 4
