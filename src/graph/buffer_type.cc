#include "graph/buffer_type.h"

#include "base/choices.h"

namespace staffa {

BufferType buffer_type_named(std::string_view name) {
  using enum BufferType;
  return choose<BufferType>(
      "buffer type", name,
      {{"ITENSOR", kFloat}, {"FLOAT", kFloat}, {"TF8", kTf8}, {"TF16", kTf16}, {"UINT8", kUint8}});
}

std::optional<Encoding> buffer_encoding(BufferType type, const Value& value) {
  if (value.real_type() != Type::kFloat32) return std::nullopt;
  if (type == BufferType::kUint8) return Encoding{.scales = {1}, .zero_points = {0}};
  const std::optional<Encoding>& own = value.encoding;
  const bool has_codes = own && own->suits_activations();
  if (type == BufferType::kFloat) return has_codes && !own->is_signed ? own : std::nullopt;

  const int bits = type == BufferType::kTf8 ? 8 : 16;
  if (!has_codes) {
    fail(Status::kInvalidArgument, "the buffer type TF", bits, " needs an encoding, and ", quote(value.name),
         " has none; quantise the model, or use FLOAT");
  }
  // 65,535 steps are 257 times 255.
  constexpr int32_t kRatio = 257;
  float scale = own->scale();
  auto zero_point = static_cast<int32_t>(own->zero_point() - own->lowest());
  if (bits > own->bits) {
    scale /= kRatio;
    zero_point *= kRatio;
  } else if (bits < own->bits) {
    scale *= kRatio;
    zero_point = (zero_point + kRatio / 2) / kRatio;
  }
  return Encoding{.bits = bits, .scales = {scale}, .zero_points = {zero_point}};
}

}  // namespace staffa
