#include "backends/hexagon/planar/planar_builder.h"

#include <algorithm>
#include <utility>

#include "backends/hexagon/estimates.h"

namespace staffa::hexagon {
namespace {

// The copies between the layouts transpose all pixels at once, since a row alone would leave lanes empty. So
// the dense side has the gaps too, and a copy of rows makes them or closes them. Strides are in bytes.
struct Layouts {
  explicit Layouts(const PlanarTensor& tensor, std::optional<int64_t> pitch = std::nullopt)
      : pixel_bytes(tensor.channels * tensor.code_bytes),
        has_gaps(tensor.pixels() > tensor.height * tensor.width),
        gapped_bytes(tensor.pixels() * pixel_bytes),
        pixels{tensor.pixels(), tensor.channels, tensor.code_bytes},
        planar{tensor.code_bytes, tensor.plane_bytes(), 1},
        interleaved{has_gaps ? pixel_bytes : pitch.value_or(pixel_bytes), tensor.code_bytes, 1},
        rows{tensor.height, tensor.width, pixel_bytes},
        gapped{tensor.row_pitch * pixel_bytes, pixel_bytes, 1},
        dense{tensor.width * pitch.value_or(pixel_bytes), pitch.value_or(pixel_bytes), 1} {}

  int64_t pixel_bytes;
  bool has_gaps;
  int64_t gapped_bytes;
  Shape pixels;  // The shape of the transposition, and its two sides.
  Shape planar;
  Shape interleaved;
  Shape rows;  // The same for the copy of rows.
  Shape gapped;
  Shape dense;
};

}  // namespace

// The dense side of a transposition is seldom aligned, and its few tiles seldom go round the workers evenly.
constexpr double kTranspositionSurcharge = 1.3;

double packets_to_planes(const PlanarTensor& tensor) {
  const Layouts own(tensor);
  return kTranspositionSurcharge * copy_packets(own.interleaved, own.planar, own.pixels) +
         (own.has_gaps ? copy_packets(own.dense, own.gapped, own.rows) : 0);
}

double packets_to_dense(const PlanarTensor& tensor) {
  const Layouts own(tensor);
  return kTranspositionSurcharge * copy_packets(own.planar, own.interleaved, own.pixels) +
         (own.has_gaps ? copy_packets(own.gapped, own.dense, own.rows) : 0);
}

PlanarBuilder::PlanarBuilder(ProgramBuilder& builder, const PlanarPlan& plan, std::span<const Node> nodes)
    : builder_(builder), plan_(plan) {
  for (const Node& node : nodes) {
    if (plan.option_for(node) != nullptr) builder.matcher().take(std::array{&node});
  }
}

void PlanarBuilder::compile(const Node& node) {
  const PlanarOption& option = *plan_.option_for(node);
  option.compile(*this);
  if (!option.writes_dense && plan_.is_wanted_dense(node.outputs[0])) write_dense(node);
}

PlanarTensor PlanarBuilder::placed(PlanarTensor outline, int64_t last_step) {
  outline.start = builder_.for_vectors(outline.bytes(), std::max(last_step, builder_.step()));
  return outline;
}

PlanarTensor PlanarBuilder::planes_of(ValueId id) {
  if (const auto found = placed_.find(id); found != placed_.end()) return found->second;
  const PlanarTensor tensor = placed_[id] = placed(plan_.outline_of(id), plan_.last_use(id));
  const Layouts own(tensor);
  dsp::Ref source = builder_.place_of(id);
  if (own.has_gaps) {
    const dsp::Ref gapped = builder_.for_vectors(own.gapped_bytes, builder_.step());
    builder_.emit_copy(std::exchange(source, gapped), own.dense, gapped, own.gapped, own.rows);
  }
  builder_.emit_copy(source, own.interleaved, tensor.start, own.planar, own.pixels);
  return tensor;
}

void PlanarBuilder::write_dense(const Node& node) {
  const PlanarTensor& tensor = placed_.at(node.outputs[0]);
  const PlacedTensor dense = builder_.place_result_rows(node, tensor.channels * tensor.code_bytes);
  const Layouts own(tensor, dense.pitch);
  const dsp::Ref turned =
      own.has_gaps ? builder_.for_vectors(own.gapped_bytes, builder_.step()) : dense.start;
  builder_.emit_copy(tensor.start, own.planar, turned, own.interleaved, own.pixels);
  if (own.has_gaps) builder_.emit_copy(turned, own.gapped, dense.start, own.dense, own.rows);
}

PlanarTensor PlanarBuilder::place_output(const Node& node) {
  const ValueId id = node.outputs[0];
  if (const auto found = placed_.find(id); found != placed_.end()) return found->second;
  const Graph& graph = builder_.graph();
  const PlanarTensor outline = plan_.outline_of(id);
  const Node* reader = builder_.matcher().sole_reader(id);
  if (reader != nullptr && reader->op == Op::kConcat && plan_.option_for(*reader) != nullptr &&
      graph.output(*reader).shape[1] == outline.height) {
    int64_t first = 0;
    for (size_t i = 0; reader->inputs[i] != id; ++i) first += graph.input(*reader, i).shape[3];
    return placed_[id] = place_output(*reader).part(first, outline.channels);
  }
  const auto own_step = static_cast<int64_t>(builder_.matcher().index_of(node));
  return placed_[id] = placed(outline, std::max(plan_.last_use(id), own_step));
}

PlanarBuilder::Mask PlanarBuilder::mask_of(const PlanarTensor& tensor, int64_t lead_vectors) {
  const auto [entry, is_new] =
      masks_.try_emplace({tensor.height, tensor.width, tensor.row_pitch, tensor.code_bytes, lead_vectors});
  Mask& mask = entry->second;
  if (!is_new) return mask;
  mask.vectors = narrow(lead_vectors + ceil_div(tensor.pixels() * tensor.code_bytes, kVector));
  const auto bytes = builder_.add_constant<uint8_t>(mask.vectors * kVector, mask.start);
  for (int64_t y = 0; y < tensor.height; ++y) {
    std::fill_n(&bytes[lead_vectors * kVector + y * tensor.row_pitch * tensor.code_bytes],
                tensor.width * tensor.code_bytes, UINT8_MAX);
  }
  return mask;
}

}  // namespace staffa::hexagon
