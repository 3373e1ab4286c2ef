"""Instructions for each multiply-accumulate in the inner loops of the three NEON tiers, from their code.

Usage: python -m bench.neon AARCH64_BUILD_FOLDER
"""

import re
import subprocess
import sys
from pathlib import Path

MACS = {"fmla": 4, "smlal": 4, "smlal2": 4, "sdot": 16, "usmmla": 32}
# A title, the source, and what its function's name holds.
KERNELS = [
    ("float32 product", "products", "FloatStep>, 6, 4>"),
    ("8-bit product, neon", "products", "WordStep>, 6, 4>"),
    ("8-bit product, neon-dot", "products", "DotStep>, 6, 4>"),
    ("8-bit product, neon-i8mm", "products", "MatrixProducts, 6, 4>"),
    ("float32 depthwise", "pixel_runs", "FloatSums, 4l>"),
    ("8-bit depthwise", "pixel_runs", "CodeSums, 8l>"),
]


def main_loop(function: str) -> list[str]:
    """The mnemonics of the loop without inner branches that multiplies most."""
    code = re.findall(r"^ *([0-9a-f]+):\t(\S+)\t?(.*)$", function, re.MULTILINE)
    places = {address: index for index, (address, _, _) in enumerate(code)}
    loops = []
    last_branch = -1
    for index, (_, mnemonic, operands) in enumerate(code):
        if (
            target := re.search(r"([0-9a-f]+) <", operands)
            if re.match(r"b$|b\.|[ct]bn?z", mnemonic)
            else None
        ):
            start = places.get(target[1], index + 1)
            if last_branch < start <= index:
                loops.append([line[1] for line in code[start : index + 1]])
            last_branch = index
    return max(loops, key=count_macs)


def count_macs(mnemonics: list[str]) -> int:
    return sum(MACS.get(mnemonic, 0) for mnemonic in mnemonics)


def main(build: Path) -> None:
    print(f"\n{'NEON inner loop':26} instructions  MACs  instructions per MAC")
    for title, source, name in KERNELS:
        (path,) = build.rglob(f"simd/{source}.cc.o")
        text = subprocess.check_output(
            ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", path], text=True
        )
        loop = main_loop(next(part for part in text.split("\n\n") if name in part.partition("\n")[0]))
        print(f"{title:26} {len(loop):12} {count_macs(loop):5} {len(loop) / count_macs(loop):21.4f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
