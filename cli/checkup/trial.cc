#include "checkup/trial.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "probe.h"

namespace staffa::cli {
namespace {

int64_t product_of(std::span<const int64_t> sizes) {
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

}  // namespace

std::vector<float> Trial::seeded(const Sizes& shape, float largest) {
  std::vector<float> values(product_of(shape));
  for (float& value : values) value = (static_cast<float>(random_() >> 8) * 0x1p-23F - 1) * largest;
  return values;
}

template <typename T>
std::string Trial::input_of(std::vector<T> values, const Sizes& shape) {
  std::string name = new_name();
  builder_.input(name, kTypeOf<T>, shape);
  const auto& own = values_.emplace_back().emplace<std::vector<T>>(std::move(values));
  inputs_.push_back(tensor(own, shapes_.emplace_back(shape)));
  return name;
}

std::string Trial::input(const Sizes& shape) { return input_of(seeded(shape, 1), shape); }

std::string Trial::halves(const Sizes& shape) {
  // Either sign, and a size from 1/16 to 1.
  std::vector<uint16_t> bits(product_of(shape));
  for (uint16_t& half : bits) half = static_cast<uint16_t>((random_() & 0x8FFF) + 0x2C00);
  return input_of(std::move(bits), shape);
}

std::string Trial::indices(std::vector<int32_t> values, const Sizes& shape) {
  return input_of(std::move(values), shape);
}

std::string Trial::weights(const Sizes& shape, float gain) {
  std::string name = new_name();
  const auto depth = static_cast<float>(product_of(std::span(shape).subspan(1)));
  builder_.constant(name, tensor(seeded(shape, gain * std::sqrt(3 / depth)), shape));
  return name;
}

std::string Trial::integers(const Sizes& values) {
  std::string name = new_name();
  builder_.constant(name, tensor(values, Sizes{std::ssize(values)}));
  return name;
}

std::string Trial::node(const std::string& op, const std::vector<std::string>& inputs,
                        const Attributes& attributes) {
  builder_.node(op, inputs, {last_ = new_name()}, attributes);
  return last_;
}

std::string Trial::own_node(const std::string& op, const std::vector<std::string>& inputs,
                            const Attributes& attributes) {
  builder_.node(op, inputs, {last_ = new_name()}, attributes, "staffa");
  return last_;
}

void Trial::caching_node(const std::string& op, std::vector<std::string> inputs, int caches,
                         const Sizes& shape, const Attributes& attributes) {
  std::vector outputs = {last_ = new_name()};
  for (int i = 0; i < caches; ++i) {
    builder_.input(inputs.emplace_back(new_name()), STAFFA_FLOAT32, shape);
    keep(outputs.emplace_back(new_name()));
    caches_.emplace_back(outputs.back(), inputs.back());
  }
  builder_.node(op, inputs, outputs, attributes);
}

std::string Trial::encoded(const std::string& x, int bits, float reach) {
  states_encodings_ = true;
  const std::string scale = new_name();
  builder_.constant(scale, tensor(std::vector{std::ldexp(reach, 1 - bits)}, Sizes{}));
  const int64_t type = bits == 8 ? STAFFA_INT8 : STAFFA_INT16;
  return node("DequantizeLinear", {node("QuantizeLinear", {x, scale}, {{"output_dtype", type}}), scale});
}

std::string Trial::packed_product(const std::string& x, int64_t rows, int64_t depth, int32_t bits,
                                  bool for_matrix_unit) {
  auto source = defaults<staffa_weights_source>();
  source.rows = rows;
  source.depth = depth;
  source.bits = bits;
  source.for_matrix_unit = for_matrix_unit ? 1 : 0;
  source.user = &depth;
  source.read_row = [](void* user, int64_t index, const staffa_weights_row* row) -> staffa_status {
    for (int64_t k = 0; k < *static_cast<const int64_t*>(user); ++k) {
      row->codes[k] = static_cast<int8_t>((index * 5 + k * 7) % 15 - 7);
      row->scales[k / 32] = 0.01F * static_cast<float>(1 + (index + k / 32) % 3);
    }
    return STAFFA_OK;
  };
  const staffa_tensor& matrix = inputs_.emplace_back(packed_.emplace_back(source).tensor());
  const std::string name = new_name();
  builder_.input(name, matrix.type, {matrix.shape[0]});
  return own_node(
      "PackedMatMul", {x, name},
      {{"N", rows}, {"bits", int64_t{bits}}, {"for_matrix_unit", int64_t{source.for_matrix_unit}}});
}

std::string Trial::block_product(const std::string& x, int64_t rows, int64_t depth) {
  constexpr int64_t kBlock = 32;
  const Sizes shape = {rows, (depth + kBlock - 1) / kBlock, kBlock / 2};
  std::vector<uint8_t> codes(product_of(shape));
  std::ranges::generate(codes, [&] { return static_cast<uint8_t>(random_()); });
  const std::string name = new_name();
  builder_.constant(name, tensor(codes, shape));
  const std::string scales = weights({rows * shape[1]}, 0.02F);
  builder_.node("MatMulNBits", {x, name, scales}, {last_ = new_name()},
                {{"K", depth}, {"N", rows}, {"bits", int64_t{4}}, {"block_size", kBlock}}, "com.microsoft");
  return last_;
}

void Trial::bind(SessionRef session) const {
  for (size_t i = 0; i < inputs_.size(); ++i) session.bind_input(i, inputs_[i]);
}

Model Trial::model(int bits) {
  constexpr int64_t kCapacity = 64;
  builder_.output(last_);
  for (const std::string& name : kept_) builder_.output(name);
  Model network = builder_.finish();
  if (!caches_.empty()) network.add_states(caches_, kCapacity);
  if (bits == 32 || states_encodings_) return network;
  return network.quantize({.sample_count = 1,
                           .bind_sample = [&](size_t, SessionRef session) { bind(session); },
                           .activation_bits = bits,
                           .ranges = STAFFA_RANGES_MIN_MAX,
                           .compensation = false});
}

Session Trial::open(const Model& model, const std::string& runtime) const {
  Session session(model, {.runtimes = runtime, .timeout_ms = runtime == "reference" ? 0 : kProbeTimeoutMs});
  bind(session);
  return session;
}

}  // namespace staffa::cli
