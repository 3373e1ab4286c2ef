"""The ggml backend in an unmodified ggml and llama.cpp. Each test reads the backend's own counters."""

import json
import os
import subprocess
from collections import Counter

import numpy as np
import pytest
from support.ggml import F16, F32, Q4_0, Q4_K, Q8_0, Ggml, Network
from support.models import decibels

from bench.llama import Llama

pytestmark = pytest.mark.ggml
WIDTH, INNER, ROWS = 256, 512, 5


@pytest.fixture(scope="module")
def backend(build):
    return build / "lib" / "libggml-staffa.so"


@pytest.fixture(scope="module")
def llama(backend):
    return Llama(backend)


@pytest.fixture(scope="module")
def ggml(backend):
    os.environ["GGML_STAFFA_WEIGHTS_MIB"] = "2"
    loaded = Ggml(backend)
    del os.environ["GGML_STAFFA_WEIGHTS_MIB"]
    return loaded


@pytest.fixture
def compare(ggml, tmp_path, monkeypatch):
    """`work(net)` gives arrays. They must be the CPU's to `least` dB. Gives the backend's counters."""
    statistics = tmp_path / "statistics"
    monkeypatch.setenv("GGML_STAFFA_STATS", str(statistics))

    def run(work, least):
        results = []
        for devices in (ggml.devices, ggml.devices[1:]):
            net = Network(ggml, devices)
            results.append(work(net))
            net.close()
        for got, due in zip(*results, strict=True):
            assert decibels(got, due) > least
        counters = Counter(json.loads(statistics.read_text()))
        statistics.unlink()
        return counters

    return run


def reals(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32) / 16


def feed_forward(net, x, kind, layer=0):
    def matrix(role, *shape):
        return net.weights(reals(*shape, seed=layer * 10 + len(role)), kind, f"layer {layer} {role}")

    normal = net.mul(net.rms_norm(x, 1e-5), net.weights(reals(WIDTH, seed=layer) * 16))
    gate, up = (net.mul_mat(matrix(role, INNER, WIDTH), normal) for role in ("gate", "up"))
    return net.add(net.mul_mat(matrix("downward", WIDTH, INNER), net.swiglu_split(gate, up)), x)


def layers(count, kind, runs=1):
    """A node that the backend does not take parts them."""

    def work(net):
        x = net.input(reals(ROWS, WIDTH))
        for layer in range(count):
            x = net.tanh(feed_forward(net, net.neg(x), kind, layer))
        net.plan(x)
        return [net.run()[0] for _ in range(runs)]

    return work


def test_ggmls_own_cases_pass(llama):
    # The next test adds those with sizes of a thousand and more, which take minutes.
    cases, outcome = llama.test_operators(
        "-o", "ADD,SUB,MUL,RMS_NORM,SWIGLU,GEGLU,GEGLU_QUICK,MUL_MAT", "-p", r"^(?!.*[=,[]\d{4})"
    )
    assert cases["FAIL"] == []
    assert outcome.counters["calls"] >= len(cases["OK"]) > 100
    for part in (
        "ADD(",
        "SUB(",
        "MUL(",
        "RMS_NORM(",
        "SWIGLU(",
        "inplace=1",
        *(f"MUL_MAT(type_a={kind}," for kind in ("q4_0", "q8_0", "q4_K", "f16", "f32")),
    ):
        assert any(part in case for case in cases["OK"]), part
    assert "Hexagon v73 DSP, 4 HVX units, emulated" in outcome.output
    assert "Device memory: 2360 MB" in outcome.output


@pytest.mark.slow
def test_every_case_that_the_backend_claims_passes(llama):
    cases, outcome = llama.test_operators()
    assert cases["FAIL"] == []
    assert outcome.counters["calls"] >= len(cases["OK"]) > 500


# Each side has its own way to round the inputs of quantised weights. ggml rounds those of F16 to halves.
@pytest.mark.parametrize(("kind", "least"), [(Q4_0, 30), (Q8_0, 30), (Q4_K, 30), (F16, 55), (F32, 70)])
def test_a_feed_forward_block_is_one_call(compare, kind, least):
    counters = compare(layers(1, kind), least)
    assert counters["weight_macs"] == 3 * ROWS * WIDTH * INNER
    assert (counters["splits"], counters["calls"]) == (1, 1)
    # The input, the norm's weights and the result: no matrix, and nothing from within the block.
    assert counters["copied_bytes"] == 4 * WIDTH * (2 * ROWS + 1)


@pytest.mark.parametrize(("length", "calls"), [(1 << 18, 1), ((1 << 18) + 1, 2)])
def test_a_norm_that_is_too_long_for_the_dsp_stays_on_the_cpu(compare, length, calls):
    def work(net):
        scale = net.weights(reals(1) + 1)
        net.plan(net.mul(net.rms_norm(net.mul(net.input(reals(1, length)), scale), 1e-5), scale))
        return net.run()

    assert compare(work, 60)["calls"] == calls


def test_layers_and_runs_share_one_graph_and_pack_once(compare):
    before = compare(layers(1, Q4_0), 30)["matrices_packed"]
    counters = compare(layers(3, Q4_0, runs=4), 25)
    assert (counters["calls"], counters["graphs_compiled"]) == (12, 1)
    assert counters["matrices_packed"] - before == 9
    assert counters["weight_bytes"] / (9 * WIDTH * INNER) * 8 == pytest.approx(4.55, abs=0.01)


def test_layers_that_do_not_fit_stay_on_the_cpu(compare, capfd):
    """A layer takes 0.78 MiB of the 2, so the third loses all but its first matrix."""
    for _ in range(2):
        counters = compare(layers(5, F16), 45)
        assert counters["weight_macs"] == 7 * ROWS * WIDTH * INNER
        assert counters["calls"] == 3
        assert (
            capfd.readouterr().err.count(
                "room for 2 MiB of weights, so 'layer 2 up' and the layers after it stay on the CPU"
            )
            == 1
        )


def test_weights_that_are_written_again_are_packed_again(compare):
    def work(net):
        matrix = net.weights(reals(70, WIDTH), Q8_0)
        net.plan(net.mul_mat(matrix, net.input(reals(ROWS, WIDTH))))
        first = net.run()
        net.write(matrix, Q8_0, reals(70, WIDTH, seed=1))
        return first + net.run()

    assert compare(work, 40)["calls"] == 2


def row_view(net, x, start, length, rows=ROWS):
    return net.view_2d(x, length, rows, 4 * INNER, 4 * start)


def halves_of_a_product(net, y):
    return [net.sub(row_view(net, y, 7, 100), row_view(net, y, 300, 100))]


def repeated_and_transposed(net, y):
    square = row_view(net, y, 0, ROWS)
    return [
        net.add(y, row_view(net, y, 64, 32, 1)),
        net.mul(net.sub(square, row_view(net, y, 9, ROWS)), net.transpose(square)),
    ]


def results_in_place(net, y):
    return [
        net.cont(net.rms_norm_inplace(net.mul_inplace(y, row_view(net, net.add(y, y), 0, INNER, 1)), 0.0))
    ]


def read_again_by_the_cpu(net, y):
    doubled = net.add(y, y)
    return [
        net.add(
            net.tanh(net.reshape_1d(doubled, ROWS * INNER)), net.reshape_1d(net.mul(doubled, y), ROWS * INNER)
        )
    ]


def both_sides_of_a_gate(net, y):
    return [net.swiglu_swapped(y), net.geglu_quick(y)]


def part_changed_in_place(net, y):
    changed = net.add_inplace(row_view(net, y, 0, 100), net.weights(reals(100)))
    return [net.mul(changed, changed), net.sub(y, net.weights(reals(INNER)))]


@pytest.mark.parametrize(
    ("rest", "calls"),
    [
        (halves_of_a_product, 1),
        (repeated_and_transposed, 1),
        (results_in_place, 1),
        (read_again_by_the_cpu, 2),
        (both_sides_of_a_gate, 1),
        (part_changed_in_place, 2),
    ],
)
def test_views_and_results_in_place_are_followed(compare, rest, calls):
    def work(net):
        net.plan(*rest(net, net.mul_mat(net.weights(reals(INNER, WIDTH)), net.input(reals(ROWS, WIDTH)))))
        return net.run()

    assert compare(work, 60)["calls"] == calls


def test_weights_that_are_no_numbers_are_named(ggml, capfd):
    net = Network(ggml, ggml.devices)
    net.plan(
        net.mul_mat(net.weights(np.full((2, 32), np.nan, np.float32), name="spoilt"), net.input(reals(1, 32)))
    )
    assert net.run() is None
    net.close()
    assert "tensor 'spoilt': row 0 of the weights: it holds nan" in capfd.readouterr().err


def test_another_release_is_refused_by_name(llama, tmp_path):
    (tmp_path / "other.c").write_text('const char* ggml_version(void) { return "0.9.4"; }')
    subprocess.run(["cc", "-shared", "-fPIC", "other.c", "-o", "other.so"], cwd=tmp_path, check=True)
    outcome = llama(
        "test-backend-ops", "-o", "ADD", "-p", "ne=.1,1,1,1.", LD_PRELOAD=str(tmp_path / "other.so")
    )
    assert (
        "built for ggml 1.0.0, from the llama.cpp of llama_cpp_python-0.3.38, but the program has ggml 0.9.4"
        in outcome.log
    )
    assert "Staffa" not in outcome.output


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("GGML_STAFFA_WEIGHTS_MIB", "2G", "it must be a number from 0 to 2360"),
        ("STAFFA_EMULATOR_ARCH", "65", "the DSP is a Hexagon v65"),
    ],
)
def test_a_device_that_does_not_open_says_why(llama, variable, value, message):
    outcome = llama("test-backend-ops", "-o", "ADD", "-p", "ne=.1,1,1,1.", **{variable: value})
    assert message in outcome.log
    assert "Staffa" not in outcome.output


@pytest.mark.download
@pytest.mark.parametrize("kind", ["Q4_0", "Q8_0"])
class TestSmolLM:
    def test_answers(self, llama, kind):
        outcome = llama.answer(llama.smollm(kind))
        assert outcome.output.startswith("The capital of France is Paris.")
        assert outcome.counters["weight_macs"] > 20 * llama.weight_count(llama.smollm(kind))

    def test_has_the_cpus_perplexity(self, llama, kind):
        model = llama.smollm(kind)
        on_dsp, outcome = llama.perplexity(model, chunks=1)
        assert on_dsp == pytest.approx(Llama(None).perplexity(model, chunks=1)[0], rel=0.01)
        assert outcome.counters["weight_macs"] > 0.8 * 512 * llama.weight_count(model)

    def test_keeps_its_speed(self, llama, kind):
        model = llama.smollm(kind)
        prompt, tokens = llama.count(model, prompt=64), llama.count(model, tokens=4)
        assert prompt["weight_macs"] / prompt["packets"] > 100
        assert tokens["weight_macs"] / tokens["packets"] > 70
        assert tokens["weight_macs"] > 0.9 * 4 * llama.weight_count(model)
        assert tokens["calls"] == tokens["splits"] <= 4 * 62
        assert (tokens["matrices_packed"], tokens["graphs_compiled"]) == (211, 5)

    def test_answers_with_some_layers_on_the_cpu(self, llama, kind):
        outcome = llama.answer(llama.smollm(kind), "--fit", "off", GGML_STAFFA_WEIGHTS_MIB="30")
        assert outcome.output.startswith("The capital of France is Paris.")
        assert "and the layers after it stay on the CPU" in outcome.log
        assert 29 << 20 < outcome.counters["weight_bytes"] <= 30 << 20
