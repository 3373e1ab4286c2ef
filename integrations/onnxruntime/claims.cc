#include "claims.h"

#include <algorithm>

#include "partition.h"
#include "trial_shapes.h"

namespace staffa::ort {
namespace {

// Fails with the reason why Staffa cannot import the node, or plan it.
void try_alone(const HostGraph& graph, int index) {
  const HostNode& node = graph.nodes()[index];
  if (!node.source.GetEpName().empty()) fail(STAFFA_UNSUPPORTED, "a provider has it already");
  if (node.op.starts_with("Random") || node.op == "Bernoulli")
    fail(STAFFA_UNSUPPORTED, "its seed would give other numbers here");
  if (node.op == "GroupQueryAttention")
    fail(STAFFA_UNSUPPORTED, "its caches can be no states here, so each token would need a new plan");
  Indices results = graph.results_of({index});
  if (results.empty()) results = {node.outputs.at(0)};
  try {
    // Few operators need their weights to be known, so those are first left uncopied.
    constexpr size_t kSmall = 1024;
    require_a_plan(graph.build({index}, results, kSmall));
  } catch (const Exception&) {
    require_a_plan(graph.build({index}, results));
  }
}

class Claimer {
 public:
  Claimer(const HostGraph& graph, const Options& options, const OrtLogger* logger)
      : graph_(graph), options_(options), logger_(logger), claimed_(graph.nodes().size(), true) {}

  // Giving a node up changes what fuses around it, so the parts are judged until none loses one.
  std::vector<Claim> run() && {
    for (int node = 0; node < std::ssize(claimed_); ++node) attempt({node}, [&] { try_alone(graph_, node); });
    std::map<Indices, Model> judged;
    std::vector<Indices> parts;
    do {
      has_changed_ = false;
      parts = partition(graph_, claimed_);
      for (const Indices& part : parts) {
        if (!judged.contains(part)) attempt(part, [&] { judged.emplace(part, judge(part)); });
      }
    } while (has_changed_);
    std::vector<Claim> claims;
    claims.reserve(parts.size());
    for (const Indices& part : parts) claims.push_back({part, std::move(judged.at(part))});
    return claims;
  }

 private:
  void give_up(int node, const std::string& reason) {
    const HostNode& left = graph_.nodes()[node];
    if (claimed_[node] && left.source.GetEpName().empty()) {
      log(logger_, ORT_LOGGING_LEVEL_INFO,
          concat("node '", left.name, "' (", left.op, ") is left to ONNX Runtime: ", reason));
    }
    claimed_[node] = false;
    has_changed_ = true;
  }

  template <typename Work>
  void attempt(const Indices& nodes, const Work& work) {
    try {
      work();
    } catch (const Exception& error) {
      if (error.status() == STAFFA_OUT_OF_MEMORY || error.status() == STAFFA_DEVICE_ERROR) throw;
      for (const int node : nodes) give_up(node, error.what());
    }
  }

  Model judge(const Indices& part) {
    Model model = graph_.build(part, graph_.results_of(part));
    if (options_.lists_cpu()) return model;
    Session session(model, options_.session);
    const staffa_report& report = describe_for_some_shapes(session);
    std::map<std::string, int> by_name;
    for (const int node : part) by_name[graph_.nodes()[node].name] = node;
    bool has_work = false;
    bool is_whole = true;
    for (const staffa_node_report* node : std::span(report.nodes, report.node_count)) {
      // Float32 work is not worth a call to the DSP, unless it goes with products.
      const bool is_slow = node->is_fixed_point == 0 && node->macs == 0;
      has_work = has_work || (node->runtime != nullptr &&
                              !(is_slow && std::string_view(node->runtime).starts_with("dsp")));
      if (node->runtime != nullptr || node->is_conversion != 0) continue;
      if (!by_name.contains(node->name)) fail(STAFFA_UNSUPPORTED, node->reason);
      give_up(by_name[node->name], node->reason);
      is_whole = false;
    }
    if (is_whole && !has_work && part.size() < claimed_.size())
      fail(STAFFA_UNSUPPORTED, "the runtime would have nothing to do in its part");
    return model;
  }

  const HostGraph& graph_;
  const Options& options_;
  const OrtLogger* logger_;
  std::vector<bool> claimed_;
  bool has_changed_ = false;
};

}  // namespace

std::vector<Claim> claim_nodes(const HostGraph& graph, const Options& options, const OrtLogger* logger) {
  return Claimer(graph, options, logger).run();
}

}  // namespace staffa::ort
