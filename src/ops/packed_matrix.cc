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
constexpr int64_t kUnitTermBytes = 6 * kPackedVector;

int64_t block_bytes(const PackedLayout& layout) {
  return (2 * layout.bits + layout.scales_in_block() + (layout.has_offsets ? 1 : 0)) * kPackedVector;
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

int32_t multiply_q15(int32_t a, int32_t b) { return (a * b + (1 << 14)) >> 15; }

// The byte of a weight w is about w * gain * 2^-22, where w counts in 2^exponent.
UnitRowTerms unit_terms_for(const PackedLayout& layout, const SourceRow& source, const PackedRow& row,
                            const std::byte* packed) {
  constexpr int32_t kNoWeights = -0x2000;
  const int64_t parts = layout.scales_in_block();
  int32_t top = 1 << 14;
  for (int64_t i = 0; i < layout.blocks() * parts; ++i) {
    top = std::max(
        top, std::abs(row.scale(packed, i / parts, i % parts)) + std::abs(row.offset(packed, i / parts)));
  }
  // The unit's factor has a mantissa of 11 bits, which must undo the gain.
  int gain_bits = 0;
  const double least_mantissa = std::ldexp(std::frexp(top / (127.0 * (1 << 22)), &gain_bits), 11);
  gain_bits = 11 - gain_bits;
  auto mantissa = static_cast<int32_t>(std::ceil(least_mantissa));
  const auto gain = static_cast<int32_t>(round_to_int(std::ldexp(1.0, gain_bits) / mantissa));
  if (mantissa == 1 << 11) {
    mantissa /= 2;
    --gain_bits;
  }

  // As `dsp/kernels/unit_floats.cc` rounds them. Zeros follow the row's end.
  int64_t sum = 0;
  int64_t squares = 0;
  const int64_t length = PackedLayout::kBlock / parts;
  const int32_t to_q15 = 1 << (16 - layout.bits);
  for (int64_t i = 0; i < layout.blocks() * parts; ++i) {
    const int32_t scale = multiply_q15(row.scale(packed, i / parts, i % parts), gain);
    const int32_t offset = multiply_q15(row.offset(packed, i / parts), gain);
    for (int64_t place = i * length; place < (i + 1) * length; ++place) {
      const int32_t code = place < layout.depth ? source.codes[place] : 0;
      const int32_t byte = (multiply_q15(code * to_q15, scale) + offset + 64) >> 7;
      sum += byte;
      squares += int64_t{byte} * byte;
    }
  }

  // No row of the other operand is longer than 2^15, and the unit drops 8 bits of their product.
  const double largest_sum = 128 * std::sqrt(static_cast<double>(squares));
  int power = 16;
  while (std::ldexp(mantissa, power - 26) * largest_sum > 32700) --power;
  constexpr int32_t kRounds = 1 << 22;
  return {
      .factor = kRounds | power << 10 | (mantissa & 0x3FF),
      .bias = static_cast<int32_t>(round_to_int(32768 / std::ldexp(mantissa, power - 26) + 0.5) - 128 * sum),
      .gain = gain,
      .exponent = squares == 0 ? kNoWeights : 56 - power + row.exponent(packed) - gain_bits};
}

void pack_row(const PackedLayout& layout, const SourceRow& source, const PackedRow& row, std::byte* packed) {
  const int32_t centre = 1 << (layout.bits - 1);
  const int exponent = exponent_for(
      std::max({largest_of(source.scales) * centre, largest_of(source.offsets), largest_of(source.reals)}));
  const double per_unit = std::ldexp(1.0, -exponent);
  row.set_exponent(packed, exponent);
  const int64_t parts = layout.scales_in_block();
  for (int64_t block = 0; block < layout.blocks(); ++block) {
    const int64_t first = block * PackedLayout::kBlock;
    const int64_t count = std::min(PackedLayout::kBlock, layout.depth - first);
    std::array<int32_t, PackedLayout::kBlock> codes{};
    std::array<int32_t, 2> scales{};
    if (layout.bits == 16) {
      const std::span<const float> reals = source.reals.subspan(first, count);
      scales[0] = static_cast<int32_t>(largest_of(reals) * per_unit) + 1;
      std::ranges::transform(reals, codes.begin(), [&, factor = per_unit * centre / scales[0]](float real) {
        return static_cast<int32_t>(std::min<int64_t>(round_to_int(real * factor), INT16_MAX));
      });
    } else {
      for (int64_t part = 0; part < parts; ++part) {
        scales[part] =
            static_cast<int32_t>(round_to_int(source.scales[block * parts + part] * per_unit * centre));
      }
      std::ranges::copy(source.codes.subspan(first, count), codes.begin());
      const auto [low, high] = std::ranges::minmax(codes);
      if (low < -centre || high >= centre) {
        fail(Status::kInvalidArgument, "the code ", low < -centre ? low : high, " does not fit ", layout.bits,
             " bits");
      }
    }
    const int64_t offset = layout.has_offsets ? round_to_int(source.offsets[block] * per_unit) : 0;
    row.set_block(packed, block, std::span(scales).first(parts), static_cast<int32_t>(offset), codes);
  }
  if (layout.is_for_matrix_unit) row.set_unit_terms(packed, unit_terms_for(layout, source, row, packed));
}

}  // namespace

int64_t PackedLayout::bytes() const {
  if (bits != 4 && bits != 5 && bits != 8 && ((bits != 6 && bits != 16) || has_offsets)) {
    fail(Status::kInvalidArgument,
         "packed weights have 4, 5 or 8 bits, or 6 or 16 and no offsets, but these have ", bits);
  }
  if (bits == 16 && is_for_matrix_unit)
    fail(Status::kInvalidArgument, "weights of 16 bits are not for the matrix unit");
  if (rows < 1 || depth < 1 || depth > kDeepest) {
    fail(Status::kInvalidArgument, "packed weights have at least one row, of 1 to ", kDeepest,
         " weights, not ", rows, " of ", depth);
  }
  return checked_mul(ceil_div(rows, kTileRows),
                     tile_bytes(*this) + (is_for_matrix_unit ? kUnitTermBytes : 0));
}

int64_t PackedLayout::tiles_bytes() const { return ceil_div(rows, kTileRows) * tile_bytes(*this); }

void pack_matrix(const PackedLayout& layout, const std::function<void(int64_t, const SourceRow&)>& read_row,
                 std::byte* packed) {
  std::fill_n(packed, layout.bytes(), std::byte{0});
  const bool has_codes = layout.bits != 16;
  std::vector<int8_t> codes(has_codes ? layout.depth : 0);
  std::vector<float> scales(has_codes ? layout.blocks() * layout.scales_in_block() : 0);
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
      unit_terms_(layout.tiles_bytes() + row / PackedLayout::kTileRows * kUnitTermBytes),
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
  const int64_t vector = layout_.bits < 8 ? place / 4 : place / 4 * 2 + half_;
  return vector * kPackedVector + 4 * lane_ + place % 4;
}

int64_t PackedRow::low_bit_at(int64_t place, int64_t plane) const {
  return (PackedLayout::kBlock / 4 + 2 * plane + half_) * kPackedVector + 4 * lane_ + place % 4;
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

int32_t PackedRow::scale(const std::byte* packed, int64_t block, int64_t part) const {
  return half_at(packed, scales_at(block) + part * kPackedVector);
}

int32_t PackedRow::offset(const std::byte* packed, int64_t block) const {
  return layout_.has_offsets ? half_at(packed, scales_at(block) + kPackedVector) : 0;
}

int32_t PackedRow::code(const std::byte* packed, int64_t index) const {
  const std::byte* start = packed + codes_at(index / PackedLayout::kBlock);
  const int64_t i = index % PackedLayout::kBlock;
  const std::byte* place = start + byte_of(i);
  auto stored = static_cast<int32_t>(*place);
  if (layout_.bits < 8) {
    stored = stored >> (4 * half_) & 0xF;
    for (int64_t plane = 0; plane < layout_.bits - 4; ++plane)
      stored = stored << 1 | (static_cast<int32_t>(start[low_bit_at(i, plane)]) >> (i / 4) & 1);
  }
  if (layout_.bits == 16) stored = stored << 8 | static_cast<int32_t>(place[kPlaneBytes]);
  return stored - (1 << (layout_.bits - 1));
}

void PackedRow::set_block(std::byte* packed, int64_t block, std::span<const int32_t> scales, int32_t offset,
                          std::span<const int32_t> codes) const {
  for (int64_t part = 0; part < std::ssize(scales); ++part)
    set_half(packed, scales_at(block) + part * kPackedVector, scales[part]);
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
    } else if (row.layout_.bits == 8) {
      place[0] = static_cast<std::byte>(stored);
    } else {
      const int64_t planes = row.layout_.bits - 4;
      place[0] |= static_cast<std::byte>(stored >> planes << (4 * row.half_));
      for (int64_t plane = 0; plane < planes; ++plane) {
        start[row.low_bit_at(i, plane)] |=
            static_cast<std::byte>((stored >> (planes - 1 - plane) & 1) << (i / 4));
      }
    }
  }
}

void PackedRow::set_unit_terms(std::byte* packed, const UnitRowTerms& terms) const {
  std::byte* table = packed + unit_terms_ + 2 * half_ * kPackedVector + 4 * lane_;
  std::memcpy(table, &terms.factor, sizeof(terms.factor));
  std::memcpy(table + kPackedVector, &terms.bias, sizeof(terms.bias));
  set_half(packed, unit_terms_ + 4 * kPackedVector, terms.gain);
  set_half(packed, unit_terms_ + 5 * kPackedVector, terms.exponent);
}

}  // namespace staffa
