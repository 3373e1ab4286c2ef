#include "runtime/runtimes.h"

#include <algorithm>
#include <map>

#include "backends/cpu/cpu_backend.h"
#include "backends/hexagon/hexagon_backend.h"
#include "backends/hexagon/hexagon_device.h"
#include "backends/opencl/opencl_backend.h"
#include "base/cores.h"

namespace staffa {
namespace {

std::string canonical_name(std::string name) {
  static const std::map<std::string_view, std::string_view> kSnpeNames = {{"CPU", "cpu-fp32"},
                                                                          {"CPU_FLOAT32", "cpu-fp32"},
                                                                          {"GPU", "gpu"},
                                                                          {"GPU_FLOAT32_16_HYBRID", "gpu"},
                                                                          {"GPU_FLOAT16", "gpu-fp16"},
                                                                          {"DSP", "dsp"},
                                                                          {"DSP_FIXED8_TF", "dsp"},
                                                                          {"AIP_FIXED_TF", "dsp"},
                                                                          {"AIP_FIXED8_TF", "dsp"}};
  static const std::vector<std::string> kNames = {"cpu", "cpu-fp32", "dsp",      "dsp-hvx",
                                                  "gpu", "gpu-fp16", "gpu-fp32", "reference"};
  if (const auto alias = kSnpeNames.find(name); alias != kSnpeNames.end()) return std::string(alias->second);
  if (std::ranges::count(kNames, name) == 0) {
    std::vector<std::string> aliases;
    aliases.reserve(kSnpeNames.size());
    for (const auto& entry : kSnpeNames) aliases.emplace_back(entry.first);
    fail(Status::kInvalidArgument, "there is no runtime ", quote(name), "; the runtimes are ",
         join(kNames, ", "), ", and SNPE's ", join(aliases, ", "));
  }
  return name;
}

ThreadChoice choose_threads(int wanted, const std::vector<CoreSpeed>& speeds) {
  if (wanted < 0 || wanted > SessionOptions::kMaxThreads) {
    fail(Status::kInvalidArgument, "the number of threads is 0 to ", SessionOptions::kMaxThreads, ", not ",
         wanted);
  }
  return ThreadChoice::of(wanted, speeds, allowed_cores());
}

opencl::Power gpu_power_for(const dsp::ClockVote& vote) {
  if (vote.target == dsp::Corner::kLow) return opencl::Power::kLow;
  return vote.target == dsp::Corner::kNominal ? opencl::Power::kNormal : opencl::Power::kHigh;
}

Runtime open_runtime(const std::string& name, const ThreadChoice& choice, dsp::ClockVote vote,
                     const SessionOptions& options, WeightStores& stores) {
  using enum opencl::Precision;
  using udo::Core;
  if (name == "reference") return {name, Core::kCpu, false, std::make_unique<ReferenceBackend>(stores.cpu)};
  if (name.starts_with("dsp")) {
    return {name, Core::kDsp, false,
            std::make_unique<HexagonBackend>(stores.dsp, hexagon::RunSettings{vote, options.priority},
                                             name == "dsp")};
  }
  if (name.starts_with("cpu")) {
    return {name, Core::kCpu, name == "cpu-fp32",
            std::make_unique<CpuBackend>(stores.cpu, choice.threads, choice.cores)};
  }
  return {name, Core::kGpu, true,
          std::make_unique<OpenClBackend>(
              stores.gpu, name == "gpu" ? kHalfStorage : (name == "gpu-fp16" ? kHalf : kFloat),
              options.cache_folder, options.priority, gpu_power_for(vote))};
}

}  // namespace

const Device& dsp_device() {
  static constexpr HexagonDevice kDevice;
  return kDevice;
}

int thread_count(int wanted) { return choose_threads(wanted, {}).threads; }

RuntimeList RuntimeList::open(const SessionOptions& options, WeightStores& stores) {
  const ThreadChoice threads = choose_threads(options.threads, options.cores);
  const dsp::ClockVote vote = clock_vote_for(options.performance_profile);
  RuntimeList opened;
  std::vector<std::string> names;
  for (std::string given : split(options.runtimes, ',')) {
    std::erase(given, ' ');
    const std::string name = canonical_name(given);
    if (std::ranges::count(names, name) == 0) names.push_back(name);
    if (given.starts_with("AIP"))
      opened.notes.push_back(given + " runs as dsp does, on the matrix unit where there is one");
  }

  std::vector<std::string> left_out;
  for (const std::string& name : names) {
    try {
      Runtime& runtime = opened.runtimes.emplace_back(open_runtime(name, threads, vote, options, stores));
      if (name.starts_with("cpu")) opened.cores = threads.cores;
      if (!runtime.traits.works_in_host_memory)
        runtime.converter = std::make_unique<CpuBackend>(stores.cpu, 1);
      std::ranges::copy(runtime.backend->notes(), std::back_inserter(opened.notes));
    } catch (const Error& error) {
      if (error.status() != Status::kUnavailable && error.status() != Status::kDevice) throw;
      left_out.push_back(concat(name, " is not available: ", error.what()));
    }
  }
  if (opened.runtimes.empty()) fail(Status::kUnavailable, join(left_out, "\n"));
  opened.notes.insert(opened.notes.end(), left_out.begin(), left_out.end());
  const auto has_priorities = [](const Runtime& runtime) { return runtime.traits.has_priorities; };
  if (options.priority != Priority::kNormal && std::ranges::none_of(opened.runtimes, has_priorities)) {
    opened.notes.emplace_back("the priority has no effect: only the DSP and an Adreno GPU have priorities");
  }
  return opened;
}

}  // namespace staffa
