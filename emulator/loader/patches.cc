#include "loader/patches.h"

#include "loader/matrix_queue.h"
#include "memory/news.h"
#include "support/spin.h"

namespace fastrpc_emulator {

// The loader's own copy of the skel's routine.
STAFFA_ARRIVE_AND_SPIN(known_spin);
extern "C" void known_spin(uint32_t* arrivals, uint32_t all, int32_t turns);
extern "C" void known_spin_end();

// A jump to anywhere, which gets its address afterwards. And the start of an l2fetch's stub, which leaves
// its own packets and the jump to it, nine in all, out of the count.
extern "C" const uint32_t kFarJump[], kFarJumpEnd[], kFetchStub[], kFetchStubEnd[];
asm(R"(
  .text
  .p2align 4
  .globl kFarJump, kFarJumpEnd, kFetchStub, kFetchStubEnd
kFarJump:
  r28 = add(pc, #12)
  r28 = memw(r28 + #0)
  jumpr r28
  .word 0
kFarJumpEnd:
kFetchStub:
  memw(r29 + #-4) = r0
  r0 = ugp
  memw(r0 + #8) += #9
  r0 = memw(r29 + #-4)
kFetchStubEnd:
)");

namespace {

constexpr uint32_t kParseBits = 0xC000;

constexpr bool ends_packet(uint32_t word) { return parse_bits(word) == 0 || parse_bits(word) == 3; }
constexpr bool is_dcfetch(uint32_t word) { return word >> 21 == 0x4A0 && parse_bits(word) != 0; }
constexpr bool is_l2fetch(uint32_t word) {
  return (word >> 21 == 0x530 || word >> 21 == 0x534) && parse_bits(word) != 0;
}

void stand_in_for_spin(uint32_t* arrivals, uint32_t all, int32_t turns) {
  finish_matrix_work();
  // While HVX units are busy, some thread never arrives, and the others must really give up.
  if (turns == 0 || device.has_busy_hvx != 0) return known_spin(arrivals, all, turns);
  arrive_and_wait(arrivals, all);
}

bool is_spin(const uint32_t* code, uint32_t words) {
  const auto* known = reinterpret_cast<const uint32_t*>(known_spin);
  const uint32_t count = reinterpret_cast<const uint32_t*>(known_spin_end) - known;
  for (uint32_t i = 0; i < count; ++i) {
    if (i == words || code[i] != known[i]) return false;
  }
  return true;
}

void patch_spin(uint32_t* routine) {
  const uint32_t words = kFarJumpEnd - kFarJump;
  __builtin_memcpy(routine, kFarJump, words * sizeof(uint32_t));
  routine[words - 1] = reinterpret_cast<uintptr_t>(stand_in_for_spin);
}

// An l2fetch shares its packet with no jump, so the packet can move to the stub.
bool patch_l2fetch(uint32_t* packet, uint32_t words, uint32_t fetch, StubSpace& space) {
  const uint32_t start_words = kFetchStubEnd - kFetchStub;
  uint32_t* const stub = space.take(start_words + 4 + words);
  if (stub == nullptr) return false;
  __builtin_memcpy(stub, kFetchStub, start_words * sizeof(uint32_t));
  const bool is_short = fetch >> 21 == 0x530;
  const uint32_t box = fetch >> 8 & 31;
  uint32_t* next = stub + start_words;
  *next++ = post_word(offsetof(Mailbox, box), box) | kParseBits;
  *next++ = post_word(offsetof(Mailbox, box) + 4, box | 1) | kParseBits;
  *next++ = post_word(is_short ? offsetof(Mailbox, short_box_start) : offsetof(Mailbox, box_start),
                      fetch >> 16 & 31) |
            kParseBits;
  __builtin_memcpy(next, packet, words * sizeof(uint32_t));
  return write_jump(next + words, packet + words) && write_jump(packet, stub);
}

}  // namespace

bool write_jump(uint32_t* from, const uint32_t* to) {
  constexpr int32_t kReach = 1 << 21;
  const int32_t words = to - from;
  *from = 0x5800C000 | (words >> 13 & 0x1FF) << 16 | (words & 0x1FFF) << 1;
  return words >= -kReach && words < kReach;
}

bool patch_code(uint32_t* code, uint32_t words, StubSpace& space) {
  const uint32_t spin_start = *reinterpret_cast<const uint32_t*>(known_spin);
  const bool shows_fetches = device.models_memory != 0;
  for (uint32_t i = 0; i < words; ++i) {
    const uint32_t word = code[i];
    if (word == spin_start && is_spin(code + i, words - i)) {
      patch_spin(code + i);
      i += kFarJumpEnd - kFarJump - 1;
    }
    if (shows_fetches && is_dcfetch(word))
      code[i] = post_word(4 * (word & 0x7FF), word >> 16 & 31) | (word & kParseBits);
    if (!is_matrix_word(word) && !(shows_fetches && is_l2fetch(word))) continue;
    uint32_t first = i;
    while (first > 0 && !ends_packet(code[first - 1])) --first;
    while (i + 1 < words && !ends_packet(code[i])) ++i;
    if (!(is_matrix_word(word) ? patch_matrix_packet(code + first, i + 1 - first, space)
                               : patch_l2fetch(code + first, i + 1 - first, word, space))) {
      return false;
    }
  }
  return true;
}

}  // namespace fastrpc_emulator
