"""Finding and opening the DSP: on a stand-in for a device, under the emulator, and when parts are missing."""

import os
import shutil
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support.models import normal, single

ON_DSP = ("run", "model.stf", "x.npy", "--runtime", "dsp")


@pytest.fixture
def device(staffa, classifier, build):
    """Puts a libcdsprpc.so on the library path."""
    staffa.environment["LD_LIBRARY_PATH"] = str(build / "tests" / "device")
    staffa.environment["MOCK_FASTRPC_TARGET"] = str(build / "lib" / "staffa" / "libfastrpc_emulator.so")


@pytest.fixture
def installed(staffa, classifier, build):
    """Runs a copy of the library, and gives the folder of its skels."""
    shutil.copytree(build / "lib", "lib", symlinks=True)
    staffa.environment["LD_LIBRARY_PATH"] = str(Path("lib").resolve())
    return Path("lib", "staffa").resolve()


def test_a_device_is_set_up_once_and_called_once_for_each_inference(staffa, device):
    shutil.copy("x.npy", "y.npy")
    result = staffa("run", "model.stf", "x.npy", "y.npy", "--runtime", "dsp", "-o", "out")
    hello, peek, trial, load, run, unload = (f"fastrpc invoke {method}" for method in (2, 11, 12, 3, 4, 5))
    assert result.stderr.splitlines() == [
        "fastrpc remote_handle_control 2 3 6 0",  # The architecture of domain 3.
        "fastrpc remote_session_control 2 3 1",  # An unsigned process.
        "fastrpc remote_session_control 1 3 -1 65536",  # The stack.
        "fastrpc open file:///libstaffa_skel_v73.so?staffa_skel_handle_invoke&_modver=1.0&_dom=cdsp",
        *(hello, peek, trial, load, run, run, unload),
        "fastrpc close",
    ]
    np.testing.assert_array_equal(np.load("out/y.npz")["scores"], staffa.output("model.stf", "x.npy"))


def test_a_device_reports_no_packets(staffa, device):
    report = staffa.json("bench", "model.stf", "--runtime", "dsp", "--runs", 1)
    assert (report["emulated"], report["dsp"]) == (
        False,
        dict.fromkeys(["packets", "matrix_multiplies", "matrix_stores", "joins", "issue_cycles"])
        | {"calls": 1, "copied_bytes": 3 * 8 * 6 + 4},
    )


@pytest.mark.parametrize(
    ("priority", "change"), [("low", 32), ("normal", 0), ("normal_high", -32), ("HIGH", -64)]
)
def test_a_run_carries_the_sessions_priority(staffa, device, priority, change):
    staffa.environment["MOCK_FASTRPC_SHOW_PRIORITY"] = "1"
    assert f"fastrpc priority {change}\n" in staffa(*ON_DSP, "--priority", priority).stderr


def test_a_device_whose_dsp_does_not_open_says_why_and_does_not_emulate(staffa, device):
    staffa.environment["MOCK_FASTRPC_REFUSE"] = "1"
    assert "the connection was refused; check that this user may open" in staffa.error(*ON_DSP)
    assert "/dev/fastrpc-cdsp is missing" in staffa.error(*ON_DSP)
    result = staffa("bench", "model.stf", "--runtime", "dsp,cpu", "--json")
    assert "note: dsp is not available" in result.stderr
    assert '"runtime": "cpu"' in result.stdout


def expect_right(staffa):
    """Gives what the command said."""
    said = staffa(*ON_DSP, "-o", "out").stderr
    np.testing.assert_array_equal(np.load("out/x.npz")["scores"], staffa.output("model.stf", "x.npy"))
    return said


@pytest.mark.parametrize("incoherent", "01")
@pytest.mark.parametrize(
    "system",
    [
        "",
        "no-mmap",
        "level-0",
        "no-level",
        "double-offset",
        "no-registration",
        "no-mmap,level-0,double-offset,no-registration",
    ],
)
def test_each_older_system_gives_the_same_bytes(staffa, classifier, system, incoherent):
    staffa.environment |= {"STAFFA_EMULATOR_SYSTEM": system, "STAFFA_EMULATOR_INCOHERENT": incoherent}
    said = expect_right(staffa)
    assert ("does not tell its version, so it runs libstaffa_skel_v66.so" in said) == ("level" in system)


def test_the_level_can_be_stated(staffa, classifier):
    staffa.environment |= {"STAFFA_EMULATOR_SYSTEM": "level-0", "STAFFA_DSP_ARCH": "73"}
    assert "runs libstaffa_skel_v73.so" in expect_right(staffa)
    staffa.environment["STAFFA_DSP_ARCH"] = "new"
    assert "such as 73, not 'new'" in staffa.error(*ON_DSP, status=2)


def test_a_library_without_fastrpc_mmap_maps_by_address(staffa, device, build):
    staffa.environment["LD_LIBRARY_PATH"] = str(build / "tests" / "old_device")
    said = expect_right(staffa)
    # The program, the weights and the arena.
    assert said.count("fastrpc remote_mmap64\n") == said.count("fastrpc remote_munmap64 0\n") == 3


@pytest.mark.ffi
def test_weights_are_written_between_two_syncs_of_the_dma_buf(staffa, device, build):
    staffa.environment["LD_PRELOAD"] = str(build / "tests" / "device" / "libcdsprpc.so")
    assert "fastrpc sync 3\nfastrpc sync 7\nfastrpc invoke 3\n" in expect_right(staffa)


def test_a_variable_chooses_between_the_device_and_the_emulator(staffa, device):
    staffa.environment["STAFFA_DSP"] = "emulator"
    assert "fastrpc open" not in expect_right(staffa)
    Path("libcdsprpc.so").write_text("damaged")
    staffa.environment |= {"STAFFA_DSP": "device", "LD_LIBRARY_PATH": str(Path.cwd())}
    assert "libcdsprpc.so: file too short" in staffa.error(*ON_DSP)


def test_a_depthwise_layers_bands_fit_a_small_vtcm(staffa, device):
    rng = np.random.default_rng(0)
    feeds = {"x": normal(rng, 1, 64, 56, 56)}
    model = staffa.quantize(
        single("Conv", [1, 64, 56, 56], normal(rng, 64, 1, 3, 3), group=64), feeds, bits=8
    )
    staffa.environment["MOCK_FASTRPC_SHOW_PROGRAM"] = "1"
    needs = []
    for size in ("8192", "256"):
        staffa.environment["STAFFA_EMULATOR_VTCM_KIB"] = size
        said = staffa("run", model, "calibration.npz", "--runtime", "dsp-hvx").stderr
        needs.append(int(said.partition("fastrpc vtcm ")[2].split()[0]))
    assert needs[0] > 256 << 10 >= needs[1]
    staffa.same_bytes_everywhere(model, feeds, "dsp-hvx")


@pytest.mark.parametrize(("chip", "skel"), [(66, 66), (68, 68), (69, 68), (73, 73), (79, 73)])
def test_the_skel_suits_the_chip(staffa, classifier, chip, skel):
    staffa.environment["STAFFA_EMULATOR_ARCH"] = str(chip)
    assert f"runs libstaffa_skel_v{skel}.so under QEMU" in staffa(*ON_DSP).stderr


def test_a_chip_that_is_too_old_is_named(staffa, classifier):
    staffa.environment["STAFFA_EMULATOR_ARCH"] = "65"
    assert "Hexagon v65, and Staffa needs v66 or later" in staffa.error(*ON_DSP)


def test_without_qemu_the_package_is_named(staffa, classifier):
    staffa.environment["PATH"] = str(Path.cwd())
    assert "install the qemu-user package" in staffa.error(*ON_DSP)


def test_a_missing_skel_names_the_file_the_folders_and_the_remedy(staffa, installed):
    Path("elsewhere").mkdir()
    for skel in installed.glob("libstaffa_skel_*"):
        shutil.move(skel, "elsewhere")
    staffa.environment["ADSP_LIBRARY_PATH"] = "nowhere:elsewhere"
    message = staffa.error(*ON_DSP)
    for part in (
        "libstaffa_skel_v73.so",
        "libstaffa_skel_v68.so",
        "libstaffa_skel_v66.so",
        f"'nowhere:elsewhere;{installed};{installed.parent}'",
        "with ';' between",
    ):
        assert part in message
    staffa.environment["ADSP_LIBRARY_PATH"] = "nowhere;elsewhere"
    staffa(*ON_DSP)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (b"qurt_hvx_unlock\0", b"qurt_hvx_unlook\0", "undefined symbol qurt_hvx_unlook"),
        (struct.pack("<II", 0x70000001, 3), struct.pack("<II", 0x70000001, 2), "DT_HEXAGON_VER"),
        (b"staffa_skel_handle_invoke\0", b"others_skel_handle_invoke\0", "lacks its entry point"),
        (b"\x7fELF\1", b"\x7fELF\2", "no Hexagon shared library"),
    ],
    ids=["import", "version tag", "entry point", "class"],
)
def test_the_emulator_refuses_what_a_device_would(staffa, installed, old, new, complaint):
    for skel in installed.glob("libstaffa_skel_*"):
        skel.write_bytes(skel.read_bytes().replace(old, new))
    assert complaint in staffa.error(*ON_DSP)


def test_a_skel_from_another_release_is_named(staffa, device):
    staffa.environment["MOCK_FASTRPC_OTHER_RELEASE"] = "1"
    message = staffa.error(*ON_DSP)
    assert "libstaffa_skel_v73.so is from another release of Staffa" in message
    assert "Replace it" in message


@pytest.fixture
def running(staffa, classifier):
    """A host that keeps the DSP busy, and its QEMU's process number."""
    command = [*staffa.command, "bench", "model.stf", "--runtime", "dsp", "--runs", "10000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as host:
        assert "under QEMU" in host.stderr.readline()
        qemu = int(subprocess.check_output(["pgrep", "--parent", str(host.pid), "qemu-hexagon"]))
        time.sleep(0.2)
        yield host, qemu
        host.kill()


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rsplit(")")[-1].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_the_emulator_ends_when_its_host_is_killed(running):
    host, qemu = running
    assert not has_ended(qemu)
    host.kill()
    deadline = time.monotonic() + 60
    while not has_ended(qemu) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert has_ended(qemu)


def test_the_host_reports_a_dsp_that_dies(running):
    host, qemu = running
    os.kill(qemu, 9)
    assert host.wait(60) == 1
    assert "the DSP's process has crashed" in host.stderr.read()


@pytest.mark.without_dsp
def test_a_build_without_a_hexagon_compiler_runs_and_says_what_dsp_lacks(staffa, classifier, build):
    assert not list(build.rglob("libstaffa_skel_*"))
    assert staffa.json("run", "model.stf", "x.npy", "--runtime", "dsp,cpu")["runtime"] == "cpu"
    assert "built with no Hexagon compiler: install clang-22 and lld-22" in staffa.error(*ON_DSP)


def test_a_time_out_ends_a_hang(staffa, classifier):
    staffa.environment["STAFFA_EMULATOR_FAULT"] = "invoke.4=hang"
    assert "the time-out of 250 ms has passed" in staffa.error(*ON_DSP, "--timeout", 250, "-o", "out")
    assert not Path("out").exists()


def test_bench_gives_the_99th_percentile(staffa, classifier):
    """A stall lasts a second. The first run is not measured."""
    staffa.environment["STAFFA_EMULATOR_FAULT"] = "invoke.4@7=stall,invoke.4@40=stall"
    report = staffa.json("bench", "model.stf", "--runtime", "dsp", "--runs", 100)
    assert report["p99_ms"] >= 1000
    assert report["p99_ms"] > report["median_ms"]
