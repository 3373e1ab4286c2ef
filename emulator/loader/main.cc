// The program that runs under qemu-hexagon, in place of the DSP's process for one host process.
#include "loader/imports.h"
#include "loader/library.h"
#include "loader/mapped_fds.h"
#include "loader/power.h"
#include "loader/resources.h"
#include "loader/threads.h"
#include "loader/trouble.h"

namespace fastrpc_emulator {
namespace {

union Argument {
  Request::Buffer buffer;
  uint64_t handle;
};

Reply invoke(const Request& request) {
  using Entry = int(uint64_t handle, uint32_t scalars, Argument* arguments);
  const uint32_t buffers = input_buffers(request.scalars) + output_buffers(request.scalars);
  Argument arguments[kMaxBuffers + 1];
  for (uint32_t i = 0; i < buffers; ++i) arguments[i].buffer = request.buffers[i];
  // Opening returns the context after the buffers, and closing takes it there.
  const bool closes = request.scalars == kCloseScalars;
  arguments[buffers].handle = closes ? request.handle : 0;

  due_trouble = request.trouble;
  pose = request.pose;
  take_packets();
  if (device.models_memory != 0) {
    const Uncounted uncounted;
    tell_model(ModelNews::kCallBegins, vtcm_address(), device.vtcm_bytes, request.continues_inference);
  }
  const int result =
      reinterpret_cast<Entry*>(request.address)(closes ? 0 : request.handle, request.scalars, arguments);
  finish_matrix_work();
  const PacketCounts packets = take_packets();
  MemoryCounts memory{};
  if (device.models_memory != 0) tell_model(ModelNews::kCallEnds, reinterpret_cast<uintptr_t>(&memory));
  make_trouble(false);
  make_trouble(true);
  return {.handle = arguments[buffers].handle,
          .packets = packets.total,
          .busiest_thread_packets = packets.busiest,
          .counts = {.joins = packets.joins,
                     .issue_cycles = kCyclesOfPacket * packets.busiest_by_stretch,
                     .memory = memory},
          .matrix_state = take_matrix_state(),
          .result = static_cast<uint32_t>(result),
          .vote = last_vote()};
}

Reply load(const Request& request, int fd) {
  Image image{};
  Reply reply = load_library(fd, request.bytes, Loading::kAsSkel, image);
  if (reply.result != 0) return reply;
  reply.address = image.address_of(request.symbol);
  if (reply.address != 0) return reply;
  unmap(image.base, image.bytes);
  reply = {.result = kOnDsp + kNoSuchSymbol, .log = "the library does not export "};
  log_to(reply, request.symbol);
  return reply;
}

Reply answer(const Request& request, int fd) {
  switch (request.action) {
    case Action::kMap: {
      const uint32_t address = reinterpret_cast<uintptr_t>(map_shared(fd, request.bytes));
      return {.result = address != 0 ? 0 : kOnDsp + kNoMemory, .address = address};
    }
    case Action::kUnmap:
      unmap(reinterpret_cast<void*>(request.address), request.bytes);
      return {};
    case Action::kPublishFd:
      return {.result = publish_fd(request.fd, request.address, request.bytes) ? 0 : kOnDsp + kNoMemory};
    case Action::kWithdrawFd:
      return {.result = withdraw_fd(request.fd) ? 0 : kOnDsp + kBadArgument};
    case Action::kHoldFd: {
      Reply reply{};
      reply.result = mmap_get(request.fd, &reply.address, nullptr);
      return reply;
    }
    case Action::kDropFd:
      return {.result = static_cast<uint32_t>(mmap_put(request.fd))};
    case Action::kLoad:
      return load(request, fd);
    case Action::kInvoke:
      return invoke(request);
    case Action::kResume:
      break;
  }
  return {.result = kOnDsp + kUnsupported};
}

void serve(void*) {
  Request request;
  for (int fd = -1; receive(&request, sizeof(request), fd);) {
    send(answer(request, fd));
    if (fd >= 0) close_fd(fd);
  }
  exit_process();
}

// The auxiliary vector follows the arguments and the environment on the first stack.
uint32_t find_page_bytes(const uint32_t* stack) {
  constexpr uint32_t kPageSizeTag = 6;
  stack += stack[0] + 2;
  while (*stack++ != 0) {
  }
  while (stack[0] != kPageSizeTag) stack += 2;
  return stack[1];
}

}  // namespace

// The first thread only watches the host, so the process ends with it even in the middle of a call.
extern "C" [[noreturn]] void loader_main(const uint32_t* stack) {
  page_bytes = find_page_bytes(stack);
  forbid_core_dumps();
  int vtcm_fd = -1;
  if (receive(&device, sizeof(device), vtcm_fd) && map_vtcm(vtcm_fd) &&
      create_thread(serve, nullptr, device.stack_bytes, device.priority) != 0) {
    wait_for_close(kLifelineFd);
  }
  exit_process();
}

asm(R"(
  .text
  .p2align 4
  .globl _start
_start:
  r0 = r29
  call loader_main
)");

}  // namespace fastrpc_emulator
