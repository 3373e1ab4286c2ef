#include "backends/cpu/conv_panels.h"

namespace staffa::cpu {
namespace {

constexpr int32_t kMiddleCode = 128;

bool can_keep_bytes(const LayerSpec& spec, const Panels& panels, const ConvTerms* terms, Part part) {
  constexpr int64_t kLargeBytes = 128 << 10;
  return terms != nullptr && terms->multiplier().element_bytes == 2 && panels.bytes() >= kLargeBytes &&
         terms->are_digits_bytes() && (part != Part::kWhole || !CodeWidths(spec.graph, spec.node).inputs[1]);
}

}  // namespace

ConvPanels::ConvPanels(const LayerSpec& spec, Workers& workers, const Panels& panels,
                       const WindowPieces& pieces, const ConvTerms* terms, Part part)
    : kernels_(workers.kernels()),
      panels_(panels),
      groups_(spec.shape.groups),
      keeps_bytes_(can_keep_bytes(spec, panels, terms, part)) {
  const int64_t operand_bytes = terms != nullptr ? terms->multiplier().element_bytes : 4;
  weights_ =
      packed_weights(spec.graph, spec.node, workers,
                     {groups_, pieces.taps(), panels.group(), operand_bytes, static_cast<int64_t>(part)},
                     bytes(), [&](std::byte* to) { pack(spec, workers, pieces, terms, part, to); });
}

const std::byte* ConvPanels::ready(int64_t group, int64_t panel, std::byte* scratch) const {
  if (!keeps_bytes_) return packed(group, panel);
  kernels_.convert(packed(group, panel), scratch, words_in(panel), {.offset = kMiddleCode});
  return scratch;
}

void ConvPanels::pack(const LayerSpec& spec, Workers& workers, const WindowPieces& pieces,
                      const ConvTerms* terms, Part part, std::byte* packed) const {
  const ConvShape& shape = spec.shape;
  const int64_t inputs = shape.group_inputs();
  Ints order(pieces.depth());
  for (int64_t k = 0; k < pieces.depth(); ++k) order[k] = shape.weight_index(0, k % inputs, k / inputs);
  const Value& weights = spec.graph.input(spec.node, 1);
  workers.reserve_scratch(scratch_bytes());
  workers.run(groups_ * panels_.count(), [&](int64_t task, std::byte* scratch) {
    const int64_t group = task / panels_.count();
    const int64_t panel = task % panels_.count();
    // `weights_of(output)` gives a function from a weight's index to the element.
    const auto pack_as = [&]<typename T>(T, std::byte* to, const auto& weights_of) {
      panels_.pack<T>(panel, to, [&](int64_t piece, int64_t column) {
        const int64_t output = group * shape.group_outputs() + column;
        return [weight = weights_of(output), first = output * shape.depth() + piece * pieces.taps(),
                places = order.data()](int64_t k) { return weight(first + places[k]); };
      });
    };
    std::byte* to = packed + offset(group, panel);
    if (terms == nullptr) {
      return pack_as(float{}, to, [reals = weights.constant->elements<float>().data()](int64_t) {
        return [=](int64_t index) { return reals[index]; };
      });
    }
    const WeightCodes codes(weights);
    const int64_t plane = part == Part::kHigh ? 1 : 0;
    const auto digits = [&](int64_t output) {
      const bool is_byte = terms->multiplier().element_bytes == 1;
      return [codes, plane, zero = is_byte ? kMiddleCode : codes.plane_zero_point(plane, output)](
                 int64_t index) { return codes.plane_code(plane, index) - zero; };
    };
    if (part == Part::kWhole && codes.planes() == 2) {
      return pack_as(int16_t{}, to, [&](int64_t output) {
        return [&, output](int64_t index) { return codes.steps(output, index); };
      });
    }
    if (terms->multiplier().element_bytes == 1) return pack_as(int8_t{}, to, digits);
    pack_as(int16_t{}, keeps_bytes_ ? scratch : to, digits);
    if (!keeps_bytes_) return;
    std::ranges::transform(std::span(reinterpret_cast<const int16_t*>(scratch), words_in(panel)), to,
                           [](int16_t digit) { return static_cast<std::byte>(digit + kMiddleCode); });
  });
}

}  // namespace staffa::cpu
