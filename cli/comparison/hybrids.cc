#include "comparison/hybrids.h"

#include <random>
#include <utility>

#include "console.h"

namespace staffa::cli {

Hybrids::Sketch Hybrids::Sketch::of(const std::vector<double>& errors) {
  constexpr size_t kSums = 4096;
  Sketch sketch{std::vector<float>(std::min(errors.size(), kSums))};
  std::minstd_rand bits;  // NOLINT(bugprone-random-generator-seed): every sketch needs the same sequence.
  for (size_t i = 0; i < errors.size(); ++i) {
    const size_t random = bits();
    sketch.sums[errors.size() <= kSums ? i : (random >> 8) % kSums] +=
        static_cast<float>((random >> 30) != 0 ? errors[i] : -errors[i]);
  }
  if (std::ranges::all_of(sketch.sums, [](float sum) { return std::isfinite(sum); })) return sketch;
  return {.is_finite = false};
}

Hybrids::Hybrids(Subjects& subjects, std::span<const size_t> samples, const Comparison& comparison)
    : subjects_(subjects), samples_(samples), comparison_(comparison) {
  for (size_t i = 0; i < comparison.outputs.size(); ++i)
    part_outputs_.insert(part_outputs_.end(), comparison.outputs[i].reading->part_names().size(), i);
  std::set<std::string> inputs;
  for (const staffa_port* input : subjects.models[0].inputs()) inputs.insert(input->name);
  inputs_ = record(0, inputs);

  const Session first = subjects.session(0, names_of(comparison.outputs));
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    subjects.run(first, samples[sample]);
    outputs_.emplace_back();
    signals_.emplace_back();
    for (size_t i = 0; i < comparison.outputs.size(); ++i) {
      const Numbers& output = outputs_[sample].emplace_back(Numbers::of(first.output(i)));
      for (const PartErrors& part : comparison.outputs[i].reading->errors(output, output))
        signals_[sample].push_back(part.signal);
    }
    sketches_[0].push_back(sketch_outputs(first, sample));
  }

  const Sketches& second = sketches_[comparison.layers.size()] = sketch_second_model();
  // The emulator is slow, and the CPU stands in for it where it gives the same results.
  if (comparison.is_emulated[1]) {
    const std::string stated = std::exchange(subjects.options[1].runtime, "cpu");
    try {
      if (sketch_second_model() != second) subjects.options[1].runtime = stated;
    } catch (const std::runtime_error&) {
      // A user's operator may have no kernel for the CPU.
      subjects.options[1].runtime = stated;
    }
  }
}

std::vector<Hybrids::Sketch> Hybrids::sketch_outputs(const Session& session, size_t sample) {
  std::vector<Sketch> sketches;
  for (size_t i = 0; i < comparison_.outputs.size(); ++i) {
    const Numbers& due = outputs_[sample][i];
    const Numbers given = Numbers::of(session.output(i));
    if (given.shape != due.shape) reshaped_outputs_.insert(i);
    for (const PartErrors& part :
         comparison_.outputs[i].reading->errors(due, given.shape == due.shape ? given : due)) {
      sketches.push_back(Sketch::of(part.errors));
    }
  }
  return sketches;
}

Hybrids::Sketches Hybrids::sketch_second_model() {
  const Session session = subjects_.session(1, names_of(comparison_.outputs));
  Sketches sketches;
  for (size_t sample = 0; sample < samples_.size(); ++sample) {
    subjects_.run(session, samples_[sample]);
    sketches.push_back(sketch_outputs(session, sample));
  }
  return sketches;
}

std::vector<Hybrids::Tensors> Hybrids::record(size_t side, const std::set<std::string>& tensors) {
  std::vector<Tensors> recorded(samples_.size());
  if (tensors.empty()) return recorded;
  const std::vector<std::string> names(tensors.begin(), tensors.end());
  const Session session = subjects_.session(side, names);
  for (size_t sample = 0; sample < samples_.size(); ++sample) {
    subjects_.run(session, samples_[sample]);
    for (size_t i = 0; i < names.size(); ++i) {
      const staffa_tensor view = session.output(i);
      const auto* bytes = static_cast<const std::byte*>(view.data);
      recorded[sample][names[i]] = {
          view.type, {view.shape, view.shape + view.rank}, {bytes, bytes + view.byte_size}};
    }
  }
  return recorded;
}

Model Hybrids::rest_of_first_model(size_t cut) const {
  std::vector<const char*> tensors;
  for (const ComparedLayer& layer : std::span(comparison_.layers).first(cut))
    tensors.push_back(layer.tensor.c_str());
  staffa_model* rest = nullptr;
  check(staffa_model_cut(subjects_.models[0].get(), tensors.data(), tensors.size(), &rest));
  return Model(rest);
}

// What B hands over to the rests of A, for each sample.
std::vector<Hybrids::Tensors> Hybrids::record_handovers(const std::vector<Model>& rests) {
  std::set<std::string> read;
  for (const Model& rest : rests) {
    for (const staffa_port* input : rest.inputs()) read.insert(input->name);
  }
  std::set<std::string> names;
  for (const ComparedLayer& layer : comparison_.layers) {
    if (read.contains(layer.tensor)) names.insert(layer.tensor);
  }
  std::vector<Tensors> recorded = record(1, names);
  for (const ComparedLayer& layer : comparison_.layers) {
    if (!layer.input_rounding || !names.contains(layer.tensor)) continue;
    for (Tensors& tensors : recorded) {
      std::vector<std::byte>& bytes = tensors[layer.tensor].bytes;
      const std::span reals(reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float));
      std::ranges::transform(reals, reals.begin(), *layer.input_rounding);
    }
  }
  return recorded;
}

void Hybrids::measure(std::span<const size_t> cuts) {
  std::vector<Model> rests;
  for (const size_t cut : cuts) rests.push_back(rest_of_first_model(cut));
  const std::vector<Tensors> handovers = record_handovers(rests);
  for (size_t index = 0; index < cuts.size(); ++index) {
    const std::span from_second = std::span(comparison_.layers).first(cuts[index]);
    Session session(rests[index], {.runtimes = subjects_.options[0].runtime,
                                   .threads = subjects_.options[0].threads,
                                   .outputs = names_of(comparison_.outputs),
                                   .check_inputs = false});
    for (size_t sample = 0; sample < samples_.size(); ++sample) {
      stop_if_interrupted();
      for (size_t i = 0; i < session.inputs().size(); ++i) {
        const std::string name = session.inputs()[i]->name;
        const bool is_handed_over = std::ranges::count(from_second, name, &ComparedLayer::tensor) > 0;
        const StoredTensor& stored = (is_handed_over ? handovers : inputs_)[sample].at(name);
        session.bind_input(i, tensor(stored.type, stored.shape, stored.bytes.data(), stored.bytes.size()));
      }
      session.run();
      sketches_[cuts[index]].push_back(sketch_outputs(session, sample));
    }
  }
}

std::vector<double> Hybrids::distances(size_t from, size_t to) const {
  std::vector<double> distances(part_outputs_.size());
  for (size_t part = 0; part < distances.size(); ++part) {
    if (reshaped_outputs_.contains(part_outputs_[part])) continue;
    double signal = 0;
    double noise = 0;
    double ruined = 0;
    for (size_t sample = 0; sample < samples_.size(); ++sample) {
      const Sketch& before = sketches_.at(from)[sample][part];
      const Sketch& after = sketches_.at(to)[sample][part];
      signal += signals_[sample][part];
      // The layer that first makes a result infinite or NaN has cost the whole of it.
      if (before.is_finite != after.is_finite) ruined += 1 / static_cast<double>(samples_.size());
      for (size_t i = 0; i < std::min(before.sums.size(), after.sums.size()); ++i)
        noise += std::pow(double{after.sums[i]} - before.sums[i], 2);
    }
    distances[part] = ruined + noise / (signal > 0 ? signal : 1);
  }
  return distances;
}

}  // namespace staffa::cli
