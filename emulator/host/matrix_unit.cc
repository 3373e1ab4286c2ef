#include "host/matrix_unit.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "host/system.h"

namespace fastrpc_emulator {
namespace {

// Instruction words, with their parse bits and without their registers.
constexpr uint32_t kRsField = 0x001F0000;
constexpr uint32_t kRegisterFields = kRsField | 0x1F00;
constexpr uint32_t kPlainActivation = 0x920040EC;
constexpr uint32_t kSingleActivation = 0x920040F0;
constexpr uint32_t kPlainWeight = 0x9200E0E0;
constexpr uint32_t kDeepWeight = 0x9200E0E8;
constexpr uint32_t kLoadTable = 0x9200C3FE;
constexpr uint32_t kClear = 0xA6E0C011;
constexpr uint32_t kStoreBytes = 0xA6E0C004;
constexpr uint32_t kStoreHalfwords = 0xA6E0E00A;
// Added to a store of bytes, and the first to an activation too.
constexpr uint32_t kChannelMajor = 1;
constexpr uint32_t kWraps = 2;
constexpr uint32_t kRetains = 8;

// The low word of a table's entry.
constexpr uint32_t kMantissaField = 0x3FF;
constexpr uint32_t kPortableFields = 1 << 22 | 0x7FFF;

struct Scale {
  // The sum is first multiplied by 2^(exponent - `unit_exponent`).
  Scale(uint32_t word, int unit_exponent)
      : left(std::max(static_cast<int>(word >> 10 & 31) - unit_exponent, 0)),
        right(std::max(unit_exponent - static_cast<int>(word >> 10 & 31), 0)),
        mantissa(1024 + (word & kMantissaField)),
        half(word >> 22 & 1) {}
  int64_t shifted(int64_t sum) const { return sum << left >> right; }

  int left, right;
  int64_t mantissa, half;
};

std::string hex(uint32_t value) {
  std::ostringstream text;
  text << "0x" << std::hex << std::uppercase << value;
  return text.str();
}

[[noreturn]] void refuse(const std::string& cause) { throw Failure(kOnDsp + kBadState, "HMX: " + cause); }

[[noreturn]] void refuse_form(const MatrixPacket& packet) {
  refuse("the packet " + hex(packet.words[0]) + (packet.words[1] != 0 ? " " + hex(packet.words[1]) : "") +
         " is outside the confirmed forms");
}

}  // namespace

// The low 11 bits of an activation's registers are laid out as a byte's offset in the tile.
struct Layout {
  uint32_t offset(uint32_t position, uint32_t channel) const {
    return is_channel_major ? 32 * position + channel : 128 * (position / 4) + 4 * channel + position % 4;
  }
  uint32_t position(uint32_t bits) const {
    return is_channel_major ? bits >> 5 & 63 : (bits >> 7 & 15) << 2 | (bits & 3);
  }
  uint32_t channel(uint32_t bits) const { return (is_channel_major ? bits : bits >> 2) & 31; }

  bool is_channel_major;
};

// A row or a column, which has the bits of a position that `mask` names. They need not be neighbours.
struct Axis {
  // With ones in the gaps, a carry crosses them.
  uint32_t add(uint32_t position, uint32_t step) const { return ((position | ~mask) + step) & mask; }
  bool overflows(uint32_t position, uint32_t step) const { return add(position, step) < (position & mask); }

  uint32_t mask;
};

Pose matrix_pose() {
  constexpr std::array<std::string_view, 11> kNames = {
      "working",      "absent",     "busy",      "no-power",   "no-lock", "wrong",
      "wrong-single", "wrong-deep", "wrong-raw", "wrong-wide", "crash"};
  const char* variable = std::getenv("STAFFA_EMULATOR_MATRIX_UNIT");
  if (variable == nullptr || *variable == '\0') return Pose::kWorking;
  const auto* found = std::ranges::find(kNames, variable);
  if (found == kNames.end()) {
    throw Failure(kBadArgument,
                  "STAFFA_EMULATOR_MATRIX_UNIT has the unknown name '" + std::string(variable) + "'");
  }
  return static_cast<Pose>(found - kNames.begin());
}

struct MatrixUnit::Taps {
  Layout layout;
  Axis rows, columns;
  uint32_t first_channel;
  uint32_t misplacement;  // Flips bits of the position that a product goes to.
};

void MatrixUnit::begin_call(Pose pose) {
  pose_ = pose;
  multiplies_ = stores_ = 0;
}

void MatrixUnit::run(const MatrixQueue& queue) {
  lease_ = queue.lease;
  if (std::exchange(locks_, queue.locks) != queue.locks) is_cleared_ = has_table_ = false;
  for (const MatrixPacket& packet : std::span(queue.packets, std::min(queue.count, kQueuedPackets)))
    execute(packet);
}

void MatrixUnit::execute(const MatrixPacket& packet) {
  const uint32_t word = packet.words[0];
  const uint32_t form = word & ~kRegisterFields;
  if (packet.words[1] != 0) return multiply(packet);
  if ((word & ~kRsField) == kLoadTable) return load_table(packet.rs);
  if ((form & ~(kChannelMajor | kWraps | kRetains)) == kStoreBytes) return store_bytes(packet.rs, form);
  if (form == kStoreHalfwords) return store_halfwords(packet.rs);
  if (word != kClear) refuse_form(packet);
  accumulators_ = {};
  is_cleared_ = true;
}

uint8_t* MatrixUnit::operand(const char* name, uint32_t address, uint64_t bytes) const {
  const uint64_t offset = address - lease_.address;
  if (offset + bytes > std::min<uint64_t>(lease_.bytes, vtcm_.size()))
    refuse(std::string(name) + " at " + hex(address) + " is outside the acquired VTCM");
  if (offset / lease_.page_bytes != (offset + bytes - 1) / lease_.page_bytes)
    refuse(std::string(name) + " at " + hex(address) + " crosses a page of VTCM");
  return vtcm_.data() + offset;
}

void MatrixUnit::load_table(uint32_t address) {
  if (address % sizeof(table_) != 0) refuse("the table at " + hex(address) + " is not aligned to 256 bytes");
  std::memcpy(table_.data(), operand("the table", address, sizeof(table_)), sizeof(table_));
  for (uint32_t n = 0; n < kChannels; ++n) {
    if ((table_[n] & ~kPortableFields) == 0) continue;
    refuse("the table at " + hex(address) + " has a field that is not portable: " + hex(table_[n]) +
           " for channel " + std::to_string(n));
  }
  has_table_ = true;
}

void MatrixUnit::read_tiles(const MatrixPacket& packet, bool reads_below) {
  const uint32_t tile = packet.rs & ~(kTileBytes - 1);
  tiles_[0].unpack(operand("the activation tile", tile, kTileBytes));
  if (!reads_below) return;
  const uint32_t below = tile + (packet.rt & ~(kTileBytes - 1));
  tiles_[1].unpack(operand("the tile below", below, kTileBytes));
  operand("the pair of activation tiles", std::min(tile, below),
          std::max(tile, below) - std::min(tile, below) + kTileBytes);
}

void MatrixUnit::multiply(const MatrixPacket& packet) {
  constexpr uint32_t kMostWeightBytes = 64 * 1024;
  const uint32_t activation = packet.words[0] & ~kRegisterFields & ~kChannelMajor;
  const uint32_t weight = packet.words[1] & ~kRegisterFields;
  const bool is_single = activation == kSingleActivation;
  const bool is_deep = weight == kDeepWeight;
  if ((!is_single && activation != kPlainActivation) || (!is_deep && weight != kPlainWeight))
    refuse_form(packet);
  const Layout layout{(packet.words[0] & kChannelMajor) != 0};
  if (layout.channel(packet.rs) > layout.channel(packet.rt))
    refuse("a first channel above the last selects groups, which are outside the confirmed forms");
  if (!is_cleared_) refuse("a multiply came before mxclracc, since the lock");
  if (packet.weight_rs % kWeightGroupBytes != 0 || (packet.weight_rt + 1) % kWeightGroupBytes != 0) {
    refuse("the weights at " + hex(packet.weight_rs) + ", with Rt = " + hex(packet.weight_rt) +
           ", are not aligned to 128 bytes");
  }
  const uint8_t* weights = operand("the block of weights", packet.weight_rs, uint64_t{packet.weight_rt} + 1);

  const uint32_t mask = layout.position(packet.rt);
  const Taps taps{.layout = layout,
                  .rows = {mask},
                  .columns = {~mask & (kPositions - 1)},
                  .first_channel = layout.channel(packet.rs) & ~3U,
                  .misplacement = is_single && pose_ == Pose::kWrongSingle ? 1U : 0U};
  const uint32_t last_row = layout.position(packet.rs) & mask;
  const uint32_t last_column = is_deep ? 0 : layout.position(packet.rs) & ~mask;
  read_tiles(packet, last_row != 0);

  const uint32_t groups = layout.channel(packet.rt) / 4 - taps.first_channel / 4 + 1;
  uint32_t groups_left = std::min(packet.weight_rt + 1, kMostWeightBytes) / kWeightGroupBytes;
  TileProduct product;
  product.channel_step = UnpackedTile::index_of(layout.offset(0, 1));
  product.group_step = UnpackedTile::index_of(layout.offset(0, 4));
  const auto next_tap = [&](uint32_t row, uint32_t column, uint32_t half) {
    if (half == 0 || pose_ != Pose::kWrongDeep) product.weights = weights;
    product.groups = std::min(groups, groups_left);
    add_tap(taps, row, column, current_ ^ half, product);
    weights += size_t{product.groups} * kWeightGroupBytes;
    groups_left -= product.groups;
  };
  for (uint32_t row = is_single ? last_row : 0;; row = taps.rows.add(row, 1)) {
    for (uint32_t column = 0;; column = taps.columns.add(column, 1)) {
      next_tap(row, column, 0);
      if (column == last_column) break;
    }
    if (is_deep) next_tap(row, 0, 1);
    if (row == last_row) break;
  }
}

// Rows gather, from the tile below if need be. Columns scatter, into the other accumulator if need be.
void MatrixUnit::add_tap(const Taps& taps, uint32_t row, uint32_t column, uint32_t accumulator,
                         TileProduct& product) {
  for (uint32_t s = 0; s < kPositions; ++s) {
    const uint32_t source = taps.rows.add(s, row) | (s & taps.columns.mask);
    const uint32_t target = (taps.columns.add(s, column) | (s & taps.rows.mask)) ^ taps.misplacement;
    product.activations[s] =
        tiles_[taps.rows.overflows(s, row) ? 1 : 0].at(taps.layout.offset(source, taps.first_channel));
    product.sums[s] = accumulators_[accumulator ^ (taps.columns.overflows(s, column) ? 1 : 0)][target].data();
  }
  accumulate(product);
  ++multiplies_;
}

uint8_t* MatrixUnit::begin_store(uint32_t address) {
  if (address % kTileBytes != 0)
    refuse("a store to " + hex(address) + " has an offset, which is outside the confirmed forms");
  if (!is_cleared_) refuse("a store came before mxclracc, since the lock");
  if (!has_table_) refuse("a store came before a table was loaded, since the lock");
  return operand("the output tile", address, kTileBytes);
}

void MatrixUnit::end_store(uint8_t* tile, bool retains) {
  if (pose_ == Pose::kWrong) std::memset(tile, 0, kTileBytes);
  ++stores_;
  if (retains) return;
  accumulators_[current_] = {};
  current_ ^= 1;
}

void MatrixUnit::store_bytes(uint32_t address, uint32_t flags) {
  uint8_t* tile = begin_store(address);
  const Layout layout{(flags & kChannelMajor) != 0};
  const bool wraps = (flags & kWraps) != 0;
  const int64_t error = pose_ == Pose::kWrongRaw && (flags & (kWraps | kRetains)) != 0 ? 1 : 0;
  const int64_t least = wraps ? INT64_MIN : 0;
  const int64_t most = wraps ? INT64_MAX : UINT8_MAX;
  const Accumulator& sums = accumulators_[current_];
  for (uint32_t n = 0; n < kChannels; ++n) {
    if (wraps && (table_[n] & kMantissaField) != 0)
      refuse("a wrapping store needs a mantissa field of 0, and the table has " + hex(table_[n]));
    const Scale scale(table_[n], 20);
    const int64_t bias = static_cast<int32_t>(table_[kChannels + n]);
    for (uint32_t s = 0; s < kPositions; ++s) {
      const int64_t shifted = scale.shifted(static_cast<int32_t>(sums[s][n]) + bias);
      const int64_t value = (shifted * scale.mantissa + (scale.half << 13)) >> 14;
      tile[layout.offset(s, n)] = static_cast<uint8_t>(std::min(std::max(value, least), most) ^ error);
    }
  }
  end_store(tile, (flags & kRetains) != 0);
}

// An even position has the sum of the low bytes, and the next one that of the high bytes.
void MatrixUnit::store_halfwords(uint32_t address) {
  constexpr int64_t kSurelySaturates = 1 << 25;
  uint8_t* tile = begin_store(address);
  const int64_t error = pose_ == Pose::kWrongWide ? 1 : 0;
  const Accumulator& sums = accumulators_[current_];
  for (uint32_t n = 0; n < kChannels; ++n) {
    const Scale scale(table_[n], 8);
    const int64_t bias = static_cast<int32_t>(table_[kChannels + n]);
    for (uint32_t s = 0; s < kPositions; s += 2) {
      const int64_t sum =
          bias + static_cast<int32_t>(sums[s + 1][n]) + (static_cast<int32_t>(sums[s][n]) >> 8);
      const int64_t shifted = std::clamp<int64_t>(scale.shifted(sum), 0, kSurelySaturates);
      const auto value = static_cast<uint16_t>(
          std::min<int64_t>((shifted * scale.mantissa + (scale.half << 17)) >> 18, UINT16_MAX) ^ error);
      std::memcpy(tile + Layout{false}.offset(s, n), &value, sizeof(value));
    }
  }
  end_store(tile, false);
}

}  // namespace fastrpc_emulator
