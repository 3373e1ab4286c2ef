"""The advice of SNPE's tools names flags that they take, or says which other command has them."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
from support.models import Graph, normal
from support.snpe_tools import tool_runner, write_images, write_raw_files

rng = np.random.default_rng(0)
ROOT = Path(__file__).parents[1]
FLAG = r"(?<![\w-])--[a-zA-Z][\w-]*"
STAFFA_COMMAND = r"`staffa [^`]*`?"

# Files that no tool runs.
FOR_STAFFA_ALONE = ("cli/main.cc", "cli/calibration_set.cc", "cli/commands/", "cli/comparison/", "cli/udo_")
# In the other files, the flags of messages that no tool can cause.
OUT_OF_REACH = {
    # They parse those flags, or read pictures. The tools fix every shape first.
    "cli/model_flags.cc": "--input-shape --state --mean --std --fit --layout --fill",
    "cli/samples.cc": "--mean --std --bgr --fit --input-shape",
    # The tools add no states or preparations, set no precisions, promise no target and check no inputs.
    "src/passes/states.cc": "--input-shape",
    "src/image/preparation.cc": "--layout",
    "src/quantize/choice.cc": "--precision",
    "src/quantize/constant_inputs.cc": "--precision",
    "src/quantize/float_stretches.cc": "--precision --target-sqnr --activations",
    "src/runtime/input_check.cc": "--no-input-check",
    "src/runtime/state.cc": "--precision --no-input-check",
}
FLAGS_OF_OTHER_PROGRAMS = {"--saveExternalData"}


def texts_in(path):
    """Its string literals, with neighbouring ones joined."""
    tokens = r"""//.*|'(?:\\.|[^'\\\n])'|((?:"(?:\\.|[^"\\\n])*"\s*)+)"""
    groups = filter(None, re.findall(tokens, path.read_text()))
    return ["".join(re.findall(r'"((?:\\.|[^"\\])*)"', group)) for group in groups]


def test_every_message_that_names_a_flag_is_reworded():
    table = (ROOT / "integrations/snpe/tools/advice.cc").read_text().partition("  return {\n")[2]
    endings = re.findall(r'^ +\{"(.*?)",', table, re.MULTILINE)
    assert not [ending for ending in endings if "'" in ending], "a quoted name could end like this"
    unused, missing = set(endings), []
    for path in [*ROOT.glob("src/**/*.[ch]*"), *ROOT.glob("cli/**/*.[ch]*")]:
        name = path.relative_to(ROOT).as_posix()
        if path.suffix not in (".cc", ".h") or name.startswith(FOR_STAFFA_ALONE):
            continue
        for line in [line for text in texts_in(path) for line in text.split(r"\n")]:
            # An ending may span literals, which are then parted at a full stop.
            ending = next((e for e in endings if line.endswith((e, e.partition(". `")[0]))), "")
            unused.discard(ending)
            rest = line.removesuffix(ending).removesuffix(ending.partition(". `")[0])
            flags = set(re.findall(FLAG, re.sub(STAFFA_COMMAND, "", rest))) - FLAGS_OF_OTHER_PROGRAMS
            if flags - set(OUT_OF_REACH.get(name, "").split()):
                missing.append(f"{name}: {line}")
    assert not missing, "reword these in advice.cc, or give the whole `staffa` command"
    assert not unused


@pytest.fixture
def tool(staffa, build):
    return tool_runner(build)


@pytest.fixture
def wrong_flags(tool):
    """Those in a tool's message that it does not take, unless they follow another's name, which does."""

    @functools.cache
    def flags_of(name):
        return set(
            re.findall(FLAG, " ".join(re.findall(r"^  (.*?)(?:  |$)", tool(f"{name} -h").stdout, re.M)))
        )

    def find(name, message):
        wrong = []
        for line in re.sub(STAFFA_COMMAND, "", message).splitlines():
            owner = name
            for word in re.findall(rf"{FLAG}|(?:snpe|qairt)-[a-z-]+|staffa [a-z]+", line):
                if word.startswith(("snpe", "qairt")):
                    owner = word
                elif word not in flags_of(owner) | flags_of(name):
                    wrong.append(word)
        return wrong

    return find


def test_the_help_names_only_flags_that_exist(tool, wrong_flags):
    for name in tool("staffa-snpe", 2).splitlines()[1:]:
        assert not wrong_flags(name.strip(), tool(f"{name} --help").stdout), name


def test_errors_advise_in_the_tools_own_flags(tool, wrong_flags):
    write_images(rng)
    tool("snpe-onnx-to-dlc -i model.onnx -b 1")
    graph = Graph(x=[1, 8])
    graph.node("Unheard.Of", "x")
    graph.save("strange.onnx")
    run = "snpe-net-run --input_list list.txt --container"
    for line, advice in {
        f"{run} model.dlc --use_dsp": "snpe-dlc-quantize --input_dlc MODEL --input_list",
        f"{run} model.dlc --set_output_tensors conv": "with snpe-onnx-to-dlc --out_node",
        f"{run} strange.onnx": "with --set_output_tensors. To supply an operator yourself",
        "snpe-onnx-to-dlc -i strange.onnx": "with --out_node. To supply",
        "qairt-converter -i strange.onnx": "with --out_tensor_name. To supply",
        "qairt-quantizer -i strange.onnx -l list.txt": "with qairt-converter --out_tensor_name",
        "qairt-converter -i model.onnx": "with --source_model_input_shape NAME SIZES",
        "qairt-quantizer -i model.onnx -l list.txt": "with qairt-converter --source_model_input_shape",
    }.items():
        message = tool(line, 1)
        assert advice in message
        assert not wrong_flags(line.split()[0], message), message
    assert "--output_dlc would replace" in tool("qairt-quantizer -i model.dlc -l list.txt -o model.dlc", 2)
    assert "--output_path would replace" in tool("qairt-converter -i model.onnx -o model.onnx", 2)


def test_a_tool_that_reads_raw_files_takes_the_flag_for_native_ones(tool):
    graph = Graph()
    graph.node("Abs", graph.input("x", [1, 4], np.float16))
    np.zeros(4, np.float32).tofile("single.raw")
    np.zeros(4, np.float16).tofile("half.raw")
    run = f"snpe-throughput-net-run --iterations 1 --container {graph.save()} --input_raw"
    assert "needs --use_native_input_files" in tool(f"{run} single.raw", 1)
    assert "processed: 1" in tool(f"{run} half.raw --use_native_input_files").stdout


def test_the_quantisers_warnings_advise_in_its_own_flags(tool, wrong_flags):
    # One input never varies, and a large offset leaves the other few steps.
    graph = Graph(x=[1, 8], still=[1, 8])
    far = graph.node("Add", graph.node("Add", "x", "still"), np.full(8, 1000, np.float32))
    graph.node("MatMul", graph.node("Sub", graph.node("Abs", far), np.float32(1000)), normal(rng, 8, 8))
    write_raw_files(normal(rng, 4, 8))
    np.zeros(8, np.float32).tofile("zeros.raw")
    Path("list.txt").write_text("".join(f"{index}.raw zeros.raw\n" for index in range(4)))
    said = tool(f"snpe-dlc-quantize --input_dlc {graph.save()} --input_list list.txt")
    assert "use --act_bitwidth 16" in said.stderr
    assert "needs `staffa quantize --state OUTPUT=INPUT`" in said.stderr
    assert not wrong_flags("snpe-dlc-quantize", said.stdout + said.stderr)


@pytest.mark.parametrize("name", ["a with --udo", "b' with --udo", "with that tensor among --outputs"])
def test_a_name_is_never_reworded(tool, name):
    write_images(rng)
    message = tool(f'snpe-onnx-to-dlc -i model.onnx --out_node "{name}"', 1)
    assert f"'{name}'" in message
    assert f"'{name}'" in tool(f'snpe-dlc-info -i "{name}"', 1)
