// FastRPC's host library, opened at run time: the device's own, or the emulator on a machine that has none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

#include "base/fork.h"

namespace staffa::hexagon {

// A remote_arg that is a buffer.
struct RemoteBuffer {
  const void* data;
  size_t bytes;
};

// What the emulator counted in a call, beside packets.
struct EmulatedCounts {
  uint64_t matrix_multiplies;
  uint64_t matrix_stores;
  uint64_t joins;
  uint64_t issue_cycles;
  uint64_t modelled_cycles;  // These are 0 without the memory model.
  uint64_t ddr_bytes;
  uint64_t stalls[6];
};

// What the emulator saw a call try, and leave behind.
struct EmulatedMatrixState {
  uint32_t acquisitions;  // Of the matrix unit, granted or not.
  bool is_powered;
  bool holds_unit;
  bool is_locked;
  bool holds_vtcm;
};

struct FastRpc {
  static constexpr int kComputeDomain = 3;
  static constexpr uint32_t kRaisedOnDsp = 0x80000400;  // Added to a result.

  // Puts `support_folder()` on the DSP's search path first, as the library reads that when it loads.
  static FastRpc open();
  // A child shares its parent's process on the DSP, so a device's library is closed to it while this lasts.
  static DriverUse& use();

  // These give 0 where the DSP does not tell. It need not be open. STAFFA_DSP_ARCH overrides the first.
  int architecture() const;
  int hvx_units() const;
  uint64_t vtcm_bytes() const;
  // Ends this program's process on the DSP, so that a call which is under way returns. False if it cannot.
  bool kill_process() const;

  bool is_emulated() const { return last_packets != nullptr; }
  // A result of the last call as a phrase: its cause and remedy, its number, and the emulator's log.
  std::string explain(int result, bool with_remedy = true) const;

  std::filesystem::path library;
  int (*open_handle)(const char* uri, uint64_t* handle);
  int (*invoke)(uint64_t handle, uint32_t scalars, const RemoteBuffer* arguments);
  int (*close_handle)(uint64_t handle);
  int (*session_control)(uint32_t request, void* data, uint32_t size);
  void* (*allocate)(int heap, uint32_t flags, int bytes);
  void (*release)(void* base);
  int (*fd_of)(void* base);

  // A library may lack any of these.
  int (*domain_control)(uint32_t request, void* data, uint32_t size);
  int (*handle_control)(uint64_t handle, uint32_t request, void* data, uint32_t size);
  int (*map)(int domain, int fd, void* base, int offset, size_t bytes, int flags);
  int (*unmap)(int domain, int fd, void* base, size_t bytes);
  // The older pair. They act on the DSP that this thread called last.
  int (*map_to_address)(int fd, uint32_t flags, uint64_t base, int64_t bytes, uint64_t* address);
  int (*unmap_address)(uint64_t address, int64_t bytes);
  // Makes a mapped dma-buf count as shared memory; an fd of -1 undoes that.
  void (*register_buffer)(void* base, int bytes, int fd);

  // Null on a device.
  uint64_t (*last_packets)();
  uint64_t (*last_busiest_thread_packets)();
  void (*last_counts)(EmulatedCounts* counts);
  void (*last_matrix_state)(EmulatedMatrixState* state);
  void (*continue_inference)();
  const char* (*last_log)();
  void (*emulate_sync)(int fd, int ends);
};

}  // namespace staffa::hexagon
