"""What the plug-in for ONNX Runtime adds to `staffa bench`'s time.

Usage: python -m bench.ort STAFFA
"""

import statistics
import timeit

import numpy as np
import onnx
import onnx.parser
import onnxruntime

from bench import cpu_models
from bench.command import Staffa, is_wanted, print_table, run_benchmark
from bench.peers import Feeds

PROVIDER = "StaffaExecutionProvider"
MODELS = {
    name: (cpu_models.CLASSIFIERS | cpu_models.OTHERS)[name]
    for name in ("ResNet-50", "MobileNetV2", "MiniLM")
}
TURNS = 25
RUNS_IN_A_TURN = 9


def one_node() -> Feeds:
    """So little work that it shows the fixed cost of a run."""
    text = '<ir_version: 8, opset_import: ["": 17]> tiny (float[4] x) => (float[4] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    return {"x": np.ones(4, np.float32)}


def provider_ms(feeds: Feeds) -> float:
    """From a new session, as the command's is."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    options.add_provider_for_devices(devices, {"threads": "1"})
    session = onnxruntime.InferenceSession("model.onnx", options)
    seconds = timeit.repeat(lambda: session.run(None, feeds), number=1, repeat=1 + RUNS_IN_A_TURN)
    return 1000 * statistics.median(seconds[1:])


def main(staffa: Staffa) -> None:
    onnxruntime.register_execution_provider_library(
        PROVIDER, str(staffa.path.parents[1] / "lib/libstaffa_ort.so")
    )
    rows = []
    for name, save in (MODELS | {"One node": one_node}).items():
        if not is_wanted(name):
            continue
        feeds = save()
        np.savez("x.npz", **feeds)
        command = ("bench", "model.onnx", "x.npz", "--threads", 1, "--runs", RUNS_IN_A_TURN)
        turns = np.array([(staffa(*command)["median_ms"], provider_ms(feeds)) for _ in range(TURNS)])
        # Other work on the host only ever adds time, so the fastest turns are the ones to compare.
        alone, plugged = turns.min(axis=0)
        low, high = np.percentile(100 * (turns[:, 1] / turns[:, 0] - 1), [25, 75])
        rows.append(
            {
                "Network": name,
                "`staffa bench`": f"{alone:.3f}",
                "Provider": f"{plugged:.3f}",
                "Added": f"{plugged / alone - 1:+.1%}",
                "Quartiles over the turns": f"{low:+.0f} to {high:+.0f}%",
            }
        )
    print_table("Milliseconds on one thread, in the fastest turn", rows)


if __name__ == "__main__":
    run_benchmark(main, __doc__)
