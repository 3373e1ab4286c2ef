#include "api/model_info.h"

#include <algorithm>

#include "base/paths.h"
#include "ops/linear_quantization.h"

namespace staffa::c_api {

ModelInfo::ModelInfo(const Model& model, BufferType buffer_type) {
  const Graph& graph = model.graph();
  const auto& preparations = model.contents().preparations;
  for (const Port& port : graph.caller_inputs()) {
    const auto stored = preparations.find(port.name);
    inputs_.add(
        describe_port(graph, port, stored != preparations.end() ? &stored->second : nullptr, buffer_type));
  }
  for (const Port& port : graph.caller_outputs())
    outputs_.add(describe_port(graph, port, nullptr, buffer_type));
  for (const State& state : graph.states) {
    const Port& port = graph.inputs[inputs_.size() + states_.size()];
    state_ports_.add(describe_port(graph, port, nullptr, BufferType::kFloat));
    states_.add({state_ports_.data()[states_.size()], state.output.c_str(),
                 static_cast<staffa_state_kind>(state.kind), static_cast<int32_t>(state.axis),
                 state.capacity});
  }
  suggestions_ = suggest_states(graph);
  for (const StatePair& pair : suggestions_)
    suggested_states_.push_back({pair.output.c_str(), pair.input.c_str()});
  for (const auto& [key, value] : model.contents().metadata)
    metadata_.add({key.c_str(), value.c_str(), value.size()});
  for (const auto& path : model.contents().weight_files) weight_paths_.push_back(text_of(path));
  for (const std::string& path : weight_paths_) weight_files_.push_back(path.c_str());
  info_ = {.input_count = inputs_.size(),
           .inputs = inputs_.data(),
           .output_count = outputs_.size(),
           .outputs = outputs_.data(),
           .metadata_count = metadata_.size(),
           .metadata = metadata_.data(),
           .node_count = graph.nodes.size(),
           .is_quantized = model.is_quantized(),
           .weight_file_count = weight_files_.size(),
           .weight_files = weight_files_.data(),
           .state_count = states_.size(),
           .states = states_.data(),
           .suggested_state_count = suggested_states_.size(),
           .suggested_states = suggested_states_.data()};
  for (const Value& value : graph.values) {
    info_.weight_bytes += value.constant ? value.constant->bytes().size() : 0;
  }
}

staffa_port ModelInfo::describe_port(const Graph& graph, const Port& port, const Preparation* preparation,
                                     BufferType buffer_type) {
  const Value& value = graph.values[port.value];
  PortDetails& details = details_.emplace_back(PortDetails{.shape = port.sizes()});
  if (port.dimensions) {
    for (const Dimension& dimension : *port.dimensions) {
      details.dimension_names.push_back(dimension.name.c_str());
    }
  }
  staffa_port described{.name = port.name.c_str(),
                        .type = static_cast<staffa_type>(value.real_type()),
                        .rank = port.dimensions ? static_cast<int32_t>(details.shape.size()) : -1,
                        .shape = details.shape.data(),
                        .dimension_names = details.dimension_names.data()};
  details.codes = buffer_type == BufferType::kFloat ? value.encoding : buffer_encoding(buffer_type, value);
  const bool holds_integers = is_integer(value.real_type());
  if (holds_integers) details.codes = encoding_of_integers(graph, port.value);
  if (const auto& encoding = details.codes) {
    if (buffer_type != BufferType::kFloat)
      described.type = static_cast<staffa_type>(encoding->storage_type());
    details.encoding = {encoding->bits,
                        encoding->is_signed,
                        encoding->axis,
                        encoding->block_size,
                        encoding->scales.size(),
                        encoding->scales.data(),
                        encoding->zero_points.data()};
    (holds_integers ? described.stated_encoding : described.encoding) = &details.encoding;
  }
  if (preparation != nullptr) {
    details.preparation = {.struct_size = sizeof(staffa_preparation),
                           .bgr = preparation->bgr,
                           .fit = static_cast<staffa_fit>(preparation->fit),
                           .layout = static_cast<staffa_layout>(preparation->layout),
                           .letterbox_fill = preparation->letterbox_fill};
    std::ranges::copy(preparation->mean, details.preparation.mean);
    std::ranges::copy(preparation->deviation, details.preparation.deviation);
    described.preparation = &details.preparation;
  }
  return described;
}

}  // namespace staffa::c_api
