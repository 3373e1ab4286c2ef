// The part of QEMU's interface for plug-ins, version 1, that the memory model uses. QEMU's program has the
// functions. What it calls an instruction is a whole packet on Hexagon.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fastrpc_emulator::qemu {

struct Block;
struct Instruction;

constexpr int kInterfaceVersion = 1;
constexpr int kNoRegisters = 0;
constexpr int kLoadsAndStores = 3;

using Word = uint64_t;
using OnTranslation = void(uint64_t plugin, Block* block);
using OnExecution = void(unsigned cpu, void* own);
using OnAccess = void(unsigned cpu, uint32_t access, uint64_t address, void* own);
using OnSystemCall = void(uint64_t plugin, unsigned cpu, int64_t number, Word, Word, Word, Word, Word, Word,
                          Word, Word);

extern "C" {
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, OnTranslation* call);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, OnSystemCall* call);
void qemu_plugin_register_vcpu_tb_exec_cb(Block* block, OnExecution* call, int registers, void* own);
void qemu_plugin_register_vcpu_mem_cb(Instruction* packet, OnAccess* call, int registers, int accesses,
                                      void* own);

size_t qemu_plugin_tb_n_insns(const Block* block);
uint64_t qemu_plugin_tb_vaddr(const Block* block);
Instruction* qemu_plugin_tb_get_insn(const Block* block, size_t index);
const void* qemu_plugin_insn_data(const Instruction* packet);
size_t qemu_plugin_insn_size(const Instruction* packet);
void* qemu_plugin_insn_haddr(const Instruction* packet);

unsigned qemu_plugin_mem_size_shift(uint32_t access);
bool qemu_plugin_mem_is_store(uint32_t access);
}

}  // namespace fastrpc_emulator::qemu
