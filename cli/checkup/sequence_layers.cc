// Recurrent layers, caches, and the other parts of language models.
#include "checkup/layers.h"

namespace staffa::cli {
namespace {

using Sizes = Trial::Sizes;
using Size = const ImageSize&;

constexpr int64_t kHeads = 2;

void recurrent(Trial& t, Size s, const std::string& op, int64_t gates) {
  const int64_t rows = gates * s.channels;
  t.node(op,
         {t.input({3, 1, s.width}), t.weights({2, rows, s.width}), t.weights({2, rows, s.channels}),
          t.weights({2, 2 * rows})},
         {{"hidden_size", s.channels}, {"direction", "bidirectional"}});
}

void magnitude(Trial& t, Size s) {
  const auto square = [&] {
    const std::string part = t.input({s.height, s.channels});
    return t.node("Mul", {part, part});
  };
  const std::string first = square();
  t.node("Sqrt", {t.node("Add", {first, square()})});
}

void attention_over_caches(Trial& t, Size s) {
  const auto rows = [&](int64_t heads) { return t.input({1, heads, s.height, s.channels}); };
  t.caching_node("Attention", {rows(2 * kHeads), rows(kHeads), rows(kHeads), ""}, 2,
                 {1, kHeads, -1, s.channels}, {{"is_causal", int64_t{1}}});
}

Trial::Attributes view_of(Size s, int64_t heads, int64_t length, const std::string& prefix = "") {
  const int64_t rows = 4 * s.height;
  return {{prefix + "offset", int64_t{0}},
          {prefix + "shape", Sizes{1, heads, rows, length}},
          {prefix + "strides", Sizes{rows * heads * length, length, heads * length}}};
}

std::string half_cache(Trial& t, Size s) { return t.halves({4 * s.height * kHeads * s.channels}); }

void half_attention(Trial& t, Size s) {
  const std::string keys = half_cache(t, s);
  t.keep(t.own_node("StoreHalves", {t.input({3, kHeads * s.channels}), t.indices({5, 0, 2}, {3}), keys},
                    view_of(s, 1, kHeads * s.channels)));
  Trial::Attributes attributes = view_of(s, kHeads, s.channels, "key_");
  attributes.merge(view_of(s, kHeads, s.channels, "value_"));
  attributes["scale"] = 0.25F;
  t.own_node("HalfAttention",
             {t.input({1, 3, kHeads, s.channels}), keys, half_cache(t, s), t.halves({1, 1, 3, 4 * s.height})},
             attributes);
}

void half_scores(Trial& t, Size s) {
  const std::string scores = t.own_node("HalfMatMul", {t.input({1, kHeads, 3, s.channels}), half_cache(t, s)},
                                        view_of(s, kHeads, s.channels));
  t.own_node("MaskedSoftmax", {scores, t.halves({1, 1, 3, 4 * s.height})}, {{"scale", 0.25F}});
}

void rotation(Trial& t, Size s) {
  std::vector<int32_t> turns(2 * s.height * s.width);
  for (size_t i = 0; i < turns.size(); ++i) turns[i] = (static_cast<int32_t>(i * 37 % 61) - 30) * (1 << 23);
  t.own_node("RotatePairs",
             {t.input({1, s.height, kHeads, 2 * s.width}), t.indices(turns, {s.height, 2, s.width})});
}

void rows_by_index(Trial& t, Size s) {
  t.own_node("TakeRows", {t.input({s.height, s.channels}), t.indices({7, 0, 3, 3}, {4})});
}

void gated_product(Trial& t, Size s) {
  t.own_node("GatedProduct", {t.input({s.height, s.channels}), t.input({s.height, s.channels})});
}

void prompt_product(Trial& t, Size s) {
  t.packed_product(t.input({s.height, 3 * s.channels}), 4 * s.width, 3 * s.channels, 4, true);
}

}  // namespace

std::vector<CheckedLayer> sequence_layers() {
  using enum CheckedLayer::Where;
  return {
      {"LSTM", [](Trial& t, Size s) { recurrent(t, s, "LSTM", 4); }},
      {"GRU", [](Trial& t, Size s) { recurrent(t, s, "GRU", 3); }},
      {"magnitude", magnitude},
      {"attention over caches", attention_over_caches},
      {"attention over halves", half_attention, kInFloatsOnDsp, 0x1p-8},
      {"scores over halves", half_scores, kInFloatsOnDsp, 0x1p-8},
      {"rotation", rotation, kInFloatsOnDsp},
      {"rows by index", rows_by_index, kInFloatsOnDsp},
      {"gated product", gated_product, kInFloatsOnDsp, 0x1p-10},
      {"block product of a prompt", prompt_product, kInFloatsOnDsp, 0x1p-6},
  };
}

}  // namespace staffa::cli
