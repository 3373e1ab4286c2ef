// The emulated compute DSP, as one host process sees it. Its caller makes one call at a time.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "host/cpu_cache.h"
#include "host/faults.h"
#include "host/process.h"
#include "host/shared_memory.h"

namespace fastrpc_emulator {

// FastRPC's remote_arg, as a buffer.
struct Argument {
  void* data;
  size_t bytes;
};

class Domain {
 public:
  // From the STAFFA_EMULATOR_ variables, unless the DSP is running.
  Device device() const;

  void allow_unsigned(bool allowed);
  // -1 keeps a value.
  void configure_thread(int32_t priority, int32_t stack_bytes);

  void* allocate(size_t bytes);
  void release(void* base);
  void add_registration(void* base, uint32_t bytes, int fd);
  void drop_registration(void* base);
  int fd_of(void* base) const;
  void map_fd(int fd, void* base, size_t bytes);
  void unmap_fd(int fd);
  uint32_t map_to_address(int fd, void* base, size_t bytes);
  void unmap_address(uint32_t address);
  CpuCache& cpu_cache() { return cpu_cache_; }

  uint64_t open(const std::string& uri);
  void close(uint64_t handle);
  void require_open(uint64_t handle) const;
  Reply invoke(uint64_t handle, uint32_t scalars, const Argument* arguments, bool continues_inference);

 private:
  struct Handle {
    uint32_t entry;
    uint64_t context;
  };

  // What lasts from the first open to the last close.
  struct Running {
    explicit Running(const Device& settings) : device(settings), process(settings) {}

    Device device;
    Process process;
    std::map<std::string, uint32_t> entries;
    std::map<const SharedMemory*, uint32_t> addresses;
    std::map<uint32_t, int> held_fds;  // By address.
    std::unique_ptr<SharedMemory> staging;
  };

  Running& running();
  uint32_t load(const std::string& uri);
  Reply call(const Handle& handle, uint32_t scalars, const Argument* arguments,
             Trouble trouble = Trouble::kNone, bool continues_inference = false);
  // Throws if a result is to be injected.
  Trouble inject(std::string_view function, uint32_t method = 0);
  const SharedMemory* holder_of(const Argument& argument) const;
  bool is_copied(const Argument& argument) const;
  uint32_t address_of(const SharedMemory& memory);
  void forget(const SharedMemory& memory);
  const SharedMemory& staging(size_t bytes);

  bool unsigned_allowed_ = false;
  uint32_t priority_ = 192;
  uint32_t stack_bytes_ = 16 * 1024;
  std::map<const std::byte*, std::unique_ptr<SharedMemory>> memory_;
  std::map<uint64_t, Handle> handles_;
  uint64_t last_handle_ = 0;
  std::optional<Running> running_;
  Faults faults_;
  CpuCache cpu_cache_;
};

}  // namespace fastrpc_emulator
