#include "backends/opencl/device.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/system.h"

namespace staffa::opencl {
namespace {

constexpr const char* kBuildOptions = "-cl-std=CL1.2 -w";
// Not -cl-finite-math-only, since the kernels rely on infinity and NaN.
constexpr const char* kRelaxedOptions = "-cl-std=CL1.2 -w -cl-mad-enable";

// `ask(size, data, &size)` is one of OpenCL's calls that give a list. Empty when it fails.
template <typename List, typename Ask>
List listed(const Ask& ask) {
  size_t bytes = 0;
  if (ask(0, nullptr, &bytes) != CL_SUCCESS) return {};
  List list(bytes / sizeof(typename List::value_type), {});
  return ask(bytes, list.data(), nullptr) == CL_SUCCESS ? list : List();
}

std::string up_to_nul(const std::string& text) { return text.substr(0, text.find('\0')); }

DeviceTraits traits_of(const Library& cl, cl_device_id id) {
  const auto asking = [&](cl_device_info what) {
    return [&, what](auto... rest) { return cl.clGetDeviceInfo(id, what, rest...); };
  };
  const auto text = [&](cl_device_info what) { return up_to_nul(listed<std::string>(asking(what))); };
  const auto number = [&]<typename T>(cl_device_info what, T value) {
    asking(what)(sizeof(T), &value, nullptr);
    return value;
  };
  auto sides = listed<std::vector<size_t>>(asking(CL_DEVICE_MAX_WORK_ITEM_SIZES));
  sides.resize(2, 1);
  const bool has_images = number(CL_DEVICE_IMAGE_SUPPORT, cl_bool{}) != 0;
  const std::string extensions = text(CL_DEVICE_EXTENSIONS);
  const auto has = [&](std::string_view extension) {
    return extensions.find(extension) != std::string::npos;
  };
  const auto side = [&](cl_device_info what) { return has_images ? number(what, size_t{}) : 0; };
  return {.name = text(CL_DEVICE_NAME),
          .driver = text(CL_DEVICE_VERSION) + ", driver " + text(CL_DRIVER_VERSION),
          .is_cpu = (number(CL_DEVICE_TYPE, cl_device_type{}) & CL_DEVICE_TYPE_GPU) == 0,
          .has_half_arithmetic = has("cl_khr_fp16"),
          .has_priorities = has("cl_qcom_priority_hint"),
          .has_power_hints = has("cl_qcom_perf_hint"),
          .shares_host_memory = number(CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool{}) != 0,
          .import_padding = has("cl_qcom_ext_host_ptr")
                                ? std::optional(number(CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM, size_t{}))
                                : std::nullopt,
          .image_sides = {side(CL_DEVICE_IMAGE2D_MAX_WIDTH), side(CL_DEVICE_IMAGE2D_MAX_HEIGHT)},
          .row_alignment = has_images && has("cl_khr_image2d_from_buffer")
                               ? number(CL_DEVICE_IMAGE_PITCH_ALIGNMENT_KHR, cl_uint{})
                               : 0,
          .image_texels =
              has_images ? static_cast<int64_t>(number(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, size_t{})) : 0,
          .buffer_bytes = static_cast<int64_t>(number(CL_DEVICE_MAX_MEM_ALLOC_SIZE, cl_ulong{})),
          .float_lanes = static_cast<int>(number(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, cl_uint{1})),
          .group_items = number(CL_DEVICE_MAX_WORK_GROUP_SIZE, size_t{1}),
          .group_sides = {sides[0], sides[1]}};
}

// GPUs come first.
std::vector<cl_device_id> all_devices(const Library& cl) {
  constexpr cl_uint kMost = 32;
  std::vector<cl_platform_id> platforms(kMost);
  cl_uint count = 0;
  if (cl.clGetPlatformIDs(kMost, platforms.data(), &count) != CL_SUCCESS) return {};
  platforms.resize(std::min(count, kMost));
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    std::array<cl_device_id, kMost> found{};
    if (cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMost, found.data(), &count) != CL_SUCCESS) continue;
    devices.insert(devices.end(), found.begin(), found.begin() + std::min(count, kMost));
  }
  std::ranges::stable_sort(devices, {}, [&](cl_device_id id) { return traits_of(cl, id).is_cpu; });
  return devices;
}

cl_device_id choose_device(const Library& cl) {
  const std::string wanted = environment_variable("STAFFA_GPU_DEVICE").value_or("");
  std::vector<std::string> passed_over;
  for (cl_device_id id : all_devices(cl)) {
    const DeviceTraits traits = traits_of(cl, id);
    const bool is_old = traits.driver.starts_with("OpenCL 1.0") || traits.driver.starts_with("OpenCL 1.1");
    if (!is_old && traits.name.find(wanted) != std::string::npos) return id;
    passed_over.push_back(concat(quote(traits.name), " (", traits.driver, ")"));
  }
  if (passed_over.empty()) {
    fail(Status::kUnavailable,
         "OpenCL lists no device. Install your GPU's driver, or pocl-opencl-icd to try it on the CPU",
         descriptor_shortage());
  }
  fail(Status::kUnavailable, "no device has OpenCL 1.2",
       wanted.empty() ? "" : concat(" and STAFFA_GPU_DEVICE's ", quote(wanted), " in its name"),
       "; the devices are ", join(passed_over, ", "));
}

}  // namespace

std::shared_ptr<Device> Device::acquire(const std::filesystem::path& cache_root, Priority priority,
                                        Power power) {
  static std::mutex mutex;
  static std::map<std::tuple<cl_device_id, std::filesystem::path, Priority, Power>, std::weak_ptr<Device>>
      open;
  const Library library = Library::open();
  const std::scoped_lock lock(mutex);
  cl_device_id id = choose_device(library);
  std::weak_ptr<Device>& known = open[{id, cache_root, priority, power}];
  std::shared_ptr<Device> device = known.lock();
  if (device == nullptr) known = device = std::make_shared<Device>(library, id, cache_root, priority, power);
  return device;
}

Device::Device(const Library& library, cl_device_id id, const std::filesystem::path& cache_root,
               Priority priority, Power power)
    : cl_(library),
      id_(id),
      traits_(traits_of(library, id)),
      cache_(cache_root, concat(traits_.name, '\n', traits_.driver, '\n', kBuildOptions)) {
  cl_platform_id platform = nullptr;
  check(cl_.clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), static_cast<void*>(&platform),
                            nullptr),
        "name its platform");
  std::vector<cl_context_properties> properties = {CL_CONTEXT_PLATFORM,
                                                   reinterpret_cast<cl_context_properties>(platform)};
  if (traits_.has_priorities && priority != Priority::kNormal) {
    // From cl_qcom_priority_hint, which Khronos's headers lack.
    enum : uint16_t { kPriorityHint = 0x40C9, kHigh = 0x40CA, kLow = 0x40CC };
    properties.insert(properties.end(), {kPriorityHint, priority == Priority::kLow ? kLow : kHigh});
  }
  if (traits_.has_power_hints && power != Power::kHigh) {
    // From cl_qcom_perf_hint.
    enum : uint16_t { kPowerHint = 0x40C2, kNormal = 0x40C4, kLow = 0x40C5 };
    properties.insert(properties.end(), {kPowerHint, power == Power::kLow ? kLow : kNormal});
  }
  properties.push_back(0);
  cl_int code = CL_SUCCESS;
  context_ = {cl_.clCreateContext(properties.data(), 1, &id_, hear, this, &code), cl_.clReleaseContext};
  check(code, "make a context");
}

void Device::hear(const char* message, const void*, size_t, void* device) {
  auto& self = *static_cast<Device*>(device);
  const std::scoped_lock lock(self.message_mutex_);
  self.message_ = message != nullptr ? message : "";
}

void Device::check(cl_int code, std::string_view action) {
  if (code == CL_SUCCESS) return;
  const std::scoped_lock lock(message_mutex_);
  const std::string said = std::exchange(message_, {});
  const bool lacks_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
  fail(lacks_memory ? Status::kOutOfMemory : Status::kDevice, "the OpenCL device ", quote(traits_.name),
       " could not ", action, ": ", describe_error(code), descriptor_shortage(),
       said.empty() ? "" : "\nThe driver says: ", said);
}

Owned<cl_command_queue> Device::make_queue(bool is_timed) {
  cl_int code = CL_SUCCESS;
  Owned<cl_command_queue> queue(
      cl_.clCreateCommandQueue(context(), id_, is_timed ? CL_QUEUE_PROFILING_ENABLE : 0, &code),
      cl_.clReleaseCommandQueue);
  check(code, "make a queue");
  return queue;
}

std::optional<Owned<cl_program>> Device::load_program(const std::string& binary, const char* options) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  cl_int code = CL_SUCCESS;
  Owned<cl_program> program(cl_.clCreateProgramWithBinary(context(), 1, &id_, &size, &bytes, nullptr, &code),
                            cl_.clReleaseProgram);
  if (code == CL_SUCCESS) code = cl_.clBuildProgram(program.get(), 1, &id_, options, nullptr, nullptr);
  return code == CL_SUCCESS ? std::optional(std::move(program)) : std::nullopt;
}

Owned<cl_program> Device::compile_program(const std::string& source, const char* options) {
  const char* text = source.c_str();
  cl_int code = CL_SUCCESS;
  Owned<cl_program> program(cl_.clCreateProgramWithSource(context(), 1, &text, nullptr, &code),
                            cl_.clReleaseProgram);
  check(code, "make a program");
  code = cl_.clBuildProgram(program.get(), 1, &id_, options, nullptr, nullptr);
  if (code != CL_SUCCESS) {
    const auto log = listed<std::string>([&](auto... rest) {
      return cl_.clGetProgramBuildInfo(program.get(), id_, CL_PROGRAM_BUILD_LOG, rest...);
    });
    hear(log.c_str(), nullptr, 0, this);
    check(code, "compile a kernel");
  }
  return program;
}

cl_program Device::cached_program(const std::string& key, const char* options) {
  if (const auto known = programs_.find(key); known != programs_.end()) return known->second.get();
  const std::optional<std::string> binary = cache_.find(key);
  std::optional<Owned<cl_program>> loaded = binary ? load_program(*binary, options) : std::nullopt;
  return loaded ? programs_.emplace(key, std::move(*loaded)).first->second.get() : nullptr;
}

cl_program Device::cache_program(const std::string& key, Owned<cl_program> program) {
  // A driver need not give a binary.
  size_t size = 0;
  cl_.clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr);
  std::string binary(size, '\0');
  char* place = binary.data();
  if (size > 0 && cl_.clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(char*),
                                       static_cast<void*>(&place), nullptr) == CL_SUCCESS) {
    cache_.store(key, binary);
  }
  return programs_.insert_or_assign(key, std::move(program)).first->second.get();
}

cl_program Device::find_program(const std::string& key) {
  const std::scoped_lock lock(programs_mutex_);
  cl_program program = cached_program(key, kBuildOptions);
  if (program != nullptr) check(cl_.clRetainProgram(program), "share a program");
  return program;
}

void Device::keep_program(const std::string& key, cl_program program) {
  const std::scoped_lock lock(programs_mutex_);
  check(cl_.clRetainProgram(program), "keep a program");
  cache_program(key, {program, cl_.clReleaseProgram});
}

Owned<cl_kernel> Device::make_kernel(const std::string& source, bool is_relaxed) {
  // The source says whether it is relaxed, so the two kinds share no key.
  const char* options = is_relaxed ? kRelaxedOptions : kBuildOptions;
  const std::scoped_lock lock(programs_mutex_);
  cl_program program = cached_program(source, options);
  if (program == nullptr) program = cache_program(source, compile_program(source, options));
  cl_int code = CL_SUCCESS;
  Owned<cl_kernel> kernel(cl_.clCreateKernel(program, "run", &code), cl_.clReleaseKernel);
  check(code, "make a kernel");
  return kernel;
}

// OpenCL tells it only of a kernel.
size_t Device::wave() {
  const Owned<cl_kernel> kernel =
      make_kernel("__kernel void run(__global float* y) { y[get_global_id(0)] = 0; }");
  return size_of_kernel(kernel.get(), CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
}

size_t Device::size_of_kernel(cl_kernel kernel, cl_kernel_work_group_info what) {
  size_t items = 1;
  check(cl_.clGetKernelWorkGroupInfo(kernel, id_, what, sizeof(items), &items, nullptr), "describe a kernel");
  return items;
}

}  // namespace staffa::opencl
