"""ONNX's own tests of single operators."""

import pytest
from support import node_tests


def failures(verdicts):
    return {name: verdict for name, verdict in verdicts.items() if verdict.startswith("FAILED")}


@pytest.mark.large
@pytest.mark.parametrize("stored", [False, True], ids=["reference", "stored, on cpu"])
def test_none_is_wrong_and_those_that_the_manual_counts_pass(staffa, stored):
    verdicts = node_tests.run_all(staffa.command, stored)
    assert failures(verdicts) == {}
    assert node_tests.PAGE.read_text().split(node_tests.TABLE_START)[1] == node_tests.table(verdicts)


def test_a_sample_that_is_small_enough_for_the_sanitizers(staffa):
    verdicts = node_tests.run_all(staffa.command, stored=True, step=7)
    assert failures(verdicts) == {}
    assert "passed" in verdicts.values()
