"""From a source model to one for the DSP, with the tools of SNPE 2.x and of QAIRT."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from support.models import Graph, decibels, normal, oracle, rounded
from support.snpe_tools import NCHW, expected, results, run_script, tool_runner, write_images, write_raw_files
from support.tflite import Subgraph

rng = np.random.default_rng(0)
AS_IT_IS = (0, 1, 2, 3)


@pytest.fixture
def tool(staffa, build):
    return tool_runner(build)


@pytest.fixture
def images(staffa):
    return write_images(rng)


def shapes(staffa, model):
    report = staffa.json("info", model)
    return {port["name"]: port["shape"] for port in report["inputs"] + report["outputs"]}


SNPE_2_SCRIPT = r"""#!/bin/sh
set -eu
MODEL=model
mkdir -p dlc

snpe-onnx-to-dlc --input_network $MODEL.onnx --input_dim 'x' 1,3,8,6 \
    --float_bitwidth 32 --preserve_onnx_output_order --expand_lstm_op_structure \
    --output_path dlc/$MODEL.dlc
snpe-dlc-quantize --input_dlc dlc/$MODEL.dlc --input_list list.txt \
    --act_quantizer enhanced --param_quantizer symmetric --axis_quant --algorithms cle \
    --act_bitwidth 8 --weights_bitwidth 8 --bias_bitwidth 32 --float_bitwidth 32 --use_native_output_files
snpe-dlc-graph-prepare --input_dlc dlc/${MODEL}_quantized.dlc --set_output_tensors=map,prob:0 \
    --htp_socs=sm8550,sm8650 --vtcm_override=0 --optimization_level=3 --overwrite_cache_records
snpe-net-run --container dlc/${MODEL}_quantized_cached.dlc --input_list list.txt \
    --set_output_tensors=map,prob:0 --use_dsp --perf_profile burst --cache_compatibility_mode=strict
snpe-diagview --input_log output/SNPEDiag_0.log
"""

QAIRT_SCRIPT = r"""#!/bin/sh
set -eu
qairt-converter --input_network model.onnx --source_model_input_shape 'x' 1,3,8,6 \
    --source_model_input_datatype x float32 --onnx_skip_simplification --target_backend HTP
qairt-quantizer --input_dlc model.dlc --input_list list.txt --output_dlc model_w8a16.dlc \
    --act_bitwidth 16 --weights_bitwidth 8 --bias_bitwidth 32 --use_per_channel_quantization \
    --act_quantizer_calibration min-max --act_quantizer_schema asymmetric \
    --param_quantizer_calibration min-max --param_quantizer_schema symmetric \
    --apply_algorithms cle --preserve_io_datatype
qairt-dlc-info -i model_w8a16.dlc
snpe-dlc-graph-prepare --input_dlc model_w8a16.dlc --output_dlc model_htp.dlc --htp_archs v68,v73
snpe-net-run --container model_htp.dlc --input_list list.txt --use_dsp
snpe-diagview --input_log output/SNPEDiag_0.log
"""


def runtimes_in_log(text):
    return set(re.findall(r"^\d+: \d+ us : (\w+)$", text, re.MULTILINE))


def test_the_usual_script_of_snpe_2(images, build):
    ran = run_script(SNPE_2_SCRIPT, build)
    assert runtimes_in_log(ran.stdout) == {"DSP"}
    assert "--expand_lstm_op_structure has no effect" in ran.stderr
    for name, due in expected(images).items():
        assert 30 < decibels(results(name), due) < 60


def test_the_usual_script_of_qairt_keeps_the_sources_layout(images, build):
    write_raw_files(images.transpose(NCHW))
    ran = run_script(QAIRT_SCRIPT, build)
    assert runtimes_in_log(ran.stdout) == {"DSP"}
    assert "bitwidth 16" in ran.stdout
    for name, due in expected(images, AS_IT_IS).items():
        assert 40 < decibels(results(name), due) < 90


def test_every_tool_is_built_and_packaged(staffa, build):
    listed = tool_runner(build)("staffa-snpe", 2).splitlines()[1:]
    scripts = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]["scripts"]
    assert {line.strip() for line in listed} == scripts.keys() - {"staffa"}
    assert all((build / "bin" / name).exists() for name in scripts)


def test_qairt_changes_the_layouts_that_it_is_asked_to(tool, staffa, images):
    convert = "qairt-converter -i model.onnx --onnx_override_batch 1 -oss"
    tool(f"{convert} --source_model_input_layout x NCHW --desired_input_layout x NHWC")
    tool("snpe-net-run --container model.dlc --input_list list.txt")
    assert decibels(results("map"), expected(images, AS_IT_IS)["map"]) > 100

    write_raw_files(images.transpose(NCHW))
    turning = f"{convert} --desired_output_layout map NHWC --desired_output_layout prob:0 NF"
    assert "[1, 5, 4, 3], so it may be NHWC already" in tool(turning, 2)
    tool(f"{turning} --source_model_output_layout map NCHW")
    tool("snpe-net-run --container model.dlc --input_list list.txt")
    assert decibels(results("map"), expected(images)["map"]) > 100

    tool(f"{convert} --source_model_input_layout x NHWC --desired_input_layout x NHWC --out_tensor_node relu")
    assert shapes(staffa, "model.dlc") == {"x": [1, 3, 8, 6], "relu": [1, 5, 8, 6]}


def test_a_layout_that_cannot_be_given_is_refused_even_if_the_shape_fits(tool):
    graph = Graph(x=[1, 64])
    graph.node("Reshape", "x", np.int64([1, 4, 4, 4]), name="y")
    message = tool(f"qairt-converter -i {graph.save()} --desired_output_layout y NHWC", 2)
    assert "--desired_output_layout could change the results" in message


def test_qairt_takes_tflite_as_nhwc(tool, staffa):
    graph = Subgraph()
    graph.op("ABS", [graph.input([1, 3, 6, 5], name="x")], graph.output([1, 3, 6, 5], name="y"))
    tool(f"qairt-converter -i {graph.save()} --desired_input_layout x NHWC --desired_output_layout y NHWC")
    assert shapes(staffa, "model.dlc") == {"x": [1, 3, 6, 5], "y": [1, 3, 6, 5]}
    assert "'x' cannot become NCHW" in tool(
        "qairt-converter -i model.tflite --desired_input_layout x NCHW", 2
    )


def test_outputs_keep_their_order_and_unused_inputs_can_go(tool, staffa):
    graph = Graph(x=[1, 2], unused=[1])
    for name in "abc":
        graph.node("Add", "x", normal(rng, 2), name=name)
    convert = f"qairt-converter -i {graph.save(outputs=list('cab'))} --preserve_onnx_output_order"
    tool(convert)
    assert list(shapes(staffa, "model.dlc")) == ["x", "unused", *"cab"]
    tool(f"{convert} --remove_unused_inputs")
    assert list(shapes(staffa, "model.dlc")) == ["x", *"cab"]


def input_scale(tool, line):
    tool(f"{line} --output_dlc q.dlc")
    return float(re.search(r"bitwidth 8, scale (\S+),", tool("qairt-dlc-info -i q.dlc").stdout)[1])


def test_qairt_applies_overrides_unless_told_not_to(tool, images):
    stated = {"x": [{"bitwidth": 8, "min": -32.0, "max": 31.75}]}
    Path("given.json").write_text(json.dumps({"activation_encodings": stated, "param_encodings": {}}))
    convert = "qairt-converter -i model.onnx -d x 1,3,8,6 -q given.json"
    quantize = "qairt-quantizer -i model.dlc -l list.txt"
    measured = pytest.approx(np.ptp(images) / 255, rel=0.01)
    assert "takes effect in qairt-quantizer" in tool(convert).stderr
    assert input_scale(tool, quantize) == 0.25
    assert input_scale(tool, f"{quantize} --ignore_encodings") == measured
    tool(f"{convert} --export_format=DLC_STRIP_QUANT")
    assert input_scale(tool, quantize) == measured


@pytest.mark.parametrize("is_whole", [True, False])
def test_qairt_keeps_a_models_own_encodings_and_fills_their_gaps(tool, is_whole):
    graph = Graph(x=[1, 16])
    y = graph.node("Sigmoid", rounded(graph, "x", 0.0625, np.uint8(128)))
    y = rounded(graph, y, 1 / 256, np.uint8(0)) if is_whole else graph.node("MatMul", y, normal(rng, 16, 4))
    inputs = normal(rng, 4, 1, 16)
    write_raw_files(inputs)
    tool(f"qairt-converter -i {graph.save()}")
    assert input_scale(tool, "qairt-quantizer -i model.dlc -l list.txt") == 0.0625
    tool("snpe-net-run --container q.dlc --input_list list.txt --use_dsp")
    assert decibels(results(y)[:1], oracle("model.onnx", {"x": inputs[0]})[y]) > 30
    assert "which are kept" in tool("qairt-quantizer -i model.dlc --enable_float_fallback").stderr
    assert "keeps its own encodings" in tool("qairt-quantizer -i model.dlc -l list.txt --ignore_encodings", 2)
    assert "keeps its own" in tool("qairt-converter -i model.onnx --export_format DLC_STRIP_QUANT", 2)


def test_each_spelling_of_a_range_rule_gives_that_rule(tool, staffa, images):
    tool("qairt-converter -i model.onnx -s x 1,3,8,6")
    files = set()
    for own, spellings in {
        "tf": [
            "",
            "--act_quantizer tf --axis_quant",
            "--act_quantizer_calibration min-max --float_bitwidth 16",
        ],
        "least-error": ["--act_quantizer enhanced", "--act_quantizer_calibration sqnr"],
        "percentile --percentile 98": [
            "--act_quantizer_calibration percentile --percentile_calibration_value 98"
        ],
    }.items():
        staffa(
            *f"quantize model.dlc --calibration list.txt -o due.stf --activations 8 --ranges {own}".split()
        )
        files.add(Path("due.stf").read_bytes())
        for flags in spellings:
            tool(f"snpe-dlc-quant --input_dlc model.dlc --input_list list.txt --output_dlc q.dlc {flags}")
            assert Path("q.dlc").read_bytes() == Path("due.stf").read_bytes(), flags
    assert len(files) == 3


def test_preparing_chooses_outputs_and_changes_no_result(tool, staffa):
    # The first layer's channels differ so much that the quantiser equalises them.
    graph = Graph(x=[1, 3, 8, 6])
    weights = normal(rng, 4, 3, 1, 1) * np.float32([1, 10, 0.1, 3]).reshape(4, 1, 1, 1)
    inner = graph.node("Relu", graph.node("Conv", "x", weights), name="inner")
    graph.node("Conv", inner, normal(rng, 2, 4, 1, 1), name="y")
    for node in graph.nodes:
        node.name += "_layer"
    write_raw_files(normal(rng, 2, 8, 6, 3))
    Path("chosen.txt").write_text("#inner_layer\n%y\n" + Path("list.txt").read_text())
    tool(f"snpe-dlc-quantize --input_dlc {graph.save()} --input_list list.txt --output_dlc q.dlc")
    tool("snpe-net-run --container q.dlc --input_list chosen.txt --enable_cpu_fxp --output_dir due")
    for flags, inputs in (
        ("--set_output_layers inner_layer --set_output_tensors y", "chosen.txt"),
        ("--input_list chosen.txt", "list.txt"),
    ):
        tool(f"snpe-dlc-graph-prepare --input_dlc q.dlc {flags}")
        tool(
            f"snpe-net-run --container q_cached.dlc --input_list {inputs} --use_dsp --output_dir {inputs}.out"
        )
        for name in ("inner", "y"):
            np.testing.assert_array_equal(results(name, f"{inputs}.out"), results(name, "due"))
    tool("snpe-dlc-graph-prepare --input_dlc q.dlc --input_name x --input_dimensions 1,4,2,3")
    assert shapes(staffa, "q_cached.dlc") == {"x": [1, 4, 2, 3], "y": [1, 4, 2, 2]}


def test_preparing_fails_unless_the_dsp_takes_the_model(tool, monkeypatch):
    graph = Graph(x=[1, 8])
    graph.node("Tan", graph.node("MatMul", "x", normal(rng, 8, 8, deviation=0.1)), name="odd")
    write_raw_files(normal(rng, 4, 8))
    quantize = f"snpe-dlc-quant --input_dlc {graph.save()} --input_list list.txt --output_dlc q.dlc"
    assert "node 'odd' is not quantised" in tool(f"{quantize} --float_bitwidth 16", 2)
    assert not Path("q.dlc").exists()
    tool(quantize)
    assert "not quantised" in tool("snpe-dlc-graph-prepare --input_dlc model.onnx", 1)
    prepare = "snpe-dlc-graph-prepare --input_dlc q.dlc"
    message = tool(prepare, 1)
    assert "node 'odd'" in message
    assert message.endswith("with --enable_cpu_fallback\n")
    assert not list(Path().glob("*_cached.dlc"))
    assert "The DSP takes 1 of 2 layers" in tool(f"{prepare} --enable_cpu_fallback").stdout

    monkeypatch.setenv("STAFFA_DSP", "device")
    assert "the model was not checked for the DSP" in tool(prepare).stderr
    assert "not quantised" in tool("snpe-dlc-graph-prepare --input_dlc model.onnx", 1)


def test_flags_that_would_change_results_are_refused_by_name(tool, images):
    tool("qairt-converter -i model.onnx -s x 1,3,8,6 -o float.dlc")
    before = set(Path().iterdir())
    for command, refused in {
        "snpe-onnx-to-dlc -i model.onnx -b 1": ["--float_bitwidth 16", "--float_bias_bitwidth 16"],
        "qairt-converter -i model.onnx -s x 1,3,8,6": [
            "--float_bitwidth 16",
            "--source_model_input_datatype x uint8",
            "--desired_input_color_encoding x nv21",
            "--desired_input_layout x HWIO",
            "--config io.yaml",
        ],
        "snpe-dlc-quantize --input_dlc float.dlc --input_list list.txt": [
            "--act_quantizer symmetric",
            "--param_quantizer adjusted",
            "--float_fallback",
        ],
        "qairt-quantizer -i float.dlc -l list.txt": [
            "--act_quantizer_calibration entropy",
            "--act_quantizer_schema symmetric",
            "--param_quantizer_calibration percentile",
            "--weights_bitwidth 4",
            "--apply_algorithms adaround",
            "--restrict_quantization_steps '-0x80 0x7F'",
        ],
        "qairt-quantizer -i float.dlc": ["--float_bitwidth 16", "--enable_float_fallback"],
    }.items():
        for flag in refused:
            assert f"{flag.split()[0]} could change the results" in tool(f"{command} {flag}", 2)
    for line, message in {
        "qairt-quantizer -i float.dlc": "--input_list is required",
        "qairt-quantizer -i float.dlc -l list.txt --percentile_calibration_value 0.99": "from 90 to 100",
        "snpe-dlc-quant --act_quantizer tf --use_enhanced_quantizer": "ask for different ranges",
        "snpe-dlc-quant --act_quantizer best": "is one of tf, enhanced",
        "qairt-converter -i model.onnx -s x 1,3,8,6 --desired_input_layout y NHWC": "none of 'x'",
        "qairt-converter -i model.onnx -s x 1,3,8,6 --desired_input_layout x NFC": "which is not NFC",
    }.items():
        assert message in tool(line, 2)
    assert set(Path().iterdir()) == before
