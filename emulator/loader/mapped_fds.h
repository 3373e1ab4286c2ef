// The buffers that the host has mapped by fd, and the DSP's cache of them.
//
// QEMU has no caches. On an incoherent device, the skel gets a private copy of each buffer, as if all of it
// were cached: it holds junk until it is invalidated, and the host sees no write until it is flushed.
#pragma once

#include "loader/linux.h"

namespace fastrpc_emulator {

// An fd cannot be withdrawn while the skel holds a reference to it.
bool publish_fd(int fd, uint32_t address, uint32_t bytes);
bool withdraw_fd(int fd);

// HAP_mmap_get, HAP_mmap_put and qurt_mem_cache_clean.
int mmap_get(int fd, uint32_t* address, uint64_t* physical);
int mmap_put(int fd);
int cache_clean(uint32_t address, uint32_t bytes, int operation, int kind);

}  // namespace fastrpc_emulator
