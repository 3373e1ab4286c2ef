#include "backends/hexagon/fastrpc.h"

#include <array>
#include <charconv>
#include <map>

#include "backends/hexagon/board.h"
#include "backends/hexagon/search_path.h"
#include "base/choices.h"
#include "base/host.h"
#include "base/paths.h"
#include "base/system.h"

namespace staffa::hexagon {
namespace {

// It lies beside the driver in Windows' driver store, where the loader does not look.
SharedLibrary open_library_of_driver() {
  std::string why_not;
  const std::optional<std::filesystem::path> driver = service_binary("qcnspmcdm", why_not);
  if (!driver) {
    fail(Status::kUnavailable, "Windows has no driver for a Snapdragon's DSP here (", why_not,
         "). On a Snapdragon, install its NPU driver. The DSP can be emulated only on Linux, which includes "
         "WSL");
  }
  const auto library = SharedLibrary::open(text_of(driver->parent_path() / "libcdsprpc.dll"), why_not);
  if (library) return *library;
  fail(Status::kUnavailable, "the DSP's driver is installed, but its library does not load. Update the NPU ",
       "driver, and use Staffa's ARM64 build.\n  ", why_not);
}

SharedLibrary open_library() {
  enum class Wanted : uint8_t { kEither, kDevice, kEmulator };
  const auto wanted = choose<Wanted>(
      "STAFFA_DSP", environment_variable("STAFFA_DSP").value_or("auto"),
      {{"auto", Wanted::kEither}, {"device", Wanted::kDevice}, {"emulator", Wanted::kEmulator}});
  if (kIsWindows) {
    if (wanted != Wanted::kEmulator) return open_library_of_driver();
    fail(Status::kUnavailable,
         "STAFFA_DSP asks for the emulator, which runs only on Linux; that includes WSL");
  }
  std::vector<std::string> failures;
  if (wanted != Wanted::kEmulator) {
    // Distributions keep the bare name in the development package.
    for (const char* name : {"libcdsprpc.so", "libcdsprpc.so.1"}) {
      if (const auto library = SharedLibrary::open(name, failures.emplace_back())) return *library;
    }
    if (wanted == Wanted::kDevice || is_snapdragon()) {
      fail(Status::kUnavailable,
           "this device's libcdsprpc.so does not load. On Linux, install its fastrpc package; in an Android "
           "app, "
           "declare it with <uses-native-library>. STAFFA_DSP=emulator emulates the DSP.\n  ",
           join(failures, "\n  "), descriptor_shortage());
    }
  }
  std::string why_not;
  if (const auto emulator =
          SharedLibrary::open(text_of(support_folder() / "libfastrpc_emulator.so"), why_not)) {
    return *emulator;
  }
  fail(Status::kUnavailable, "this machine has no FastRPC, and Staffa's emulator does not load: ", why_not,
       descriptor_shortage());
}

// Older firmware fails the query, and Linux before 6.10 answers 0 to every one.
uint32_t capability_or_zero(const FastRpc& rpc, int32_t attribute) {
  constexpr uint32_t kCapability = 2;
  std::array<int32_t, 3> fields{FastRpc::kComputeDomain, attribute, 0};
  const SignalsBlocked blocked;
  return rpc.domain_control != nullptr && rpc.domain_control(kCapability, fields.data(), sizeof(fields)) == 0
             ? fields[2]
             : 0;
}

}  // namespace

DriverUse& FastRpc::use() {
  static constinit DriverUse use;
  return use;
}

FastRpc FastRpc::open() {
  extend_search_path();
  const SharedLibrary library = open_library();
  const auto bind = [&]<typename Function>(Function*& function, const char* name, bool required = true) {
    function = library.find<Function>(name);
    if (required && function == nullptr) {
      fail(Status::kUnavailable, "libcdsprpc is too old: it lacks ", name);
    }
  };
  FastRpc rpc{};
  bind(rpc.open_handle, "remote_handle64_open");
  rpc.library = library.path_of("remote_handle64_open");
  bind(rpc.invoke, "remote_handle64_invoke");
  bind(rpc.close_handle, "remote_handle64_close");
  bind(rpc.session_control, "remote_session_control");
  bind(rpc.allocate, "rpcmem_alloc");
  bind(rpc.release, "rpcmem_free");
  bind(rpc.fd_of, "rpcmem_to_fd");
  bind(rpc.domain_control, "remote_handle_control", false);
  bind(rpc.handle_control, "remote_handle64_control", false);
  bind(rpc.map, "fastrpc_mmap", false);
  bind(rpc.unmap, "fastrpc_munmap", rpc.map != nullptr);
  bind(rpc.map_to_address, "remote_mmap64", rpc.map == nullptr);
  bind(rpc.unmap_address, "remote_munmap64", rpc.map_to_address != nullptr);
  bind(rpc.register_buffer, "remote_register_buf", false);
  bind(rpc.last_packets, "fastrpc_emulator_last_packets", false);
  bind(rpc.last_busiest_thread_packets, "fastrpc_emulator_last_busiest_thread_packets", rpc.is_emulated());
  bind(rpc.last_counts, "fastrpc_emulator_last_counts", rpc.is_emulated());
  bind(rpc.last_matrix_state, "fastrpc_emulator_last_matrix_state", rpc.is_emulated());
  bind(rpc.continue_inference, "fastrpc_emulator_continue_inference", false);
  bind(rpc.last_log, "fastrpc_emulator_last_log", false);
  bind(rpc.emulate_sync, "fastrpc_emulator_sync", false);
  if (!rpc.is_emulated() && use().is_inherited()) {
    fail(Status::kUnavailable, "this process was forked from one that had the DSP open, and FastRPC cannot ",
         "serve both; ", kForkRemedy);
  }
  return rpc;
}

int FastRpc::architecture() const {
  if (const std::optional<std::string> stated = environment_variable("STAFFA_DSP_ARCH")) {
    int level = 0;
    const char* end = stated->data() + stated->size();
    if (std::from_chars(stated->data(), end, level).ptr != end || level <= 0 || level > 99) {
      fail(Status::kInvalidArgument, "STAFFA_DSP_ARCH is a Hexagon version, such as 73, not ",
           quote(*stated));
    }
    return level;
  }
  constexpr int32_t kArchitecture = 6;
  const uint32_t digits = capability_or_zero(*this, kArchitecture);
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

// The open-source library refuses the first request, which only vendors' kernels have.
bool FastRpc::kill_process() const {
  enum Request : uint8_t { kKill = 6, kRaiseException = 9 };
  int32_t domain = kComputeDomain;
  const SignalsBlocked blocked;
  if (session_control(kKill, &domain, sizeof(domain)) == 0) return true;
  // The second is a call to the process that it ends, so its success may look like a crash.
  const auto result = static_cast<uint32_t>(session_control(kRaiseException, &domain, sizeof(domain)));
  return result == 0 || result == kRaisedOnDsp + 0x0D;
}

std::string FastRpc::explain(int result, bool with_remedy) const {
  struct Meaning {
    std::string_view cause;
    std::string_view remedy;
  };
  constexpr std::string_view kReport = "report it with the output of `staffa doctor --json`";
  constexpr Meaning kTooOld = {"not supported by this firmware",
                               "update the DSP's firmware and the FastRPC library"};
  static const std::map<uint32_t, Meaning> kMeanings = {
      {0x01, {"the driver failed", "check that the device has memory to spare; the kernel's log says why"}},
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
      {0x45,
       {"a file is missing",
        "check that fastrpc_shell_unsigned_3 is installed, and the skel on ADSP_LIBRARY_PATH"}},
      {0x48, {"a buffer is not mapped", "check that the program does not close Staffa's descriptors"}},
      {0x4E, {"permission denied", "check access to /dev/fastrpc-cdsp and /dev/dma_heap/system"}},
      {0x68, {"the DSP has restarted", "run again; if it keeps restarting, the kernel's log says why"}},
      {0x6C, kTooOld},
      {0x72,
       {"the connection was refused",
        "check that this user may open /dev/fastrpc-cdsp, and that the DSP's firmware is running"}},
      {0x200,
       {"the DSP cannot create a process",
        "install the fastrpc_shell_unsigned_3 that matches the DSP's firmware"}},
      {0x5AFF,
       {"its QEMU lacks version 1 of the interface for plug-ins",
        "use the qemu-user 7.2 of Debian 12, or do without `staffa bench --memory` and "
        "STAFFA_EMULATOR_MEMORY"}},
      {UINT32_MAX,
       {"the driver refused a request",
        "check that the DSP's firmware is running; the kernel's log says more"}},
  };
  const auto code = static_cast<uint32_t>(result);
  const auto known =
      kMeanings.find((code & kRaisedOnDsp) == kRaisedOnDsp && result != -1 ? code - kRaisedOnDsp : code);
  const Meaning meaning = known != kMeanings.end() ? known->second : Meaning{"an unknown error", kReport};
  const std::string log = last_log != nullptr ? last_log() : "";
  const std::string shortage = descriptor_shortage();
  const std::string remedy = with_remedy ? concat("; ", meaning.remedy) : "";
  return concat(log.empty() ? "" : log + ": ", meaning.cause, shortage.empty() ? remedy : shortage,
                " (FastRPC 0x", std::hex, code, ")");
}

}  // namespace staffa::hexagon
