#include "runtime/program.h"

#include <algorithm>
#include <utility>

#include "passes/passes.h"
#include "runtime/loop_runner.h"

namespace staffa {
namespace {

constexpr size_t kMaxStages = 4;

std::vector<bool> find_size_inputs(const Graph& graph) {
  std::vector<bool> decides_a_size(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.has_input(i) && operator_of(node).is_size_input(i)) decides_a_size[node.inputs[i]] = true;
    }
  }
  std::vector<bool> by_input;
  by_input.reserve(graph.inputs.size());
  for (const Port& port : graph.inputs) by_input.push_back(decides_a_size[port.value]);
  return by_input;
}

int64_t bytes_touched(const Graph& graph, const Node& node) {
  if (operator_of(node).is_alias) return 0;
  // A selection reads no more than it writes.
  if (operator_of(node).source != nullptr || node.op == Op::kGather) return 2 * graph.output(node).bytes();
  int64_t bytes = 0;
  for (const Values* ids : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *ids) bytes += id != kNoValue ? graph.values[id].bytes() : 0;
  }
  return bytes;
}

}  // namespace

Program::Program(Graph graph, std::vector<bool> is_key, std::span<const Runtime> runtimes,
                 BufferType buffer_type)
    : graph_(std::move(graph)), is_key_(std::move(is_key)), runtimes_(runtimes), buffer_type_(buffer_type) {}

const std::shared_ptr<Stage>& Program::stage_for(Views inputs, const std::vector<bool>& coded_outputs) {
  const auto known =
      std::ranges::find_if(stages_, [&](const auto& stage) { return stage->serves(inputs, coded_outputs); });
  if (known != stages_.end()) {
    stages_.splice(stages_.begin(), stages_, known);
  } else {
    stages_.push_front(
        std::make_shared<Stage>(graph_, is_key_, inputs, coded_outputs, runtimes_, buffer_type_));
    ++stages_made_;
    if (stages_.size() > kMaxStages) stages_.pop_back();
  }
  return stages_.front();
}

void Program::report(uint64_t profile, Report& report) const {
  if (!stages_.empty()) return stages_.front()->report(profile, report);
  for (const Node& node : graph_.nodes) {
    report.nodes.push_back(
        {.name = node.name,
         .op = node.shown_op(),
         .placement = {.reason = "it is placed during a run, once the data gives its sizes"},
         .is_deferred = true});
  }
}

Stage::Stage(Graph graph, const std::vector<bool>& is_key, Views inputs, std::vector<bool> coded_outputs,
             std::span<const Runtime> runtimes, BufferType buffer_type)
    : coded_outputs_(std::move(coded_outputs)) {
  LoweringChoices choices{.buffer_type = buffer_type};
  for (size_t i = 0; i < inputs.size(); ++i) {
    Input& input =
        inputs_.emplace_back(Input{inputs[i].type, {inputs[i].shape.begin(), inputs[i].shape.end()}});
    Value& value = graph.values[graph.inputs[i].value];
    value.shape = input.shape;
    choices.coded_inputs.push_back(input.type != value.type);
    if (!is_key[i]) continue;
    value.encoding.reset();
    const Value unread = value;
    value.constant = input.key.emplace(input.type, input.shape, SharedBytes::copy_of(inputs[i].bytes()));
    graph.inputs[i].value = graph.add_value(unread);
  }
  specialize(graph,
             [&](const Graph& sized, const Node& node) { return runtimes[0].backend->claims(sized, node); });
  split_off_rest(graph, runtimes, buffer_type);
  choices.coded_outputs = is_last() ? coded_outputs_ : std::vector<bool>(graph.outputs.size());
  plan_outputs_.resize(graph.outputs.size());
  plan_ = std::make_unique<Plan>(PlacedGraph::make(std::move(graph), choices, runtimes));
}

Stage::~Stage() = default;

void Stage::split_off_rest(Graph& graph, std::span<const Runtime> runtimes, BufferType buffer_type) {
  const std::vector<bool> unsized = find_unsized(graph);
  if (std::ranges::count(unsized, true) == 0) return;
  // A later stage may use a state too, so all stay on the host.
  for (Port& port : graph.inputs) port.state_part.reset();
  Graph rest{.values = graph.values, .outputs = std::exchange(graph.outputs, {})};

  std::map<ValueId, Source> sources;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    // Codes go on as the float32 that the plan makes of them.
    if (inputs_[i].type == graph.values[graph.inputs[i].value].type) {
      sources[graph.inputs[i].value] = {Source::kInput, i};
    }
  }
  const auto connect = [&](Feed& feed, ValueId id) {
    const auto [source, is_new] = sources.try_emplace(id, Source{Source::kPlan, graph.outputs.size()});
    if (is_new) graph.outputs.push_back({.name = graph.values[id].name, .value = id});
    feed.sources.push_back(source->second);
    feed.views.emplace_back();
  };
  std::vector<bool> is_in_rest(graph.values.size());
  const auto feed_rest = [&](ValueId id) {
    if (id == kNoValue || is_in_rest[id] || graph.values[id].constant) return;
    is_in_rest[id] = true;
    rest.inputs.push_back({.value = id});
    connect(rest_feed_, id);
  };

  for (Node& node : std::exchange(graph.nodes, {})) {
    if (!unsized[node.outputs[0]]) {
      graph.nodes.push_back(std::move(node));
    } else if (node.op == Op::kLoop && std::ranges::none_of(node.inputs, [&](ValueId id) {
                 return unsized[id] && !sources.contains(id);
               })) {
      Feed& feed = loops_.emplace_back(std::make_unique<LoopRunner>(node, runtimes), Feed()).second;
      for (const ValueId id : node.inputs) connect(feed, id);
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        sources[node.outputs[i]] = {Source::kLoop, i, loops_.size() - 1};
      }
    } else {
      std::ranges::for_each(node.inputs, feed_rest);
      for (const ValueId id : node.outputs) is_in_rest[id] = true;
      rest.nodes.push_back(std::move(node));
    }
  }
  for (const Port& port : rest.outputs) feed_rest(port.value);
  prune(graph);
  prune(rest);
  std::vector<bool> is_key = find_size_inputs(rest);
  rest_ = std::make_unique<Program>(std::move(rest), std::move(is_key), runtimes, buffer_type);
}

bool Stage::serves(Views inputs, const std::vector<bool>& coded_outputs) const {
  return coded_outputs == coded_outputs_ &&
         std::ranges::equal(inputs, inputs_, [](const TensorView& given, const Input& own) {
           return given.type == own.type && std::ranges::equal(given.shape, own.shape) &&
                  (!own.key || std::ranges::equal(given.bytes(), own.key->bytes()));
         });
}

Views Stage::gather(Feed& feed, Views inputs) const {
  std::ranges::transform(feed.sources, feed.views.begin(), [&](const Source& source) {
    if (source.kind == Source::kLoop) return loops_[source.loop].first->result(source.index);
    return source.kind == Source::kPlan ? plan_outputs_[source.index] : inputs[source.index];
  });
  return feed.views;
}

Views Stage::run(Views inputs, Run& run) {
  plan_->compile();
  for (size_t i = 0; i < inputs.size(); ++i) plan_->bind_input(i, inputs[i].data);
  if (run.profile == 0) {
    plan_->run(run.cost);
  } else {
    if (std::exchange(profile_, run.profile) != run.profile) {
      costs_.assign(plan_->placed().graph.nodes.size(), {});
    }
    plan_->profile(costs_);
  }
  for (size_t i = 0; i < plan_outputs_.size(); ++i) {
    const Value& value = plan_->output(i);
    plan_outputs_[i] = {value.type, value.shape, plan_->output_data(i), static_cast<size_t>(value.bytes())};
  }
  if (is_last()) return plan_outputs_;
  for (auto& [loop, feed] : loops_) loop->run(gather(feed, inputs), run);
  const Views rest_inputs = gather(rest_feed_, inputs);
  return rest_->stage_for(rest_inputs, coded_outputs_)->run(rest_inputs, run);
}

void Stage::report(uint64_t profile, Report& report) const {
  const Graph& graph = plan_->placed().graph;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    report.nodes.push_back({.name = node.name,
                            .op = node.shown_op(),
                            .placement = plan_->placed().placements[i],
                            .work = plan_->work_of(i),
                            .is_conversion = node.is_conversion,
                            .is_fixed_point = graph.output(node).holds_codes(),
                            .macs = plan_->placed().count_macs(i),
                            .bytes = bytes_touched(graph, node),
                            .cost = profile != 0 && profile == profile_ ? costs_[i] : Cost(),
                            .output = graph.output(node).name,
                            .output_bits = static_cast<int>(8 * size_of(graph.output(node).type))});
    for (const ValueId id : data_inputs(node)) {
      if (id != kNoValue && !graph.values[id].constant)
        report.nodes.back().inputs.push_back(graph.values[id].name);
    }
  }
  report.memory_bytes += plan_->memory_bytes();
  for (const auto& [loop, feed] : loops_) loop->body().report(profile, report);
  if (!is_last()) rest_->report(profile, report);
}

}  // namespace staffa
