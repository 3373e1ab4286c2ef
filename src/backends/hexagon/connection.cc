#include "backends/hexagon/connection.h"

#include <algorithm>
#include <array>

#include "backends/hexagon/board.h"
#include "backends/hexagon/carried_skels.h"
#include "backends/hexagon/search_path.h"
#include "backends/hexagon/skel_search.h"
#include "base/system.h"

namespace staffa::hexagon {
namespace {

constexpr int kCannotLoad = static_cast<int>(0x80000406);

template <size_t N, typename Control>
int control_request(const Control& control, uint32_t number, std::array<int32_t, N>& fields) {
  return control(number, fields.data(), static_cast<uint32_t>(sizeof(fields)));
}

struct Opening {
  // Held while a connection opens or closes. A new one must not find the process of the one before it.
  std::recursive_mutex mutex;
  std::weak_ptr<Connection> shared;
};

}  // namespace

std::shared_ptr<Connection> Connection::acquire() {
  auto& [mutex, shared] = per_process<Opening>();
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Connection> connection = shared.lock();
  if (connection == nullptr || connection->is_lost())
    shared = connection = bind_to_process(std::make_unique<Connection>());
  return connection;
}

Connection::Connection()
    : rpc_(FastRpc::open()),
      architecture_(rpc_.architecture()),
      watchdog_([this] { return rpc_.kill_process(); }) {
  const SignalsBlocked blocked;
  enum : uint8_t { kThreadSettings = 1, kUnsignedProcess = 2, kLatency = 1 };
  constexpr int32_t kStackBytes = 64 * 1024;
  // Both are refused when other code in this process has opened the DSP. If that matters, the open says so.
  std::array<int32_t, 2> unsigned_process{FastRpc::kComputeDomain, 1};
  control_request(rpc_.session_control, kUnsignedProcess, unsigned_process);
  std::array<int32_t, 3> thread{FastRpc::kComputeDomain, -1, kStackBytes};
  control_request(rpc_.session_control, kThreadSettings, thread);

  FastRpc::use().begin();
  try {
    open_skel();
    // Keeps the CPU out of deep idle during calls. Not every library supports it.
    std::array<int32_t, 2> latency{1, 100};
    if (rpc_.handle_control != nullptr)
      rpc_.handle_control(handle_, kLatency, latency.data(), sizeof(latency));
    shake_hands();
  } catch (...) {
    close();
    throw;
  }
}

Connection::~Connection() { close(); }

void Connection::close() {
  const std::scoped_lock lock(per_process<Opening>().mutex);
  if (is_lost_.exchange(true)) return;
  const SignalsBlocked blocked;
  if (handle_ != 0) rpc_.close_handle(handle_);
  FastRpc::use().end();
}

// For a call that has no time-out of its caller's.
std::chrono::milliseconds Connection::patience() const {
  return std::chrono::minutes(rpc_.is_emulated() ? 60 : 1);
}

void Connection::open_skel() {
  std::vector<std::string> attempts;
  for (const std::string& name : skel_names(architecture_)) {
    skel_ = name;
    try {
      write_carried_skel(name);
    } catch (const Error& error) {
      // The program may have put a copy on the search path.
      attempts.push_back(concat(error.what(), "; name a folder for it in STAFFA_CACHE"));
    }
    const std::string uri = concat("file:///", skel_, "?staffa_skel_handle_invoke&_modver=1.0&_dom=cdsp");
    watchdog_.arm(Deadline(patience()));
    uint64_t opened = 0;
    const int result = rpc_.open_handle(uri.c_str(), &opened);
    watchdog_.disarm();
    if (result == 0) {
      handle_ = opened;
      return;
    }
    if (result != kCannotLoad) {
      std::vector<std::string> lines = {rpc_.explain(result)};
      if (!rpc_.is_emulated()) std::ranges::move(board_problems(), std::back_inserter(lines));
      fail(Status::kUnavailable, "the DSP does not open ", skel_, ": ", join(lines, "\n  "),
           advice_on_signing());
    }
    const std::string path = SkelSearch::of({name}).found;
    attempts.push_back(concat(path.empty() ? name : quote(path), ": ", rpc_.explain(result, !path.empty())));
  }
  if (attempts.empty()) {
    fail(Status::kUnavailable, "the DSP is a Hexagon v", architecture_, ", and Staffa needs v",
         kOldestSkelLevel, " or later");
  }
  fail(Status::kUnavailable, "the DSP loads none of Staffa's libraries.\n  ", join(attempts, "\n  "), "\n  ",
       advice_on_missing_skel(), advice_on_signing());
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
  const dsp::Greeting& greeting = reply.greeting;
  // A system that lacks the skel's query may still tell the driver.
  const uint64_t vtcm_bytes = greeting.vtcm_bytes != 0 ? greeting.vtcm_bytes : rpc_.vtcm_bytes();
  target_ = {greeting.level, reply.workers, static_cast<int64_t>(vtcm_bytes)};
  offers_matrix_unit_ = greeting.has_matrix_unit != 0;
}

UnitTrial Connection::try_matrix_unit(std::shared_ptr<Connection>& connection) {
  for (bool may_retry = true;; may_retry = false) {
    try {
      const std::scoped_lock lock(connection->trial_mutex_);
      if (!connection->trial_ || !connection->trial_->is_final)
        connection->trial_ = UnitTrial::run(*connection);
      return *connection->trial_;
    } catch (const Error& error) {
      const bool blames_unit = connection->has_failed_in_trial_;
      if (!connection->is_lost() || !(blames_unit || may_retry)) throw;
      connection = acquire();
      if (!blames_unit) continue;
      const std::scoped_lock lock(connection->trial_mutex_);
      return connection->trial_.emplace(UnitTrial::lacking(concat("its test failed: ", error.what())));
    }
  }
}

dsp::Reply Connection::invoke(dsp::Method method, const RemoteBuffer& request,
                              std::span<const RemoteBuffer> inputs, std::span<const RemoteBuffer> outputs,
                              Priority priority, const Deadline& deadline,
                              std::function<void()> ask_to_stop) {
  dsp::Reply reply{dsp::Status::kUnanswered};
  std::array<RemoteBuffer, size_t{2} * (1 + dsp::kEdgeRegions)> arguments{request};
  auto* next = std::ranges::copy(inputs, arguments.begin() + 1).out;
  *next++ = {&reply, sizeof(reply)};
  std::ranges::copy(outputs, next);

  const PriorityLock::Turn turn(lock_, priority, deadline);
  if (is_lost_)
    fail(Status::kDevice, "the DSP was closed after a fault in another call. The next run opens it again");
  deadline.check();
  const Deadline limit = deadline.or_within(patience());
  // After a signal, Linux's driver fails the call, or sends it a second time.
  const SignalsBlocked blocked;
  watchdog_.arm(limit, std::move(ask_to_stop));
  const int result = rpc_.invoke(handle_, dsp::pack_scalars(method, inputs.size() + 1, outputs.size() + 1),
                                 arguments.data());
  using enum Watchdog::Step;
  const Watchdog::Step step = watchdog_.disarm();
  if (result == 0 && step != kForced) {
    if (step == kNone || method != dsp::Method::kRun) return reply;
    limit.expire(step == kAsked ? "" : "; this FastRPC cannot stop the DSP, so the call ended late");
  }
  const std::string explanation = rpc_.explain(result);
  has_failed_in_trial_ = method == dsp::Method::kTryMatrixUnit;
  close();
  if (step == kForced || step == kFailedToForce)
    limit.expire(", so the DSP was stopped. The next run opens it again");
  fail(Status::kDevice, "a call to the DSP failed: ", explanation, ". The next run opens the DSP again");
}

dsp::Reply Connection::call(dsp::Method method, std::initializer_list<RemoteBuffer> inputs,
                            std::initializer_list<RemoteBuffer> outputs, const Deadline& deadline) {
  return invoke(method, *inputs.begin(), std::span(inputs).subspan(1), outputs, Priority::kNormal, deadline);
}

void Connection::give_back(dsp::Method method, uint32_t number) noexcept {
  if (is_lost()) return;
  try {
    const dsp::ReleaseRequest request{number};
    call(method, {{&request, sizeof(request)}});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

dsp::Reply Connection::run(const RemoteBuffer& request, std::span<const RemoteBuffer> inputs,
                           std::span<const RemoteBuffer> outputs, Priority priority, const Deadline& deadline,
                           std::function<void()> ask_to_stop, Cost& cost) {
  const dsp::Reply reply =
      invoke(dsp::Method::kRun, request, inputs, outputs, priority, deadline, std::move(ask_to_stop));
  ++cost.dsp_calls;
  cost.dsp_cycles += static_cast<int64_t>(reply.cycles);
  if (rpc_.is_emulated()) {
    cost.dsp_packets += static_cast<int64_t>(rpc_.last_packets());
    cost.dsp_busiest_thread_packets += static_cast<int64_t>(rpc_.last_busiest_thread_packets());
    EmulatedCounts counts{};
    rpc_.last_counts(&counts);
    cost.dsp_matrix_multiplies += static_cast<int64_t>(counts.matrix_multiplies);
    cost.dsp_matrix_stores += static_cast<int64_t>(counts.matrix_stores);
    cost.dsp_joins += static_cast<int64_t>(counts.joins);
    cost.dsp_issue_cycles += static_cast<int64_t>(counts.issue_cycles);
    cost.dsp_modelled_cycles += static_cast<int64_t>(counts.modelled_cycles);
    cost.dsp_ddr_bytes += static_cast<int64_t>(counts.ddr_bytes);
    for (size_t cause = 0; cause < cost.dsp_stalls.size(); ++cause)
      cost.dsp_stalls[cause] += static_cast<int64_t>(counts.stalls[cause]);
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

}  // namespace staffa::hexagon
