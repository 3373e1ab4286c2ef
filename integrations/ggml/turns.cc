#include "turns.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace staffa::ggml {
namespace {

// YaRN leaves the pairs that turn often within the trained context as they were, and scales the slow ones.
// This gives each pair's share of the unscaled angle.
std::vector<float> unscaled_shares(const RopeSettings& rope) {
  std::vector<float> shares(rope.rotated / 2);
  if (rope.extrapolation == 0) return shares;
  const auto rotated = static_cast<float>(rope.rotated);
  const auto pair_that_makes = [&](float turns) {
    const float wavelength =
        static_cast<float>(rope.trained_context) / (turns * 2 * std::numbers::pi_v<float>);
    return rotated * std::log(wavelength) / (2 * std::log(rope.base));
  };
  const float fast = pair_that_makes(rope.fast_turns);
  const float slow = pair_that_makes(rope.slow_turns);
  const float begin = std::max(rope.keeps_fractions != 0 ? fast : std::floor(fast), 0.0F);
  const float end = std::min(rope.keeps_fractions != 0 ? slow : std::ceil(slow), rotated - 1);
  for (size_t i = 0; i < shares.size(); ++i) {
    const float way = (static_cast<float>(i) - begin) / std::max(0.001F, end - begin);
    shares[i] = (1 - std::clamp(way, 0.0F, 1.0F)) * rope.extrapolation;
  }
  return shares;
}

}  // namespace

RopeSettings RopeSettings::of(const ggml_tensor& node) { return std::bit_cast<RopeSettings>(node.op_params); }

float RopeSettings::stretch() const {
  return attention_factor * (extrapolation != 0 ? 1 + 0.1F * std::log(1 / scale) : 1);
}

Turns Turns::of(const ggml_tensor& node) {
  const RopeSettings settings = RopeSettings::of(node);
  return {settings,
          Region::of(*node.src[1]),
          node.src[2] != nullptr ? std::optional(Region::of(*node.src[2])) : std::nullopt,
          {node.ne[2], 2, settings.rotated / 2}};
}

// The angles are rounded at the same steps as on ggml's CPU, since a far position makes their last bits
// count.
staffa_tensor Turns::compute(std::vector<int32_t>& table) const {
  const int64_t pairs = shape[2];
  const std::vector<float> shares = unscaled_shares(settings);
  const float ratio = std::pow(settings.base, -2 / static_cast<float>(settings.rotated));
  const float one = 0x1p28F * settings.stretch();
  table.resize(shape[0] * 2 * pairs);
  for (int64_t token = 0; token < shape[0]; ++token) {
    auto plain = static_cast<float>(reinterpret_cast<const int32_t*>(positions.data)[token]);
    for (int64_t i = 0; i < pairs; ++i) {
      const float unscaled = divisors ? plain / reinterpret_cast<const float*>(divisors->data)[i] : plain;
      const float angle = settings.scale * unscaled * (1 - shares[i]) + unscaled * shares[i];
      if (!std::isfinite(angle)) {
        throw Exception(STAFFA_INVALID_ARGUMENT,
                        "RoPE's angle for pair " + std::to_string(i) + " is not finite");
      }
      table[2 * token * pairs + i] = static_cast<int32_t>(std::lrint(std::cos(angle) * one));
      table[(2 * token + 1) * pairs + i] = static_cast<int32_t>(std::lrint(std::sin(angle) * one));
      plain *= ratio;
    }
  }
  return api::tensor(table, shape);
}

}  // namespace staffa::ggml
