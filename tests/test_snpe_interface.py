"""Applications of SNPE's C and C++ interfaces, and Caffe2's libsnpe_ffi.so and operator."""

import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from support import dlc, udo
from support.command import Staffa
from support.models import decibels, oracle

ROOT = Path(__file__).resolve().parent.parent
rng = np.random.default_rng(0)


@pytest.fixture
def application(build):
    return lambda name: Staffa([build / "tests" / "snpe_apps" / f"snpe_{name}"])


@pytest.mark.parametrize(("runtime", "ours"), [("cpu", "cpu-fp32"), ("dsp", "dsp")])
def test_an_application_of_tensors(staffa, classifier, application, runtime, ours):
    classifier.tofile("x.in")
    ran = application("tensors")("model.stf", runtime, "x.in")
    assert ran.stdout.splitlines()[1:] == ["scores 1 4"]
    assert ("under QEMU" in ran.stderr) == (runtime == "dsp")
    np.testing.assert_array_equal(
        np.fromfile("scores.raw", np.float32), staffa.output("model.stf", "x.npy", "--runtime", ours)[0]
    )
    assert Path("saved.dlc").read_bytes() == Path("model.stf").read_bytes()


def test_an_application_chooses_layers_and_is_told_of_errors(classifier, application, build):
    Staffa([build / "bin" / "snpe-onnx-to-dlc"])("-i", "model.onnx")
    classifier.transpose(0, 2, 3, 1).tofile("x.in")
    ran = application("tensors")("model.dlc", "cpu", "x.in", "pool", "scores")
    assert ran.stdout.splitlines()[1:] == ["pool 1 4 3 5", "scores 1 4"]
    assert (
        decibels(np.fromfile("scores.raw", np.float32), oracle("model.onnx", {"x": classifier})["scores"][0])
        > 100
    )
    for arguments, cause in (
        (["absent.dlc", "cpu", "x.in"], "cannot read 'absent.dlc'"),
        (["x.npy", "cpu", "x.in"], "ONNX"),
        (["model.dlc", "dsp", "x.in"], "not quantised"),
        (["model.dlc", "cpu", "x.in", "nothing"], "no layer 'nothing'"),
    ):
        assert cause in application("tensors")(*arguments, status=1).stderr


@pytest.mark.parametrize(("model", "runtime"), [("model.stf", "dsp"), ("model.onnx", "cpu")])
@pytest.mark.parametrize("kind", ["float", "bytes", "own", "8", "16"])
def test_an_application_of_user_buffers(staffa, classifier, application, model, runtime, kind):
    is_real = kind == "float" or (kind, model) == ("own", "model.onnx")
    dtype = np.float32 if is_real else (np.uint16 if kind == "16" else np.uint8)
    x = (
        classifier
        if is_real
        else rng.integers(0, 2 if kind == "bytes" else 256, classifier.shape).astype(dtype)
    )
    np.stack([x, np.ones_like(x)], -1).tofile("x.in")
    printed = application("user_buffers")(model, runtime, "x.in", "flat", kind).stdout
    (zero_in, step_in), (zero, step) = np.float32(printed.split() or [0, 1, 0, 1]).reshape(2, 2)
    due = staffa.output(model, {"x": (x - zero_in) * step_in}, "--runtime", runtime, "--outputs", "flat")[0]

    got, gaps = np.fromfile("output.raw", dtype).reshape(-1, 2).T
    assert not gaps.any()
    np.testing.assert_array_equal(got, due if is_real else np.rint(due / step) + zero)
    assert len(set(got)) > 3


@pytest.mark.ffi
def test_an_application_links_as_its_makefile_does(staffa, classifier, build):
    source = ROOT / "tests" / "snpe_apps" / "tensors.cc"
    flags = [
        f"-I{build}/include/zdl",
        f"-L{build}/lib",
        "-Wl,--as-needed",
        "-lSNPE",
        f"-Wl,-rpath,{build}/lib",
    ]
    subprocess.check_call(["c++", "-std=c++17", source, *flags, "-o", "application"])
    classifier.tofile("x.in")
    assert "scores 1 4" in Staffa(["./application"])("model.stf", "cpu", "x.in").stdout


def test_the_idioms_of_public_applications(classifier, application, build):
    x = np.zeros((1, 2, 2, 1), np.float32)
    with_udl = dlc.format3(x, [("UserDefined", ["x"], "y", x, {})])
    assert application("idioms")("model.stf", with_udl, status=(0, 1)).stdout == ""
    (message,) = Path("messages/SNPE.log").read_text().splitlines()
    assert message.startswith("error: Staffa does not support GL buffers")
    assert {path.name for path in Path("logs/deep").iterdir()} == {"own.log", "own_0.log", "own_1.log"}
    times = logged(build, "logs/deep/own.log")
    assert int(times["Total Inference Time"]) >= int(times["Forward Propagate Time"]) > 0
    assert int(times["Init"]) > int(times["Load"]) > 0


def logged(build, path):
    """The lines of a diagnostic log as snpe-diagview prints them: a time, or a layer's runtime, by label."""
    text = Staffa([build / "bin" / "snpe-diagview"])("--input_log", path).stdout
    lines = re.findall(r"^(.+): (\d+) us(?: : (\w+))?$", text, re.M)
    return {label: runtime or time for label, time, runtime in lines}


@pytest.fixture
def container(staffa):
    """Writes a quantised DLC in SNPE 2.x's own format. It returns the file's name and an input."""
    x = dlc.tf8(rng.uniform(-1, 1, (1, 6, 5, 3)).astype(np.float32))[2]
    weights, bias = np.float32(rng.normal(size=(1, 1, 3, 4))), np.float32(rng.normal(size=4))
    window = {"stride": [1, 1], "pad_amount": [[0, 0], [0, 0]], "dilation": [1, 1], "group": 1}
    mixed = x @ weights[0, 0] + bias
    layers = [
        ("Conv2d", ["x", weights, bias], "mixed", mixed, window),
        ("Transpose", ["mixed"], "y", mixed.transpose(0, 2, 1, 3), {"perm": [0, 2, 1, 3]}),
    ]
    x.tofile("x.in")
    return dlc.format4(x, layers, coded=True), x


@pytest.mark.parametrize(("runtime", "ours"), [("cpu", "cpu-fp32"), ("dsp", "dsp")])
def test_a_c_application_gets_the_bytes_of_staffa_run(staffa, container, application, build, runtime, ours):
    model, x = container
    due = staffa.output(model, {"x": x}, "--runtime", ours)
    assert len(np.unique(due)) > 50
    for number, kind in enumerate(("tensors", "float")):
        ran = application("c_interface")(model, runtime, "x.in", kind)
        assert Path("y.raw").read_bytes() == due.tobytes()
        assert ("under QEMU" in ran.stderr) == (runtime == "dsp")
        times = logged(build, f"logs/SNPEDiag_{number}.log")
        assert {place for label, place in times.items() if label.isdigit()} == {runtime.upper()}
        Path("y.raw").unlink()

    codes = rng.integers(0, 256, x.shape, np.uint8)
    codes.tofile("codes.in")
    printed = application("c_interface")(model, runtime, "codes.in", "tfn").stdout
    (zero_in, step_in), (zero, step) = np.float32(printed.split()).reshape(2, 2)
    due = staffa.output(model, {"x": codes}, "--runtime", ours, "--buffer-type", "TF8")
    assert Path("y.raw").read_bytes() == due.tobytes()
    reals = staffa.output(model, {"x": (codes - zero_in) * step_in}, "--runtime", ours)
    np.testing.assert_allclose(due, np.clip(reals / step + zero, 0, 255), atol=1)


def test_the_debug_mode_gives_every_layer(staffa, container, application):
    model, x = container
    application("c_interface")(model, "dsp", "x.in", "tensors", "debug")
    due = staffa.outputs(model, {"x": x}, "--outputs", "mixed,y")
    assert {path.stem: path.read_bytes() for path in Path().glob("*.raw")} == {
        name: array.tobytes() for name, array in due.items()
    }


def test_a_package_serves_the_networks_built_after_it(staffa, application, build):
    udo.copy_plain_package(build)
    x = rng.uniform(-1, 1, (1, 2, 4, 3)).astype(np.float32)
    x.tofile("x.in")
    model = dlc.format4(x, [("Describe", ["x"], "y", np.zeros(2048, np.float32), {"packageName": "Plain"})])
    assert "package 'Plain'" in application("c_interface")(model, "cpu", "x.in", "float", status=1).stderr
    application("c_interface")(model, "cpu", "x.in", "float", f"package={udo.PLAIN}")
    (seen,) = udo.Described(np.fromfile("y.raw", np.float32)).inputs
    np.testing.assert_array_equal(seen.elements, x)


def test_the_time_out_ends_a_run_on_a_dsp_that_hangs(container, application):
    hanging = application("c_interface")
    hanging.environment["STAFFA_EMULATOR_FAULT"] = "invoke.4=hang"
    message = hanging(container[0], "dsp", "x.in", "float", "timeout=200500", status=1).stderr
    assert re.search("^407: .*the time-out of 201 ms has passed", message, re.M)


def test_the_c_interface_names_each_mistake(classifier, application):
    assert application("c_mistakes")("model.onnx", status=(0, 1)).stdout == ""


def declared_functions(build):
    """Each function of the C headers, its type of result, and its parameters."""
    text = "".join(path.read_text() for path in (build / "include" / "zdl").glob("*/*.h"))
    found = re.findall(r"^SNPE_API ([^(;]+?)\s(Snpe_\w+)\(([^)]*)\);", text, re.M)
    return {name: (result, parameters.split(",")) for result, name, parameters in found}


@pytest.mark.ffi
def test_the_library_has_snpes_name_and_exports_what_its_headers_declare(build):
    with (build / "lib" / "libSNPE.so").open("rb") as file:
        library = ELFFile(file)
        (name,) = library.get_section_by_name(".dynamic").iter_tags("DT_SONAME")
        symbols = library.get_section_by_name(".dynsym").iter_symbols()
        exported = {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}
    assert name.soname == "libSNPE.so"
    assert exported == {*declared_functions(build), "StaffaSnpe_GetLibrary"}


@pytest.mark.ffi
@pytest.mark.parametrize("handle", [None, 0xBAD])
def test_every_function_refuses_what_is_no_handle(build, handle):
    library = ctypes.CDLL(build / "lib" / "libSNPE.so")
    checked = 0
    for name, (result, parameters) in declared_functions(build).items():
        if not any("_Handle_t" in parameter for parameter in parameters):
            continue
        arguments = [
            ctypes.c_void_p(handle)
            if "_Handle_t" in parameter
            else b"x"
            if "*" in parameter
            else ctypes.c_size_t(0)
            for parameter in parameters
        ]
        library.Snpe_ErrorCode_clearLastErrorCode()
        answer = library[name](*arguments)
        assert library.Snpe_ErrorCode_getLastErrorCode() == 13, name
        assert result != "Snpe_ErrorCode_t" or answer == 13, name
        checked += 1
    assert checked > 200


def clang():
    return next(filter(shutil.which, (f"clang-{version}" for version in range(22, 18, -1))))


@pytest.mark.ffi
def test_the_headers_compile_without_warnings(staffa, build):
    """Later releases of SNPE have this folder in place of zdl."""
    folder = build / "include" / "SNPE"
    common = [
        clang(),
        "-fsyntax-only",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Wshadow",
        "-Werror",
        f"-I{folder}",
    ]

    def compile_each(headers, *flags):
        sources = [Path(f"{path.name}.txt") for path in headers]
        for source, path in zip(sources, headers, strict=True):
            source.write_text(f'#include "{path.relative_to(folder)}"\ntypedef int not_empty;\n')
        subprocess.check_call([*common, *flags, *sources])

    # The first is a part of UdoBase.h, and the second needs OpenCL's headers.
    left_out = {"UdoLayoutChecks.h", "UdoImplGpu.h"}
    headers = [path for path in folder.glob("SnpeUdo/*.h") if path.name not in left_out]
    assert len(headers) > 5
    compile_each([*headers, folder / "SNPE/SNPE.h"], "-xc", "-std=c99")
    compile_each([*headers, folder / "SNPE/SNPE.hpp"], "-xc++", "-std=c++11", "-fno-exceptions", "-fno-rtti")


@pytest.mark.ffi
@pytest.mark.parametrize(("suffix", "language"), [("h", "c"), ("hpp", "c++")])
def test_each_header_brings_the_whole_interface(staffa, build, suffix, language):
    folder = build / "include" / "zdl"
    # Empty files stand for the standard headers, which would take most of the time.
    for path in [*folder.glob("*/*.h*"), build / "include/staffa/staffa.h"]:
        for name in re.findall(r"^#include <([\w.]+)>", path.read_text(), re.M):
            Path(name).touch()
    headers = [
        path
        for path in folder.glob(f"*/*.{suffix}")
        if path.parent.name not in {"SnpeUdo", "staffa-zdl"} and "ExportDefine" not in path.name
    ]
    assert len(headers) > 20
    flags = [f"-x{language}", "-E", "-P", "-w", "-nostdinc", "-I.", f"-I{folder}"]
    # A header that interface.h or interface.hpp lacks would give more than the others.
    texts = {"".join(subprocess.check_output([clang(), *flags, path], text=True).split()) for path in headers}
    assert len(texts) == 1
    assert "Snpe_SNPEBuilder_Build" in texts.pop()


@pytest.mark.ffi
def test_an_application_may_keep_the_names_that_snpe_1_left_free(staffa, build):
    Path("own.cc").write_text(
        """#include <syslog.h>
        #include "SNPE/SNPEBuilder.hpp"
        enum { SNPE_SUCCESS = LOG_INFO };
        class SNPE { std::unique_ptr<zdl::SNPE::SNPE> network; } own;"""
    )
    subprocess.check_call(["c++", "-fsyntax-only", "-DSTAFFA_ZDL_ONLY", f"-I{build}/include/zdl", "own.cc"])


class Ffi:
    def __init__(self, build):
        self.library = ctypes.CDLL(build / "lib" / "libsnpe_ffi.so")
        self.library.snpe_has_gpu.restype = ctypes.c_bool
        self.library.snpe_create.restype = ctypes.c_void_p

    def create(self, model, name):
        return ctypes.c_void_p(self.library.snpe_create(model, ctypes.c_size_t(len(model)), name))

    def dimensions(self, function, *arguments):
        sizes, rank = ctypes.POINTER(ctypes.c_size_t)(), ctypes.c_size_t(99)
        getattr(self.library, function)(*arguments, ctypes.byref(sizes), ctypes.byref(rank))
        return sizes[: rank.value] if sizes else rank.value or None

    def run(self, context, x):
        shape = self.dimensions("snpe_run", context, x.ctypes, ctypes.c_size_t(x.size))
        y = np.full(shape or 1, np.nan, np.float32)
        self.library.snpe_copy_output_to(context, y.ctypes)
        return y


@pytest.mark.ffi
@pytest.mark.parametrize("order", [None, "dsp"])
def test_the_six_functions_run_a_model(staffa, classifier, build, monkeypatch, order):
    monkeypatch.setenv("STAFFA_RUNTIME", order or "")
    ffi = Ffi(build)
    assert ffi.library.snpe_has_gpu()
    context = ffi.create(Path("model.stf").read_bytes(), b"x")
    assert ffi.dimensions("snpe_get_input_dims", context) == [1, 3, 8, 6]
    np.testing.assert_array_equal(
        ffi.run(context, classifier),
        staffa.output("model.stf", "x.npy", "--runtime", order or "gpu,cpu")[0],
        strict=True,
    )
    ffi.library.snpe_destroy(context)


@pytest.mark.ffi
def test_the_six_functions_survive_every_failure(classifier, build, monkeypatch, capfd):
    monkeypatch.setenv("STAFFA_RUNTIME", "gpu,cpu")
    monkeypatch.setenv("STAFFA_GPU_DEVICE", "no such device")
    ffi, model = Ffi(build), Path("model.stf").read_bytes()
    assert not ffi.library.snpe_has_gpu()
    for context in (ffi.create(model[:-9], b"x"), ffi.create(model, b"data")):
        assert context.value is None
        assert ffi.dimensions("snpe_get_input_dims", context) is None
        assert np.isnan(ffi.run(context, classifier)).all()
        ffi.library.snpe_destroy(context)
    context = ffi.create(model, b"x")
    assert not np.isnan(ffi.run(context, classifier)).any()
    assert np.isnan(ffi.run(context, classifier[0, 0])).all()
    ffi.library.snpe_destroy(context)
    said = capfd.readouterr().err
    for cause in (
        "cut short",
        "one input 'data', but has 'x'",
        "context is null",
        "has 48 floats, and the model takes 144",
    ):
        assert cause in said


CAFFE2_NET = """
import ctypes, sys
import numpy as np
from caffe2.python import core, workspace

ctypes.CDLL("./libsnpe_op.so")
core.RefreshRegisteredOperators()
net = core.Net("around")
doubled = net.Scale("half", "input_img", scale=2.0)
net.Negative(net.SNPE([doubled], "scores", model_buffer=open(sys.argv[1], "rb").read(), input_name=""), "y")
x = np.load("x.npy")
workspace.FeedBlob("half", x / 2)
workspace.CreateNet(net)
workspace.RunNet(net)
np.save("y.npy", workspace.FetchBlob("y"))

workspace.FeedBlob("half", x[:, :, 1:])
for attempt in (net, core.CreateOperator("SNPE", ["half"], ["y"], model_buffer=b"junk")):
    try:
        workspace.RunNet(net) if attempt is net else workspace.RunOperatorOnce(attempt)
    except RuntimeError as error:
        print(error)
"""


@pytest.mark.caffe2
def test_the_operator_runs_a_dlc_in_a_caffe2_net(staffa, build, outside_data, monkeypatch):
    prefix = Path(os.environ["STAFFA_TEST_CAFFE2"])
    (torch,) = {path.resolve() for path in prefix.glob("lib/python3*/site-packages/torch")}
    headers = ["-isystem", torch / "include", "-isystem", prefix / "include"]
    libraries = [
        f"-L{torch}/lib",
        f"-L{build}/lib",
        f"-Wl,-rpath,{build}/lib",
        "-ltorch_cpu",
        "-lc10",
        "-lsnpe_ffi",
    ]
    source = ROOT / "integrations" / "caffe2" / "snpe_op.cc"
    subprocess.check_call(
        [
            "c++",
            "-std=c++14",
            "-Wall",
            "-Werror",
            "-shared",
            "-fPIC",
            source,
            *headers,
            *libraries,
            "-o",
            "libsnpe_op.so",
        ]
    )

    model = outside_data / "dlc" / "dmonitoring_089_q.dlc"
    np.save("x.npy", rng.uniform(-0.8, 0.8, (1, 6, 320, 160)).astype(np.float32))
    monkeypatch.setenv("STAFFA_RUNTIME", "dsp")
    ran = Staffa([prefix / "bin" / "python"])("-c", CAFFE2_NET, model)
    assert "under QEMU" in ran.stderr
    np.testing.assert_array_equal(np.load("y.npy"), -staffa.output(model, "x.npy"), strict=True)
    assert "The model takes [1, 6, 320, 160], and the input is [1, 6, 319, 160]" in ran.stdout
    assert "The model does not load" in ran.stdout
