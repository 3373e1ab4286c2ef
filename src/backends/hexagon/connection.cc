#include "backends/hexagon/connection.h"

#include <algorithm>
#include <array>

#include "backends/hexagon/skel_search.h"

namespace staffa::hexagon {
namespace {

constexpr int kCannotLoad = static_cast<int>(0x80000406);

template <size_t N, typename Control>
int control_request(const Control& control, uint32_t number, std::array<int32_t, N>& fields) {
  return control(number, fields.data(), static_cast<uint32_t>(sizeof(fields)));
}

// Held while a connection opens or closes. A new one must not find the process of the one before it.
std::recursive_mutex& opening_mutex() {
  static auto* const kMutex = new std::recursive_mutex;
  return *kMutex;
}

}  // namespace

std::shared_ptr<Connection> Connection::acquire() {
  static std::weak_ptr<Connection> shared;
  const std::scoped_lock lock(opening_mutex());
  std::shared_ptr<Connection> connection = shared.lock();
  if (connection == nullptr || connection->is_lost()) shared = connection = std::make_shared<Connection>();
  return connection;
}

Connection::Connection()
    : rpc_(FastRpc::open()), architecture_(rpc_.architecture()), watchdog_([this] { rpc_.kill_process(); }) {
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
    close();
    throw;
  }
}

Connection::~Connection() { close(); }

void Connection::close() {
  const std::scoped_lock lock(opening_mutex());
  if (!is_lost_.exchange(true)) rpc_.close_handle(handle_);
}

// For a call that has no time-out of its caller's.
Deadline Connection::patience() const { return Deadline(std::chrono::minutes(rpc_.is_emulated() ? 60 : 1)); }

void Connection::open_skel() {
  std::vector<std::string> attempts;
  for (const std::string& name : skel_names(architecture_)) {
    skel_ = name;
    const std::string uri = concat("file:///", skel_, "?staffa_skel_handle_invoke&_modver=1.0&_dom=cdsp");
    watchdog_.arm(patience());
    const int result = rpc_.open_handle(uri.c_str(), &handle_);
    watchdog_.disarm();
    if (result == 0) return;
    if (result != kCannotLoad) {
      fail(Status::kUnavailable, "the DSP does not open ", skel_, ": ", rpc_.explain(result));
    }
    const std::string path = SkelSearch::of({name}).found;
    attempts.push_back(concat(path.empty() ? name : quote(path), ": ", rpc_.explain(result, !path.empty())));
  }
  if (attempts.empty()) {
    fail(Status::kUnavailable, "the DSP is a Hexagon v", architecture_, ", and Staffa needs v",
         kOldestSkelLevel, " or later");
  }
  fail(Status::kUnavailable, "the DSP loads none of Staffa's libraries.\n  ", join(attempts, "\n  "), "\n  ",
       advice_on_missing_skel());
}

void Connection::shake_hands() {
  const dsp::HelloRequest hello{dsp::kProtocolVersion};
  const dsp::Reply reply = call(dsp::Method::kHello, {{&hello, sizeof(hello)}});
  if (reply.status == dsp::Status::kWrongVersion) {
    const std::string path = SkelSearch::of({skel_}).found;
    fail(Status::kUnavailable, skel_, " is from another release of Staffa: it speaks protocol ", reply.value,
         " and this library ", dsp::kProtocolVersion, ". Replace it; it was found ",
         path.empty() ? "in one of FastRPC's default folders" : "at " + quote(path), ", by the search path ",
         quote(search_path()));
  }
  require_ok(reply);
  workers_ = reply.workers;
}

dsp::Reply Connection::invoke(dsp::Method method, const RemoteBuffer& request,
                              std::span<const RemoteBuffer> inputs, std::span<const RemoteBuffer> outputs,
                              Priority priority, const Deadline& deadline) {
  dsp::Reply reply{dsp::Status::kUnanswered};
  std::array<RemoteBuffer, size_t{2} * (1 + dsp::kEdgeRegions)> arguments{request};
  auto* next = std::ranges::copy(inputs, arguments.begin() + 1).out;
  *next++ = {&reply, sizeof(reply)};
  std::ranges::copy(outputs, next);

  const PriorityLock::Turn turn(lock_, priority, deadline);
  if (is_lost_)
    fail(Status::kDevice, "the DSP was closed after a fault in another call. The next run opens it again");
  // Starting too late would cost every other session its program.
  deadline.check();
  const Deadline limit = deadline.is_set() ? deadline : patience();
  watchdog_.arm(limit);
  const int result = rpc_.invoke(handle_, dsp::pack_scalars(method, inputs.size() + 1, outputs.size() + 1),
                                 arguments.data());
  const bool was_cut_short = watchdog_.disarm();
  if (result == 0 && !was_cut_short) return reply;
  const std::string explanation = rpc_.explain(result);
  close();
  if (was_cut_short) limit.expire(", so the DSP was stopped. The next run opens it again");
  fail(Status::kDevice, "a call to the DSP failed: ", explanation, ". The next run opens the DSP again");
}

dsp::Reply Connection::call(dsp::Method method, std::initializer_list<RemoteBuffer> inputs,
                            std::initializer_list<RemoteBuffer> outputs, const Deadline& deadline) {
  return invoke(method, *inputs.begin(), std::span(inputs).subspan(1), outputs, Priority::kNormal, deadline);
}

void Connection::give_back(dsp::Method method, uint32_t number) noexcept {
  if (is_lost_) return;
  try {
    const dsp::ReleaseRequest request{number};
    call(method, {{&request, sizeof(request)}});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

dsp::Reply Connection::run(const dsp::RunRequest& request, std::span<const RemoteBuffer> inputs,
                           std::span<const RemoteBuffer> outputs, Priority priority, const Deadline& deadline,
                           Cost& cost) {
  const dsp::Reply reply =
      invoke(dsp::Method::kRun, {&request, sizeof(request)}, inputs, outputs, priority, deadline);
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
