"""The AArch64 build, under qemu-aarch64, against this machine's."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data
from support import elf, models
from support.command import Staffa
from support.gtest import names_in_shard

pytestmark = pytest.mark.aarch64
UNIT_SHARDS = 6


@pytest.fixture(scope="module")
def on_arm(build):
    """The command that runs one of the AArch64 programs, on a core with plain NEON."""
    qemu = ["qemu-aarch64", "-L", os.environ["STAFFA_AARCH64_SYSROOT"]]
    return lambda name, cpu="cortex-a53": [
        *qemu,
        "-cpu",
        cpu,
        build.with_name("build-aarch64") / "bin" / name,
    ]


def digests(command, names, report):
    flags = ["--gtest_brief=1", f"--gtest_filter={':'.join(names)}", f"--gtest_output=json:{report}"]
    subprocess.run([*command, *flags], check=True)
    suites = json.loads(report.read_text())["testsuites"]
    return {
        f"{suite['name']}.{test['name']}": test["digest"]
        for suite in suites
        for test in suite["testsuite"]
        if "digest" in test
    }


@pytest.mark.parametrize("shard", range(UNIT_SHARDS))
def test_seeded_layers_pass_and_give_the_same_codes(on_arm, build, tmp_path, shard):
    # The skel is the same file on both, so one of its levels is enough. There is no OpenCL there.
    wanted = [*on_arm("unit_tests"), "--gtest_filter=-*DspV66*:*DspWithOne*:*LittleVtcm*:Gpu*:MemoryModel.*"]
    names = names_in_shard(wanted, shard, UNIT_SHARDS, tmp_path / "tests.json")
    there = digests(on_arm("unit_tests"), names, tmp_path / "there.json")
    with_digests = [name for name in names if ".FixedPointIs" in name]
    here = digests([build / "bin" / "unit_tests"], with_digests, tmp_path / "here.json")
    assert len(here) >= 14 / UNIT_SHARDS
    assert there == here


def test_each_core_gets_its_tiers(staffa, classifier, on_arm):
    tiers = ["neon-i8mm", "neon-dot", "neon", "plain"]
    for first, cpu in enumerate(["max", "cortex-a76", "cortex-a53"]):
        there = Staffa(on_arm("staffa", cpu))
        assert there.cpu_tiers("model.stf") == tiers[first:]
        np.testing.assert_equal(there.outputs("model.stf", "x.npy"), staffa.outputs("model.stf", "x.npy"))


def test_all_three_tiers_give_the_codes_of_the_plain_kernels(on_arm):
    command = [*on_arm("unit_tests", "max"), "--gtest_brief=1", "--gtest_filter=*CpuGivesTheSameCodes*"]
    assert subprocess.run(command, check=False).returncode == 0


def test_the_api_passes(on_arm):
    # QEMU's own memory grows as it translates, and QEMU 7.2 aborts when a forked child starts a thread.
    # This build's library has an `operator new` of its own, so its allocations cannot be counted.
    command = [
        *on_arm("api_tests"),
        "--gtest_brief=1",
        "--gtest_filter=-TenThousandRuns*:Fork*:Gpu*:SteadyRun.*",
    ]
    assert subprocess.run(command, check=False).returncode == 0


@pytest.mark.parametrize("seed", range(6))
def test_a_network_gives_the_same_bytes(staffa, on_arm, seed):
    feeds = models.random_network(seed)
    model = staffa.quantize("model.onnx", feeds)
    there = Staffa(on_arm("staffa")).same_bytes_everywhere(model, feeds)
    np.testing.assert_equal(there, staffa.outputs(model, feeds))


@pytest.mark.parametrize("name", ["cat.png", "cat.jpg"])
def test_resnet18_gives_the_same_bytes_for_a_photo(staffa, on_arm, name):
    models.seeded_resnet18()
    Image.fromarray(data.chelsea()).save(name)
    flags = ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375", "--fit", "crop"]
    staffa("quantize", "resnet18.onnx", "--calibration", name, "-o", "model.stf", *flags)
    there = Staffa(on_arm("staffa")).outputs("model.stf", name, "--outputs", "image,logits")
    np.testing.assert_equal(there, staffa.outputs("model.stf", name, "--outputs", "image,logits"))


def test_the_bundle_runs_wherever_it_is_unpacked(staffa, classifier, build):
    """Beside the bundle, QEMU finds only glibc 2.28."""
    Path("a board").mkdir()
    subprocess.run(["tar", "-xf", build / "staffa-aarch64-linux.tar.gz", "-C", "a board"], check=True)
    home = Path("a board", "staffa-aarch64-linux").resolve()
    for name in (
        "libstaffa_ort.so",
        "libggml-staffa.so",
        "libsnpe_ffi.so",
        "libSNPE.so",
        "libstaffa_mnn.so",
        *(f"staffa/libstaffa_skel_v{level}.so" for level in (66, 68, 69, 73, 75, 79, 81)),
    ):
        assert (home / "lib" / name).is_file()
    elf.expect_portable(home)
    elf.expect_notices(home)
    script = '. "$0/env.sh" && exec qemu-aarch64 -L "$STAFFA_AARCH64_SYSROOT" "$(command -v staffa)" "$@"'
    there = Staffa(["bash", "-c", script, home])
    there.environment = {"STAFFA_EMULATOR_ARCH": "79", "ADSP_LIBRARY_PATH": "/vendor"}
    findings = there.json("doctor", "--runtime", "cpu,dsp")
    assert findings["system"]["machine"] == "aarch64"
    assert findings["system"]["ADSP_LIBRARY_PATH"] == f"{home}/lib/staffa;/vendor"
    assert findings["dsp"]["skel"] == f"{home}/lib/staffa/libstaffa_skel_v79.so"

    Image.fromarray(data.chelsea()).save("cat.jpg")
    flags = ["--calibration", "cat.jpg", "--mean", 128, "--std", 64, "--fit", "crop"]
    there("quantize", "model.onnx", *flags, "-o", "small.stf")
    models.seeded_resnet18()
    staffa("quantize", "resnet18.onnx", *flags, "-o", "large.stf")
    for model in ("small.stf", "large.stf"):
        there("run", model, "cat.jpg", "--runtime", "dsp", "-o", "there")
        staffa("run", model, "cat.jpg", "-o", "here")
        assert Path("there/cat.npz").read_bytes() == Path("here/cat.npz").read_bytes()
