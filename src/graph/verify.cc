#include <algorithm>
#include <set>

#include "graph/graph.h"

namespace staffa {
namespace {

void verify_name(const std::string& name) {
  if (!is_plain_utf8(name)) fail(Status::kInvalidModel, "the name ", quote(name), " is not UTF-8 text");
}

void verify_value(const Value& value) {
  verify_name(value.name);
  if (!value.encoding) return;
  check_encoding(*value.encoding, value.constant ? &value.shape : nullptr);
  const Type due = value.constant ? value.encoding->storage_type() : Type::kFloat32;
  require(value.type == due, "its encoding is for ", due, ", but it is ", value.type);
}

void verify_ports(const std::vector<Port>& ports, std::string_view kind) {
  std::set<std::string_view> names;
  for (const Port& port : ports) {
    verify_name(port.name);
    require(names.insert(port.name).second, "two ", kind, "s are named ", quote(port.name));
    if (!port.dimensions) continue;
    require(port.dimensions->size() <= kMaxRank, kind, " ", quote(port.name), " has ",
            port.dimensions->size(), " dimensions; the limit is ", kMaxRank);
    for (const Dimension& dimension : *port.dimensions) verify_name(dimension.name);
  }
}

void verify_states(const Graph& graph) {
  require(graph.states.size() <= graph.inputs.size() &&
              std::ranges::count_if(graph.states, &State::has_output) < std::ssize(graph.outputs),
          "it has more states than ports");
  size_t input = graph.caller_inputs().size();
  size_t output = graph.caller_outputs().size();
  for (const State& state : graph.states) {
    verify_name(state.output);
    const Port& port = graph.inputs[input++];
    const Shape sizes = port.sizes();
    const auto open = std::ranges::count(sizes, Dimension::kUnknown);
    const bool is_sized =
        state.kind == StateKind::kGrowing
            ? state.axis >= 0 && state.axis < std::ssize(sizes) && sizes[state.axis] < 0 && open == 1 &&
                  state.capacity > 0 && state.capacity <= kMaxCapacity
            : state.kind == StateKind::kHeld || (state.kind == StateKind::kCarried && open == 0);
    require(port.name == state.input && port.dimensions && is_sized &&
                (!state.has_output() || graph.values[graph.outputs[output++].value].real_type() ==
                                            graph.values[port.value].real_type()),
            "state ", quote(state.input), " does not fit its ports");
  }
}

}  // namespace

void check_node_count(int64_t count) {
  require(count <= kMaxNodes, "it has more nodes than the limit of ", kMaxNodes);
}

void verify_structure(const Graph& graph) {
  check_node_count(std::ssize(graph.nodes));
  std::vector<bool> defined;
  for (const Value& value : graph.values) {
    with_context([&] { return "tensor " + quote(value.name); }, [&] { verify_value(value); });
    defined.push_back(value.constant.has_value());
  }
  const auto exists = [&](ValueId id) { return id >= 0 && id < std::ssize(defined); };
  const auto define = [&](ValueId id) {
    require(exists(id) && !defined[id], "tensor number ", id, " does not exist or is defined twice");
    defined[id] = true;
  };
  const auto use = [&](ValueId id) {
    require(exists(id) && defined[id], "tensor number ", id, " is used before it is defined");
  };

  verify_ports(graph.inputs, "input");
  verify_ports(graph.outputs, "output");
  for (const Port& port : graph.inputs) define(port.value);
  for (const Node& node : graph.nodes) {
    verify_name(node.name);
    verify_name(node.source_op);
    require(node.has_input(0) && !node.outputs.empty(), "node ", quote(node.name),
            " has no input or no output");
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) use(id);
    }
    for (const ValueId id : node.outputs) define(id);
    for (const auto& subgraph : node.subgraphs) {
      with_context([&] { return describe(node); }, [&] { verify_structure(*subgraph); });
    }
  }
  require(!graph.outputs.empty(), "the model has no output");
  for (const Port& port : graph.outputs) use(port.value);
  verify_states(graph);
}

}  // namespace staffa
