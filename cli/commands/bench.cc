#include <algorithm>

#include <chrono>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/program/program.h"
#include "console.h"
#include "files/result_folder.h"
#include "model_flags.h"
#include "report.h"
#include "samples.h"

namespace staffa::cli {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// In rising order.
std::vector<double> time_runs(Session& session, size_t runs, const std::function<void()>& rewind) {
  const Progress progress("Measuring", runs);
  std::vector<double> times;
  while (times.size() < runs) {
    rewind();
    const auto start = Clock::now();
    session.run();
    times.push_back(milliseconds_since(start));
    stop_if_interrupted();
    progress.show(times.size());
  }
  std::ranges::sort(times);
  return times;
}

double ratio(int64_t macs, int64_t count) { return static_cast<double>(macs) / static_cast<double>(count); }

// Only the emulator counts packets, and what follows from them.
Json dsp_figures(const staffa_report& report) {
  note_refusals(report);
  const bool uncounted = report.dsp_calls > 0 && report.is_emulated == 0;
  const auto counted = [&](int64_t count) { return uncounted ? Json() : Json(count); };
  Json dsp = {{"packets", counted(report.dsp_packets)},
              {"calls", report.dsp_calls},
              {"matrix_multiplies", counted(report.dsp_matrix_multiplies)},
              {"matrix_stores", counted(report.dsp_matrix_stores)},
              {"joins", counted(report.dsp_joins)},
              {"issue_cycles", counted(report.dsp_issue_cycles)}};
  if (report.dsp_packets > 0) dsp["busiest_thread_packets"] = report.dsp_busiest_thread_packets;
  if (report.dsp_calls > 0) dsp["copied_bytes"] = report.dsp_copied_bytes;
  if (report.dsp_cycles > 0) dsp["cycles"] = report.dsp_cycles;
  add_memory_figures(dsp, report.dsp_memory);
  int64_t macs = 0;
  for (const staffa_node_report* node : nodes_of(report))
    macs += node->dsp_packets > 0 || node->dsp_matrix_multiplies > 0 ? node->macs : 0;
  if (report.dsp_packets > 0) dsp["mac_per_packet"] = ratio(macs, report.dsp_packets);
  if (report.dsp_issue_cycles > 0) dsp["mac_per_cycle"] = ratio(macs, report.dsp_issue_cycles);
  return dsp;
}

void require_memory_model(const staffa_report& report) {
  if (report.dsp_memory.modelled_cycles > 0) return;
  if (report.dsp_calls == 0) {
    fail(
        "--memory models the DSP, and no node ran there; use a quantised model and --runtime dsp or dsp-hvx");
  }
  fail("--memory needs the emulator, and this run was on a device; set STAFFA_DSP=emulator");
}

std::string count_cell(int64_t count) { return count > 0 ? std::to_string(count) : ""; }

std::string rate_cell(int64_t macs, int64_t count) {
  return macs > 0 && count > 0 ? fmt::format("{:.1f}", ratio(macs, count)) : "";
}

Table layer_figures(const staffa_report& report) {
  const bool emulated = report.is_emulated != 0;
  const bool has_matrix_work = report.dsp_matrix_multiplies > 0;
  const bool has_memory = report.dsp_memory.modelled_cycles > 0;
  const bool has_gpu_work = report.gpu_work.launches > 0;
  Table layers = {{"node", "op", "runtime", "MACs", "bytes"}};
  const auto add = [&](std::initializer_list<std::string> cells) {
    layers.back().insert(layers.back().end(), cells);
  };
  if (has_gpu_work) add({"launches", "work-items", "bytes read", "bytes written"});
  if (emulated) add({"packets", "MAC/packet", "issue cycles", "MAC/cycle"});
  if (has_matrix_work) add({"multiplies", "stores"});
  if (has_memory) {
    for (const StallCause& cause : kStallCauses) add({cause.heading});
    add({"DDR bytes", "modelled cycles"});
  }
  if (!emulated) add({"ms", report.dsp_cycles > 0 ? "cycles" : ""});
  for (const staffa_node_report* node : nodes_of(report)) {
    layers.push_back({node->name, node->op, node->runtime != nullptr ? node->runtime : "(host)",
                      count_cell(node->macs), std::to_string(node->bytes)});
    if (const staffa_gpu_work& work = node->gpu_work; has_gpu_work) {
      add({count_cell(work.launches), count_cell(work.work_items), count_cell(work.bytes_read),
           count_cell(work.bytes_written)});
    }
    if (emulated) {
      add({count_cell(node->dsp_packets), rate_cell(node->macs, node->dsp_packets),
           count_cell(node->dsp_issue_cycles), rate_cell(node->macs, node->dsp_issue_cycles)});
    }
    if (has_matrix_work) add({count_cell(node->dsp_matrix_multiplies), count_cell(node->dsp_matrix_stores)});
    if (has_memory) {
      for (const StallCause& cause : kStallCauses) add({count_cell(node->dsp_memory.*cause.cycles)});
      add({count_cell(node->dsp_memory.ddr_bytes), count_cell(node->dsp_memory.modelled_cycles)});
    }
    if (!emulated) add({fmt::format("{:.3f}", node->milliseconds), count_cell(node->dsp_cycles)});
    while (layers.back().back().empty()) layers.back().pop_back();
  }
  return layers;
}

void print_figures(const Json& result, const staffa_report& report) {
  const bool emulated = report.is_emulated != 0;
  print_table(layer_figures(report), 3);

  Table totals = {{"runtime", result["runtime"].get<std::string>() + (emulated ? " (emulated)" : "")},
                  {"load", fmt::format("{:.1f} ms", result["load_ms"].get<double>())},
                  {"median", fmt::format("{:.3f} ms of {}{}", result["median_ms"].get<double>(),
                                         count_of(result["runs"], "run"),
                                         emulated ? ", under QEMU: not a device's time" : "")},
                  {"99th percentile", fmt::format("{:.3f} ms", result["p99_ms"].get<double>())},
                  {"MACs", std::to_string(report.macs)}};
  // The model slows QEMU down, and its cycles must not be read beside a time.
  if (report.dsp_memory.modelled_cycles > 0) totals.erase(totals.begin() + 1, totals.end() - 1);
  if (const staffa_gpu_work& work = report.gpu_work; work.launches > 0) {
    totals.push_back({"GPU launches", std::to_string(work.launches)});
    totals.push_back({"GPU work-items", std::to_string(work.work_items)});
    totals.push_back({"GPU bytes read", std::to_string(work.bytes_read)});
    totals.push_back({"GPU bytes written", std::to_string(work.bytes_written)});
    totals.push_back({"GPU bytes copied", std::to_string(report.gpu_copied_bytes)});
  }
  if (report.dsp_calls > 0) totals.push_back({"DSP calls", std::to_string(report.dsp_calls)});
  if (report.dsp_packets > 0) {
    totals.push_back({"DSP packets", std::to_string(report.dsp_packets)});
    totals.push_back(
        {"MAC per packet", fmt::format("{:.1f}", result["dsp"]["mac_per_packet"].get<double>())});
  }
  if (report.dsp_issue_cycles > 0) {
    totals.push_back({"matrix multiplies", std::to_string(report.dsp_matrix_multiplies)});
    totals.push_back({"matrix stores", std::to_string(report.dsp_matrix_stores)});
    totals.push_back({"joins", std::to_string(report.dsp_joins)});
    totals.push_back({"issue cycles", std::to_string(report.dsp_issue_cycles)});
    totals.push_back({"MAC per cycle", fmt::format("{:.1f}", result["dsp"]["mac_per_cycle"].get<double>())});
  }
  if (const staffa_dsp_memory& memory = report.dsp_memory; memory.modelled_cycles > 0) {
    for (const StallCause& cause : kStallCauses)
      totals.push_back({cause.heading, std::to_string(memory.*cause.cycles)});
    totals.push_back({"DDR bytes", std::to_string(memory.ddr_bytes)});
    totals.push_back({"modelled cycles", fmt::format("{}, for ranking only", memory.modelled_cycles)});
  }
  fmt::print("\n");
  print_table(totals);
}

// Chrome's trace format, with a track for each runtime. The layers ran one at a time, and are laid end to
// end.
void write_trace(const staffa_report& report, const std::filesystem::path& path) {
  Json events = Json::array();
  std::map<std::string, size_t> tracks;
  double microseconds = 0;
  for (const staffa_node_report* node : nodes_of(report)) {
    std::string runtime = node->runtime != nullptr ? node->runtime : "host";
    if (is_on_dsp(runtime) && report.is_emulated != 0) runtime += " under QEMU: not a device's time";
    const auto [track, is_new] = tracks.emplace(runtime, tracks.size() + 1);
    if (is_new) {
      events.push_back({{"ph", "M"},
                        {"name", "thread_name"},
                        {"pid", 1},
                        {"tid", track->second},
                        {"args", {{"name", runtime}}}});
    }
    // Whole microseconds, so that rounding cannot make two overlap.
    const double duration = std::ceil(1000 * node->milliseconds);
    Json counts = {{"macs", node->macs}, {"bytes", node->bytes}};
    if (node->dsp_packets > 0) counts["packets"] = node->dsp_packets;
    if (node->dsp_issue_cycles > 0) counts["issue_cycles"] = node->dsp_issue_cycles;
    if (node->dsp_matrix_multiplies > 0) counts["matrix_multiplies"] = node->dsp_matrix_multiplies;
    if (node->dsp_matrix_stores > 0) counts["matrix_stores"] = node->dsp_matrix_stores;
    if (node->dsp_cycles > 0) counts["cycles"] = node->dsp_cycles;
    add_memory_figures(counts, node->dsp_memory);
    add_gpu_work(counts, node->gpu_work);
    events.push_back({{"ph", "X"},
                      {"name", node->name},
                      {"cat", node->op},
                      {"pid", 1},
                      {"tid", track->second},
                      {"ts", microseconds},
                      {"dur", duration},
                      {"args", counts}});
    microseconds += duration;
  }
  write_result(path,
               Json{{"traceEvents", events}}.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace

void bench(const Options& options) {
  constexpr size_t kDefaultRuns = 20;
  constexpr size_t kDefaultEmulatedRuns = 1;

  check_result_path("--trace", options.trace,
                    {options.model, options.samples.empty() ? "" : options.samples[0]});
  if (options.models_memory) program::set_variable("STAFFA_EMULATOR_MEMORY", "1");
  const auto opening = Clock::now();
  const Model model = open_model(options);
  // Seeded inputs know nothing of the model's range.
  Options settings = options;
  settings.no_input_check = options.no_input_check || options.samples.empty();
  Session session = open_session(model, settings);
  double load_ms = milliseconds_since(opening);

  SampleBinder binder(options.raw_layout == "nhwc");
  const auto bind = [&] {
    options.samples.empty() ? binder.bind_seeded(session)
                            : binder.bind(Sample::of_file(options.samples[0]), session);
  };
  // A cache would fill up, so every run is the sample's own step.
  const auto rewind = [&] {
    if (std::ranges::count(session.states(), STAFFA_STATE_GROWING, &staffa_state::kind) == 0) return;
    session.reset_state();
    bind();
    session.prepare();
  };
  bind();
  const auto compiling = Clock::now();
  session.prepare();
  load_ms += milliseconds_since(compiling);
  tell_notes(session);

  size_t runs = options.runs;
  if (runs == 0) runs = session.describe().is_emulated != 0 ? kDefaultEmulatedRuns : kDefaultRuns;
  const auto starting = Clock::now();
  session.run();
  const double first_run_ms = milliseconds_since(starting);
  if (options.models_memory) require_memory_model(session.describe());
  // Each modelled run starts with empty caches, so it needs none before it.
  const std::vector<double> times = options.models_memory && options.runs == 0
                                        ? std::vector{first_run_ms}
                                        : time_runs(session, runs, rewind);
  rewind();
  const staffa_report& report = session.profile();
  if (!options.trace.empty()) write_trace(report, options.trace);

  Json result = {{"runtime", runtimes_used(report, options.runtime)},
                 {"emulated", report.is_emulated != 0},
                 {"load_ms", load_ms},
                 {"first_run_ms", first_run_ms},
                 {"median_ms", (times[(runs - 1) / 2] + times[runs / 2]) / 2},
                 {"p99_ms", times[runs - 1 - runs / 100]},
                 {"runs", runs},
                 {"macs", report.macs},
                 {"clipped_inputs", report.clipped_inputs},
                 {"dsp", dsp_figures(report)}};
  if (!options.json) return print_figures(result, report);
  add_nodes(result, report, true);
  if (result.contains("gpu")) result["gpu"]["copied_bytes"] = report.gpu_copied_bytes;
  print_json(result);
}

}  // namespace staffa::cli
