"""What a Linux program or library asks of the system that it runs on."""

from elftools.elf.elffile import ELFFile

C_LIBRARY = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"}


def host_files(folder):
    """Each ELF file below the folder that is not for the DSP, and its path."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                if file.read(4) == b"\x7fELF" and (elf := ELFFile(file))["e_machine"] != "EM_QDSP6":
                    yield path, elf


def expect_portable(folder):
    """Its files need only each other and glibc 2.28, wherever the folder lies."""
    own = {path.name for path in folder.rglob("*")}
    checked = 0
    for path, elf in host_files(folder):
        for tag in elf.get_section_by_name(".dynamic").iter_tags():
            if tag["d_tag"] == "DT_NEEDED":
                assert tag.needed in C_LIBRARY | own or tag.needed.startswith("ld-linux"), (path, tag.needed)
            elif tag["d_tag"] in ("DT_RPATH", "DT_RUNPATH"):
                places = tag.rpath if tag["d_tag"] == "DT_RPATH" else tag.runpath
                assert all(place.startswith("$ORIGIN") for place in places.split(":")), (path, places)
        for _, versions in elf.get_section_by_name(".gnu.version_r").iter_versions():
            for version in versions:
                assert tuple(map(int, version.name.removeprefix("GLIBC_").split("."))) <= (2, 28), path
        checked += 1
    assert checked >= 6


def expect_notices(folder):
    """Each library that is built into the library or the commands has its licence."""
    libraries = "cli11 flatbuffers fmt highway json libexif libjpeg-turbo libpng onnxruntime opencl-headers"
    for name in f"{libraries} protozero rapidjson staffa xxhash zlib".split():
        assert any((folder / "share" / "licenses" / name).iterdir()), name
