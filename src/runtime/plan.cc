#include "runtime/plan.h"

#include <algorithm>
#include <utility>

#include "base/arena_layout.h"
#include "passes/lifetimes.h"

namespace staffa {

void Plan::compile() {
  for (const Step& step : steps_) step.executable->restore();
  if (compiled_) return;
  placed_.require_complete();
  std::vector<Step> steps = split_into_steps();
  place_states(steps);
  for (Step& step : steps) step.executable = step.backend->compile(step.subgraph);
  for (const Step& step : steps) step.backend->weights.trim();
  plan_memory(steps);
  steps_ = std::move(steps);
  compiled_ = true;
}

std::vector<Plan::Step> Plan::split_into_steps() {
  const Graph& graph = placed_.graph;
  std::vector<Step> steps;
  std::vector<int64_t> writers(graph.values.size(), -1);
  std::vector<int64_t> readers = writers;
  std::vector<bool> exported(graph.values.size());
  const auto export_value = [&](ValueId id) {
    if (writers[id] >= 0 && !exported[id]) steps[writers[id]].subgraph.outputs.push_back(id);
    exported[id] = true;
  };

  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    Backend* backend = node.is_conversion ? placed_.converter : placed_.placements[i].runtime->backend.get();
    if (steps.empty() || steps.back().backend != backend) steps.push_back({backend, i, {graph}});
    const int64_t step = std::ssize(steps) - 1;
    Subgraph& subgraph = steps.back().subgraph;
    subgraph.nodes = std::span(graph.nodes).subspan(steps.back().first_node, subgraph.nodes.size() + 1);
    for (const ValueId id : node.inputs) {
      if (id == kNoValue || graph.values[id].constant || writers[id] == step) continue;
      if (std::exchange(readers[id], step) != step) subgraph.inputs.push_back(id);
      export_value(id);
    }
    for (const ValueId id : node.outputs) writers[id] = step;
  }
  for (const Port& port : graph.outputs) export_value(port.value);
  return steps;
}

void Plan::place_states(std::vector<Step>& steps) {
  const Graph& graph = placed_.graph;
  const auto is_used_by = [](const Step& step, ValueId id) {
    return std::ranges::count(step.subgraph.inputs, id) + std::ranges::count(step.subgraph.outputs, id) > 0;
  };
  StateLayout layout;
  auto next = std::ranges::find(graph.outputs, StatePart::kNext, &Port::state_part);
  is_on_device_.clear();
  for (const Port& port : graph.inputs) {
    if (!port.state_part) continue;
    const int64_t bytes = graph.values[port.value].bytes();
    std::map<ValueId, StatePlace> places = {{port.value, layout.add(*port.state_part, bytes)}};
    if (port.state_part == StatePart::kCurrent) places[(next++)->value] = layout.add(StatePart::kNext, bytes);
    const bool is_on_device =
        placed_.keeper != nullptr && std::ranges::all_of(steps, [&](const Step& step) {
          return step.backend == placed_.keeper || std::ranges::none_of(places, [&](const auto& place) {
                   return is_used_by(step, place.first);
                 });
        });
    is_on_device_.push_back(is_on_device);
    for (Step& step : steps) {
      for (const auto& place : places) {
        if (is_on_device && is_used_by(step, place.first)) step.subgraph.states.insert(place);
      }
    }
  }
}

void Plan::plan_memory(const std::vector<Step>& steps) {
  const Graph& graph = placed_.graph;
  std::vector<int64_t> delays;
  for (const Step& step : steps) {
    for (size_t i = 0; i < step.subgraph.nodes.size(); ++i) {
      delays.push_back(step.executable->work_of(i).delay);
    }
  }
  std::vector<int64_t> last = last_uses(graph, graph.nodes, delays);
  // An output may be moved to the caller's memory, so it shares its bytes with nothing.
  std::vector<bool> is_output(graph.values.size());
  for (const Port& port : graph.outputs) {
    is_output[port.value] = true;
    last[port.value] = std::ssize(graph.nodes);
  }

  // A device that runs once reads all its inputs before it writes any output, so those two may share memory.
  ArenaLayout layout;
  std::vector<int64_t> offsets(graph.values.size(), -1);
  for (const Step& step : steps) {
    const bool on_host = step.backend->traits().works_in_host_memory;
    const auto first = static_cast<int64_t>(step.first_node);
    const int64_t count = std::ssize(step.subgraph.nodes);
    const auto place = [&](ValueId id, int64_t birth) {
      offsets[id] = layout.add(graph.values[id].bytes(), birth, last[id]);
    };
    for (int64_t i = 0; on_host && i < count; ++i) {
      const Node& node = step.subgraph.nodes[i];
      if (delays[first + i] > 0) continue;
      const ValueId source = node.inputs[0];
      if (operator_of(node).is_alias && offsets[source] >= 0 && !is_output[source] &&
          !is_output[node.outputs[0]]) {
        offsets[node.outputs[0]] = offsets[source];
      } else {
        for (const ValueId id : node.outputs) place(id, first + i);
      }
    }
    if (on_host) continue;
    const int64_t birth = step.executable->may_run_twice() ? first : first + count - 1;
    for (const ValueId id : step.subgraph.outputs) place(id, birth);
  }

  arena_ = AlignedBuffer(layout.size());
  arena_bytes_ = layout.size();
  set_addresses(offsets);
}

void Plan::set_addresses(const std::vector<int64_t>& offsets) {
  const Graph& graph = placed_.graph;
  addresses_.assign(graph.values.size(), nullptr);
  for (size_t id = 0; id < graph.values.size(); ++id) {
    if (offsets[id] >= 0) addresses_[id] = arena_.data() + offsets[id];
    if (const auto& constant = graph.values[id].constant) {
      addresses_[id] = const_cast<std::byte*>(constant->bytes().data());
    }
  }
  for (const Port& port : graph.outputs) own_outputs_.push_back(addresses_[port.value]);
}

NodeWork Plan::work_of(size_t node) const {
  const auto after = std::ranges::upper_bound(steps_, node, {}, &Step::first_node);
  return after == steps_.begin() ? NodeWork() : after[-1].executable->work_of(node - after[-1].first_node);
}

int64_t Plan::memory_bytes() const {
  int64_t total = arena_bytes_;
  for (const Step& step : steps_) total += step.executable->memory_bytes();
  return total;
}

void Plan::bind_input(size_t index, const std::byte* data) {
  addresses_[placed_.graph.inputs[index].value] = const_cast<std::byte*>(data);
}

void Plan::bind_output(size_t index, std::byte* data) {
  addresses_[placed_.graph.outputs[index].value] = data != nullptr ? data : own_outputs_[index];
}

void Plan::run(Cost& cost) {
  for (const Step& step : steps_) {
    step.backend->deadline.check();
    step.executable->run(addresses_, cost);
  }
}

void Plan::profile(std::span<Cost> costs) {
  for (const Step& step : steps_) {
    step.executable->profile(addresses_, costs.subspan(step.first_node, step.subgraph.nodes.size()));
  }
}

}  // namespace staffa
