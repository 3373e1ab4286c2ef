// Runs fixed-point subgraphs on the Hexagon DSP: a program is loaded once, and each run is one call.
#pragma once

#include "backends/backend.h"
#include "backends/hexagon/loaded_program.h"
#include "backends/hexagon/user_library.h"

namespace staffa {

class HexagonBackend : public Backend {
 public:
  // Unless it `wants_matrix_unit`, it does not even test that.
  HexagonBackend(WeightStore& store, hexagon::RunSettings settings, bool wants_matrix_unit);

  BackendTraits traits() const override {
    return {.needs_quantized_models = true,
            .reorders_codes = true,
            .band_bytes = int64_t{32} << 20,
            .fast_band_bytes = hexagon::fast_tensor_bytes(connection_->target(), trial_.unit.has_value()),
            .spilled_byte_cost = trial_.unit ? 0 : hexagon::kHvxMacsForDdrByte,
            .call_cost = kDeviceCallCost,
            .has_priorities = true,
            .is_emulated = connection_->rpc().is_emulated(),
            .keeps_state = true};
  }
  Verdict judge(const Graph& graph, const Node& node) const override;
  std::unique_ptr<Executable> compile(const Subgraph& subgraph) override;
  std::unique_ptr<StateMemory> make_state(int64_t bytes) override;
  std::vector<udo::Wish> wishes_of(const udo::Call& outline) override {
    live_connection();
    return library_of(outline).wishes_of(outline);
  }

  std::string hardware() const override {
    return concat(connection_->skel(), " on ", connection_->workers(), " HVX units",
                  trial_.unit ? " and the matrix unit" : "");
  }
  std::vector<std::string> notes() const override;

 private:
  class Reloadable;

  void connect();
  const std::shared_ptr<hexagon::Connection>& live_connection();
  hexagon::UserLibrary& library_of(const udo::Call& call);

  std::shared_ptr<hexagon::Connection> connection_;
  hexagon::RunSettings settings_;
  bool wants_matrix_unit_;
  bool forces_tiles_;
  hexagon::Planes planes_;
  hexagon::UnitTrial trial_;
  std::map<std::shared_ptr<const udo::Package>, hexagon::UserLibrary> libraries_;
};

// For one of SNPE's performance profiles, by its name in either case. Fails on any other name.
dsp::ClockVote clock_vote_for(std::string_view profile);

}  // namespace staffa
