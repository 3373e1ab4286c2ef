// What the skel does with programs for the matrix unit, sound or not.
#include <gtest/gtest.h>

#include <cstring>

#include "support/environment.h"
#include "support/random.h"
#include "support/skel_fixture.h"

namespace staffa::testing {
namespace {

class SkelWithTiles : public Skel {
 protected:
  using Memory = std::vector<uint8_t>;
  static constexpr uint32_t kUsableBytes = kRegionBytes - dsp::kSlackBytes;

  SkelWithTiles() { tile_bytes = kRegionBytes; }

  // VTCM lasts for one call, so the program fills it from the input and copies it to the output.
  dsp::Reply load_around(const Command& product) {
    return load({copy(kInput, kTiles, kUsableBytes), product, copy(kTiles, kOutput, kUsableBytes)});
  }
  Memory run_on(uint32_t program, const Memory& memory) {
    input.access([&](std::byte* data) { std::memcpy(data, memory.data(), kUsableBytes); });
    EXPECT_EQ(run({program, 0, 3}), dsp::Status::kOk);
    const auto* results = reinterpret_cast<const uint8_t*>(output.data());
    return {results, results + kUsableBytes};
  }

  // The emulator ends a process that uses an unconfirmed form. So the scale tables are sound, and a step
  // either starts at a pixel or lies far beyond its reach.
  static void write_tables(Memory& memory, const Command& command, Random& random) {
    const dsp::MatrixProduct& product = command.matrix_product;
    const auto put = [&](dsp::Ref start, uint32_t index, int64_t word) {
      std::memcpy(&memory[start.offset + 4 * index], &word, 4);
    };
    const auto or_far = [&](int64_t near) {
      return random.one_in(4) ? random.among({1 << 16, 1 << 24, INT32_MAX, 1U << 31, -2048, -1}) : near;
    };
    const auto step = [&] {
      return or_far(product.shifts != 0 ? 128 * random.between(0, 40) : 2048 * random.between(0, 2));
    };
    for (uint32_t i = 0; i < product.step_count; ++i) put(product.steps, i, step());
    for (uint32_t i = 0; i < product.pass_count; ++i) {
      put(product.passes, 3 * i, or_far(random.between(0, 3)));
      put(product.passes, 3 * i + 1, or_far(random.among({0, 1, 2, 3, 9, 9})));
      put(product.passes, 3 * i + 2, step());
    }
    const uint32_t tables =
        product.pass_count * product.planes_per_pass() * dsp::stores_per_tile(product.store);
    for (uint32_t i = 0; i < 64 * tables; ++i)
      put(product.tables, i, i % 64 < 32 ? dsp::table_factor(0, 13, false) : 1 << 18);
  }

  static void alter_sizes(dsp::MatrixProduct& product, Random& random) {
    for (const auto& [size, unit] : {std::pair{&product.reach, product.shifts != 0 ? 128U : dsp::kTileBytes},
                                     {&product.tiles, 1U},
                                     {&product.pass_count, 1U},
                                     {&product.step_count, 1U},
                                     {&product.weight_blocks, 1U},
                                     {&product.plane_pitch, dsp::kTileBytes},
                                     {&product.byte_pitch, dsp::kTileBytes}}) {
      if (random.one_in(4))
        *size = random.among({0, unit, *size + unit, *size - unit, *size * 2, 1U << 31, 0U - unit});
    }
  }

  // Copies those bytes that the command may use in this way.
  static void copy_footprint(const Command& command, dsp::Use use, const Memory& from, Memory& to) {
    for (const dsp::Access& access : dsp::footprint(command, 1)) {
      if (access.use == use) std::memcpy(&to[access.start.offset], &from[access.start.offset], access.bytes);
    }
  }

  // The acquisitions of the last call, and then whether it left power, the unit, its lock and VTCM held.
  using Held = std::array<uint32_t, 5>;
  Held held() const {
    hexagon::EmulatedMatrixState last{};
    connection.rpc().last_matrix_state(&last);
    return {last.acquisitions, last.is_powered, last.holds_unit, last.is_locked, last.holds_vtcm};
  }
};

// A stray read shows as a result that changes with the memory outside the footprint.
TEST_F(SkelWithTiles, KeepsAProductWithAnySizesAndStepsInsideItsFootprint) {
  constexpr int kTrials = 480;
  const std::vector<Command> sound = sound_products();
  const Memory pattern = Random(1).integers<uint8_t>(kUsableBytes, 0, 255);
  const Memory other_pattern = Random(2).integers<uint8_t>(kUsableBytes, 0, 255);
  std::vector<int> with_results(sound.size());
  for (int seed = 0; seed < kTrials && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Command command = sound[seed % sound.size()];
    const bool is_altered = seed >= std::ssize(sound);
    if (is_altered) alter_sizes(command.matrix_product, random);
    const dsp::Reply loaded = load_around(command);
    if (is_altered && loaded.status == dsp::Status::kBadCommand) continue;
    ASSERT_EQ(loaded.status, dsp::Status::kOk);

    Memory before = pattern;
    write_tables(before, command, random);
    const Memory after = run_on(loaded.value, before);
    with_results[seed % sound.size()] += after != before ? 1 : 0;
    Memory due = before;
    copy_footprint(command, dsp::Use::kWrites, after, due);
    EXPECT_TRUE(after == due) << "a stray write";

    Memory other = other_pattern;
    copy_footprint(command, dsp::Use::kReads, before, other);
    copy_footprint(command, dsp::Use::kWrites, before, other);
    const Memory other_after = run_on(loaded.value, other);
    copy_footprint(command, dsp::Use::kWrites, after, other);
    EXPECT_TRUE(other_after == other) << "a stray read";
    unload(loaded.value);
  }
  EXPECT_GE(std::ranges::min(with_results), 2);
}

TEST_F(SkelWithTiles, RefusesAProductThatTheUnitCannotAddress) {
  using Change = void (*)(dsp::MatrixProduct&);
  const Change changes[] = {
      [](dsp::MatrixProduct& product) { product.input.region = Region::kArena; },
      [](dsp::MatrixProduct& product) { product.weights.region = Region::kConstants; },
      [](dsp::MatrixProduct& product) { product.tables.region = Region::kConstants; },
      [](dsp::MatrixProduct& product) { product.output.region = Region::kOutput; },
      [](dsp::MatrixProduct& product) { product.input.offset += 1024; },
      [](dsp::MatrixProduct& product) { product.weights.offset += 1024; },
      [](dsp::MatrixProduct& product) { product.tables.offset += 128; },
      [](dsp::MatrixProduct& product) { product.output.offset += 1024; },
      [](dsp::MatrixProduct& product) { product.plane_pitch += 1024; },
      [](dsp::MatrixProduct& product) { product.byte_pitch += 1024; },
      [](dsp::MatrixProduct& product) { product.output = product.input; },
      [](dsp::MatrixProduct& product) { product.store = dsp::MatrixStore{}; },
  };
  const Command deep = sound_products()[1];
  ASSERT_EQ(load({deep}).status, dsp::Status::kOk);
  for (const Change& change : changes) {
    Command command = deep;
    change(command.matrix_product);
    EXPECT_EQ(load({command}).status, dsp::Status::kBadCommand) << &change - changes;
  }
  tile_bytes = 0;
  EXPECT_EQ(load({deep}).status, dsp::Status::kBadCommand);
  tile_bytes = kVtcm.bytes + 1;
  EXPECT_EQ(load({deep}).status, dsp::Status::kBadRequest);
}

TEST_F(SkelWithTiles, LetsOnlyCommandsOverlapThatCannotHarmEachOther) {
  const std::vector<Command> sound = sound_commands();
  const auto first_of = [&](Opcode opcode) { return *std::ranges::find(sound, opcode, &Command::opcode); };
  const auto overlapping = [](Command command) {
    command.overlaps = 1;
    return command;
  };
  const Command product = sound_products()[0];
  EXPECT_EQ(load({product, overlapping(first_of(Opcode::kRecode))}).status, dsp::Status::kOk);
  EXPECT_EQ(load({first_of(Opcode::kAdd), overlapping(product)}).status, dsp::Status::kOk);
  EXPECT_EQ(load({overlapping(product)}).status, dsp::Status::kBadCommand);
  // These have a step of their own beforehand, keep addresses in memory, or can fail.
  for (const Opcode opcode : {Opcode::kConv, Opcode::kMatMul, Opcode::kDepthwise, Opcode::kGather}) {
    for (const std::vector<Command>& commands : {std::vector{product, overlapping(first_of(opcode))},
                                                 std::vector{first_of(opcode), overlapping(product)}}) {
      const dsp::Reply reply = load(commands);
      EXPECT_EQ(reply.status, dsp::Status::kBadCommand);
      EXPECT_EQ(reply.value, 1U);
    }
  }
}

TEST_F(SkelWithTiles, HoldsTheUnitForACallAndItsPowerUntilNoProgramNeedsIt) {
  const Command product = sound_products()[0];
  Random random(1);
  Memory memory(kUsableBytes);
  write_tables(memory, product, random);
  const uint32_t first = load_around(product).value;
  const uint32_t second = load_around(product).value;
  tile_bytes = 0;
  const uint32_t plain = load({copy(kInput, kOutput, 100)}).value;
  EXPECT_EQ(run({plain, 0, 1}), dsp::Status::kOk);
  EXPECT_EQ(held(), (Held{0, 0, 0, 0, 0}));
  run_on(first, memory);
  EXPECT_EQ(held(), (Held{1, 1, 0, 0, 0}));
  {
    const ScopedVariable pose("STAFFA_EMULATOR_MATRIX_UNIT", "no-lock");
    EXPECT_EQ(run({first, 0, 3}), dsp::Status::kNoMatrixLock);
    EXPECT_EQ(held(), (Held{1, 1, 0, 0, 0}));
  }
  unload(first);
  EXPECT_EQ(held(), (Held{0, 1, 0, 0, 0}));
  unload(second);
  EXPECT_EQ(held(), (Held{0, 0, 0, 0, 0}));
}

// A chip that does not tell its version has a unit, but gets the skel that has no code for it.
struct ChipWithV66Skel : ::testing::WithParamInterface<std::pair<int, const char*>> {
  ScopedVariable level{"STAFFA_EMULATOR_ARCH", GetParam().first};
  ScopedVariable system{"STAFFA_EMULATOR_SYSTEM", GetParam().second};
};
class V66Skel : public ChipWithV66Skel, public SkelWithTiles {};

TEST_P(V66Skel, RunsNoneOfAProgramThatNeedsTheUnit) {
  ASSERT_EQ(connection.target().level, 66);
  input.data()[0] = std::byte{42};
  const dsp::Reply loaded = load_around(sound_products()[0]);
  ASSERT_EQ(loaded.status, dsp::Status::kOk);
  EXPECT_EQ(run({loaded.value, 0, 3}), dsp::Status::kNoMatrixPower);
  EXPECT_EQ(held(), (Held{0, 0, 0, 0, 0}));
  EXPECT_EQ(output.data()[0], std::byte{0});
}

INSTANTIATE_TEST_SUITE_P(, V66Skel, ::testing::Values(std::pair{66, ""}, std::pair{73, "level-0"}),
                         [](const auto& chip) { return "OnV" + std::to_string(chip.param.first); });

}  // namespace
}  // namespace staffa::testing
