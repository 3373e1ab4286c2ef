"""`staffa doctor`, on this machine and on DSPs that fail."""

import json
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def examine(staffa, *flags, status=0):
    return json.loads(staffa("doctor", "--json", *flags, status=status).stdout)


def problem_of(staffa):
    findings = examine(staffa, "--runtime", "dsp", status=1)
    assert not findings["ok"]
    return findings["runtimes"][0]["problem"]


@pytest.mark.opencl
def test_every_runtime_is_checked(staffa):
    findings = examine(staffa)
    assert findings["ok"]
    statuses = {runtime["name"]: runtime["status"] for runtime in findings["runtimes"]}
    # PoCL has no half arithmetic.
    assert statuses == dict.fromkeys(["cpu", "cpu-fp32", "gpu", "gpu-fp32", "dsp", "dsp-hvx"], "ok") | {
        "gpu-fp16": "unavailable"
    }
    assert "cl_khr_fp16" in examine(staffa, "--runtime", "gpu-fp16", status=1)["runtimes"][0]["problem"]


def test_the_dsp_is_described(staffa, build):
    staffa.environment |= {
        "STAFFA_EMULATOR_ARCH": "68",
        "STAFFA_EMULATOR_HVX_UNITS": "2",
        "STAFFA_EMULATOR_VTCM_KIB": "256",
        "ADSP_LIBRARY_PATH": "/nowhere",
    }
    findings = examine(staffa, "--runtime", "dsp")
    dsp = findings["dsp"]
    assert [dsp[key] for key in ("emulated", "architecture", "hvx_units", "vtcm_bytes")] == [
        True,
        68,
        2,
        256 << 10,
    ]
    assert Path(dsp["skel"]).samefile(build / "lib" / "staffa" / "libstaffa_skel_v68.so")
    assert dsp["paths_tried"][:2] == ["/nowhere/cdsp/libstaffa_skel_v68.so", "/nowhere/libstaffa_skel_v68.so"]
    assert dsp["paths_tried"][-1] == dsp["skel"]
    assert findings["system"]["ADSP_LIBRARY_PATH"] == "/nowhere"
    text = staffa("doctor", "--runtime", "cpu,dsp").stdout
    for part in (dsp["skel"], "cpu: ok", "dsp: ok", "under QEMU"):
        assert part in text


@pytest.mark.parametrize(
    ("codes", "cause", "remedy"),
    [
        ("0x80000406", "cannot be loaded", "put it on ADSP_LIBRARY_PATH"),
        ("0x80000442", "lacks its entry point", "replace it"),
        ("0x8000040d", "has crashed", "user-defined operators"),
        ("0x80000402", "out of memory", "release other sessions"),
        ("0x8000040e 0xe", "bad argument", "has a compute DSP"),
        ("0x80000448", "not mapped", "descriptors"),
        ("0x80000414 0x14 0x6c", "not supported", "update the DSP's firmware"),
        ("0x68", "has restarted", "run again"),
        ("0x27", "no such service", "firmware is running"),
        ("0x2e", "interrupted", "run again"),
        ("0x4e", "permission denied", "/dev/fastrpc-cdsp"),
        ("0x72", "refused", "this user may open /dev/fastrpc-cdsp"),
        ("0x1", "the driver failed", "memory"),
        ("0x45", "a file is missing", "fastrpc_shell_unsigned_3"),
        ("0x200", "cannot create a process", "fastrpc_shell_unsigned_3"),
        ("0xffffffff", "refused a request", "firmware is running"),
        ("0x5", "already running", "open Staffa before"),
        ("0x99", "unknown error", "report it"),
    ],
)
def test_each_fastrpc_error_has_a_cause_and_a_remedy(staffa, codes, cause, remedy):
    for code in codes.split():
        staffa.environment["STAFFA_EMULATOR_FAULT"] = f"open={code}"
        problem = problem_of(staffa)
        for part in (cause, remedy, f"FastRPC {code}"):
            assert part in problem


def test_a_dsp_that_opens_and_then_crashes_has_failed(staffa):
    staffa.environment["STAFFA_EMULATOR_FAULT"] = "invoke.4=crash"
    (runtime,) = examine(staffa, "--runtime", "dsp", status=1)["runtimes"]
    assert runtime["status"] == "failed"
    assert "has crashed" in runtime["problem"]


def test_a_path_with_colons_is_pointed_out(staffa, build):
    shutil.copytree(build / "lib", "lib", symlinks=True)
    Path("skels").mkdir()
    for skel in Path("lib", "staffa").glob("libstaffa_skel_*"):
        shutil.move(skel, "skels")
    staffa.environment |= {
        "LD_LIBRARY_PATH": str(Path("lib").resolve()),
        "ADSP_LIBRARY_PATH": "/vendor:skels",
    }
    findings = examine(staffa, "--runtime", "dsp", status=1)
    assert (findings["dsp"]["architecture"], findings["dsp"]["skel"]) == (73, None)
    assert "/vendor:skels/libstaffa_skel_v73.so" in findings["dsp"]["paths_tried"]
    assert "Write ';' instead" in findings["runtimes"][0]["problem"]
    staffa.environment["ADSP_LIBRARY_PATH"] = "/vendor;skels"
    assert examine(staffa, "--runtime", "dsp")["dsp"]["skel"] == "skels/libstaffa_skel_v73.so"


def test_a_skel_from_another_release_is_named_by_its_path(staffa, build):
    staffa.environment |= {
        "LD_LIBRARY_PATH": str(build / "tests" / "device"),
        "MOCK_FASTRPC_TARGET": str(build / "lib" / "staffa" / "libfastrpc_emulator.so"),
        "MOCK_FASTRPC_OTHER_RELEASE": "1",
    }
    assert f"Replace it; it was found at '{build}/lib/staffa/libstaffa_skel_v73.so'" in problem_of(staffa)


def test_wrong_names_are_refused(staffa):
    assert "not 'npu'" in staffa.error("doctor", "--runtime", "dsp,npu", status=2)
    staffa.environment["STAFFA_EMULATOR_FAULT"] = "open=hang"
    assert "STAFFA_EMULATOR_FAULT takes FUNCTION" in problem_of(staffa)


def thoroughly(staffa, runtimes, status=0):
    result = staffa("doctor", "--thorough", "--runtime", runtimes, status=status)
    return json.loads(result.stdout)["runtimes"], result.stderr


def methods_in(page, heading):
    table = (ROOT / "docs" / page).read_text().partition(heading)[2].partition("\n## ")[0]
    return {
        name
        for row in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
        for name in re.findall("`(.*?)`", row)
    }


def expect_checked(runtime):
    assert runtime["status"] == "ok"
    assert runtime["hardware"]
    assert {(check["shape"], check["status"]) for check in runtime["kernels"]} == {
        ("aligned", "ok"),
        ("awkward", "ok"),
    }
    assert [timing["median_ms"] > 0 for timing in runtime["timings"]] == [True] * 5
    assert runtime["timings"][0]["layer"] == "empty call"
    return {method for check in runtime["kernels"] for method in check.get("methods", [])}


@pytest.mark.large
def test_a_thorough_check_runs_every_command_of_the_dsp(staffa, build):
    staffa.environment |= {
        "LD_LIBRARY_PATH": str(build / "tests" / "device"),
        "MOCK_FASTRPC_TARGET": str(build / "lib" / "staffa" / "libfastrpc_emulator.so"),
        "MOCK_FASTRPC_SHOW_PROGRAM": "1",
    }
    (dsp, hvx), said = thoroughly(staffa, "dsp,dsp-hvx")
    on_hvx = {"hvx", "hvx-planes"}
    assert (expect_checked(dsp), expect_checked(hvx)) == ({"hmx", "hvx-tiles"} | on_hvx, on_hvx)
    assert all(check["calls"] >= 1 for check in dsp["kernels"] + hvx["kernels"])
    headers = (
        ROOT / "dsp" / "protocol" / f"{kind}commands.h"
        for kind in (
            "",
            "wide_",
            "choice_",
            "attention_",
            "recurrent_",
            "float_",
            "cache_",
            "planar_",
            "tile_",
        )
    )
    opcodes = re.findall(r"^  X\((\w+),", "".join(map(Path.read_text, headers)), re.MULTILINE)
    ran = {opcodes[int(number) - 1] for number in re.findall(r"fastrpc opcode (\d+)", said)}
    # These two serve only user-defined operators, which need a package.
    assert set(opcodes) - ran == {"UserCall", "Floats"}


@pytest.mark.large
def test_a_thorough_check_runs_every_method_of_the_cpu(staffa):
    ran = set().union(*map(expect_checked, thoroughly(staffa, "cpu,cpu-fp32")[0]))
    assert methods_in("cpu.md", "## Methods") - ran == set()


@pytest.mark.large
@pytest.mark.opencl
def test_a_thorough_check_runs_every_method_of_the_gpu(staffa):
    staffa.environment["STAFFA_GPU_KERNELS"] = "buffers"
    (gpu,), _ = thoroughly(staffa, "gpu")
    assert methods_in("gpu.md", "## Kernels") - expect_checked(gpu) == set()


@pytest.mark.large
@pytest.mark.opencl
@pytest.mark.download
def test_every_kind_of_kernel_is_right_on_a_second_driver(staffa, with_halves):
    runtimes, _ = thoroughly(staffa, "gpu,gpu-fp16,gpu-fp32")
    assert {runtime["name"] for runtime in runtimes} == {"gpu", "gpu-fp16", "gpu-fp32"}
    for runtime in runtimes:
        expect_checked(runtime)


@pytest.mark.large
def test_a_thorough_check_tells_of_wrong_results_and_goes_on_after_a_crash(staffa, build):
    staffa.environment |= {
        "LD_LIBRARY_PATH": str(build / "tests" / "device"),
        "MOCK_FASTRPC_TARGET": str(build / "lib" / "staffa" / "libfastrpc_emulator.so"),
        "MOCK_FASTRPC_SPOIL_RUN": "3",
        "STAFFA_EMULATOR_FAULT": "invoke.4@5=crash",
    }
    (dsp,), _ = thoroughly(staffa, "dsp", status=1)
    assert (dsp["status"], dsp["problem"]) == ("failed", "2 checks failed; send this report")
    wrong, crashed = (check for check in dsp["kernels"] if check["status"] != "ok")
    assert (wrong["status"], wrong["wrong_elements"], wrong["first_wrong"]["index"]) == ("wrong", 1, 0)
    assert "has crashed" in crashed["problem"]
