#include "backends/opencl/library.h"

#include <map>

#include "base/error.h"
#include "base/host.h"
#include "base/paths.h"
#include "base/system.h"

namespace staffa::opencl {
namespace {

constinit DriverUse driver_use;

std::vector<std::string> places_to_try() {
  if (const auto chosen = environment_variable("STAFFA_OPENCL_LIBRARY")) return {*chosen};
  if (kIsWindows) return {"OpenCL.dll"};
  if (!is_android()) return {"libOpenCL.so.1", "libOpenCL.so"};
  // The names that LiteRT tries, in its order.
  std::vector<std::string> places = {"libOpenCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so"};
  for (const char* partition : {"vendor", "system/vendor", "system"}) {
    places.push_back(
        text_of(android_root() / partition / (sizeof(void*) == 8 ? "lib64" : "lib") / "libOpenCL.so"));
  }
  return places;
}

Library functions_of(const SharedLibrary& shared, const std::string& place) {
  // The libraries of Pixels and of cars export just these two, and give out the other functions by name.
  auto* enable = shared.find<void()>("enableOpenCL");
  auto* pointer_to = enable != nullptr ? shared.find<void*(const char*)>("loadOpenCLPointer") : nullptr;
  if (pointer_to != nullptr) enable();
  const auto bind = [&]<typename Function>(Function*& function, const char* name) {
    function =
        pointer_to != nullptr ? reinterpret_cast<Function*>(pointer_to(name)) : shared.find<Function>(name);
    if (function == nullptr) fail(Status::kUnavailable, quote(place), " lacks OpenCL 1.2's ", name);
  };
  Library library;
#define STAFFA_BIND(name) bind(library.name, #name);
  STAFFA_OPENCL_FUNCTIONS(STAFFA_BIND)
#undef STAFFA_BIND
  return library;
}

}  // namespace

void Library::require_own_process() {
  if (!driver_use.is_inherited()) return;
  fail(Status::kUnavailable,
       "this process was forked from one that had used OpenCL, whose drivers do not survive that; ",
       kForkRemedy);
}

Library Library::open() {
  require_own_process();
  const auto open_library = is_android() ? open_vendor_library : SharedLibrary::open;
  std::vector<std::string> failures;
  for (const std::string& place : places_to_try()) {
    if (const auto shared = open_library(place, failures.emplace_back())) {
      driver_use.begin();
      return functions_of(*shared, place);
    }
  }
  fail(Status::kUnavailable, "no OpenCL library could be opened. ",
       is_android() ? "Declare libOpenCL.so with <uses-native-library> in the app's manifest"
                    : "Install your GPU's driver",
       ", or name its library in STAFFA_OPENCL_LIBRARY.\n  ", join(failures, "\n  "), descriptor_shortage());
}

std::string describe_error(cl_int code) {
#define STAFFA_NAMED(name) \
  {                        \
    name, #name            \
  }
  static const std::map<cl_int, std::string_view> kNames = {
      STAFFA_NAMED(CL_DEVICE_NOT_FOUND),
      STAFFA_NAMED(CL_DEVICE_NOT_AVAILABLE),
      STAFFA_NAMED(CL_COMPILER_NOT_AVAILABLE),
      STAFFA_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      STAFFA_NAMED(CL_OUT_OF_RESOURCES),
      STAFFA_NAMED(CL_OUT_OF_HOST_MEMORY),
      STAFFA_NAMED(CL_PROFILING_INFO_NOT_AVAILABLE),
      STAFFA_NAMED(CL_IMAGE_FORMAT_NOT_SUPPORTED),
      STAFFA_NAMED(CL_BUILD_PROGRAM_FAILURE),
      STAFFA_NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
      STAFFA_NAMED(CL_INVALID_VALUE),
      STAFFA_NAMED(CL_INVALID_CONTEXT),
      STAFFA_NAMED(CL_INVALID_COMMAND_QUEUE),
      STAFFA_NAMED(CL_INVALID_IMAGE_SIZE),
      STAFFA_NAMED(CL_INVALID_KERNEL_ARGS),
      STAFFA_NAMED(CL_INVALID_WORK_GROUP_SIZE),
      STAFFA_NAMED(CL_INVALID_OPERATION),
      STAFFA_NAMED(CL_INVALID_BUFFER_SIZE)};
#undef STAFFA_NAMED
  const auto name = kNames.find(code);
  return name != kNames.end() ? concat(name->second, " (", code, ")") : concat("the OpenCL error ", code);
}

}  // namespace staffa::opencl
