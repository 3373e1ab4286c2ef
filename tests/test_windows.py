"""Windows on x86-64, under wine, against this machine's build. The archive for ARM64 is only read."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from skimage import data
from support import cat, elf, models
from support.command import Staffa

pytestmark = pytest.mark.windows
WINE = "/usr/lib/wine/wine64"
# No code page of Windows but UTF-8 has all of these.
FOREIGN = "модели é 猫 🐈"
# It tells wine that the names of this machine's files are UTF-8.
LOCALE = {"LC_ALL": "C.UTF-8"}


@pytest.fixture(scope="session", autouse=True)
def _wine_server():
    """Its services would otherwise start with a test's program, and hold that one's pipes open."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | LOCALE}
    subprocess.run(["/usr/lib/wine/wineserver", "--persistent=30"], check=False, **quiet)
    subprocess.run([WINE, "cmd", "/c", "exit"], check=True, **quiet)


def unpack(build, arch, folder):
    with zipfile.ZipFile(build / "dist" / f"staffa-windows-{arch}.zip") as archive:
        archive.extractall(folder)
    (top,) = folder.iterdir()
    return top


@pytest.fixture(scope="session")
def home(build, tmp_path_factory):
    return unpack(build, "x86_64", tmp_path_factory.mktemp("windows") / FOREIGN)


@pytest.fixture(scope="session")
def windows_build(build):
    return build.with_name("build-windows-x86_64")


def under_wine(*command):
    program = Staffa([WINE, *command])
    program.environment = dict(LOCALE)
    return program


def as_windows_path(path):
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


@pytest.fixture
def there(staffa, home, monkeypatch):
    """The command for Windows. It and `staffa` work in a folder with a foreign name."""
    Path(FOREIGN).mkdir()
    monkeypatch.chdir(FOREIGN)
    return under_wine(home / "bin" / "staffa.exe")


def test_the_api_passes(windows_build):
    need_the_dsp = "DspStream.*:FailedStep.*:*NotOnTheDsp:*CrashOfTheDsp"
    report = under_wine(windows_build / "bin" / "api_tests.exe")(
        f"--gtest_filter=-{need_the_dsp}", status=[0, 1]
    )
    assert report.returncode == 0, report.stdout
    for name in ("ModelFiles.APathIsUtf8", "UserDefined.ThreadsLoadAndUnloadOnePackage"):
        assert f"OK ] {name}" in report.stdout
    print(report.stdout.splitlines()[-1])


def test_the_main_job_gives_the_same_bytes(staffa, there):
    models.seeded_resnet18()
    onnx.save(onnx.load("resnet18.onnx"), "сеть.onnx", save_as_external_data=True, location="веса 猫.bin")
    Path("фото").mkdir()
    Image.fromarray(data.chelsea()).save("фото/猫.jpg")
    Image.fromarray(data.coffee()).save("фото/café.png")
    job = ["quantize", "сеть.onnx", "--calibration", "фото", *cat.IMAGENET, "-o"]
    staffa(*job, "here.stf")
    there(*job, as_windows_path("там.stf"))
    assert Path("там.stf").read_bytes() == Path("here.stf").read_bytes()

    staffa("run", "here.stf", "фото/猫.jpg", "-o", "here")
    report = there.json("run", "там.stf", "фото\\猫.jpg", "--map-files", "-o", "итог")
    assert report["samples"][0]["file"] == "итог\\猫.npz"
    assert Path("итог/猫.npz").read_bytes() == Path("here/猫.npz").read_bytes()
    assert there.cpu_tiers("там.stf") == staffa.cpu_tiers("here.stf")


@pytest.mark.parametrize("seed", range(3))
def test_a_network_gives_the_same_bytes_on_every_tier(staffa, there, seed):
    feeds = models.random_network(seed)
    model = staffa.quantize("model.onnx", feeds)
    due = staffa.outputs(model, feeds)
    for tier in staffa.cpu_tiers(model):
        there.environment["STAFFA_CPU_TIER"] = tier
        np.testing.assert_equal(there.outputs(model, feeds), due)


def test_the_pinned_minizip_reads_an_archive_with_no_arrays(there):
    graph = models.Graph()
    graph.node("Neg", np.float32([1, 2]))
    assert there.output(graph.save(), {}).tolist() == [-1, -2]


def test_the_gpu_runs_through_the_systems_opencl(staffa, there, classifier):
    got = there.output("model.onnx", "x.npy", "--runtime", "gpu")
    assert models.decibels(got, staffa.output("model.onnx", "x.npy")) > 100
    assert there.json("bench", "model.onnx", "--runtime", "gpu")["gpu"]["launches"] > 0


def test_errors_name_the_file_and_lose_nothing(there, classifier, home):
    assert "cannot read 'нет.onnx': File not found" in there.error("info", "нет.onnx")
    before = Path("model.onnx").read_bytes()
    assert "which is being read" in there.error("convert", "model.onnx", "-o", "MODEL.ONNX", status=2)
    assert Path("model.onnx").read_bytes() == before
    shutil.copy(home / "bin" / "stb.dll", "own.dll")
    assert "a library or a program" in there.error("convert", "model.onnx", "-o", "own.dll", status=2)

    Path("other").mkdir()
    shutil.copy("x.npy", "other/X.npy")
    assert "only in case" in there.error("run", "model.onnx", "x.npy", "other\\X.npy", "-o", "out")
    assert not Path("out").exists()


def test_snpes_tools_write_binary_files_under_names_that_windows_has(there, home):
    graph = models.Graph(x=[1, 64])
    names = ["scores:0", "head/aux", "a\\b"]
    for name in names:
        graph.node("Neg", "x", name=name)
    graph.save(outputs=names)
    # Text mode would change its line feeds.
    x = -np.full(256, ord("\n"), np.uint8).view(np.float32)
    x.tofile("вход.raw")
    Path("list.txt").write_text("вход.raw\r\n", encoding="utf-16")
    under_wine(home / "bin" / "snpe-onnx-to-dlc.exe")("-i", "model.onnx")
    under_wine(home / "bin" / "snpe-net-run.exe")("--container", "model.dlc", "--input_list", "list.txt")
    results = Path("output", "Result_0")
    written = {str(path.relative_to(results)): path.read_bytes() for path in results.rglob("*.raw")}
    assert written == dict.fromkeys(["scores%3A0.raw", "head%2Faux.raw", "a/b.raw"], (-x).tobytes())


def test_the_plug_in_runs_a_model_in_onnx_runtimes_own_dll(staffa, classifier, home, windows_build):
    # ONNX Runtime 1.26 itself refuses a path that is not in the code page, which is Western European here.
    Path("modèles").mkdir()
    for name in ("model.onnx", "model.stf", "x.npy"):
        shutil.move(name, "modèles")
    os.chdir("modèles")
    classifier.tofile("x.raw")
    shutil.copy(Path(os.environ["STAFFA_TEST_WINDOWS_ORT"], "onnxruntime/capi/onnxruntime.dll"), ".")
    plain = Path.cwd().with_name("bibliothèque")
    plain.symlink_to(home)
    host = under_wine(
        windows_build / "tests/windows/ort_host.exe",
        "onnxruntime.dll",
        as_windows_path(plain / "bin/staffa_ort.dll"),
    )
    host.environment["ORT_DISABLE_TELEMETRY"] = "1"

    def result(*arguments):
        host(*arguments)
        y = np.fromfile("y.raw", np.float32)
        Path("y.raw").unlink()
        return y

    (due,) = staffa.output("model.onnx", "x.npy")
    assert models.decibels(result("model.onnx", "context.onnx"), due) > 100
    assert list(Path().glob("context_*.stf"))
    assert models.decibels(result("context.onnx"), due) > 100
    # ONNX Runtime has no kernel of its own for this one.
    staffa("wrap", "model.stf", "-o", "wrapped.onnx")
    np.testing.assert_array_equal(result("wrapped.onnx"), staffa.output("model.stf", "x.npy")[0])


def test_the_dsps_library_is_found_through_its_drivers_service(there, classifier, home, windows_build):
    """The service is one for all of wine, so this is the only test that may ask for the DSP."""
    services = under_wine("sc")
    services("delete", "qcnspmcdm", status=range(256))
    missing = there.error("run", "model.stf", "x.npy", "--runtime", "dsp")
    assert "the service qcnspmcdm" in missing
    assert "install its NPU driver" in missing

    below = "System32\\DriverStore\\FileRepository\\mock"
    store = Path(os.environ["WINEPREFIX"], "drive_c/windows/system32/driverstore/filerepository/mock")
    shutil.rmtree(store, ignore_errors=True)
    store.mkdir(parents=True)
    # One in the working folder must not be taken.
    shutil.copy(windows_build / "tests/windows/libcdsprpc.dll", ".")
    for start in ("\\SystemRoot\\", "", "\\??\\C:\\windows\\"):
        services("create", "qcnspmcdm", "type=", "kernel", "binPath=", f"{start}{below}\\qcnspmcdm.sys")
        try:
            if not any(store.iterdir()):
                assert "its library does not load" in there.error(
                    "run", "model.stf", "x.npy", "--runtime", "dsp"
                )
                shutil.copy("libcdsprpc.dll", store)
            result = there("doctor", "--runtime", "dsp", "--json", status=1)
        finally:
            services("delete", "qcnspmcdm")
        dsp = json.loads(result.stdout)["dsp"]
        assert dsp["fastrpc"].lower() == f"c:\\windows\\{below}\\libcdsprpc.dll".lower()
        skels = as_windows_path(home / "lib" / "staffa")
        assert dsp["skel"] == f"{skels}\\libstaffa_skel_v73.so"
        assert re.search(
            rf"fastrpc open file:///libstaffa_skel_v73\.so\S* in {re.escape(skels)};", result.stderr
        )
        assert "staffa_skels.inf" in result.stdout


def expect_a_whole_archive(home, machine):
    elf.expect_notices(home)
    skels = {path.name for path in (home / "lib" / "staffa").glob("*.so")}
    assert len(skels) == 7
    inf = (home / "lib" / "staffa" / "staffa_skels.inf").read_text()
    assert (
        set(re.findall(r"^(\S+\.so)$", inf, re.M)) == set(re.findall(r"^(\S+\.so) = 1$", inf, re.M)) == skels
    )
    files = {path.name: path for path in (home / "bin").iterdir()}
    assert {"staffa.dll", "staffa.exe", "staffa_ort.dll", "SNPE.dll", "snpe-net-run.exe"} <= files.keys()
    assert {"snpe-dlc-graph-prepare.exe", "qairt-converter.exe", "qairt-quantizer.exe"} <= files.keys()
    assert (home / "lib" / "staffa.lib").exists()
    assert (home / "lib" / "SNPE.lib").exists()
    for name, path in files.items():
        listing = subprocess.check_output(
            ["llvm-readobj-22", "--coff-imports", "--coff-exports", path], text=True
        )
        assert f"Arch: {machine}" in listing
        for needed in re.findall(r"Import \{\n +Name: (\S+)", listing):
            assert needed in files or re.match(r"(?i)api-ms-win-|(kernel32|advapi32|shell32)\.dll", needed), (
                name
            )
        if name == "staffa.dll":
            declared = re.findall(
                r"STAFFA_API [^(#]*?(staffa_\w+)\(", (home / "include/staffa/staffa.h").read_text()
            )
            assert set(re.findall(r"Ordinal: \d+\n +Name: (\S+)", listing)) == set(declared)
        if name == "SNPE.dll":
            headers = "".join(path.read_text() for path in (home / "include/zdl").glob("*/*.h*"))
            declared = re.findall(r"^SNPE_API [^(]*?(\w+)\(", headers, re.M)
            assert set(re.findall(r"Ordinal: \d+\n +Name: (\S+)", listing)) == set(declared)


def test_the_archive_needs_only_windows(home):
    expect_a_whole_archive(home, "x86_64")


@pytest.mark.ports
def test_the_archive_for_arm64_is_whole(build, tmp_path):
    expect_a_whole_archive(unpack(build, "arm64", tmp_path), "aarch64")


@pytest.mark.ports
def test_the_command_and_the_csharp_example_name_the_cat(staffa, there, home):
    cat.write_pretrained_job()
    assert cat.quantize(there, "кошка.stf") == cat.quantize(staffa, "here.stf")
    assert cat.classify(there, "кошка.stf", "cpu") == cat.classify(staffa, "here.stf", "dsp")

    subprocess.check_call(["mcs", cat.EXAMPLES / "Vgg16.cs", "-out:Vgg16.exe"])
    framework = {"name": "Microsoft.NETCore.App", "version": "3.1.0"}
    Path("Vgg16.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {"framework": framework}}))
    example = under_wine(
        Path(os.environ["STAFFA_TEST_WINDOWS_DOTNET"], "dotnetcore2/bin/dotnet.exe"), "Vgg16.exe"
    )
    # Otherwise wine takes any program of .NET for its own Mono to run.
    example.environment |= {"WINEPATH": as_windows_path(home / "bin"), "WINEDLLOVERRIDES": ""}
    Path("cat.png").rename("猫.png")
    top = example("кошка.stf", "猫.png", "labels.txt", "cpu").stdout.splitlines()
    print(top)
    assert top == [
        line[2:]
        for line in staffa("run", "here.stf", "猫.png", "--labels", "labels.txt").stdout.splitlines()[1:]
    ]
