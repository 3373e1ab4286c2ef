"""An installation, moved out of the checkout, as other people's builds find it."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from PIL import Image
from support import models
from support.command import Staffa

pytestmark = pytest.mark.ffi
CLASSIFY = Path(__file__).resolve().parent.parent / "examples" / "imagenet" / "classify.c"
FOR_SNPE = Path(__file__).resolve().parent / "snpe_apps" / "c_interface.c"


@pytest.fixture
def prefix(staffa, build):
    """The installed command has quantised `model.stf`."""
    subprocess.run(
        ["cmake", "--install", build, "--strip", "--prefix", "first"], check=True, capture_output=True
    )
    moved = Path(shutil.move("first", "moved")).resolve()
    Image.fromarray(np.random.default_rng(1).integers(0, 256, (20, 15, 3), np.uint8)).save("photo.png")
    Path("labels.txt").write_text("ant\nbee\ncat\ndog\n")
    Staffa([moved / "bin" / "staffa"])(
        "quantize", models.classifier().save(), "--calibration", "photo.png", "--std", 255, "-o", "model.stf"
    )
    return moved


def expect_the_commands_classes(prefix, program):
    command = Staffa([prefix / "bin" / "staffa"])
    assert Path(command.json("doctor", "--runtime", "dsp")["dsp"]["skel"]).resolve().is_relative_to(prefix)
    (sample,) = command.json("run", "model.stf", "photo.png", "--labels", "labels.txt")["samples"]
    result = subprocess.run(
        [program, "model.stf", "photo.png", "labels.txt", "dsp"], capture_output=True, text=True, check=True
    )
    assert [line.split()[-1] for line in result.stdout.splitlines()] == [
        entry["label"] for entry in sample["top"]
    ]


def test_cmake_finds_it(prefix):
    Path("CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.22)
        project(app C)
        find_package(staffa 0.1 REQUIRED)
        add_executable(classify "{CLASSIFY}")
        target_link_libraries(classify staffa::staffa stb)
        add_executable(for_snpe "{FOR_SNPE}")
        target_link_libraries(for_snpe staffa::snpe)"""
    )
    subprocess.run(
        ["cmake", "-B", "app", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"],
        check=True,
        capture_output=True,
    )
    subprocess.run(["cmake", "--build", "app"], check=True, capture_output=True)
    expect_the_commands_classes(prefix, "app/classify")
    x = np.random.default_rng(2).random((1, 3, 8, 6), np.float32)
    x.tofile("x.in")
    Staffa(["app/for_snpe"])("model.stf", "dsp", "x.in", "float")
    due = Staffa([prefix / "bin" / "staffa"]).output("model.stf", {"x": x})
    assert Path("scores.raw").read_bytes() == due.tobytes()


def test_pkg_config_finds_it(prefix):
    environment = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    flags = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", "staffa >= 0.1"], env=environment, text=True
    )
    subprocess.run(
        ["cc", CLASSIFY, *shlex.split(flags), "-lstb", f"-Wl,-rpath,{prefix}/lib", "-o", "classify"],
        check=True,
    )
    expect_the_commands_classes(prefix, "./classify")


def test_no_program_or_plug_in_loads_libraries_from_the_working_folder(build):
    files = [path for folder in ("bin", "lib") for path in (build / folder).iterdir() if path.is_file()]
    searched = {}
    for path in files:
        with path.open("rb") as file:
            if file.read(4) != b"\x7fELF":
                continue
            tags = ELFFile(file).get_section_by_name(".dynamic").iter_tags()
            paths = [getattr(tag, "runpath", None) or getattr(tag, "rpath", None) for tag in tags]
            searched[path.name] = [entry for text in filter(None, paths) for entry in text.split(":")]
    assert searched["staffa"] == ["$ORIGIN/../lib"]
    for name, entries in searched.items():
        assert all(entry.startswith(("$ORIGIN", "/")) for entry in entries), name
