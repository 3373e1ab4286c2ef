"""The command line's contract."""

import contextlib
import os
import pty
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.models import Graph, oracle, single


def snapshot():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_info_describes_inputs_and_outputs(staffa, classifier):
    info = staffa.json("info", "model.onnx")
    assert info["inputs"] == [{"name": "x", "type": "float32", "shape": [1, 3, 8, 6]}]
    assert info["outputs"] == [{"name": "scores", "type": "float32", "shape": [1, 4]}]
    assert "8 bits, scale" in staffa("info", "model.stf").stdout
    assert "not on dsp: it computes in float32" in staffa("info", "model.onnx", "--runtime", "dsp,cpu").stdout


def test_convert_stores_shapes_preparation_and_metadata(staffa):
    model = onnx.load(single("Relu", ["N", 3, "H", None]))
    onnx.helper.set_model_props(model, {"author": "Zoë"})
    onnx.save(model, "model.onnx")
    assert staffa.json("info", "model.onnx")["inputs"][0]["shape"] == ["N", 3, "H", None]
    flags = ["--input-shape", "x=1,3,4,5", "--mean", "1,2,3", "--std", "4", "--bgr", "--fit", "letterbox"]
    staffa("convert", "model.onnx", "-o", "model.stf", *flags)
    info = staffa.json("info", "model.stf")
    assert info["outputs"][0]["shape"] == [1, 3, 4, 5]
    stored = {
        "mean": [1, 2, 3],
        "std": [4, 4, 4],
        "bgr": True,
        "fit": "letterbox",
        "layout": "nchw",
        "fill": 0,
    }
    assert info["inputs"][0]["preparation"] == stored
    assert info["metadata"]["author"] == "Zoë"


@pytest.mark.parametrize("runtime", ["cpu", "dsp"])
def test_bench_prints_the_contracts_keys(staffa, classifier, runtime):
    report = staffa.json("bench", "model.stf", "--runtime", runtime, "--runs", 3)
    on_dsp = runtime == "dsp"
    assert (report["runtime"], report["emulated"], report["macs"]) == (
        runtime,
        on_dsp,
        8 * 6 * 5 * 27 + 60 * 4,
    )
    assert report["load_ms"] > 0
    assert report["median_ms"] > 0
    assert (report["dsp"]["calls"], report["dsp"]["packets"] > 0) == (int(on_dsp), on_dsp)
    assert {(node["name"], node["op"], node["runtime"]) for node in report["nodes"]} >= {
        ("conv", "Conv", runtime),
        ("pool", "MaxPool", runtime),
        ("scores", "Gemm", runtime),
    }


def test_outputs_may_be_any_tensors(staffa, classifier):
    got = staffa.outputs("model.onnx", "x.npy", "--outputs", "pool,conv")
    assert [(name, array.shape) for name, array in got.items()] == [
        ("pool", (1, 5, 4, 3)),
        ("conv", (1, 5, 8, 6)),
    ]
    assert got["conv"].min() < 0
    assert "no tensor 'nothing'" in staffa.error("info", "model.onnx", "--outputs", "nothing")
    assert "convert the source model again" in staffa.error("info", "model.stf", "--outputs", "conv")


@pytest.mark.parametrize(
    ("name", "runs_on"), [("CPU", "cpu-fp32"), ("DSP_FIXED8_TF", "dsp"), ("AIP_FIXED_TF", "dsp")]
)
def test_snpes_runtime_names_are_taken(staffa, classifier, name, runs_on):
    assert staffa.json("run", "model.stf", "x.npy", "--runtime", name)["runtime"] == runs_on


LABELS = ["zéro", "one, or so", "two", "three"]


@pytest.mark.parametrize(
    "saved",
    [
        "\n".join(LABELS).encode(),
        ("\r\n".join(LABELS) + "\r\n\r\n").encode("utf-8-sig"),
        (" \r\n".join(LABELS) + "\r\n").encode("utf-16"),
    ],
    ids=["plain", "notepad", "powershell"],
)
def test_labels_name_the_top_classes(staffa, classifier, saved):
    Path("labels.txt").write_bytes(saved)
    order = np.argsort(-oracle("model.onnx", {"x": classifier})["scores"][0])
    lines = staffa("run", "model.onnx", "x.npy", "--labels", "labels.txt").stdout.splitlines()[1:]
    assert [line.split(maxsplit=1)[1] for line in lines] == [LABELS[index] for index in order]


def test_labels_for_another_model_are_refused(staffa, classifier):
    Path("labels.txt").write_text("background\na\nb\nc\nd\n")
    assert "has 5 lines" in staffa.error("run", "model.onnx", "x.npy", "--labels", "labels.txt")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "name a command"),
        (["run", "model.onnx"], "SAMPLE"),
        (["run", "model.onnx", "x.npy", "--runtime", "npu"], "the runtimes are cpu, cpu-fp32, dsp"),
        (["run", "model.onnx", "x.npy", "--threads", "0"], "--threads"),
        (["run", "model.onnx", "x.npy", "other/x.npy", "-o", "out"], "would both be written"),
        (["convert", "model.stf", "-o", "./model.stf"], "would replace 'model.stf'"),
        (["info", "model.onnx", "--input-shape", "x=1x3x8x6"], "numbers with commas"),
        (
            ["info", "model.onnx", "--mean", "0.5", "--std", "0.2"],
            "Use --mean 127.5,127.5,127.5 --std 51,51,51",
        ),
    ],
)
def test_wrong_usage_has_status_2(staffa, classifier, arguments, complaint):
    assert complaint in staffa.error(*arguments, status=2)


def test_every_unsupported_node_is_listed_in_one_error(staffa):
    graph = Graph(x=[1, 1, 4, 4])
    x = graph.node("Relu", "x", name="fine")
    x = graph.node("com.example.Mystery", x, name="first")
    x = graph.node("Relu", graph.node("Relu", x), name="second", leak=0.5)
    graph.node("Enigma", x, name="third\x1b[2J")
    message = staffa.error("convert", graph.save(), "-o", "model.stf")
    assert message.count("staffa: error") == 1
    assert "3 nodes are not supported" in message
    assert "'first' (com.example.Mystery)" in message
    assert "'second' (Relu): the attribute 'leak'" in message
    assert "'third\\x1b[2J' (Enigma)" in message
    assert staffa.json("info", "model.onnx", "--outputs", "fine")["outputs"][0]["shape"] == [1, 1, 4, 4]


def test_a_float_model_on_the_dsp_is_told_how_to_quantise(staffa, classifier):
    assert "staffa quantize MODEL --calibration" in staffa.error(
        "run", "model.onnx", "x.npy", "--runtime", "dsp"
    )


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:-20] + bytes([data[-20] ^ 1]) + data[-19:], "checksum"),
        (lambda data: data.replace(b"\r\n", b"\n"), "text mode"),
        (lambda _: b"", "it is empty"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda _: b"<!DOCTYPE html><title>404</title>", "ONNX"),
    ],
)
def test_a_damaged_model_is_refused(staffa, classifier, damage, complaint):
    Path("bad.stf").write_bytes(damage(Path("model.stf").read_bytes()))
    message = staffa.error("run", "bad.stf", "x.npy")
    assert "'bad.stf'" in message
    assert complaint in message


def test_a_cut_onnx_file_is_refused(staffa, classifier):
    data = Path("model.onnx").read_bytes()
    for length in range(1, len(data), 97):
        Path("cut.onnx").write_bytes(data[:length])
        assert "cut short" in staffa.error("info", "cut.onnx")


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize(
    ("arguments", "before_start"),
    [
        (["convert", "model.onnx", "-o", "model.stf"], limit_file_size),
        (["convert", "model.onnx", "-o", "new.stf"], limit_file_size),
        (["run", "model.onnx", "x.npy", "-o", "out"], limit_file_size),
        (["quantize", "model.onnx", "--calibration", "nan.npy", "-o", "model.stf"], None),
        (["run", "model.onnx", "x.npy", "missing.npy", "-o", "out"], None),
        (["run", "model.onnx", "x.npy", "missing.npy", "-o", "new/folder"], None),
    ],
)
def test_a_failed_command_changes_no_file(staffa, classifier, arguments, before_start):
    np.save("nan.npy", classifier * np.nan)
    staffa("run", "model.stf", "x.npy", "-o", "out")
    before = snapshot()
    staffa.error(*arguments, preexec_fn=before_start)
    assert snapshot() == before


def test_an_interrupted_command_changes_no_file(staffa, classifier):
    os.mkfifo("slow.npy")
    before = snapshot()
    process = subprocess.Popen([*staffa.command, "run", "model.onnx", "x.npy", "slow.npy", "-o", "out"])
    with Path("slow.npy").open("wb") as pipe:
        process.send_signal(signal.SIGINT)
        pipe.write(before["x.npy"])
    assert process.wait(60) == 1
    assert snapshot() == before


def test_progress_is_shown_on_a_terminal_only(staffa, classifier):
    Path("list.txt").write_text("x.npy\n" * 9)
    arguments = ["quantize", "model.onnx", "--calibration", "list.txt", "-o", "model.stf"]
    assert staffa(*arguments).stderr == ""
    terminal, screen = pty.openpty()
    subprocess.run([*staffa.command, *arguments], stderr=screen, check=True)
    os.close(screen)
    shown = b""
    # Reading past the end of a closed terminal is an error.
    with contextlib.suppress(OSError), os.fdopen(terminal, "rb", buffering=0) as reader:
        while chunk := reader.read(4096):
            shown += chunk
    assert b"Quantising [" in shown
    assert b"] 66/100" in shown
