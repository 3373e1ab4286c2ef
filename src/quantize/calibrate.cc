#include <algorithm>
#include <cmath>

#include "quantize/quantize.h"

namespace staffa {
namespace {

// The tensors that carry signal: what float32 inputs and tables of embeddings turn into. Sizes, positions and
// masks must stay exact, even where a model computes them in float32.
std::vector<bool> find_activations(const Graph& graph) {
  std::vector<bool> carries_signal(graph.values.size());
  for (const Port& port : graph.inputs) {
    const Type type = graph.values[port.value].type;
    carries_signal[port.value] = is_float(type) || type == Type::kUint8;
  }
  for (const Node& node : graph.nodes) {
    const bool looks_up =
        node.op == "Gather" && graph.input(node, 0).constant && graph.input(node, 0).shape.size() > 1;
    const bool reads_signal = std::ranges::any_of(
        data_inputs(node), [&](ValueId id) { return id != kNoValue && carries_signal[id]; });
    for (const ValueId id : node.outputs) {
      const Type type = graph.values[id].type;
      carries_signal[id] = (looks_up || reads_signal) && (is_float(type) || type == Type::kUint8);
    }
  }
  const auto keep_exact = [&](const Node& node, size_t index) {
    return operator_of(node).is_size_input(index) ||
           (node.op == "Cast" && graph.output(node).type == Type::kInt64);
  };
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.has_input(i) && keep_exact(node, i)) carries_signal[node.inputs[i]] = false;
    }
  }
  return carries_signal;
}

// The model with every float32 activation as an output, inputs first.
Model with_all_outputs(const Model& model, std::vector<ValueId>& observed) {
  ModelFile file = model.contents();
  Graph& graph = file.graph;
  graph.outputs.clear();
  const std::vector<bool> is_activation = find_activations(graph);
  const auto observe = [&](ValueId id) {
    if (graph.values[id].type != Type::kFloat32 || !is_activation[id]) return;
    graph.outputs.push_back({.name = std::to_string(id), .value = id});
    observed.push_back(id);
  };
  for (const Port& port : graph.inputs) observe(port.value);
  for (const Node& node : graph.nodes) std::ranges::for_each(node.outputs, observe);
  if (observed.empty()) {
    fail(Status::kInvalidArgument, "the model computes nothing in float32, so there is nothing to quantise");
  }
  return Model(std::move(file));
}

}  // namespace

bool Range::include(std::span<const float> values) {
  bool finite = true;
  for (const float value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
    finite = finite && std::isfinite(value);
  }
  return finite;
}

std::map<ValueId, Range> calibrate(const Model& model, const Calibration& calibration, int threads) {
  if (calibration.sample_count == 0) fail(Status::kInvalidArgument, "calibration needs at least one sample");
  std::vector<ValueId> observed;
  Session session(with_all_outputs(model, observed), {.threads = threads});
  std::map<ValueId, Range> ranges;
  for (size_t sample = 0; sample < calibration.sample_count; ++sample) {
    session.unbind_inputs();
    calibration.bind_sample(sample, session);
    with_context([&] { return calibration.name_sample(sample); },
                 [&] {
                   session.run();
                   for (size_t i = 0; i < observed.size(); ++i) {
                     const TensorView view = session.output(i);
                     if (!ranges[observed[i]].include(
                             {reinterpret_cast<const float*>(view.data), view.capacity / sizeof(float)})) {
                       fail(Status::kInvalidArgument, "tensor ",
                            quote(model.graph().values[observed[i]].name),
                            " holds NaN or infinity, which has no 8-bit code");
                     }
                   }
                 });
    calibration.on_progress(sample + 1);
  }
  return ranges;
}

Model quantize(const Model& model, const Calibration& calibration, int threads) {
  if (model.is_quantized()) {
    fail(Status::kInvalidArgument, "the model is already quantised; start from the float32 one");
  }
  ModelFile file = model.contents();
  assign_encodings(file.graph, calibrate(model, calibration, threads));
  return Model(std::move(file));
}

}  // namespace staffa
