"""Android with no NDK: its branches on Linux, and a build with its compiler and C++ library."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import elf, models
from support.command import Staffa

PACKAGE = "com.example.camera"
SKEL = "libstaffa_skel_v73.so"


@pytest.fixture
def root(staffa):
    """An empty phone with one app."""
    folder = Path("phone").absolute()
    (folder / "data/user" / str(os.getuid() // 100_000) / PACKAGE).mkdir(parents=True)
    return folder


def code_cache(root):
    (home,) = root.glob(f"data/user/*/{PACKAGE}")
    return home / "code_cache" / "staffa"


def on_phone(build, root, process, *libraries):
    """The command as a process of that name, with no variable that an app would not have."""
    folders = [*libraries, build / "tests/android/app", build / "tests/device"]
    unset = [
        f"--unset={name}" for name in ("STAFFA_CACHE", "TMPDIR", "ADSP_LIBRARY_PATH", "DSP_LIBRARY_PATH")
    ]
    command = Staffa(["env", *unset, "bash", "-c", 'exec -a "$0" "$@"', process, build / "bin" / "staffa"])
    command.environment = {
        "STAFFA_ANDROID_ROOT": str(root),
        "LD_LIBRARY_PATH": ":".join(map(str, folders)),
        "MOCK_FASTRPC_TARGET": str(build / "lib/staffa/libfastrpc_emulator.so"),
    }
    return command


@pytest.mark.parametrize("process", [PACKAGE, f"{PACKAGE}:inference"])
def test_an_app_writes_the_skel_that_it_carries_into_its_code_cache(staffa, classifier, build, root, process):
    app = on_phone(build, root, process)
    np.testing.assert_equal(
        app.outputs("model.stf", "x.npy", "--runtime", "dsp"), staffa.outputs("model.stf", "x.npy")
    )
    (skel,) = (code_cache(root) / "skels").iterdir()
    assert skel.read_bytes() == (build / "lib/staffa" / SKEL).read_bytes()
    written = skel.stat().st_ino
    assert app.json("doctor", "--runtime", "dsp")["dsp"]["skel"] == str(skel)
    assert skel.stat().st_ino == written

    skel.write_bytes(skel.read_bytes()[:-1] + b"?")
    app("run", "model.stf", "x.npy", "--runtime", "dsp")
    assert skel.read_bytes() == (build / "lib/staffa" / SKEL).read_bytes()


def test_the_command_in_a_shell_writes_it_where_adb_may(classifier, build, root):
    shell = on_phone(build, root, "./staffa")
    assert (
        shell.json("doctor", "--runtime", "dsp")["dsp"]["skel"]
        == f"{root}/data/local/tmp/staffa/skels/{SKEL}"
    )


def test_a_skel_that_cannot_be_written_is_named_with_the_remedy(classifier, build, root):
    code_cache(root).parent.write_text("a file in the folder's place")
    message = on_phone(build, root, PACKAGE).error("run", "model.stf", "x.npy", "--runtime", "dsp")
    assert f"cannot make '{code_cache(root)}/skels'" in message
    assert "STAFFA_CACHE" in message


def hiding(*names):
    """A folder for the library path, in which these do not load."""
    Path("hidden").mkdir()
    for name in names:
        Path("hidden", name).write_text("")
    return Path("hidden").absolute()


def test_a_phone_never_falls_back_on_the_emulator(classifier, build, root):
    app = on_phone(build, root, PACKAGE, hiding("libcdsprpc.so", "libcdsprpc.so.1"))
    assert "<uses-native-library>" in app.error("run", "model.stf", "x.npy", "--runtime", "dsp")


@pytest.mark.opencl
@pytest.mark.parametrize("route", ["sphal", "pixel", "vendor"])
def test_opencl_is_found_as_litert_finds_it(staffa, classifier, build, root, route):
    hidden = hiding("libOpenCL.so")
    app = on_phone(build, root, PACKAGE, hidden)
    assert "Declare libOpenCL.so" in app.error("run", "model.onnx", "x.npy", "--runtime", "gpu")

    mocks = build / "tests/android/mocks"
    if route == "pixel":
        shutil.copy(mocks / "libOpenCL-pixel.so", hidden)
    else:
        folder = root / {"sphal": "sphal", "vendor": "vendor/lib64"}[route]
        folder.mkdir(parents=True)
        shutil.copy(build / "tests/libmock_opencl.so", folder / "libOpenCL.so")
        shutil.copy(mocks / "libvndksupport.so", hidden)
    result = app("run", "model.onnx", "x.npy", "--runtime", "gpu", "-o", "out")
    assert ("enableOpenCL" in result.stderr) == (route == "pixel")
    assert models.decibels(np.load("out/x.npz")["scores"], staffa.output("model.onnx", "x.npy")) > 100
    assert list(code_cache(root).glob("opencl/*/*"))


def symbols(flag, *files):
    listing = subprocess.check_output(
        ["nm", flag, "--format=just-symbols", *files], text=True, stderr=subprocess.DEVNULL
    )
    return {name.partition("@")[0] for name in listing.split()}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("build-aarch64", marks=pytest.mark.aarch64),
        pytest.param("build-libcxx", marks=pytest.mark.ports),
    ],
)
def test_bionic_has_every_function_of_the_c_library_that_is_called(build, name):
    """The objects are judged, since the NDK brings its own C++ library and start-up code."""
    parts = ("src", "cli", "cmake/dependencies", "integrations", "java")
    objects = [path for part in parts for path in (build.with_name(name) / part).rglob("*.o")]
    sysroot = Path(os.environ["STAFFA_AARCH64_SYSROOT"])
    in_glibc = symbols("--dynamic", *(sysroot / "lib64" / library for library in elf.C_LIBRARY))
    in_glibc |= symbols("--defined-only", sysroot / "usr/lib64/libc_nonshared.a")
    called = (
        symbols("--undefined-only", *(path for path in objects if "googletest" not in str(path))) & in_glibc
    )
    assert {"dlopen", "sched_setaffinity", "uname"} <= called
    lines = (Path(__file__).parent / "android" / "bionic_names.txt").read_text().splitlines()
    checked = {name.partition("=")[0] for line in lines if not line.startswith("#") for name in line.split()}
    assert sorted(called - checked) == []


def with_libcxx(build, name, *options):
    sysroot = os.environ["STAFFA_AARCH64_SYSROOT"]
    return Staffa(["qemu-aarch64", "-L", sysroot, *options, build.with_name("build-libcxx") / "bin" / name])


@pytest.mark.ports
@pytest.mark.parametrize(
    ("program", "tests"),
    [
        ("api_tests", "-TenThousandRuns*:Fork*:Gpu*:SteadyRun.*"),
        ("unit_tests", "-*Dsp*:*Vtcm*:*Matrix*:Skel*:Emulat*:Gpu*:MemoryModel.*"),
    ],
    ids=["api", "unit"],
)
def test_with_clang_and_libcxx_the_suites_pass(build, program, tests):
    report = with_libcxx(build, program, "-cpu", "max")(
        "--gtest_brief=1", f"--gtest_filter={tests}", status=[0, 1]
    )
    print(report.stdout)
    assert report.returncode == 0


@pytest.mark.ports
@pytest.mark.parametrize("seed", range(3))
def test_with_clang_and_libcxx_and_pages_of_16_kib_a_network_gives_the_same_bytes(staffa, build, seed):
    feeds = models.random_network(seed)
    # With such pages, QEMU 7.2 cannot start any program that has threads on glibc 2.28.
    there = with_libcxx(build, "staffa", "-p", "16384", "-L", "/usr/aarch64-linux-gnu")
    model = there.quantize("model.onnx", feeds)
    there.environment["STAFFA_CACHE"] = "cache"
    np.testing.assert_equal(there.outputs(model, feeds, "--map-files"), staffa.outputs(model, feeds))
    emulated = with_libcxx(build, "staffa")
    emulated.environment["STAFFA_CACHE"] = "cache"
    np.testing.assert_equal(emulated.outputs(model, feeds, "--runtime", "dsp"), staffa.outputs(model, feeds))
    assert Path("cache/skels", SKEL).exists()
