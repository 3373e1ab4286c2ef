#include "skel/command_run.h"

#include "kernels/kernels.h"
#include "skel/pinned_buffers.h"

namespace staffa::dsp {
namespace {

// What the threads of one run share.
struct Shared {
  CommandRun run;
  Barrier& barrier;
  uint32_t workers;
  // The run ends at the join before this command. A thread sets it before it comes to that join.
  const LoadedCommand* halt;
  Fault faults[kMaxWorkers];
};

// One thread's way through the commands.
class Walk {
 public:
  Walk(Shared& shared, uint32_t index)
      : shared_(shared),
        seat_{index, index < shared.workers},
        worker_{shared.run.regions, index, shared.workers, shared.faults + index} {}

  // The caller's seat is the one after the workers'.
  template <bool kIsWorker>
  void run() {
    const LoadedCommand* const end = shared_.run.commands + shared_.run.end;
    const bool watches_stop = seat_.index == 0 && shared_.run.stop.token != 0;
    for (const LoadedCommand* command = shared_.run.commands + shared_.run.first;;) {
      fetch_to_l1(command + 1);
      if (!(kIsWorker ? work_on(*command) : drive(command->command))) return;
      if (++command == end) return;
      fetch_to_l1(reinterpret_cast<const uint8_t*>(command) + kL1LineBytes);
      fetch_to_l1(reinterpret_cast<const uint8_t*>(command) + 2 * kL1LineBytes);
      fetch_to_l1(reinterpret_cast<const uint8_t*>(command) + 3 * kL1LineBytes);
      if (command->command.overlaps != 0) {
        // The larger shares go round.
        if (++worker_.index >= shared_.workers) worker_.index = 0;
        continue;
      }
      worker_.index = seat_.index;
      if (watches_stop && shared_.run.stop.is_set()) halt_before(command);
      if (!shared_.barrier.join(seat_) || __atomic_load_n(&shared_.halt, __ATOMIC_RELAXED) <= command) return;
    }
  }

 private:
  template <typename Body>
  static constexpr bool kPrepares = requires(Body body) { prepare(body, Worker{}); };

  void halt_before(const LoadedCommand* command) {
    __atomic_store_n(&shared_.halt, command, __ATOMIC_RELAXED);
  }

  // These two give false if the run was abandoned.
  bool drive(const Command& command) {
    if (command.opcode == Opcode::kMatrixProduct) {
      dsp::run(command.matrix_product, {worker_.regions, 0, 1});
      return true;
    }
    const bool prepares = visit(command, []<typename Body>(const Body&) { return kPrepares<Body>; });
    return !prepares || shared_.barrier.join(seat_);
  }

  bool work_on(const LoadedCommand& loaded) {
    const Command& command = loaded.command;
    if (command.is_solo != 0 && worker_.index != 0) return true;
    loaded.fetch(worker_);
    return visit(command, [&]<typename Body>(const Body& body) {
      if constexpr (kPrepares<Body>) {
        prepare(body, worker_);
        if (!shared_.barrier.join(seat_)) return false;
      }
      if constexpr (!__is_same(Body, UserCall) && !__is_same(Body, MatrixProduct)) {
        worker_.count = command.is_solo != 0 ? 1 : least(shared_.workers, useful_workers(body));
        if (worker_.index < worker_.count) dsp::run(body, worker_);
        worker_.count = shared_.workers;
      }
      if constexpr (requires { Body::kMayFault; }) {
        if (worker_.fault->has_bad_index) halt_before(&loaded + 1);
      }
      return true;
    });
  }

  Shared& shared_;
  Barrier::Seat seat_;
  Worker worker_;
};

}  // namespace

uint32_t StopWord::read() const {
  drop_cached_lines({place, sizeof(uint32_t)});
  return *reinterpret_cast<const volatile uint32_t*>(place);
}

Reply CommandRun::operator()(WorkerPool& pool) const {
  Shared shared{*this, pool.barrier(), pool.count_beside(uses_unit ? 1 : 0), commands + end};
  pool.wake([](const void* argument, uint32_t index,
               uint32_t) { Walk(*static_cast<Shared*>(const_cast<void*>(argument)), index).run<true>(); },
            &shared, shared.workers, uses_unit);
  if (uses_unit) Walk(shared, shared.workers).run<false>();
  if (const Status status = pool.join(); status != Status::kOk) return {status};
  const auto halt = static_cast<uint32_t>(shared.halt - commands);
  for (const Fault& fault : shared.faults) {
    if (fault.has_bad_index)
      return {.status = Status::kBadIndex, .value = halt - 1, .bad_index = fault.bad_index};
  }
  return {halt < end ? Status::kStopped : Status::kOk, halt};
}

}  // namespace staffa::dsp
