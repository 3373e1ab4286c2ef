#include "host/domain.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "host/quirks.h"
#include "host/uri.h"

namespace fastrpc_emulator {
namespace {

uint32_t setting(const std::string& name, uint32_t fallback, uint32_t low, uint32_t high) {
  const char* variable = std::getenv(name.c_str());
  if (variable == nullptr) return fallback;
  const char* end = variable + std::strlen(variable);
  uint32_t value = 0;
  if (std::from_chars(variable, end, value).ptr != end || value < low || value > high) {
    throw Failure(kBadArgument,
                  name + " must be a number from " + std::to_string(low) + " to " + std::to_string(high));
  }
  return value;
}

uint32_t vtcm_page_kibibytes() {
  const uint32_t size = setting("STAFFA_EMULATOR_VTCM_PAGE_KIB", 0, 4, 65536);
  if ((size & (size - 1)) != 0)
    throw Failure(kBadArgument, "STAFFA_EMULATOR_VTCM_PAGE_KIB must be a power of two");
  return size;
}

}  // namespace

Device Domain::device() const {
  if (running_) return running_->device;
  const uint32_t architecture = setting("STAFFA_EMULATOR_ARCH", 73, 60, 99);
  const uint32_t units = setting("STAFFA_EMULATOR_HVX_UNITS", 4, 1, 8);
  return {architecture,
          units,
          stack_bytes_,
          priority_,
          1024 * setting("STAFFA_EMULATOR_VTCM_KIB", 8192, 0, 65536),
          1024 * vtcm_page_kibibytes(),
          0,
          setting("STAFFA_EMULATOR_INCOHERENT", 0, 0, 1),
          has(Quirk::kNoBusVotes),
          has(Quirk::kNoThreadCount) ? 0 : std::max(units, architecture < 68 ? 4U : 6U),
          has(Quirk::kBusyHvx),
          setting("STAFFA_EMULATOR_MEMORY", 0, 0, 1)};
}

Trouble Domain::inject(std::string_view function, uint32_t method) {
  const auto [result, trouble] = faults_.next(function, method);
  if (result == 0) return trouble;
  // After these a device's process is gone, and stays so until every handle is closed.
  if (result == kOnDsp + kBadState || result == kConnectionReset || result == kNoSuchService ||
      result == kInterrupted)
    Process::kill_running();
  throw Failure(result, "injected");
}

void Domain::allow_unsigned(bool allowed) {
  if (running_ && allowed != unsigned_allowed_) {
    throw Failure(kWrongState, "the DSP's process is already running");
  }
  unsigned_allowed_ = allowed;
}

void Domain::configure_thread(int32_t priority, int32_t stack_bytes) {
  const bool priority_fits = priority == -1 || (priority >= 1 && priority <= 255);
  const bool stack_fits = stack_bytes == -1 || (stack_bytes >= 16 << 10 && stack_bytes <= 8 << 20);
  if (!priority_fits || !stack_fits) {
    throw Failure(kBadArgument, "the priority or the stack size is out of range");
  }
  if (priority != -1) priority_ = priority;
  if (stack_bytes != -1) stack_bytes_ = stack_bytes;
}

void* Domain::allocate(size_t bytes) {
  inject("alloc");
  auto memory = std::make_unique<SharedMemory>(bytes);
  memory->registrations = has(Quirk::kNoRegistration) ? 0 : 1;
  std::byte* base = memory->data();
  memory_[base] = std::move(memory);
  return base;
}

void Domain::add_registration(void* base, uint32_t bytes, int fd) {
  auto* start = static_cast<std::byte*>(base);
  ++memory_.try_emplace(start, std::make_unique<SharedMemory>(start, bytes, fd)).first->second->registrations;
}

void Domain::drop_registration(void* base) {
  const auto entry = memory_.find(static_cast<std::byte*>(base));
  if (entry != memory_.end() && --entry->second->registrations == 0 && !entry->second->is_own())
    release(base);
}

void Domain::release(void* base) {
  const auto entry = memory_.extract(static_cast<std::byte*>(base));
  if (entry.empty()) return;
  if (const auto behind = cpu_cache_.remove(entry.mapped()->fd())) forget(*behind);
  forget(*entry.mapped());
}

int Domain::fd_of(void* base) const {
  const auto entry = memory_.find(static_cast<std::byte*>(base));
  return entry != memory_.end() ? entry->second->fd() : -1;
}

void Domain::map_fd(int fd, void* base, size_t bytes) {
  inject("map");
  const SharedMemory* memory = holder_of({base, bytes});
  if (memory == nullptr || fd_of(base) != fd) {
    throw Failure(kBadArgument, "the fd and the range are no rpcmem buffer");
  }
  running().process.ask(
      {.action = Action::kPublishFd,
       .address = address_of(running().device.is_incoherent != 0 ? cpu_cache_.add(*memory) : *memory),
       .bytes = static_cast<uint32_t>(bytes),
       .fd = fd});
}

void Domain::unmap_fd(int fd) { running().process.ask({.action = Action::kWithdrawFd, .fd = fd}); }

uint32_t Domain::map_to_address(int fd, void* base, size_t bytes) {
  map_fd(fd, base, bytes);
  const uint32_t address = running().process.ask({.action = Action::kHoldFd, .fd = fd}).address;
  running().held_fds[address] = fd;
  return address;
}

void Domain::unmap_address(uint32_t address) {
  const auto entry = running().held_fds.extract(address);
  if (entry.empty()) throw Failure(kBadArgument, "nothing is mapped at the address");
  running().process.ask({.action = Action::kDropFd, .fd = entry.mapped()});
  unmap_fd(entry.mapped());
}

Domain::Running& Domain::running() {
  if (!running_) throw Failure(kWrongState, "no handle is open");
  return *running_;
}

uint32_t Domain::load(const std::string& uri) {
  const Module module = resolve(uri);
  if (!unsigned_allowed_) {
    throw Failure(kOnDsp + kCannotLoad, "a signed process does not load an unsigned library");
  }
  if (!running_) {
    Device settings = device();
    settings.refuses_votes = faults_.next("vote").result;
    running_.emplace(settings);
  }
  uint32_t& entry = running_->entries[module.path + '?' + module.symbol];
  if (entry != 0) return entry;

  const Descriptor file(::open(module.path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (fstat(file.get(), &status) != 0) throw Failure(kOnDsp + kCannotLoad, "cannot read " + module.path);
  Request request{.action = Action::kLoad, .bytes = static_cast<uint32_t>(status.st_size)};
  module.symbol.copy(request.symbol, kMaxText - 1);
  return entry = running_->process.ask(request, file.get()).address;
}

uint64_t Domain::open(const std::string& uri) {
  try {
    inject("open");
    Handle handle{.entry = load(uri)};
    auto length = static_cast<uint32_t>(uri.size() + 1);
    const std::array<Argument, 2> arguments{
        {{&length, sizeof(length)}, {const_cast<char*>(uri.c_str()), length}}};
    handle.context = call(handle, kOpenScalars, arguments.data()).handle;
    if (handle.context == 0) {
      throw Failure(kOnDsp + kBadArgument, "the library's open method gave no context");
    }
    handles_[++last_handle_] = handle;
    return last_handle_;
  } catch (const Failure&) {
    if (handles_.empty()) running_.reset();
    throw;
  }
}

void Domain::require_open(uint64_t handle) const {
  if (!handles_.contains(handle)) throw Failure(kBadArgument, "the handle is not open");
}

void Domain::close(uint64_t handle) {
  require_open(handle);
  const Handle closed = handles_.extract(handle).mapped();
  // As on a device, the last handle takes the process with it, and its close method is never called.
  if (handles_.empty()) return running_.reset();
  call(closed, kCloseScalars, nullptr);
}

Reply Domain::invoke(uint64_t handle, uint32_t scalars, const Argument* arguments, bool continues_inference) {
  require_open(handle);
  const uint32_t method = scalars >> 24 & 0x1F;
  if (method < 2 || (scalars & 0xFF) != 0 || input_buffers(scalars) + output_buffers(scalars) > kMaxBuffers) {
    throw Failure(kUnsupported, "the emulator passes up to 32 buffers and no handles, to methods 2 and up");
  }
  return call(handles_.at(handle), scalars, arguments, inject("invoke", method), continues_inference);
}

// Shared memory is passed where it lies. Other memory is copied, at no better than 8-byte alignment, and an
// output's earlier contents do not reach the DSP.
Reply Domain::call(const Handle& handle, uint32_t scalars, const Argument* arguments, Trouble trouble,
                   bool continues_inference) {
  const uint32_t inputs = input_buffers(scalars);
  const uint32_t count = inputs + output_buffers(scalars);
  std::array<size_t, kMaxBuffers> staged_at{};
  size_t staged_bytes = 8;
  for (uint32_t i = 0; i < count; ++i) {
    if (arguments[i].bytes > INT32_MAX) throw Failure(kBadArgument, "a buffer is larger than 2 GiB");
    if (arguments[i].bytes == 0 || !is_copied(arguments[i])) continue;
    staged_at[i] = std::exchange(staged_bytes, staged_bytes + (arguments[i].bytes + 7) / 8 * 8);
  }

  const SharedMemory& copies = staging(staged_bytes);
  Request request{.handle = handle.context,
                  .action = Action::kInvoke,
                  .address = handle.entry,
                  .scalars = scalars,
                  .trouble = trouble,
                  .pose = matrix_pose(),
                  .continues_inference = continues_inference};
  for (uint32_t i = 0; i < count; ++i) {
    const auto [data, bytes] = arguments[i];
    if (bytes == 0) continue;
    const SharedMemory& memory = staged_at[i] != 0 ? copies : *holder_of(arguments[i]);
    std::byte* place = staged_at[i] != 0 ? copies.data() + staged_at[i] : static_cast<std::byte*>(data);
    if (staged_at[i] != 0 && i < inputs) std::memcpy(place, data, bytes);
    if (staged_at[i] != 0 && i >= inputs) std::memset(place, 0xA5, bytes);
    auto offset = static_cast<uint32_t>(place - memory.data());
    if (staged_at[i] == 0 && has(Quirk::kDoubleOffset)) offset += offset % 4096;
    request.buffers[i] = {address_of(memory) + offset, static_cast<uint32_t>(bytes)};
  }
  const Reply reply = running().process.ask(request);
  for (uint32_t i = inputs; i < count; ++i) {
    if (staged_at[i] != 0) std::memcpy(arguments[i].data, copies.data() + staged_at[i], arguments[i].bytes);
  }
  return reply;
}

const SharedMemory* Domain::holder_of(const Argument& argument) const {
  const auto* start = static_cast<const std::byte*>(argument.data);
  auto entry = memory_.upper_bound(start);
  if (entry == memory_.begin()) return nullptr;
  const SharedMemory& memory = *(--entry)->second;
  const size_t offset = reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(memory.data());
  return offset + argument.bytes <= memory.bytes() ? &memory : nullptr;
}

bool Domain::is_copied(const Argument& argument) const {
  const SharedMemory* holder = holder_of(argument);
  return holder == nullptr || holder->registrations == 0;
}

uint32_t Domain::address_of(const SharedMemory& memory) {
  Running& dsp = running();
  if (const auto known = dsp.addresses.find(&memory); known != dsp.addresses.end()) return known->second;
  return dsp.addresses[&memory] =
             dsp.process.ask({.action = Action::kMap, .bytes = memory.bytes()}, memory.fd()).address;
}

void Domain::forget(const SharedMemory& memory) {
  if (!running_) return;
  const auto entry = running_->addresses.extract(&memory);
  if (!entry.empty()) {
    running_->process.ask({.action = Action::kUnmap, .address = entry.mapped(), .bytes = memory.bytes()});
  }
}

const SharedMemory& Domain::staging(size_t bytes) {
  std::unique_ptr<SharedMemory>& memory = running().staging;
  if (memory == nullptr || memory->bytes() < bytes) {
    if (memory != nullptr) forget(*memory);
    memory = std::make_unique<SharedMemory>(bytes);
  }
  return *memory;
}

}  // namespace fastrpc_emulator
