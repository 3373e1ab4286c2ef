#include "backends/hexagon/fastrpc.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/system.h"

namespace staffa::hexagon {
namespace {

namespace fs = std::filesystem;

// The first wins when both are set; older libraries read only the second.
constexpr std::array<const char*, 2> kSearchVariables = {"DSP_LIBRARY_PATH", "ADSP_LIBRARY_PATH"};

void set_search_path(const std::string& path) {
  for (const char* variable : kSearchVariables) {
    if (environment_variable(variable) != path) set_environment_variable(variable, path);
  }
}

void extend_search_path() {
  std::string path = search_path();
  const std::string ours = support_folder();
  if (std::ranges::count(split(path, ';'), ours) == 0) path += (path.empty() ? "" : ";") + ours;
  set_search_path(path);
}

bool is_device() {
#ifdef __ANDROID__
  return true;
#else
  std::error_code ignored;
  return fs::exists("/dev/fastrpc-cdsp", ignored) || fs::exists("/dev/fastrpc-cdsp-secure", ignored) ||
         fs::exists("/dev/adsprpc-smd", ignored);
#endif
}

SharedLibrary open_library() {
  std::string why_not;
  // Distributions keep the bare name in the development package.
  for (const std::string name : {"libcdsprpc.so", "libcdsprpc.so.1"}) {
    if (const auto library = SharedLibrary::open(name, why_not)) return *library;
    const bool absent = why_not.starts_with(name + ": cannot open") ||
                        why_not.find(name + "\" not found") != std::string::npos;
    if (!absent) fail(Status::kUnavailable, "FastRPC is installed but does not load: ", why_not);
  }
  if (is_device()) {
    fail(Status::kUnavailable,
         "this device has no libcdsprpc.so on the library path. On Linux, install its fastrpc "
         "package; in an Android app, declare it with <uses-native-library>");
  }
  if (const auto emulator = SharedLibrary::open(support_folder() / "libfastrpc_emulator.so", why_not)) {
    return *emulator;
  }
  fail(Status::kUnavailable, "this machine has no FastRPC, and Staffa's emulator does not load: ", why_not);
}

}  // namespace

fs::path support_folder() {
  // The second is for a program in bin/ that holds the library's code itself.
  std::error_code ignored;
  const fs::path beside = own_folder() / "staffa";
  const fs::path sibling = own_folder().parent_path() / "lib" / "staffa";
  return !fs::is_directory(beside, ignored) && fs::is_directory(sibling, ignored) ? sibling : beside;
}

std::string search_path() {
  return environment_variable(kSearchVariables[0])
      .value_or(environment_variable(kSearchVariables[1]).value_or(""));
}

FirstOnSearchPath::FirstOnSearchPath(const fs::path& folder) : before_(search_path()) {
  if (folder.native().find(';') != std::string::npos)
    fail(Status::kUnsupported, "FastRPC cannot search a folder with ';' in its name");
  if (!folder.empty()) set_search_path(folder.native() + ";" + before_);
}

FirstOnSearchPath::~FirstOnSearchPath() { set_search_path(before_); }

FastRpc FastRpc::open() {
  extend_search_path();
  const SharedLibrary library = open_library();
  const auto bind = [&]<typename Function>(Function*& function, const char* name, bool required = true) {
    function = library.find<Function>(name);
    if (required && function == nullptr) {
      fail(Status::kUnavailable, "libcdsprpc.so is too old: it lacks ", name);
    }
  };
  FastRpc rpc{};
  bind(rpc.open_handle, "remote_handle64_open");
  bind(rpc.invoke, "remote_handle64_invoke");
  bind(rpc.close_handle, "remote_handle64_close");
  bind(rpc.session_control, "remote_session_control");
  bind(rpc.domain_control, "remote_handle_control");
  bind(rpc.handle_control, "remote_handle64_control");
  bind(rpc.allocate, "rpcmem_alloc");
  bind(rpc.release, "rpcmem_free");
  bind(rpc.fd_of, "rpcmem_to_fd");
  bind(rpc.map, "fastrpc_mmap");
  bind(rpc.unmap, "fastrpc_munmap");
  bind(rpc.register_buffer, "remote_register_buf", false);
  bind(rpc.last_packets, "fastrpc_emulator_last_packets", false);
  bind(rpc.last_busiest_thread_packets, "fastrpc_emulator_last_busiest_thread_packets", rpc.is_emulated());
  bind(rpc.last_log, "fastrpc_emulator_last_log", false);
  return rpc;
}

std::byte* FastRpc::allocate_shared(size_t bytes) const {
  constexpr int kSystemHeap = 25;
  constexpr uint32_t kCached = 1;
  void* base = allocate(kSystemHeap, kCached, static_cast<int>(bytes));
  if (base == nullptr) fail(Status::kOutOfMemory, "cannot allocate ", bytes, " bytes to share with the DSP");
  return static_cast<std::byte*>(base);
}

std::string FastRpc::explain(int result) const {
  constexpr uint32_t kRaisedOnDsp = 0x80000400;
  static const std::map<uint32_t, std::string_view> kMeanings = {
      {0x02, "out of memory"},
      {0x06, "the library cannot be loaded"},
      {0x0D, "the DSP's process has crashed"},
      {0x0E, "bad argument"},
      {0x14, "not supported by this firmware"},
      {0x27, "no such service"},
      {0x42, "the library lacks its entry point"},
      {0x48, "a buffer is not mapped"},
      {0x4E, "permission denied; check access to /dev/fastrpc-cdsp and /dev/dma_heap/system"},
      {0x68, "the DSP has restarted"},
      {0x6C, "not supported by this firmware"},
      {0x72, "the connection was refused; check that the DSP's firmware is running"},
  };
  const auto code = static_cast<uint32_t>(result);
  const auto meaning = kMeanings.find(code >= kRaisedOnDsp ? code - kRaisedOnDsp : code);
  const std::string log = last_log != nullptr ? last_log() : "";
  return concat(log.empty() ? "" : log + ": ", meaning != kMeanings.end() ? meaning->second : "failed",
                " (FastRPC 0x", std::hex, code, ")");
}

}  // namespace staffa::hexagon
