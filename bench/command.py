"""The staffa command, as the benchmarks call it."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Staffa:
    def __init__(self, path: str) -> None:
        self.path = Path(path).resolve()

    def __call__(self, *arguments: str | int | Path, **environment: str) -> Any:
        command = [str(item) for item in (self.path, *arguments, "--json")]
        result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(result.stderr)
        return json.loads(result.stdout)


def print_table(title: str, rows: list[dict[str, str]]) -> None:
    if not rows:
        return
    columns = list(dict.fromkeys(key for row in rows for key in row))
    print(f"\n{title}\n")
    for row in [dict(zip(columns, columns, strict=True)), dict.fromkeys(columns, "---"), *rows]:
        print("| " + " | ".join(row.get(column, "") for column in columns) + " |")


def is_wanted(network: str) -> bool:
    """Says that it is being measured, unless STAFFA_BENCH_ONLY leaves it out."""
    wanted = os.environ.get("STAFFA_BENCH_ONLY")
    if wanted and network not in wanted.split(","):
        return False
    print(f"Measuring {network}", file=sys.stderr)
    return True


def run_benchmark(main: Callable[[Staffa], None], usage: str) -> None:
    """In an empty folder of its own."""
    if len(sys.argv) != 2:
        sys.exit(usage)
    staffa = Staffa(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(staffa)
