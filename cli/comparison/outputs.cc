// Compares the outputs, as the two models give them to a user.
#include <numeric>

#include "comparison/subjects.h"
#include "console.h"

namespace staffa::cli {
namespace {

std::vector<ComparedOutput> find_shared_outputs(const Subjects& subjects) {
  std::vector<ComparedOutput> outputs;
  for (const staffa_port* port : subjects.models[0].outputs()) {
    if (std::ranges::count(subjects.models[1].outputs(), std::string_view(port->name), &staffa_port::name) >
        0)
      outputs.push_back({.name = port->name});
  }
  return outputs;
}

// By output. A kind that names its output wins over one for all.
std::map<std::string, OutputKind> stated_kinds(const std::vector<std::string>& flags,
                                               const std::vector<std::string>& outputs) {
  std::map<std::string, OutputKind> kinds;
  for (const std::string& flag : flags) {
    const size_t mark = flag.rfind('=');
    const std::string word = mark == std::string::npos ? flag : flag.substr(mark + 1);
    const auto* const found = std::ranges::find(kOutputKinds, word);
    if (found == kOutputKinds.end()) {
      fail<UsageError>("an output's kind is one of {}, not {}", fmt::join(kOutputKinds, ", "),
                       in_quotes(word));
    }
    const auto kind = static_cast<OutputKind>(found - kOutputKinds.begin());
    if (mark == std::string::npos) {
      for (const std::string& output : outputs) kinds.emplace(output, kind);
    } else if (std::ranges::count(outputs, flag.substr(0, mark)) > 0) {
      kinds[flag.substr(0, mark)] = kind;
    } else {
      fail<UsageError>("a kind is stated for {}, but the outputs that both models have are: {}",
                       in_quotes(flag.substr(0, mark)), printable(fmt::to_string(fmt::join(outputs, ", "))));
    }
  }
  return kinds;
}

// The input may have open sizes, so they are taken from the first sample.
std::optional<std::array<int64_t, 2>> find_image_size(Subjects& subjects) {
  const Ports inputs = subjects.models[0].inputs();
  const auto image = std::ranges::find(inputs, 4, &staffa_port::rank);
  if (image == inputs.end()) return std::nullopt;
  const Session session = subjects.session(0, {(*image)->name});
  subjects.run(session, 0);
  const int64_t* shape = session.output(0).shape;
  return shape[1] <= shape[3] ? std::array{shape[2], shape[3]} : std::array{shape[1], shape[2]};
}

void choose_readings(Subjects& subjects, const Session& first, std::vector<ComparedOutput>& outputs) {
  const ComparisonFlags& flags = subjects.options[0].comparison;
  const std::map<std::string, OutputKind> stated = stated_kinds(flags.output_kinds, names_of(outputs));
  const auto image_size = find_image_size(subjects);
  subjects.run(first, 0);
  for (size_t i = 0; i < outputs.size(); ++i) {
    ComparedOutput& output = outputs[i];
    output.is_stated = stated.contains(output.name);
    try {
      output.reading =
          choose_reading({.numbers = Numbers::of(first.output(i)),
                          .image_size = image_size,
                          .score_threshold = flags.score_threshold},
                         output.is_stated ? std::optional(stated.at(output.name)) : std::nullopt);
    } catch (const UsageError& error) {
      fail<UsageError>("output {}: {}", in_quotes(output.name), error.what());
    }
  }
}

// The sample's noise and signal for each part of the output.
std::vector<Agreement> tally_sample(ComparedOutput& output, const Numbers& a, const Numbers& b,
                                    const std::string& sample) {
  Agreement agreement;
  std::vector<Agreement> parts(output.reading->part_names().size());
  if (a.shape != b.shape) {
    agreement.add_mismatch();
  } else {
    for (size_t i = 0; i < a.elements.size(); ++i) agreement.add(a.elements[i], b.elements[i]);
    output.reading->tally(a, b);
    std::ranges::transform(output.reading->errors(a, b), parts.begin(), [](const PartErrors& part) {
      return Agreement{part.signal,
                       std::inner_product(part.errors.begin(), part.errors.end(), part.errors.begin(), 0.0)};
    });
  }
  output.agreement.add(agreement);
  if (output.worst_sample.empty() || agreement.noise > output.on_worst_sample.noise) {
    output.worst_sample = sample;
    output.on_worst_sample = agreement;
  }
  return parts;
}

std::vector<size_t> worst_first(const std::vector<std::vector<Agreement>>& parts_by_sample) {
  std::vector<Agreement> totals(parts_by_sample[0].size());
  for (const std::vector<Agreement>& parts : parts_by_sample) {
    for (size_t i = 0; i < parts.size(); ++i) totals[i].add(parts[i]);
  }
  std::vector<double> errors;
  for (const std::vector<Agreement>& parts : parts_by_sample) {
    double& error = errors.emplace_back();
    for (size_t i = 0; i < parts.size(); ++i)
      error += parts[i].noise / (totals[i].signal > 0 ? totals[i].signal : 1);
    if (std::isnan(error)) error = std::numeric_limits<double>::infinity();
  }
  std::vector<size_t> order(errors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t sample) { return errors[sample]; });
  return order;
}

}  // namespace

std::vector<size_t> compare_outputs(Subjects& subjects, Comparison& comparison) {
  std::vector<ComparedOutput>& outputs = comparison.outputs = find_shared_outputs(subjects);
  if (outputs.empty()) {
    comparison.notes.emplace_back(
        "The models have no output of the same name, so the layers are ranked by their own SQNR. Name "
        "tensors "
        "that both have with --outputs.");
    return {};
  }
  const std::array sessions = {subjects.session(0, names_of(outputs)),
                               subjects.session(1, names_of(outputs))};
  choose_readings(subjects, sessions[0], outputs);
  std::vector<std::vector<Agreement>> parts_by_sample(subjects.samples.size());
  const Progress progress("Comparing outputs", subjects.samples.size());
  for (size_t done = 0; done < subjects.samples.size(); progress.show(++done)) {
    const std::string& sample = subjects.samples[done].name;
    for (const Session& session : sessions) subjects.run(session, done);
    for (size_t i = 0; i < outputs.size(); ++i) {
      with_context(fmt::format("sample {}: output {}", in_quotes(sample), in_quotes(outputs[i].name)), [&] {
        std::ranges::copy(tally_sample(outputs[i], Numbers::of(sessions[0].output(i)),
                                       Numbers::of(sessions[1].output(i)), sample),
                          std::back_inserter(parts_by_sample[done]));
      });
    }
  }
  return worst_first(parts_by_sample);
}

}  // namespace staffa::cli
