// Packs the tables of the operators in `ops/curve.h`.
#include <numeric>

#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"
#include "ops/curve.h"

namespace staffa::hexagon {
namespace {

static_assert(Curve::kSegments == dsp::kWordLanes &&
              sizeof(Curve::Segment) == sizeof(int16_t) * dsp::Curve::kTables);

dsp::Curve bending(ProgramBuilder& builder, const Curve& curve) {
  dsp::Curve command{.bends = 1,
                     .first = curve.first,
                     .last = curve.last,
                     .stretch = curve.stretch,
                     .fraction_bits = curve.fraction_bits,
                     .slope = curve.slope,
                     .slope_bits = curve.slope_bits,
                     .codes = to_dsp(curve.output)};
  const auto tables = builder.add_constant_for<int32_t>(command, command.segments);
  for (int64_t i = 0; i < kLanes; ++i) {
    const Curve::Segment& segment = curve.segments[i];
    tables[i] = segment.base;
    for (int64_t power = 0; power < std::ssize(segment.terms); ++power)
      tables[(power + 1) * kLanes + i] = segment.terms[power];
  }
  return command;
}

void compile_curve(ProgramBuilder& builder, const Node& node) {
  const CurveChain chain =
      CurveChain::from(builder, node, [&](const Node& next) { return !builder.matcher().is_taken(next); });
  const uint32_t count = narrow(element_count(builder.graph().output(node).shape));
  dsp::Curve command = chain.command;
  if (chain.scale != nullptr) {
    // The factors repeat after a whole number of vectors, unless the tensor ends first.
    const int64_t channels = std::ssize(chain.scale->factors);
    command = chain.scaling(builder,
                            std::min(narrow(std::lcm(channels, kVector) / kVector), dsp::vectors_for(count)),
                            [=](int64_t place) { return place % channels; });
  }
  builder.matcher().take({&chain.last, 1});
  command.input = builder.place_of(node.inputs[0]);
  command.output = builder.place_output(*chain.last);
  command.count = count;
  builder.emit(command);
}

}  // namespace

ElementwiseWriter curve_writer(ProgramBuilder& builder, const Node& node) {
  if (node.op == Op::kCurve) {
    return [command = bending(builder, node.parameters.as<Curve>())](const Elements& run) mutable {
      command.input = run.inputs[0];
      command.output = run.output;
      command.count = run.count;
      return command;
    };
  }
  return [table = builder.add_constant(std::as_bytes(std::span(node.parameters.as<WholeLookup>().table))),
          is_wide = encoding_of(builder.graph().output(node)).is_wide()](const Elements& run) {
    return dsp::WholeLookup{run.inputs[0], table, run.output, run.count, is_wide};
  };
}

CurveChain CurveChain::from(ProgramBuilder& builder, const Node& node,
                            const std::function<bool(const Node&)>& may_fuse) {
  if (node.op == Op::kScaleChannels) return {{}, &node.parameters.as<ScaleChannels>(), &node};
  const auto& curve = node.parameters.as<Curve>();
  const Node* next = builder.matcher().sole_reader(node.outputs[0]);
  const ScaleChannels* scale = next != nullptr ? next->parameters.find<ScaleChannels>() : nullptr;
  const bool fuses =
      scale != nullptr && !has_limits(curve.output) && !has_limits(scale->output) && may_fuse(*next);
  return {bending(builder, curve), fuses ? scale : nullptr, fuses ? next : &node};
}

dsp::Curve CurveChain::scaling(ProgramBuilder& builder, uint32_t period,
                               const std::function<int64_t(int64_t)>& channel_at) const {
  dsp::Curve scaled = command;
  scaled.period = period;
  scaled.least_shift = scale->least_shift;
  scaled.codes = to_dsp(scale->output);
  const int64_t chunk_bytes = dsp::Curve::kFactorVectors / 2 * kVector;
  const auto constants = builder.add_constant_for<std::byte>(scaled, scaled.factors);
  for (int64_t place = 0; place < period * kVector; ++place) {
    const ScaleChannels::Factor& factor = scale->factors[channel_at(place)];
    auto* offsets = reinterpret_cast<int32_t*>(&constants[place / kChunk * chunk_bytes]);
    auto* halves = reinterpret_cast<int16_t*>(offsets + kChunk) + place % kChunk;
    offsets[word_of(place % kChunk)] = factor.offset;
    halves[0] = static_cast<int16_t>(factor.multiplier);
    halves[kChunk] = static_cast<int16_t>(factor.shift - scale->least_shift);
  }
  return scaled;
}

Rules curve_rules() { return {{Op::kCurve, compile_curve}, {Op::kScaleChannels, compile_curve}}; }

}  // namespace staffa::hexagon
