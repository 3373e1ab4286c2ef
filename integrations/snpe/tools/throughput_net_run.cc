#include <atomic>
#include <deque>
#include <future>
#include <nlohmann/json.hpp>

#include "container.h"
#include "diagnostics.h"
#include "files/result_folder.h"
#include "model_flags.h"
#include "raw_files.h"
#include "report.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

// A network's flags follow its --container. Those before the first are for all.
std::vector<Arguments> by_network(const Arguments& arguments) {
  std::vector<Given> common;
  std::vector<std::vector<Given>> groups;
  for (const Given& given : arguments.all()) {
    if (given.name == "container") groups.push_back(common);
    (groups.empty() ? common : groups.back()).push_back(given);
  }
  return {groups.begin(), groups.end()};
}

class LoopedNetwork {
 public:
  explicit LoopedNetwork(const Arguments& arguments)
      : options_(session_options(arguments)),
        session_(open(options_)),
        inputs_(session_, arguments.has("use_native_input_files")) {
    Sample given{"--input_raw"};
    for (const std::string& path : arguments.list("input_raw"))
      given.files.push_back({path, given.files.size()});
    std::span<const Sample> samples(&given, given.files.empty() ? 0 : 1);
    inputs_.bind(samples);
    session_.prepare();
  }

  // Stops early once `has_failed` is set, and sets it on an error.
  void run(std::chrono::duration<double> duration, int64_t most, std::atomic<bool>& has_failed) try {
    for (; elapsed_ < duration && count_ < most && !has_failed; ++count_) {
      elapsed_ += time_of([&] { session_.run(); });
      stop_if_interrupted();
    }
  } catch (...) {
    has_failed = true;
    throw;
  }

  Json result() {
    const staffa_report& report = session_.describe();
    const double seconds = std::chrono::duration<double>(elapsed_).count();
    return {{"container", options_.model},
            {"runtime", runtimes_used(report, options_.runtime)},
            {"emulated", report.is_emulated != 0},
            {"inferences", count_},
            {"inferences_per_second", count_ > 0 ? static_cast<double>(count_) / seconds : 0.0}};
  }

 private:
  static Session open(const Options& options) {
    const Model model = open_container(options);
    require_fixed_shapes(model, "snpe-onnx-to-dlc --input_dim NAME SIZES");
    return open_session(model, options);
  }

  Options options_;
  Session session_;
  RawInputs inputs_;
  int64_t count_ = 0;
  Duration elapsed_{};
};

void measure_throughput(const Arguments& arguments) {
  arguments.required("container");
  const bool is_counted = arguments.has("iterations");
  const std::chrono::duration<double> duration(
      is_counted && !arguments.has("duration") ? INT32_MAX
                                               : positive_number("duration", arguments.required("duration")));
  const int64_t most =
      arguments.has("skip_execute")
          ? 0
          : (is_counted ? sizes_in("iterations", arguments.text("iterations"))[0] : INT64_MAX);
  std::deque<LoopedNetwork> networks;
  for (const Arguments& own : by_network(arguments)) {
    check_result_path("--json", arguments.text("json"), {own.text("container")});
    networks.emplace_back(own);
  }

  std::atomic<bool> has_failed = false;
  std::vector<std::future<void>> threads;
  threads.reserve(networks.size());
  for (LoopedNetwork& network : networks)
    threads.push_back(std::async(std::launch::async, [&] { network.run(duration, most, has_failed); }));
  for (std::future<void>& thread : threads) thread.get();

  Json results = Json::array();
  double total = 0;
  for (LoopedNetwork& network : networks) {
    const Json& result = results.emplace_back(network.result());
    const auto rate = result["inferences_per_second"].get<double>();
    total += rate;
    fmt::print("[{} - {}] {:.2f} infs/sec - Number of images processed: {}{}\n", results.size() - 1,
               result["runtime"].get<std::string>(), rate, result["inferences"].get<int64_t>(),
               result["emulated"].get<bool>() ? " - under QEMU, not a device's speed" : "");
  }
  fmt::print("Total throughput: {:.2f} infs/sec\n", total);
  if (!arguments.has("json")) return;
  write_result(arguments.required("json"), Json{{"networks", results}, {"inferences_per_second", total}}.dump(
                                               2, ' ', false, Json::error_handler_t::replace) +
                                               '\n');
}

}  // namespace

Tool throughput_net_run() {
  using enum Flag::Effect;
  return {with_runtime_flags({
              {"container", 1, 1, kFollowed,
               "A model. Each runs in a thread of its own, with the flags that follow it"},
              {"duration", 1, 1, kFollowed, "In seconds"},
              {"iterations", 1, 1, kFollowed, "Stops each network after this many runs"},
              {"input_raw", 1, 1, kFollowed, "A raw file for each input (default: zeros)"},
              {"use_native_input_files", 0, 0, kFollowed, "They hold the input's type, not float32"},
              {"skip_execute", 0, 0, kFollowed, "Only loads"},
              {"json", 1, 1, kFollowed, "Also writes the figures to this file"},
              {"debug", 0, 0, kNone, kNoLogs},
          }),
          measure_throughput};
}

}  // namespace staffa::snpe
