#include "backends/cpu/conv_terms.h"

#include "base/arithmetic.h"

namespace staffa::cpu {
namespace {

std::vector<int32_t> places_of(const std::vector<ConvTerm>& terms) {
  std::vector<int32_t> places(terms.size());
  std::ranges::transform(terms, places.begin(), &ConvTerm::place);
  return places;
}

// In instructions for each vector of outputs. Weights that do not stay in the cache cost more as words.
double cost_of(const std::vector<ConvTerm>& terms, const Multiplier& multiplier, const ConvShape& shape) {
  constexpr int64_t kCostOfTerm = 8;
  constexpr int64_t kManyWeights = 1 << 17;
  const bool is_slowed = multiplier.element_bytes == 2 && shape.depth() * shape.outputs > kManyWeights;
  return static_cast<double>(std::ssize(terms) * (ceil_div(shape.depth(), multiplier.group) + kCostOfTerm)) *
         (is_slowed ? 1.25 : 1);
}

}  // namespace

// Over one part of one channel's weights.
struct ConvTerms::Digits {
  int64_t sum = 0;
  int64_t mass = 0;
  int32_t largest = 0;
};

struct ConvTerms::Survey {
  explicit Survey(const ConvTerms& layer) {
    const ConvShape& shape = layer.conv_.shape;
    const int64_t depth = shape.depth();
    const auto survey = [&](Part part, const auto& digit) {
      for (int64_t c = 0; c < shape.outputs; ++c) {
        Digits digits;
        for (int64_t index = c * depth; index < (c + 1) * depth; ++index) {
          const int32_t value = digit(c, index);
          digits = {digits.sum + value, digits.mass + std::abs(value),
                    std::max(digits.largest, std::abs(value))};
        }
        parts[static_cast<size_t>(part)].push_back(digits);
      }
    };
    const WeightCodes weights = layer.conv_.weights;
    if (weights.planes() == 1) {
      survey(Part::kWhole,
             [&](int64_t c, int64_t index) { return weights.code(index) - weights.zero_point(c); });
      return;
    }
    for (const Part part : {Part::kWhole, Part::kLow, Part::kHigh})
      survey(part, [&](int64_t c, int64_t index) { return layer.digit(part, c, index); });
  }

  const Digits& of(Part part, int64_t channel) const { return parts[static_cast<size_t>(part)][channel]; }

  std::array<std::vector<Digits>, 3> parts;
};

ConvTerms::ConvTerms(const Graph& graph, const Node& node, const Microkernels& kernels, bool may_use_bytes)
    : conv_(FixedConv::of(graph, node)),
      is_input_wide_(CodeWidths(graph, node).inputs[0]),
      multiplier_(&kernels.words) {
  const Survey survey(*this);
  const std::vector<ConvTerm> in_bytes = list_terms(true);
  terms_ = list_terms(false);
  if (!fits(terms_, survey)) terms_ = in_bytes;
  // Only a layer with one term adds up its windows to make up for `byte_excess`.
  if (may_use_bytes && kernels.bytes.multiply != nullptr &&
      (in_bytes.size() == 1 || (are_digits_bytes() && cost_of(in_bytes, kernels.bytes, conv_.shape) <
                                                          cost_of(terms_, kernels.words, conv_.shape)))) {
    terms_ = in_bytes;
    multiplier_ = &kernels.bytes;
  }
  fold_constants(survey, kernels);
}

bool ConvTerms::are_digits_bytes() const {
  for (int64_t c = 0; c < conv_.shape.outputs; ++c) {
    if (byte_excess(Part::kLow, c) != 0 || (conv_.weights.planes() == 2 && byte_excess(Part::kHigh, c) != 0))
      return false;
  }
  return true;
}

Conversion ConvTerms::conversion(Part part) const {
  return {.code_bytes = is_input_wide_ ? 2 : 1,
          .operand_bytes = multiplier_->element_bytes,
          .shift = part == Part::kHigh ? 8 : 0,
          .mask = static_cast<uint16_t>(part == Part::kWhole ? UINT16_MAX : UINT8_MAX),
          .offset = static_cast<uint16_t>(is_input_wide_ && part == Part::kWhole ? middle(part) : 0)};
}

std::vector<ConvTerm> ConvTerms::list_terms(bool in_bytes) const {
  using enum Part;
  const bool are_weights_wide = conv_.weights.planes() == 2;
  if (!is_input_wide_ || !are_weights_wide) {
    if (in_bytes && is_input_wide_) return {{kLow, kWhole, 0}, {kHigh, kWhole, 8}};
    if (in_bytes && are_weights_wide) return {{kWhole, kLow, 0}, {kWhole, kHigh, 8}};
    return {{kWhole, kWhole, 0}};
  }
  const bool skips = conv_.skips_low_bytes();
  if (!in_bytes) return {skips ? ConvTerm{kLow, kHigh, 8} : ConvTerm{kLow, kWhole, 0}, {kHigh, kWhole, 8}};
  std::vector<ConvTerm> terms = {{kLow, kLow, 0}, {kLow, kHigh, 8}, {kHigh, kLow, 8}, {kHigh, kHigh, 16}};
  if (skips) terms.erase(terms.begin());
  return terms;
}

bool ConvTerms::fits(const std::vector<ConvTerm>& terms, const Survey& survey) const {
  const std::vector<int32_t> places = places_of(terms);
  std::vector<int64_t> bounds(terms.size());
  for (int64_t c = 0; c < conv_.shape.outputs; ++c) {
    for (size_t i = 0; i < terms.size(); ++i) {
      const Digits& digits = survey.of(terms[i].weights, c);
      if (digits.largest > INT16_MAX) return false;
      bounds[i] = middle(terms[i].input) * digits.mass + (1 << conv_.drop);
    }
    if (!Requantizer::can_join(places, conv_.drop, bounds)) return false;
  }
  return true;
}

// Each term starts so that it counts codes from their middle, which keeps it small. What that leaves of the
// zero point goes into the bias, apart from the bits that the sum drops.
void ConvTerms::fold_constants(const Survey& survey, const Microkernels& kernels) {
  const int64_t outputs = conv_.shape.outputs;
  const int32_t drop = conv_.drop;
  std::vector<int32_t> bias;
  for (ConvTerm& term : terms_) term.start.resize(outputs + kSpareChannels);
  for (int64_t c = 0; c < outputs; ++c) {
    int64_t rest = conv_.low_bias.empty() ? 0 : int64_t{conv_.low_bias[c]} << (drop - 8);
    for (ConvTerm& term : terms_) {
      const Conversion part = conversion(term.input);
      const int64_t sum = survey.of(term.weights, c).sum;
      const int64_t of_bytes = sum - conv_.shape.depth() * byte_excess(term.weights, c);
      term.start[c] = static_cast<int32_t>((part.offset - middle(term.input)) * sum +
                                           multiplier_->code_offset * of_bytes);
      rest +=
          (middle(term.input) - (conv_.input_zero_point >> part.shift & part.mask)) * sum * (1 << term.place);
    }
    const int64_t whole = conv_.bias[c] + (rest >> drop);
    if (drop > 0) bias.push_back(static_cast<int32_t>(whole));
    int32_t& start = terms_[0].start[c];
    start = static_cast<int32_t>(start + (drop > 0 ? (rest & ((1 << drop) - 1)) >> terms_[0].place : whole));
  }
  requantizer_.emplace(kernels, places_of(terms_), drop, bias, conv_.rescale, conv_.output);
}

}  // namespace staffa::cpu
