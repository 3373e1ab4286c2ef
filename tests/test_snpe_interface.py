"""Applications of SNPE's C++ interface, and Caffe2's libsnpe_ffi.so and operator."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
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
    flags = [f"-I{build}/include/zdl", f"-L{build}/lib", "-lSNPE", f"-Wl,-rpath,{build}/lib"]
    subprocess.check_call(["c++", "-std=c++17", source, *flags, "-o", "application"])
    classifier.tofile("x.in")
    assert "scores 1 4" in Staffa(["./application"])("model.stf", "cpu", "x.in").stdout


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
