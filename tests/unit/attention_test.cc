// Fused attention on the CPU and the DSP, against the plain kernels, with caches and without.
#include <gtest/gtest.h>

#include <cmath>

#include "ops/parameters.h"
#include "quantize/player.h"
#include "quantize/ranges.h"
#include "support/chips.h"
#include "support/cpu_tiers.h"
#include "support/digest.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

// One Attention node, and the inputs of its runs. Those are exact in their encodings.
class AttentionCase {
 public:
  explicit AttentionCase(uint32_t seed)
      : random_(seed),
        has_caches_(seed % 2 == 1),
        batch_(random_.among({1, 1, 2})),
        key_heads_(random_.between(1, 3)),
        heads_(key_heads_ * random_.among({1, 1, 3})),
        depths_{awkward_size(200), random_.one_in(2) ? awkward_size(200) : 0},
        mask_type_(std::array<std::optional<Type>, 3>{{{}, Type::kBool, Type::kFloat32}}[seed % 3]) {
    if (depths_[1] == 0) depths_[1] = depths_[0];
    // With larger queries, a few keys take nearly all the weight.
    for (const float reach : {random_.one_in(3) ? 12.0F : 2.0F, 2.0F, 1.0F, 1.0F}) {
      const float low = -reach * (encodings_.size() < 3 ? random_.real(0.3F, 1) : 1);
      encodings_.push_back(encoding_for({low, reach}, random_.one_in(2) ? 8 : 16));
    }
    build(random_.one_in(2));
    int64_t keys = awkward_size(300);
    for (const size_t which : {0, 1}) {
      if (has_caches_) pasts_.push_back(exact_values(1 + which, key_heads_, keys - 1));
    }
    for (int run = 0; run < (has_caches_ ? 2 : 1); ++run) {
      const int64_t rows = random_.among({1, 1, 2, 5});
      keys += has_caches_ ? rows - (run == 0 ? 1 : 0) : 0;
      add_run(rows, has_caches_ ? rows : keys, keys);
    }
    name = concat("seed ", seed, ": ", heads_, " heads, ", keys, " keys, depths ", depths_[0], " and ",
                  depths_[1]);
    exact = run(false, {.runtimes = "reference"});
    rounded = run(true, {.runtimes = "reference"});
  }

  // The results of all its runs. It checks that the node ran where it was sent, on that backend's own kernel.
  Floats run(bool in_fixed_point, const SessionOptions& options) const {
    Graph graph = graph_;
    graph.nodes[0].parameters.edit<AttentionParameters>().is_fixed_point = in_fixed_point;
    for (Value& value : graph.values) value.encoding = in_fixed_point ? value.encoding : std::nullopt;
    Model model({.graph = graph});
    if (has_caches_) model.add_states({{"present0", "past0"}, {"present1", "past1"}}, 320);
    Session session(model, options);
    for (size_t i = 0; i < pasts_.size(); ++i) session.write_state(i, view_of(pasts_[i]));
    Floats results;
    for (const std::vector<Tensor>& inputs : runs_) {
      for (size_t i = 0; i < inputs.size(); ++i) session.bind_input(i, view_of(inputs[i]));
      session.prepare();
      if (in_fixed_point || has_caches_)
        expect_fused(session, in_fixed_point ? Op::kFixedAttention : Op::kFusedAttention);
      session.run();
      std::ranges::copy(copy_of(session.output(0)).converted<float>(), std::back_inserter(results));
      EXPECT_EQ(session.last_cost().dsp_calls, options.runtimes == "dsp" ? 1 : 0) << name;
    }
    return results;
  }

  const Encoding& output_encoding() const { return encodings_[3]; }

  // The exact results for queries that have dropped their low bits, as docs/fixed-point.md says they do.
  Floats exact_with_shortened_queries() const {
    AttentionCase copy = *this;
    for (std::vector<Tensor>& inputs : copy.runs_) {
      Floats queries = inputs[0].converted<float>();
      for (size_t first = 0; first < queries.size(); first += depths_[0])
        shorten(std::span(queries).subspan(first, depths_[0]));
      inputs[0] = Tensor::from(Type::kFloat32, inputs[0].shape(), queries);
    }
    return copy.run(false, {.runtimes = "reference"});
  }

  std::string name;
  Floats exact;
  Floats rounded;

 private:
  int64_t awkward_size(int64_t most) {
    return random_.one_in(2) ? random_.between(1, most)
                             : random_.among({1, 2, 3, 31, 32, 33, 63, 64, 65, 127, 128, 129, most});
  }

  void shorten(std::span<float> query) const {
    const double step = encodings_[0].scale();
    double sizes = 0;
    for (const float value : query) sizes += std::abs(std::round(value / step));
    double kept = 1;
    while (std::floor(sizes / kept) + static_cast<double>(query.size()) > INT16_MAX) kept *= 2;
    for (float& value : query)
      value = static_cast<float>(std::floor(std::round(value / step) / kept + 0.5) * kept * step);
  }

  // Of the queries, the keys or the values.
  Shape shape_of(size_t tensor, int64_t heads, int64_t rows) const {
    return {batch_, heads, rows, depths_[tensor / 2]};
  }

  Tensor exact_values(size_t tensor, int64_t heads, int64_t rows) {
    const Shape shape = shape_of(tensor, heads, rows);
    const Encoding& encoding = encodings_[tensor];
    std::vector<int32_t> codes = random_.integers<int32_t>(element_count(shape), 0, encoding.highest());
    // Runs of extreme codes are what overflows a narrow sum.
    if (random_.one_in(8)) {
      for (int32_t& code : codes) code = code % 8 == 0 ? 0 : static_cast<int32_t>(encoding.highest());
    }
    return dequantize(Tensor::from(Type::kInt32, shape, codes), encoding);
  }

  ValueId add_input(const std::string& port, const Shape& shape, Value value) {
    const ValueId id = graph_.add_value(std::move(value));
    graph_.inputs.emplace_back(Port{.name = port, .value = id}).fix(shape);
    return id;
  }

  void build(bool is_causal) {
    constexpr int64_t kOpen = Dimension::kUnknown;
    Node node{
        .name = "layer", .op = Op::kAttention, .parameters = AttentionParameters{.is_causal = is_causal}};
    for (size_t i = 0; i < 3; ++i) {
      node.inputs.push_back(add_input(concat("x", i), shape_of(i, i == 0 ? heads_ : key_heads_, kOpen),
                                      {.encoding = encodings_[i]}));
    }
    node.inputs.push_back(mask_type_ ? add_input("mask", {batch_, 1, kOpen, kOpen}, {.type = *mask_type_})
                                     : kNoValue);
    node.outputs = {graph_.add_value({.encoding = encodings_[3]})};
    graph_.outputs.push_back({.name = "y", .value = node.outputs[0]});
    for (const size_t which : {0, 1}) {
      const Value cache{.encoding = encodings_[1 + which]};
      node.outputs.push_back(graph_.add_value(cache));
      if (!has_caches_) continue;
      node.inputs.push_back(add_input(concat("past", which), shape_of(1 + which, key_heads_, kOpen), cache));
      graph_.outputs.push_back({.name = concat("present", which), .value = node.outputs.back()});
    }
    node.outputs.push_back(graph_.add_value({}));
    graph_.nodes.push_back(std::move(node));
  }

  // A mask never hides the first key, which every query may see.
  void add_run(int64_t rows, int64_t fresh, int64_t keys) {
    std::vector<Tensor>& inputs = runs_.emplace_back();
    inputs = {exact_values(0, heads_, rows), exact_values(1, key_heads_, fresh),
              exact_values(2, key_heads_, fresh)};
    if (!mask_type_) return;
    const Shape shape = {batch_, 1, rows, keys};
    std::vector<uint8_t> allowed(element_count(shape));
    Floats bias = random_.reals(element_count(shape));
    for (int64_t i = 0; i < std::ssize(bias); ++i) {
      allowed[i] = i % keys == 0 || !random_.one_in(3) ? 1 : 0;
      bias[i] = allowed[i] != 0 ? 3 * bias[i] : -std::numeric_limits<float>::infinity();
    }
    inputs.push_back(mask_type_ == Type::kBool ? Tensor::from(Type::kBool, shape, allowed)
                                               : Tensor::from(Type::kFloat32, shape, bias));
  }

  void expect_fused(Session& session, Op op) const {
    const PlacedGraph& placed = session.plan().placed();
    const size_t node = std::ranges::find(placed.graph.nodes, op, &Node::op) - placed.graph.nodes.begin();
    ASSERT_LT(node, placed.graph.nodes.size()) << name;
    const std::string& runtime = session.runtimes().runtimes[0].name;
    EXPECT_EQ(placed.placements[node].runtime->name, runtime);
    EXPECT_EQ(session.plan().method_of(node) == "plain", runtime == "reference") << name;
  }

  Random random_;
  bool has_caches_;
  int64_t batch_;
  int64_t key_heads_;
  int64_t heads_;
  std::array<int64_t, 2> depths_;
  std::optional<Type> mask_type_;
  std::vector<Encoding> encodings_;  // Of the queries, the keys, the values and the result.
  Graph graph_;
  std::vector<Tensor> pasts_;
  std::vector<std::vector<Tensor>> runs_;
};

const std::vector<AttentionCase>& attention_cases() {
  static const std::vector<AttentionCase> kCases = [] {
    constexpr uint32_t kCount = 60;
    std::vector<AttentionCase> cases;
    cases.reserve(kCount);
    for (uint32_t seed = 0; seed < kCount; ++seed) cases.emplace_back(seed);
    return cases;
  }();
  return kCases;
}

double largest_difference(const Floats& a, const Floats& b) {
  EXPECT_EQ(a.size(), b.size());
  double largest = 0;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i)
    largest = std::isnan(a[i] - b[i]) ? INFINITY : std::max<double>(largest, std::abs(a[i] - b[i]));
  return largest;
}

TEST(FusedAttention, FixedPointIsNearExact) {
  Digest digest;
  for (const AttentionCase& test : attention_cases()) {
    // The values span 2. Rounding a bias moves a weight by up to about 1/500 of itself.
    EXPECT_LE(largest_difference(test.rounded, test.exact_with_shortened_queries()),
              test.output_encoding().scale() + 2.0 / 500)
        << test.name;
    digest.add(test.rounded, test.output_encoding());
  }
  digest.record();
}

TEST(FusedAttention, CpuGivesTheSameCodesAndFloats) {
  for_each_cpu([](const SessionOptions& options) {
    for (const AttentionCase& test : attention_cases()) {
      EXPECT_EQ(largest_difference(test.run(true, options), test.rounded), 0) << test.name;
      // A score reaches about 300, and float32 holds that to 2^-16.
      EXPECT_LE(largest_difference(test.run(false, options), test.exact), 4 * 0x1p-16) << test.name;
    }
  });
}

TEST(FusedAttention, DspGivesTheSameCodes) {
  for (const Chip& chip : {Chip{66, 1}, {73, 3}}) {
    on_chip(chip, [] {
      for (const AttentionCase& test : attention_cases())
        EXPECT_EQ(largest_difference(test.run(true, {.runtimes = "dsp"}), test.rounded), 0) << test.name;
    });
  }
}

}  // namespace
}  // namespace staffa::testing
