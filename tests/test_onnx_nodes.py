"""ONNX's own tests of single operators."""

import pytest
from support import node_tests


@pytest.mark.parametrize(
    "stored", [pytest.param(False, marks=pytest.mark.large), True], ids=["reference", "stored, on cpu"]
)
def test_none_is_wrong_and_those_that_the_manual_counts_pass(staffa, stored):
    verdicts = node_tests.run_all(staffa.command, stored)
    assert {name: verdict for name, verdict in verdicts.items() if verdict.startswith("FAILED")} == {}
    assert node_tests.PAGE.read_text().split(node_tests.TABLE_START)[1] == node_tests.table(verdicts)
