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
  if (commands.bytes % sizeof(Command) != 0) return {Status::kBadRequest};
  command_count_ = commands.bytes / sizeof(Command);
  if (command_count_ > 0) {
    commands_ = static_cast<Command*>(__wrap_malloc(commands.bytes));
    if (commands_ == nullptr) return {Status::kNoMemory};
    __builtin_memcpy(commands_, commands.data, commands.bytes);
  }
  for (uint32_t i = 0; i < command_count_; ++i) {
    if (!is_safe(commands_[i], request_.region_bytes, pool.count())) return {Status::kBadCommand, i};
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

Reply Program::run(const RunRequest& request, const Buffers& inputs, const Buffers& outputs,
                   WorkerPool& pool) {
  if (uint64_t{request.first_command} + request.command_count > command_count_ ||
      !bind(Region::kInput, inputs) || !bind(Region::kOutput, outputs)) {
    return {Status::kBadRequest};
  }
  const VtcmLease vtcm(bytes(Region::kFast), operations_.get() != nullptr);
  base(Region::kFast) = vtcm.memory() != nullptr
                            ? vtcm.memory()
                            : base(Region::kArena) + mapped_bytes(Region::kArena) - bytes(Region::kFast);
  Reply reply{Status::kOk};
  for (uint32_t i = request.first_command;
       i - request.first_command < request.command_count && reply.status == Status::kOk; ++i) {
    if (request.stop_token != 0 && i > request.first_command && read_stop_word() == request.stop_token)
      return {Status::kStopped, i};
    reply = visit(commands_[i], [&]<typename Body>(const Body& body) {
      if constexpr (__is_same(Body, UserCall)) {
        return operations_.get()[i]->execute(vtcm.memory());
      } else {
        return run_kernel(body, regions_, pool);
      }
    });
    reply.value = i;
  }
  reply.used_vtcm = vtcm.memory() != nullptr;
  return reply;
}

}  // namespace staffa::dsp
