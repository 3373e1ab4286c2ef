// FastRPC's host library, opened at run time: the device's own, or the emulator on a machine that has none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

namespace staffa::hexagon {

// A remote_arg that is a buffer.
struct RemoteBuffer {
  const void* data;
  size_t bytes;
};

struct FastRpc {
  static constexpr int kComputeDomain = 3;

  // Puts `support_folder()` on the DSP's search path first, as the library reads that when it loads.
  static FastRpc open();

  // These give 0 where the DSP does not tell; the first fails then. The DSP need not be open.
  int architecture() const;
  int hvx_units() const;
  uint64_t vtcm_bytes() const;
  // Ends this program's process on the DSP, so that a call which is under way returns.
  void kill_process() const;

  bool is_emulated() const { return last_packets != nullptr; }
  // A result of the last call as a phrase: its cause and remedy, its number, and the emulator's log.
  std::string explain(int result, bool with_remedy = true) const;
  // Under 2 GiB, to be given to `release`. The DSP need not be open.
  std::byte* allocate_shared(size_t bytes) const;

  std::filesystem::path library;
  int (*open_handle)(const char* uri, uint64_t* handle);
  int (*invoke)(uint64_t handle, uint32_t scalars, const RemoteBuffer* arguments);
  int (*close_handle)(uint64_t handle);
  int (*session_control)(uint32_t request, void* data, uint32_t size);
  int (*domain_control)(uint32_t request, void* data, uint32_t size);
  int (*handle_control)(uint64_t handle, uint32_t request, void* data, uint32_t size);
  void* (*allocate)(int heap, uint32_t flags, int bytes);
  void (*release)(void* base);
  int (*fd_of)(void* base);
  int (*map)(int domain, int fd, void* base, int offset, size_t bytes, int flags);
  int (*unmap)(int domain, int fd, void* base, size_t bytes);
  // Makes a mapped dma-buf count as shared memory; an fd of -1 undoes that. A library may lack it.
  void (*register_buffer)(void* base, int bytes, int fd);
  // Null on a device.
  uint64_t (*last_packets)();
  uint64_t (*last_busiest_thread_packets)();
  const char* (*last_log)();
};

// Where this installation keeps its skels and the emulator.
std::filesystem::path support_folder();

// The folders that FastRPC searches before its own defaults, joined with ';'.
std::string search_path();

// While it lives, the DSP's loader looks in `folder` first, unless that is empty. FastRPC reads the search
// path from the environment for each file.
class FirstOnSearchPath {
 public:
  explicit FirstOnSearchPath(const std::filesystem::path& folder);
  ~FirstOnSearchPath();
  FirstOnSearchPath(const FirstOnSearchPath&) = delete;
  FirstOnSearchPath& operator=(const FirstOnSearchPath&) = delete;

 private:
  std::string before_;
};

}  // namespace staffa::hexagon
