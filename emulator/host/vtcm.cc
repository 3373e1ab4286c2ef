#include "host/vtcm.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace fastrpc_emulator {

void Vtcm::fill_with_junk() const {
  // No two neighbouring tiles are alike.
  static constexpr auto kJunk = [] {
    std::array<uint8_t, 8192 + 64> junk{};
    uint32_t state = 1;
    for (uint8_t& byte : junk) byte = (state = state * 1664525 + 1013904223) >> 24;
    return junk;
  }();
  const size_t end = std::min(queue().lease.bytes, bytes_);
  for (size_t offset = 0; offset < end; offset += kJunk.size())
    std::memcpy(memory_.data() + offset, kJunk.data(), std::min(kJunk.size(), end - offset));
}

}  // namespace fastrpc_emulator
