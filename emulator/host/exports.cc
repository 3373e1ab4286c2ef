// The functions of libcdsprpc.so, and a few that only the emulator has.
#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "host/domain.h"
#include "host/quirks.h"

namespace fastrpc_emulator {
namespace {

constexpr int32_t kComputeDomain = 3;

thread_local Reply last_reply{};
thread_local std::string last_log;
thread_local bool has_called_dsp = false;
thread_local bool continues_inference = false;

struct State {
  std::mutex mutex;
  Domain domain;
};

// Never destroyed: a program may still close its handles while it exits. A forked child starts afresh, which
// is more than a device's library does.
State& state() {
  static State* current = [] {
    pthread_atfork(nullptr, nullptr, [] {
      Process::abandon_running();
      current = new State;
    });
    return new State;
  }();
  return *current;
}

template <typename Work>
int result_of(const Work& work) noexcept {
  try {
    last_log.clear();
    work();
    return 0;
  } catch (const Failure& failure) {
    last_log = failure.what();
    return static_cast<int>(failure.result);
  } catch (const std::exception&) {
    return kNoMemory;
  }
}

template <typename Work>
int guarded(const Work& work) noexcept {
  return result_of([&] {
    const std::scoped_lock lock(state().mutex);
    work(state().domain);
  });
}

void expect(bool condition, const char* log) {
  if (!condition) throw Failure(kBadArgument, log);
}

// A control request's fields, which start with the domain.
int32_t* fields_of(void* data, uint32_t size, uint32_t count) {
  expect(data != nullptr && size == count * sizeof(int32_t), "the request has the wrong size");
  expect(*static_cast<int32_t*>(data) == kComputeDomain, "only the compute DSP is emulated");
  return static_cast<int32_t*>(data);
}

uint32_t capability(const Device& device, int32_t attribute) {
  enum : uint8_t {
    kUnsignedProcess = 1,
    kHvxUnits = 3,
    kVtcmPage = 4,
    kVtcmPages = 5,
    kArchitecture = 6,
    kLast = 8
  };
  expect(attribute >= 0 && attribute <= kLast, "there is no such capability");
  if (has(Quirk::kNoLevel)) throw Failure(UINT32_MAX, "the firmware has no such query");
  if (has(Quirk::kLevelZero)) return 0;
  if (attribute == kUnsignedProcess) return 1;
  if (attribute == kHvxUnits) return device.hvx_units;
  const uint32_t page =
      device.vtcm_page_bytes != 0 ? std::min(device.vtcm_page_bytes, device.vtcm_bytes) : device.vtcm_bytes;
  if (attribute == kVtcmPage) return page;
  if (attribute == kVtcmPages) return page > 0 ? device.vtcm_bytes / page : 0;
  // The low byte has the two decimal digits. A device sets higher bits too.
  if (attribute == kArchitecture) return 0x8C00 | device.architecture / 10 << 4 | device.architecture % 10;
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int remote_handle64_open(const char* uri, uint64_t* handle) {
  return guarded([&](Domain& domain) { *handle = domain.open(uri); });
}

int remote_handle64_invoke(uint64_t handle, uint32_t scalars, Argument* arguments) {
  has_called_dsp = true;
  const bool continues = std::exchange(continues_inference, false);
  return guarded([&](Domain& domain) { last_reply = domain.invoke(handle, scalars, arguments, continues); });
}

int remote_handle64_close(uint64_t handle) {
  return guarded([&](Domain& domain) { domain.close(handle); });
}

int remote_session_control(uint32_t request, void* data, uint32_t size) {
  enum : uint8_t { kThread = 1, kUnsignedProcess = 2, kKill = 6, kException = 9 };
  // These do not wait for a call that is under way.
  if (request == kKill || request == kException) {
    return result_of([&] {
      fields_of(data, size, 1);
      if (request == kKill ? !has(Quirk::kKill) : has(Quirk::kNoException))
        throw Failure(kUnsupported, "this system lacks the request");
      Process::kill_running();
    });
  }
  return guarded([&](Domain& domain) {
    if (request == kUnsignedProcess) return domain.allow_unsigned(fields_of(data, size, 2)[1] != 0);
    if (request != kThread) throw Failure(kUnsupported, "the request is not emulated");
    const int32_t* fields = fields_of(data, size, 3);
    domain.configure_thread(fields[1], fields[2]);
  });
}

int remote_handle_control(uint32_t request, void* data, uint32_t size) {
  constexpr uint32_t kCapability = 2;
  return guarded([&](Domain& domain) {
    if (request != kCapability) throw Failure(kUnsupported, "the request is not emulated");
    int32_t* fields = fields_of(data, size, 3);
    fields[2] = static_cast<int32_t>(capability(domain.device(), fields[1]));
  });
}

// Like the open-source Linux library, it accepts a latency vote and does nothing.
int remote_handle64_control(uint64_t handle, uint32_t request, void* data, uint32_t size) {
  constexpr uint32_t kLatency = 1;
  return guarded([&](Domain& domain) {
    domain.require_open(handle);
    if (request != kLatency) throw Failure(kUnsupported, "the request is not emulated");
    expect(data != nullptr && size == 2 * sizeof(uint32_t), "the request has the wrong size");
  });
}

void* rpcmem_alloc2(int /*heap*/, uint32_t /*flags*/, size_t size) {
  void* base = nullptr;
  guarded([&](Domain& domain) { base = domain.allocate(size); });
  return base;
}

void* rpcmem_alloc(int heap, uint32_t flags, int size) {
  return rpcmem_alloc2(heap, flags, static_cast<size_t>(size));
}

void rpcmem_free(void* base) {
  guarded([&](Domain& domain) { domain.release(base); });
}

void remote_register_buf(void* base, int size, int fd) {
  guarded([&](Domain& domain) {
    fd == -1 ? domain.drop_registration(base) : domain.add_registration(base, size, fd);
  });
}

int rpcmem_to_fd(void* base) {
  int fd = -1;
  guarded([&](Domain& domain) { fd = domain.fd_of(base); });
  return fd;
}

int fastrpc_mmap(int domain_id, int fd, void* base, int offset, size_t length, int flags) {
  constexpr int kMapFd = 2;
  return guarded([&](Domain& domain) {
    expect(domain_id == kComputeDomain && offset == 0, "the domain must be 3 and the offset 0");
    if (flags != kMapFd) throw Failure(kUnsupported, "only mapping by fd is emulated");
    if (has(Quirk::kNoMmap)) throw Failure(kUnsupported, "this kernel lacks the request");
    domain.map_fd(fd, base, length);
  });
}

int fastrpc_munmap(int domain_id, int fd, void* /*base*/, size_t /*length*/) {
  return guarded([&](Domain& domain) {
    expect(domain_id == kComputeDomain, "the domain must be 3");
    domain.unmap_fd(fd);
  });
}

int remote_mmap64(int fd, uint32_t flags, uint64_t base, int64_t size, uint64_t* address) {
  return guarded([&](Domain& domain) {
    expect(flags == 0 && has_called_dsp, "the flags must be 0, and this thread must have called the DSP");
    *address = domain.map_to_address(fd, reinterpret_cast<void*>(base), size);
  });
}

int remote_munmap64(uint64_t address, int64_t /*size*/) {
  return guarded([&](Domain& domain) {
    expect(has_called_dsp, "this thread must have called the DSP");
    domain.unmap_address(static_cast<uint32_t>(address));
  });
}

// It stands for DMA_BUF_IOCTL_SYNC, which a memfd lacks.
void fastrpc_emulator_sync(int fd, int ends) { state().domain.cpu_cache().sync(fd, ends != 0); }

// The clock vote that stood after this thread's last successful invoke.
void fastrpc_emulator_last_vote(Vote* vote) { *vote = last_reply.vote; }

// The packets of every DSP thread during this thread's last successful invoke.
uint64_t fastrpc_emulator_last_packets() { return last_reply.packets; }
uint64_t fastrpc_emulator_last_busiest_thread_packets() { return last_reply.busiest_thread_packets; }
void fastrpc_emulator_last_counts(Counts* counts) { *counts = last_reply.counts; }

// What this thread's last successful invoke did about the matrix unit and VTCM.
void fastrpc_emulator_last_matrix_state(MatrixState* matrix_state) {
  *matrix_state = last_reply.matrix_state;
}

// The memory model takes this thread's next invoke for a further part of the inference before it.
void fastrpc_emulator_continue_inference() { continues_inference = true; }

// Why this thread's last call failed: what a device would write to its log.
const char* fastrpc_emulator_last_log() { return last_log.c_str(); }
}
#pragma GCC visibility pop

}  // namespace fastrpc_emulator
