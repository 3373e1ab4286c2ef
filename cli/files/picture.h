// JPEG and PNG files, decoded to 8-bit RGB.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "staffa/staffa.hpp"

namespace staffa::cli {

struct Picture {
  // Makes room for the pixels; fails on a size that no photo has.
  void allocate(uint32_t columns, uint32_t rows);
  // From the body of an EXIF block: a TIFF header and what follows.
  void read_orientation(std::span<const uint8_t> exif);
  // Refers to this picture.
  staffa_frame frame() const;

  uint32_t width = 0;
  uint32_t height = 0;
  std::vector<uint8_t> rgb;
  int orientation = 1;  // EXIF's, 1 to 8.
};

constexpr std::string_view kJpegMagic = "\xFF\xD8\xFF";
constexpr std::string_view kPngMagic = "\x89PNG";

Picture decode_jpeg(std::string_view file);
// Alpha is dropped, and 16 bits are rounded to 8.
Picture decode_png(std::string_view file);

}  // namespace staffa::cli
