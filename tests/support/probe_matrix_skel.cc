#include "probe_matrix.h"

// It declares its own imports, so that a mistake in the skel's cannot hide one in the emulator.
extern "C" {
int qurt_thread_create(uint32_t* id, const void* attributes, void (*entry)(void*), void* argument);
void qurt_thread_exit(int status);
int qurt_thread_join(uint32_t id, int* status);
void qurt_sem_init_val(uint32_t* semaphore, uint16_t count);
int qurt_sem_down(uint32_t* semaphore);
int qurt_sem_add(uint32_t* semaphore, uint32_t count);
int HAP_power_set(void* client, void* request);  // NOLINT(readability-identifier-naming)
void* memcpy(void* to, const void* from, uint32_t bytes);
int compute_resource_attr_init(void* attributes);
int compute_resource_attr_set_vtcm_param_v2(void* attributes, uint32_t bytes, uint32_t page, uint32_t least);
int compute_resource_attr_get_vtcm_ptr_v2(void* attributes, uint8_t** address, uint32_t* bytes);
uint32_t compute_resource_acquire(void* attributes, uint32_t timeout_us);
int compute_resource_release(uint32_t id);
[[gnu::weak]] int compute_resource_attr_set_hmx_param(void* attributes, uint8_t wanted);
[[gnu::weak]] int compute_resource_hmx_lock(uint32_t id);
[[gnu::weak]] int compute_resource_hmx_unlock(uint32_t id);
}

// Every register has its own number in it, but the loops' counts r0 and r1, and r2, which counts the turns.
extern "C" uint32_t changes_around_clears(uint32_t outer, uint32_t inner);
asm(R"(
  .text
  .p2align 4
changes_around_clears:
  allocframe(#64)
  .irp n, 16,17,18,19,20,21,22,23,24,25,26,27
  memw(r29 + #4 * (\n - 16)) = r\n
  .endr
  r2 = ##0x12345678
  p3:0 = r2
  m0 = r2
  r2 = usr
  memw(r29 + #48) = r2
  r2 = setbit(r2, #0)
  usr = r2
  .irp n, 3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,31
  r\n = #\n
  .endr
  r2 = #0
  loop1(1f, r0)
1:
  loop0(2f, r1)
2:
  .word 0xA6E0C011
  { r2 = add(r2, #1); nop }:endloop0
  { nop; nop; nop }:endloop1
  r2 -= mpyi(r0, r1)
  .irp n, 3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,31
  r0 = add(r\n, #-\n)
  r2 = or(r2, r0)
  .endr
  r3 = ##0x12345678
  r0 = p3:0
  r2 |= xor(r0, r3)
  r0 = m0
  r2 |= xor(r0, r3)
  r0 = usr
  r3 = memw(r29 + #48)
  usr = r3
  r3 = setbit(r3, #0)
  r2 |= xor(r0, r3)
  .irp n, 16,17,18,19,20,21,22,23,24,25,26,27
  r\n = memw(r29 + #4 * (\n - 16))
  .endr
  r0 = r2
  dealloc_return
)");

namespace {

using probe::Op;
using probe::Step;

union Argument {
  struct {
    void* data;
    uint32_t bytes;
  } buffer;
  uint64_t handle;
};

const Argument* buffers;
uint32_t resource;
uint8_t* vtcm;

struct Worker {
  uint32_t wake[4];
  uint32_t packets;
} workers[2];
uint32_t all_done[4];
uint32_t unfinished;

uint32_t address(uint32_t offset) { return reinterpret_cast<uintptr_t>(vtcm) + offset; }

template <uint32_t kWord>
void store(const Step& step) {
  register uint32_t rs asm("r7") = address(step.a);
  register uint32_t rt asm("r2") = step.b;
  asm volatile(".word %0" : : "i"(kWord | 7 << 16 | 2 << 8), "r"(rs), "r"(rt) : "memory");
}

template <uint32_t kActivation, uint32_t kWeight>
void multiply(const Step& step) {
  register uint32_t rs asm("r1") = address(step.a);
  register uint32_t rt asm("r0") = step.b;
  register uint32_t weight_rs asm("r28") = address(step.c);
  register uint32_t weight_rt asm("r19") = step.d;
  asm volatile(".word %0, %1"
               :
               : "i"(0x92004000 | kActivation | 1 << 16), "i"(0x9200E000 | kWeight | 28 << 16 | 19 << 8),
                 "r"(rs), "r"(rt), "r"(weight_rs), "r"(weight_rt)
               : "memory");
}

void load_table(const Step& step) {
  register uint32_t rs asm("r3") = address(step.a);
  asm volatile(".word 0x9203C3FE" : : "r"(rs) : "memory");
}

// From kClear on.
constexpr void (*kInstructions[])(const Step&) = {
    [](const Step&) { asm volatile(".word 0xA6E0C011"); },
    load_table,
    multiply<0xEC, 0xE0>,
    multiply<0xED, 0xE0>,
    multiply<0xF0, 0xE0>,
    multiply<0xF1, 0xE0>,
    multiply<0xEC, 0xE8>,
    multiply<0xED, 0xE8>,
    multiply<0xF0, 0xE8>,
    multiply<0xF1, 0xE8>,
    store<0xA6E0C004>,
    store<0xA6E0C005>,
    store<0xA6E0C006>,
    store<0xA6E0C007>,
    store<0xA6E0C00C>,
    store<0xA6E0C00D>,
    store<0xA6E0C00E>,
    store<0xA6E0C00F>,
    store<0xA6E0E00A>,
    multiply<0xE4, 0xEF>,
    store<0xA6E0C000>,
    [](const Step&) { asm volatile(".word 0x7F004000, 0xA6E0C011"); },
};

[[gnu::noinline]] void loop(uint32_t turns) {
  asm volatile("loop0(1f, %0)\n1: { nop }:endloop0" : : "r"(turns) : "lc0", "sa0");
}

uint32_t start_thread(void (*entry)(void*), const void* argument) {
  alignas(8) static uint8_t stack[4096];
  static uint32_t attributes[16];
  attributes[4] = 100 << 16;
  attributes[6] = sizeof(stack);  // The emulator gives each thread a stack of its own.
  attributes[7] = reinterpret_cast<uintptr_t>(stack);
  uint32_t id = 0;
  qurt_thread_create(&id, attributes, entry, const_cast<void*>(argument));
  return id;
}

void serve(void* argument) {
  while (true) {
    qurt_sem_down(static_cast<Worker*>(argument)->wake);
    loop(static_cast<Worker*>(argument)->packets);
    if (__atomic_sub_fetch(&unfinished, 1, __ATOMIC_ACQ_REL) == 0) qurt_sem_add(all_done, 1);
  }
}

uint32_t vote(const Step& step) {
  alignas(8) static uint8_t request[120];
  request[0] = step.a;
  request[8] = step.a == 14 ? 1 : step.b;
  request[9] = step.a == 14 ? step.b : 0;
  return HAP_power_set(request, request);
}

uint32_t acquire(const Step& step) {
  uint64_t attributes[20];
  compute_resource_attr_init(attributes);
  compute_resource_attr_set_vtcm_param_v2(attributes, step.a, step.b, step.d);
  if (step.c == 1) {
    if (compute_resource_attr_set_hmx_param == nullptr) return 0;
    compute_resource_attr_set_hmx_param(attributes, 1);
  }
  const uint32_t id = compute_resource_acquire(attributes, 0);
  if (id == 0) return 0;
  resource = id;
  uint32_t bytes = 0;
  compute_resource_attr_get_vtcm_ptr_v2(attributes, &vtcm, &bytes);
  return bytes;
}

uint32_t perform(const Step& step) {
  static const uint32_t kLookalikes[] = {0xA6E0C011, 0x920040EC, 0x9200E0E0};
  int status = 0;
  switch (step.op) {
    case Op::kVote:
      return vote(step);
    case Op::kAcquire:
      return acquire(step);
    case Op::kAddress:
      return address(0);
    case Op::kRelease:
      return compute_resource_release(resource);
    case Op::kLock:
      return compute_resource_hmx_lock(resource);
    case Op::kUnlock:
      return compute_resource_hmx_unlock(resource);
    case Op::kCopyIn:
      memcpy(vtcm, buffers[1].buffer.data, buffers[1].buffer.bytes);
      return 0;
    case Op::kCopyOut:
      memcpy(buffers[3].buffer.data, vtcm, buffers[3].buffer.bytes);
      return 0;
    case Op::kInThread:
      return qurt_thread_join(start_thread(
                                  [](void* next) {
                                    perform(*static_cast<Step*>(next));
                                    qurt_thread_exit(0);
                                  },
                                  &step + 1),
                              &status);
    case Op::kKeepRegisters:
      return changes_around_clears(step.a, step.b);
    case Op::kReadConstant:
      return kLookalikes[step.a];
    case Op::kLoop:
      loop(step.a);
      return 0;
    case Op::kFork:
      unfinished = 2;
      workers[0].packets = step.a;
      workers[1].packets = step.b;
      for (Worker& worker : workers) qurt_sem_add(worker.wake, 1);
      return 0;
    case Op::kJoin:
      return qurt_sem_down(all_done);
    default:
      kInstructions[static_cast<uint32_t>(step.op) - static_cast<uint32_t>(Op::kClear)](step);
      return 0;
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int probe_invoke(uint64_t, uint32_t scalars, Argument* arguments) {
  if (scalars >> 24 == 0) {
    qurt_sem_init_val(all_done, 0);
    for (Worker& worker : workers) {
      qurt_sem_init_val(worker.wake, 0);
      start_thread(serve, &worker);
    }
    arguments[2].handle = 1;
    return 0;
  }
  buffers = arguments;
  const auto* steps = static_cast<const Step*>(arguments[0].buffer.data);
  auto* results = static_cast<uint32_t*>(arguments[2].buffer.data);
  for (uint32_t i = 0; i * sizeof(Step) < arguments[0].buffer.bytes;
       i += steps[i].op == Op::kInThread ? 2 : 1)
    results[i] = perform(steps[i]);
  return 0;
}
