#include "backends/hexagon/hexagon_backend.h"

#include "backends/hexagon/rule_table.h"
#include "backends/hexagon/user_rule.h"
#include "base/choices.h"

namespace staffa {

Verdict HexagonBackend::judge(const Graph& graph, const Node& node) const {
  return hexagon::choose_rule(connection_->target(), graph, node).verdict;
}

// A loaded program, and what it takes to load it again after the DSP was lost.
class HexagonBackend::Reloadable : public Executable {
 public:
  Reloadable(HexagonBackend& backend, Subgraph subgraph) : backend_(backend), subgraph_(std::move(subgraph)) {
    reload();
  }

  void restore() override {
    if (loaded_ == nullptr || connection_->is_lost()) reload();
  }
  void run(Addresses addresses, Cost& cost) override { loaded_->run(addresses, cost); }
  void profile(Addresses addresses, std::span<Cost> node_costs) override {
    loaded_->profile(addresses, node_costs);
  }
  int64_t memory_bytes() const override { return loaded_ != nullptr ? loaded_->memory_bytes() : 0; }

 private:
  void reload() {
    loaded_ = nullptr;
    connection_ = backend_.live_connection();
    loaded_ = backend_.load(subgraph_);
  }

  HexagonBackend& backend_;
  Subgraph subgraph_;
  std::shared_ptr<hexagon::Connection> connection_;
  std::unique_ptr<Executable> loaded_;
};

const std::shared_ptr<hexagon::Connection>& HexagonBackend::live_connection() {
  if (connection_->is_lost()) {
    libraries_.clear();
    connection_ = hexagon::Connection::acquire();
  }
  return connection_;
}

std::unique_ptr<Executable> HexagonBackend::compile(const Subgraph& subgraph) {
  return std::make_unique<Reloadable>(*this, subgraph);
}

std::unique_ptr<Executable> HexagonBackend::load(const Subgraph& subgraph) {
  hexagon::ProgramBuilder builder(subgraph, connection_->target(), weights);
  for (const Node& node : subgraph.nodes) {
    with_context([&] { return describe(node); },
                 [&] {
                   if (node.op == Op::kUdoCall) {
                     hexagon::compile_user_call(builder, node, library_of(*udo::call_of(node)).number());
                   } else if (subgraph.graph.output(node).bytes() == 0) {
                     builder.place_output(node);
                   } else if (!builder.matcher().is_taken(node)) {
                     hexagon::choose_rule(builder.target(), subgraph.graph, node).compile(builder, node);
                   }
                   builder.end_node(node);
                 });
  }
  return hexagon::load_program(*connection_, subgraph, std::move(builder).finish(), settings_, deadline);
}

hexagon::UserLibrary& HexagonBackend::library_of(const udo::Call& call) {
  return libraries_.try_emplace(call.package, *connection_, *call.package).first->second;
}

dsp::ClockVote clock_vote_for(std::string_view profile) {
  using enum dsp::Corner;
  // The target, the least and the most. Only a profile that is meant to save power or heat has a cap.
  return choose<dsp::ClockVote>("performance profile", profile,
                                {{"burst", {kHighest, kHighest, kHighest, 1}},
                                 {"high_performance", {kTurbo, kTurbo, kOpen, 1}},
                                 {"sustained_high_performance", {kTurbo, kTurbo, kTurbo, 1}},
                                 {"balanced", {kTurbo, kOpen, kOpen, 1}},
                                 {"default", {kTurbo, kOpen, kOpen, 1}},
                                 {"low_balanced", {kNominal, kOpen, kOpen}},
                                 {"high_power_saver", {kLow, kLow, kLow}},
                                 {"power_saver", {kLow, kOpen, kLow}},
                                 {"low_power_saver", {kLow, kOpen, kLow}},
                                 {"extreme_power_saver", {kLow, kOpen, kLow}},
                                 {"system_settings", {}}});
}

std::vector<std::string> HexagonBackend::notes() const {
  const int level = connection_->architecture();
  std::vector<std::string> notes;
  if (traits().is_emulated) {
    notes.push_back(concat("this machine has no DSP, so dsp runs ", connection_->skel(),
                           " under QEMU, emulating a Hexagon", level != 0 ? concat(" v", level) : "",
                           " with ", connection_->workers(), " HVX units; its times are not a device's"));
  }
  if (level == 0) {
    notes.push_back(concat("the DSP does not tell its version, so it runs ", connection_->skel(),
                           "; STAFFA_DSP_ARCH=73, for example, states a later one"));
  }
  return notes;
}

}  // namespace staffa
