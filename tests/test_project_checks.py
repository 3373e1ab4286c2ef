"""The project's own checks, each against a planted fault, and what a configure downloads."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
# They use no build of Staffa, so `./dev lint` runs them, once, and `./dev test` does not.
pytestmark = pytest.mark.lint


def run(*command, **options):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options
    )
    return result.returncode, result.stdout


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def configure(folder, *flags):
    """CMake's commands that could download, and the targets that it made. Nothing is at hand from before."""
    environment = {name: value for name, value in os.environ.items() if name != "STAFFA_DOWNLOADS"}
    trace = folder / "trace.json"
    status, log = run(
        *("cmake", "-S", ROOT, "-B", folder / "build", "-G", "Ninja", *flags),
        *("--trace-format=json-v1", "--trace-expand", f"--trace-redirect={trace}"),
        env=environment,
    )
    assert status == 0, log
    calls = [call for call in map(json.loads, trace.read_text().splitlines()) if "cmd" in call]
    downloads = [
        call["args"]
        for call in calls
        if call["cmd"].lower().startswith(("fetchcontent", "externalproject"))
        or (call["cmd"].lower() == "file" and call["args"][0] == "DOWNLOAD")
    ]
    return downloads, {call["args"][0] for call in calls if call["cmd"] == "add_library"}


@pytest.mark.parametrize("flags", [[], ["--preset", "release"]], ids=["plain", "release"])
def test_a_configure_downloads_nothing(tmp_path, flags):
    downloads, libraries = configure(tmp_path, *flags)
    assert downloads == []
    assert "staffa" in libraries


def test_a_plug_in_that_is_asked_for_is_downloaded(tmp_path):
    channel = (tmp_path / "channel").as_uri()
    ((_, address, *_),), _ = configure(tmp_path, "-DSTAFFA_BUILD_ORT=ON", f"-DSTAFFA_CONDA_CHANNEL={channel}")
    assert address.startswith(channel)


def test_naming_their_hosts_builds_the_plug_ins_with_no_download(tmp_path):
    write(tmp_path / "llama/ggml/CMakeLists.txt", "set(GGML_VERSION_MAJOR 1)\n")
    downloads, libraries = configure(
        tmp_path, f"-DSTAFFA_LLAMA_CPP_DIR={tmp_path}/llama", f"-DSTAFFA_ORT_INCLUDE_DIR={tmp_path}"
    )
    assert downloads == []
    assert {"staffa_ggml", "staffa_ort"} <= libraries


@pytest.fixture
def check_layers(tmp_path):
    """Checks an empty copy of the product, with the real table, after one file has got an #include."""
    for folder in ("cli", "dsp", "emulator", "include", "integrations", "java", "python", "src"):
        shutil.copytree(ROOT / folder, tmp_path / folder, copy_function=lambda _, copy: Path(copy).touch())
    write(tmp_path / "docs/architecture.md", (ROOT / "docs/architecture.md").read_text())

    def check(source, name, header):
        write(tmp_path / header, "")
        write(tmp_path / source, f"#include <vector>\n#include {name}\n")
        return run(sys.executable, ROOT / "scripts/layers.py", tmp_path)

    return check


@pytest.mark.parametrize(
    ("source", "name", "header"),
    [
        ("src/quantize/a.cc", '"base/b.h"', "src/base/b.h"),
        ("src/formats/a.cc", '"image/preparation.h"', "src/image/preparation.h"),
        ("src/runtime/runtimes.cc", '"backends/hexagon/b.h"', "src/backends/hexagon/b.h"),
        ("src/backends/hexagon/a.cc", '"protocol/b.h"', "dsp/protocol/b.h"),
    ],
)
def test_the_table_of_folders_allows(check_layers, source, name, header):
    assert check_layers(source, name, header) == (0, "")


@pytest.mark.parametrize(
    ("source", "name", "header", "reason"),
    [
        ("src/graph/a.cc", '"ops/b.h"', "src/ops/b.h", "src/graph/ may not use src/ops/"),
        ("src/formats/a.cc", '"image/b.h"', "src/image/b.h", "src/formats/ may not use src/image/"),
        ("cli/a.cc", "<base/b.h>", "src/base/b.h", "cli/ may not use src/base/"),
        ("dsp/skel/a.h", '"../../src/base/b.h"', "src/base/b.h", "dsp/ may not use src/base/"),
        ("src/ops/a.cc", '"../../tests/b.h"', "tests/b.h", "src/ops/ may not use it"),
        ("src/runtime/a.cc", '"backends/cpu/b.h"', "src/backends/cpu/b.h", "src/backends/cpu/ is used only"),
        ("src/runtime/runtimes.cc", '"protocol/b.h"', "dsp/protocol/b.h", "dsp/protocol/ is used only"),
    ],
)
def test_the_table_of_folders_forbids(check_layers, source, name, header, reason):
    status, log = check_layers(source, name, header)
    assert status == 1
    assert f"{source}:2: includes {header}, but {reason}" in log


def test_a_new_folder_needs_a_row(check_layers):
    status, log = check_layers("src/new/a.cc", '"b.h"', "src/new/b.h")
    assert status == 1
    assert "src/new/a.cc: its folder has no row" in log


@pytest.mark.parametrize(
    ("variable", "failing"),
    [(None, []), ("STAFFA_TEST_STRICT", ["other"]), ("STAFFA_TEST_DATA", ["data", "other"])],
)
def test_which_skipped_tests_fail(tmp_path, variable, failing):
    write(
        tmp_path / "test_skips.py",
        "import pytest\ndef test_data(outside_data): pytest.skip()\ndef test_other(): pytest.skip()\n",
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STAFFA_TEST_")}
    environment |= {"PYTHONPATH": f"{ROOT}:{ROOT}/tests"} | ({variable: "1"} if variable else {})
    status, log = run(sys.executable, "-m", "pytest", "-p", "conftest", cwd=tmp_path, env=environment)
    assert status == bool(failing), log
    assert [name for name in ("data", "other") if f"FAILED test_skips.py::test_{name}" in log] == failing


def test_clang_tidy_finds_what_a_unity_file_hides(tmp_path):
    """The second file uses the name that the first declares in vain."""
    shutil.copy(ROOT / ".clang-tidy", tmp_path)
    write(tmp_path / "names.h", "#pragma once\nnamespace names {\nint one();\n}\n")
    write(tmp_path / "a.cc", '#include "names.h"\nusing names::one;\nnamespace other = names;\n')
    write(tmp_path / "b.cc", '#include "names.h"\nint two() { return 2 * names::one(); }\n')
    write(
        tmp_path / "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(planted CXX)\nadd_library(planted a.cc b.cc)\n",
    )
    flags = ("-G", "Ninja", "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    assert run("cmake", "-B", "build", *flags, cwd=tmp_path)[0] == 0
    status, log = run(sys.executable, ROOT / "scripts/tidy.py", "cache", "build", cwd=tmp_path)
    assert status == 1
    assert "using decl 'one' is unused" in log
    assert "namespace alias decl 'other' is unused" in log
    assert "1 of 2 units pass" in log
