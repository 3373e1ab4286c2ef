"""The AArch64 build, under qemu-aarch64, against this machine's."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data
from support import models
from support.command import Staffa

pytestmark = pytest.mark.aarch64


@pytest.fixture(scope="module")
def on_arm(build):
    """The command that runs one of the AArch64 programs, on a core with plain NEON."""
    sysroot = Path(os.environ["STAFFA_AARCH64_SYSROOT"])
    libraries = f"LD_LIBRARY_PATH={sysroot}/usr/lib/aarch64-linux-gnu:{sysroot}/lib/aarch64-linux-gnu"
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", libraries]
    return lambda name, cpu="cortex-a53": [
        *qemu,
        "-cpu",
        cpu,
        build.with_name("build-aarch64") / "bin" / name,
    ]


def digests(command, report):
    subprocess.run([*command, "--gtest_brief=1", f"--gtest_output=json:{report}"], check=True)
    suites = json.loads(report.read_text())["testsuites"]
    return {
        test["name"]: test["digest"] for suite in suites for test in suite["testsuite"] if "digest" in test
    }


def test_seeded_layers_pass_and_give_the_same_codes(on_arm, build, tmp_path):
    # The skel is the same file on both, so one of its levels is enough. There is no OpenCL there.
    there = digests(
        [*on_arm("unit_tests"), "--gtest_filter=-*DspV66*:*DspWithOne*:Gpu*"], tmp_path / "there.json"
    )
    here = digests([build / "bin" / "unit_tests", "--gtest_filter=*WithinOneStep*"], tmp_path / "here.json")
    assert len(here) >= 14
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
    assert subprocess.run([*on_arm("api_tests"), "--gtest_brief=1"], check=False).returncode == 0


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
