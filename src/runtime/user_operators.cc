#include "runtime/user_operators.h"

#include <algorithm>

#include <utility>

#include "base/convert.h"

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
                        outline.package->require_core(outline);
                        Call call =
                            Call::of(graph, node,
                                     {runtime.core, runtime.float_only, runtime.backend->wishes_of(outline)});
                        if (call.core != Core::kCpu) check_for_device(call);
                        outline.package->validate(call);
                        if (call.core != Core::kDsp) outline.package->implementation_for(call);
                        return call;
                      });
}

NodeId next_number(const UserArrangement& arrangement) {
  return static_cast<NodeId>(arrangement.placements.size() + arrangement.transposes.size());
}

// Writes the nodes that stand for one Udo node.
class CallWriter {
 public:
  CallWriter(Graph& graph, const Node& source, Call call, UserArrangement& arrangement)
      : graph_(graph), source_(source), call_(std::move(call)), arrangement_(arrangement) {}

  void write() && {
    Node node{.name = source_.name, .op = Op::kUdoCall, .source_op = source_.shown_op(), .id = source_.id};
    std::vector<bool> coded_inputs;
    for (Form& form : call_.inputs) {
      if (form.is_absent()) continue;
      node.inputs.push_back(bring_in(source_.inputs[form.index], form));
      form.index = std::ssize(node.inputs) - 1;
      coded_inputs.push_back(is_lowered(form));
    }
    node.outputs = source_.outputs;
    std::vector<bool> coded_outputs(node.outputs.size());
    std::vector<Node> after;
    for (const Form& form : call_.outputs) {
      if (form.is_absent()) continue;
      node.outputs[form.index] = take_out(source_.outputs[form.index], form, after);
      coded_outputs[form.index] = is_lowered(form);
    }
    node.parameters =
        udo::CallParameters{{coded_inputs, coded_outputs}, std::make_shared<const Call>(std::move(call_))};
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
        Node{.op = Op::kTranspose,
             .parameters =
                 TransposeParameters{is_input ? order : udo::inverse_axis_order(form.layout, order.size())},
             .is_conversion = true});
  }

  Change change_of_type(ValueId id, const Form& form, bool is_input) const {
    const Value& given = graph_.values[id];
    Value value{.name = given.name, .type = type_in_graph(form), .shape = given.shape};
    Node node{.op = Op::kCast, .is_conversion = true};
    if (is_lowered(form)) {
      if (given.encoding->bits == form.grid->bits) return std::nullopt;
      value.type = Type::kFloat32;
      value.encoding = form.grid->encoding();
      node = {.op = Op::kClip};
      if (is_input && form.grid->bits < 8) node.limits = {form.range->minValue, form.range->maxValue};
    } else if (form.grid) {
      node.become(Op::kFixed32, udo::Grid::of(*form.range, 32));
    } else if (given.type == value.type) {
      return std::nullopt;
    }
    return std::pair(value, node);
  }

  Node joining(Node node, ValueId from, ValueId to) {
    if (node.op == Op::kTranspose) arrangement_.transposes.insert(node.id = next_number(arrangement_));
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
  UserArrangement& arrangement_;
};

void arrange(Graph& graph, Node node, std::span<const Runtime> runtimes, UserArrangement& arrangement) {
  node.id = next_number(arrangement);
  Placement& placement = arrangement.placements[node.id];
  const udo::Signature& signature = udo::Signature::of(node);
  if (signature.loaded == nullptr) {
    placement.reason = concat("it is an operator of the package ", quote(signature.package),
                              "; name that one's registration library with --udo");
    runtimes = {};
  }
  for (const Runtime& runtime : runtimes) {
    std::optional<Call> call;
    try {
      call = settle_call(graph, node, runtime);
    } catch (const Error& error) {
      placement.refuse(runtime, error.what());
      continue;
    }
    placement.runtime = &runtime;
    placement.is_firm = true;
    return CallWriter(graph, node, std::move(*call), arrangement).write();
  }
  node.is_conversion = false;
  graph.nodes.push_back(std::move(node));
}

}  // namespace

UserArrangement arrange_user_operators(Graph& graph, std::span<const Runtime> runtimes) {
  UserArrangement arrangement;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (udo::is_user_defined(node)) {
      arrange(graph, std::move(node), runtimes, arrangement);
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  return arrangement;
}

void join_user_operators(PlacedGraph& placed) {
  std::vector<Node>& nodes = placed.graph.nodes;
  std::set<std::pair<const Runtime*, ValueId>> operands;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Runtime* runtime = placed.placements[i].runtime;
    if (nodes[i].op != Op::kUdoCall || runtime->traits.works_in_host_memory) continue;
    for (const Values* ids : {&nodes[i].inputs, &nodes[i].outputs}) {
      for (const ValueId id : *ids) operands.emplace(runtime, id);
    }
  }
  const auto can_join = [&](const Node& node, const Runtime* runtime) {
    return is_one_of(node.op, Op::kQuantize, Op::kDequantize) &&
           operands.contains({runtime, node.op == Op::kQuantize ? node.inputs[0] : node.outputs[0]}) &&
           runtime->backend->judge(placed.graph, node).aptness != Verdict::kRefuses;
  };
  for (size_t first = 1, end = 1; !operands.empty() && first < nodes.size(); first = ++end) {
    const Runtime* before = placed.placements[first - 1].runtime;
    while (end < nodes.size() && can_join(nodes[end], before)) ++end;
    if (end == nodes.size() || placed.placements[end].runtime != before) continue;
    for (size_t i = first; i < end; ++i) {
      nodes[i].is_conversion = false;
      placed.placements[i].runtime = before;
    }
  }
}

}  // namespace staffa
