"""The manylinux wheels, installed as a user would."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import cat, elf, mnn, models
from support.command import Staffa
from support.mnn_application import apart

pytestmark = pytest.mark.ports
CLASSIFY = """
import sys, numpy, staffa
(scores,) = staffa.Session(sys.argv[1], "dsp").run(None, {"x": numpy.load("x.npy")})
numpy.save("scores.npy", scores)
print(staffa._native.__file__)
"""
IN_ONNX_RUNTIME = """
import numpy, onnxruntime, staffa.ort
session = onnxruntime.InferenceSession("wrapped.onnx", staffa.ort.session_options(runtime="dsp"))
numpy.save("scores.npy", session.run(None, {"x": numpy.load("x.npy")})[0])
print(staffa.ort.LIBRARY)
"""


def wheel_for(build, arch):
    (wheel,) = (build / "dist").glob(f"staffa-*-cp311-abi3-manylinux_2_28_{arch}.whl")
    return wheel


def toolchain(name):
    return Path(os.environ["STAFFA_TOOLCHAINS"], name)


def install(wheel, folder, version, arch):
    """With what it depends on, for a Python that need not run here."""
    platforms = [f"--platform=manylinux_2_{minor}_{arch}" for minor in (17, 27, 28)]
    flags = [
        "--quiet",
        "--only-binary=:all:",
        f"--python-version={version}",
        *platforms,
        f"--target={folder}",
    ]
    subprocess.check_call([sys.executable, "-m", "pip", "install", *flags, wheel])


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_a_wheel_is_whole_and_needs_only_an_old_c_library(build, tmp_path, arch):
    with zipfile.ZipFile(wheel_for(build, arch)) as archive:
        archive.extractall(tmp_path)
    package = tmp_path / "staffa"
    elf.expect_portable(package)
    elf.expect_notices(package)
    assert (package / "share/licenses/nanobind/LICENSE").exists()
    assert len(list(package.glob("lib/staffa/libstaffa_skel_v*.so"))) == 7
    for name in ("libSNPE.so", "libstaffa_ort.so", "libstaffa_mnn.so"):
        assert (package / "lib" / name).exists()
    for name in ("libfastrpc_emulator.so", "fastrpc_loader"):
        assert (package / "lib" / "staffa" / name).exists()


@pytest.mark.parametrize(
    ("arch", "version", "module"),
    [
        ("x86_64", "3.11", "_native.cpython-311-x86_64-linux-gnu.so"),
        ("x86_64", "3.12", "_native.abi3.so"),
        ("aarch64", "3.11", "_native.cpython-311-aarch64-linux-gnu.so"),
        ("aarch64", "3.12", "_native.abi3.so"),
    ],
)
def test_each_python_runs_a_model_on_the_dsp(staffa, classifier, build, arch, version, module):
    install(wheel_for(build, arch), "packages", version, arch)
    python = [toolchain(f"python-{version}/bin/python")]
    if arch == "aarch64":
        python = [
            "qemu-aarch64",
            "-L",
            os.environ["STAFFA_AARCH64_SYSROOT"],
            toolchain(f"python-{version}-aarch64/bin/python"),
        ]
    there = Staffa(python)
    there.environment["PYTHONPATH"] = "packages"
    assert Path(there("-c", CLASSIFY, "model.stf").stdout.strip()).name == module
    np.testing.assert_array_equal(np.load("scores.npy"), staffa.output("model.stf", "x.npy"))


@pytest.fixture
def beside_its_hosts(staffa, build):
    """Puts the wheel's package into `packages`, for the tests' own Python."""
    flags = ["--quiet", "--no-deps", "--target=packages"]
    subprocess.check_call([sys.executable, "-m", "pip", "install", *flags, wheel_for(build, "x86_64")])


@pytest.mark.usefixtures("beside_its_hosts")
def test_its_backend_runs_in_the_stock_mnn(monkeypatch):
    """The wheel has a C++ library of its own, whose strings MNN must never be given."""
    monkeypatch.setenv("PYTHONPATH", str(Path("packages").absolute()))
    model, feeds = mnn.convert(models.single("Neg", [1, 3, 2, 2])), {"x": np.ones((1, 3, 2, 2), np.float32)}
    assert Path(apart("library")[0]).is_relative_to(Path("packages").absolute())
    for interface in ("session", "module"):
        ((got, _, pieces, _),), _ = apart("runs", model, [feeds], ["y"], interface)
        assert pieces == 1
        np.testing.assert_array_equal(got["y"], -feeds["x"])


@pytest.mark.usefixtures("beside_its_hosts")
def test_its_plug_in_runs_in_the_stock_onnx_runtime(staffa, classifier):
    staffa("wrap", "model.stf", "-o", "wrapped.onnx")
    python = Staffa([sys.executable])
    python.environment["PYTHONPATH"] = "packages"
    assert Path(python("-c", IN_ONNX_RUNTIME).stdout.strip()).is_relative_to(Path("packages").absolute())
    np.testing.assert_array_equal(np.load("scores.npy"), staffa.output("model.stf", "x.npy"))


@pytest.fixture
def bare_folder(staffa, monkeypatch):
    """A working folder inside the bare system."""
    root = Path(os.environ["STAFFA_TEST_BARE_SYSTEM"])
    with tempfile.TemporaryDirectory(dir=root / "tmp") as folder:
        monkeypatch.chdir(folder)
        yield root, Path("/", Path(folder).relative_to(root))


def test_on_a_bare_system_it_quantises_resnet18_and_names_the_cat(staffa, build, bare_folder):
    root, folder = bare_folder
    assert "-dev\n" not in subprocess.check_output(
        ["chroot", root, "dpkg-query", "-Wf", "${Package}\n"], text=True
    )
    inside = [
        "unshare",
        f"--mount-proc={root}/proc",
        "chroot",
        root,
        "env",
        "-i",
        f"--chdir={folder}",
        "PATH=/usr/bin",
    ]
    wheel = shutil.copy(wheel_for(build, "x86_64"), ".")
    subprocess.check_call([sys.executable, "-m", "pip", "download", "--quiet", "--dest=packages", wheel])
    subprocess.check_call([*inside, "python3", "-m", "venv", "venv"])
    start = time.monotonic()
    subprocess.check_call(
        [*inside, "venv/bin/pip", "install", "--quiet", "--no-index", "--find-links=packages", wheel]
    )
    print(f"It installed with NumPy in {time.monotonic() - start:.1f} s")

    cat.write_pretrained_job()
    bare = Staffa([*inside, "venv/bin/staffa"])
    assert cat.quantize(bare, "bare.stf") == cat.quantize(staffa, "here.stf")
    due = cat.classify(bare, "bare.stf", "dsp")
    assert due == cat.classify(staffa, "here.stf", "cpu")
    without_qemu = Staffa([*inside, "PATH=/nowhere", "venv/bin/staffa"])
    assert "apt install qemu-user" in without_qemu.error("run", "bare.stf", "cat.png", "--runtime", "dsp")

    # Both commands also run on glibc 2.28 itself.
    old = toolchain("gcc-x86_64/x86_64-conda-linux-gnu/sysroot/lib64")
    (command,) = Path("venv").glob("lib/*/site-packages/staffa/bin/staffa")
    on_old_glibc = Staffa([old / "ld-linux-x86-64.so.2", "--library-path", old, command.absolute()])
    assert cat.classify(on_old_glibc, "bare.stf", "dsp") == due
    install(wheel_for(build, "aarch64"), "arm", "3.11", "aarch64")
    on_arm = Staffa(["qemu-aarch64", "-L", os.environ["STAFFA_AARCH64_SYSROOT"], "arm/staffa/bin/staffa"])
    for runtime in ("cpu", "dsp"):
        assert cat.classify(on_arm, "bare.stf", runtime) == due
