#include "backends/hexagon/connection.h"

#include <algorithm>
#include <array>

namespace staffa::hexagon {
namespace {

// The levels that skels can be built for, newest first.
constexpr std::array kSkelLevels = {81, 79, 75, 73, 69, 68, 66};
constexpr uint32_t kCapability = 2;
constexpr int kCannotLoad = static_cast<int>(0x80000406);

std::string skel_name(int level) { return concat("libstaffa_skel_v", level, ".so"); }

template <size_t N, typename Control>
int control_request(const Control& control, uint32_t number, std::array<int32_t, N>& fields) {
  return control(number, fields.data(), static_cast<uint32_t>(sizeof(fields)));
}

std::string remedy_for_missing_skel() {
  std::error_code ignored;
  const bool was_built = std::filesystem::exists(support_folder() / skel_name(kSkelLevels.back()), ignored);
  return concat(
      "Put this release's library in one of those, which ADSP_LIBRARY_PATH lists with ';' between them.",
      was_built ? ""
                : "\n  This installation has none, as when it was built with no Hexagon compiler: "
                  "install clang-22 and lld-22, and build again.");
}

}  // namespace

std::shared_ptr<Connection> Connection::acquire() {
  static std::mutex mutex;
  static std::weak_ptr<Connection> shared;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Connection> connection = shared.lock();
  if (connection == nullptr) shared = connection = std::make_shared<Connection>();
  return connection;
}

Connection::Connection() : rpc_(FastRpc::open()), architecture_(query_architecture()) {
  enum : uint8_t { kThreadSettings = 1, kUnsignedProcess = 2, kLatency = 1 };
  constexpr int32_t kStackBytes = 64 * 1024;
  // Both are refused when other code in this process has opened the DSP. If that matters, the open says so.
  std::array<int32_t, 2> unsigned_process{FastRpc::kComputeDomain, 1};
  control_request(rpc_.session_control, kUnsignedProcess, unsigned_process);
  std::array<int32_t, 3> thread{FastRpc::kComputeDomain, -1, kStackBytes};
  control_request(rpc_.session_control, kThreadSettings, thread);

  open_skel();
  try {
    // Keeps the CPU out of deep idle during calls. Not every library supports it.
    std::array<int32_t, 2> latency{1, 100};
    rpc_.handle_control(handle_, kLatency, latency.data(), sizeof(latency));
    shake_hands();
  } catch (...) {
    rpc_.close_handle(handle_);
    throw;
  }
}

Connection::~Connection() { rpc_.close_handle(handle_); }

int Connection::query_architecture() const {
  constexpr int32_t kArchitecture = 6;
  std::array<int32_t, 3> capability{FastRpc::kComputeDomain, kArchitecture, 0};
  if (const int result = control_request(rpc_.domain_control, kCapability, capability); result != 0) {
    fail(Status::kUnavailable, "the DSP does not tell its architecture: ", rpc_.explain(result));
  }
  return (capability[2] >> 4 & 0xF) * 10 + (capability[2] & 0xF);
}

uint64_t Connection::vtcm_bytes() const {
  enum Attribute : uint8_t { kPageBytes = 4, kPages = 5 };
  const auto ask = [&](Attribute attribute) -> uint64_t {
    std::array<int32_t, 3> capability{FastRpc::kComputeDomain, attribute, 0};
    return control_request(rpc_.domain_control, kCapability, capability) == 0
               ? static_cast<uint32_t>(capability[2])
               : 0;
  };
  return ask(kPageBytes) * ask(kPages);
}

void Connection::open_skel() {
  std::vector<std::string> attempts;
  for (const int level : kSkelLevels) {
    if (level > architecture_) continue;
    skel_ = skel_name(level);
    const std::string uri = concat("file:///", skel_, "?staffa_skel_handle_invoke&_modver=1.0&_dom=cdsp");
    const int result = rpc_.open_handle(uri.c_str(), &handle_);
    if (result == 0) return;
    if (result != kCannotLoad) {
      fail(Status::kUnavailable, "the DSP does not open ", skel_, ": ", rpc_.explain(result));
    }
    attempts.push_back(skel_ + ": " + rpc_.explain(result));
  }
  if (attempts.empty()) {
    fail(Status::kUnavailable, "the DSP is a Hexagon v", architecture_, ", and Staffa needs v",
         kSkelLevels.back(), " or later");
  }
  fail(Status::kUnavailable, "the DSP loads none of Staffa's libraries.\n  ", join(attempts, "\n  "),
       "\n  Searched: ", quote(search_path()), " and FastRPC's default folders.\n  ",
       remedy_for_missing_skel());
}

void Connection::shake_hands() {
  const dsp::HelloRequest hello{dsp::kProtocolVersion};
  const dsp::Reply reply = call(dsp::Method::kHello, {{&hello, sizeof(hello)}});
  if (reply.status == dsp::Status::kWrongVersion) {
    fail(Status::kUnavailable, skel_, " is from another release of Staffa: it speaks protocol ", reply.value,
         " and this library ", dsp::kProtocolVersion, ". Replace it; it was found on ", quote(search_path()),
         " or in FastRPC's default folders");
  }
  require_ok(reply);
  workers_ = reply.workers;
}

dsp::Reply Connection::invoke(dsp::Method method, const RemoteBuffer& request,
                              std::span<const RemoteBuffer> inputs, std::span<const RemoteBuffer> outputs,
                              Priority priority) {
  dsp::Reply reply{dsp::Status::kUnanswered};
  std::array<RemoteBuffer, size_t{2} * (1 + dsp::kEdgeRegions)> arguments{request};
  auto* next = std::ranges::copy(inputs, arguments.begin() + 1).out;
  *next++ = {&reply, sizeof(reply)};
  std::ranges::copy(outputs, next);

  const PriorityLock::Turn turn(lock_, priority);
  const uint32_t scalars = dsp::pack_scalars(method, inputs.size() + 1, outputs.size() + 1);
  if (const int result = rpc_.invoke(handle_, scalars, arguments.data()); result != 0) {
    fail(Status::kDevice, "a call to the DSP failed: ", rpc_.explain(result),
         ". Release every session on it and start again");
  }
  return reply;
}

dsp::Reply Connection::call(dsp::Method method, std::initializer_list<RemoteBuffer> inputs,
                            std::initializer_list<RemoteBuffer> outputs) {
  return invoke(method, *inputs.begin(), std::span(inputs).subspan(1), outputs, Priority::kNormal);
}

void Connection::give_back(dsp::Method method, uint32_t number) noexcept {
  try {
    const dsp::ReleaseRequest request{number};
    call(method, {{&request, sizeof(request)}});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

dsp::Reply Connection::run(const dsp::RunRequest& request, std::span<const RemoteBuffer> inputs,
                           std::span<const RemoteBuffer> outputs, Priority priority, Cost& cost) {
  const dsp::Reply reply = invoke(dsp::Method::kRun, {&request, sizeof(request)}, inputs, outputs, priority);
  ++cost.dsp_calls;
  cost.dsp_cycles += static_cast<int64_t>(reply.cycles);
  if (rpc_.is_emulated()) {
    cost.dsp_packets += static_cast<int64_t>(rpc_.last_packets());
    cost.dsp_busiest_thread_packets += static_cast<int64_t>(rpc_.last_busiest_thread_packets());
  }
  return reply;
}

void require_ok(const dsp::Reply& reply) {
  switch (reply.status) {
    case dsp::Status::kOk:
      return;
    case dsp::Status::kNoMemory:
      fail(Status::kOutOfMemory, "the DSP's heap is exhausted");
    case dsp::Status::kNotMapped:
      fail(Status::kDevice, "the DSP cannot see the memory that was shared with it");
    case dsp::Status::kNoWorkers:
      fail(Status::kDevice, "the DSP cannot start a worker thread");
    case dsp::Status::kNoHvx:
      fail(Status::kDevice, "the DSP grants no 128-byte HVX unit");
    case dsp::Status::kBadCommand:
      fail(Status::kInternal, "the DSP refused command ", reply.value, " of the program as unsafe");
    default:
      fail(Status::kInternal, "the DSP refused a request, with status ", static_cast<uint32_t>(reply.status));
  }
}

Mapping::Mapping(const FastRpc& rpc, std::byte* data, uint32_t bytes)
    : rpc_(rpc), data_(data), bytes_(bytes), fd_(rpc.fd_of(data)) {
  constexpr int kMapByFd = 2;
  if (const int result = rpc.map(FastRpc::kComputeDomain, fd_, data, 0, bytes, kMapByFd); result != 0)
    fail(Status::kDevice, "the DSP cannot map ", bytes, " bytes: ", rpc.explain(result));
}

SharedBuffer::SharedBuffer(const Connection& connection, uint32_t bytes, Use use)
    : data_(connection.rpc().allocate_shared(bytes), connection.rpc().release), bytes_(bytes) {
  if (use == Use::kMapped) mapping_.emplace(connection.rpc(), data(), bytes);
}

}  // namespace staffa::hexagon
