"""ONNX's own tests of single operators."""

import pytest
from support import node_tests, sweeps


def failures(verdicts):
    return {name: verdict for name, verdict in verdicts.items() if verdict.startswith("FAILED")}


@pytest.mark.package
@pytest.mark.parametrize("stored", [False, True], ids=["reference", "stored, on cpu"])
def test_none_is_wrong_and_those_that_the_manual_counts_pass(tmp_path, stored):
    import staffa

    file = tmp_path / "model.stf" if stored else None
    cases = node_tests.cases().items()
    verdicts = {name: node_tests.judge_in_process(staffa, name, graph, file) for name, graph in cases}
    assert failures(verdicts) == {}
    assert node_tests.PAGE.read_text().split(node_tests.TABLE_START)[1] == node_tests.table(verdicts)


def test_a_sample_through_the_command(staffa):
    """It is small enough for the sanitizers, which cannot load the package."""
    verdicts = node_tests.run_stored(staffa.command, step=7 * sweeps.STRIDE)
    assert failures(verdicts) == {}
    assert "passed" in verdicts.values()
