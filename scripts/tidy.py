"""Runs clang-tidy on all host and Hexagon code, except files whose inputs have passed before.

Usage: tidy.py [--windows] CACHE_FOLDER BUILD_FOLDER...
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"
CLANG = "clang-22"
# These checks look only at the file that is compiled, so they miss the files that a unity file includes.
MAIN_FILE_CHECKS = "--checks=-*,misc-unused-using-decls,misc-unused-alias-decls"
# What they look for. Parsing a file alone takes seconds, so one that has neither is spared.
USING_OR_ALIAS = re.compile(r"\busing\s+(?!namespace\b)[^=;]*;|\bnamespace\s+\w+\s*=")
WINDOWS_SOURCES = ("src/base/windows/*.cc", "src/base/program/windows.cc", "tests/windows/*.cc")


@dataclass
class Unit:
    source: str
    flags: list[str]
    tidy_options: tuple[str, ...] = ()


def parsing_flags(arguments: list[str], source: str) -> list[str]:
    """A compiler's command, without the compiler, its input and its outputs."""
    flags: list[str] = []
    rest = iter(arguments[1:])
    for argument in rest:
        if argument in ("-o", "-MF", "-MT"):
            next(rest)
        elif argument not in ("-c", "-MD", "-Werror", source):
            flags.append(argument)
    return [*flags, "-Wno-unknown-warning-option"]


def compile_commands(build: Path) -> Iterator[tuple[str, list[str]]]:
    """Each source and its command: CMake's own, then those that cmake/hexagon.cmake records."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        yield entry["file"], shlex.split(entry["command"])
    for path in sorted(build.rglob("*.o.command")):
        arguments = path.read_text().splitlines()
        yield arguments[-1], arguments


def files_to_check_alone(unit: Unit) -> Iterator[Unit]:
    """Those that a unity file includes, and in which the main-file checks could find something."""
    for source in re.findall(r'^#include "(/.*\.cc)"$', Path(unit.source).read_text(), re.MULTILINE):
        if USING_OR_ALIAS.search(Path(source).read_text()):
            yield Unit(source, unit.flags, (MAIN_FILE_CHECKS,))


def windows_units(build: Path) -> list[Unit]:
    """The files that only Windows compiles, with the headers and macros that zig gives its clang."""
    target = "x86_64-windows-gnu"
    sources = sorted(path for pattern in WINDOWS_SOURCES for path in ROOT.glob(pattern))
    zig = [sys.executable, "-m", "ziglang", "c++", "-target", target, "-E", "-x", "c++", os.devnull]
    log = subprocess.run(
        zig, env=os.environ | {"ZIG_VERBOSE_CC": "1"}, capture_output=True, text=True, check=True
    )
    system = re.findall(r" (-D\S+|-isystem .*?)(?= -)", log.stderr)
    flags = [f"--target={target}", "-std=c++20", "-nostdinc", "-Wall", "-Wextra", f"-I{ROOT / 'src'}"]
    flags += [flag.replace("-isystem ", "-isystem") for flag in system]
    # One of them is a host of ONNX Runtime.
    headers = re.findall("STAFFA_ORT_HEADERS:INTERNAL=(.*)", (build / "CMakeCache.txt").read_text())
    flags += [f"-isystem{folder}" for folder in headers]
    return [Unit(str(source), flags) for source in sources]


def find_units(builds: list[Path]) -> list[Unit]:
    """A file that is built several times, as for each Hexagon level, is checked as it is built first.

    A folder that is compiled as one file is checked as one, and some of its files again by themselves.
    """
    units: dict[str, Unit] = {}
    for build in builds:
        for source, arguments in compile_commands(build):
            if Path(source).exists() and "site-packages" not in source:
                name = source.removeprefix(f"{build.resolve()}/")
                units.setdefault(name, Unit(source, parsing_flags(arguments, source)))
    return [*units.values(), *(alone for unit in units.values() for alone in files_to_check_alone(unit))]


@functools.cache
def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


@functools.cache
def tidy_version() -> str:
    return subprocess.check_output([TIDY, "--version"], text=True).split("Host CPU")[0]


def fingerprint(unit: Unit) -> str:
    """Covers the linter, its settings, the flags and every file read, but not the checkout's place."""
    rule = subprocess.check_output([CLANG, "-M", "-w", *unit.flags, unit.source], text=True)
    read = [Path(name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    settings = [folder / ".clang-tidy" for folder in Path(unit.source).parents]
    digests = [file_digest(path) for path in read + [path for path in settings if path.exists()]]
    text = "\n".join([tidy_version(), *unit.tidy_options, unit.source, *unit.flags, *digests])
    return hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


def passes(unit: Unit, cache: Path) -> bool:
    mark = cache / fingerprint(unit)
    if mark.exists():
        return True
    command = [TIDY, "--quiet", *unit.tidy_options, unit.source, "--", *unit.flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    mark.touch()
    return True


def main(cache: Path, builds: list[Path], with_windows: bool) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    units = find_units(builds) + (windows_units(builds[0]) if with_windows else [])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: passes(unit, cache), units))
    print(f"clang-tidy: {sum(results)} of {len(results)} units pass")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    folders = [Path(name) for name in sys.argv[1:] if name != "--windows"]
    if len(folders) < 2:
        sys.exit(__doc__)
    sys.exit(main(folders[0], folders[1:], "--windows" in sys.argv))
