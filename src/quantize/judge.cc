#include "quantize/judge.h"

#include <cmath>

namespace staffa {
namespace {

struct Energies {
  double noise = 0;
  double signal = 0;
};

double energy_of(std::span<const float> values) {
  double energy = 0;
  for (const double value : values) energy += std::isfinite(value) ? value * value : 0;
  return energy;
}

// Where the reference is not finite, nothing is due.
double distance(std::span<const float> got, std::span<const float> due) {
  double sum = 0;
  for (size_t k = 0; k < due.size(); ++k)
    sum += std::isfinite(due[k]) ? (double{got[k]} - due[k]) * (double{got[k]} - due[k]) : 0;
  return sum;
}

Energies compare_sizes(const TensorView& got, const TensorView& due) {
  const auto wanted = static_cast<double>(element_count(due.shape));
  return {std::pow(static_cast<double>(element_count(got.shape)) - wanted, 2), wanted * wanted};
}

Energies compare_elements(const TensorView& got, const TensorView& due) {
  const double signal = energy_of(floats_of(due));
  // A result of another size is wholly wrong.
  if (!std::ranges::equal(got.shape, due.shape)) return {signal + energy_of(floats_of(got)), signal};
  return {distance(floats_of(got), floats_of(due)), signal};
}

// The error in the number of rows counts as that share of each value.
Energies compare_rows(const TensorView& got_view, const TensorView& due_view) {
  constexpr size_t kMostWork = 1 << 24;
  const std::span<const float> got = floats_of(got_view);
  const std::span<const float> due = floats_of(due_view);
  if (got.empty() || due.empty()) return {energy_of(got) + energy_of(due), energy_of(due)};
  const bool has_rows = due_view.shape.size() > 1 && got_view.shape.size() > 1 &&
                        got_view.shape.back() == due_view.shape.back();
  const size_t length = has_rows ? due_view.shape.back() : 1;
  const size_t rows = due.size() / length;
  const size_t tried = std::min(rows, std::max<size_t>(kMostWork / got.size(), 8));
  double noise = 0;
  for (size_t i = 0; i < tried; ++i) {
    double nearest = std::numeric_limits<double>::infinity();
    for (size_t at = 0; at < got.size(); at += length) {
      nearest = std::min(nearest,
                         distance(got.subspan(at, length), due.subspan(i * rows / tried * length, length)));
    }
    noise += nearest * static_cast<double>(rows) / static_cast<double>(tried);
  }
  const Energies sizes = compare_sizes(got_view, due_view);
  const double signal = energy_of(due);
  return {noise + signal * sizes.noise / sizes.signal, signal};
}

Energies compare(const Judged& judged, double centred_weight, const TensorView& got, const TensorView& due) {
  if (judged.comparison == Comparison::kSize) return compare_sizes(got, due);
  Energies energies =
      judged.comparison == Comparison::kRows ? compare_rows(got, due) : compare_elements(got, due);
  if (centred_weight > 0 && std::ranges::equal(got.shape, due.shape)) {
    energies.noise =
        std::max(energies.noise, centred_weight * judged.logits.centred_energy(got, floats_of(due)));
  }
  // What has become NaN is lost.
  if (!std::isfinite(energies.noise)) energies.noise = std::max(energies.signal, 1.0);
  return energies;
}

struct Estimate {
  double noise = 0;
  double bound = 0;
  double signal = 0;
};

// The bound lies that many standard errors above the noise, and at least a decibel.
Estimate estimate_from(const std::vector<Energies>& by_sample, double errors) {
  Energies all;
  for (const Energies& one : by_sample) all = {all.noise + one.noise, all.signal + one.signal};
  // Anything at all is wrong where only zeros are due.
  if (all.signal == 0) return all.noise > 0 ? Estimate{1, 1, all.noise} : Estimate{0, 0, 1};
  const double noise = all.noise / all.signal;
  double scatter = 0;
  for (const Energies& one : by_sample) scatter += std::pow(one.noise - noise * one.signal, 2);
  return {noise, noise + std::max(errors * std::sqrt(scatter) / all.signal, 0.26 * noise), all.signal};
}

// A stream's errors come in bursts, so neighbouring steps count as one measurement.
std::vector<Energies> in_bursts(const std::vector<Energies>& steps) {
  constexpr size_t kLongest = 16;
  const size_t length = std::clamp<size_t>(steps.size() / kLongest, 1, kLongest);
  std::vector<Energies> bursts((steps.size() + length - 1) / length);
  for (size_t i = 0; i < steps.size(); ++i) {
    bursts[i / length].noise += steps[i].noise;
    bursts[i / length].signal += steps[i].signal;
  }
  return bursts;
}

constexpr size_t kHeldOutAtAnyCost = 16;

// Every step; or else the start of each held-out stretch, and as many steps that lead up to it.
Samples steps_to_judge(const Workshop& workshop, size_t affordable) {
  const Samples& held_out = workshop.held_out();
  Samples steps;
  const auto add = [&](size_t first, size_t end) {
    for (size_t step = std::max(first, steps.empty() ? 0 : steps.back() + 1); step < end; ++step)
      steps.push_back(step);
  };
  if (workshop.sample_count() <= affordable || held_out.empty()) {
    add(0, std::min(workshop.sample_count(), affordable));
    return steps;
  }
  const size_t length = std::max(affordable, 2 * kHeldOutAtAnyCost) / Workshop::kHeldOutRuns;
  for (size_t first = 0, end = 1; first < held_out.size(); first = end++) {
    while (end < held_out.size() && held_out[end] == held_out[end - 1] + 1) ++end;
    const size_t last = held_out[first] + std::min(end - first, length / 2);
    add(last - std::min(last, length), last);
  }
  return steps;
}

}  // namespace

double decibels(double noise) { return -10 * std::log10(std::max(noise, 1e-20)); }

Values tensors_of(const std::vector<Judged>& judged) {
  Values tensors(judged.size());
  std::ranges::transform(judged, tensors.begin(), &Judged::tensor);
  return tensors;
}

Samples samples_to_judge(const Workshop& workshop, size_t affordable) {
  if (workshop.is_stream()) return steps_to_judge(workshop, affordable);
  Samples samples = spread(workshop.held_out(), std::max(affordable, kHeldOutAtAnyCost));
  std::ranges::copy(spread(workshop.fitting(), affordable - std::min(affordable, samples.size())),
                    std::back_inserter(samples));
  return samples;
}

Judge::Judge(const ModelFile& reference, const Values& reference_tensors, std::vector<Judged> judged,
             const Samples& samples, Workshop& workshop)
    : judged_(std::move(judged)), workshop_(workshop) {
  constexpr size_t kMostBytes = 128 << 20;
  constexpr size_t kLeastSamples = 4;
  Values observed = reference_tensors;
  for (const Port& port : reference.graph.caller_inputs()) observed.push_back(port.value);
  Observer observer(reference, observed, workshop);
  size_t bytes = 0;
  const auto keep = [&](std::vector<OwnedTensor>& kept, ValueId id) {
    kept.emplace_back().assign(observer.view(id));
    bytes += kept.back().bytes.size();
  };
  for (const size_t sample : samples) {
    const bool is_held_out = std::ranges::binary_search(workshop.held_out(), sample);
    // A stream's held-out steps do not come first.
    const bool is_owed = workshop.is_stream() && is_held_out && held_out_samples() < kHeldOutAtAnyCost;
    if (bytes >= kMostBytes && probes_.size() >= kLeastSamples && !is_owed) continue;
    observer.run(sample);
    const bool goes_on = !probes_.empty() && probes_.back().sample + 1 == sample;
    Probe& probe = probes_.emplace_back(
        Probe{sample, is_held_out, {}, {}, goes_on ? observer.written_states() : observer.states()});
    for (const auto& [state, tensor] : probe.written) bytes += tensor.bytes().size();
    for (const Port& port : reference.graph.caller_inputs()) keep(probe.inputs, port.value);
    for (const ValueId id : reference_tensors) keep(probe.results, id);
    workshop.advance(0);
  }
  for (size_t i = 0; i < judged_.size(); ++i) centred_weights_.push_back(weight_of_centred_noise(i));
}

// For logits whose mean has most of their energy, what makes the centred noise a share of the centred signal.
// It is 0 for any other tensor.
double Judge::weight_of_centred_noise(size_t index) {
  if (judged_[index].comparison != Comparison::kElements) return 0;
  double whole = 0;
  double centred = 0;
  for (Probe& probe : probes_) {
    whole += energy_of(floats_of(probe.results[index].view()));
    centred += judged_[index].logits.centred_energy(probe.results[index].view());
  }
  // Logits that are all alike have only float32's rounding left.
  return centred > 1e-10 * whole && whole > 2 * centred ? whole / centred : 0;
}

size_t Judge::held_out_samples() const { return std::ranges::count(probes_, true, &Probe::is_held_out); }

bool Judge::is_silent(size_t index) const {
  return std::ranges::all_of(probes_, [&](const Probe& probe) {
    const std::vector<std::byte>& bytes = probe.results[index].bytes;
    return judged_[index].comparison == Comparison::kSize
               ? bytes.empty()
               : std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; });
  });
}

Measurement Judge::measure(ModelFile file) {
  // A float32 model with some tensors rounded has nodes where a session expects an attention's own.
  const bool is_fixed_point = std::ranges::any_of(
      file.graph.values, [](const Value& value) { return value.encoding && !value.constant; });
  auto player = std::make_unique<Player>(
      std::move(file), tensors_of(judged_), is_fixed_point ? Loop::kInSession : Loop::kFedBack,
      SessionOptions{.threads = workshop_.threads(), .checks_inputs = false});
  std::vector<std::vector<Energies>> all(judged_.size());
  std::vector<std::vector<Energies>> held_out(judged_.size());
  for (Probe& probe : probes_) {
    workshop_.advance(0);
    for (size_t i = 0; i < probe.inputs.size(); ++i) player->session().bind_input(i, probe.inputs[i].view());
    player->step(probe.written);
    for (size_t i = 0; i < judged_.size(); ++i) {
      all[i].push_back(compare(judged_[i], centred_weights_[i], player->shown(i), probe.results[i].view()));
      if (probe.is_held_out) held_out[i].push_back(all[i].back());
    }
  }
  last_ = std::move(player);
  Measurement measured;
  for (size_t i = 0; i < judged_.size(); ++i) {
    const Estimate whole = estimate_from(workshop_.is_stream() ? in_bursts(all[i]) : all[i], 3);
    const Estimate unseen = estimate_from(workshop_.is_stream() ? in_bursts(held_out[i]) : held_out[i], 1.5);
    measured.noises.push_back(std::max(whole.noise, unseen.noise));
    measured.bounds.push_back(std::max(whole.bound, unseen.bound));
    for (size_t k = 0; k < probes_.size(); ++k)
      measured.by_sample[probes_[k].sample].push_back(all[i][k].noise / whole.signal);
  }
  return measured;
}

}  // namespace staffa
