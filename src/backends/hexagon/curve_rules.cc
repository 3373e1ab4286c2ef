// Packs the tables of the operators in `ops/curve.h`.
#include <numeric>

#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"
#include "ops/curve.h"

namespace staffa::hexagon {
namespace {

static_assert(Curve::kSegments == dsp::kWordLanes &&
              sizeof(Curve::Segment) == sizeof(int16_t) * dsp::Curve::kTables);

bool has_limits(const OutputCodes& codes) {
  return codes.low > 0 || codes.high < (codes.is_wide ? UINT16_MAX : UINT8_MAX);
}

// The factors repeat after a whole number of vectors, unless the tensor ends first.
void add_factors(ProgramBuilder& builder, const ScaleChannels& scale, dsp::Curve& command) {
  const int64_t channels = std::ssize(scale.factors);
  command.period = std::min(narrow(std::lcm(channels, kVector) / kVector), dsp::vectors_for(command.count));
  command.least_shift = scale.least_shift;
  command.codes = to_dsp(scale.output);
  const int64_t chunk_bytes = dsp::Curve::kFactorVectors / 2 * kVector;
  const auto constants = builder.add_constant_for<std::byte>(command, command.factors);
  for (int64_t place = 0; place < command.period * kVector; ++place) {
    const ScaleChannels::Factor& factor = scale.factors[place % channels];
    auto* offsets = reinterpret_cast<int32_t*>(&constants[place / kChunk * chunk_bytes]);
    auto* halves = reinterpret_cast<int16_t*>(offsets + kChunk) + place % kChunk;
    offsets[word_of(place % kChunk)] = factor.offset;
    halves[0] = static_cast<int16_t>(factor.multiplier);
    halves[kChunk] = static_cast<int16_t>(factor.shift - scale.least_shift);
  }
}

dsp::Curve reading(ProgramBuilder& builder, const Node& node) {
  return {.input = builder.place_of(node.inputs[0]),
          .count = narrow(element_count(builder.graph().output(node).shape))};
}

void compile_curve(ProgramBuilder& builder, const Node& node) {
  const auto& curve = node.parameters.as<Curve>();
  dsp::Curve command = reading(builder, node);
  command.bends = 1;
  command.first = curve.first;
  command.last = curve.last;
  command.stretch = curve.stretch;
  command.fraction_bits = curve.fraction_bits;
  command.slope = curve.slope;
  command.slope_bits = curve.slope_bits;
  command.codes = to_dsp(curve.output);
  const auto tables = builder.add_constant_for<int32_t>(command, command.segments);
  for (int64_t i = 0; i < kLanes; ++i) {
    const Curve::Segment& segment = curve.segments[i];
    tables[i] = segment.base;
    for (int64_t power = 0; power < std::ssize(segment.terms); ++power)
      tables[(power + 1) * kLanes + i] = segment.terms[power];
  }
  Chain chain(builder.matcher(), node);
  if (chain.extend_if([&](const Node& next) {
        return next.op == Op::kScaleChannels && !has_limits(curve.output) &&
               !has_limits(next.parameters.as<ScaleChannels>().output);
      })) {
    add_factors(builder, chain.last().parameters.as<ScaleChannels>(), command);
  }
  builder.matcher().take(chain.nodes());
  command.output = builder.place_output(chain.last());
  builder.emit(command);
}

void compile_scale_channels(ProgramBuilder& builder, const Node& node) {
  dsp::Curve command = reading(builder, node);
  add_factors(builder, node.parameters.as<ScaleChannels>(), command);
  command.output = builder.place_output(node);
  builder.emit(command);
}

void compile_whole_lookup(ProgramBuilder& builder, const Node& node) {
  const Value& output = builder.graph().output(node);
  builder.emit(dsp::WholeLookup{
      builder.place_of(node.inputs[0]),
      builder.add_constant(std::as_bytes(std::span(node.parameters.as<WholeLookup>().table))),
      builder.place_output(node), narrow(element_count(output.shape)), encoding_of(output).is_wide()});
}

}  // namespace

Rules curve_rules() {
  return {{Op::kCurve, kHvx, compile_curve},
          {Op::kScaleChannels, kHvx, compile_scale_channels},
          {Op::kWholeLookup, kHvx, compile_whole_lookup}};
}

}  // namespace staffa::hexagon
