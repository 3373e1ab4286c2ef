"""AIMET's encodings, against its arithmetic written out in NumPy."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.models import Graph, decibels, layers, normal

RNG = np.random.default_rng(0)
X = normal(RNG, 5, 8)
WEIGHTS = normal(RNG, 8, 3)  # A MatMul's, so the output channels come last.
SCALES = np.float32([0.011, 0.02, 0.017])
COMMAND = [
    "quantize",
    "model.onnx",
    "--calibration",
    "x.npy",
    "-o",
    "model.stf",
    "--encodings",
    "model.encodings",
]


def rounded(x, scale, offset, bits=8):
    return (np.clip(np.round(x / np.float32(scale)) - offset, 0, 2**bits - 1) + offset).astype(
        np.float32
    ) * np.float32(scale)


def version_0(version, x_bits=8):
    def entry(scale, offset, bits=8):
        fields = {
            "bitwidth": bits,
            "scale": scale,
            "offset": float(offset),
            "is_symmetric": str(offset == -128),
        }
        fields |= {"min": scale * offset, "max": scale * (2**bits - 1 + offset)}
        return fields | ({"dtype": "int"} if version > "0.4.0" else {})

    return ({"version": version} if version else {}) | {
        "activation_encodings": {
            "x": [entry(0.02, -114 if x_bits > 7 else -6, x_bits)],
            "y": [entry(0.001, -30000, 16)],
        },
        "param_encodings": {"constant0": [entry(scale, -128) for scale in SCALES.tolist()]},
        "quantizer_args": {"quant_scheme": "post_training_tf"},
    }


def version_1(**weights):
    def entry(name, bits, scale, offset):
        return {
            "name": name,
            "enc_type": "PER_TENSOR",
            "dtype": "INT",
            "bw": bits,
            "is_sym": False,
            "scale": scale,
            "offset": offset,
        }

    return {
        "version": "1.0.0",
        "activation_encodings": [entry("x", 8, [0.02], [-114]), entry("y", 16, [0.001], [-30000])],
        "param_encodings": [
            entry("constant0", 8, SCALES.tolist(), [-128] * 3) | {"enc_type": "PER_CHANNEL"} | weights
        ],
        "excluded_layers": [],
    }


def version_2(version="2.0.0", **weights):
    return {
        "version": version,
        "encodings": [
            {"name": "x", "output_dtype": "int8", "y_scale": 0.02, "y_zero_point": -14},
            {"name": "y", "output_dtype": "uint16", "y_scale": 0.001, "y_zero_point": 30000},
            {"name": "constant0"}
            | (weights or {"output_dtype": "int8", "y_scale": SCALES.tolist(), "axis": 1}),
        ],
    }


def write(encodings):
    graph = Graph(x=X.shape)
    graph.node("MatMul", "x", WEIGHTS, name="y")
    graph.save()
    np.save("x.npy", X)
    Path("model.encodings").write_text(
        encodings if isinstance(encodings, str) else json.dumps(encodings, indent=1)
    )


def expect_exact(staffa, weights, x=None, runtime="dsp"):
    due = (rounded(X, 0.02, -114) if x is None else x).astype(np.float64) @ weights
    # Half of the output's step, and float32's own error.
    np.testing.assert_allclose(
        staffa.output("model.stf", "x.npy", "--runtime", runtime), due, atol=0.00051, rtol=0
    )


@pytest.mark.parametrize(
    "encodings",
    [*map(version_0, ["", "0.4.0", "0.5.0", "0.6.1"]), version_1(), version_2(), version_2("2.1.0")],
    ids=lambda encodings: encodings.get("version", "unnumbered"),
)
def test_every_version(staffa, encodings):
    write(encodings)
    assert staffa.json(*COMMAND)["widened"] == []
    expect_exact(staffa, rounded(WEIGHTS, SCALES, -128))


def test_the_figure_is_against_the_float_model(staffa):
    write(version_0("0.6.1", x_bits=4))
    (result,) = staffa.json(*COMMAND)["results"]
    got, due = (staffa.output(model, COMMAND[3]) for model in ("model.stf", "model.onnx"))
    assert result["sqnr_db"] == pytest.approx(decibels(got, due), abs=0.01)
    assert result["sqnr_db"] < 20


MULTIPLES = np.array([[16, 9, 3], [7, 16, 16]])  # [block][output channel]
BY_WEIGHT = MULTIPLES.repeat(4, axis=0) * SCALES
LPBQ = {"output_dtype": "int4", "axis": 0, "block_size": 4}


@pytest.mark.parametrize(
    "encodings",
    [
        version_1(
            enc_type="LPBQ", compressed_bw=4, block_size=4, per_block_int_scale=MULTIPLES.T.ravel().tolist()
        ),
        version_2(**LPBQ, per_block_int_scale=MULTIPLES.tolist(), per_channel_float_scale=[SCALES.tolist()]),
        version_2(
            "2.1.0",
            **LPBQ,
            y_scale={"x": MULTIPLES.tolist(), "x_scale": SCALES.tolist(), "input_dtype": "uint8", "axis": 1},
        ),
    ],
    ids=["1.0.0", "2.0.0", "2.1.0"],
)
def test_blocks_with_whole_multiples_run_on_the_dsp(staffa, encodings):
    write(encodings)
    staffa(*COMMAND)
    expect_exact(staffa, rounded(WEIGHTS, BY_WEIGHT, -8, 4))


@pytest.mark.parametrize(
    ("encodings", "weights"),
    [
        (
            version_1(
                enc_type="PER_BLOCK",
                bw=4,
                block_size=4,
                scale=BY_WEIGHT[::4].T.ravel().tolist(),
                offset=[-8] * 6,
            ),
            rounded(WEIGHTS, BY_WEIGHT, -8, 4),
        ),
        (version_2(**LPBQ, y_scale=BY_WEIGHT[::4].tolist()), rounded(WEIGHTS, BY_WEIGHT, -8, 4)),
        (version_1(bw=16, scale=[0.004], offset=[-32768]), rounded(WEIGHTS, 0.004, -32768, 16)),
        (version_1(dtype="FLOAT", bw=16), WEIGHTS),
    ],
    ids=["blocks in 1.0.0", "blocks in 2.0.0", "16 bits", "float"],
)
def test_other_weights_keep_their_values_in_float32(staffa, encodings, weights):
    write(encodings)
    assert "run in float32, and not on dsp: 'constant0'" in staffa(*COMMAND).stderr
    assert [node["fixed_point"] for node in layers(staffa, "model.stf")] == [False]
    expect_exact(staffa, weights, runtime="cpu")


def test_half_steps(staffa):
    write(version_1(bw=2, scale=[0.8] * 3, offset=[-2] * 3, zero_point_shift=[0.5] * 3))
    staffa(*COMMAND)
    expect_exact(staffa, (np.clip(np.round(WEIGHTS / 0.8 - 0.5), -2, 1) + 0.5) * np.float32(0.8))


def test_an_activation_of_four_bits(staffa):
    write(version_0("0.6.1", x_bits=4))
    staffa(*COMMAND)
    expect_exact(staffa, rounded(WEIGHTS, SCALES, -128), rounded(X, 0.02, -6, 4))


@pytest.mark.parametrize(
    "fields", [{"scale": 0.02, "offset": 113}, {}], ids=["a positive offset", "only a range"]
)
def test_the_range_decides_the_zero_point(staffa, fields):
    encodings = version_0("")
    encodings["activation_encodings"]["x"] = [{"bitwidth": 8, "min": -2.28, "max": 2.82} | fields]
    write(encodings)
    staffa(*COMMAND)
    expect_exact(staffa, rounded(WEIGHTS, SCALES, -128))


def test_weights_keep_their_codes_through_a_batch_norm(staffa):
    write(version_1(scale=(20 * SCALES).tolist()))
    graph = Graph(x=[5, 8, 1, 1])
    gains, ones = np.float32([0.5, 2, 1]), np.ones(3, np.float32)
    x = graph.node("Conv", "x", WEIGHTS.T.reshape(3, 8, 1, 1))
    graph.node(
        "Flatten", graph.node("BatchNormalization", x, gains, 0 * ones, 0 * ones, ones, epsilon=0.0), name="y"
    )
    graph.save()
    np.save("x.npy", X.reshape(5, 8, 1, 1))
    staffa(*COMMAND)
    expect_exact(staffa, rounded(WEIGHTS, 20 * SCALES, -128) * gains)


def test_names_that_match_nothing_are_listed(staffa):
    encodings = version_0("0.6.1")
    encodings["param_encodings"]["fc.weight\x1b"] = encodings["param_encodings"].pop("constant0")
    write(encodings)
    assert (
        "match no float32 tensor of the model, and are not used: 'fc.weight\\x1b'\n"
        in staffa(*COMMAND).stderr
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(staffa, encoding):
    write(version_1())
    Path("model.encodings").write_text(json.dumps(version_1(), indent=1), encoding, newline="\r\n")
    staffa(*COMMAND)
    expect_exact(staffa, rounded(WEIGHTS, SCALES, -128))


@pytest.mark.parametrize(
    ("encodings", "message"),
    [
        ('{\n"version": "1.0.0",\n]', "not valid JSON at line 3"),
        ("", "not valid JSON at line 1"),
        ("[]", "it has none of 'activation_encodings'"),
        ('{"param_encodings": {"a": [], "a": []}}', "'a' is given twice"),
        ({"version": "3.0.0"}, "its version is '3.0.0'"),
        (
            version_1(scale=[0.1, 0.2], offset=[-128] * 2),
            "tensor 'constant0': it has 2 scales, where its shape, [8, 3], needs 3",
        ),
        (version_1(scale=[0.1, 0, 0.1]), "tensor 'constant0': it has the scale 0"),
        (version_1(scale=["0.1"]), "'scale' must hold float32 numbers"),
        (version_1(offset=[128] * 3), "its zero point, -128, lies outside its codes"),
        (version_1(bw=64), "'bw' is a whole number from 2 to 32, not 64"),
        (version_1(name="x"), "tensor 'x': it is given twice"),
        (version_2(output_dtype="float8e4m3fn", y_scale=1), "the type 'float8e4m3fn' is not supported"),
    ],
)
def test_a_bad_file_names_its_fault(staffa, encodings, message):
    write(encodings)
    assert message in staffa.error(*COMMAND)
    assert not Path("model.stf").exists()
