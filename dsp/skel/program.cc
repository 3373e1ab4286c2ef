#include "skel/program.h"

#include "protocol/check.h"
#include "protocol/size.h"
#include "skel/resources.h"

namespace staffa::dsp {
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

bool Program::bind_state(const StateRequest& request, const Buffer& buffer) {
  for (uint32_t i = 0; i < kStateRegions; ++i) {
    const Region region = state_region(i);
    if (bytes(region) == 0) continue;
    if (uint64_t{request.starts[i]} + bytes(region) > buffer.bytes) return false;
    base(region) = static_cast<uint8_t*>(buffer.data) + request.starts[i];
    if (reinterpret_cast<uintptr_t>(base(region)) % kVectorBytes != 0) return false;
  }
  return true;
}

bool Program::bind_residents(const Buffer& places, const PinnedBuffers& pinned) {
  if (places.bytes != resident_count_ * sizeof(ResidentPlace)) return false;
  for (uint32_t i = 0; i < resident_count_; ++i) {
    ResidentPlace place;
    __builtin_memcpy(&place, static_cast<const uint8_t*>(places.data) + i * sizeof(place), sizeof(place));
    const Buffer buffer = pinned.find(place.pinned);
    if (uint64_t{place.offset} + residents_.get()[i].bytes > buffer.bytes) return false;
    const uint8_t* start = regions_.get()[kRegionCount + i] =
        static_cast<uint8_t*>(buffer.data) + place.offset;
    if (reinterpret_cast<uintptr_t>(start) % kVectorBytes != 0) return false;
  }
  return true;
}

Reply Program::load(const Buffer& residents, const Buffer& commands, UserLibraries& libraries,
                    WorkerPool& pool) {
  if (commands.bytes % sizeof(Command) != 0 || residents.bytes % sizeof(ResidentRegion) != 0 ||
      bytes(Region::kTiles) > request_.vtcm.bytes) {
    return {Status::kBadRequest};
  }
  resident_count_ = residents.bytes / sizeof(ResidentRegion);
  if (!regions_.allocate(kRegionCount + resident_count_) || !residents_.allocate(resident_count_))
    return {Status::kNoMemory};
  if (resident_count_ > 0) __builtin_memcpy(residents_.get(), residents.data, residents.bytes);
  command_count_ = commands.bytes / sizeof(Command);
  if (command_count_ > 0) {
    const Size bytes = Size(command_count_) * sizeof(LoadedCommand);
    commands_ =
        bytes.value() < Size::kTooLarge ? static_cast<LoadedCommand*>(__wrap_malloc(bytes.value())) : nullptr;
    if (commands_ == nullptr) return {Status::kNoMemory};
  }
  for (uint32_t i = 0; i < command_count_; ++i) {
    Command& command = commands_[i].command;
    __builtin_memcpy(&command, static_cast<const uint8_t*>(commands.data) + i * sizeof(Command),
                     sizeof(Command));
    const Command* before = i > 0 ? &commands_[i - 1].command : nullptr;
    const bool overlaps_soundly =
        command.overlaps == 0 ||
        (before != nullptr && may_overlap(command.opcode) && may_overlap(before->opcode));
    if (!overlaps_soundly || (command.is_solo != 0 && !may_overlap(command.opcode)) ||
        !is_safe(command, request_.region_bytes, pool.count(), {residents_.get(), resident_count_})) {
      return {Status::kBadCommand, i};
    }
    commands_[i].fetch = FirstFetch::of(command, before, pool.count());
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
    if (commands_[i].command.opcode != Opcode::kUserCall) continue;
    if (operations_.get() == nullptr && !operations_.allocate(command_count_)) return {Status::kNoMemory};
    UserOperation* operation = operations_.get()[i] =
        new UserOperation(libraries, pool, {regions_.get(), request_.region_bytes});
    Reply reply = operation != nullptr ? operation->create(commands_[i].command.user_call, number_)
                                       : Reply{Status::kNoMemory};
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
  const StopWord stop{base(Region::kConstants) + stop_word_offset(request_.region_bytes), request.stop_token};
  const auto is_users = [&](uint32_t i) { return commands_[i].command.opcode == Opcode::kUserCall; };
  Reply reply{Status::kOk};
  for (uint32_t i = request.first_command, after = 0; i < end && reply.status == Status::kOk; i = after) {
    if (i > request.first_command && stop.is_set()) return {Status::kStopped, i};
    after = operations_.get() != nullptr ? i + 1 : end;
    if (is_users(i)) {
      reply = operations_.get()[i]->execute(fast);
      reply.value = i;
    } else {
      while (after < end && !is_users(after)) ++after;
      reply = CommandRun{commands_, i, after, regions_.get(), stop, needs_matrix_unit()}(pool);
    }
  }
  reply.used_vtcm = fast != nullptr;
  return reply;
}

}  // namespace staffa::dsp
