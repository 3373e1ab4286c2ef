"""Divides the tests of a GoogleTest program into shards."""

import json
import subprocess


def names_in_shard(command, shard, count, listing):
    """Tests of one parameter share their plain kernels' results, so they stay together.

    GoogleTest's own sharding would part them, and each shard would compute those results again.
    """
    flags = ["--gtest_list_tests", f"--gtest_output=json:{listing}"]
    subprocess.run([*command, *flags], stdout=subprocess.DEVNULL, check=True)
    by_parameter = {}
    for suite in json.loads(listing.read_text(errors="replace"))["testsuites"]:
        for test in suite["testsuite"]:
            name = f"{suite['name']}.{test['name']}"
            if "DISABLED_" not in name:
                by_parameter.setdefault(test["name"].rpartition("/")[2], []).append(name)
    assert by_parameter, "the filter matches no test"
    return [name for names in list(by_parameter.values())[shard::count] for name in names]
