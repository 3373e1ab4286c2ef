"""The emulator's matrix unit against published results, and its counts in `bench`."""

import json
import re
import subprocess
from pathlib import Path

import pytest


def test_the_model_gives_qualcomms_results(build, outside_data):
    chosen = ["--gtest_also_run_disabled_tests", "--gtest_filter=EmulatedMatrixUnit.DISABLED_*"]
    result = subprocess.run([build / "bin" / "unit_tests", *chosen], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-5000:]
    assert result.stdout.count("[       OK ]") == 2


def test_bench_reports_the_issue_cycles_of_a_run_without_the_unit(staffa, classifier):
    staffa.environment["STAFFA_EMULATOR_ARCH"] = "66"
    arguments = ["bench", "model.stf", "--runtime", "dsp", "--runs", 1]
    report = staffa.json(*arguments, "--trace", "trace.json")
    dsp = report["dsp"]
    assert (dsp["matrix_multiplies"], dsp["matrix_stores"]) == (0, 0)
    assert dsp["joins"] >= 3
    assert dsp["busiest_thread_packets"] < dsp["issue_cycles"] / 2 < dsp["packets"]
    assert dsp["mac_per_cycle"] == pytest.approx(report["macs"] / dsp["issue_cycles"])
    (conv,) = (node for node in report["nodes"] if node["op"] == "Conv")
    assert 0 < conv["issue_cycles"] < 2 * conv["packets"]
    assert "matrix_multiplies" not in conv
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    (event,) = (event for event in events if event.get("cat") == "Conv")
    assert event["args"]["issue_cycles"] == conv["issue_cycles"]
    assert re.search(r"issue cycles +MAC/cycle\n.*\n +issue cycles +\d+\n", staffa(*arguments).stdout, re.S)
