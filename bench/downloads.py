"""What the benchmarks keep between runs, in STAFFA_DOWNLOADS."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

DOWNLOADS = Path(os.environ.get("STAFFA_DOWNLOADS", Path.home() / ".cache/staffa/downloads")).resolve()


def kept(name: str, make: Callable[[Path], object]) -> Path:
    """The file or folder that `make` writes. It appears only when it is whole."""
    path = DOWNLOADS / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            make(Path(folder, path.name))
            if not path.exists():
                Path(folder, path.name).rename(path)
    return path


def debian_files(package: str) -> Path:
    """The package's usr/share. Nothing is installed."""

    def unpack(destination: Path) -> None:
        remedy = f"Run `apt-get update`, or unpack Debian 12's {package} into {DOWNLOADS}/debian/{package}."
        if not shutil.which("apt-get"):
            sys.exit(f"This machine has no apt-get to download {package} with. {remedy}")
        command = ["apt-get", "download", package]
        result = subprocess.run(command, cwd=destination.parent, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(f"{result.stderr}Could not download {package}. {remedy}")
        (archive,) = destination.parent.glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", archive, destination], check=True)

    return kept(f"debian/{package}", unpack) / "usr/share"
