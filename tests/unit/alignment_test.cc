// The DSP's elementwise kernels have one loop for aligned tensors, which the layer suite checks, and another
// for the rest, which a graph seldom needs. This holds the second to the first.
#include <gtest/gtest.h>

#include <cstring>
#include <set>

#include "protocol/footprint.h"
#include "support/random.h"
#include "support/skel_fixture.h"

namespace staffa::testing {
namespace {

// Enough for each worker's loop to fill its pipeline, and for a partial vector.
constexpr uint32_t kAlignmentCodes = 30 * dsp::kVectorBytes + 77;
constexpr uint32_t kAlignmentFactors = 1024;

std::vector<Command> elementwise_commands() {
  constexpr uint32_t kCount = kAlignmentCodes;
  const dsp::Ref second = kInput + 16384;
  const dsp::Ref factors = kConstants + kAlignmentFactors;
  const dsp::OutputCodes widths[] = {{100, 0, UINT8_MAX, 0}, {30000, 0, UINT16_MAX, 1}};
  std::vector<Command> commands = {
      dsp::Add{kInput, second, kOutput, kCount, {9100, 20100, 100000, 15, widths[0]}},
      dsp::Add{kInput, second, kOutput, kCount, {9100, 30100, -900000, 15, widths[0]}},
      dsp::Lookup{.input = kInput, .table = kConstants, .output = kOutput, .count = kCount}};
  for (const dsp::OutputCodes& codes : widths) {
    for (const int32_t slope : {0, 40000}) {
      dsp::Curve curve{kInput, kOutput, kCount, 1, 900,     40000, 52,   kConstants,
                       4,      slope,   15,     0, factors, 15,    codes};
      commands.emplace_back(curve);
      curve.period = 3;
      if (codes.is_wide == 0) commands.emplace_back(curve);
    }
    commands.emplace_back(dsp::WideLookup{{kInput, 1, 0},
                                          kConstants,
                                          kOutput,
                                          kCount,
                                          30000,
                                          30000,
                                          0,
                                          {{1500000000, 0}, {1400000000, 0}},
                                          codes});
    for (const uint32_t inputs : {0, 1, 2, 3}) {
      const auto operand = [](dsp::Ref at, uint32_t is_wide) {
        return dsp::Operand{at, is_wide, is_wide != 0 ? 32000 : 120};
      };
      const dsp::Operand a = operand(kInput, inputs / 2);
      const dsp::Operand b = operand(second, inputs % 2);
      // These keep most results within the output's range.
      const auto multiplier = [&](uint32_t bits) { return 0x5F123456 >> (bits - 8 * codes.is_wide); };
      commands.emplace_back(dsp::WideAdd{a, b, kOutput, kCount, multiplier(8 + 8 * a.is_wide),
                                         multiplier(8 + 8 * b.is_wide), 6, codes});
      commands.emplace_back(dsp::WideMultiply{
          a, b, kOutput, kCount, {multiplier(8 + 7 * (a.is_wide + b.is_wide)), 0}, 0, {}, codes});
    }
  }
  return commands;
}

class Alignment : public Skel {
 protected:
  Alignment() {
    Random random(0);
    codes_ = random.integers<uint8_t>(kRegionBytes / 2, 0, 255);
    // Tables of any bytes, and then factors that have only multipliers.
    std::vector<uint16_t> halves = random.integers<uint16_t>(kRegionBytes / 2, 0, UINT16_MAX);
    for (size_t i = kAlignmentFactors / 2; i < halves.size(); ++i)
      halves[i] = i / dsp::kHalfLanes % 4 == 2 ? halves[i] % 128 : 0;
    constants.access([&](std::byte* data) { std::memcpy(data, halves.data(), kRegionBytes); });
  }

  // With its inputs and its output moved by `bytes`.
  std::vector<std::byte> result_of(Command command, uint32_t bytes) {
    uint32_t written = 0;
    for (const dsp::Access& access : dsp::footprint(command, 1)) {
      if (access.start.region != Region::kConstants) dsp::relocate(command, access, access.start + bytes);
      if (access.use == dsp::Use::kWrites) written = access.bytes;
    }
    std::memcpy(input.data() + bytes, codes_.data(), codes_.size());
    const dsp::Reply reply = load({command});
    EXPECT_EQ(reply.status, dsp::Status::kOk);
    EXPECT_EQ(run({reply.value, 0, 1}), dsp::Status::kOk);
    unload(reply.value);
    return {output.data() + bytes, output.data() + bytes + written};
  }

 private:
  std::vector<uint8_t> codes_;
};

TEST_F(Alignment, ChangesNoElementwiseResult) {
  int number = 0;
  for (const Command& command : elementwise_commands()) {
    SCOPED_TRACE(number++);
    const std::vector<std::byte> aligned = result_of(command, 0);
    EXPECT_GT(std::set(aligned.begin(), aligned.end()).size(), 50) << "the case would hide a wrong result";
    EXPECT_TRUE(result_of(command, 42) == aligned);
  }
}

}  // namespace
}  // namespace staffa::testing
