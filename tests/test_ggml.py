"""The ggml backend in an unmodified ggml and llama.cpp. Each test reads the backend's own counters."""

import json
import subprocess
from collections import Counter

import numpy as np
import pytest
from support.ggml import F16, F32, Q4_0, Q4_K, Q5_0, Q6_K, Q8_0, Ggml, Network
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
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GGML_STAFFA_WEIGHTS_MIB", "2")
        patch.setenv("STAFFA_EMULATOR_INCOHERENT", "1")
        return Ggml(backend)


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


def layers(count, kind, runs=1, rows=ROWS):
    """A node that the backend does not take parts them."""

    def work(net):
        x = net.input(reals(rows, WIDTH))
        for layer in range(count):
            x = net.tanh(feed_forward(net, net.neg(x), kind, layer))
        net.plan(x)
        return [net.run()[0] for _ in range(runs)]

    return work


def count_with_work(cases):
    """Half of one row is none."""
    return sum(not (case.startswith("SET_ROWS") and "r=1,v=1" in case) for case in cases)


def test_ggmls_own_cases_pass(llama):
    # The next test adds those with sizes of a thousand and more, and most of attention's, which take minutes.
    operators = "ADD,SUB,MUL,RMS_NORM,SWIGLU,GEGLU,GEGLU_QUICK,MUL_MAT,"
    operators += "ROPE,SET_ROWS,GET_ROWS,SOFT_MAX,CONT,FLASH_ATTN_EXT"
    cases, outcome = llama.test_operators(
        "-o", operators, "-p", r"^(?!.*[=,[]\d{4}(?!\d*\.))(?!.*kv=(?!113,nb=3,))"
    )
    assert cases["FAIL"] == []
    assert outcome.counters["calls"] >= count_with_work(cases["OK"]) > 100
    for part in (
        "ADD(",
        "SUB(",
        "MUL(",
        "RMS_NORM(",
        "SWIGLU(",
        "ROPE(",
        "SET_ROWS(",
        "GET_ROWS(",
        "SOFT_MAX(",
        "CONT(",
        "FLASH_ATTN_EXT(",
        "inplace=1",
        *(
            f"MUL_MAT(type_a={kind},"
            for kind in ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_K", "q5_K", "q6_K", "f16", "f32")
        ),
    ):
        assert any(part in case for case in cases["OK"]), part
    assert "Hexagon v73 DSP, 4 HVX units, emulated" in outcome.output
    assert "Device memory: 2360 MB" in outcome.output


@pytest.mark.slow
def test_every_claimed_case_but_the_longest_passes(llama):
    cases, outcome = llama.test_all_but_long_cases()
    assert cases["FAIL"] == []
    assert outcome.counters["calls"] >= count_with_work(cases["OK"]) > 500


# Each side has its own way to round the inputs of quantised weights. ggml rounds those of F16 to halves.
@pytest.mark.parametrize(
    ("kind", "least"), [(Q4_0, 30), (Q8_0, 30), (Q4_K, 30), (Q5_0, 30), (Q6_K, 30), (F16, 55), (F32, 70)]
)
def test_a_feed_forward_block_is_one_call(compare, kind, least):
    counters = compare(layers(1, kind), least)
    assert counters["weight_macs"] == 3 * ROWS * WIDTH * INNER
    assert (counters["splits"], counters["calls"]) == (1, 1)
    # The input, the norm's weights and the result: no matrix, and nothing from within the block.
    assert counters["copied_bytes"] == 4 * WIDTH * (2 * ROWS + 1)


@pytest.mark.parametrize("kind", [Q4_0, Q5_0, Q8_0, Q4_K, Q6_K])
@pytest.mark.parametrize("unit", ["working", "busy"])
def test_a_prompt_uses_the_matrix_unit_if_it_can(compare, monkeypatch, kind, unit):
    monkeypatch.setenv("STAFFA_EMULATOR_MATRIX_UNIT", unit)
    counters = compare(layers(1, kind, rows=40), 30)
    # A multiply takes 32 rows and 32 by 32 weights.
    due = (2 * 3 * WIDTH * INNER // 1024, 0) if unit == "working" else (0, 1)
    assert (counters["matrix_multiplies"], counters["matrix_refusals"]) == due


HEAD, HEADS, KEY_HEADS, CELLS = 64, 4, 2, 256


def rope(net, x, positions, name="rope_ext"):
    return getattr(net, name)(x, positions, None, HEAD, 0, 512, 1e4, 1.0, 0.0, 1.0, 32.0, 1.0)


class Attention:
    """A layer as llama.cpp builds it. Without flash attention, the values are cached transposed."""

    def __init__(self, net, is_flash, name="cache_k_l0"):
        self.net, self.is_flash, self.length = net, is_flash, 0
        self.keys, self.values = (net.cache((CELLS, KEY_HEADS * HEAD), name) for _ in range(2))
        self.buffers = net.buffers[-2:]
        self.matrices = [
            net.weights(reals(heads * HEAD, WIDTH, seed=i) * 4)
            for i, heads in enumerate((HEADS, KEY_HEADS, KEY_HEADS))
        ]

    def heads_of(self, cache):
        view = self.net.view_3d(cache, HEAD, KEY_HEADS, CELLS, 2 * HEAD, 2 * KEY_HEADS * HEAD, 0)
        return self.net.permute(view, 0, 2, 1, 3)

    def plan(self, tokens):
        net, width = self.net, KEY_HEADS * HEAD
        net.forget_graph()
        self.x = np.zeros((tokens, WIDTH), np.float32)
        self.positions, self.cells = np.zeros(tokens, np.int32), np.zeros(tokens, np.int64)
        self.elements = np.zeros(tokens * width, np.int64)
        self.mask = np.zeros((tokens, CELLS), np.float16 if self.is_flash else np.float32)
        x, positions, cells, mask = map(net.input, (self.x, self.positions, self.cells, self.mask))
        q, k, v = (net.mul_mat(matrix, x) for matrix in self.matrices)
        q = net.permute(rope(net, net.reshape_3d(q, HEAD, HEADS, tokens), positions), 0, 2, 1, 3)
        k = rope(net, net.reshape_3d(k, HEAD, KEY_HEADS, tokens), positions)
        stores = [net.set_rows(self.keys, net.reshape_2d(k, width, tokens), cells)]
        if self.is_flash:
            stores.append(net.set_rows(self.values, v, cells))
            y = net.flash_attn_ext(
                q, self.heads_of(self.keys), self.heads_of(self.values), mask, 0.125, 0.0, 0.0
            )
        else:
            flat = net.reshape_2d(self.values, 1, CELLS * width)
            stores.append(net.set_rows(flat, net.reshape_2d(v, 1, tokens * width), net.input(self.elements)))
            weights = net.soft_max_ext(net.mul_mat(self.heads_of(self.keys), q), mask, 0.125, 0.0)
            values = net.view_3d(self.values, CELLS, HEAD, KEY_HEADS, 2 * CELLS, 2 * CELLS * HEAD, 0)
            y = net.cont(net.permute(net.mul_mat(values, weights), 0, 2, 1, 3))
        last = net.get_rows(net.reshape_2d(y, HEADS * HEAD, tokens), net.input(np.int32([tokens - 1, 0])))
        net.plan(last, first=stores)

    def step(self):
        self.x[:] = reals(*self.x.shape, seed=self.length) * 16
        self.positions[:] = self.cells[:] = self.length + np.arange(len(self.x))
        self.elements[:] = (self.cells[:, None] + CELLS * np.arange(KEY_HEADS * HEAD)).ravel()
        self.mask[:] = np.where(np.arange(CELLS) <= self.cells[:, None], 0, -np.inf)
        results = self.net.run()
        self.length += len(self.x) if results else 0
        return results

    def shift(self, distance):
        """The CPU does this, where the keys lie."""
        net = self.net
        net.forget_graph()
        keys = net.reshape_3d(self.keys, HEAD, KEY_HEADS, CELLS)
        net.plan(first=[rope(net, keys, net.input(np.full(CELLS, distance, np.int32)), "rope_ext_inplace")])
        net.run()


@pytest.mark.parametrize("is_flash", [True, False])
def test_a_token_is_one_call_that_is_planned_once_and_copies_no_cache(compare, is_flash):
    def work(net):
        layer = Attention(net, is_flash)
        layer.plan(1)
        return [layer.step()[0] for _ in range(5)]

    counters = compare(work, 50)
    assert (counters["splits"], counters["calls"]) == (5, 5)
    assert (counters["graphs_translated"], counters["graphs_compiled"]) == (1, 1)
    # The token and its mask, turns and indices, and the results.
    passed = 4 * WIDTH + (2 if is_flash else 4) * CELLS + 4 * HEAD + 8 + 8 + 8 * HEADS * HEAD + 4
    assert counters["copied_bytes"] == 5 * (passed + (0 if is_flash else 8 * KEY_HEADS * HEAD))


@pytest.mark.parametrize("is_flash", [True, False])
def test_the_host_may_shift_save_clear_and_restore_the_cache(compare, is_flash):
    def work(net):
        layer = Attention(net, is_flash)
        layer.plan(70)
        results = layer.step()
        layer.shift(-9)
        layer.plan(1)
        results += layer.step()
        saved = [net.get(cache, np.float16) for cache in (layer.keys, layer.values)]
        for buffer in layer.buffers:
            net.ggml.backend_buffer_clear(buffer, 0)
        results += layer.step()
        for cache, array in zip((layer.keys, layer.values), saved, strict=True):
            net.set(cache, array)
        return results + layer.step() + [array.astype(np.float32) for array in saved]

    assert compare(work, 50)["calls"] == 4


def test_a_crash_of_the_dsp_fails_its_token_and_keeps_the_cache(compare, monkeypatch, capfd):
    def work(net):
        layer = Attention(net, True)
        layer.plan(3)
        layer.step()
        if len(net.backends) > 1:
            with monkeypatch.context() as patch:
                patch.setenv("STAFFA_EMULATOR_FAULT", "invoke.4@1=crash")
                assert layer.step() is None
        return layer.step()

    assert compare(work, 50)["calls"] == 2
    assert "has crashed" in capfd.readouterr().err


def test_a_cache_that_the_dsp_does_not_map_stays_with_the_cpu(compare):
    def work(net):
        layer = Attention(net, True, name="other")
        layer.plan(2)
        return layer.step() + layer.step()

    assert compare(work, 50)["copied_bytes"] < 2 * CELLS * KEY_HEADS * HEAD


def test_a_cache_that_does_not_fit_is_reported(ggml, capfd):
    net = Network(ggml, ggml.devices)
    net.lasting(F16, (1 << 20, 1200), "cache_k_l0")
    net.close()
    assert "the KV cache of 2400 MiB, as it does not fit beside the weights" in capfd.readouterr().err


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
    assert counters["weight_bytes"] / (9 * WIDTH * INNER) * 8 == pytest.approx(4.86, abs=0.01)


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


def with_other_ggml(llama, folder, functions):
    """Runs a few cases, with these functions in place of ggml's."""
    (folder / "other.c").write_text('const char* ggml_version(void) { return "1.2.3"; }' + functions)
    subprocess.run(["cc", "-shared", "-fPIC", "other.c", "-o", "other.so"], cwd=folder, check=True)
    return llama.attempt(
        "test-backend-ops",
        "-o",
        "ADD",
        "-p",
        "ne=.1,1,1,1.",
        LD_PRELOAD=str(folder / "other.so"),
    )


def test_another_release_that_matches_is_used(llama, tmp_path):
    assert with_other_ggml(llama, tmp_path, "").counters["calls"] > 0


@pytest.mark.parametrize(
    ("functions", "difference"),
    [
        ('const char* ggml_op_name(int op) { return op == 0 ? "NONE" : "DUP"; }', "the number of ADD"),
        ("void* ggml_rope_set_offset(void* node, int offset) { return node; }", "the operands of ROPE"),
        ("long ggml_tensor_overhead(void) { return 384; }", "the size of a tensor"),
        (
            "_Bool ggml_backend_dev_supports_buft(_Bool (**device)(void*, void*), void* type)"
            " { return device[11](device, type); }",
            "the place of the device's supports_buft",
        ),
    ],
)
def test_a_release_that_differs_is_refused_with_the_difference(llama, tmp_path, functions, difference):
    outcome = with_other_ggml(llama, tmp_path, functions)
    assert (
        "built for ggml 1.0.0, from the llama.cpp of llama_cpp_python-0.3.38. "
        f"The program has ggml 1.2.3, which differs in {difference}." in outcome.log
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
@pytest.mark.parametrize("kind", ["Q4_0", "Q8_0", "Q4_K_M"])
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
        assert prompt["weight_macs"] / prompt["issue_cycles"] > 600
        assert tokens["weight_macs"] / tokens["packets"] > (50 if kind == "Q4_K_M" else 70)
        assert tokens["weight_macs"] == 4 * llama.weight_count(model)
        assert (prompt["calls"], tokens["calls"], tokens["splits"]) == (1, 4, 4)
        assert (tokens["matrices_packed"], tokens["graphs_translated"], tokens["graphs_compiled"]) == (
            211,
            1,
            1,
        )

    def test_answers_without_flash_attention(self, llama, kind):
        outcome = llama.answer(llama.smollm(kind), "-fa", "off")
        assert outcome.output.startswith("The capital of France is Paris.")
        assert outcome.counters["calls"] <= 18

    def test_answers_with_some_layers_on_the_cpu(self, llama, kind):
        outcome = llama.answer(llama.smollm(kind), "--fit", "off", GGML_STAFFA_WEIGHTS_MIB="30")
        assert outcome.output.startswith("The capital of France is Paris.")
        assert "and the layers after it stay on the CPU" in outcome.log
        assert 29 << 20 < outcome.counters["weight_bytes"] <= 30 << 20
