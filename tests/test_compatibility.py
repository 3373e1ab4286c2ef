"""What later releases owe to earlier ones. The files in `kept/` may be added to, and never changed."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.models import decibels

KEPT = Path(__file__).parent / "kept"
HEADER = re.sub(
    r"/\*.*?\*/", "", (KEPT.parent.parent / "include" / "staffa" / "staffa.h").read_text(), flags=re.DOTALL
)
# Callers make arrays of these, or room for the last, so they have no size to grow by.
FIXED_STRUCTS = (
    "staffa_input_shape",
    "staffa_output_target",
    "staffa_state_pair",
    "staffa_tensor_precision",
    "staffa_transform",
)


def stored(name):
    with np.load(KEPT / name) as arrays:
        return dict(arrays)


def test_a_quantised_model_of_format_1_gives_the_same_bytes(staffa):
    model = KEPT / "format1_quantized.stf"
    assert model.read_bytes()[8:12] == (1).to_bytes(4, "little")
    got = staffa.same_bytes_everywhere(model, KEPT / "format1_picture.png")
    np.testing.assert_equal(got, stored("format1_quantized_outputs.npz"))
    info = staffa.json("info", model)
    assert info["metadata"]["note"] == "größe"
    assert info["inputs"][0]["preparation"]["fit"] == "letterbox"


@pytest.mark.parametrize("runtime", ["reference", "cpu"])
def test_a_float_model_of_format_1_gives_the_same_outputs(staffa, runtime):
    got = staffa.outputs(KEPT / "format1_float.stf", KEPT / "format1_float_inputs.npz", "--runtime", runtime)
    due = stored("format1_float_outputs.npz")
    assert list(got) == list(due)
    for name, array in due.items():
        assert decibels(got[name], array) > 100, name


def declarations():
    """A line for each function, field and constant. A field's has its place in its struct."""
    text = " ".join(HEADER.split())
    lines = re.findall(r"(?<!#define )STAFFA_API (.*?;)", text)
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text):
        lines += [f"{name}[{place}]: {field.strip()}" for place, field in enumerate(body.split(";")[:-1])]
    return lines + re.findall(r"STAFFA_\w+ = \d+", text)


def test_the_c_api_only_grows():
    kept = (KEPT / "c_api.txt").read_text().splitlines()
    assert [line for line in kept if line not in declarations()] == [], "these were changed or removed"
    new = [line for line in declarations() if line not in kept]
    assert not [line for line in new if line.startswith(FIXED_STRUCTS)]
    assert new == [], "add these to kept/c_api.txt"


def test_the_library_exports_those_functions_and_nothing_else(build):
    listing = subprocess.check_output(
        ["nm", "--dynamic", "--defined-only", "--just-symbols", build / "lib" / "libstaffa.so"], text=True
    )
    functions = re.findall(r"^[^(:]*\b(staffa_\w+)\(", (KEPT / "c_api.txt").read_text(), re.MULTILINE)
    assert sorted(listing.split()) == sorted(functions)


@pytest.mark.large
@pytest.mark.parametrize("name", ["mnist_float", "ppocr_8bit", "yunet_8bit", "yunet_16bit"])
def test_a_real_model_of_format_1_gives_its_stored_outputs(staffa, outside_data, name):
    model, inputs, outputs = (
        outside_data / "format1" / f"{name}.{end}" for end in ("stf", "inputs.npz", "outputs.npz")
    )
    due = stored(outputs)
    if "float" in name:
        got = staffa.outputs(model, inputs)
        assert [decibels(got[key], array) > 100 for key, array in due.items()] == [True]
    else:
        np.testing.assert_equal(staffa.same_bytes_everywhere(model, inputs), due)
