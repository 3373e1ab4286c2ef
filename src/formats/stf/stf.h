// Staffa's own model file: a header, a verified FlatBuffer, aligned weights and a checksum.
#pragma once

#include <array>
#include <functional>

#include "formats/model_file.h"

namespace staffa::stf {

// The latest. A file says the earliest format that has all that it uses.
constexpr uint32_t kFormatVersion = 2;
// As in PNG, the odd bytes show a transfer that treated the file as text.
constexpr std::array<char, 8> kMagic = {'\x89', 'S', 'T', 'F', '\r', '\n', '\x1a', '\n'};
constexpr uint64_t kAlignment = 64;

struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t format_version = kFormatVersion;
  uint32_t description_size = 0;  // The description follows the header.
  uint64_t weights_offset = 0;
  uint64_t file_size = 0;
};
static_assert(sizeof(Header) == 32);

// The file's last bytes: XXH3 of all before them.
using Checksum = uint64_t;

bool recognizes(std::span<const std::byte> bytes);

// The result refers to `bytes` for its weights.
ModelFile read(const SharedBytes& bytes, bool verify_checksum);

using Sink = std::function<void(std::span<const std::byte>)>;
void write(const ModelFile& model, const Sink& sink);

}  // namespace staffa::stf
