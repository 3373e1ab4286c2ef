#include "ops/packed_matrix.h"

#include <array>
#include <cmath>
#include <cstring>
#include <vector>

namespace staffa {
namespace {

constexpr int64_t kPackedVector = 128;
constexpr int64_t kPackedLanes = 32;
constexpr int64_t kPlaneBytes = PackedLayout::kBlock * PackedLayout::kTileRows;

int64_t block_bytes(const PackedLayout& layout) {
  return (2 * layout.bits + 1 + (layout.has_offsets ? 1 : 0)) * kPackedVector;
}
int64_t tile_bytes(const PackedLayout& layout) {
  return kPackedVector + layout.blocks() * block_bytes(layout);
}

double largest_of(std::span<const float> numbers) {
  double largest = 0;
  for (const float number : numbers) {
    if (!std::isfinite(number)) fail(Status::kInvalidArgument, "it holds ", number);
    largest = std::max<double>(largest, std::abs(number));
  }
  return largest;
}

// The least with which `largest` stays below 2^15, with a step to spare.
int exponent_for(double largest) {
  int exponent = 0;
  std::frexp(largest / (INT16_MAX - 1), &exponent);
  return exponent;
}

void pack_row(const PackedLayout& layout, const SourceRow& source, const PackedRow& row, std::byte* packed) {
  const int32_t centre = 1 << (layout.bits - 1);
  const int exponent = exponent_for(
      std::max({largest_of(source.scales) * centre, largest_of(source.offsets), largest_of(source.reals)}));
  const double per_unit = std::ldexp(1.0, -exponent);
  row.set_exponent(packed, exponent);
  for (int64_t block = 0; block < layout.blocks(); ++block) {
    const int64_t first = block * PackedLayout::kBlock;
    const int64_t count = std::min(PackedLayout::kBlock, layout.depth - first);
    std::array<int32_t, PackedLayout::kBlock> codes{};
    int64_t scale = 0;
    if (layout.bits == 16) {
      const std::span<const float> reals = source.reals.subspan(first, count);
      scale = static_cast<int64_t>(largest_of(reals) * per_unit) + 1;
      std::ranges::transform(
          reals, codes.begin(), [&, factor = per_unit * centre / static_cast<double>(scale)](float real) {
            return static_cast<int32_t>(std::min<int64_t>(round_to_int(real * factor), INT16_MAX));
          });
    } else {
      scale = round_to_int(source.scales[block] * per_unit * centre);
      std::ranges::copy(source.codes.subspan(first, count), codes.begin());
      const auto [low, high] = std::ranges::minmax(codes);
      if (low < -centre || high >= centre) {
        fail(Status::kInvalidArgument, "the code ", low < -centre ? low : high, " does not fit ", layout.bits,
             " bits");
      }
    }
    const int64_t offset = layout.has_offsets ? round_to_int(source.offsets[block] * per_unit) : 0;
    row.set_block(packed, block, static_cast<int32_t>(scale), static_cast<int32_t>(offset), codes);
  }
}

}  // namespace

int64_t PackedLayout::bytes() const {
  if (bits != 4 && bits != 8 && (bits != 16 || has_offsets)) {
    fail(Status::kInvalidArgument, "packed weights have 4 or 8 bits, or 16 and no offsets, but these have ",
         bits);
  }
  if (rows < 1 || depth < 1 || depth > kDeepest) {
    fail(Status::kInvalidArgument, "packed weights have at least one row, of 1 to ", kDeepest,
         " weights, not ", rows, " of ", depth);
  }
  return checked_mul(ceil_div(rows, kTileRows), tile_bytes(*this));
}

void pack_matrix(const PackedLayout& layout, const std::function<void(int64_t, const SourceRow&)>& read_row,
                 std::byte* packed) {
  std::fill_n(packed, layout.bytes(), std::byte{0});
  const bool has_codes = layout.bits != 16;
  std::vector<int8_t> codes(has_codes ? layout.depth : 0);
  std::vector<float> scales(has_codes ? layout.blocks() : 0);
  std::vector<float> offsets(layout.has_offsets ? layout.blocks() : 0);
  std::vector<float> reals(has_codes ? 0 : layout.depth);
  const SourceRow source{codes, scales, offsets, reals};
  for (int64_t row = 0; row < layout.rows; ++row) {
    read_row(row, source);
    with_context([&] { return concat("row ", row, " of the weights"); },
                 [&] { pack_row(layout, source, {layout, row}, packed); });
  }
}

PackedRow::PackedRow(const PackedLayout& layout, int64_t row)
    : layout_(layout),
      tile_(row / PackedLayout::kTileRows * tile_bytes(layout)),
      lane_(row % kPackedLanes),
      half_(row / kPackedLanes % 2) {}

int64_t PackedRow::codes_at(int64_t block) const {
  return tile_ + kPackedVector + block * block_bytes(layout_);
}
int64_t PackedRow::scales_at(int64_t block) const {
  return codes_at(block) + 2 * layout_.bits * kPackedVector;
}

// Within a block's codes.
int64_t PackedRow::byte_of(int64_t place) const {
  const int64_t vector = layout_.bits == 4 ? place / 4 : place / 4 * 2 + half_;
  return vector * kPackedVector + 4 * lane_ + place % 4;
}

int32_t PackedRow::half_at(const std::byte* packed, int64_t vector) const {
  int16_t value = 0;
  std::memcpy(&value, packed + vector + 4 * lane_ + 2 * half_, sizeof(value));
  return value;
}

void PackedRow::set_half(std::byte* packed, int64_t vector, int32_t value) const {
  const auto half = static_cast<int16_t>(value);
  std::memcpy(packed + vector + 4 * lane_ + 2 * half_, &half, sizeof(half));
}

int32_t PackedRow::offset(const std::byte* packed, int64_t block) const {
  return layout_.has_offsets ? half_at(packed, scales_at(block) + kPackedVector) : 0;
}

int32_t PackedRow::code(const std::byte* packed, int64_t index) const {
  const std::byte* place =
      packed + codes_at(index / PackedLayout::kBlock) + byte_of(index % PackedLayout::kBlock);
  auto stored = static_cast<int32_t>(*place);
  if (layout_.bits == 4) stored = stored >> (4 * half_) & 0xF;
  if (layout_.bits == 16) stored = stored << 8 | static_cast<int32_t>(place[kPlaneBytes]);
  return stored - (1 << (layout_.bits - 1));
}

void PackedRow::set_block(std::byte* packed, int64_t block, int32_t scale, int32_t offset,
                          std::span<const int32_t> codes) const {
  set_half(packed, scales_at(block), scale);
  if (layout_.has_offsets) set_half(packed, scales_at(block) + kPackedVector, offset);
  // A copy, which the stores below cannot be taken to change.
  const PackedRow row = *this;
  std::byte* start = packed + codes_at(block);
  for (int64_t i = 0; i < std::ssize(codes); ++i) {
    std::byte* place = start + row.byte_of(i);
    const int32_t stored = codes[i] + (1 << (row.layout_.bits - 1));
    if (row.layout_.bits == 16) {
      place[0] = static_cast<std::byte>(stored >> 8);
      place[kPlaneBytes] = static_cast<std::byte>(stored);
    } else {
      place[0] |= static_cast<std::byte>(row.layout_.bits == 4 ? stored << (4 * row.half_) : stored);
    }
  }
}

}  // namespace staffa
