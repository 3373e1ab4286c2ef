#include "checkup/checkup.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>

#include "base/program/program.h"
#include "checkup/layers.h"
#include "console.h"

namespace staffa::cli {
namespace {

// The first fills every vector and tile, and the second none.
constexpr std::array<std::pair<const char*, ImageSize>, 2> kCheckedSizes = {
    {{"aligned", {128, 16, 16}}, {"awkward", {37, 13, 11}}}};

bool has_fixed_point(const std::string& runtime) { return runtime == "cpu" || is_on_dsp(runtime); }

// Of the activations.
std::vector<int> widths_to_check(const CheckedLayer& layer, const std::string& runtime) {
  if (layer.where == CheckedLayer::kInFloatsOnDsp)
    return is_on_dsp(runtime) ? std::vector{32} : std::vector<int>();
  if (layer.where == CheckedLayer::kAsEncoded)
    return has_fixed_point(runtime) ? std::vector{16} : std::vector<int>();
  if (layer.where == CheckedLayer::kOnGpu)
    return runtime.starts_with("gpu") ? std::vector{32} : std::vector<int>();
  if (has_fixed_point(runtime))
    return layer.where == CheckedLayer::kInFloats ? std::vector<int>() : std::vector{8, 16};
  const bool has_halves = runtime == "gpu" || runtime == "gpu-fp16";
  return layer.where == CheckedLayer::kNotInHalves && has_halves ? std::vector<int>() : std::vector{32};
}

// As a share of the largest result. Fixed point must give the same bytes. A float sum of a thousand terms may
// be off by some hundred roundings; stored halves add a few of their own, and sums in halves some tens.
double allowed_error(const std::string& runtime, int bits) {
  if (bits != 32) return 0;
  if (runtime == "gpu-fp16") return 0x1p-5;
  return runtime == "gpu" ? 0x1p-8 : 0x1p-15;
}

std::vector<double> result_of(Session& session) {
  session.run();
  if (!session.states().empty()) session.run();
  const staffa_tensor output = session.output(0);
  const auto widened = [](const auto& all) { return std::vector<double>(all.begin(), all.end()); };
  return output.type == STAFFA_INT64 ? widened(elements<int64_t>(output)) : widened(elements<float>(output));
}

void compare_results(const std::vector<double>& got, const std::vector<double>& due, double share,
                     Json& entry) {
  const double allowed = share * std::abs(std::ranges::max(due, {}, [](double y) { return std::abs(y); }));
  size_t wrong = 0;
  double largest = 0;
  for (size_t i = 0; i < due.size(); ++i) {
    const double error = std::abs(got[i] - due[i]);
    largest = std::max(largest, error);
    if (error <= allowed) continue;
    if (++wrong == 1) entry["first_wrong"] = {{"index", i}, {"got", got[i]}, {"due", due[i]}};
  }
  entry.update({{"status", wrong == 0 ? "ok" : "wrong"},
                {"elements", due.size()},
                {"wrong_elements", wrong},
                {"max_error", largest},
                {"allowed_error", allowed}});
}

// A failure is part of the report, and the next layer is still tried.
void attempt(Json& entry, const std::function<void(Trial&)>& work) {
  stop_if_interrupted();
  try {
    Trial trial;
    work(trial);
  } catch (const Exception& error) {
    entry["status"] = error.status() == STAFFA_TIMED_OUT ? "timed out" : "failed";
    entry["problem"] = error.what();
  }
}

Json check_layer(const std::string& runtime, const CheckedLayer& layer, size_t size, int bits) {
  Json entry = {{"layer", layer.name}, {"shape", kCheckedSizes[size].first}, {"bits", bits}};
  attempt(entry, [&](Trial& trial) {
    layer.build(trial, kCheckedSizes[size].second);
    entry["inputs"] = trial.input_shapes();
    const Model model = trial.model(bits);
    Session plain = trial.open(model, "reference");
    Session tested = trial.open(model, runtime);
    // It goes first, so that it cannot read what `reference` has stored in a cache.
    const std::vector<double> got = result_of(tested);
    compare_results(got, result_of(plain), std::max(allowed_error(runtime, bits), layer.rounding), entry);
    const staffa_report& report = tested.describe();
    std::set<std::string> methods;
    for (const staffa_node_report* node : nodes_of(report)) {
      if (node->runtime != nullptr && *node->method != '\0') methods.insert(node->method);
    }
    entry["methods"] = methods;
    if (is_on_dsp(runtime)) entry["calls"] = report.dsp_calls;
  });
  return entry;
}

Json time_layer(const std::string& runtime, const CheckedLayer& layer, const ImageSize& size) {
  const int bits = has_fixed_point(runtime) ? 8 : 32;
  Json entry = {{"layer", layer.name}, {"bits", bits}};
  attempt(entry, [&](Trial& trial) {
    layer.build(trial, size);
    Session session = trial.open(trial.model(bits), runtime);
    session.run();
    std::vector<double> times(session.describe().is_emulated != 0 ? 1 : 21);
    for (double& time : times) {
      const auto start = std::chrono::steady_clock::now();
      session.run();
      time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    }
    std::ranges::sort(times);
    const staffa_report& report = session.describe();
    entry.update({{"status", "ok"},
                  {"inputs", trial.input_shapes()},
                  {"macs", report.macs},
                  {"emulated", report.is_emulated != 0},
                  {"runs", times.size()},
                  {"median_ms", times[times.size() / 2]},
                  {"slowest_ms", times.back()}});
    if (report.dsp_cycles > 0) entry["cycles"] = report.dsp_cycles;
    if (report.dsp_packets > 0) entry["packets"] = report.dsp_packets;
  });
  return entry;
}

}  // namespace

size_t add_checkup(const std::string& runtime, Json& finding) {
  constexpr int kMostTimeOuts = 3;
  // A lone layer would otherwise get no halves, and their kernels no check.
  program::set_variable("STAFFA_GPU_HALVES", "all");
  // It also keeps the device open, with its compiled kernels.
  const Session holder(Builder(17).input("x", STAFFA_FLOAT32, {1}).output("x").finish(),
                       {.runtimes = runtime});
  finding["hardware"] = holder.hardware();

  size_t failures = 0;
  int time_outs = 0;
  const auto add = [&](const char* list, const auto& make_entry) {
    if (time_outs >= kMostTimeOuts) return;
    const Json& entry = finding[list].emplace_back(make_entry());
    failures += entry["status"] != "ok" ? 1 : 0;
    time_outs += entry["status"] == "timed out" ? 1 : 0;
  };
  std::vector<CheckedLayer> layers = feedforward_layers();
  std::ranges::copy(sequence_layers(), std::back_inserter(layers));
  const Progress progress("Checking " + runtime, layers.size());
  for (const CheckedLayer& layer : layers) {
    for (const int bits : widths_to_check(layer, runtime)) {
      for (size_t size = 0; size < kCheckedSizes.size(); ++size)
        add("kernels", [&] { return check_layer(runtime, layer, size, bits); });
    }
    progress.show(&layer - layers.data() + 1);
  }
  for (const auto& timed : timed_layers())
    add("timings", [&] { return time_layer(runtime, timed.first, timed.second); });
  return failures;
}

}  // namespace staffa::cli
