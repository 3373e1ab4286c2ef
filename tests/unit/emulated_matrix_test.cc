// The emulator's matrix unit, reached through a Hexagon library whose HMX packets the loader patches.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <set>

#include "backends/hexagon/fastrpc.h"
#include "base/system.h"
#include "support/environment.h"
#include "support/probe_matrix.h"
#include "support/random.h"

namespace staffa::testing::emulated_matrix {
namespace {

using hexagon::FastRpc;
using probe::Op;
using probe::Step;
using ::testing::HasSubstr;
using Script = std::vector<Step>;
using Image = std::vector<uint8_t>;

// Places in VTCM.
constexpr uint32_t kTile = 2048;
constexpr uint32_t kInput = 0;
constexpr uint32_t kWeights = 2 * kTile;
constexpr uint32_t kTables = 8 * kTile;
constexpr uint32_t kOutput = 9 * kTile;
constexpr uint32_t kImageBytes = 17 * kTile;
constexpr uint32_t kPage = 256 * 1024;

// Added to kMultiply or to kStore.
enum Form : uint8_t { kChannelMajor = 1, kSingle = 2, kDeep = 4, kWrap = 2, kRetain = 4 };
constexpr Op with(Op op, uint32_t form) { return static_cast<Op>(static_cast<uint32_t>(op) + form); }

constexpr Step kPowerUp{Op::kVote, 13, 1};
constexpr Step kAcquire{Op::kAcquire, 2 * kPage, 0, 1};
constexpr Step kLock{Op::kLock};
constexpr Step kClear{Op::kClear};
constexpr Step kTable{Op::kTable, kTables};
constexpr Step kProduct{Op::kMultiply, kInput, 0x7FF, kWeights, 1023};
constexpr Step kStore{Op::kStore, kOutput};

Script operator+(Script script, const Script& more) {
  script.insert(script.end(), more.begin(), more.end());
  return script;
}

Script ready() { return {kPowerUp, kAcquire, kLock, {Op::kCopyIn}, kClear, kTable}; }
Script whole(const Script& work) {
  return ready() + work + Script{{Op::kCopyOut}, {Op::kUnlock}, {Op::kRelease}};
}

uint32_t offset_of(bool channel_major, uint32_t position, uint32_t channel) {
  return channel_major ? 32 * position + channel : 128 * (position / 4) + 4 * channel + position % 4;
}

void put_entry(Image& image, uint32_t table, uint32_t channel, uint32_t low, uint32_t high) {
  std::memcpy(&image[kTables + 256 * table + 4 * channel], &low, 4);
  std::memcpy(&image[kTables + 256 * table + 4 * channel + 128], &high, 4);
}

// Random operands. The first four tables give the bytes of the raw sums, and the fifth scales by 2^-10.
Image random_image() {
  Image image = Random(1).integers<uint8_t>(kImageBytes, 0, 255);
  for (uint32_t n = 0; n < 32; ++n) {
    for (uint32_t byte = 0; byte < 4; ++byte) put_entry(image, byte, n, 0x6000 - 0x2000 * byte, 0);
    put_entry(image, 4, n, 14 << 10, 100'000);
  }
  return image;
}

Script raw_stores(bool channel_major) {
  Script script;
  for (uint32_t i = 0; i < 8; ++i) {
    script.push_back({Op::kTable, kTables + 256 * (i % 4)});
    script.push_back(
        {with(Op::kStore, channel_major | kWrap | (i % 4 < 3 ? kRetain : 0)), kOutput + i * kTile});
  }
  return script;
}

// Of both accumulators, by position and then channel.
std::vector<int32_t> raw_sums(const Image& image, bool channel_major) {
  std::vector<int32_t> sums(2 * kTile);
  for (uint32_t i = 0; i < 8 * kTile; ++i) {
    const uint32_t plane = i / kTile;
    sums[plane / 4 * kTile + i % kTile] |=
        image[kOutput + plane * kTile + offset_of(channel_major, i % kTile / 32, i % 32)] << 8 * (plane % 4);
  }
  return sums;
}

// A multiply on tiles whose rows have `width` positions.
struct Window {
  uint32_t form, width, fy, fx, first_channel = 0, last_channel = 31;

  Step step() const {
    const bool channel_major = (form & kChannelMajor) != 0;
    const uint32_t taps = ((form & kSingle) != 0 ? 1 : fy + 1) * ((form & kDeep) != 0 ? 2 : fx + 1);
    return {with(Op::kMultiply, form), kInput + offset_of(channel_major, fy * width + fx, first_channel),
            kTile + offset_of(channel_major, 64 - width, last_channel), kWeights,
            taps * (last_channel - first_channel + 1) * 32 - 1};
  }

  void add_tap(const Image& image, uint32_t ty, uint32_t tx, uint32_t half, uint32_t weights,
               std::vector<int32_t>& sums) const {
    for (uint32_t i = 0; i < kTile; ++i) {
      const uint32_t position = i / 32;
      const uint32_t source = position + ty * width;
      const uint32_t x = position % width + tx;
      const uint32_t target = position / width * width + x % width;
      for (uint32_t k = 0; k <= last_channel - first_channel; ++k) {
        sums[(half + x / width) * kTile + target * 32 + i % 32] +=
            image[source / 64 * kTile +
                  offset_of((form & kChannelMajor) != 0, source % 64, first_channel + k)] *
            static_cast<int8_t>(image[weights + 128 * (k / 4) + 4 * (i % 32) + k % 4]);
      }
    }
  }

  std::vector<int32_t> sums(const Image& image) const {
    std::vector<int32_t> result(2 * kTile);
    uint32_t weights = kWeights;
    const bool deep = (form & kDeep) != 0;
    for (uint32_t ty = (form & kSingle) != 0 ? fy : 0; ty <= fy; ++ty) {
      for (uint32_t i = 0; i <= (deep ? 1 : fx); ++i, weights += (last_channel - first_channel + 1) * 32)
        add_tap(image, ty, deep ? 0 : i, deep ? i : 0, weights, result);
    }
    return result;
  }
};

class EmulatedMatrixUnit : public ::testing::Test {
 protected:
  void TearDown() override { close(); }

  void close() {
    if (handle != 0) rpc.close_handle(std::exchange(handle, 0));
  }

  // "ok", or what went wrong. After that the next run has a new process.
  std::string run(const Script& script) {
    const ScopedVariable folder("DSP_LIBRARY_PATH", (own_folder().parent_path() / "tests").string());
    std::array<int32_t, 2> process{FastRpc::kComputeDomain, 1};
    rpc.session_control(2, process.data(), sizeof(process));
    const char* uri = "file:///libprobe_matrix_skel.so?probe_invoke&_modver=1.0&_dom=cdsp";
    int result = handle == 0 ? rpc.open_handle(uri, &handle) : 0;
    results.resize(script.size());
    const std::array<hexagon::RemoteBuffer, 4> arguments{{{script.data(), script.size() * sizeof(Step)},
                                                          {image.data(), image.size()},
                                                          {results.data(), results.size() * 4},
                                                          {after.data(), after.size()}}};
    if (result == 0) result = rpc.invoke(handle, 2 << 24 | 2 << 16 | 2 << 8, arguments.data());
    if (result == 0) return "ok";
    std::string explanation = rpc.explain(result);
    close();
    return explanation;
  }

  // Whether each step gave other than 0: a vote or a lock that failed, or an acquisition that succeeded.
  std::vector<bool> nonzero(const Script& script) {
    EXPECT_EQ(run(script), "ok");
    return {results.begin(), results.end()};
  }

  Image output_of(const Script& work) {
    EXPECT_EQ(run(whole(work)), "ok");
    return {after.begin() + kOutput, after.begin() + kOutput + kTile};
  }

  hexagon::EmulatedCounts counts_of(const Script& script) {
    EXPECT_EQ(run(script), "ok");
    hexagon::EmulatedCounts counts{};
    rpc.last_counts(&counts);
    return counts;
  }

  std::array<uint32_t, 5> state() const {
    hexagon::EmulatedMatrixState last{};
    rpc.last_matrix_state(&last);
    return {last.acquisitions, last.is_powered, last.holds_unit, last.is_locked, last.holds_vtcm};
  }

  ScopedVariable level{"STAFFA_EMULATOR_ARCH", 73};
  ScopedVariable vtcm{"STAFFA_EMULATOR_VTCM_KIB", 2048};
  FastRpc rpc = FastRpc::open();
  uint64_t handle = 0;
  Image image = random_image();
  Image after = Image(kImageBytes);
  std::vector<uint32_t> results;
};

TEST_F(EmulatedMatrixUnit, GivesTheSumsOfEachForm) {
  const std::vector<Window> windows = {{0, 1, 0, 0},
                                       {0, 8, 2, 2},
                                       {0, 64, 0, 4},
                                       {0, 2, 3, 1, 4, 11},
                                       {0, 16, 1, 3, 0, 3},
                                       {kSingle, 1, 1, 0},
                                       {kSingle, 1, 63, 0},
                                       {kSingle, 8, 5, 2},
                                       {kDeep, 1, 0, 0},
                                       {kDeep, 4, 2, 0, 8, 31},
                                       {kDeep | kSingle, 1, 30, 0}};
  for (Window window : windows) {
    for (const bool channel_major : {false, true}) {
      window.form |= channel_major ? kChannelMajor : 0;
      ASSERT_EQ(run(whole(Script{window.step()} + raw_stores(channel_major))), "ok");
      EXPECT_TRUE(raw_sums(after, channel_major) == window.sums(image))
          << "form " << window.form << ", width " << window.width << ", fy " << window.fy;
    }
  }
}

TEST_F(EmulatedMatrixUnit, TakesAMaskWhoseBitsAreApart) {
  // With y in bits 0 and 5 of the position, one row down flips bit 0, and carries into bit 5 and then below.
  ASSERT_EQ(run(whole(Script{{with(Op::kMultiply, kChannelMajor | kSingle), 1 << 5, kTile | 33 << 5 | 31,
                              kWeights, 1023}} +
                      raw_stores(true))),
            "ok");
  Image moved = image;
  for (uint32_t s = 0; s < 64; ++s)
    std::memcpy(&moved[32 * s], &image[32 * (s % 2 == 0 ? s + 1 : s + 31)], 32);
  EXPECT_TRUE(raw_sums(after, true) == (Window{kChannelMajor, 1, 0, 0}.sums(moved)));
}

TEST_F(EmulatedMatrixUnit, CountsWeightsPastTheEndAsAbsent) {
  ASSERT_EQ(run(whole(Script{{Op::kMultiply, kInput, 0x7FF, kWeights, 255}} + raw_stores(false))), "ok");
  EXPECT_TRUE(raw_sums(after, false) == (Window{0, 1, 0, 0, 0, 7}.sums(image)));
}

TEST_F(EmulatedMatrixUnit, JoinsPairsOfPositionsIntoSixteenBits) {
  // A factor of 1.5 x 2^-9, with rounding.
  for (uint32_t n = 0; n < 32; ++n) put_entry(image, 0, n, 1 << 22 | 15 << 10 | 512, 30'000);
  const Image tile = output_of({kProduct, {Op::kStoreWide, kOutput}});
  const std::vector<int32_t> sums = Window{0, 1, 0, 0}.sums(image);
  std::set<int> seen;
  for (uint32_t i = 0; i < kTile / 2; ++i) {
    const uint32_t low = i / 32 * 64 + i % 32;
    const double scaled = 0.75 * (sums[low + 32] + (sums[low] >> 8) + 30'000);
    const uint8_t* bytes = &tile[offset_of(false, i / 32 * 2, i % 32)];
    ASSERT_EQ(bytes[0] + 256 * bytes[1], std::clamp(std::floor(scaled + 0.5), 0.0, 65535.0)) << i;
    seen.insert(bytes[0] + 256 * bytes[1]);
  }
  EXPECT_TRUE(seen.contains(0) && seen.contains(65535) && seen.size() > 200);
}

TEST_F(EmulatedMatrixUnit, RunsMorePacketsThanItsQueueHolds) {
  constexpr int kTimes = 5000;
  ASSERT_EQ(run(whole(Script(kTimes, {Op::kMultiply, kInput, 0x70F, kWeights, 127}) + raw_stores(false))),
            "ok");
  std::vector<int32_t> expected = Window{0, 1, 0, 0, 0, 3}.sums(image);
  for (int32_t& sum : expected) sum *= kTimes;
  EXPECT_TRUE(raw_sums(after, false) == expected);
}

TEST_F(EmulatedMatrixUnit, KeepsEveryRegisterAndPatchesNoConstant) {
  ASSERT_EQ(
      run(ready() + Script{{Op::kKeepRegisters, 7, 700}, {Op::kReadConstant, 0}, {Op::kReadConstant, 1}}),
      "ok");
  EXPECT_THAT(std::vector(results.end() - 3, results.end()),
              ::testing::ElementsAre(0, 0xA6E0C011, 0x920040EC));
}

TEST_F(EmulatedMatrixUnit, CountsEachPacketOnceAndNoneOfItsOwn) {
  const auto packets = [&](uint32_t turns) {
    EXPECT_EQ(run(whole({{Op::kKeepRegisters, 1, turns}})), "ok");
    return rpc.last_packets();
  };
  const uint64_t one_turn = packets(1);
  EXPECT_EQ(packets(10'001) - one_turn, 2 * 10'000);
}

TEST_F(EmulatedMatrixUnit, CountsEachTapOfEachAccumulator) {
  const auto counts = counts_of(whole({Window{0, 8, 2, 2, 0, 3}.step(),
                                       Window{kDeep | kSingle, 1, 9, 0}.step(),
                                       kProduct,
                                       kStore,
                                       {Op::kStoreWide, kOutput}}));
  EXPECT_EQ(counts.matrix_multiplies, 9 + 2 + 1);
  EXPECT_EQ(counts.matrix_stores, 2);
  EXPECT_EQ(counts.joins, 0);
  EXPECT_EQ(counts.issue_cycles, 2 * rpc.last_packets() + 8 * 12 + 20 * 2);
  EXPECT_EQ(counts_of({{Op::kLoop, 1}}).matrix_multiplies, 0);
}

TEST_F(EmulatedMatrixUnit, SumsTheBusiestThreadOfEachStretch) {
  // The caller works alone, then less than a worker, then more than both, then alone again.
  const Script script = {{Op::kLoop, 10'000}, {Op::kFork, 5'000, 200'000}, {Op::kLoop, 90'000},
                         {Op::kJoin},         {Op::kFork, 7'000, 1},       {Op::kLoop, 30'000},
                         {Op::kJoin},         {Op::kLoop, 4'000}};
  const auto first = counts_of(script);
  EXPECT_EQ(first.joins, 2);
  EXPECT_GT(first.issue_cycles, 2 * 244'000);
  EXPECT_LT(first.issue_cycles, 2 * 244'500);
  const uint64_t packets = rpc.last_packets();
  for (int i = 0; i < 20; ++i) {
    // Which worker is the last, and so signals the caller, is up to the host.
    EXPECT_NEAR(counts_of(script).issue_cycles, first.issue_cycles, 100);
    EXPECT_NEAR(rpc.last_packets(), packets, 16);  // The probe's atomic decrement may have to try again.
  }
}

TEST_F(EmulatedMatrixUnit, RefusesWhatADeviceWouldPunish) {
  put_entry(image, 1, 31, 0x4001, 0);
  put_entry(image, 2, 31, 0x14000, 0);
  const Step single{with(Op::kMultiply, kSingle), kPage - kTile + 1, kTile | 0x7FF, kWeights, 1023};
  const Script again = {{Op::kUnlock}, kLock};
  const std::vector<std::pair<Script, const char*>> cases = {
      {{kAcquire, kLock, kClear}, "without a power vote"},
      {ready() + Script{{Op::kVote, 13, 0}, kClear}, "without a power vote"},
      {{kPowerUp, kAcquire, kClear}, "without compute_resource_hmx_lock"},
      {ready() + Script{{Op::kUnlock}, kClear}, "without compute_resource_hmx_lock"},
      {ready() + Script{{Op::kInThread}, kClear}, "a thread other than"},
      {ready() + Script{{Op::kInThread}, {Op::kUnlock}}, "unlocked it"},
      {ready() + Script{{Op::kRelease}}, "released while the unit was locked"},
      {ready() + again + Script{kProduct}, "a multiply came before mxclracc"},
      {ready() + again + Script{kTable, kStore}, "a store came before mxclracc"},
      {ready() + again + Script{kClear, kStore}, "before a table was loaded"},
      {whole({{Op::kUnlock}}) + Script{{Op::kCopyOut}}, "has crashed"}};
  for (const auto& [script, cause] : cases) EXPECT_THAT(run(script), HasSubstr(cause));

  const std::vector<std::pair<Step, const char*>> steps = {
      {{Op::kMultiply, 2 * kPage, 0x7FF, kWeights, 1023},
       "activation tile at .* is outside the acquired VTCM"},
      {{single.op, 1, -kTile | 0x7FF, kWeights, 1023}, "tile below at .* is outside"},
      {{Op::kMultiply, kInput, 0x7FF, 2 * kPage - 128, 1023}, "weights at .* is outside"},
      {{Op::kTable, -256U}, "table at .* is outside"},
      {{Op::kStore, 2 * kPage}, "output tile at .* is outside"},
      {single, "pair of activation tiles at .* crosses a page"},
      {{Op::kMultiply, kInput, 0x7FF, kPage - 128, 1023}, "weights at .* crosses a page"},
      {{Op::kMultiply, kInput, 0x7FF, kWeights + 64, 1023}, "not aligned to 128"},
      {{Op::kTable, kTables + 128}, "not aligned to 256"},
      {{Op::kTable, kTables + 2 * 256}, "not portable: 0x14000 for channel 31"},
      {{Op::kMultiply, kInput + 4, 0x780, kWeights, 1023}, "selects groups"},
      {{Op::kStore, kOutput + 1}, "has an offset"},
      {{Op::kMultiplyHalves, kInput, 0x7FF, kWeights, 2047},
       "0x920140E4 0x921CF3EF is outside the confirmed"},
      {{Op::kStoreBefore, kOutput}, "0xA6E7C200 is outside the confirmed"},
      {{Op::kClearBesideAnother}, "is outside the confirmed"}};
  for (const auto& [step, cause] : steps) EXPECT_THAT(run(whole({step})), ::testing::ContainsRegex(cause));
  EXPECT_THAT(run(whole({{Op::kTable, kTables + 256}, {with(Op::kStore, kWrap), kOutput}})),
              HasSubstr("needs a mantissa field of 0"));

  // The tile below counts only if it is read, and one page may hold both.
  EXPECT_EQ(run(whole({{single.op, kPage - kTile, single.b, kWeights, 1023}})), "ok");
  EXPECT_EQ(run({kPowerUp, {Op::kAcquire, 2 * kPage, 2 * kPage, 1}, kLock, kClear, single}), "ok");
}

TEST_F(EmulatedMatrixUnit, WantsThePowerVoteOfItsGeneration) {
  const Script newer_vote = {{Op::kVote, 14, 1}};
  const Script use = {kAcquire, kLock, kClear};
  EXPECT_EQ(nonzero(newer_vote), std::vector{true});
  close();
  const ScopedVariable newer("STAFFA_EMULATOR_ARCH", 75);
  EXPECT_THAT(run(Script{kPowerUp} + use), HasSubstr("without a power vote"));
  EXPECT_EQ(run(newer_vote + use), "ok");
  close();
  const ScopedVariable older("STAFFA_EMULATOR_ARCH", 66);
  EXPECT_EQ(nonzero({kPowerUp, kAcquire, {Op::kAcquire, kPage}}), (std::vector{true, false, true}));
  EXPECT_THAT(run({kClear}), HasSubstr("has no matrix unit"));
}

TEST_F(EmulatedMatrixUnit, GrantsAlignedJunkToOneHolder) {
  for (int i = 0; i < 2; ++i) {
    image.assign(kImageBytes, 0);
    ASSERT_EQ(run({kAcquire, {Op::kAddress}, kAcquire, {Op::kCopyOut}, {Op::kCopyIn}, {Op::kRelease}}), "ok");
    EXPECT_EQ(results[0], 2 * kPage);
    EXPECT_EQ(results[1] % kPage, 0);
    EXPECT_EQ(results[2], 0);
    EXPECT_LT(std::ranges::count(after, 0), kImageBytes / 100);
  }
  ASSERT_EQ(run({{Op::kAcquire, 9 * kPage}, {Op::kAcquire, 9 * kPage, 0, 0, kPage}}), "ok");
  EXPECT_THAT(results, ::testing::ElementsAre(0, 8 * kPage));
}

TEST_F(EmulatedMatrixUnit, CanHaveOnlySmallPages) {
  const ScopedVariable pages("STAFFA_EMULATOR_VTCM_PAGE_KIB", 256);
  EXPECT_EQ(nonzero({{Op::kAcquire, 2 * kPage, 2 * kPage}, {Op::kAcquire, 2 * kPage, kPage}}),
            (std::vector{false, true}));
  EXPECT_EQ(rpc.vtcm_bytes(), 8 * kPage);
}

TEST_F(EmulatedMatrixUnit, TellsWhatACallLeftBehind) {
  ASSERT_EQ(run(ready() + Script{kAcquire}), "ok");
  EXPECT_THAT(state(), ::testing::ElementsAre(2, 1, 1, 1, 1));
  ASSERT_EQ(run({{Op::kUnlock}, {Op::kRelease}, {Op::kVote, 13, 0}}), "ok");
  EXPECT_THAT(state(), ::testing::Each(0));
}

TEST_F(EmulatedMatrixUnit, CanRefuseEachStepFromOneCallToTheNext) {
  // Whether the vote fails, the unit is granted, the lock fails, and plain VTCM is granted.
  const std::vector<std::pair<const char*, std::vector<bool>>> poses = {
      {"working", {false, true, false, true}},
      {"absent", {true, false, true, true}},
      {"busy", {false, false, true, true}},
      {"no-power", {true, true, false, true}},
      {"no-lock", {false, true, true, true}}};
  for (const auto& [name, expected] : poses) {
    const ScopedVariable pose("STAFFA_EMULATOR_MATRIX_UNIT", name);
    const std::vector<bool> got = nonzero(
        {kPowerUp, kAcquire, kLock, {Op::kUnlock}, {Op::kRelease}, {Op::kAcquire, kPage}, {Op::kRelease}});
    EXPECT_EQ((std::vector<bool>{got[0], got[1], got[2], got[5]}), expected) << name;
  }
  const ScopedVariable crash("STAFFA_EMULATOR_MATRIX_UNIT", "crash");
  EXPECT_EQ(run({kPowerUp, kAcquire, kLock}), "ok");
  EXPECT_THAT(run({kClear}), HasSubstr("a crash was injected"));
  const ScopedVariable unknown("STAFFA_EMULATOR_MATRIX_UNIT", "idle");
  EXPECT_THAT(run({kPowerUp}), HasSubstr("STAFFA_EMULATOR_MATRIX_UNIT has the unknown name 'idle'"));
}

TEST_F(EmulatedMatrixUnit, CanBeWrongInOneFormOrInAll) {
  const Step scale{Op::kTable, kTables + 4 * 256};
  const std::vector<std::pair<std::string, Script>> forms = {
      {"", {scale, kProduct, kStore}},
      {"wrong-single", {scale, Window{kSingle, 1, 4, 0}.step(), kStore}},
      {"wrong-deep", {scale, Window{kDeep, 1, 0, 0}.step(), kStore, kStore}},
      {"wrong-raw", {kProduct, {with(Op::kStore, kWrap), kOutput}}},
      {"wrong-wide", {scale, kProduct, {Op::kStoreWide, kOutput}}}};
  for (const auto& [spoiler, work] : forms) {
    const Image right = output_of(work);
    for (const std::string name : {"wrong", "wrong-single", "wrong-deep", "wrong-raw", "wrong-wide"}) {
      const ScopedVariable pose("STAFFA_EMULATOR_MATRIX_UNIT", name);
      EXPECT_EQ(output_of(work) != right, name == "wrong" || name == spoiler) << name << " in " << spoiler;
    }
  }
}

// tests/test_emulated_matrix.py runs these two where STAFFA_TEST_DATA has their files.
std::ifstream published(const char* name) {
  const char* folder = std::getenv("STAFFA_TEST_DATA");
  return std::ifstream(std::filesystem::path(folder != nullptr ? folder : "") / "hmx" / name,
                       std::ios::binary);
}

TEST_F(EmulatedMatrixUnit, DISABLED_GivesQualcommsConvolution) {
  Image expected(kTile);
  ASSERT_TRUE(published("conv3x3_u8.activations.bin").read(reinterpret_cast<char*>(&image[kInput]), 4096));
  ASSERT_TRUE(published("conv3x3_u8.weights.bin").read(reinterpret_cast<char*>(&image[kWeights]), 9216));
  ASSERT_TRUE(published("conv3x3_u8.output.bin").read(reinterpret_cast<char*>(expected.data()), kTile));
  for (uint32_t n = 0; n < 32; ++n) put_entry(image, 0, n, 0x3848, 0);
  EXPECT_EQ(output_of({{Op::kMultiply, kInput + 0x202, 0xF7C, kWeights, 9215}, {Op::kStore, kOutput, 0x700}}),
            expected);
}

// Each row has a sum, the table's two words, the saturated byte, and perhaps the wrapped one.
std::vector<std::vector<int64_t>> published_conversions() {
  std::ifstream file = published("convert_u8.csv");
  std::vector<std::vector<int64_t>> rows;
  std::string line;
  for (std::getline(file, line); std::getline(file, line);) {
    std::istringstream cells(line);
    rows.emplace_back();
    for (std::string cell; std::getline(cells, cell, ',');)
      rows.back().push_back(std::stoll(cell, nullptr, 0));
  }
  return rows;
}

// Weights that give `sum`, of up to a million, where the first activation is 1 and the others are 255.
void put_weights_for(Image& image, uint32_t weights, uint32_t output, int64_t sum) {
  int64_t rest = std::llround(static_cast<double>(sum) / 255);
  image[weights + 4 * output] = static_cast<uint8_t>(sum - 255 * rest);
  for (uint32_t k = 1; k < 32; ++k) {
    const int64_t weight = std::clamp<int64_t>(rest, -127, 127);
    image[weights + 128 * (k / 4) + 4 * output + k % 4] = static_cast<uint8_t>(weight);
    rest -= weight;
  }
}

TEST_F(EmulatedMatrixUnit, DISABLED_ConvertsAsQualcommsRoutineDoes) {
  constexpr int kTimes = 2200;  // That many products reach any sum.
  const auto rows = published_conversions();
  ASSERT_EQ(rows.size(), 1024);
  for (uint32_t i = 0; i < kTile; ++i) image[kInput + i] = i % 128 < 4 ? 1 : 255;
  const Script script =
      whole(Script(kTimes, kProduct) + Script{{Op::kMultiply, kInput, 0x7FF, kWeights + 1024, 1023},
                                              {with(Op::kStore, kChannelMajor | kRetain), kOutput},
                                              {Op::kTable, kTables + 256},
                                              {with(Op::kStore, kChannelMajor | kWrap), kOutput + kTile}});
  for (size_t first = 0; first < rows.size(); first += 32) {
    for (uint32_t n = 0; n < 32; ++n) {
      const std::vector<int64_t>& row = rows[first + n];
      put_weights_for(image, kWeights, n, row.at(0) / kTimes);
      put_weights_for(image, kWeights + 1024, n, row.at(0) % kTimes);
      put_entry(image, 0, n, row.at(1), row.at(2));
      put_entry(image, 1, n, row.size() > 4 ? row[1] : 0, row[2]);
    }
    ASSERT_EQ(run(script), "ok");
    for (uint32_t n = 0; n < 32; ++n) {
      const std::vector<int64_t>& row = rows[first + n];
      EXPECT_EQ(after[kOutput + n], row.at(3)) << "row " << first + n;
      EXPECT_TRUE(row.size() == 4 || after[kOutput + kTile + n] == row[4]) << "row " << first + n;
    }
  }
}

}  // namespace
}  // namespace staffa::testing::emulated_matrix
