// What the rules that turn operators into DSP commands have in common.
#pragma once

#include <numeric>

#include "backends/hexagon/rule_table.h"
#include "ops/conv.h"
#include "ops/curve.h"
#include "ops/elementwise.h"
#include "ops/window.h"

namespace staffa::hexagon {

constexpr int64_t kVector = dsp::kVectorBytes;
constexpr int64_t kLanes = dsp::kWordLanes;
constexpr int64_t kChunk = dsp::kHalfLanes;

// The place of a value, copied out to `wanted` if its own `shape` only broadcasts to that.
dsp::Ref broadcast(ProgramBuilder& builder, ValueId id, const Shape& shape, const Shape& wanted);
dsp::Ref operand_like_output(ProgramBuilder& builder, const Node& node, size_t index);
dsp::Operand operand_at(dsp::Ref place, const Value& value);
// One side of a FixedMatMul, with a matrix for each of the product's.
dsp::Operand matrices_of(ProgramBuilder& builder, const Node& node, size_t index);

inline bool has_limits(const OutputCodes& codes) {
  return codes.low > 0 || codes.high < (codes.is_wide ? UINT16_MAX : UINT8_MAX);
}

// Where the word for a place in a chunk lies: the even places come first.
constexpr int64_t word_of(int64_t place) { return place % 2 * dsp::kWordLanes + place / 2; }

// A run of codes that an element-wise command works on, whatever their order.
struct Elements {
  std::array<dsp::Ref, 2> inputs;
  dsp::Ref output;
  uint32_t count;
};
using ElementwiseWriter = std::function<dsp::Command(const Elements&)>;

// The operators whose commands work as well on any layout of their tensors, given one for a ScaleChannels.
inline bool is_elementwise_in_any_order(Op op) {
  using enum Op;
  return is_one_of(op, kFixedAdd, kFixedMul, kLookup, kWideAdd, kWideLookup, kCurve, kScaleChannels);
}

// For a node that treats all channels alike. It adds the constants that its commands share.
ElementwiseWriter elementwise_writer(ProgramBuilder& builder, const Node& node);

// The part of that for the operators of `ops/curve.h`.
ElementwiseWriter curve_writer(ProgramBuilder& builder, const Node& node);

// A Curve or a ScaleChannels, or the one followed by the other.
struct CurveChain {
  // `may_fuse(node)` is asked of a ScaleChannels that could follow.
  static CurveChain from(ProgramBuilder& builder, const Node& node,
                         const std::function<bool(const Node&)>& may_fuse);
  // With factors that repeat after `period` vectors, the code at each place being of `channel_at(place)`.
  dsp::Curve scaling(ProgramBuilder& builder, uint32_t period,
                     const std::function<int64_t(int64_t)>& channel_at) const;

  dsp::Curve command;  // Without its factors, operands and count.
  const ScaleChannels* scale;
  const Node* last;
};

// A depthwise kernel lays a group of pixels along the lanes. Its weights are packed for the largest group, of
// which those for any other are a prefix, so they serve every width of image. A group that ends with a vector
// cannot be bettered by a larger one.
inline int64_t largest_group(int64_t channels, int64_t lanes, int64_t most_vectors) {
  return std::clamp<int64_t>(most_vectors * lanes / channels, 1, lanes / std::gcd(channels, lanes));
}

// A depthwise convolution, or an average that has one divisor.
struct DepthwiseLayer {
  Window window;
  std::vector<int32_t> steps;  // The weights, [channel][tap].
  std::vector<int32_t> bias;
  std::vector<Rescale> rescale;
  int32_t input_zero_point;
  OutputCodes output;
  bool is_short = false;
};

void compile_depthwise(ProgramBuilder& builder, const Node& node, const DepthwiseLayer& layer);
// The sums for each plane of its weights must fit in 32 bits.
void compile_wide_depthwise(ProgramBuilder& builder, const Node& node, const FixedConv& conv);

// Whether any of its weights' bytes counts from another code than the middle one.
bool has_zero_points(const FixedConv& conv);
// What is added to the products of an output's codes, before their sum loses any bits.
int64_t undropped_bias(const FixedConv& conv, int64_t output);
// The part of that which starts the products of one plane of the input and one of the weights. Each byte goes
// to a product of its own worth, and what is left to the highest, which is `top` bytes up.
inline int64_t bias_part(int64_t bias, int64_t top, int64_t input_plane, int64_t weight_plane) {
  const int64_t worth = input_plane + weight_plane;
  if (worth == top) return bias >> (8 * worth);
  return weight_plane == 0 ? bias >> (8 * worth) & 0xFF : 0;
}

// Sums wrap in 32 bits on the way, and come out right because the true one fits. So may `bias`.
inline void set_lane(dsp::ChannelVectors& vectors, int64_t lane, int64_t bias, const Rescale& rescale) {
  vectors.bias[lane] = static_cast<int32_t>(bias);
  vectors.multiplier[lane] = rescale.multiplier;
  vectors.shift[lane] = rescale.shift;
}

// Whether a sum that reaches `largest` could pass 32 bits when it is shifted. If not, it needs no limit
// first: what the limit changes saturates any output.
inline bool shift_may_overflow(const Rescale& rescale, int64_t largest) {
  return rescale.shift > 0 && largest > (INT32_MAX >> rescale.shift);
}

// Some channels of an image, as a kernel wants them.
struct WindowSource {
  dsp::Ref input;
  int64_t channels;
  int64_t pitch;  // At least `channels`. The bytes in between hold anything.
  int32_t fill;   // The code that padding stands for.
  int64_t code_bytes;
};

// The memory that `valid_windows` needs for its copy; 0 when it needs none.
int64_t padded_bytes(const Window& window, const WindowSource& source);
// Windows that lie inside their input, which is first copied to `padded` where it must be.
dsp::Windows valid_windows(ProgramBuilder& builder, const Window& window, const WindowSource& source,
                           dsp::Ref padded);
// The same, for all the channels of a node's first input.
dsp::Windows valid_windows(ProgramBuilder& builder, const Node& node, const Window& window, int32_t fill);

dsp::WindowAxis to_dsp(const WindowAxis& axis, int64_t in);
inline dsp::Rescale to_dsp(const Rescale& rescale) { return {rescale.multiplier, rescale.shift}; }
inline dsp::Sum to_dsp(const FixedAdd& add) {
  return {add.a_multiplier, add.b_multiplier, add.offset, add.shift, {0, add.low, add.high}};
}
inline dsp::OutputCodes to_dsp(const OutputCodes& codes) {
  return {codes.zero_point, codes.low, codes.high, codes.is_wide};
}

}  // namespace staffa::hexagon
