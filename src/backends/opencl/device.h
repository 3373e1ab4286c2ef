// One OpenCL device with its context and its compiled programs. Sessions share it, from any thread.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>

#include "backends/opencl/disk_cache.h"
#include "backends/opencl/library.h"
#include "base/priority.h"

namespace staffa::opencl {

// The clocks that an Adreno is asked for. It has the highest unless it is told otherwise.
enum class Power : uint8_t { kHigh, kNormal, kLow };

struct DeviceTraits {
  std::string name;
  std::string driver;
  bool is_cpu = false;
  bool has_half_arithmetic = false;
  bool has_priorities = false;
  bool has_power_hints = false;
  bool shares_host_memory = false;
  // Set if it maps dma-bufs, as an Adreno does: the bytes that it needs after one's end.
  std::optional<size_t> import_padding;
  std::array<size_t, 2> image_sides{};  // Of the largest 2-D image.
  int64_t row_alignment = 0;            // Of a 2-D image over a buffer, in texels; 0 if it has none.
  int64_t image_texels = 0;             // Of the largest image over a buffer; 0 without images.
  int64_t buffer_bytes = 0;             // Of the largest buffer.
  int float_lanes = 1;
  size_t group_items = 1;
  std::array<size_t, 2> group_sides{};
};

class Device {
 public:
  // The first GPU, or else any other device; STAFFA_GPU_DEVICE picks one by a part of its name.
  static std::shared_ptr<Device> acquire(const std::filesystem::path& cache_root,
                                         Priority priority = Priority::kNormal, Power power = Power::kHigh);
  Device(const Library& library, cl_device_id id, const std::filesystem::path& cache_root, Priority priority,
         Power power);

  const Library& cl() const { return cl_; }
  const DeviceTraits& traits() const { return traits_; }
  const DiskCache& cache() const { return cache_; }
  cl_context context() const { return context_.get(); }

  // Only a queue that `is_timed` gives the times of its commands, which costs the driver work for each.
  Owned<cl_command_queue> make_queue(bool is_timed = false);
  // The kernel `run` of a program, which is compiled only if no cache has it.
  Owned<cl_kernel> make_kernel(const std::string& source, bool is_relaxed = false);
  // The same caches, for a program that a user's library built. A hit is a new reference, and a miss null.
  cl_program find_program(const std::string& key);
  void keep_program(const std::string& key, cl_program program);
  size_t group_items_of(cl_kernel kernel) { return size_of_kernel(kernel, CL_KERNEL_WORK_GROUP_SIZE); }
  // The work-items that run in step.
  size_t wave();

  // Fails unless `code` is success, with what the driver said. `action` follows "could not".
  void check(cl_int code, std::string_view action);

 private:
  static void CL_CALLBACK hear(const char* message, const void*, size_t, void* device);
  std::optional<Owned<cl_program>> load_program(const std::string& binary, const char* options);
  Owned<cl_program> compile_program(const std::string& source, const char* options);
  size_t size_of_kernel(cl_kernel kernel, cl_kernel_work_group_info what);
  // These two need `programs_mutex_`.
  cl_program cached_program(const std::string& key, const char* options);
  cl_program cache_program(const std::string& key, Owned<cl_program> program);

  Library cl_;
  cl_device_id id_;
  DeviceTraits traits_;
  DiskCache cache_;
  std::mutex message_mutex_;
  std::string message_;
  Owned<cl_context> context_{nullptr, nullptr};
  std::mutex programs_mutex_;
  std::map<std::string, Owned<cl_program>> programs_;
};

}  // namespace staffa::opencl
