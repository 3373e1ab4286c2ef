#include "files/picture.h"

#include <libexif/exif-data.h>

#include <array>

#include "console.h"

namespace staffa::cli {

void Picture::allocate(uint32_t columns, uint32_t rows) {
  constexpr uint64_t kMaxPixels = uint64_t{1} << 28;
  if (uint64_t{columns} * rows > kMaxPixels) {
    fail("it has {}x{} pixels; the limit is {} in all", columns, rows, kMaxPixels);
  }
  width = columns;
  height = rows;
  rgb.resize(size_t{width} * height * 3);
}

void Picture::read_orientation(std::span<const uint8_t> exif) {
  std::vector<uint8_t> block = {'E', 'x', 'i', 'f', 0, 0};
  block.insert(block.end(), exif.begin(), exif.end());
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(block.data(), block.size()), exif_data_unref);
  const ExifEntry* entry =
      data != nullptr ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort)) return;
  // Some cameras write 0, which viewers take as upright.
  const int stated = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  if (stated >= 1 && stated <= 8) orientation = stated;
}

staffa_frame Picture::frame() const {
  struct Upright {
    int32_t rotation;
    int32_t mirrored;
  };
  constexpr std::array<Upright, 8> kOrientations{
      {{0, 0}, {0, 1}, {180, 0}, {180, 1}, {90, 1}, {90, 0}, {270, 1}, {270, 0}}};
  auto frame = defaults<staffa_frame>();
  frame.format = STAFFA_PIXELS_RGB;
  frame.width = static_cast<int32_t>(width);
  frame.height = static_cast<int32_t>(height);
  frame.planes[0] = rgb.data();
  frame.rotation = kOrientations[orientation - 1].rotation;
  frame.mirrored = kOrientations[orientation - 1].mirrored;
  return frame;
}

}  // namespace staffa::cli
