#include <map>

#include "base/arithmetic.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/fixed_point.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/operator.h"
#include "ops/pool.h"

namespace staffa {

const Operator& operator_of(const Node& node) {
  static const auto kByName = [] {
    std::map<std::string_view, Operator> by_name;
    for (const auto& family :
         {conv_operators(), elementwise_operators(), conversion_operators(), matmul_operators(),
          movement_operators(), normalization_operators(), pool_operators()}) {
      for (const Operator& op : family) by_name.emplace(op.name, op);
    }
    return by_name;
  }();
  const auto found = kByName.find(node.op);
  if (found == kByName.end()) fail(Status::kUnsupported, "this release has no operator ", quote(node.op));
  return found->second;
}

std::span<const ValueId> data_inputs(const Node& node) {
  return std::span(node.inputs).first(std::min(node.inputs.size(), operator_of(node).data_inputs));
}

int64_t count_macs(const Graph& graph, const Node& node) {
  const auto depth = operator_of(node).depth;
  return depth != nullptr ? checked_mul(depth(graph, node), element_count(graph.output(node).shape)) : 0;
}

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto signed_rank = static_cast<int64_t>(rank);
  require(axis >= -signed_rank && axis < signed_rank, "axis ", axis, " does not exist in ", rank,
          " dimensions");
  return axis < 0 ? axis + signed_rank : axis;
}

void require_float(const Value& value) {
  if (value.real_type() != Type::kFloat32) {
    fail(Status::kUnsupported, "it needs float32, but ", quote(value.name), " is ", value.type);
  }
}

void require_same_type(const Value& a, const Value& b) {
  require(a.real_type() == b.real_type(), "its inputs must have one type, but ", quote(a.name), " is ",
          a.real_type(), " and ", quote(b.name), " is ", b.real_type());
}

}  // namespace staffa
