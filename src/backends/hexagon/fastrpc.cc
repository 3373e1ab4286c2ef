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

int ask_capability(const FastRpc& rpc, int32_t attribute, uint32_t& value) {
  constexpr uint32_t kCapability = 2;
  std::array<int32_t, 3> fields{FastRpc::kComputeDomain, attribute, 0};
  const int result = rpc.domain_control(kCapability, fields.data(), sizeof(fields));
  value = result == 0 ? fields[2] : 0;
  return result;
}

uint32_t capability_or_zero(const FastRpc& rpc, int32_t attribute) {
  uint32_t value = 0;
  ask_capability(rpc, attribute, value);
  return value;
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
  rpc.library = library.path_of("remote_handle64_open");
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

int FastRpc::architecture() const {
  constexpr int32_t kArchitecture = 6;
  uint32_t digits = 0;
  if (const int result = ask_capability(*this, kArchitecture, digits); result != 0)
    fail(Status::kUnavailable, "the DSP does not tell its architecture: ", explain(result));
  return static_cast<int>((digits >> 4 & 0xF) * 10 + (digits & 0xF));
}

int FastRpc::hvx_units() const {
  constexpr int32_t kUnitsOf128Bytes = 3;
  return static_cast<int>(capability_or_zero(*this, kUnitsOf128Bytes));
}

uint64_t FastRpc::vtcm_bytes() const {
  enum Attribute : uint8_t { kPageBytes = 4, kPages = 5 };
  return uint64_t{capability_or_zero(*this, kPageBytes)} * capability_or_zero(*this, kPages);
}

void FastRpc::kill_process() const {
  constexpr uint32_t kKill = 6;
  int32_t domain = kComputeDomain;
  session_control(kKill, &domain, sizeof(domain));
}

std::string FastRpc::explain(int result, bool with_remedy) const {
  struct Meaning {
    std::string_view cause;
    std::string_view remedy;
  };
  constexpr uint32_t kRaisedOnDsp = 0x80000400;
  constexpr std::string_view kReport = "report it with the output of `staffa doctor --json`";
  constexpr Meaning kTooOld = {"not supported by this firmware",
                               "update the DSP's firmware and the FastRPC library"};
  static const std::map<uint32_t, Meaning> kMeanings = {
      {0x02, {"out of memory", "release other sessions, or use a smaller model or input"}},
      {0x05,
       {"the DSP's process is already running with other settings",
        "open Staffa before other users of the DSP in this program"}},
      {0x06,
       {"the library cannot be loaded",
        "put it on ADSP_LIBRARY_PATH; if it is there, the device's log says why it was refused"}},
      {0x0D,
       {"the DSP's process has crashed",
        "if it happens again, leave out any user-defined operators, or report it"}},
      {0x0E, {"bad argument", "check that the device has a compute DSP, and a skel of this release"}},
      {0x14, kTooOld},
      {0x27, {"no such service", "check that the DSP's firmware is running"}},
      {0x2E, {"the wait was interrupted, as after a crash of the DSP", "run again"}},
      {0x42, {"the library lacks its entry point", "replace it with the skel of this release"}},
      {0x48, {"a buffer is not mapped", "check that the program does not close Staffa's descriptors"}},
      {0x4E, {"permission denied", "check access to /dev/fastrpc-cdsp and /dev/dma_heap/system"}},
      {0x68, {"the DSP has restarted", "run again; if it keeps restarting, the kernel's log says why"}},
      {0x6C, kTooOld},
      {0x72, {"the connection was refused", "check that the DSP's firmware is running"}},
  };
  const auto code = static_cast<uint32_t>(result);
  const auto known = kMeanings.find(code >= kRaisedOnDsp ? code - kRaisedOnDsp : code);
  const Meaning meaning = known != kMeanings.end() ? known->second : Meaning{"an unknown error", kReport};
  const std::string log = last_log != nullptr ? last_log() : "";
  return concat(log.empty() ? "" : log + ": ", meaning.cause, with_remedy ? concat("; ", meaning.remedy) : "",
                " (FastRPC 0x", std::hex, code, ")");
}

}  // namespace staffa::hexagon
