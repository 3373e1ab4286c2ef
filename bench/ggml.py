"""llama.cpp on the emulated DSP: ggml's own operator tests, and SmolLM2-135M-Instruct beside llama.cpp's CPU.

Usage: python -m bench.ggml STAFFA [--json]
The top-level figures in the JSON are the worst of the three formats.
"""

import json
import sys
from pathlib import Path
from typing import Any

from bench.command import print_table
from bench.llama import Llama

TOKENS = 4
KINDS = ("Q4_0", "Q8_0", "Q4_K_M")


def measure(llama: Llama, kind: str) -> dict[str, Any]:
    print(f"Measuring {kind}", file=sys.stderr)
    model = llama.smollm(kind)
    prompt = llama.count(model, prompt=64)
    tokens = llama.count(model, tokens=TOKENS, STAFFA_EMULATOR_MEMORY="1")
    on_cpu, _ = Llama(None).perplexity(model)
    on_dsp, outcome = llama.perplexity(model)
    if not (prompt and tokens and outcome.counters):
        sys.exit(f"llama.cpp did not use the backend:\n{outcome.log}")
    return {
        "answer": llama.answer(model).output.partition("[end of text]")[0].strip(),
        "cpu_perplexity": on_cpu,
        "perplexity": on_dsp,
        "perplexity_ratio": on_dsp / on_cpu,
        "dsp_mac_share": tokens["weight_macs"] / (TOKENS * llama.weight_count(model)),
        "prompt_macs_per_cycle": prompt["weight_macs"] / prompt["issue_cycles"],
        "prompt_macs_per_packet": prompt["weight_macs"] / prompt["packets"],
        "calls_per_prompt": prompt["calls"],
        "token_macs_per_packet": tokens["weight_macs"] / tokens["packets"],
        "calls_per_token": tokens["calls"] / TOKENS,
        "token_ddr_ratio": tokens["ddr_bytes"] / llama.bytes_for_tokens(model, TOKENS),
        "graphs_compiled": tokens["graphs_compiled"],
        "dsp_weights_over_file": tokens["weight_bytes"] / model.stat().st_size,
    }


def main(backend: Path, as_json: bool) -> None:
    llama = Llama(backend)
    cases, _ = llama.test_all_but_long_cases()
    models = {kind: measure(llama, kind) for kind in KINDS}
    figures: dict[str, Any] = {
        "emulated": True,
        "ops_passed": len(cases["OK"]),
        "ops_failed": len(cases["FAIL"]),
        "ops_skipped": llama.count_long_cases(),
    }
    figures["perplexity_ratio"] = max(
        (row["perplexity_ratio"] for row in models.values()), key=lambda x: abs(x - 1)
    )
    for key in ("dsp_mac_share", "prompt_macs_per_cycle", "prompt_macs_per_packet", "token_macs_per_packet"):
        figures[key] = min(row[key] for row in models.values())
    for key in ("calls_per_token", "token_ddr_ratio"):
        figures[key] = max(row[key] for row in models.values())
    if as_json:
        print(json.dumps(figures | {"models": models}, indent=2))
        return
    print_table(
        f"llama.cpp, emulated: {figures['ops_passed']} cases pass, {figures['ops_failed']} fail, "
        f"and {figures['ops_skipped']} are too long to run",
        [
            {"": key}
            | {kind: f"{row[key]:.5g}" if key != "answer" else row[key] for kind, row in models.items()}
            for key in models["Q4_0"]
        ],
    )


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--json"]):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve().parent.parent / "lib" / "libggml-staffa.so", "--json" in sys.argv)
