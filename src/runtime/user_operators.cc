#include "runtime/user_operators.h"

#include <algorithm>

#include <utility>

#include "base/convert.h"
#include "ops/clamp.h"
#include "ops/movement.h"
#include "udo/package.h"

namespace staffa {
namespace {

using udo::Call;
using udo::Core;
using udo::Form;

void check_for_device(const Call& call) {
  for (const auto* forms : {&call.inputs, &call.outputs}) {
    for (const Form& form : *forms) {
      if (!form.is_absent() && form.bytes() == 0) fail(Status::kUnsupported, "it has an empty tensor");
      if (form.sizes_output != udo::kNone && call.core == Core::kGpu)
        fail(Status::kUnsupported, "an output cannot be resizable there");
      if (form.is_d32 && (form.shape.size() > 4 || size_of(udo::storage_of(form.type)) != 1)) {
        fail(Status::kUnsupported, "the D32 layout is for up to 4 dimensions of bytes, not ",
             udo::type_name(form.type), " ", form.shape);
      }
    }
  }
}

// Fails with the reason why the runtime cannot take the node.
Call settle_call(const Graph& graph, const Node& node, const Runtime& runtime) {
  const Call outline = Call::outline(graph, node, runtime.core);
  return with_context([&] { return outline.label(); },
                      [&] {
                        node.package->require_core(outline);
                        Call call =
                            Call::of(graph, node,
                                     {runtime.core, runtime.float_only, runtime.backend->wishes_of(outline)});
                        if (call.core != Core::kCpu) check_for_device(call);
                        node.package->validate(call);
                        if (call.core != Core::kDsp) node.package->implementation_for(call);
                        return call;
                      });
}

// Writes the nodes that stand for one Udo node.
class CallWriter {
 public:
  CallWriter(Graph& graph, const Node& source, Call call)
      : graph_(graph), source_(source), call_(std::move(call)) {}

  void write(Attributes attributes) && {
    Node node{.name = source_.name, .op = "UdoCall", .source_op = source_.shown_op()};
    Ints coded_inputs;
    for (Form& form : call_.inputs) {
      if (form.is_absent()) continue;
      node.inputs.push_back(bring_in(source_.inputs[form.index], form));
      form.index = std::ssize(node.inputs) - 1;
      coded_inputs.push_back(is_lowered(form));
    }
    node.outputs = source_.outputs;
    Ints coded_outputs(node.outputs.size());
    std::vector<Node> after;
    for (const Form& form : call_.outputs) {
      if (form.is_absent()) continue;
      node.outputs[form.index] = take_out(source_.outputs[form.index], form, after);
      coded_outputs[form.index] = is_lowered(form);
    }
    attributes.set("coded_inputs", coded_inputs);
    attributes.set("coded_outputs", coded_outputs);
    node.attributes = std::move(attributes);
    node.call = std::make_shared<const Call>(std::move(call_));
    graph_.nodes.push_back(std::move(node));
    graph_.nodes.insert(graph_.nodes.end(), after.rbegin(), after.rend());
  }

 private:
  // Whether it is one of the graph's own tensors of codes.
  static bool is_lowered(const Form& form) { return form.grid && form.grid->bits <= 16; }

  // The GPU's backend makes the halves itself.
  Type type_in_graph(const Form& form) const {
    return call_.core == Core::kGpu ? Type::kFloat32 : udo::storage_of(form.type);
  }

  // The two functions below give a value like `id` in the operator's form, and the node that converts between
  // them, which has no tensors yet; or nothing, where `id` serves as it is.
  using Change = std::optional<std::pair<Value, Node>>;

  Change change_of_layout(ValueId id, const Form& form, bool is_input) const {
    Value value = graph_.values[id];
    const Shape order = udo::axis_order(form.layout, form.shape.size());
    if (std::ranges::is_sorted(order) || form.sizes_output != udo::kNone) return std::nullopt;
    value.constant.reset();
    value.shape = form.shape;
    return std::pair(
        value,
        Node{.op = "Transpose",
             .attributes = {{"perm", is_input ? order : udo::inverse_axis_order(form.layout, order.size())},
                            {"serves_udo", int64_t{1}}},
             .is_conversion = true});
  }

  Change change_of_type(ValueId id, const Form& form, bool is_input) const {
    const Value& given = graph_.values[id];
    Value value{.name = given.name, .type = type_in_graph(form), .shape = given.shape};
    Node node{.op = "Cast", .is_conversion = true};
    if (is_lowered(form)) {
      if (given.encoding->bits == form.grid->bits) return std::nullopt;
      value.type = Type::kFloat32;
      value.encoding = form.grid->encoding();
      node = {.op = "Clip"};
      if (is_input && form.grid->bits < 8) Clamp{form.range->minValue, form.range->maxValue}.store(node);
    } else if (form.grid) {
      node.op = "Fixed32";
      node.attributes = {{"low", form.range->minValue}, {"high", form.range->maxValue}};
    } else if (given.type == value.type) {
      return std::nullopt;
    }
    return std::pair(value, node);
  }

  Node joining(Node node, ValueId from, ValueId to) const {
    node.name = source_.name;
    node.inputs = {from};
    node.outputs = {to};
    return node;
  }

  ValueId bring_in(ValueId id, Form& form) {
    if (const Value value = graph_.values[id]; value.constant) {
      const auto as_floats = [&] {
        return convert(value.encoding ? dequantize(*value.constant, *value.encoding) : *value.constant,
                       Type::kFloat32);
      };
      id = graph_.add_constant(value.name,
                               form.constant ? *std::exchange(form.constant, std::nullopt) : as_floats());
    }
    for (const auto find : {&CallWriter::change_of_layout, &CallWriter::change_of_type}) {
      const Change change = (this->*find)(id, form, true);
      if (!change) continue;
      const ValueId from = std::exchange(id, graph_.add_value(change->first));
      graph_.nodes.push_back(joining(change->second, from, id));
    }
    return id;
  }

  // The nodes are added to `after` with the last one first.
  ValueId take_out(ValueId id, const Form& form, std::vector<Node>& after) {
    for (const auto find : {&CallWriter::change_of_layout, &CallWriter::change_of_type}) {
      const Change change = (this->*find)(id, form, false);
      if (!change) continue;
      const ValueId to = std::exchange(id, graph_.add_value(change->first));
      after.push_back(joining(change->second, id, to));
    }
    return id;
  }

  Graph& graph_;
  const Node& source_;
  Call call_;
};

void arrange(Graph& graph, Node node, std::span<const Runtime> runtimes) {
  Placement placement;
  if (node.package == nullptr) {
    placement.reason = concat("it is an operator of the package ", quote(udo::Signature::of(node).package),
                              "; name that one's registration library with --udo");
  }
  for (int64_t i = 0; node.package != nullptr && i < std::ssize(runtimes); ++i) {
    std::optional<Call> call;
    try {
      call = settle_call(graph, node, runtimes[i]);
    } catch (const Error& error) {
      placement.refuse(runtimes[i], error.what());
      continue;
    }
    return CallWriter(graph, node, std::move(*call)).write({{"runtime", i}, {"reason", placement.reason}});
  }
  node.attributes = {{"reason", placement.reason}};
  node.is_conversion = false;
  graph.nodes.push_back(std::move(node));
}

}  // namespace

void arrange_user_operators(Graph& graph, std::span<const Runtime> runtimes) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (udo::is_user_defined(node)) {
      arrange(graph, std::move(node), runtimes);
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
}

void join_user_operators(PlacedGraph& placed) {
  std::vector<Node>& nodes = placed.graph.nodes;
  std::set<ValueId> operands;
  for (const Node& node : nodes) {
    if (node.call == nullptr || node.call->core != Core::kDsp) continue;
    for (const Values* ids : {&node.inputs, &node.outputs}) operands.insert(ids->begin(), ids->end());
  }
  const auto can_join = [&](const Node& node) {
    if (node.op != "Quantize" && node.op != "Dequantize") return false;
    const ValueId reals = node.op == "Quantize" ? node.inputs[0] : node.outputs[0];
    const float scale =
        placed.graph.values[node.op == "Quantize" ? node.outputs[0] : node.inputs[0]].encoding->scale();
    // Beyond these, the DSP's way of dividing would overflow.
    return operands.contains(reals) && scale > 0x1p-60F && scale < 0x1p60F;
  };
  for (size_t first = 1, end = 1; !operands.empty() && first < nodes.size(); first = ++end) {
    while (end < nodes.size() && can_join(nodes[end])) ++end;
    const Runtime* before = placed.placements[first - 1].runtime;
    if (end == nodes.size() || before == nullptr || before->core != Core::kDsp ||
        placed.placements[end].runtime != before)
      continue;
    for (size_t i = first; i < end; ++i) {
      nodes[i].is_conversion = false;
      placed.placements[i].runtime = before;
    }
  }
}

std::optional<Placement> arranged_placement(const Node& node, std::span<const Runtime> runtimes) {
  if (node.call == nullptr && !udo::is_user_defined(node)) return std::nullopt;
  return Placement{node.call != nullptr ? &runtimes[node.attributes.get<int64_t>("runtime")] : nullptr,
                   node.attributes.get<std::string>("reason")};
}

}  // namespace staffa
