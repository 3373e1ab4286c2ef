#include "loader/linux.h"

namespace fastrpc_emulator {
namespace {

// The generic Linux numbers.
enum Call : uint16_t {
  kClose = 57,
  kRead = 63,
  kWrite = 64,
  kExit = 93,
  kExitGroup = 94,
  kFutex = 98,
  kNanosleep = 101,
  kRecvmsg = 212,
  kMunmap = 215,
  kMmap2 = 222,
  kMprotect = 226,
  kPrlimit = 261,
};
constexpr int32_t kTryAgain = -4;

int32_t call(Call number, uint32_t a = 0, uint32_t b = 0, uint32_t c = 0, uint32_t d = 0, uint32_t e = 0) {
  register uint32_t r0 asm("r0") = a;
  register uint32_t r1 asm("r1") = b;
  register uint32_t r2 asm("r2") = c;
  register uint32_t r3 asm("r3") = d;
  register uint32_t r4 asm("r4") = e;
  register uint32_t r5 asm("r5") = 0;
  register uint32_t r6 asm("r6") = number;
  asm volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r6) : "memory");
  return static_cast<int32_t>(r0);
}

uint32_t word(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

uint8_t* map(uint32_t bytes, int protection, uint32_t flags, int fd, const void* address = nullptr) {
  const int32_t result = call(kMmap2, word(address), bytes, protection, flags, fd);
  return result < 0 && result > -4096 ? nullptr : reinterpret_cast<uint8_t*>(result);
}

constexpr uint32_t kShared = 0x01;
constexpr uint32_t kPrivate = 0x02;
constexpr uint32_t kFixed = 0x10;
constexpr uint32_t kAnonymous = 0x20;

}  // namespace

// clone(flags, stack, alive). The new thread finds its entry point and argument on its stack.
extern "C" int32_t clone_and_enter(uint32_t flags, void* stack, uint32_t* alive);
asm(R"(
  .text
  .p2align 4
clone_and_enter:
  r3 = r2
  r4 = r2
  r6 = #220
  trap0(#1)
  p0 = cmp.eq(r0, #0)
  if (!p0) jumpr r31
  r1:0 = memd(r29 + #0)
  callr r1
)");

constinit uint32_t page_bytes = 0;

uint8_t* map_private(uint32_t bytes, int protection) {
  return map(bytes, protection, kPrivate | kAnonymous, -1);
}
uint8_t* map_shared(int fd, uint32_t bytes) { return map(bytes, kReadWrite, kShared, fd); }
uint8_t* map_shared_at(uint8_t* address, int fd, uint32_t bytes) {
  return map(bytes, kReadWrite, kShared | kFixed, fd, address);
}
const uint8_t* map_read_only(int fd, uint32_t bytes) { return map(bytes, 1, kPrivate, fd); }
void unmap(const void* address, uint32_t bytes) { call(kMunmap, word(address), bytes); }
void protect(void* address, uint32_t bytes, int protection) {
  call(kMprotect, word(address), bytes, protection);
}
void close_fd(int fd) { call(kClose, fd); }

bool receive(void* message, uint32_t bytes, int& fd) {
  struct {
    uint32_t length, level, type;
    int fd;
  } control{};
  const uint32_t part[] = {word(message), bytes};
  uint32_t header[] = {0, 0, word(part), 1, word(&control), sizeof(control), 0};
  int32_t received = kTryAgain;
  while (received == kTryAgain) received = call(kRecvmsg, kChannelFd, word(header));
  fd = control.length == sizeof(control) ? control.fd : -1;
  return received >= 0 && static_cast<uint32_t>(received) == bytes;
}

void send(const Reply& reply) { call(kWrite, kChannelFd, word(&reply), sizeof(reply)); }

void ask_host(uint32_t wish) {
  Reply reply;  // The host reads only its result, and clearing the rest under QEMU takes long.
  reply.result = wish;
  send(reply);
  Request request;
  int no_fd = -1;
  if (!receive(&request, sizeof(request), no_fd)) exit_process();
}

void wait_for_close(int fd) {
  char byte = 0;
  while (call(kRead, fd, word(&byte), 1) == kTryAgain) {
  }
}

void futex_wait(const uint32_t* address, uint32_t expected, Futex kind) {
  call(kFutex, word(address), static_cast<uint32_t>(kind), expected);
}
void futex_wake(const uint32_t* address, uint32_t count) {
  call(kFutex, word(address), static_cast<uint32_t>(Futex::kPrivate) | 1, count);
}

void sleep_for(uint32_t seconds, uint32_t nanoseconds) {
  const uint32_t length[] = {seconds, nanoseconds};
  call(kNanosleep, word(length));
}

void tell_model(ModelNews news, uint32_t a, uint32_t b, uint32_t c) {
  call(static_cast<Call>(kModelCall), static_cast<uint32_t>(news), a, b, c);
}

void forbid_core_dumps() {
  constexpr uint32_t kCoreLimit = 4;
  const uint64_t none[] = {0, 0};
  call(kPrlimit, 0, kCoreLimit, word(none));
}

bool spawn_thread(void (*entry)(void*), void* argument, uint8_t* stack_top, uint32_t* alive) {
  // VM, FS, FILES, SIGHAND, THREAD, SYSVSEM and CHILD_CLEARTID.
  constexpr uint32_t kThreadFlags = 0x250F00;
  auto* stack = reinterpret_cast<uint32_t*>(stack_top) - 2;
  stack[0] = word(argument);
  stack[1] = reinterpret_cast<uintptr_t>(entry);
  *alive = 1;
  return clone_and_enter(kThreadFlags, stack, alive) > 0;
}

void exit_thread() {
  while (true) call(kExit);
}

void exit_process() {
  while (true) call(kExitGroup);
}

void crash(const char* cause) {
  Reply reply{.result = kOnDsp + kBadState};
  log_to(reply, cause);
  send(reply);
  exit_process();
}

void log_to(Reply& reply, const char* text) {
  uint32_t end = 0;
  while (reply.log[end] != '\0') ++end;
  while (*text != '\0' && end + 1 < kMaxText) reply.log[end++] = *text++;
}

}  // namespace fastrpc_emulator
