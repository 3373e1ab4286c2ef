// Loads a Hexagon shared library, and refuses what a device's loader is reported to refuse.
#pragma once

#include "wire.h"

namespace fastrpc_emulator {

// A skel is held to what is known to work without the vendor's SDK. What it opens may have been built with
// that, so it may also import the C library, and have constructors.
enum class Loading : uint8_t { kAsSkel, kByDlopen };

struct Image {
  // 0 for a symbol that it does not export.
  uint32_t address_of(const char* name) const;
  void construct() const;

  uint8_t* base;
  uint32_t bytes;
  uint32_t dynamic_address;
};

// On failure the reply has a result, and the reason in its log.
Reply load_library(int fd, uint32_t bytes, Loading loading, Image& image);

}  // namespace fastrpc_emulator
