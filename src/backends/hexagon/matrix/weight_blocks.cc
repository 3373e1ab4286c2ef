#include "backends/hexagon/matrix/weight_blocks.h"

#include <algorithm>

namespace staffa::hexagon {
namespace {

constexpr int64_t kMostParts = 3;

int32_t first_part(int32_t digit) { return std::clamp(digit, INT8_MIN, INT8_MAX); }

// The input planes that some planes of outputs read, and an entry for each of their taps and parts.
class Reach {
 public:
  Reach(const LayerWeights& weights, int64_t first_plane, int64_t planes)
      : weights_(weights),
        begin_(first_plane * kPlane),
        end_(std::min((first_plane + planes) * kPlane, weights.outputs)),
        first_input_plane_(first_input(begin_) / kPlane) {}

  int64_t size() const {
    return (planes_for(first_input(end_ - 1) + weights_.inputs) - first_input_plane_) * weights_.taps *
           kMostParts;
  }
  int64_t index_of(const BlockStep& step) const {
    return ((step.input_plane - first_input_plane_) * weights_.taps + step.tap) * kMostParts + step.part;
  }
  BlockStep step_at(int64_t index) const {
    return {static_cast<int32_t>(first_input_plane_ + index / kMostParts / weights_.taps),
            static_cast<int32_t>(index / kMostParts % weights_.taps),
            static_cast<int32_t>(index % kMostParts)};
  }

  // Calls `on_output(output, steps)`, and then `on_part(digit, index, output, input, part)` for each part of
  // those that is not 0.
  void for_each_part(const auto& on_output, const auto& on_part) const {
    std::vector<int32_t> steps(weights_.inputs * weights_.taps);
    for (int64_t output = begin_; output < end_; ++output) {
      weights_.read(output, steps);
      on_output(output, steps);
      for (int64_t digit = 0; digit < weights_.digits; ++digit) {
        const int32_t* next = steps.data();
        for (int64_t input = first_input(output), end = input + weights_.inputs; input < end; ++input) {
          int64_t index = index_of({static_cast<int32_t>(input / kPlane), 0, 0});
          for (int64_t tap = 0; tap < weights_.taps; ++tap, index += kMostParts) {
            int32_t rest = digit_of(*next++, digit, weights_.digits);
            for (int64_t part = 0; rest != 0; ++part, rest -= first_part(rest))
              on_part(digit, index + part, output, input, first_part(rest));
          }
        }
      }
    }
  }

 private:
  int64_t first_input(int64_t output) const { return output / weights_.group_outputs() * weights_.inputs; }

  const LayerWeights& weights_;
  int64_t begin_;
  int64_t end_;
  int64_t first_input_plane_;
};

void note_sums(const LayerWeights& weights, std::span<const int32_t> steps, int64_t output,
               WeightBlocks& blocks) {
  const auto totals = [&](const auto& value_of) {
    int64_t sum = 0;
    int64_t mass = 0;
    for (const int32_t own : steps) {
      sum += value_of(own);
      mass += std::abs(value_of(own));
    }
    return std::pair(sum, mass);
  };
  std::tie(blocks.sums[output], blocks.masses[output]) = totals(std::identity());
  for (int64_t digit = 0; digit < weights.digits; ++digit) {
    const auto [sum, mass] = weights.digits == 1
                                 ? std::pair(blocks.sums[output], blocks.masses[output])
                                 : totals([&](int32_t own) { return digit_of(own, digit, 2); });
    blocks.largest_product = std::max(blocks.largest_product, (mass + std::abs(sum)) / 2 * UINT8_MAX);
  }
}

BlockPass find_steps(const LayerWeights& weights, int64_t first_plane, int64_t planes, WeightBlocks& blocks) {
  const Reach reach(weights, first_plane, planes);
  std::vector is_used(weights.digits, std::vector<uint8_t>(reach.size()));
  reach.for_each_part(
      [&](int64_t output, std::span<const int32_t> steps) { note_sums(weights, steps, output, blocks); },
      [&](int64_t digit, int64_t index, int64_t, int64_t, int32_t) { is_used[digit][index] = 1; });
  BlockPass pass{first_plane, planes};
  for (const std::vector<uint8_t>& used : is_used) {
    std::vector<BlockStep>& steps = pass.steps.emplace_back();
    for (int64_t index = 0; index < reach.size(); ++index) {
      if (used[index] != 0) steps.push_back(reach.step_at(index));
    }
    if (steps.empty()) steps.push_back(reach.step_at(0));
  }
  return pass;
}

}  // namespace

WeightBlocks WeightBlocks::of(const LayerWeights& weights, int64_t most_deep_blocks) {
  // Two planes share a step's packets, but then each needs its table loaded for every tile.
  constexpr int64_t kLeastDeepSteps = 3;
  const bool may_be_deep = (weights.groups == 1 || weights.group_outputs() % (2 * kPlane) == 0) &&
                           planes_for(weights.inputs) * weights.taps >= kLeastDeepSteps;
  WeightBlocks blocks{
      .is_diagonal = weights.is_diagonal(), .sums = Ints(weights.outputs), .masses = Ints(weights.outputs)};
  const int64_t planes = planes_for(weights.outputs);
  for (int64_t plane = 0; plane < planes; plane += blocks.passes.back().planes) {
    const bool is_deep = may_be_deep && most_deep_blocks > 0 && plane % 2 == 0 && plane + 1 < planes;
    BlockPass pass = find_steps(weights, plane, is_deep ? 2 : 1, blocks);
    if (is_deep && pass.blocks(0) + (weights.digits > 1 ? pass.blocks(1) : 0) > most_deep_blocks)
      pass = find_steps(weights, plane, 1, blocks);
    blocks.passes.push_back(std::move(pass));
  }
  return blocks;
}

int64_t WeightBlocks::blocks() const {
  int64_t count = 0;
  for (const BlockPass& pass : passes) {
    for (size_t digit = 0; digit < pass.steps.size(); ++digit) count += pass.blocks(digit);
  }
  return count;
}

void WeightBlocks::pack(const LayerWeights& weights, std::span<std::byte> packed) const {
  Ints next_block(weights.digits);
  for (const BlockPass& pass : passes) next_block.back() += weights.digits > 1 ? pass.blocks(0) : 0;
  for (const BlockPass& pass : passes) {
    const Reach reach(weights, pass.first_plane, pass.planes);
    std::vector starts(weights.digits, std::vector<std::byte*>(reach.size()));
    for (int64_t digit = 0; digit < weights.digits; ++digit) {
      for (const BlockStep& step : pass.steps[digit]) {
        starts[digit][reach.index_of(step)] = &packed[next_block[digit] * block_bytes()];
        next_block[digit] += pass.planes;
      }
    }
    const int64_t row_bytes = is_diagonal ? 0 : dsp::kVectorBytes;
    reach.for_each_part(
        [](int64_t, std::span<const int32_t>) {},
        [&](int64_t digit, int64_t index, uint64_t output, uint64_t input, int32_t part) {
          starts[digit][index][(output / kPlane - pass.first_plane) * dsp::kWeightBlockBytes +
                               input % kPlane / 4 * row_bytes + output % kPlane * 4 + input % 4] =
              static_cast<std::byte>(part);
        });
  }
}

}  // namespace staffa::hexagon
