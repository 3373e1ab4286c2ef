// The operators of the domain "staffa", for callers of the graph builder. docs/packed-weights.md describes
// them.
#include "formats/onnx/rules/rules.h"

namespace staffa::onnx {
namespace {

Values lower_packed_product(NodeLowering& n) {
  // A constant would be saved with the model, and the layout may change with any release.
  require(!n.value(n.input(1)).constant, "packed weights must be an input of the model");
  PackedMatMulParameters p{n.attributes().get<int64_t>("N"), n.attributes().get<int64_t>("bits"),
                           n.attributes().flag("has_offsets")};
  const int64_t bits = n.int_attribute("activation_bits", 16);
  require(bits == 16 || (bits == 8 && p.bits != 16), "'activation_bits' is ", bits,
          "; it can be 16, or 8 for weights of up to 8 bits");
  p.is_wide = bits == 16;
  p.is_for_matrix_unit = n.attributes().flag("for_matrix_unit");
  return n.emit_node({.op = Op::kPackedMatMul, .inputs = n.inputs(), .parameters = p}, {n.type(n.input(0))});
}

Values lower_stored_halves(NodeLowering& n) {
  return {n.emit_as(Type::kInt32, Op::kStoreHalves, n.inputs(), n.attributes())};
}

}  // namespace

std::vector<Rule> own_rules() {
  return {
      {"staffa.PackedMatMul", lower_packed_product, 2, "N activation_bits bits for_matrix_unit has_offsets"},
      {"staffa.GatedProduct staffa.TakeRows", as_it_is, 2, ""},
      {"staffa.HalfAttention", as_it_is, 5,
       "key_offset key_shape key_strides scale value_offset value_shape value_strides"},
      {"staffa.HalfMatMul", as_it_is, 2, "offset shape strides"},
      {"staffa.MaskedSoftmax", as_it_is, 2, "scale"},
      {"staffa.RotatePairs", as_it_is, 2, "first interleaved"},
      {"staffa.StoreHalves", lower_stored_halves, 4, "offset shape strides"},
      {"staffa.View", as_it_is, 1, "offset shape strides"}};
}

}  // namespace staffa::onnx
