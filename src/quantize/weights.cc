#include "quantize/weights.h"

#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "passes/recurrent_rules.h"
#include "passes/short_rescale.h"

namespace staffa {
namespace {

constexpr int kWeightLimit = 127;
// A step of 8 bits holds this many of 16, so that a code is still two signed bytes.
constexpr int kFineSteps = 257;

int8_t nearest_code(double steps) {
  return static_cast<int8_t>(std::clamp<int64_t>(round_to_int(steps), -kWeightLimit, kWeightLimit));
}

// The largest weight maps to 127, unless the channel's sum and bias would then pass half of 32 bits.
float weight_scale(std::span<const float> weights, double bias, double input_scale,
                   double most_mass = 1e300) {
  // This keeps the product of an activation's and a weight's scale a normal float.
  constexpr double kLeastScale = 1e-20;
  double largest = 0;
  double mass = 0;
  for (const float weight : weights) {
    largest = std::max<double>(largest, std::abs(weight));
    mass += std::abs(weight);
  }
  const double largest_sum = mass * UINT8_MAX + std::abs(bias) / input_scale;
  const auto scale = static_cast<float>(
      std::max({largest / kWeightLimit, largest_sum / power_of_two(30), mass / most_mass, kLeastScale}));
  require(std::isfinite(largest_sum) && std::isfinite(scale), "its weights or bias hold NaN or infinity");
  return scale;
}

// Rounds one block of an output's weights in turn, and has the later ones make up for each error, as GPTQ
// does. With the inputs' covariance written as U D U', where U is triangular with ones on its diagonal, U
// holds how much of each error to pass on.
class Compensator {
 public:
  // The block's inputs are `gains` times those that the moments saw.
  Compensator(const InputMoments& moments, int64_t group, int64_t block, std::span<const float> gains)
      : size_(std::ssize(gains)), order_(size_), shares_(size_ * size_), pivots_(size_) {
    const int64_t size = size_;
    const auto covariance = [&](int64_t i, int64_t j) {
      return moments.covariance(group, block, i, j) * gains[i] * gains[j];
    };
    std::iota(order_.begin(), order_.end(), 0);
    double power = 0;
    double variance = 0;
    for (int64_t i = 0; i < size; ++i) {
      const double mean = moments.mean(group, block * moments.block_size() + i) * gains[i];
      variance += covariance(i, i) / static_cast<double>(size);
      power += mean * mean / static_cast<double>(size);
    }
    if (!std::isfinite(variance + power)) return;
    // The inputs that vary most go first, while there are many others to make up for them.
    std::ranges::stable_sort(order_, std::greater(), [&](int64_t i) { return covariance(i, i); });
    // The fewer the rows, the less their correlations say of other data. The second term covers float32's
    // error.
    const double doubt = 1 + 0.25 * static_cast<double>(size) / static_cast<double>(moments.rows());
    const double damping = 0.002 * std::max(variance, 0.0) + 1e-5 * power + std::numeric_limits<float>::min();
    std::vector<double> matrix(size * size);
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t j = i; j < size; ++j) matrix[i * size + j] = covariance(order_[i], order_[j]);
      matrix[i * size + i] = matrix[i * size + i] * doubt + damping;
    }
    factorize(matrix, damping);
  }

  // Gives the variance of the output's error.
  double round(const float* weights, double scale, int8_t* codes) const {
    Floats passed_on(size_);
    double variance = 0;
    for (int64_t k = 0; k < size_; ++k) {
      const double steps = weights[order_[k]] / scale;
      codes[order_[k]] = nearest_code(steps + passed_on[k]);
      const auto error = static_cast<float>(steps - codes[order_[k]]);
      variance += pivots_[k] * (error + passed_on[k]) * (error + passed_on[k]);
      const float* shares = &shares_[k * size_];
      for (int64_t later = k + 1; later < size_; ++later) passed_on[later] += error * shares[later];
    }
    return variance * scale * scale;
  }

 private:
  void factorize(std::vector<double>& matrix, double least_pivot) {
    std::vector<double> column(size_);
    for (int64_t k = size_ - 1; k >= 0; --k) {
      const double pivot = pivots_[k] = std::max(matrix[k * size_ + k], least_pivot);
      for (int64_t i = 0; i < k; ++i) column[i] = matrix[i * size_ + k];
      for (int64_t i = 0; i < k; ++i) {
        const double share = column[i] / pivot;
        shares_[i * size_ + k] = static_cast<float>(share);
        for (int64_t j = i; j < k; ++j) matrix[i * size_ + j] -= share * column[j];
      }
    }
  }

  int64_t size_;
  Ints order_;
  Floats shares_;
  std::vector<double> pivots_;
};

class ConvRounder {
 public:
  ConvRounder(const Graph& graph, const Node& node, const WeightRounding& rounding, Workshop& workshop)
      : workshop_(workshop),
        weights_(divided(node, *graph.constant_input(node, 1), rounding.input_gains)),
        outputs_(weights_.shape()[0]),
        group_outputs_(outputs_ / node.parameters.as<ConvParameters>().groups),
        depth_(weights_.count() / outputs_),
        bias_(node.has_input(2) ? graph.constant_input(node, 2)->converted<float>() : Floats(outputs_)),
        encoding_{.is_signed = true,
                  .axis = 0,
                  .scales = Floats(outputs_),
                  .zero_points = std::vector<int32_t>(outputs_)},
        codes_(weights_.count()),
        gains_(outputs_ / group_outputs_ * depth_, 1) {
    const int64_t taps = depth_ / weights_.shape()[1];
    for (int64_t k = 0; k < std::ssize(gains_) && !rounding.input_gains.empty(); ++k)
      gains_[k] = rounding.input_gains[k / taps];
    workshop.in_parallel(outputs_, [&](int64_t c) {
      const double scale = encoding_.scales[c] =
          weight_scale(row(c), bias_[c], rounding.input_scale, rounding.most_mass);
      std::ranges::transform(row(c), &codes_[c * depth_],
                             [&](float weight) { return nearest_code(weight / scale); });
    });
  }

  void compensate(const InputMoments& moments) {
    workshop_.in_parallel(outputs_ / group_outputs_ * moments.blocks(), [&](int64_t task) {
      const int64_t group = task / moments.blocks();
      const int64_t first = task % moments.blocks() * moments.block_size();
      const Compensator compensator(
          moments, group, task % moments.blocks(),
          std::span(gains_).subspan(group * depth_ + first, std::min(moments.block_size(), depth_ - first)));
      for (int64_t c = group * group_outputs_; c < (group + 1) * group_outputs_; ++c) {
        if (moments.blocks() == 1) encoding_.scales[c] = luckiest_scale(compensator, c);
        compensator.round(&row(c)[first], encoding_.scales[c], &codes_[c * depth_ + first]);
      }
    });
  }

  // The bias takes back what rounding adds to an output on average.
  void correct_bias(const InputMoments& moments) {
    workshop_.in_parallel(outputs_, [&](int64_t c) {
      double shift = 0;
      for (int64_t k = 0; k < depth_; ++k) {
        shift +=
            (double{encoding_.scales[c]} * codes_[c * depth_ + k] - row(c)[k]) * mean_input(moments, c, k);
      }
      bias_[c] -= static_cast<float>(shift);
    });
  }

  void measure_mean_sums(const InputMoments& moments) {
    mean_sums_.resize(outputs_);
    workshop_.in_parallel(outputs_, [&](int64_t c) {
      for (int64_t k = 0; k < depth_; ++k)
        mean_sums_[c] += double{encoding_.scales[c]} * codes_[c * depth_ + k] * mean_input(moments, c, k);
    });
  }

  RoundedWeights take() && {
    return {Tensor::from(Type::kInt8, weights_.shape(), std::move(codes_)), std::move(encoding_),
            Tensor::from(Type::kFloat32, {outputs_}, std::move(bias_)), std::move(mean_sums_)};
  }

 private:
  static Tensor divided(const Node& node, const Tensor& weights, std::span<const float> gains) {
    if (gains.empty()) return weights;
    Floats values = weights.converted<float>();
    for_each_input_run(node, weights.shape(), std::span(values),
                       [&](int64_t, int64_t channel, std::span<float> run) {
                         for (float& weight : run) weight /= gains[channel];
                       });
    return Tensor::from(Type::kFloat32, weights.shape(), std::move(values));
  }

  // With few weights, some slightly larger steps happen to fit them much better.
  float luckiest_scale(const Compensator& compensator, int64_t output) {
    constexpr int64_t kBudget = 4096;
    const int64_t attempts = std::min<int64_t>(kBudget / depth_, 64);
    float best = encoding_.scales[output];
    double least = std::numeric_limits<double>::infinity();
    for (int64_t attempt = 0; attempt < attempts && attempts > 1; ++attempt) {
      const float scale = encoding_.scales[output] * (1 + static_cast<float>(attempt) / 400);
      const double variance = compensator.round(row(output).data(), scale, &codes_[output * depth_]);
      if (variance < least) best = scale;
      least = std::min(least, variance);
    }
    return best;
  }

  double mean_input(const InputMoments& moments, int64_t output, int64_t k) const {
    return double{moments.mean(output / group_outputs_, k)} * gains_[output / group_outputs_ * depth_ + k];
  }

  std::span<const float> row(int64_t output) const {
    return weights_.elements<float>().subspan(output * depth_, depth_);
  }

  Workshop& workshop_;
  Tensor weights_;
  int64_t outputs_;
  int64_t group_outputs_;
  int64_t depth_;
  Floats bias_;
  Encoding encoding_;
  std::vector<int8_t> codes_;
  std::vector<double> mean_sums_;
  Floats gains_;  // For each weight of each group's outputs, that of its input.
};

// Its output channels lie along axis 1, and groups share their scales.
RoundedWeights round_transposed(const Graph& graph, const Node& node, double input_scale) {
  const Tensor stored = *graph.constant_input(node, 1);
  const std::optional<Tensor> bias = graph.real_constant(node, 2);
  const AxisSplit split = AxisSplit::around(stored.shape(), 1);
  const std::span<const float> weights = stored.elements<float>();
  std::vector<Floats> channels(split.length);
  for (int64_t i = 0; i < std::ssize(weights); ++i)
    channels[i / split.inner % split.length].push_back(weights[i]);
  Encoding encoding{.is_signed = true, .axis = 1, .zero_points = std::vector<int32_t>(split.length)};
  for (int64_t c = 0; c < split.length; ++c) {
    double largest_bias = 0;
    for (int64_t i = c; bias && i < bias->count(); i += split.length) {
      largest_bias = std::max<double>(largest_bias, std::abs(bias->elements<float>()[i]));
    }
    encoding.scales.push_back(weight_scale(channels[c], largest_bias, input_scale));
  }
  std::vector<int8_t> codes(weights.size());
  for (int64_t i = 0; i < std::ssize(codes); ++i)
    codes[i] = nearest_code(weights[i] / double{encoding.scales[i / split.inner % split.length]});
  return {Tensor::from(Type::kInt8, stored.shape(), std::move(codes)), encoding, {}};
}

// Steps so fine need no more than the nearest.
RoundedWeights refined(const Tensor& weights, RoundedWeights rounded) {
  Encoding& encoding = rounded.encoding;
  encoding.bits = 16;
  for (float& scale : encoding.scales) scale /= kFineSteps;
  std::ranges::fill(encoding.zero_points, kWideWeightsZeroPoint);
  const ScaleGroups groups(weights.shape(), encoding.axis, 0);
  const std::span<const float> reals = weights.elements<float>();
  constexpr int64_t kLimit = int64_t{kWeightLimit} * kFineSteps;
  std::vector<int16_t> codes(reals.size());
  for (int64_t i = 0; i < std::ssize(codes); ++i) {
    codes[i] = static_cast<int16_t>(
        std::clamp(round_to_int(reals[i] / double{encoding.scales[groups.of(i)]}), -kLimit, kLimit) +
        kWideWeightsZeroPoint);
  }
  rounded.codes = Tensor::from(Type::kInt16, weights.shape(), std::move(codes));
  return rounded;
}

RoundedWeights round_narrow(const Graph& graph, const Node& node, const WeightRounding& rounding,
                            Workshop& workshop) {
  if (node.op == Op::kConvTranspose) return round_transposed(graph, node, rounding.input_scale);
  if (node.op == Op::kRecurrent) {
    // Rounding may add a step or so to each weight.
    WeightRounding limited = rounding;
    limited.most_mass = std::max<double>(kMostRecurrentMass - 2 * graph.input(node, 1).shape[1], 1);
    return round_narrow(graph, as_conv(node), limited, workshop);
  }
  ConvRounder rounder(graph, node, rounding, workshop);
  if (rounding.bits == 8 && rounding.moments != nullptr && rounding.moments->rows() > 0) {
    rounder.compensate(*rounding.moments);
    if (rounding.corrects_bias) rounder.correct_bias(*rounding.moments);
    rounder.measure_mean_sums(*rounding.moments);
  }
  return std::move(rounder).take();
}

}  // namespace

Node as_conv(const Node& node) {
  if (node.op != Op::kRecurrent) return node;
  return {.name = node.name,
          .op = Op::kConv,
          .inputs = {node.outputs[0], node.inputs[1], node.has_input(2) ? node.inputs[2] : kNoValue},
          .outputs = {node.inputs[0]},
          .parameters = ConvParameters{{.channels_last = true}}};
}

bool has_open_weights(const Graph& graph, const Node& node) {
  const auto is_open = [&](size_t index) {
    return graph.constant_input(node, index) != nullptr && !graph.input(node, index).encoding;
  };
  return is_open(1) && (!node.has_input(2) || is_open(2)) &&
         !node.parameters.as<ConvParameters>().keeps_weights;
}

LayerInputs empty_moments(const Graph& graph, const Extents& extents, size_t samples,
                          const QuantizeSettings& settings) {
  // The mean of fewer is mostly noise.
  constexpr int64_t kLeastWindows = 8;
  LayerInputs inputs;
  for (size_t i = 0; i < graph.nodes.size() && (settings.compensates_rounding || settings.corrects_bias);
       ++i) {
    const Node node = as_conv(graph.nodes[i]);
    if (node.op != Op::kConv || !has_open_weights(graph, node) || !extents.contains(node.inputs[0]) ||
        !extents.contains(node.outputs[0]))
      continue;
    const Shape& weights = graph.input(node, 1).shape;
    const int64_t windows = extents.at(node.outputs[0]).elements / weights[0];
    if (weights.size() > 4 || windows < kLeastWindows) continue;
    inputs.try_emplace(i, graph, node, windows, static_cast<int64_t>(samples), settings.compensates_rounding);
  }
  return inputs;
}

void add_squares(const Graph& graph, const Node& node, std::vector<double>& channels) {
  const Tensor weights = graph.real_constant(node, 1).value();
  channels.resize(weights.shape()[1] * node.parameters.as<ConvParameters>().groups);
  for_each_input_run(node, weights.shape(), weights.elements<float>(),
                     [&](int64_t, int64_t channel, std::span<const float> run) {
                       for (const double weight : run) channels[channel] += weight * weight;
                     });
}

void RoundedWeights::give_to(Graph& graph, Node& node) const {
  node.inputs[1] = graph.add_constant(graph.input(node, 1).name, codes, encoding);
  if (!bias) return;
  node.inputs.resize(std::max<size_t>(node.inputs.size(), 3), kNoValue);
  node.inputs[2] = graph.add_constant(node.has_input(2) ? graph.input(node, 2).name : "", *bias);
}

void encode_bias(Graph& graph, Node& node) {
  const Tensor* stored = graph.constant_input(node, 2);
  const std::optional<Encoding>& input = graph.input(node, 0).encoding;
  const std::optional<Encoding>& weights = graph.input(node, 1).encoding;
  if (stored == nullptr || stored->type() != Type::kFloat32 || !input || !weights || weights->axis > 0)
    return;
  Encoding encoding{
      .bits = 32, .is_signed = true, .axis = 0, .zero_points = std::vector<int32_t>(stored->count())};
  std::vector<int32_t> codes;
  for (const double bias : stored->elements<float>()) {
    const double step = double{input->scale()} * weights->scales[weights->per_tensor() ? 0 : codes.size()];
    const float scale = encoding.scales.emplace_back(
        static_cast<float>(std::max({step, std::abs(bias) / power_of_two(30), 1e-37})));
    codes.push_back(static_cast<int32_t>(round_to_int(bias / scale)));
  }
  node.inputs[2] = graph.add_constant(
      graph.input(node, 2).name, Tensor::from(Type::kInt32, stored->shape(), std::move(codes)), encoding);
}

RoundedWeights round_weights(const Graph& graph, const Node& node, const WeightRounding& rounding,
                             Workshop& workshop) {
  workshop.advance(0);
  return with_context(
      [&] { return describe(node); },
      [&] {
        RoundedWeights narrow = round_narrow(graph, node, rounding, workshop);
        // The low bytes of a longer row would add up to too much.
        constexpr int64_t kLongestWideRow = 768;
        const bool is_too_long = node.op == Op::kRecurrent && narrow.codes.shape()[1] > kLongestWideRow;
        return rounding.bits == 8 || is_too_long ? narrow
                                                 : refined(*graph.constant_input(node, 1), std::move(narrow));
      });
}

}  // namespace staffa
