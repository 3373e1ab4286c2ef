"""SNPE's command-line tools, as scripts call them."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from support.models import Graph, decibels, normal, oracle
from support.snpe_tools import NCHW, NHWC, expected, results, run_script, tool_runner, write_images
from support.tflite import Subgraph

from bench.litert import LiteRt

rng = np.random.default_rng(0)


@pytest.fixture
def snpe(staffa, build):
    run = tool_runner(build)
    return lambda line, status=0: run(f"snpe-{line}", status)


@pytest.fixture
def images(staffa):
    return write_images(rng)


SCRIPT = """set -e
snpe-onnx-to-dlc --input_network model.onnx -d x 1,3,8,6 --output model.dlc
snpe-dlc-quantize --input_dlc model.dlc --input_list list.txt --enable_htp --optimizations cle
snpe-dlc-info -i model_quantized.dlc -s info.csv
snpe-net-run --container model.dlc --input_list list.txt --output_dir float
snpe-net-run --container=model_quantized.dlc --input_list=list.txt --use_dsp --perf_profile burst
snpe-net-run --container model_quantized.dlc --input_list list.txt --enable_cpu_fxp --output_dir fixed
snpe-diagview --input_log output/SNPEDiag_0.log --output times.csv
"""


def test_a_script_in_snpes_usual_order(images, build):
    ran = run_script(SCRIPT, build)
    assert "'model_quantized.dlc' is in Staffa's .stf format" in ran.stderr
    assert "warning: --enable_htp has no effect" in ran.stderr
    for name, due in expected(images).items():
        assert decibels(results(name, "float"), due) > 100
        assert 30 < decibels(results(name), due) < 60
        np.testing.assert_array_equal(results(name), results(name, "fixed"))

    assert ["x", "[1, 8, 6, 3]"] in [row[:2] for row in csv.reader(Path("info.csv").read_text().splitlines())]
    times = dict(re.findall(r"^([A-Z][\w ()-]+): (\d+) us$", ran.stdout, re.MULTILINE))
    assert int(times["Total Inference Time"]) >= int(times["Forward Propagate Time"]) > 0
    assert int(times["Init"]) > int(times["Load"]) > 0
    layers = re.findall(r"^\d+: \d+ us : (\w+)$", ran.stdout.partition("Layer Times:")[2], re.MULTILINE)
    assert set(layers) == {"DSP"}
    assert "under QEMU" in ran.stdout
    assert len(Path("times.csv").read_text().splitlines()) == 1 + len(times) + len(layers)


def test_single_items_are_grouped_into_batches_and_split_again(snpe, images):
    snpe("onnx-to-dlc -i model.onnx -s n 3")
    snpe("net-run --container model.dlc --input_list list.txt")
    assert decibels(results("prob:0"), expected(images)["prob:0"]) > 100
    snpe("dlc-quant --input_dlc model.dlc --input_list list.txt --output_dlc 16.dlc --act_bitwidth 16")

    images[:3].tofile("batch.raw")
    Path("list.txt").write_text("batch.raw\n3.raw\n")
    snpe("net-run --container 16.dlc --input_list list.txt --use_dsp --output_dir whole")
    assert decibels(results("map", "whole"), expected(images[:4])["map"]) > 40
    Path("list.txt").write_text("3.raw\nbatch.raw\n")
    assert "line 2: 'batch.raw': it holds a whole batch" in snpe(
        "net-run --container 16.dlc --input_list list.txt", 1
    )


def test_a_model_in_any_format_gets_snpes_layout_and_may_be_resized(snpe, staffa, images):
    staffa("convert", "model.onnx", "-o", "model.stf")
    assert "open shape" in snpe("net-run --container model.stf --input_list list.txt", 1)
    for model in ("model.onnx", "model.stf"):
        said = snpe(
            f"net-run --container {model} --input_list list.txt --input_name x --input_dimensions 2,8,6,3"
        ).stderr
        assert "have their channels last: 'x'" in said
        assert decibels(results("map"), expected(images)["map"]) > 100
    assert Path("output/SNPEDiag.log").read_text() == Path("output/SNPEDiag_1.log").read_text()


@pytest.mark.parametrize(
    ("flags", "shapes"),
    [
        ("--preserve_io", ([1, 3, 8, 6], [1, 5, 4, 3])),
        ("--preserve_io layout map", ([1, 8, 6, 3], [1, 5, 4, 3])),
        ("-l x NONTRIVIAL -e x other", ([1, 3, 8, 6], [1, 4, 3, 5])),
    ],
)
def test_layouts_can_be_kept(snpe, staffa, images, flags, shapes):
    snpe(f"onnx-to-dlc -i model.onnx -b 1 {flags}")
    snpe("dlc-quantize --input_dlc model.dlc --input_list list.txt")
    report = staffa.json("info", "model_quantized.dlc")
    assert (report["inputs"][0]["shape"], report["outputs"][0]["shape"]) == shapes


def test_lines_and_flags_choose_outputs(snpe, images):
    snpe("onnx-to-dlc -i model.onnx -b 1")
    samples = Path("list.txt").read_text()
    graph_outputs = oracle("model.onnx", {"x": images.transpose(NCHW)})
    for start, flags, names in (
        ("#relu_layer map_layer\n%prob:0\n", "", {"relu", "map", "prob:0"}),
        ("", "--set_output_tensors relu", {"relu"}),
        ("", "--debug", {"relu", "map", "flatten3", "prob:0"}),
    ):
        Path("chosen.txt").write_text(start + samples)
        folder = f"out{len(names)}"
        snpe(f"net-run --container model.dlc --input_list chosen.txt --output_dir {folder} {flags}")
        assert {path.stem for path in Path(folder, "Result_0").iterdir()} == names
        pooled = results("relu", folder).reshape(5, 4, 2, 3, 2, 5).max((2, 4))
        assert decibels(pooled, graph_outputs["map"].transpose(NHWC)) > 100
    for layer, message in (
        ("conv_layer", "'conv_layer' was fused with 'relu_layer'"),
        ("absent", "line 1: the model has no layer 'absent'"),
    ):
        Path("chosen.txt").write_text(f"#{layer}\n{samples}")
        assert message in snpe("net-run --container model.dlc --input_list chosen.txt", 1)


def test_native_files_hold_codes_in_the_encodings_that_were_given(snpe, images):
    stated = {
        "x": [{"bitwidth": 8, "min": -4.0, "max": 3.96875}],
        "prob:0": [{"bitwidth": 8, "min": -256.0, "max": 254.0}],
    }
    Path("given.json").write_text(
        json.dumps({"activation_encodings": stated, "param_encodings": {}}), "utf-8-sig", newline="\r\n"
    )
    snpe("onnx-to-dlc -i model.onnx -b 1 --quantization_overrides given.json")
    snpe("dlc-quantize --input_dlc model.dlc --input_list list.txt --override_params")
    run = "net-run --container model_quantized.dlc --input_list list.txt --use_dsp"
    snpe(run)
    for index, image in enumerate(images):
        np.clip(np.rint(32 * image) + 128, 0, 255).astype(np.uint8).tofile(f"{index}.raw")
    snpe(f"{run} --userbuffer_tf8 --use_native_input_files --use_native_output_files --output_dir native")
    np.testing.assert_array_equal(2 * (results("prob:0", "native", np.uint8) - 128.0), results("prob:0"))
    snpe(
        f"{run} --userbuffer_tfN=8 --userbuffer_float_output --use_native_input_files"
        " --use_native_output_files --output_dir mixed"
    )
    np.testing.assert_array_equal(results("prob:0", "mixed"), results("prob:0"))


def test_every_output_name_gives_a_file_of_its_own_inside_the_folder(snpe):
    names = ["/a/b", "_a_b", "x:0", "758", "../up", "a/b", "758.raw/c", ".."]
    graph = Graph(x=[1, 2])
    for number, name in enumerate(names):
        graph.node("Add", "x", np.float32(number), name=name)
    np.float32([0, 0]).tofile("x.bin")
    Path("list.txt").write_text("x.bin")
    snpe(f"net-run --container {graph.save(outputs=names)} --input_list list.txt")
    written = {
        str(path.relative_to("output/Result_0")): np.fromfile(path, np.float32)[0]
        for path in Path().rglob("*.raw")
        if path.is_file()
    }
    assert sorted(written.values()) == list(range(len(names)))
    assert [written[name] for name in ("a/b.raw", "_a_b.raw", "x:0.raw", "758.raw")] == [0, 1, 2, 3]


def test_a_list_binds_by_name_however_it_was_saved_and_names_a_wrong_size(snpe):
    graph = Graph(a=[1, 4])
    graph.input("b:0", [1, 4], np.int64)
    graph.node("Sub", "a", graph.node("Cast", "b:0", to=1), name="y")
    np.float32([10, 20, 30, 40]).tofile("größe#1.raw")
    np.float32([1, 2, 3, 4]).tofile("g.raw")
    run = f"net-run --container {graph.save()} --input_list list.txt"
    for text in ("größe#1.raw g.raw\n", "\ufeff\r\n%y \r\n b:0:=g.raw\ta:=größe#1.raw  \r\n\r\n"):
        for encoding in ("utf-8", "utf-16-le") if text[0] == "\ufeff" else ("utf-8",):
            Path("list.txt").write_bytes(text.encode(encoding))
            snpe(run)
            assert results("y").tolist() == [[9, 18, 27, 36]]

    for unreadable in ("größe#1.raw g.raw\n".encode("cp1252"), b"g.raw\0g.raw\n"):
        Path("list.txt").write_bytes(b"g.raw g.raw\n" + unreadable)
        assert "'list.txt': line 2 is not text in UTF-8 or UTF-16; save the file as UTF-8" in snpe(run, 1)

    np.uint8([1, 2, 3, 4]).tofile("bytes.raw")
    Path("list.txt").write_text("g.raw g.raw\n\nb:0:=g.raw a:=bytes.raw\n")
    assert (
        "line 3: 'bytes.raw': input 'a' is float32 of shape [1, 4], so 16 bytes were expected,"
        " but 4 were found" in snpe(run, 1)
    )
    assert results("y").tolist() == [[9, 18, 27, 36]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "net-run --container m --input_list l --encoding_type nv21",
            "--encoding_type could change the results",
        ),
        ("net-run --container m --input_list l --userbuffer_floatN=16", "no float16 buffers"),
        ("net-run --container m --input_list l --use_gpu --use_dsp", "choose one runtime"),
        ("net-run --container m --input_list l --runtime_order dsp,npu", "dsp_fixed8_tf, gpu"),
        ("net-run --container m --colour", "'--colour' is not one of this tool's flags"),
        ("net-run --input_list", "'--input_list' needs a value"),
        ("net-run --container m --input l", "'--input' is not one of this tool's flags"),
        ("net-run --container m --input_list l --use_dsp=0", "--use_dsp takes no value"),
        ("net-run --container= --input_list l", "--container is required"),
        ("onnx-to-dlc -i model.onnx -d x -b 1", "--input_dim needs 2 values"),
        ("onnx-to-dlc -i model.onnx -d x 1,3,8,6 more", "'more' is not one of this tool's flags"),
        ("net-run", "--container is required"),
        ("onnx-to-dlc -i model.onnx -b 1 -e x nv21", "--input_encoding could change"),
        ("onnx-to-dlc -i model.onnx -b 1 -o model.onnx", "which is being read"),
        ("dlc-quantize --input_dlc m --input_list l --no_weight_quantization", "could change the results"),
    ],
)
def test_a_flag_that_cannot_be_followed_is_refused(snpe, images, line, message):
    assert message in snpe(line, 2)


def test_a_real_dlc_keeps_its_own_layout(snpe, staffa, outside_data):
    Path("dm.dlc").symlink_to(outside_data / "dlc" / "dmonitoring_089_q.dlc")
    normal(rng, 1, 6, 320, 160, deviation=0.3).tofile("x.raw")
    Path("list.txt").write_text("#Concat_142\nx.raw")
    snpe("net-run --container dm.dlc --input_list list.txt")
    np.testing.assert_array_equal(
        results("outputs"), staffa.output("dm.dlc", "x.raw", "--runtime", "cpu-fp32")
    )


def test_throughput_runs_networks_side_by_side(snpe, classifier):
    classifier.tofile("x.raw")
    line = (
        "throughput-net-run --iterations 3 --container model.stf --use_dsp --input_raw x.raw"
        " --container model.onnx --use_cpu --json t.json"
    )
    assert "Total throughput: " in snpe(line).stdout
    networks = json.loads(Path("t.json").read_text())["networks"]
    assert [(entry["runtime"], entry["emulated"], entry["inferences"]) for entry in networks] == [
        ("dsp", True, 3),
        ("cpu-fp32", False, 3),
    ]
    assert (
        "Number of images processed: 0"
        not in snpe("throughput-net-run --container model.stf --duration 0.05").stdout
    )


@pytest.mark.opencl
def test_the_validator_tests_each_runtime(snpe, monkeypatch):
    printed = snpe("platform-validator --runtime all --testRuntime").stdout
    assert re.findall(r"Unit Test on the runtime (\w+): Passed", printed) == ["GPU", "DSP", "AIP"]
    monkeypatch.setenv("STAFFA_EMULATOR_ARCH", "65")
    assert "does not run DSP" in snpe("platform-validator --runtime dsp", 1)


def test_another_programs_log_is_refused(snpe):
    Path("SNPEDiag_0.log").write_bytes(b"\x10\0\0\0DIAG")
    assert "did not write it" in snpe("diagview --input_log SNPEDiag_0.log", 1)


def test_a_time_out_is_in_microseconds(snpe, images, monkeypatch):
    snpe("onnx-to-dlc --input_network model.onnx -d x 1,3,8,6 --output float.dlc")
    snpe("dlc-quantize --input_dlc float.dlc --input_list list.txt --output_dlc model.dlc")
    monkeypatch.setenv("STAFFA_EMULATOR_FAULT", "invoke.4=hang")
    message = snpe("net-run --container model.dlc --input_list list.txt --use_dsp --timeout 200500", status=1)
    assert "the time-out of 201 ms has passed" in message


@pytest.mark.parametrize("op", ["CONV_2D", "ABS"])
def test_a_tflite_model_keeps_its_layout(snpe, op):
    graph = Subgraph()
    x, y = graph.input([1, 3, 6, 5], name="x"), graph.output([1, 3, 6, 5], name="y")
    if op == "ABS":
        graph.op(op, [x], y)
    else:
        graph.op(
            op, [x, normal(rng, 5, 3, 3, 5), normal(rng, 5)], y, ("Conv2D", {"strideW": 1, "strideH": 1})
        )
    image = normal(rng, 1, 3, 6, 5)
    image.tofile("0.raw")
    Path("list.txt").write_text("0.raw\n")
    snpe(f"tflite-to-dlc --input_network {graph.save()} --input_dim x 1,3,6,5 --output_path model.dlc")
    due = LiteRt("model.tflite").run({"x": image})["y"].reshape(1, -1)
    for container in ("model.dlc", "model.tflite"):
        snpe(f"net-run --container {container} --input_list list.txt --output_dir {container}.out")
        assert decibels(results("y", f"{container}.out"), due) > 100
