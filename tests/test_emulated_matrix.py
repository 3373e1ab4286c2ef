"""The emulator's matrix unit against published results. Its other tests need no data, and are unit tests."""

import subprocess


def test_the_model_gives_qualcomms_results(build, outside_data):
    chosen = ["--gtest_also_run_disabled_tests", "--gtest_filter=EmulatedMatrixUnit.DISABLED_*"]
    result = subprocess.run([build / "bin" / "unit_tests", *chosen], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-5000:]
    assert result.stdout.count("[       OK ]") == 2
