"""The sanitizers and the emulated AArch64 are slow, so they run one of every few cases of a sweep."""

import math
import os
import random

STRIDE = int(os.environ.get("STAFFA_TEST_STRIDE", "1"))


def cases_to_leave_out(items):
    """Each test keeps a case. A seeded draw picks them, since every third might always have one parameter."""
    by_test = {}
    for item in items:
        if item.get_closest_marker("sweep"):
            by_test.setdefault(item.nodeid.partition("[")[0], []).append(item)
    return [
        item
        for name, cases in by_test.items()
        for item in random.Random(name).sample(cases, len(cases) - math.ceil(len(cases) / STRIDE))
    ]
