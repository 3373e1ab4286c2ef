"""`bench --memory`, and what the DSP's runtime does about memory and joins."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.matrix_unit import Network
from support.models import normal, single

V66 = {"STAFFA_EMULATOR_ARCH": "66", "STAFFA_EMULATOR_VTCM_KIB": "256"}
CAUSES = ["unaligned", "l1", "vtcm", "l2", "joins", "ddr"]


def modelled(staffa, model, runtime, *flags):
    return staffa.json("bench", model, "--runtime", runtime, "--memory", *flags)


def expect_sum(figures):
    assert list(figures["stalls"]) == CAUSES
    assert figures["modelled_cycles"] == figures["issue_cycles"] + sum(figures["stalls"].values())
    assert figures["modelled_cycles"] >= figures["ddr_bytes"] // 14 - figures.get("joins", 10)


def test_each_layer_has_its_figures_in_the_json_the_trace_and_the_table(staffa, classifier):
    report = modelled(staffa, "model.stf", "dsp-hvx", "--trace", "trace.json")
    expect_sum(report["dsp"])
    trace = json.loads(Path("trace.json").read_text())["traceEvents"]
    events = {(event["name"], event.get("cat")): event["args"] for event in trace}
    working = [node for node in report["nodes"] if "packets" in node]
    assert len(working) >= 3
    for node in working:
        expect_sum(node)
        assert all(
            events[node["name"], node["op"]][key] == node[key]
            for key in ("stalls", "ddr_bytes", "modelled_cycles")
        )
    table = staffa("bench", "model.stf", "--runtime", "dsp-hvx", "--memory").stdout
    assert all(
        heading in table.splitlines()[0]
        for heading in ("issue cycles", "L1 stalls", "DDR bytes", "modelled cycles")
    )
    assert " ms" not in table
    assert "modelled_cycles" not in staffa.json("bench", "model.stf", "--runtime", "dsp-hvx")["dsp"]


def test_it_needs_a_node_on_the_dsp(staffa, classifier):
    assert "--memory models the DSP, and no node ran there" in staffa.error("bench", "model.stf", "--memory")


def test_a_qemu_without_plug_ins_is_named(staffa, classifier):
    qemu = Path("bin/qemu-hexagon")
    qemu.parent.mkdir()
    qemu.write_text(
        f'#!/bin/sh\ncase "$*" in *-plugin*) exit 1 ;; esac\nexec {shutil.which("qemu-hexagon")} "$@"\n'
    )
    qemu.chmod(0o755)
    staffa.environment["PATH"] = f"{qemu.parent.resolve()}{os.pathsep}{os.environ['PATH']}"
    assert staffa.json("bench", "model.stf", "--runtime", "dsp")["dsp"]["packets"] > 0
    message = staffa.error("bench", "model.stf", "--runtime", "dsp", "--memory")
    assert "this qemu-hexagon does not load the memory model" in message
    assert "qemu-user 7.2" in message


def block(staffa, channels, side):
    net = Network(1, channels, side, side)
    x = net.node("Relu", net.conv("x", 6 * channels, channels))
    x = net.node("Relu", net.conv(x, 6 * channels, 1, 3, group=6 * channels))
    net.conv(x, channels, 6 * channels)
    return staffa.quantize(net.save(), net.feeds, bits=8), net.feeds


@pytest.mark.parametrize("runtime", ["dsp", "dsp-hvx"])
def test_the_workers_sleep_at_one_join_of_a_call(staffa, runtime):
    staffa.environment["STAFFA_DSP_TILES"] = "always"
    dsp = modelled(staffa, block(staffa, 8, 12)[0], runtime)["dsp"]
    assert (dsp["matrix_multiplies"] > 0) == (runtime == "dsp")
    assert dsp["joins"] > 3
    assert dsp["stalls"]["joins"] == 7000 + 100 * (dsp["joins"] - 1)


@pytest.mark.parametrize(
    "chip",
    [
        # The threads really spin there, give up, and then sleep.
        {"STAFFA_EMULATOR_SYSTEM": "busy-hvx"},
        {"STAFFA_EMULATOR_SYSTEM": "no-thread-count"},
        # The thread that drives the matrix unit takes a worker's hardware thread.
        {"STAFFA_EMULATOR_HVX_UNITS": "6"},
    ],
    ids=lambda chip: next(iter(chip.values())),
)
@pytest.mark.parametrize("runtime", ["dsp", "dsp-hvx"])
def test_a_run_ends_rightly_where_threads_or_units_are_short(staffa, runtime, chip):
    staffa.environment |= chip | {"STAFFA_DSP_TILES": "always"}
    staffa.same_bytes_everywhere(*block(staffa, 8, 12), runtime)


@pytest.mark.packets
@pytest.mark.parametrize("chip", [{}, V66], ids=["in VTCM", "in bands"])
def test_the_inner_tensors_of_a_light_block_stay_out_of_ddr(staffa, chip):
    staffa.environment |= chip
    model, feeds = block(staffa, 16, 112)
    staffa.same_bytes_everywhere(model, feeds, "dsp-hvx")
    one_inner_tensor = 96 * 112 * 112
    assert modelled(staffa, model, "dsp-hvx")["dsp"]["ddr_bytes"] < 1.5 * one_inner_tensor


# Input, weights, attributes, runtime and modelled cycles. Those of `dsp-hvx` are on a v66.
LAYERS = {
    "3x3": ([1, 128, 28, 28], [128, 128, 3, 3], {"pads": [1] * 4}, "dsp-hvx", 257_588),
    "pointwise": ([1, 512, 14, 14], [256, 512, 1, 1], {}, "dsp-hvx", 75_591),
    "first layer": ([1, 3, 224, 224], [16, 3, 3, 3], {"pads": [1] * 4, "strides": [2, 2]}, "dsp-hvx", 98_175),
    "depthwise": ([1, 576, 14, 14], [576, 1, 3, 3], {"pads": [1] * 4, "group": 576}, "dsp-hvx", 36_602),
    "3x3 on the unit": ([1, 256, 14, 14], [256, 256, 3, 3], {"pads": [1] * 4}, "dsp", 85_589),
}


@pytest.mark.packets
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_loses_less_than_five_percent_of_its_modelled_cycles(staffa, name):
    shape, weights, attributes, runtime, cycles = LAYERS[name]
    staffa.environment |= V66 if runtime == "dsp-hvx" else {}
    rng = np.random.default_rng(0)
    model = staffa.quantize(
        single("Conv", shape, normal(rng, *weights), **attributes), {"x": normal(rng, *shape)}, bits=8
    )
    dsp = modelled(staffa, model, runtime)["dsp"]
    assert (dsp["matrix_multiplies"] > 0) == (runtime == "dsp")
    assert dsp["modelled_cycles"] < 1.05 * cycles
    assert dsp["modelled_cycles"] > 0.9 * cycles, "it has become faster: lower its count in the table"
