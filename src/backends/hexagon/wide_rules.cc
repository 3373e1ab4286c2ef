// The products whose commands take codes of either width.
#include <numeric>

#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"
#include "ops/matmul.h"

namespace staffa::hexagon {
namespace {

constexpr int64_t kMostGroupChunks = 8;

// The number of pixels that fills the most lanes, with the fewest constants.
int64_t wide_group(const Window& window) {
  const auto chunks = [&](int64_t pixels) {
    const int64_t each = ceil_div(pixels * window.channels, kChunk);
    return each * ceil_div(window.columns.out, pixels) + each;
  };
  int64_t best = 1;
  const int64_t most = std::min(window.columns.out, largest_group(window.channels, kChunk, kMostGroupChunks));
  for (int64_t pixels = 2; window.columns.stride == 1 && pixels <= most; ++pixels) {
    if (chunks(pixels) < chunks(best)) best = pixels;
  }
  return best;
}

void compile_matmul(ProgramBuilder& builder, const Node& node) {
  const FixedMatMul matmul = FixedMatMul::of(builder.graph(), node);
  const MatMulShape& shape = matmul.shape;
  builder.emit(dsp::MatMul{.a = matrices_of(builder, node, 0),
                           .b = matrices_of(builder, node, 1),
                           .output = builder.place_output(node),
                           .batch = narrow(element_count(shape.batch)),
                           .rows = narrow(shape.rows),
                           .depth = narrow(shape.depth),
                           .columns = narrow(shape.columns),
                           .drop = narrow(matmul.drop),
                           .rescale = to_dsp(matmul.rescale),
                           .codes = to_dsp(matmul.output)});
}

}  // namespace

dsp::Operand operand_at(dsp::Ref place, const Value& value) {
  return {place, encoding_of(value).is_wide(), encoding_of(value).zero_point()};
}

// Each matrix is taken as one last axis, and the batch axes broadcast.
dsp::Operand matrices_of(ProgramBuilder& builder, const Node& node, size_t index) {
  const MatMulShape shape = MatMulShape::of(builder.graph(), node);
  const Value& value = builder.graph().input(node, index);
  const int64_t matrix = shape.depth * (index == 0 ? shape.rows : shape.columns);
  Shape own = batch_axes(value.shape);
  Shape wanted = shape.batch;
  own.push_back(matrix);
  wanted.push_back(matrix);
  return operand_at(broadcast(builder, node.inputs[index], own, wanted), value);
}

void compile_wide_depthwise(ProgramBuilder& builder, const Node& node, const FixedConv& conv) {
  const Window& window = conv.shape.window;
  const int64_t taps = window.taps();
  const int64_t planes = conv.weights.planes();
  dsp::WideDepthwise command{.windows = valid_windows(builder, node, window, conv.input_zero_point),
                             .is_wide = CodeWidths(builder.graph(), node).inputs[0],
                             .output = builder.place_output(node),
                             .group_pixels = narrow(wide_group(window)),
                             .drop = narrow(conv.drop),
                             .codes = to_dsp(conv.output),
                             .wide_weights = planes > 1,
                             .is_short = conv.is_short()};
  for (int64_t c = 0; c < window.channels; ++c) {
    const int64_t reach = std::abs(int64_t{conv.bias[c]}) + taps * UINT16_MAX;  // After 8 bits are dropped.
    if (conv.is_short() && planes == 1 ? shift_may_overflow(conv.rescale[c], reach)
                                       : conv.rescale[c].shift != 0)
      command.has_shifts = 1;
  }
  dsp::WideDepthwise largest = command;
  largest.group_pixels = narrow(largest_group(window.channels, kChunk, kMostGroupChunks));
  const int64_t group = largest.group_pixels * window.channels;
  const int64_t plane_bytes = (dsp::WideDepthwise::kChannelVectors + taps) * dsp::kVectorBytes;
  std::vector<std::byte> constants(builder.bytes_for(largest, largest.constants));
  for (int64_t place = 0; place < group; ++place) {
    const int64_t c = place % window.channels;
    for (int64_t plane = 0; plane < planes; ++plane) {
      auto* terms = reinterpret_cast<int32_t*>(&constants[(place / kChunk * planes + plane) * plane_bytes]);
      auto* weights =
          reinterpret_cast<int16_t*>(terms + int64_t{dsp::WideDepthwise::kChannelVectors} * dsp::kWordLanes);
      terms += word_of(place % kChunk);
      terms[kChunk] = conv.is_short() ? conv.short_rescale[c].offset : conv.bias[c];
      terms[2 * kChunk] = conv.rescale[c].multiplier;
      terms[3 * kChunk] = conv.rescale[c].shift;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int32_t steps = conv.weights.plane_steps(plane, c, c * taps + tap);
        weights[tap * kChunk + place % kChunk] = static_cast<int16_t>(steps);
        if (!conv.is_short()) terms[0] -= conv.input_zero_point * steps;
      }
    }
  }
  command.constants = builder.add_weights(Tensor::from(Type::kUint8, {std::ssize(constants)}, constants));
  builder.emit(command);
}

Rules wide_rules() { return {{Op::kFixedMatMul, compile_matmul}}; }

}  // namespace staffa::hexagon
