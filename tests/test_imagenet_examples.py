"""The four programs that go from a photo to class names, built as their README says."""

import re
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest
from support.cat import IMAGENET

pytestmark = pytest.mark.package
EXAMPLES = Path(__file__).resolve().parent.parent / "examples" / "imagenet"


def in_c(staffa, build):
    flags = [f"-I{build.parent / 'include'}", f"-L{build / 'lib'}", f"-Wl,-rpath,{build / 'lib'}"]
    subprocess.check_call(
        [
            "cc",
            "-std=c99",
            "-Wall",
            "-Wpedantic",
            "-Werror",
            EXAMPLES / "classify.c",
            *flags,
            "-lstaffa",
            "-lstb",
            "-o",
            "classify",
        ]
    )
    return ["./classify", "model.stf"]


def in_cpp(staffa, build):
    headers = re.search("STAFFA_ORT_HEADERS:INTERNAL=(.*)", (build / "CMakeCache.txt").read_text())[1]
    # The wheel has the library, but not the names that linking and loading look for.
    (library,) = Path(onnxruntime.__file__).with_name("capi").glob("libonnxruntime.so.*")
    for name in ("libonnxruntime.so", "libonnxruntime.so.1"):
        Path(name).symlink_to(library)
    flags = [f"-I{headers}", "-L.", f"-Wl,-rpath,{Path.cwd()}", "-lonnxruntime", "-lstb"]
    subprocess.check_call(["c++", "-std=c++20", EXAMPLES / "inception_v3.cc", *flags, "-o", "inception_v3"])
    staffa("wrap", "model.stf", "-o", "wrapped.onnx")
    return ["./inception_v3", build / "lib" / "libstaffa_ort.so", "wrapped.onnx"]


def in_csharp(staffa, build):
    subprocess.check_call(["mcs", "-warnaserror", "-langversion:5", EXAMPLES / "Vgg16.cs", "-out:Vgg16.exe"])
    return ["env", f"LD_LIBRARY_PATH={build / 'lib'}", "mono", "Vgg16.exe", "model.stf"]


def in_python(staffa, build):
    return [sys.executable, EXAMPLES / "classify.py", "model.stf"]


def top_classes(command, photo, runtime):
    result = subprocess.run([*command, photo, "labels.txt", runtime], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert ("under QEMU" in result.stderr) == (runtime == "DSP")
    return [(float(line[:8]), line[10:]) for line in result.stdout.splitlines()]


def expect_a_cat(staffa, make, command, photo):
    for runtime in ("CPU", "DSP"):
        top = top_classes(command, photo, runtime)
        print(make.__name__, runtime, top)
        assert len(top) == 5
        assert re.search(r"\bcat\b", top[0][1])
        # The other two resize the photo themselves.
        if make in (in_c, in_csharp):
            report = staffa.json("run", "model.stf", photo, "--labels", "labels.txt", "--runtime", runtime)
            assert top == [
                (round(entry["score"], 3), entry["label"]) for entry in report["samples"][0]["top"]
            ]


@pytest.mark.parametrize("make", [in_c, in_cpp, in_csharp, in_python])
def test_each_sees_a_cat_and_names_what_goes_wrong(staffa, build, outside_data, make):
    (model,) = (outside_data / "models" / "shufflenet_v2_int8").glob("*.onnx")
    staffa("convert", model, *IMAGENET, "-o", "model.stf")
    cats = range(281, 286)
    Path("labels.txt").write_bytes(
        b"".join(b"%s %d\r\n" % (b"cat" if i in cats else b"other", i) for i in range(1000))
    )
    command, photo = make(staffa, build), outside_data / "photos" / "chelsea.png"
    expect_a_cat(staffa, make, command, photo)

    Path("short.txt").write_text("one\n")
    for arguments, cause in (
        (["absent.png", "labels.txt", "CPU"], "absent.png"),
        ([photo, "short.txt", "CPU"], "short.txt: has fewer lines"),
        ([photo, "labels.txt", "NPU"], "there is no runtime 'NPU'"),
    ):
        result = subprocess.run([*command, *arguments], capture_output=True, text=True)
        assert (result.returncode, cause in result.stderr) == (1, True), result.stderr


@pytest.mark.download
@pytest.mark.parametrize(
    ("name", "preparation", "programs"),
    [
        ("inception_v3", ["--mean", 127.5, "--std", 127.5, "--fit", "crop"], [in_cpp]),
        ("vgg16", IMAGENET, [in_csharp]),
        ("resnet18", IMAGENET, [in_c, in_python]),
    ],
    ids=["inception_v3", "vgg16", "resnet18"],
)
def test_each_sees_a_cat_with_its_own_network(staffa, build, name, preparation, programs):
    subprocess.check_call([sys.executable, EXAMPLES / "make_samples.py", "."])
    subprocess.check_call([sys.executable, EXAMPLES / "make_model.py", name, "model.onnx"])
    staffa("quantize", "model.onnx", "--calibration", "calibration", *preparation, "-o", "model.stf")
    Path("model.onnx").unlink()
    for make in programs:
        expect_a_cat(staffa, make, make(staffa, build), "cat.png")
