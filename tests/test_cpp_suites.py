"""The GoogleTest suites, in shards for pytest's workers. GTEST_FILTER chooses among their tests."""

import subprocess

import pytest
from support.gtest import names_in_shard

SHARDS = {"api": 4, "unit": 12}


@pytest.mark.parametrize(
    ("suite", "shard"), [(suite, shard) for suite, count in SHARDS.items() for shard in range(count)]
)
def test_shard(build, tmp_path, suite, shard):
    program = build / "bin" / f"{suite}_tests"
    names = names_in_shard([program], shard, SHARDS[suite], tmp_path / "tests.json")
    result = subprocess.run(
        [program, "--gtest_brief=1", f"--gtest_filter={':'.join(names) or '-*'}"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode == 0 and "[  SKIPPED ]" in result.stdout:
        pytest.skip(result.stdout)
    if result.returncode != 0 or f"[  PASSED  ] {len(names)} test" not in result.stdout:
        pytest.fail(
            f"{len(names)} tests ended with status {result.returncode}\n{result.stdout}", pytrace=False
        )
