"""What Staffa asks of an OpenCL driver, and what it does when that goes wrong. The mock passes for a GPU."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.models import Graph, decibels, normal, oracle, single

pytestmark = pytest.mark.opencl


@pytest.fixture
def calls(staffa, build):
    """Runs a model through the mock, checks its result, and gives the calls that it made."""
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 32, 24, 24])
    # It has enough work to be tuned.
    x = graph.node("Conv", "x", normal(rng, 32, 32, 3, 3), pads=[1] * 4)
    graph.node("GlobalMaxPool", x, name="y")
    feeds = {"x": normal(rng, 1, 32, 24, 24)}
    np.savez("x.npz", **feeds)
    due = oracle(graph.save(), feeds)["y"]
    staffa.environment = {
        "STAFFA_OPENCL_LIBRARY": str(build / "tests" / "libmock_opencl.so"),
        "STAFFA_CACHE": "cache",
        "MOCK_OPENCL_LOG": "calls.txt",
    }

    def run(fault=""):
        staffa.environment["MOCK_OPENCL_FAULT"] = fault
        Path("calls.txt").write_text("")
        assert decibels(staffa.output("model.onnx", "x.npz", "--runtime", "gpu"), due) > 60
        return Path("calls.txt").read_text().split()

    return run


COMPILE = "clCreateProgramWithSource"
TUNE = "clGetEventProfilingInfo"


def test_a_second_load_compiles_and_tunes_nothing_but_a_damaged_cache_is_rebuilt(calls):
    first = calls()
    assert {COMPILE, TUNE} <= set(first)
    assert {COMPILE, TUNE}.isdisjoint(calls())

    entries = sorted(path for path in Path("cache").rglob("*") if path.is_file())
    for index, path in enumerate(entries):
        data = path.read_bytes()
        path.write_bytes([data[:-1] + bytes([data[-1] ^ 1]), data[: len(data) // 2], b""][index % 3])
    again = calls()
    assert [again.count(call) for call in (COMPILE, TUNE)] == [first.count(call) for call in (COMPILE, TUNE)]
    assert "clCreateProgramWithBinary" not in again
    assert {COMPILE, TUNE}.isdisjoint(calls())

    assert COMPILE in calls("stale binaries")
    assert {COMPILE, TUNE} <= set(calls("another driver"))


def test_a_cache_that_cannot_be_written_is_only_a_note(staffa, calls):
    Path("cache").write_text("a file")
    assert "compiled anew at each start" in staffa("run", "model.onnx", "x.npz", "--runtime", "gpu").stderr
    assert Path("cache").read_text() == "a file"


def test_an_inference_waits_once_and_moves_only_its_input_and_output(staffa, calls):
    def counts(runs):
        Path("calls.txt").write_text("")
        staffa("bench", "model.onnx", "--runtime", "gpu", "--runs", runs)
        made = Path("calls.txt").read_text().split()
        return np.array(
            [
                made.count(call)
                for call in ("wait", "clEnqueueWriteBuffer", "clEnqueueReadBuffer", "clCreateBuffer")
            ]
        )

    calls()
    assert (counts(6) - counts(1)).tolist() == [5, 5, 5, 0]


def test_images_are_used_where_the_device_has_them_and_the_size_fits(calls):
    assert calls().count("clCreateImage") > calls("small images").count("clCreateImage") > 0
    assert "clCreateImage" not in calls("no images")


def test_weights_are_2d_images_and_so_is_a_windows_input_where_the_driver_allows(calls):
    def images(fault):
        made = calls(fault)
        return made.count("2-D-image"), made.count("2-D-view")

    assert [images(fault) for fault in ("small images", "", "adreno")] == [(0, 0), (1, 0), (1, 1)]


def test_a_2d_view_pads_each_image_of_a_batch_with_zeros(staffa, calls):
    rng = np.random.default_rng(0)
    graph = Graph()
    feeds = graph.feed(x=normal(rng, 2, 64, 15, 16))
    x = graph.node("Conv", "x", normal(rng, 64, 64, 3, 3, deviation=0.04), pads=[1] * 4)
    x = graph.node("Conv", x, normal(rng, 64, 1, 3, 5), pads=[2, 3, 1, 1], group=64)
    graph.node("Conv", x, normal(rng, 16, 32, 3, 3), pads=[1, 2, 2, 3], dilations=[2, 2], group=2, name="y")
    staffa.environment["MOCK_OPENCL_FAULT"] = "adreno"
    got = staffa.output(graph.save(), feeds, "--runtime", "gpu")
    assert decibels(got, oracle("model.onnx", feeds)["y"]) > 60
    assert Path("calls.txt").read_text().split().count("2-D-view") == 3


def test_only_tuning_and_a_profile_use_a_timed_queue(staffa, calls):
    assert "timed-queue" in calls()
    assert "timed-queue" not in calls()
    report = staffa.json("bench", "model.onnx", "--runtime", "gpu", "--runs", 3)
    assert Path("calls.txt").read_text().split().count("timed-queue") == 1
    assert all(node["ms"] > 0 for node in report["nodes"] if "gpu" in node)


def test_a_long_run_is_flushed_as_it_is_enqueued(staffa, calls):
    graph = Graph(x=[1, 8])
    x = "x"
    for _ in range(25):
        x = graph.node("Softmax", x)
    staffa.output(graph.save(), {"x": np.ones((1, 8), np.float32)}, "--runtime", "gpu")
    stretches = Path("calls.txt").read_text().split("clFlush")
    assert [stretch.count("clEnqueueNDRangeKernel") for stretch in stretches] == [10, 10, 5]


@pytest.mark.parametrize(("fault", "wave"), [("", 64), ("adreno", 128)])
def test_teams_fill_the_devices_wave(calls, fault, wave):
    groups = [line for line in calls(fault) if line.startswith("group:")]
    assert groups[-1] == f"group:{wave}x1"


@pytest.mark.parametrize(
    ("profile", "hints"), [("burst", []), ("low_balanced", [0x40C4]), ("power_saver", [0x40C5])]
)
def test_a_profile_that_saves_power_goes_to_a_driver_that_has_adrenos_extension(
    staffa, calls, profile, hints
):
    for fault in ("adreno", ""):
        staffa.environment["MOCK_OPENCL_FAULT"] = fault
        Path("calls.txt").write_text("")
        staffa("info", single("Neg", [4]), "--runtime", "gpu", "--profile", profile)
        given = [line for line in Path("calls.txt").read_text().split() if "=" in line]
        assert given == [f"{0x40C2}={hint}" for hint in hints if fault]


@pytest.mark.parametrize("fault", ["adreno", "adreno that imports nothing", "memory of its own"])
def test_a_shared_buffer_is_imported_by_adrenos_extension_or_else_copied(staffa, calls, build, fault):
    copies = {} if fault == "adreno" else {"STAFFA_TEST_GPU_COPIES": "1"}
    result = subprocess.run(
        [build / "bin" / "api_tests", "--gtest_filter=GpuBuffers.*"],
        env=os.environ | staffa.environment | copies | {"MOCK_OPENCL_FAULT": fault},
        capture_output=True,
        text=True,
    )
    assert "[  PASSED  ] 3 tests" in result.stdout, result.stdout + result.stderr
    assert result.returncode == 0
    assert ("import" in Path("calls.txt").read_text().split()) == (fault == "adreno")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("build", ["could not compile a kernel: CL_BUILD_PROGRAM_FAILURE", "the compiler's own words"]),
        ("memory", ["could not allocate", "CL_MEM_OBJECT_ALLOCATION_FAILURE", "the heap is full"]),
        ("launch", ["could not start a kernel: CL_OUT_OF_RESOURCES", "the device was reset"]),
        ("dropped commands", ["could not finish the run: CL_OUT_OF_RESOURCES", "the device was reset"]),
    ],
)
def test_a_failure_is_an_error_with_the_drivers_words(staffa, calls, fault, words):
    staffa.environment["MOCK_OPENCL_FAULT"] = fault
    message = staffa.error("run", "model.onnx", "x.npz", "--runtime", "gpu", "-o", "out")
    assert [word for word in words if word not in message] == []
    assert not Path("out/x.npz").exists()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"STAFFA_OPENCL_LIBRARY": "libmissing.so"}, "no OpenCL library could be opened"),
        ({"STAFFA_OPENCL_LIBRARY": "libm.so.6"}, "lacks OpenCL 1.2's"),
        ({"OCL_ICD_VENDORS": "."}, "OpenCL lists no device"),
        ({"STAFFA_GPU_DEVICE": "Voodoo"}, "STAFFA_GPU_DEVICE's 'Voodoo' in its name; the devices are"),
    ],
)
def test_without_a_device_gpu_is_an_error_or_left_out(staffa, classifier, setting, words):
    staffa.environment = setting
    assert words in staffa.error("run", "model.onnx", "x.npy", "--runtime", "gpu")
    assert words in staffa("run", "model.onnx", "x.npy", "--runtime", "gpu,cpu").stderr
    assert staffa.json("run", "model.onnx", "x.npy", "--runtime", "gpu,cpu")["runtime"] == "cpu"


def test_pocl_is_called_no_gpu_and_refuses_half_arithmetic(staffa, classifier):
    staffa.environment["OCL_ICD_VENDORS"] = "pocl.icd"
    assert "is no GPU" in staffa("run", "model.onnx", "x.npy", "--runtime", "gpu").stderr
    message = staffa.error("run", "model.onnx", "x.npy", "--runtime", "GPU_FLOAT16")
    assert "gpu-fp16" in message
    assert "has no half arithmetic (cl_khr_fp16)" in message


@pytest.mark.parametrize(("priority", "hints"), [("low", [0x40CC]), ("normal", []), ("high", [0x40CA])])
def test_the_priority_goes_to_a_driver_that_has_adrenos_extension(staffa, calls, priority, hints):
    for fault in ("priorities", ""):
        staffa.environment["MOCK_OPENCL_FAULT"] = fault
        Path("calls.txt").write_text("")
        said = staffa("info", "model.onnx", "--runtime", "gpu", "--priority", priority).stderr
        given = [line for line in Path("calls.txt").read_text().split() if "=" in line]
        assert given == [f"{0x40C9}={hint}" for hint in hints if fault]
        assert ("the priority has no effect" in said) == (not fault and priority != "normal")


def test_no_kernel_declares_a_type_name_that_opencl_reserves(build):
    kernels = list((build.parent / "src" / "backends" / "opencl" / "kernels").glob("*.cl"))
    assert kernels
    for path in kernels:
        assert not re.findall(r"\b(?:half|float|u?char|u?int)1\b", path.read_text()), path.name
