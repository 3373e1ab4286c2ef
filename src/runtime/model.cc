#include "runtime/model.h"

#include <algorithm>

#include "base/files.h"
#include "base/paths.h"
#include "formats/stf/stf.h"
#include "ops/control_flow.h"
#include "passes/passes.h"
#include "udo/signature.h"

namespace staffa {
namespace {

void check_operators(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    with_context([&] { return describe(node); },
                 [&] {
                   require(operator_of(node).can_be_in_a_model(), "this operator cannot be part of a model");
                   check_subgraphs(graph, node);
                   if (udo::is_user_defined(node)) udo::Signature::of(node).check(node);
                   for (const auto& subgraph : node.subgraphs) check_operators(*subgraph);
                 });
  }
}

void name_last_layers(const Graph& source, Graph& graph) {
  std::map<std::string_view, const std::string*> writers;
  for (const Node& node : source.nodes) writers[source.output(node).name] = &node.name;
  for (Node& node : graph.nodes) {
    const std::string& output = graph.output(node).name;
    const auto writer = output.empty() ? writers.end() : writers.find(output);
    if (writer != writers.end() && *writer->second != node.name) node.last_layer = *writer->second;
  }
}

// A layer whose meaning was misjudged most likely gives another shape.
void check_stated_shapes(const Graph& sized, const std::map<std::string, Shape>& stated) {
  for (const Node& node : sized.nodes) {
    for (const ValueId id : node.outputs) {
      const Value& value = sized.values[id];
      const auto due = stated.find(value.name);
      if (due == stated.end() || due->second == value.shape || udo::is_user_defined(node)) continue;
      fail(Status::kUnsupported, describe(node), ": the file gives ", quote(value.name), " the shape ",
           due->second, ", but its settings, as Staffa reads them, give ", value.shape);
    }
  }
}

}  // namespace

Model::Model(ModelFile file, const std::vector<std::string>& outputs) : contents_(std::move(file)) {
  Graph& graph = contents_.graph;
  verify_structure(graph);
  check_operators(graph);
  source_ = graph;
  if (!outputs.empty()) select_outputs(graph, outputs);
  optimize(graph);
  name_last_layers(source_, graph);
  check();
  contents_.stated_shapes.clear();
  weight_stores_ = std::make_shared<WeightStores>(graph);
}

Model Model::open(const SharedBytes& bytes, const ReadOptions& options) {
  return Model(read_model(bytes, options), options.outputs);
}

Model Model::open(const std::filesystem::path& path, ReadOptions options) {
  const SharedBytes bytes = read_file(path, options.access);
  options.path = path;
  return with_context([&] { return "model " + quote_path(path); }, [&] { return open(bytes, options); });
}

// With fixed inputs nodes are checked now, and the outputs' shapes become known, unless they depend on data.
void Model::check() {
  Graph& graph = contents_.graph;
  for (const auto& [name, preparation] : contents_.preparations) {
    const Port& port = graph.inputs[index_of_port(graph.inputs, name, "input")];
    with_context([&] { return concat("input ", quote(port.name), " has shape ", port.describe_shape()); },
                 [&] { check_preparation(preparation, graph.values[port.value].type, port.sizes()); });
  }
  if (!std::ranges::all_of(graph.inputs, &Port::is_fixed) || !udo::can_infer_shapes(graph)) return;
  Graph sized = graph;
  for (const Port& port : sized.inputs) sized.values[port.value].shape = port.sizes();
  specialize(sized);
  check_stated_shapes(sized, contents_.stated_shapes);
  const std::vector<bool> unsized = find_unsized(sized);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const ValueId id = sized.outputs[i].value;
    if (!unsized[id]) graph.outputs[i].fix(sized.values[id].shape);
  }
}

bool Model::is_quantized() const {
  return std::ranges::any_of(graph().values, [](const Value& value) { return value.encoding.has_value(); });
}

Model Model::with_outputs(const std::vector<std::string>& names) const {
  if (!std::ranges::all_of(names, [&](const std::string& name) { return has_tensor(graph(), name); })) {
    return Model({source_, contents_.metadata, contents_.preparations, {}, contents_.weight_files}, names);
  }
  Model model = *this;
  select_outputs(model.contents_.graph, names);
  model.check();
  return model;
}

std::vector<const std::string*> Model::outputs_of_layer(const std::string& layer) const {
  std::vector<const std::string*> names;
  for (const Node& node : source_.nodes) {
    const std::string& last = node.last_layer.empty() ? node.name : node.last_layer;
    // As in other runtimes, a layer keeps its name when a scale is folded into it.
    if (node.name == layer && last != layer && node.limits) {
      fail(Status::kInvalidArgument, "the layer ", quote(layer), " was fused with ", quote(last),
           "; convert the source model again with its tensor among the outputs");
    }
    if (node.name != layer && last != layer) continue;
    for (const ValueId id : node.outputs) {
      if (!source_.values[id].name.empty()) names.push_back(&source_.values[id].name);
    }
  }
  for (const Port& port : source_.inputs) {
    if (names.empty() && port.name == layer) names.push_back(&port.name);
  }
  if (names.empty()) fail(Status::kInvalidArgument, "the model has no layer ", quote(layer));
  return names;
}

void Model::put_channels_last(const std::vector<std::string>& kept) {
  Model changed = *this;
  // Only the optimised graph knows its outputs' shapes, so it becomes the source too.
  for (const std::string& input : staffa::put_channels_last(changed.contents_.graph, kept)) {
    const auto stored = changed.contents_.preparations.find(input);
    if (stored == changed.contents_.preparations.end()) continue;
    if (stored->second.layout == ImageLayout::kChannelsLast)
      fail(Status::kInvalidArgument, "input ", quote(input), " already has its channels last");
    stored->second.layout = ImageLayout::kChannelsLast;
  }
  changed.source_ = changed.contents_.graph;
  changed.check();
  *this = std::move(changed);
}

void Model::add_states(const std::vector<StatePair>& pairs, int64_t capacity) {
  if (capacity < 0 || capacity > kMaxCapacity)
    fail(Status::kInvalidArgument, "a cache's capacity is 1 to ", kMaxCapacity, " rows, not ", capacity);
  Model changed = *this;
  Graph& graph = changed.contents_.graph;
  // The source must have the same outputs, which were perhaps chosen after it was read.
  std::vector<std::string> outputs;
  for (const Port& port : graph.caller_outputs()) outputs.push_back(port.name);
  if (!std::ranges::equal(source_.caller_outputs(), outputs, {}, &Port::name)) changed.source_ = graph;
  for (const StatePair& pair : pairs) {
    const State state = state_for(graph, pair);
    for (Graph* own : {&graph, &changed.source_}) add_state(*own, state);
  }
  const auto grows = [](const State& state) { return state.kind == StateKind::kGrowing; };
  if (capacity > 0 && std::ranges::none_of(graph.states, grows))
    fail(Status::kInvalidArgument, "a capacity is given, but no state of the model grows");
  for (State& state : graph.states) {
    if (capacity > 0 && grows(state)) state.capacity = capacity;
  }
  changed.source_.states = graph.states;
  changed.check();
  *this = std::move(changed);
}

void Model::set_metadata(const std::string& key, std::string value) {
  if (!is_plain_utf8(key)) fail(Status::kInvalidArgument, "the key ", quote(key), " is not UTF-8");
  contents_.metadata[key] = std::move(value);
}

void Model::set_input_shapes(const std::map<std::string, Shape>& shapes) {
  Model changed = *this;
  for (Graph* graph : {&changed.contents_.graph, &changed.source_}) {
    for (const auto& [name, shape] : shapes) {
      Port& port = graph->inputs[index_of_port(graph->inputs, name, "input")];
      if ((port.dimensions && port.dimensions->size() != shape.size()) || shape.size() > kMaxRank) {
        fail(Status::kInvalidArgument, "input ", quote(name), " has shape ", port.describe_shape(),
             ", so it cannot take ", shape);
      }
      // What the model declares of its outputs holds only for the inputs that it declares.
      if (!port.accepts(shape)) {
        for (Port& output : graph->outputs) output.dimensions.reset();
        udo::forget_declared_shapes(*graph);
      }
      port.fix(shape);
    }
    verify_structure(*graph);
  }
  changed.check();
  *this = std::move(changed);
}

void Model::set_preparation(const std::string& input, Preparation preparation, bool find_layout) {
  const Port& port = graph().inputs[index_of_port(graph().inputs, input, "input")];
  with_context([&] { return concat("input ", quote(input), " has shape ", port.describe_shape()); },
               [&] {
                 if (find_layout) preparation.layout = evident_layout(port.sizes());
                 check_preparation(preparation, graph().values[port.value].type, port.sizes());
               });
  contents_.preparations[input] = preparation;
}

void Model::save(const std::filesystem::path& path) const {
  for (const std::filesystem::path& weights : contents_.weight_files) {
    if (std::error_code ignored; std::filesystem::equivalent(weights, path, ignored)) {
      fail(Status::kInvalidArgument, "writing ", quote_path(path),
           " would replace the source model's weights; choose another name");
    }
  }
  AtomicFile file(path);
  stf::write(contents_, [&](std::span<const std::byte> bytes) { file.write(bytes); });
  file.commit();
}

size_t index_of_port(const std::vector<Port>& ports, std::string_view name, std::string_view kind) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(quote(port.name));
  fail(Status::kInvalidArgument, "the model has no ", kind, " ", quote(name), "; it has ",
       names.empty() ? "none" : join(names, ", "));
}

}  // namespace staffa
