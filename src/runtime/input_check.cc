#include "runtime/input_check.h"

#include <algorithm>

#include "base/convert.h"

namespace staffa {
namespace {

// Calls `visit` with the elements as float32, a piece at a time.
void for_each_piece(const TensorView& input, const auto& visit) {
  constexpr int64_t kPiece = 2048;
  std::array<float, kPiece> converted;
  const int64_t count = element_count(input.shape);
  for (int64_t first = 0; first < count; first += kPiece) {
    const int64_t length = std::min(kPiece, count - first);
    const std::byte* piece = input.data + first * size_of(input.type);
    if (input.type != Type::kFloat32) {
      convert(input.type, piece, Type::kFloat32, reinterpret_cast<std::byte*>(converted.data()), length);
    }
    visit(std::span(input.type == Type::kFloat32 ? reinterpret_cast<const float*>(piece) : converted.data(),
                    length));
  }
}

// An input of another type is quantised after its cast.
ValueId as_quantized(const Graph& graph, ValueId input) {
  if (graph.values[input].type == Type::kFloat32) return input;
  const auto cast = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    return node.op == Op::kCast && node.inputs[0] == input && graph.output(node).encoding;
  });
  return cast != graph.nodes.end() ? cast->outputs[0] : input;
}

bool is_only_added(const Graph& graph, ValueId id) {
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    return node.op == Op::kAdd || node.op == Op::kShape || std::ranges::count(node.inputs, id) == 0;
  });
}

}  // namespace

std::vector<InputCheck> InputCheck::for_inputs(const Graph& graph, BufferType buffer_type, bool refuses) {
  const bool is_quantized =
      std::ranges::any_of(graph.values, [](const Value& value) { return value.encoding && !value.constant; });
  // ONNX's QuantizeLinear is defined to saturate.
  const bool states_its_clipping = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.op == Op::kDequantizeLinear || (node.op == Op::kRoundToCodes && !node.source_op.empty());
  });
  std::vector<InputCheck> checks;
  for (const Port& port : graph.inputs) {
    InputCheck& check = checks.emplace_back();
    check.name_ = port.name;
    check.refuses_ = refuses && is_quantized && !states_its_clipping;
    check.bytes_are_numbers_ =
        buffer_type == BufferType::kUint8 || graph.values[port.value].type == Type::kUint8;
    const ValueId id = as_quantized(graph, port.value);
    const std::optional<Encoding>& encoding = graph.values[id].encoding;
    if (!encoding || !encoding->suits_activations()) continue;
    check.has_range_ = true;
    check.step_ = encoding->scale();
    check.low_ = static_cast<float>(encoding->lowest() - encoding->zero_point()) * check.step_;
    check.high_ = static_cast<float>(encoding->highest() - encoding->zero_point()) * check.step_;
    if (is_only_added(graph, id)) check.masked_ = kMaskedLevel;
  }
  return checks;
}

// The loops have no branches, and narrow sums, so that the compiler makes vector code of them. Most pieces
// need only the first.
InputCheck::Tally InputCheck::tally(std::span<const float> values) const {
  const float least = low_ - step_ / 2;
  const float most = high_ + step_ / 2;
  std::array<int32_t, 16> inside;
  inside.fill(-1);
  size_t seen = 0;
  for (; seen + inside.size() <= values.size(); seen += inside.size()) {
    for (size_t i = 0; i < inside.size(); ++i)
      inside[i] &= (values[seen + i] >= least ? -1 : 0) & (values[seen + i] <= most ? -1 : 0);
  }
  if (std::ranges::count(inside, 0) == 0) values = values.subspan(seen);
  const float far_below = low_ - (high_ - low_);
  const float far_above = high_ + (high_ - low_);
  int32_t nans = 0;
  int32_t clipped = 0;
  int32_t far = 0;
  for (const float x : values) {
    const int32_t counts = x <= masked_ ? 0 : 1;
    nans += x != x ? 1 : 0;
    clipped += counts & ((x < least ? 1 : 0) | (x > most ? 1 : 0));
    far += counts & ((x < far_below ? 1 : 0) | (x > far_above ? 1 : 0));
  }
  return {nans, clipped, far};
}

int64_t InputCheck::operator()(const TensorView& input) const {
  const bool holds_numbers = is_float(input.type) || (input.type == Type::kUint8 && bytes_are_numbers_);
  if (!holds_numbers || !(refuses_ || has_range_)) return 0;
  Tally found;
  for_each_piece(input, [&](std::span<const float> piece) {
    const Tally more = tally(piece);
    found = {found.nans + more.nans, found.clipped + more.clipped, found.far + more.far};
  });
  if (refuses_ && (found.nans > 0 || 2 * found.far > element_count(input.shape))) refuse(input, found);
  return found.clipped;
}

void InputCheck::refuse(const TensorView& input, const Tally& found) const {
  constexpr std::string_view kOtherwise =
      ". To run it all the same, turn the input check off (--no-input-check)";
  const int64_t count = element_count(input.shape);
  if (found.nans > 0) {
    fail(Status::kInvalidArgument, "input ", quote(name_), " holds NaN in ", found.nans, " of its ", count,
         " values, and a quantised model has no code for that", kOtherwise);
  }
  float low = INFINITY;
  float high = -INFINITY;
  for_each_piece(input, [&](std::span<const float> piece) {
    low = std::min(low, std::ranges::min(piece));
    high = std::max(high, std::ranges::max(piece));
  });
  fail(Status::kInvalidArgument, "input ", quote(name_), " runs from ", low, " to ", high,
       ", but the model was quantised for ", low_, " to ", high_, ", and ", found.far, " of its ", count,
       " values lie far outside that. Prepare it as the calibration samples were, with the same mean and "
       "scale",
       kOtherwise);
}

}  // namespace staffa
