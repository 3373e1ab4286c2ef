// A model of HMX, the matrix unit: the integer forms that devices and Qualcomm's own test have confirmed.
// It refuses every other form, and every operand that a device would fault on.
#pragma once

#include <span>

#include "host/tile_product.h"
#include "wire.h"

namespace fastrpc_emulator {

// By STAFFA_EMULATOR_MATRIX_UNIT, as it is now.
Pose matrix_pose();

class MatrixUnit {
 public:
  explicit MatrixUnit(std::span<uint8_t> vtcm) : vtcm_(vtcm) {}

  // Sets the counts to zero.
  void begin_call(Pose pose);
  // Throws a Failure that names what it refuses.
  void run(const MatrixQueue& queue);

  uint64_t multiplies() const { return multiplies_; }
  uint64_t stores() const { return stores_; }

 private:
  using Accumulator = std::array<std::array<uint32_t, kChannels>, kPositions>;
  struct Taps;

  void execute(const MatrixPacket& packet);
  uint8_t* operand(const char* name, uint32_t address, uint64_t bytes) const;
  void load_table(uint32_t address);
  void multiply(const MatrixPacket& packet);
  void read_tiles(const MatrixPacket& packet, bool reads_below);
  void add_tap(const Taps& taps, uint32_t row, uint32_t column, uint32_t accumulator, TileProduct& product);
  uint8_t* begin_store(uint32_t address);
  void end_store(uint8_t* tile, bool retains);
  void store_bytes(uint32_t address, uint32_t flags);
  void store_halfwords(uint32_t address);

  std::span<uint8_t> vtcm_;
  Lease lease_{};
  Pose pose_ = Pose::kWorking;
  uint64_t multiplies_ = 0;
  uint64_t stores_ = 0;

  uint32_t locks_ = 0;
  bool is_cleared_ = false;  // These two are since the last lock.
  bool has_table_ = false;
  std::array<Accumulator, 2> accumulators_{};
  uint32_t current_ = 0;
  std::array<uint32_t, 2 * kChannels> table_{};  // The scales, and then the biases.
  std::array<UnpackedTile, 2> tiles_{};          // A multiply's tile, and the one below it.
};

}  // namespace fastrpc_emulator
