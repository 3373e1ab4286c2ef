"""The DSP libraries as files: what a device's loader and QEMU each need of them."""

import re
import shutil
import subprocess

import pytest
from elftools.elf.elffile import ELFFile
from support.models import random_network

IMPORTS = {
    *("qurt_thread_create", "qurt_thread_exit", "qurt_thread_join", "qurt_thread_get_id"),
    *("qurt_thread_get_priority", "qurt_sem_init_val", "qurt_sem_down", "qurt_sem_add", "qurt_sem_destroy"),
    *("qurt_hvx_get_units", "qurt_hvx_lock", "qurt_hvx_unlock", "qurt_mem_cache_clean"),
    *("HAP_mmap_get", "HAP_mmap_put", "__wrap_malloc", "__wrap_free", "HAP_power_set"),
}
MATRIX_IMPORTS = {
    f"compute_resource_{name}"
    for name in (
        "attr_set_vtcm_param_v2",
        "attr_get_vtcm_ptr_v2",
        "attr_set_hmx_param",
        "hmx_lock",
        "hmx_unlock",
    )
}
WEAK_IMPORTS = {
    f"compute_resource_{name}"
    for name in ("query_VTCM", "attr_init", "attr_set_vtcm_param", "acquire", "attr_get_vtcm_ptr", "release")
} | {"dlopen", "dlsym", "dlclose", "dlerror", "qurt_thread_set_priority", "qurt_sysenv_get_max_hw_threads"}
MATRIX_WORDS = {
    *(0x920040EC, 0x920040ED, 0x920040F0, 0x920040F1),  # Activations: paired or plain, whole or shifted.
    *(0x9200E0E0, 0x9200E0E8),  # Weights, and deep ones.
    *(0xA6E0C005, 0xA6E0C007, 0xA6E0C00F, 0xA6E0E00A),  # Stores.
    0x9200C0FE,  # Loading a scale table.
    0xA6E0C011,  # Clearing the accumulators.
}
VECTOR_REGISTER = re.compile(r"\svmem|\s[vq]\d+(:\d+)?(\.\w+)? [-+|&^]?= ")
DT_HEXAGON_VER = 0x70000001
FLOAT_VECTOR = re.compile(r"\bv\d+(:\d+)?\.(sf|hf|bf|qf16|qf32)\b")


@pytest.fixture(
    params=[66, 68, 73, *(pytest.param(level, marks=pytest.mark.all_dsp) for level in (69, 75, 79, 81))]
)
def level(request):
    return request.param


@pytest.fixture
def path(build, level):
    return build / "lib" / "staffa" / f"libstaffa_skel_v{level}.so"


@pytest.fixture
def elf(path):
    with path.open("rb") as file:
        yield ELFFile(file)


def llvm_tool(name):
    return next(filter(None, (shutil.which(f"{name}-{version}") for version in (22, 21, 20, 19))))


def disassembly(path):
    # As v73 with every extension, so that no opcode is shown as unknown.
    features = "--mattr=+hvxv73,+hvx-length128b,+hvx-qfloat,+hvx-ieee-fp"
    return subprocess.check_output(
        [llvm_tool("llvm-objdump"), "-d", "--mcpu=hexagonv73", features, path], text=True
    )


def test_layout(elf, level):
    assert (elf.elfclass, elf["e_type"], elf["e_machine"]) == (32, "ET_DYN", "EM_QDSP6")
    assert f"{elf['e_flags']:x}" == str(level)
    assert {segment["p_type"] for segment in elf.iter_segments()} <= {"PT_PHDR", "PT_LOAD", "PT_DYNAMIC"}
    loads = [
        (s["p_flags"], s["p_align"], s["p_offset"] % 4096, s["p_vaddr"] % 4096)
        for s in elf.iter_segments("PT_LOAD")
    ]
    assert loads == [(5, 4096, 0, 0), (6, 4096, 0, 0)]


@pytest.mark.parametrize("seed", range(3))
def test_runs_on_its_own_chip(staffa, level, seed):
    staffa.environment["STAFFA_EMULATOR_ARCH"] = str(level)
    feeds = random_network(seed)
    model = staffa.quantize("model.onnx", feeds)
    staffa.same_bytes_everywhere(model, feeds)
    note = staffa("run", model, "calibration.npz", "--runtime", "dsp").stderr
    assert f"runs libstaffa_skel_v{level}.so" in note


def test_dynamic_section(elf):
    tags = {tag["d_tag"]: tag["d_val"] for tag in elf.get_section_by_name(".dynamic").iter_tags()}
    assert tags[DT_HEXAGON_VER] == 3
    assert "DT_HASH" in tags
    assert not tags.keys() & {
        "DT_NEEDED",
        "DT_TEXTREL",
        "DT_INIT",
        "DT_INIT_ARRAY",
        "DT_GNU_HASH",
        "DT_RUNPATH",
    }
    global_data, jump_slot, relative = 33, 34, 35
    kinds = {
        entry["r_info_type"] for table in elf.iter_sections("SHT_RELA") for entry in table.iter_relocations()
    }
    assert jump_slot in kinds
    assert kinds <= {global_data, jump_slot, relative}


def test_imports_and_export(elf, level):
    symbols = [symbol for symbol in elf.get_section_by_name(".dynsym").iter_symbols() if symbol.name]
    # The compiler may leave some of the matrix unit's in a skel that never calls them.
    weak = WEAK_IMPORTS | (
        MATRIX_IMPORTS if level >= 68 else MATRIX_IMPORTS & {symbol.name for symbol in symbols}
    )
    assert {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"} == IMPORTS | weak
    assert {symbol.name for symbol in symbols if symbol["st_info"]["bind"] == "STB_WEAK"} == weak
    assert [symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"] == [
        "staffa_skel_handle_invoke"
    ]


def test_holds_integer_hvx_and_no_float_hvx(path):
    text = disassembly(path)
    assert "vrmpy" in text
    assert not FLOAT_VECTOR.search(text)


def unknown_words(text):
    """Without the numbers of their registers. Zeros fill the gaps between functions."""
    return {int(word, 16) & ~0x1F1F00 for word in re.findall(r"(\w{8}) <unknown>", text)} - {0}


def test_its_other_words_are_the_tested_ones_of_the_matrix_unit(path, level):
    assert unknown_words(disassembly(path)) == (MATRIX_WORDS if level >= 68 else set())


def test_the_matrix_units_code_has_no_hvx(build, level):
    """The thread that drives the unit holds no HVX unit."""
    text = "".join(map(disassembly, (build / "dsp" / f"v{level}").glob("matrix.*.o")))
    assert unknown_words(text) == (MATRIX_WORDS if level >= 68 else set())
    assert VECTOR_REGISTER.search(disassembly(build / "lib" / "staffa" / f"libstaffa_skel_v{level}.so"))
    assert not VECTOR_REGISTER.search(text)


@pytest.mark.parametrize(
    "instruction", ["v0.sf = v1.w", "v0.qf32 = vadd(v1.sf, v2.sf)", "v0.hf = vmpy(v1.hf, v2.hf)"]
)
def test_a_float_opcode_would_be_noticed(tmp_path, instruction):
    target = ["--target=hexagon", "-mcpu=hexagonv73", "-mhvx", "-mhvx-ieee-fp"]
    command = [llvm_tool("clang"), *target, "-x", "assembler", "-c", "-", "-o", tmp_path / "float.o"]
    subprocess.run(command, input=instruction, text=True, check=True)
    assert FLOAT_VECTOR.search(disassembly(tmp_path / "float.o"))
