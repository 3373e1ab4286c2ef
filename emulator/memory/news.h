// How the loader tells the memory model what QEMU's plug-ins cannot see: stretches, joins, and the registers
// of a prefetch.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace fastrpc_emulator {

constexpr uint32_t kMaxThreads = 64;
constexpr uint64_t kCyclesOfPacket = 2;

// The number of a system call that only the plug-in answers. Its first argument is a ModelNews.
constexpr uint16_t kModelCall = 0x5AFF;

enum class ModelNews : uint8_t {
  kLibrary,     // Its start, its end, and the end of its stubs.
  kCallBegins,  // VTCM's start and size, and whether the call continues an inference.
  kPackets,     // A stretch, and this thread's packets in it since it last told any.
  kUnitCycles,  // A stretch, and cycles of the matrix unit in it.
  kJoin,        // A stretch, and the Join that ends it.
  kCallEnds,    // Where the MemoryCounts go.
};

enum class Join : uint8_t { kNone, kSpinning, kSleeping };

// A prefetch is patched into stores of its registers, called posts, where the plug-in can read them. The
// register gp, which position-independent code leaves alone, points to each thread's own mailbox.
struct Mailbox {
  uint32_t lines[2048];  // dcfetch's register, in the word that its offset picks.
  uint32_t box_start;    // l2fetch's address comes after its box.
  uint32_t short_box_start;
  uint32_t box[2];
};

// The instruction `memw(gp + #offset) = r`, without its parse bits.
constexpr uint32_t post_word(uint32_t offset, uint32_t r) {
  const uint32_t index = offset / 4;
  return 0x48800000 | (index >> 9) << 16 | (index >> 8 & 1) << 13 | r << 8 | (index & 0xFF);
}
constexpr uint32_t offset_of_post(uint32_t word) {
  return 4 * ((word >> 16 & 31) << 9 | (word >> 13 & 1) << 8 | (word & 0xFF));
}
// The stores of a box are no news in themselves.
constexpr bool is_post(uint32_t word) {
  return word >> 21 == 0x48800000 >> 21 && offset_of_post(word) < offsetof(Mailbox, box);
}

}  // namespace fastrpc_emulator
