#include "backends/hexagon/hexagon_backend.h"

#include <algorithm>
#include <numeric>

#include "backends/hexagon/rules.h"
#include "base/stopwatch.h"

namespace staffa {
namespace {

using dsp::Region;
using hexagon::SharedBuffer;

class LoadedProgram : public Executable {
 public:
  LoadedProgram(hexagon::Connection& connection, hexagon::Program program)
      : connection_(connection),
        program_(std::move(program)),
        constants_(connection, bytes_of(Region::kConstants), SharedBuffer::Use::kMapped),
        arena_(connection, bytes_of(Region::kArena), SharedBuffer::Use::kMapped),
        input_(connection, bytes_of(Region::kInput), SharedBuffer::Use::kArgument),
        output_(connection, bytes_of(Region::kOutput), SharedBuffer::Use::kArgument) {
    std::ranges::copy(std::vector(std::move(program_.constants)), constants_.data());
    dsp::LoadRequest request{.constants_fd = constants_.fd(), .arena_fd = arena_.fd()};
    std::ranges::copy(program_.region_bytes, request.region_bytes);
    const auto commands = std::as_bytes(std::span(program_.commands));
    const dsp::Reply reply = connection.call(
        dsp::Method::kLoad, {{&request, sizeof(request)}, {commands.data(), commands.size()}});
    hexagon::require_ok(reply);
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
    const dsp::RunRequest request{number_, first, end - first};
    hexagon::require_ok(connection_.call(dsp::Method::kRun, {{&request, sizeof(request)}, input_.argument()},
                                         {output_.argument()}, &cost));
  }

  hexagon::Connection& connection_;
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
  if (!output.holds_codes()) {
    return concat("it computes in ", output.type, ", and the DSP runs 8-bit fixed point only");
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
                   if (subgraph.graph.output(node).bytes() == 0) {
                     builder.place_output(node);
                   } else {
                     hexagon::find_rule(node)(builder, node);
                   }
                   builder.end_node(node);
                 });
  }
  return std::make_unique<LoadedProgram>(*connection_, std::move(builder).finish());
}

std::optional<std::string> HexagonBackend::emulation() const {
  if (!connection_->rpc().is_emulated()) return std::nullopt;
  return concat("this machine has no DSP, so dsp runs ", connection_->skel(),
                " under QEMU, emulating a Hexagon v", connection_->architecture(), " with ",
                connection_->workers(), " HVX units; its times are not a device's");
}

}  // namespace staffa
