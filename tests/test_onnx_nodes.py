"""ONNX's own tests of single operators."""

import pytest
from support import node_tests


def failures(verdicts):
    return {name: verdict for name, verdict in verdicts.items() if verdict.startswith("FAILED")}


def expect_none_wrong_and_the_manuals_counts(verdicts):
    assert failures(verdicts) == {}
    assert node_tests.PAGE.read_text().split(node_tests.TABLE_START)[1] == node_tests.table(verdicts)


@pytest.mark.package
def test_all_on_reference():
    import staffa

    cases = node_tests.cases().items()
    expect_none_wrong_and_the_manuals_counts(
        {name: node_tests.judge_on_reference(staffa, name, graph) for name, graph in cases}
    )


@pytest.mark.large
def test_all_stored_and_on_cpu(staffa):
    expect_none_wrong_and_the_manuals_counts(node_tests.run_stored(staffa.command))


def test_a_sample_that_is_small_enough_for_the_sanitizers(staffa):
    verdicts = node_tests.run_stored(staffa.command, step=7)
    assert failures(verdicts) == {}
    assert "passed" in verdicts.values()
