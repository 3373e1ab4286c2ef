#include "backends/hexagon/hexagon_backend.h"

#include "backends/hexagon/planner.h"
#include "backends/hexagon/rule_table.h"
#include "backends/hexagon/state_buffer.h"
#include "base/choices.h"
#include "base/system.h"

namespace staffa {

HexagonBackend::HexagonBackend(WeightStore& store, hexagon::RunSettings settings, bool wants_matrix_unit)
    : Backend(store),
      settings_(settings),
      wants_matrix_unit_(wants_matrix_unit),
      forces_tiles_(wants_matrix_unit &&
                    choose<bool>("STAFFA_DSP_TILES setting",
                                 environment_variable("STAFFA_DSP_TILES").value_or("cheapest"),
                                 {{"cheapest", false}, {"always", true}})),
      planes_(choose<hexagon::Planes>("STAFFA_DSP_PLANES setting",
                                      environment_variable("STAFFA_DSP_PLANES").value_or("cheapest"),
                                      {{"cheapest", hexagon::Planes::kCheapest},
                                       {"always", hexagon::Planes::kAlways},
                                       {"never", hexagon::Planes::kNever}})) {
  connect();
}

Verdict HexagonBackend::judge(const Graph& graph, const Node& node) const {
  return hexagon::choose_rule(graph, node).verdict;
}

// A loaded program, and what it takes to load it again after the DSP was lost. A run that cannot get the
// matrix unit uses a second program, which is made when that first happens.
class HexagonBackend::Reloadable : public Executable {
 public:
  Reloadable(HexagonBackend& backend, Subgraph subgraph) : backend_(backend), subgraph_(std::move(subgraph)) {
    reload();
  }

  void restore() override {
    if (loaded_ == nullptr || connection_->is_lost()) reload();
  }
  void run(Addresses addresses, Cost& cost) override {
    cost.dsp_matrix_refusals += with_either([&](Executable& program) { program.run(addresses, cost); });
  }
  void profile(Addresses addresses, std::span<Cost> node_costs) override {
    with_either([&](Executable& program) { program.profile(addresses, node_costs); });
  }
  int64_t memory_bytes() const override {
    return (loaded_ != nullptr ? loaded_->memory_bytes() : 0) +
           (on_hvx_ != nullptr ? on_hvx_->memory_bytes() : 0);
  }
  NodeWork work_of(size_t node) const override {
    return {.method = choices_[node].method, .reason = choices_[node].reason};
  }

 private:
  void reload() {
    loaded_ = nullptr;
    on_hvx_ = nullptr;
    connection_ = backend_.live_connection();
    hexagon::PlannedProgram planned = plan(backend_.trial_.unit);
    choices_ = std::move(planned.choices);
    loaded_ = load(std::move(planned.program));
  }

  hexagon::PlannedProgram plan(const std::optional<hexagon::MatrixUnit>& unit) {
    hexagon::Target target = connection_->target();
    target.matrix_unit = unit;
    target.planes = backend_.planes_;
    if (!backend_.trial_.unit) target.why_no_matrix_unit = backend_.trial_.report.state;
    return hexagon::plan_program(subgraph_, target, backend_.weights, [&](const Node& node) {
      return backend_.library_of(*udo::call_of(node)).number();
    });
  }

  std::unique_ptr<Executable> load(hexagon::Program program) {
    return hexagon::load_program(*connection_, subgraph_, std::move(program), backend_.settings_, backend_);
  }

  // Gives the number of times that the unit was refused.
  int with_either(const auto& use) {
    try {
      use(*loaded_);
      return 0;
    } catch (const hexagon::MatrixUnitRefused&) {
      if (on_hvx_ == nullptr) on_hvx_ = load(plan(std::nullopt).program);
    }
    use(*on_hvx_);
    return 1;
  }

  HexagonBackend& backend_;
  Subgraph subgraph_;
  std::shared_ptr<hexagon::Connection> connection_;
  std::vector<hexagon::NodeChoice> choices_;
  std::unique_ptr<Executable> loaded_;
  std::unique_ptr<Executable> on_hvx_;
};

void HexagonBackend::connect() {
  std::shared_ptr<hexagon::Connection> connection = hexagon::Connection::acquire();
  if (wants_matrix_unit_) trial_ = hexagon::Connection::try_matrix_unit(connection);
  connection_ = std::move(connection);
  if (trial_.unit) trial_.unit->is_forced = forces_tiles_;
}

const std::shared_ptr<hexagon::Connection>& HexagonBackend::live_connection() {
  if (connection_->is_lost()) {
    libraries_.clear();
    connect();
  }
  return connection_;
}

std::unique_ptr<Executable> HexagonBackend::compile(const Subgraph& subgraph) {
  return std::make_unique<Reloadable>(*this, subgraph);
}

std::unique_ptr<StateMemory> HexagonBackend::make_state(int64_t bytes) {
  return std::make_unique<hexagon::StateBuffer>(live_connection(), bytes);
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
  if (trial_.is_worth_a_note) {
    notes.push_back(concat(
        trial_.unit ? "HVX does some of the matrix unit's work, as " : "HVX does the matrix unit's work, as ",
        trial_.report.state, ". The results are the same"));
  }
  if (level == 0) {
    notes.push_back(concat("the DSP does not tell its version, so it runs ", connection_->skel(),
                           "; STAFFA_DSP_ARCH=73, for example, states a later one"));
  }
  return notes;
}

}  // namespace staffa
