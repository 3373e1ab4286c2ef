"""What the plug-in for ONNX Runtime adds to `staffa bench`'s time.

Usage: python -m bench.ort STAFFA
"""

import os
import statistics
import timeit

import numpy as np
import onnx
import onnx.parser

from bench import cpu_models
from bench.command import Staffa, is_wanted, print_table, run_benchmark
from bench.peers import Feeds
from bench.provider import Provider

MODELS = {
    name: (cpu_models.CLASSIFIERS | cpu_models.OTHERS)[name]
    for name in ("ResNet-50", "MobileNetV2", "MiniLM")
}
TURNS = 60
RUNS_IN_A_TURN = 9


def one_node() -> Feeds:
    """So little work that it shows the fixed cost of a run."""
    text = '<ir_version: 8, opset_import: ["": 17]> tiny (float[4] x) => (float[4] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    return {"x": np.ones(4, np.float32)}


def provider_ms(provider: Provider, feeds: Feeds) -> float:
    """From a new session, as the command's is."""
    session = provider.session("model.onnx", threads="1")
    seconds = timeit.repeat(lambda: session.run(None, feeds), number=1, repeat=1 + RUNS_IN_A_TURN)
    return 1000 * statistics.median(seconds[1:])


def main(staffa: Staffa) -> None:
    provider = Provider(staffa.path.parents[1])
    # The command inherits this, so that both sides run on one core.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    rows = []
    for name, save in (MODELS | {"One node": one_node}).items():
        if not is_wanted(name):
            continue
        feeds = save()
        np.savez("x.npz", **feeds)
        command = ("bench", "model.onnx", "x.npz", "--threads", 1, "--runs", RUNS_IN_A_TURN)
        turns = np.array(
            [(staffa(*command)["median_ms"], provider_ms(provider, feeds)) for _ in range(TURNS)]
        )
        # The host's speed drifts, so each turn is compared within itself.
        added = turns[:, 1] / turns[:, 0] - 1
        resampled = np.random.default_rng(0).choice(added, (10_000, TURNS))
        low, high = np.percentile(np.median(resampled, axis=1), [2.5, 97.5])
        alone, plugged = np.median(turns, axis=0)
        rows.append(
            {
                "Network": name,
                "`staffa bench`": f"{alone:.3f}",
                "Provider": f"{plugged:.3f}",
                "Added": f"{np.median(added):+.1%}" if name in MODELS else "",
                "95% interval": f"{low:+.1%} to {high:+.1%}" if name in MODELS else "",
            }
        )
    print_table("Milliseconds on one thread: medians over the turns", rows)


if __name__ == "__main__":
    run_benchmark(main, __doc__)
