#include "backends/hexagon/user_rule.h"

#include <algorithm>

#include <cstring>

#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"

namespace staffa::hexagon {
namespace {

static_assert(dsp::kMaxUserRank == kMaxRank);

dsp::UserForm to_user_form(const udo::Form& form) {
  const std::vector<uint32_t> sizes = form.dimensions(udo::Core::kDsp);
  const udo::Range range = form.range.value_or(udo::Range{});
  dsp::UserForm made{form.type,
                     form.layout,
                     form.range.has_value(),
                     range.minValue,
                     range.maxValue,
                     narrow(size_of(udo::storage_of(form.type))),
                     narrow(std::ssize(sizes))};
  std::ranges::copy(sizes, made.dimensions);
  return made;
}

// A block of the arena ends on a whole vector.
void emit_clearing(ProgramBuilder& builder, const udo::Form& form, dsp::Ref place, int64_t bytes) {
  dsp::Ref zeros{};
  udo::clear(form, builder.add_constant<std::byte>(kVector, zeros));
  builder.emit_copy(zeros, {0, 1}, place, {kVector, 1}, {ceil_div(bytes, kVector), kVector});
}

// An operator chooses the padding of its output, so that gets room for more than the usual.
void add_tiles(ProgramBuilder& builder, const udo::Form& form, bool is_output, dsp::UserTensor& tensor) {
  if (!form.is_d32) return;
  const dsp::Tiling tiling = dsp::Tiling::of(form.dimensions(udo::Core::kDsp).data());
  const auto room = [&](const dsp::Tiling::Axis& axis, int64_t more) {
    return static_cast<int64_t>(axis.padded()) + (is_output ? more : 0);
  };
  tensor.tile_bytes = narrow(element_count(Shape{tiling.batch, room(tiling.height, 0), room(tiling.width, 4),
                                                 room(tiling.depth, dsp::Tiling::kDepth)}));
  tensor.tiles = builder.scratch(tensor.tile_bytes);
  emit_clearing(builder, form, tensor.tiles, tensor.tile_bytes);
}

// A library may keep the address that it was created with, and a call's arguments may move.
dsp::Ref lasting_place(ProgramBuilder& builder, ValueId id, int64_t bytes) {
  const dsp::Ref place = builder.place_of(id);
  if (!dsp::is_input(place.region) && !dsp::is_state(place.region)) return place;
  const dsp::Ref copy = builder.scratch(bytes);
  builder.emit_copy(place, {1}, copy, {1}, {bytes});
  return copy;
}

}  // namespace

std::vector<std::byte> describe_call(const udo::Call& call, uint32_t library,
                                     std::vector<dsp::UserTensor> tensors) {
  std::vector<dsp::UserParameter> parameters(call.parameters.size());
  std::vector<std::byte> bytes(sizeof(dsp::UserHeader) + std::span(parameters).size_bytes() +
                               std::span(tensors).size_bytes());
  const auto append = [&](std::span<const std::byte> piece) {
    const int64_t offset = round_up(std::ssize(bytes), kVector);
    bytes.resize(offset);
    bytes.insert(bytes.end(), piece.begin(), piece.end());
    return dsp::Piece{narrow(offset), narrow(std::ssize(piece))};
  };
  const auto append_text = [&](const std::string& text) {
    return append(std::as_bytes(std::span(text.c_str(), text.size() + 1)));
  };
  std::ranges::transform(call.parameters, parameters.begin(), [&](const udo::Argument& argument) {
    const auto elements =
        argument.form.constant ? argument.form.constant->bytes() : std::span<const std::byte>();
    return dsp::UserParameter{
        argument.kind, append_text(argument.name),
        argument.kind == SNPE_UDO_PARAMTYPE_STRING ? append_text(argument.text) : append(elements),
        to_user_form(argument.form)};
  });
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i].form =
        to_user_form(i < call.inputs.size() ? call.inputs[i] : call.outputs[i - call.inputs.size()]);
  }
  const dsp::UserHeader header{library, append_text(call.type), narrow(std::ssize(parameters)),
                               narrow(std::ssize(call.inputs)), narrow(std::ssize(call.outputs))};
  auto next = std::ranges::copy(std::as_bytes(std::span(&header, 1)), bytes.begin()).out;
  next = std::ranges::copy(std::as_bytes(std::span(parameters)), next).out;
  std::ranges::copy(std::as_bytes(std::span(tensors)), next);
  return bytes;
}

void compile_user_call(ProgramBuilder& builder, const Node& node, uint32_t library) {
  std::vector<dsp::UserTensor> tensors;
  for (const udo::Form& form : udo::call_of(node)->inputs) {
    dsp::UserTensor& tensor = tensors.emplace_back();
    if (form.is_absent()) continue;
    tensor.elements = lasting_place(builder, node.inputs[form.index], form.bytes());
    add_tiles(builder, form, false, tensor);
  }
  for (const udo::Form& form : udo::call_of(node)->outputs) {
    dsp::UserTensor& tensor = tensors.emplace_back();
    if (form.is_absent()) continue;
    tensor.elements = builder.place_apart(node.outputs[form.index]);
    emit_clearing(builder, form, tensor.elements, form.bytes());
    add_tiles(builder, form, true, tensor);
    if (form.sizes_output == udo::kNone) continue;
    tensor.is_resizable = 1;
    tensor.size_count = narrow(std::ssize(form.shape));
    tensor.sizes = builder.place_apart(node.outputs[form.sizes_output]);
  }
  const std::vector<std::byte> description = describe_call(*udo::call_of(node), library, std::move(tensors));
  builder.emit(dsp::UserCall{builder.add_constant(description), narrow(std::ssize(description))});
}

}  // namespace staffa::hexagon
