#include "quantize/mean_errors.h"

#include <numeric>

namespace staffa {
namespace {

// For each sample and each output, what a layer's weights make of the mean window of its input.
using MeanSums = std::vector<std::vector<double>>;

struct ReadingLayer {
  size_t node;
  MeanSums due;  // In the float32 model.
};

// No layer of a round depends on another, or on one of a later round.
using Round = std::vector<ReadingLayer>;

std::vector<Round> find_rounds(const Graph& built, const Candidate& candidate) {
  std::vector<Round> rounds;
  std::vector<size_t> rounds_before(built.values.size());
  for (size_t index = 0; index < built.nodes.size(); ++index) {
    const Node& node = built.nodes[index];
    size_t round = 0;
    for (const ValueId id : node.inputs) round = std::max(round, id == kNoValue ? 0 : rounds_before[id]);
    const bool is_open = std::ranges::binary_search(candidate.layers(), Part::weights(index));
    if (is_open && node.op == Op::kConv && built.input(node, 1).encoding &&
        built.input(node, 1).shape.size() <= 4) {
      rounds.resize(std::max(rounds.size(), round + 1));
      rounds[round++].push_back({index});
    }
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) rounds_before[id] = round;
    }
  }
  return rounds;
}

// Each round runs the model as far as its layers, which is half of it on average.
Samples affordable_samples(size_t rounds, const Candidate& candidate, const Workshop& workshop) {
  constexpr double kPackets = 1.5e9;
  constexpr size_t kMostRounds = 100;
  constexpr double kMostSamples = 256;
  constexpr size_t kLeastSamples = 8;
  if (rounds == 0 || rounds > kMostRounds) return {};
  const double each = candidate.estimate().narrow_packets() * static_cast<double>(rounds) / 2;
  Samples samples = spread(workshop.fitting(), static_cast<size_t>(std::min(kPackets / each, kMostSamples)));
  if (samples.size() < kLeastSamples) samples.clear();
  return samples;
}

class MeanCorrector {
 public:
  MeanCorrector(ModelFile& built, const Candidate& candidate, Samples samples, Workshop& workshop)
      : built_(built), candidate_(candidate), samples_(std::move(samples)), workshop_(workshop) {}

  void correct(std::vector<Round>& rounds) {
    measure_exact(rounds);
    for (const Round& round : rounds) {
      Values inputs;
      for (const ReadingLayer& layer : round) inputs.push_back(node_of(layer).inputs[0]);
      Observer observer(built_, inputs, workshop_, "cpu");
      std::vector<MeanSums> got(round.size());
      for (const size_t sample : samples_) {
        observer.run(sample);
        workshop_.in_parallel(std::ssize(round), [&](int64_t i) {
          got[i].push_back(mean_sums_of_codes(round[i], observer.view(inputs[i])));
        });
        workshop_.advance(0);
      }
      for (size_t i = 0; i < round.size(); ++i) correct_bias(round[i], got[i]);
    }
  }

 private:
  Node& node_of(const ReadingLayer& layer) const { return built_.graph.nodes[layer.node]; }

  void measure_exact(std::vector<Round>& rounds) const {
    std::vector<ReadingLayer*> layers;
    Values inputs;
    for (Round& round : rounds) {
      for (ReadingLayer& layer : round) inputs.push_back(node_of(*layers.emplace_back(&layer)).inputs[0]);
    }
    Observer observer(candidate_.exact(), inputs, workshop_);
    for (const size_t sample : samples_) {
      observer.run(sample);
      workshop_.in_parallel(std::ssize(layers), [&](int64_t i) {
        layers[i]->due.push_back(mean_sums(*layers[i], observer.view(inputs[i])));
      });
      workshop_.advance(0);
    }
  }

  std::vector<double> mean_sums(const ReadingLayer& layer, const TensorView& input) const {
    const Node& node = node_of(layer);
    const std::vector<double> window = mean_window(built_.graph, node, input);
    const Tensor weights = built_.graph.real_constant(node, 1).value();
    std::vector<double> sums(weights.shape()[0]);
    for_each_input_run(node, weights.shape(), weights.elements<float>(),
                       [&](int64_t output, int64_t channel, std::span<const float> taps) {
                         const double* means = &window[channel * taps.size()];
                         sums[output] += std::inner_product(taps.begin(), taps.end(), means, 0.0);
                       });
    return sums;
  }

  // A session shows its own inputs as they came, before they are rounded.
  std::vector<double> mean_sums_of_codes(const ReadingLayer& layer, TensorView input) const {
    const ValueId id = node_of(layer).inputs[0];
    if (std::ranges::count(built_.graph.inputs, id, &Port::value) == 0) return mean_sums(layer, input);
    const Encoding& encoding = encoding_of(built_.graph.values[id]);
    const Tensor given(input.type, {input.shape.begin(), input.shape.end()},
                       SharedBytes::copy_of(input.bytes()));
    const Tensor rounded = dequantize(quantize(given, encoding), encoding);
    input.data = const_cast<std::byte*>(rounded.bytes().data());
    return mean_sums(layer, input);
  }

  void correct_bias(const ReadingLayer& layer, const MeanSums& got) {
    Graph& graph = built_.graph;
    Node& node = node_of(layer);
    const Tensor stored = graph.real_constant(node, 2).value();
    Floats bias = stored.converted<float>();
    const auto count = static_cast<double>(got.size());
    for (size_t c = 0; c < bias.size(); ++c) {
      double mean = 0;
      double squares = 0;
      for (size_t sample = 0; sample < got.size(); ++sample) {
        const double error = got[sample][c] - layer.due[sample][c];
        mean += error / count;
        squares += error * error / count;
      }
      // The more the samples disagree, the less of their mean holds for other data.
      const double doubt = (squares - mean * mean) / (count - 1);
      if (mean * mean > std::max(doubt, 0.0)) bias[c] -= static_cast<float>(mean - doubt / mean);
    }
    node.inputs[2] = graph.add_constant(graph.input(node, 2).name,
                                        Tensor::from(Type::kFloat32, stored.shape(), std::move(bias)));
    encode_bias(graph, node);
  }

  ModelFile& built_;
  const Candidate& candidate_;
  Samples samples_;
  Workshop& workshop_;
};

}  // namespace

std::optional<ModelFile> without_mean_errors(ModelFile built, const Candidate& candidate,
                                             Workshop& workshop) {
  std::vector<Round> rounds = find_rounds(built.graph, candidate);
  Samples samples = affordable_samples(rounds.size(), candidate, workshop);
  if (samples.empty()) return std::nullopt;
  MeanCorrector(built, candidate, std::move(samples), workshop).correct(rounds);
  return built;
}

}  // namespace staffa
