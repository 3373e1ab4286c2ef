#include "backend.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <list>

#include "log.h"
#include "translation.h"

namespace staffa::ggml {
namespace {

// Each length of prompt has sessions of its own, so the older ones must go.
constexpr size_t kMostSessions = 32;
constexpr uint64_t kMostSessionBytes = uint64_t{256} << 20;

// llama.cpp runs one graph for many tokens, so translations are kept, up to this many steps in all.
constexpr size_t kMostKeptSteps = 1 << 14;

struct Counters {
  int64_t splits = 0;
  int64_t calls = 0;
  int64_t weight_macs = 0;
  int64_t packets = 0;
  int64_t issue_cycles = 0;
  int64_t matrix_multiplies = 0;
  int64_t matrix_refusals = 0;
  int64_t ddr_bytes = 0;
  int64_t copied_bytes = 0;
  int64_t translated = 0;
  int64_t compiled = 0;
};

class Runner {
 public:
  explicit Runner(WeightStore& store) : store_(store) {}

  void compute(const ggml_cgraph& graph) {
    const int64_t calls = counters_.calls;
    for (int next = 0; next < graph.n_nodes;) {
      Translation& translation = translation_for(graph, next);
      // Only the store keeps weights between runs.
      const auto held = std::move(translation.held_weights);
      next = translation.end;
      if (!translation.recipe.outputs.empty()) run(translation);
    }
    if (counters_.calls > calls) ++counters_.splits;
  }

  void report() const {
    if (counters_.calls == 0) return;
    log(GGML_LOG_LEVEL_INFO, std::to_string(counters_.weight_macs) + " weight MACs ran on the DSP, in " +
                                 std::to_string(counters_.calls) + " calls");
    if (statistics_ == nullptr) return;
    std::ofstream file(statistics_, std::ios::app);
    const std::initializer_list<std::pair<std::string, uint64_t>> figures = {
        {"splits", counters_.splits},
        {"calls", counters_.calls},
        {"weight_macs", counters_.weight_macs},
        {"packets", counters_.packets},
        {"issue_cycles", counters_.issue_cycles},
        {"matrix_multiplies", counters_.matrix_multiplies},
        {"matrix_refusals", counters_.matrix_refusals},
        {"ddr_bytes", counters_.ddr_bytes},
        {"copied_bytes", counters_.copied_bytes},
        {"graphs_translated", counters_.translated},
        {"graphs_compiled", counters_.compiled},
        {"matrices_packed", store_.packed_count()},
        {"weight_bytes", store_.weight_bytes()}};
    std::string line;
    for (const auto& [name, figure] : figures)
      line += (line.empty() ? "{\"" : ", \"") + name + "\": " + std::to_string(figure);
    file << line + "}\n";
    if (!file.flush())
      log(GGML_LOG_LEVEL_WARN, std::string("cannot write to GGML_STAFFA_STATS, ") + statistics_);
  }

 private:
  struct Compiled {
    Recipe recipe;
    Session session;
    uint64_t bytes;
  };

  // A graph that has a number other than 0 is the same whenever it has that number.
  Translation& translation_for(const ggml_cgraph& graph, int first) {
    const std::pair key(graph.uid, first);
    if (const auto kept = translations_.find(key); kept != translations_.end()) {
      if (graph.uid != 0 && kept->second.hold_weights()) return kept->second;
      kept_steps_ -= 1 + kept->second.recipe.steps.size();
      translations_.erase(kept);
    }
    if (kept_steps_ > kMostKeptSteps) {
      translations_.clear();
      kept_steps_ = 0;
    }
    ++counters_.translated;
    Translation& made = translations_.emplace(key, Translation::of(graph, first, store_)).first->second;
    kept_steps_ += 1 + made.recipe.steps.size();
    return made;
  }

  Session& session_for(const Recipe& recipe) {
    if (const auto known = std::ranges::find(sessions_, recipe, &Compiled::recipe);
        known != sessions_.end()) {
      sessions_.splice(sessions_.begin(), sessions_, known);
      return sessions_.front().session;
    }
    // Before the new one takes its part of the address space.
    while (sessions_.size() >= kMostSessions || session_bytes_ > kMostSessionBytes) {
      session_bytes_ -= sessions_.back().bytes;
      sessions_.pop_back();
    }
    Session session(recipe.build(), {.runtimes = "dsp", .threads = 1});
    session.prepare();
    const uint64_t bytes = session.describe().memory_bytes;
    session_bytes_ += bytes;
    ++counters_.compiled;
    return sessions_.emplace_front(Compiled{recipe, std::move(session), bytes}).session;
  }

  void run(const Translation& translation) {
    Session& session = session_for(translation.recipe);
    std::list<std::vector<int32_t>> tables;
    for (size_t i = 0; i < translation.inputs.size(); ++i) {
      const auto& input = translation.inputs[i];
      if (const auto* region = std::get_if<Region>(&input)) {
        session.bind_input(i, region->tensor());
      } else if (const auto* turns = std::get_if<Turns>(&input)) {
        session.bind_input(i, turns->compute(tables.emplace_back()));
      } else {
        session.bind_input(i, std::get<std::weak_ptr<const Weights>>(input).lock()->tensor());
      }
    }
    session.run();
    for (size_t i = 0; i < translation.outputs.size(); ++i)
      translation.outputs[i].fill_from(elements<float>(session.output(i)).data());
    counters_.weight_macs += translation.weight_macs;
    if (statistics_ == nullptr) {
      ++counters_.calls;
      return;
    }
    const staffa_report& report = session.describe();
    counters_.calls += report.dsp_calls;
    counters_.packets += report.dsp_packets;
    counters_.issue_cycles += report.dsp_issue_cycles;
    counters_.matrix_multiplies += report.dsp_matrix_multiplies;
    counters_.matrix_refusals += report.dsp_matrix_refusals;
    counters_.ddr_bytes += report.dsp_memory.ddr_bytes;
    counters_.copied_bytes += report.dsp_copied_bytes;
  }

  WeightStore& store_;
  const char* statistics_ = std::getenv("GGML_STAFFA_STATS");
  std::map<std::pair<uint64_t, int>, Translation> translations_;  // By the graph's number and the first node.
  size_t kept_steps_ = 0;
  std::list<Compiled> sessions_;  // The most recently used comes first.
  uint64_t session_bytes_ = 0;
  Counters counters_;
};

void free_backend(ggml_backend_t backend) {
  const std::unique_ptr<ggml_backend> owned(backend);
  const std::unique_ptr<Runner> runner(static_cast<Runner*>(backend->context));
  guarded(false, [&] {
    runner->report();
    return true;
  });
}

ggml_status compute_graph(ggml_backend_t backend, ggml_cgraph* graph) {
  return guarded(GGML_STATUS_FAILED, [&] {
    static_cast<Runner*>(backend->context)->compute(*graph);
    return GGML_STATUS_SUCCESS;
  });
}

}  // namespace

ggml_backend_t make_backend(ggml_backend_dev_t device, WeightStore& store) {
  static ggml_guid guid = {0x5f, 0x0b, 0x7c, 0x21, 0x9a, 0x3e, 0x4d, 0x68,
                           0xb1, 0x52, 0xe4, 0x07, 0xc9, 0x86, 0x1d, 0xa3};
  auto runner = std::make_unique<Runner>(store);
  return new ggml_backend{
      .guid = &guid,
      .iface = {.get_name = [](ggml_backend_t backend) { return ggml_backend_dev_name(backend->device); },
                .free = free_backend,
                .graph_compute = compute_graph},
      .device = device,
      .context = runner.release()};
}

}  // namespace staffa::ggml
