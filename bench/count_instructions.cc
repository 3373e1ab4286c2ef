// A plug-in for QEMU that prints how many instructions a program with one thread ran.
#include <cstdio>

#include "memory/qemu.h"

namespace {

using namespace fastrpc_emulator::qemu;

uintptr_t instructions = 0;

void on_execution(unsigned /*cpu*/, void* count) { instructions += reinterpret_cast<uintptr_t>(count); }

void on_translation(uint64_t /*plugin*/, Block* block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_execution, kNoRegisters,
                                       reinterpret_cast<void*>(qemu_plugin_tb_n_insns(block)));
}

void on_ending(uint64_t /*plugin*/, void* /*own*/) { std::fprintf(stderr, "%ju\n", uintmax_t{instructions}); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void qemu_plugin_register_atexit_cb(uint64_t plugin, void (*call)(uint64_t, void*), void* own);

int qemu_plugin_version = kInterfaceVersion;

int qemu_plugin_install(uint64_t plugin, const void* /*system*/, int /*count*/, char** /*arguments*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_atexit_cb(plugin, on_ending, nullptr);
  return 0;
}
}
#pragma GCC visibility pop
