// The packets that the loader replaces in a library's code: those that QEMU cannot decode, those that it
// would spin in, and those whose registers the memory model needs.
#pragma once

#include <stdint.h>

namespace fastrpc_emulator {

// Memory for stubs, which must lie within a jump's reach of the code.
struct StubSpace {
  // Null if there is no room.
  uint32_t* take(uint32_t words) {
    uint32_t* stub = next;
    next += (words + 1) & ~1U;
    return next <= end ? stub : nullptr;
  }

  uint32_t* next;
  uint32_t* end;
};

// This and the functions below give false if a stub does not fit, or is out of reach.
bool patch_code(uint32_t* code, uint32_t words, StubSpace& space);

// The parts of that. Parse bits of 0 mark a pair of short instructions.
constexpr uint32_t parse_bits(uint32_t word) { return word >> 14 & 3; }
bool write_jump(uint32_t* from, const uint32_t* to);

// 0x490 without bit 7 or 6 is a locked load.
constexpr bool is_matrix_word(uint32_t word) {
  return (word >> 21 == 0x537 || (word >> 21 == 0x490 && (word & 0xC0) != 0)) && parse_bits(word) != 0;
}
bool patch_matrix_packet(uint32_t* packet, uint32_t words, StubSpace& space);

}  // namespace fastrpc_emulator
