"""The programs of an unmodified llama.cpp, with or without the backend."""

import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bench import smollm

QUESTION = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
# Attention of 100 queries or more over 1,000 keys, or of 10 over 2,000. Emulated, they take an hour.
LONG_CASES = r",kv=(\d{4,},nb=\d{3}|([2-9]\d{3}|\d{5,}),nb=\d\d)"


@dataclass
class Outcome:
    status: int
    output: str
    log: str
    counters: Counter[str]  # The backend's own. They are empty if it ran nothing.


class Llama:
    """`./dev` builds llama.cpp, and names its build folder in STAFFA_TEST_LLAMA."""

    def __init__(self, backend: Path | None) -> None:
        self.backend = backend
        self.build = Path(os.environ["STAFFA_TEST_LLAMA"])
        settings = (self.build / "CMakeCache.txt").read_text()
        self.source = Path(re.findall(r"^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)", settings, re.MULTILINE)[0])

    def __call__(self, program: str, *arguments: str | int | Path, **variables: str) -> Outcome:
        outcome = self.attempt(program, *arguments, **variables)
        if outcome.status != 0:
            raise RuntimeError(f"{program} ended with status {outcome.status}:\n{outcome.log[-3000:]}")
        return outcome

    def attempt(self, program: str, *arguments: str | int | Path, **variables: str) -> Outcome:
        with tempfile.NamedTemporaryFile("r") as statistics:
            environment = os.environ | variables | {"GGML_STAFFA_STATS": statistics.name}
            environment.pop("GGML_BACKEND_PATH", None)
            if self.backend:
                environment["GGML_BACKEND_PATH"] = str(self.backend)
            command = [str(item) for item in (self.build / "bin" / program, *arguments)]
            result = subprocess.run(
                command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
            )
            counters = sum((Counter(json.loads(line)) for line in statistics), Counter[str]())
        return Outcome(result.returncode, result.stdout, result.stderr, counters)

    def test_operators(self, *flags: str) -> tuple[dict[str, list[str]], Outcome]:
        """The cases that the backend claims, under "OK" and "FAIL"."""
        outcome = self.attempt("test-backend-ops", "-b", "Staffa", *flags)
        text = re.sub(r"\x1b\[[0-9;]*m", "", outcome.output)
        cases = {
            verdict: re.findall(rf"  (\w+\(.*\)): {verdict}$", text, re.MULTILINE)
            for verdict in ("OK", "FAIL")
        }
        total = f" {len(cases['OK'])}/{len(cases['OK']) + len(cases['FAIL'])} tests passed"
        if total not in text:
            raise RuntimeError(
                f"test-backend-ops did not end with{total}:\n{text[-1000:]}\n{outcome.log[-2000:]}"
            )
        return cases, outcome

    def test_all_but_long_cases(self) -> tuple[dict[str, list[str]], Outcome]:
        return self.test_operators("-p", f"^(?!.*{LONG_CASES})")

    def count_long_cases(self) -> int:
        """Of those that the backend claims."""
        listing = self("test-backend-ops", "support", "-b", "Staffa", "-p", LONG_CASES).output
        return listing.count("SUPPORTED") - listing.count("NOT SUPPORTED")

    def smollm(self, kind: str) -> Path:
        """The model in one of llama.cpp's formats. It is made once, and kept with the build."""
        path = self.build / f"SmolLM2-135M-Instruct-{kind}.gguf"
        if not path.exists():
            partial = path.with_suffix(".partial")
            if kind == "F16":
                smollm.write_gguf(self.source, partial)
            else:
                self("llama-quantize", self.smollm("F16"), partial, kind)
            partial.rename(path)
        return path

    def weight_count(self, model: Path) -> int:
        """The weight MACs of one token. The embeddings count, as they are the output's matrix too."""
        tensors = smollm.import_gguf(self.source).GGUFReader(model).tensors
        return sum(int(tensor.n_elements) for tensor in tensors if len(tensor.shape) == 2)

    def bytes_for_tokens(self, model: Path, tokens: int) -> int:
        """What this many first tokens must read: each the file's tensors, and the halves cached up to it."""
        tensors = smollm.import_gguf(self.source).GGUFReader(model).tensors
        cached = ("attn_k.weight", "attn_v.weight")
        cache_row = sum(2 * int(tensor.shape[1]) for tensor in tensors if tensor.name.endswith(cached))
        return tokens * sum(int(tensor.n_bytes) for tensor in tensors) + cache_row * sum(range(1, tokens + 1))

    def answer(self, model: Path, *flags: str, **variables: str) -> Outcome:
        return self(
            "llama-completion",
            "-m",
            model,
            "-p",
            QUESTION,
            "-n",
            16,
            "-c",
            256,
            "--temp",
            0,
            "-no-cnv",
            "--no-display-prompt",
            *flags,
            **variables,
        )

    def perplexity(self, model: Path, chunks: int = 4) -> tuple[float, Outcome]:
        """On chunks of 512 tokens, of prose that comes with the pinned source."""
        outcome = self(
            "llama-perplexity",
            "-m",
            model,
            "-f",
            self.source / "CONTRIBUTING.md",
            "-c",
            512,
            "-b",
            512,
            "--chunks",
            chunks,
            "--no-warmup",
        )
        return float(re.findall(r"Final estimate: PPL = ([0-9.]+)", outcome.log + outcome.output)[0]), outcome

    def count(self, model: Path, prompt: int = 0, tokens: int = 0, **variables: str) -> Counter[str]:
        """The counters after a prompt of this length, or after this many single tokens."""
        return self(
            "llama-bench", "-m", model, "-p", prompt, "-n", tokens, "-r", 1, "--no-warmup", **variables
        ).counters
