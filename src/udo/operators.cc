// Udo is a user-defined operator as a model holds it, and UdoCall is one that has been given a core.
// UdoResult(flat, dimensions) is the part of a resizable output that the operator used.
// Fixed32(x) converts between float32 and the interface's 32-bit codes, which no other operator has.
#include <algorithm>

#include "ops/emitter.h"
#include "ops/families.h"
#include "staffa/SnpeUdo/UdoImplCpu.h"
#include "udo/operation.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_user_node(const Graph& graph, const Node& node) {
  const udo::Signature& signature = udo::Signature::of(node);
  // A parameter that does not fit its type is a fault of the model, on whichever core it runs.
  udo::Call::outline(graph, node, udo::Core::kCpu);
  const std::vector<Shape> shapes = udo::output_shapes(graph, node);
  std::vector<TensorInfo> infos(node.outputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const udo::Operand& output = signature.outputs[i];
    if (output.index == udo::kNone) continue;
    const bool is_resizable = output.sizes_output != udo::kNone;
    infos[output.index] = {graph.values[node.outputs[output.index]].type,
                           is_resizable ? Shape{element_count(shapes[i])} : shapes[i]};
    if (is_resizable) infos[output.sizes_output] = {Type::kInt32, {std::ssize(shapes[i])}};
  }
  return infos;
}

Values expand_result(Emitter& e) {
  const Shape shape = e.sizes(1);
  const udo::Layout layout = e.parameters<udo::ResultParameters>().layout;
  const ValueId used = e.reshape(e.slice(e.input(0), 0, 0, element_count(shape)), shape);
  return {shape.empty() ? used : e.transpose(used, udo::inverse_axis_order(layout, shape.size()))};
}

class CpuCall {
 public:
  explicit CpuCall(const Node& node)
      : call_(*udo::call_of(node)),
        handles_(call_.inputs.size() + call_.outputs.size()),
        operation_(udo::call_of(node), &infrastructure_, addresses_of(handles_)) {}

  void run(const Operands& operands) {
    auto handle = handles_.begin();
    for (const udo::Form& input : call_.inputs) {
      *handle++ = {input.is_absent() ? nullptr : const_cast<std::byte*>(operands.in<std::byte>(input.index)),
                   input.bytes()};
    }
    for (const udo::Form& output : call_.outputs) {
      *handle = {output.is_absent() ? nullptr : operands.out<std::byte>(output.index), output.bytes()};
      udo::clear(output, {handle->data, static_cast<size_t>(handle->bytes)});
      ++handle;
    }
    operation_.execute();
    for (size_t i = 0; i < call_.outputs.size(); ++i) {
      if (const int64_t sizes = call_.outputs[i].sizes_output; sizes != udo::kNone)
        operation_.copy_sizes(i, operands.out<int32_t>(sizes));
    }
  }

 private:
  // An operation copies its handles when it is made, so a rebinding changes what they resolve to.
  struct Handle {
    std::byte* data;
    int64_t bytes;
  };

  static std::vector<void*> addresses_of(std::vector<Handle>& handles) {
    std::vector<void*> addresses(handles.size());
    std::ranges::transform(handles, addresses.begin(), [](Handle& handle) { return &handle; });
    return addresses;
  }

  const udo::Call& call_;
  SnpeUdo_CpuInfrastructure_t infrastructure_ = {
      [](void* handle) {
        return handle != nullptr ? reinterpret_cast<float*>(static_cast<Handle*>(handle)->data) : nullptr;
      },
      [](void* handle) -> size_t { return handle != nullptr ? static_cast<Handle*>(handle)->bytes : 0; }};
  std::vector<Handle> handles_;
  udo::Operation operation_;
};

Kernel prepare_call(const Graph&, const Node& node) {
  return [call = std::make_shared<CpuCall>(node)](const Operands& operands) { call->run(operands); };
}

Kernel prepare_fixed32(const Graph& graph, const Node& node) {
  return [grid = node.parameters.as<udo::Grid>(), encodes = graph.output(node).type == Type::kUint32,
          count = element_count(graph.output(node).shape)](const Operands& operands) {
    for (int64_t i = 0; encodes && i < count; ++i)
      operands.out<uint32_t>()[i] = grid.encode(operands.in<float>(0)[i]);
    for (int64_t i = 0; !encodes && i < count; ++i)
      operands.out<float>()[i] = grid.decode(operands.in<uint32_t>(0)[i]);
  };
}

}  // namespace

// Nothing is known of a user's operator, so it counts as random, and is never folded.
std::vector<Operator> user_defined_operators() {
  return {{.op = Op::kUdo, .infer = infer_user_node, .data_inputs = Operator::kEveryInput, .is_random = true},
          {.op = Op::kUdoResult, .expand = expand_result, .size_inputs = inputs_at(1), .only_selects = true},
          {.op = Op::kUdoCall, .prepare = prepare_call, .data_inputs = Operator::kEveryInput},
          {.op = Op::kFixed32, .prepare = prepare_fixed32}};
}

}  // namespace staffa
