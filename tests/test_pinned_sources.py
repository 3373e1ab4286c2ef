"""How the build finds a pinned library, with a small one that stands for them all."""

import hashlib
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
# They use no build of Staffa.
pytestmark = pytest.mark.lint
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user NONE)
include(cmake/sources.cmake)
pinned_tree(tree tiny)
file(COPY ${tree}/tiny.h DESTINATION ${PROJECT_BINARY_DIR})
"""


def write_tarball(path, text):
    Path("tiny-1").mkdir(exist_ok=True)
    Path("tiny-1/tiny.h").write_text(text)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        archive.add("tiny-1")
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def places(tmp_path, monkeypatch):
    """A project that pins one library. Its tarballs upstream and in Debian's archive differ."""
    monkeypatch.chdir(tmp_path)
    for name in ("STAFFA_DOWNLOADS", "STAFFA_SOURCES"):
        monkeypatch.delenv(name, raising=False)
    upstream, debian = tmp_path / "site/v1.tar.gz", tmp_path / "mirror/pool/main/t/tiny_1.orig.tar.gz"
    shutil.copytree(ROOT / "cmake", "cmake")
    Path("cmake/pins.cmake").write_text(
        f"pin(tiny 1 UPSTREAM {upstream.as_uri()} {write_tarball(upstream, 'upstream')}\n"
        f"    DEBIAN t/{debian.name} {write_tarball(debian, 'debian')})\n"
    )
    Path("CMakeLists.txt").write_text(PROJECT)
    return upstream, debian


def cmake(*arguments):
    mirror = f"-DSTAFFA_DEBIAN_MIRROR={Path('mirror').absolute().as_uri()}"
    return subprocess.run(["cmake", mirror, *arguments], capture_output=True, text=True, check=False)


def configure(*flags):
    """The text of the header that it got, or else its error."""
    shutil.rmtree("build", ignore_errors=True)
    result = cmake("-S", ".", "-B", "build", "-G", "Ninja", *flags)
    return Path("build/tiny.h").read_text() if result.returncode == 0 else " ".join(result.stderr.split())


def test_upstream_comes_first_and_a_tarball_with_another_digest_is_never_used(places):
    upstream, debian = places
    assert configure() == "upstream"
    write_tarball(upstream, "altered")
    assert configure() == "debian"
    debian.unlink()
    message = configure()
    assert "The source of tiny 1 could not be downloaded" in message
    assert "v1.tar.gz: its SHA-256 is" in message
    assert "STAFFA_SOURCES" in message


def test_a_folder_of_tarballs_is_filled_from_debian_and_then_needs_no_network(places):
    folder = Path("my sources").absolute()
    folder.mkdir()
    assert "has the digest of tiny 1" in configure(f"-DSTAFFA_SOURCES={folder}")
    assert cmake(f"-DSTAFFA_SOURCES={folder}", "-P", "cmake/fill_sources.cmake").returncode == 0
    for place in places:
        place.unlink()
    assert configure(f"-DSTAFFA_SOURCES={folder}") == "debian"
