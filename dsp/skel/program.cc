#include "skel/program.h"

#include "kernels/kernels.h"
#include "protocol/check.h"
#include "skel/resources.h"

namespace staffa::dsp {
namespace {

// Has at most `most` workers call `kernel(body, worker)`.
template <typename Body>
Reply run_on_workers(void (*kernel)(const Body&, const Worker&), const Body& body, uint8_t* const* regions,
                     WorkerPool& pool, uint32_t most) {
  Fault faults[kMaxWorkers];
  const uint32_t reporters = requires { Body::kMayFault; } ? pool.count() : 0;
  for (uint32_t w = 0; w < reporters; ++w) faults[w].has_bad_index = false;
  const auto work = [&](uint32_t index, uint32_t count) {
    kernel(body, {regions, index, count, faults + index});
  };
  const Status status = pool.run([](const void* job, uint32_t index,
                                    uint32_t count) { (*static_cast<decltype(&work)>(job))(index, count); },
                                 &work, most);
  for (uint32_t w = 0; w < reporters; ++w) {
    if (faults[w].has_bad_index) return {.status = Status::kBadIndex, .bad_index = faults[w].bad_index};
  }
  return {status};
}

template <typename Body>
Reply run_kernel(const Body& body, uint8_t* const* regions, WorkerPool& pool) {
  if constexpr (requires { prepare(body, Worker{}); }) {
    const Reply reply = run_on_workers(prepare, body, regions, pool, kMaxWorkers);
    if (reply.status != Status::kOk) return reply;
  }
  return run_on_workers(run, body, regions, pool, useful_workers(body));
}

// Commands that run at the same time.
struct Stretch {
  const Command* begin;
  const Command* end;
  uint8_t* const* regions;
};

void run_vector_commands(const void* job, uint32_t index, uint32_t count) {
  const Stretch& stretch = *static_cast<const Stretch*>(job);
  Worker worker{stretch.regions, index, count};
  for (const Command* command = stretch.begin; command != stretch.end; ++command) {
    if (command->opcode == Opcode::kMatrixProduct) continue;
    if (command->is_solo == 0 || worker.index == 0) {
      worker.count = command->is_solo != 0 ? 1 : count;
      visit(*command, [&]<typename Body>(const Body& body) {
        if constexpr (!__is_same(Body, UserCall)) run(body, worker);
        return true;
      });
    }
    // The larger shares go round.
    if (++worker.index == count) worker.index = 0;
  }
}

// The calling thread drives the matrix unit while the workers do the rest.
Reply run_stretch(const Stretch& stretch, WorkerPool& pool) {
  const Command* first_other = stretch.begin;
  while (first_other != stretch.end && first_other->opcode == Opcode::kMatrixProduct) ++first_other;
  const Stretch others{first_other, stretch.end, stretch.regions};
  if (first_other != stretch.end) pool.wake(run_vector_commands, &others);
  for (const Command* command = stretch.begin; command != stretch.end; ++command) {
    if (command->opcode == Opcode::kMatrixProduct) run(command->matrix_product, {stretch.regions, 0, 1});
  }
  return {first_other != stretch.end ? pool.join() : Status::kOk};
}

}  // namespace

Program::~Program() {
  for (uint32_t i = 0; operations_.get() != nullptr && i < command_count_; ++i) delete operations_.get()[i];
  unmap(Region::kConstants, request_.constants);
  unmap(Region::kArena, request_.arena);
  for (uint32_t i = 0; i < kWeightRegions; ++i) unmap(weight_region(i), request_.weights[i]);
  if (commands_ != nullptr) __wrap_free(commands_);
}

uint32_t Program::mapped_bytes(Region region) const {
  if (region == Region::kArena) return arena_buffer_bytes(request_.region_bytes);
  return region == Region::kConstants ? constants_buffer_bytes(request_.region_bytes) : bytes(region);
}

uint32_t Program::read_stop_word() {
  uint8_t* word = base(Region::kConstants) + stop_word_offset(request_.region_bytes);
  drop_cached_lines({word, sizeof(uint32_t)});
  return *reinterpret_cast<const volatile uint32_t*>(word);
}

bool Program::bind(Region first, const Buffers& buffers) {
  for (uint32_t i = 0; i < kEdgeRegions; ++i) {
    const auto region = static_cast<Region>(index_of(first) + i);
    const Buffer& buffer = buffers.items[i];
    base(region) = static_cast<uint8_t*>(buffer.data);
    if (buffer.bytes < bytes(region) || reinterpret_cast<uintptr_t>(buffer.data) % kVectorBytes != 0)
      return false;
  }
  return true;
}

Reply Program::load(const Buffer& commands, UserLibraries& libraries, WorkerPool& pool) {
  if (commands.bytes % sizeof(Command) != 0 || bytes(Region::kTiles) > request_.vtcm.bytes)
    return {Status::kBadRequest};
  command_count_ = commands.bytes / sizeof(Command);
  if (command_count_ > 0) {
    commands_ = static_cast<Command*>(__wrap_malloc(commands.bytes));
    if (commands_ == nullptr) return {Status::kNoMemory};
    __builtin_memcpy(commands_, commands.data, commands.bytes);
  }
  for (uint32_t i = 0; i < command_count_; ++i) {
    const bool overlaps_soundly = commands_[i].overlaps == 0 || (i > 0 && may_overlap(commands_[i].opcode) &&
                                                                 may_overlap(commands_[i - 1].opcode));
    if (!overlaps_soundly || !is_safe(commands_[i], request_.region_bytes, pool.count()))
      return {Status::kBadCommand, i};
  }
  if (!map(Region::kConstants, request_.constants) || !map(Region::kArena, request_.arena)) {
    return {Status::kNotMapped};
  }
  for (uint32_t i = 0; i < kWeightRegions; ++i) {
    if (bytes(weight_region(i)) > 0 && !map(weight_region(i), request_.weights[i]))
      return {Status::kNotMapped};
  }
  return create_operations(libraries, pool);
}

Reply Program::create_operations(UserLibraries& libraries, WorkerPool& pool) {
  for (uint32_t i = 0; i < command_count_; ++i) {
    if (commands_[i].opcode != Opcode::kUserCall) continue;
    if (operations_.get() == nullptr && !operations_.allocate(command_count_)) return {Status::kNoMemory};
    UserOperation* operation = operations_.get()[i] =
        new UserOperation(libraries, pool, {regions_, request_.region_bytes});
    Reply reply =
        operation != nullptr ? operation->create(commands_[i].user_call, number_) : Reply{Status::kNoMemory};
    reply.value = i;
    if (reply.status != Status::kOk) return reply;
  }
  return {Status::kOk, number_};
}

Reply Program::run(const RunRequest& request, const Buffers& inputs, const Buffers& outputs, WorkerPool& pool,
                   MatrixPower& power) {
  if (uint64_t{request.first_command} + request.command_count > command_count_ ||
      !bind(Region::kInput, inputs) || !bind(Region::kOutput, outputs)) {
    return {Status::kBadRequest};
  }
  if (!needs_matrix_unit()) {
    const VtcmLease vtcm(bytes(Region::kFast), operations_.get() != nullptr);
    return run_commands(request, vtcm.memory(), pool);
  }
  const bool saves_power = request.vote.target < Corner::kTurbo;
  const MatrixLease lease(power, !saves_power, request_.vtcm);
  if (lease.status() != Status::kOk) return {lease.status()};
  base(Region::kTiles) = lease.memory();
  const uint32_t start = request_.fast_start;
  const bool has_room = start >= bytes(Region::kTiles) && start % kVectorBytes == 0 &&
                        uint64_t{start} + bytes(Region::kFast) <= request_.vtcm.bytes;
  return run_commands(request, has_room ? lease.memory() + start : nullptr, pool);
}

Reply Program::run_commands(const RunRequest& request, uint8_t* fast, WorkerPool& pool) {
  base(Region::kFast) =
      fast != nullptr ? fast : base(Region::kArena) + mapped_bytes(Region::kArena) - bytes(Region::kFast);
  const uint32_t end = request.first_command + request.command_count;
  Reply reply{Status::kOk};
  for (uint32_t i = request.first_command, after = 0; i < end && reply.status == Status::kOk; i = after) {
    if (request.stop_token != 0 && i > request.first_command && read_stop_word() == request.stop_token)
      return {Status::kStopped, i};
    for (after = i + 1; after < end && commands_[after].overlaps != 0;) ++after;
    if (after > i + 1 || commands_[i].opcode == Opcode::kMatrixProduct) {
      reply = run_stretch({commands_ + i, commands_ + after, regions_}, pool);
    } else {
      reply = visit(commands_[i], [&]<typename Body>(const Body& body) {
        if constexpr (__is_same(Body, UserCall)) {
          return operations_.get()[i]->execute(fast);
        } else {
          return run_kernel(body, regions_, pool);
        }
      });
    }
    reply.value = i;
  }
  reply.used_vtcm = fast != nullptr;
  return reply;
}

}  // namespace staffa::dsp
