// How each operator becomes DSP commands.
#pragma once

#include "backends/hexagon/program.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/window.h"

namespace staffa::hexagon {

constexpr int64_t kVector = dsp::kVectorBytes;
constexpr int64_t kLanes = dsp::kWordLanes;
constexpr int64_t kChunk = dsp::kHalfLanes;

// `rule_table.cc` says which of these a node gets.
void compile_move(ProgramBuilder& builder, const Node& node);
void compile_concat(ProgramBuilder& builder, const Node& node);
void compile_max_pool(ProgramBuilder& builder, const Node& node);
void compile_average_pool(ProgramBuilder& builder, const Node& node);
void compile_add(ProgramBuilder& builder, const Node& node);
void compile_multiply(ProgramBuilder& builder, const Node& node);
void compile_lookup(ProgramBuilder& builder, const Node& node);
void compile_conv(ProgramBuilder& builder, const Node& node);
void compile_softmax(ProgramBuilder& builder, const Node& node);
void compile_arg_max(ProgramBuilder& builder, const Node& node);
void compile_gather(ProgramBuilder& builder, const Node& node);
void compile_resample(ProgramBuilder& builder, const Node& node);
void compile_matmul(ProgramBuilder& builder, const Node& node);
void compile_wide_add(ProgramBuilder& builder, const Node& node);
void compile_wide_multiply(ProgramBuilder& builder, const Node& node);
void compile_wide_lookup(ProgramBuilder& builder, const Node& node);
void compile_curve(ProgramBuilder& builder, const Node& node);
void compile_scale_channels(ProgramBuilder& builder, const Node& node);
void compile_whole_lookup(ProgramBuilder& builder, const Node& node);
void compile_wide_softmax(ProgramBuilder& builder, const Node& node);
void compile_layer_norm(ProgramBuilder& builder, const Node& node);
void compile_float_pairs(ProgramBuilder& builder, const Node& node);
void compile_gate(ProgramBuilder& builder, const Node& node);
void compile_rms_norm(ProgramBuilder& builder, const Node& node);
void compile_packed_product(ProgramBuilder& builder, const Node& node);

// Whether a LayerNorm on float32 is one that `compile_rms_norm` can do.
bool is_rms_norm(const Graph& graph, const Node& node);

// The place of a value, copied out to `wanted` if its own `shape` only broadcasts to that.
dsp::Ref broadcast(ProgramBuilder& builder, ValueId id, const Shape& shape, const Shape& wanted);
dsp::Ref operand_like_output(ProgramBuilder& builder, const Node& node, size_t index);
dsp::Operand operand_at(dsp::Ref place, const Value& value);

// Where the word for a place in a chunk lies: the even places come first.
constexpr int64_t word_of(int64_t place) { return place % 2 * dsp::kWordLanes + place / 2; }

// A depthwise convolution, or an average that has one divisor.
struct DepthwiseLayer {
  Window window;
  std::vector<int32_t> steps;  // The weights, [channel][tap].
  std::vector<int32_t> bias;
  std::vector<Rescale> rescale;
  int32_t input_zero_point;
  OutputCodes output;
};

void compile_depthwise(ProgramBuilder& builder, const Node& node, const DepthwiseLayer& layer);
// The sums for each plane of its weights must fit in 32 bits.
void compile_wide_depthwise(ProgramBuilder& builder, const Node& node, const FixedConv& conv);

// Sums wrap in 32 bits on the way, and come out right because the true one fits. So may `bias`.
inline void set_lane(dsp::ChannelVectors& vectors, int64_t lane, int64_t bias, const Rescale& rescale) {
  vectors.bias[lane] = static_cast<int32_t>(bias);
  vectors.multiplier[lane] = rescale.multiplier;
  vectors.shift[lane] = rescale.shift;
}

// Whether a sum that reaches `largest` could pass 32 bits when it is shifted. If not, it needs no limit
// first: what the limit changes saturates any output.
inline bool shift_may_overflow(const Rescale& rescale, int64_t largest) {
  return rescale.shift != 0 && largest > (INT32_MAX >> rescale.shift);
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
