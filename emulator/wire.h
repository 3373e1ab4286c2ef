// The messages between the FastRPC stand-in on the host and its loader under QEMU: one request, one reply.
#pragma once

#include <stdint.h>

namespace fastrpc_emulator {

// Descriptors that the loader inherits. The host never writes to the lifeline: it closes when the host ends.
constexpr int kChannelFd = 3;
constexpr int kLifelineFd = 4;

// FastRPC's results. Those raised on the DSP have kOnDsp added.
constexpr uint32_t kOnDsp = 0x80000400;
constexpr uint32_t kNoMemory = 0x02;
constexpr uint32_t kWrongState = 0x05;
constexpr uint32_t kCannotLoad = 0x06;
constexpr uint32_t kBadState = 0x0D;
constexpr uint32_t kBadArgument = 0x0E;
constexpr uint32_t kUnsupported = 0x14;
constexpr uint32_t kNoSuchService = 0x27;
constexpr uint32_t kInterrupted = 0x2E;
constexpr uint32_t kNoSuchSymbol = 0x42;
constexpr uint32_t kNotMapped = 0x48;
constexpr uint32_t kConnectionReset = 0x68;
// The emulator's own.
constexpr uint32_t kNoPlugins = 0x5AFF;

// Not a result: the reply's log names a library, which the loader wants in a kLoad before it goes on. That
// has no descriptor if there is no such file.
constexpr uint32_t kWantsFile = 0xFFFFFFFF;
// Nor these: the loader waits for a kResume, while the host runs the MatrixQueue or fills its lease with
// junk.
constexpr uint32_t kWantsMatrixUnit = 0xFFFFFFFE;
constexpr uint32_t kWantsJunk = 0xFFFFFFFD;

constexpr uint32_t kOpenScalars = 0x00020001;
constexpr uint32_t kCloseScalars = 0x01000010;
constexpr uint32_t kMaxBuffers = 32;
constexpr uint32_t kMaxText = 160;

constexpr uint32_t input_buffers(uint32_t scalars) { return scalars >> 16 & 0xFF; }
constexpr uint32_t output_buffers(uint32_t scalars) { return scalars >> 8 & 0xFF; }

// The first message. The descriptor sent along has VTCM, and then a MatrixQueue.
struct Device {
  uint32_t architecture;  // As a decimal number: 66, 73.
  uint32_t hvx_units;
  uint32_t stack_bytes;  // Of the thread that calls the skel.
  uint32_t priority;
  uint32_t vtcm_bytes;
  uint32_t vtcm_page_bytes;  // 0 if a request may choose.
  uint32_t refuses_votes;
  uint32_t is_incoherent;
  uint32_t lacks_bus_votes;
  uint32_t hardware_threads;
  uint32_t has_busy_hvx;  // Another process holds all units but one.
  uint32_t models_memory;
};

enum class Trouble : uint32_t { kNone, kCrash, kHang, kStall };

// How the matrix unit behaves. docs/faults.md describes each.
enum class Pose : uint32_t {
  kWorking,
  kAbsent,
  kBusy,
  kNoPower,
  kNoLock,
  kWrong,
  kWrongSingle,
  kWrongDeep,
  kWrongRaw,
  kWrongWide,
  kCrash,
};

// The part of VTCM that is acquired, which is its start.
struct Lease {
  uint32_t address;
  uint32_t bytes;
  uint32_t page_bytes;
};

// An HMX packet, and the values of the registers that its words name.
struct alignas(8) MatrixPacket {
  uint32_t words[2];  // The second is 0 in a packet of one.
  uint32_t rs, rt;
  uint32_t weight_rs, weight_rt;
};

constexpr uint32_t kQueuedPackets = 2048;

struct MatrixQueue {
  Lease lease;
  uint32_t locks;  // So far. The unit's state does not outlast one.
  uint32_t count;
  uint32_t cycles;  // The host's answer: the issue cycles of what it has just run.
  MatrixPacket packets[kQueuedPackets];
};

// In whole pages of QEMU's, which maps no less at a chosen address. One page lies unused before the queue.
constexpr uint32_t queue_offset(uint32_t vtcm_bytes) { return (vtcm_bytes + 0x1FFFF) & ~0xFFFFU; }
constexpr uint32_t kQueueBytes = 0x10000;
static_assert(sizeof(MatrixQueue) <= kQueueBytes);

enum class Action : uint32_t {
  kMap,         // `bytes` of the descriptor sent along. Replies with the address.
  kUnmap,       // `bytes` at `address`.
  kPublishFd,   // Lets HAP_mmap_get find `bytes` at `address` by the host's `fd`.
  kWithdrawFd,  //
  kHoldFd,      // Takes a reference to a published `fd`, as HAP_mmap_get does. Replies with the address.
  kDropFd,      //
  kLoad,    // The library of `bytes` whose descriptor is sent along. Replies with the address of `symbol`.
  kInvoke,  // The entry point at `address`.
  kResume,
};

struct Request {
  struct Buffer {
    uint32_t address;
    uint32_t bytes;
  };

  uint64_t handle;
  Action action;
  uint32_t address;
  uint32_t bytes;
  int32_t fd;
  uint32_t scalars;
  Trouble trouble;
  Pose pose;
  uint32_t continues_inference;  // The memory model keeps its caches.
  Buffer buffers[kMaxBuffers];
  char symbol[kMaxText];
};

// What the power manager was last told. A corner of 0 is open.
struct Vote {
  uint8_t target;
  uint8_t least;
  uint8_t most;
  uint8_t bus;
  uint32_t latency_us;
};

// What a call tried, and what it left behind.
struct MatrixState {
  uint32_t acquisitions;  // Of the unit, granted or not.
  bool is_powered;
  bool holds_unit;
  bool is_locked;
  bool holds_vtcm;
};

enum Stall : uint8_t { kUnalignedStall, kL1Stall, kVtcmStall, kL2Stall, kJoinStall, kDdrStall, kStallCauses };
using Stalls = uint64_t[kStallCauses];

// What the memory model adds to a call's issue cycles. docs/dsp-memory.md defines these.
struct MemoryCounts {
  uint64_t ddr_bytes;
  Stalls stalls;
};

// One call's work. docs/dsp.md defines these.
struct Counts {
  uint64_t matrix_multiplies;
  uint64_t matrix_stores;
  uint64_t joins;
  uint64_t issue_cycles;
  uint64_t modelled_cycles;  // These two are 0 without the memory model.
  MemoryCounts memory;
};

struct Reply {
  uint64_t handle;
  uint64_t packets;  // Of every thread, from the entry point's call to its return.
  uint64_t busiest_thread_packets;
  Counts counts;  // The loader counts the threads' part, and the host adds the matrix unit's.
  MatrixState matrix_state;
  uint32_t result;
  uint32_t address;
  Vote vote;
  char log[kMaxText];  // What a device would write to its log.
};

static_assert(sizeof(Request) == 456 && sizeof(Reply) == 304, "both sides must lay these out alike");

}  // namespace fastrpc_emulator
