"""Checks of the CPU's kernels against the plain ones, on every tier of this machine."""

import numpy as np

from support.models import decibels, normal


def conv(graph, rng, x, outputs, inputs, side=1, **attributes):
    weights = normal(rng, outputs, inputs, side, side, deviation=inputs**-0.5 / side)
    return graph.node("Conv", x, weights, normal(rng, outputs, deviation=0.2), **attributes)


def methods(staffa, model, feeds):
    np.savez("feeds.npz", **feeds)
    return [
        node["method"]
        for node in staffa.json("bench", model, "feeds.npz", "--runs", 1, "--threads", 1)["nodes"]
    ]


def on_every_tier(staffa, model, feeds):
    """Pairs of what came and what `reference` gives."""
    due = staffa.outputs(model, feeds, "--runtime", "reference")
    for index, tier in enumerate(staffa.cpu_tiers(model)[:-1]):
        staffa.environment["STAFFA_CPU_TIER"] = tier
        got = staffa.outputs(model, feeds, "--threads", (3, 1, 2)[index % 3])
        yield from ((got[name], due[name]) for name in due)
    del staffa.environment["STAFFA_CPU_TIER"]


def expect(staffa, model, feeds, method, count=1, bits=("auto",)):
    assert methods(staffa, model, feeds).count(method) == count
    for got, due in on_every_tier(staffa, model, feeds):
        assert decibels(got, due) > 110
    for width in bits:
        for got, due in on_every_tier(staffa, staffa.quantize(model, feeds, bits=width), feeds):
            np.testing.assert_array_equal(got, due)
