"""The Java API, SNPE's Java interface and the camera example, on a desktop JVM that checks each JNI call.

The checks are in java/checks/. This file makes their models and the results that they must give.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from support import models, tflite, udo
from support.cat import IMAGENET
from support.command import Staffa

pytestmark = pytest.mark.ffi
ROOT = Path(__file__).resolve().parent.parent
CHECKS = ROOT / "tests" / "java" / "checks"
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def made_once(tmp_path_factory, name, make):
    """A folder that pytest's workers share. `make` fills the working folder."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock, pytest.MonkeyPatch.context() as patch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            patch.chdir(folder)
            make()
            (folder / "done").touch()
    return folder


def jar_of(build):
    return build / "share" / "java" / "staffa.jar"


@pytest.fixture(scope="session")
def classes(build, tmp_path_factory):
    def compile_all():
        folders = [ROOT / "tests" / "java", ROOT / "examples" / "android", ROOT / "java" / "stand-ins"]
        sources = [source for folder in folders for source in folder.rglob("*.java")]
        flags = ["--release", "8", "-Xlint:all,-options", "-Werror", *(f"-J{flag}" for flag in QUICK_START)]
        subprocess.check_call(["javac", *flags, "-cp", jar_of(build), "-d", ".", *sources])

    return made_once(tmp_path_factory, "java-classes", compile_all)


def convert_as_for_snpe(build, model, samples, output):
    """`samples` are NHWC."""
    for index, sample in enumerate(samples):
        sample.astype(np.float32).tofile(f"sample{index}.raw")
    Path("list.txt").write_text("".join(f"sample{index}.raw\n" for index in range(len(samples))))
    Staffa([build / "bin" / "snpe-onnx-to-dlc"])("-i", model, "-o", "float.dlc")
    quantize = Staffa([build / "bin" / "snpe-dlc-quantize"])
    quantize("--input_dlc", "float.dlc", "--input_list", "list.txt", "--output_dlc", output)


def write_classifiers(build, staffa):
    models.classifier().save("model.onnx")
    x = np.random.default_rng(1).uniform(-1, 1, (1, 3, 8, 6)).astype(np.float32)
    nhwc = np.ascontiguousarray(x.transpose(0, 2, 3, 1))
    x.tofile("x.raw")
    nhwc.tofile("nhwc.raw")
    onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})[0].tofile("float_scores.raw")
    staffa.quantize("model.onnx", {"x": x}, bits=8)
    staffa.output("model.stf", {"x": x}, "--runtime", "reference").tofile("scores.raw")
    staffa("convert", "model.stf", "--mean", 127.5, "--std", 127.5, "-o", "prepared.stf")

    convert_as_for_snpe(build, "model.onnx", [nhwc], "model.dlc")
    due = staffa.outputs("model.dlc", {"x": nhwc}, "--runtime", "reference", "--outputs", "pool,scores")
    due["scores"].tofile("dlc_scores.raw")
    due["pool"].transpose(0, 2, 3, 1).tofile("dlc_pool.raw")


def write_user_operator(build):
    udo.copy_plain_package(build)
    graph = models.Graph(x=[1, 2])
    graph.node("vendor.Copy", "x", name="y")
    Path(udo.save(graph, y=[1, 2])).rename("copy.onnx")


def write_stream(staffa):
    graph = models.Graph(x=[1, 4], total=[1, 4])
    graph.node("Mul", graph.node("Add", "x", "total", name="y"), np.float32(0.5), name="next")
    graph.save("stream.onnx", ["y", "next"])
    models.write_samples([{"x": np.float32([[1, -1, 0.5, 0]])}] * 4)
    staffa("quantize", "stream.onnx", "--state", "next=total", "--calibration", "samples", "-o", "stream.stf")


def write_loop():
    body = models.Graph(prefix="body_", carried=[])
    body.inputs[:0] = [
        onnx.helper.make_tensor_value_info("index", onnx.TensorProto.INT64, []),
        onnx.helper.make_tensor_value_info("going", onnx.TensorProto.BOOL, []),
    ]
    results = [body.node("Identity", "going"), body.node("Add", "carried", np.float32(1))]
    graph = models.Graph()
    graph.node(
        "Loop", graph.input("count", [], np.int64), "", np.float32(0), body=body.graph(results), name="sum"
    )
    graph.save("loop.onnx")


def write_odd_ports():
    graph = models.Graph()
    graph.node("Neg", graph.input("entrée 🐈", ["n"], np.int64), name="negated")
    model = graph.model()
    onnx.helper.set_model_props(model, {"entrée 🐈": "a\0b"})
    onnx.save(model, "names.onnx")

    graph = models.Graph()
    graph.node("NonZero", graph.input("x", ["n"], np.int32), name="y")
    graph.save("nonzero.onnx")

    graph = models.Graph(x=[1, 5, 7, 3])
    graph.node("Identity", "x", name="y")
    graph.save("pixels.onnx")

    graph = tflite.Subgraph()
    graph.op("RELU", [graph.input([1, 4], "int8", (0.5, -10))], graph.output([1, 4], "int8", (0.5, -10)))
    graph.save("stated.tflite")


@pytest.fixture(scope="session")
def small_models(build, tmp_path_factory):
    def write_all():
        staffa = Staffa([build / "bin" / "staffa"])
        write_user_operator(build)
        write_classifiers(build, staffa)
        write_stream(staffa)
        write_loop()
        write_odd_ports()

    return made_once(tmp_path_factory, "java-models", write_all)


@pytest.fixture(scope="session")
def resnet18(build, tmp_path_factory):
    def write_all():
        staffa = Staffa([build / "bin" / "staffa"])
        examples = ROOT / "examples" / "imagenet"
        subprocess.check_call([sys.executable, examples / "make_samples.py", "."])
        subprocess.check_call([sys.executable, examples / "make_model.py", "resnet18", "model.onnx"])
        staffa("quantize", "model.onnx", "--calibration", "calibration", *IMAGENET, "-o", "resnet18.stf")
        photos = [Image.open(path).convert("RGB") for path in sorted(Path("calibration").glob("*_0.png"))]
        mean, deviation = (np.float32(text.split(",")) for text in IMAGENET[1:4:2])
        samples = [(np.asarray(photo.resize((224, 224))) - mean) / deviation for photo in photos]
        convert_as_for_snpe(build, "model.onnx", samples, "resnet18.dlc")

        cat = Image.open("cat.png").convert("RGB").crop((0, 0, 450, 300))
        cat.save("cropped.png")
        Path("cat.rgb").write_bytes(cat.tobytes())
        y, u, v = cat.convert("YCbCr").split()
        Path("cat.i420").write_bytes(y.tobytes() + u.reduce(2).tobytes() + v.reduce(2).tobytes())
        staffa.output("resnet18.stf", "cropped.png").tofile("logits.raw")

    return made_once(tmp_path_factory, "java-resnet18", write_all)


def run_checks(name, runtime, folder, class_path, libraries, flags=QUICK_START):
    # malloc overwrites what is freed, so that a later read gives wrong results, and holds none of it back.
    environment = {
        "GLIBC_TUNABLES": "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1",
        "STAFFA_OPENCL_LIBRARY": "libmissing.so",
    }
    paths = ["-cp", os.pathsep.join(map(str, class_path)), f"-Djava.library.path={libraries}"]
    result = subprocess.run(
        ["java", "-Xcheck:jni", *flags, *paths, "checks.Check", name, runtime],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=1200,
    )
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    # The JVM writes its warnings to standard output.
    assert not re.search("warning|JNI", result.stdout, re.IGNORECASE)
    due = re.findall(r"^  public static void (\w+)", (CHECKS / f"{name}.java").read_text(), re.MULTILINE)
    assert re.findall("^passed (.*)", result.stdout, re.MULTILINE) == sorted(due) != []


@pytest.fixture
def checks(build, classes):
    return lambda name, runtime, folder, **settings: run_checks(
        name, runtime, folder, [classes, jar_of(build)], build / "lib", **settings
    )


@pytest.mark.parametrize("runtime", ["cpu", "dsp"])
@pytest.mark.parametrize("name", ["Sessions", "Frames", "Snpe"])
def test_on_each_runtime(checks, small_models, name, runtime):
    checks(name, runtime, small_models)


@pytest.mark.parametrize("name", ["Models", "Misuse", "SnpeBuilders"])
def test_once(checks, small_models, name):
    checks(name, "cpu", small_models)


def test_the_jar_holds_only_staffas_classes_for_java_8(build):
    with zipfile.ZipFile(jar_of(build)) as jar:
        names = [name for name in jar.namelist() if name.endswith(".class")]
        assert {name.rpartition("/")[0] for name in names} == {"org/staffa", "com/qualcomm/qti/snpe"}
        assert {int.from_bytes(jar.read(name)[6:8]) for name in names} == {52}


def test_the_library_exports_only_its_entry_point(build):
    library = build / "lib" / "libstaffa_jni.so"
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", "-j", library], text=True)
    assert symbols.split() == ["JNI_OnLoad"]
    assert "runpath: [$ORIGIN]" in subprocess.check_output(["readelf", "--dynamic", library], text=True)


def test_the_aar_holds_a_library_that_runs(build, classes, small_models, tmp_path):
    prefix, archive, unpacked = tmp_path / "prefix", tmp_path / "staffa.aar", tmp_path / "unpacked"
    command = [ROOT / "scripts" / "aar.sh", prefix, archive]
    (prefix / "share" / "licenses").mkdir(parents=True)
    (prefix / "share" / "licenses" / "highway").write_text("A notice.")
    (prefix / "lib").symlink_to(build / "lib")
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, archive.exists()) == (1, False)
    assert "has no share/java/staffa.jar" in result.stderr

    shutil.copytree(jar_of(build).parent, prefix / "share" / "java")
    assert (
        "not built with an NDK" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    )
    with zipfile.ZipFile(archive) as aar:
        aar.extractall(unpacked)
        assert {name for name in aar.namelist() if not name.endswith("/")} == {
            "AndroidManifest.xml",
            "META-INF/licenses/highway",
            "classes.jar",
            "jni/arm64-v8a/libstaffa.so",
            "jni/arm64-v8a/libstaffa_jni.so",
            "proguard.txt",
        }
    android = "{http://schemas.android.com/apk/res/android}"
    declared = ElementTree.parse(unpacked / "AndroidManifest.xml").findall("application/uses-native-library")
    assert {
        entry.get(f"{android}name"): entry.get(f"{android}required") for entry in declared
    } == dict.fromkeys(
        ["libcdsprpc.so", "libOpenCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so", "libvndksupport.so"],
        "false",
    )
    run_checks(
        "Frames", "cpu", small_models, [classes, unpacked / "classes.jar"], unpacked / "jni" / "arm64-v8a"
    )


@pytest.mark.ports
@pytest.mark.download
@pytest.mark.parametrize("runtime", ["cpu", "dsp"])
def test_each_interface_sees_the_cat(checks, resnet18, runtime):
    checks("Cat", runtime, resnet18)


@pytest.mark.ports
@pytest.mark.parametrize("runtime", ["cpu", "dsp"])
def test_a_thousand_sessions_leak_nothing(checks, small_models, runtime, tmp_path):
    library = tmp_path / "libheap_size.so"
    subprocess.check_call(["cc", "-shared", "-fPIC", CHECKS.with_name("heap_size.c"), "-o", library])
    flags = ["-Xint", "-XX:+UseSerialGC", "-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch"]
    checks("Leaks", runtime, small_models, flags=[*flags, f"-Dheap.size.library={library}"])
