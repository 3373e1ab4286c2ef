#include "backends/hexagon/hexagon_backend.h"

#include <algorithm>
#include <numeric>

#include "backends/hexagon/rules.h"
#include "backends/hexagon/user_rule.h"
#include "base/stopwatch.h"

namespace staffa {
namespace {

using dsp::Region;
using hexagon::SharedBuffer;

class LoadedProgram : public Executable {
 public:
  LoadedProgram(hexagon::Connection& connection, const Subgraph& subgraph, hexagon::Program program,
                dsp::ClockVote vote)
      : connection_(connection),
        graph_(subgraph.graph),
        nodes_(subgraph.nodes),
        vote_(vote),
        program_(std::move(program)),
        constants_(connection, bytes_of(Region::kConstants), SharedBuffer::Use::kMapped),
        arena_(connection, dsp::arena_buffer_bytes(program_.region_bytes), SharedBuffer::Use::kMapped),
        input_(connection, bytes_of(Region::kInput), SharedBuffer::Use::kArgument),
        output_(connection, bytes_of(Region::kOutput), SharedBuffer::Use::kArgument) {
    std::ranges::copy(std::vector(std::move(program_.constants)), constants_.data());
    dsp::LoadRequest request{.constants_fd = constants_.fd(), .arena_fd = arena_.fd()};
    std::ranges::copy(program_.region_bytes, request.region_bytes);
    const auto commands = std::as_bytes(std::span(program_.commands));
    const dsp::Reply reply = connection.call(
        dsp::Method::kLoad, {{&request, sizeof(request)}, {commands.data(), commands.size()}});
    check(reply);
    number_ = reply.value;
  }

  ~LoadedProgram() override {
    try {
      const dsp::UnloadRequest request{number_};
      connection_.call(dsp::Method::kUnload, {{&request, sizeof(request)}});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a DSP that has crashed holds nothing.
    }
  }
  LoadedProgram(const LoadedProgram&) = delete;
  LoadedProgram& operator=(const LoadedProgram&) = delete;

  void run(Addresses addresses, Cost& cost) override {
    for (const auto& slot : program_.inputs) {
      std::copy_n(addresses[slot.value], slot.bytes, input_.data() + slot.offset);
    }
    run_commands(0, program_.node_ends.back(), cost);
    for (const auto& slot : program_.outputs) {
      std::copy_n(output_.data() + slot.offset, slot.bytes, addresses[slot.value]);
    }
  }

  // A call may not preserve what earlier ones left in the output region, so a whole run gives the results.
  void profile(Addresses addresses, std::span<Cost> node_costs) override {
    Cost whole;
    run(addresses, whole);
    uint32_t first = 0;
    for (size_t i = 0; i < node_costs.size(); first = program_.node_ends[i++]) {
      if (first == program_.node_ends[i]) continue;
      node_costs[i].milliseconds +=
          milliseconds_of([&] { run_commands(first, program_.node_ends[i], node_costs[i]); });
    }
  }

  int64_t memory_bytes() const override {
    return std::accumulate(std::begin(program_.region_bytes), std::end(program_.region_bytes), int64_t{0});
  }

 private:
  uint32_t bytes_of(Region region) const { return program_.region_bytes[static_cast<size_t>(region)]; }

  void run_commands(uint32_t first, uint32_t end, Cost& cost) {
    const dsp::RunRequest request{number_, first, end - first, vote_};
    const dsp::Reply reply = connection_.call(
        dsp::Method::kRun, {{&request, sizeof(request)}, input_.argument()}, {output_.argument()}, &cost);
    check(reply);
  }

  void check(const dsp::Reply& reply) const {
    const size_t culprit =
        std::ranges::upper_bound(program_.node_ends, reply.value) - program_.node_ends.begin();
    if (reply.status == dsp::Status::kBadIndex && culprit < nodes_.size()) {
      const Node& node = nodes_[culprit];
      const size_t axis = axis_of(graph_, node);
      with_context([&] { return describe(node); },
                   [&] { checked_index(reply.bad_index, graph_.input(node, 0).shape[axis], axis); });
    }
    if (reply.status == dsp::Status::kUserFault && culprit < nodes_.size() &&
        nodes_[culprit].call != nullptr) {
      const Node& node = nodes_[culprit];
      with_context([&] { return describe(node) + ": " + node.call->label(); },
                   [&] { hexagon::fail_for(reply.user_fault, *node.call); });
    }
    hexagon::require_ok(reply);
  }

  hexagon::Connection& connection_;
  const Graph& graph_;
  std::span<const Node> nodes_;
  dsp::ClockVote vote_;
  hexagon::Program program_;
  SharedBuffer constants_;
  SharedBuffer arena_;
  SharedBuffer input_;
  SharedBuffer output_;
  uint32_t number_ = 0;
};

}  // namespace

std::optional<std::string> HexagonBackend::refusal(const Graph& graph, const Node& node) const {
  const Value& output = graph.output(node);
  const Value& input = graph.input(node, 0);
  const bool finds_one =
      node.op == "TopIndices" && input.holds_codes() && output.shape[axis_of(graph, node)] == 1;
  const bool passes_places_on =
      output.type == Type::kInt64 && input.type == Type::kInt64 && operator_of(node).is_alias;
  // Two changes of layout between users' operators have cancelled.
  if (node.attributes.flag("serves_udo") && operator_of(node).is_alias) return std::nullopt;
  if ((finds_one || node.op == "FixedResample") &&
      input.shape[axis_of(graph, node)] > dsp::ArgMax::kLongest) {
    return concat("its axis is longer than ", dsp::ArgMax::kLongest);
  }
  if (!output.holds_codes() && !finds_one && !passes_places_on) {
    return concat("it computes in ", output.type, ", and the DSP runs fixed point only");
  }
  if (hexagon::find_rule(node) == nullptr) return "the DSP has no kernel for it";
  if (const auto source = operator_of(node).source;
      source != nullptr &&
      std::ranges::any_of(source(graph, node).strides, [](int64_t stride) { return stride < 0; })) {
    return "the DSP does not copy backwards";
  }
  const bool reads_nothing =
      std::ranges::any_of(data_inputs(node), [&](ValueId id) { return graph.values[id].bytes() == 0; });
  if (reads_nothing && output.bytes() > 0 && node.op != "Concat") return "it has an empty input";
  return std::nullopt;
}

std::unique_ptr<Executable> HexagonBackend::compile(const Subgraph& subgraph) {
  hexagon::ProgramBuilder builder(subgraph, connection_->workers());
  for (const Node& node : subgraph.nodes) {
    with_context([&] { return describe(node); },
                 [&] {
                   if (node.call != nullptr) {
                     hexagon::compile_user_call(builder, node, library_of(*node.call).number());
                   } else if (subgraph.graph.output(node).bytes() == 0) {
                     builder.place_output(node);
                   } else if (!builder.is_fused()) {
                     hexagon::find_rule(node)(builder, node);
                   }
                   builder.end_node(node);
                 });
  }
  return std::make_unique<LoadedProgram>(*connection_, subgraph, std::move(builder).finish(), vote_);
}

hexagon::UserLibrary& HexagonBackend::library_of(const udo::Call& call) {
  return libraries_.try_emplace(call.package, *connection_, *call.package).first->second;
}

dsp::ClockVote clock_vote_for(std::string profile) {
  enum Corner : uint8_t { kNone = 0, kLow = 2, kNominal = 4, kTurbo = 6, kTurboPlus = 7 };
  static const std::map<std::string, dsp::ClockVote> kVotes = {{"burst", {kTurboPlus, 0}},
                                                               {"high_performance", {kTurbo, 0}},
                                                               {"sustained_high_performance", {kTurbo, 0}},
                                                               {"balanced", {kTurbo, 1}},
                                                               {"default", {kTurbo, 1}},
                                                               {"low_balanced", {kNominal, 1}},
                                                               {"high_power_saver", {kLow, 0}},
                                                               {"power_saver", {kLow, 1}},
                                                               {"low_power_saver", {kLow, 1}},
                                                               {"extreme_power_saver", {kLow, 1}},
                                                               {"system_settings", {kNone, 0}}};
  const std::string given = profile;
  for (char& letter : profile) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  if (kVotes.contains(profile)) return kVotes.at(profile);
  std::vector<std::string> names;
  names.reserve(kVotes.size());
  for (const auto& entry : kVotes) names.push_back(entry.first);
  fail(Status::kInvalidArgument, "there is no performance profile ", quote(given), "; the profiles are ",
       join(names, ", "));
}

std::vector<std::string> HexagonBackend::notes() const {
  if (!is_emulated()) return {};
  return {concat("this machine has no DSP, so dsp runs ", connection_->skel(),
                 " under QEMU, emulating a Hexagon v", connection_->architecture(), " with ",
                 connection_->workers(), " HVX units; its times are not a device's")};
}

}  // namespace staffa
