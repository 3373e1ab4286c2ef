#include "passes/split_step.h"

#include <algorithm>
#include <utility>

#include "base/strided.h"
#include "ops/attention.h"
#include "ops/emitter.h"
#include "ops/fused_attention.h"
#include "ops/group_attention.h"
#include "passes/match_attention.h"
#include "passes/passes.h"

namespace staffa {
namespace {

Emitter appending_to(Graph& graph, const Node& origin) {
  return {graph, origin, [&graph](Node node) { return graph.nodes.emplace_back(std::move(node)).outputs; }};
}

class StepSplitter {
 public:
  StepSplitter(const Graph& graph, const LengthTrials& trials)
      : source_(graph), trials_(trials), uses_(graph) {
    main_.values = prelude_.values = graph.values;
    main_.states = graph.states;
    length_ = main_.add_value({.name = "the caches' length", .type = Type::kInt32});
  }

  SplitStep run(const std::vector<InputCondition>& conditions) && {
    for (const Node& node : source_.nodes) {
      if (trials_.is_early(node.outputs[0]) && !is_known(node, prelude_)) prelude_.nodes.push_back(node);
    }
    for (const Node& node : source_.nodes) with_context([&] { return describe(node); }, [&] { add(node); });
    finish_main();
    for (const InputCondition& condition : conditions) {
      if (!trials_.is_early(condition.holds)) fail(Status::kUnsupported, condition.complaint);
      prelude_.outputs.push_back({.value = condition.holds});
      step_.complaints.push_back(condition.complaint);
    }
    finish_prelude();
    return std::move(step_);
  }

 private:
  // Whether the node's outputs are sizes or constants. The constants then stand in `graph`.
  bool is_known(const Node& node, Graph& graph) const {
    const auto is_plain = [&](ValueId id) {
      return trials_.is_size(id) || (trials_.is_fixed(id) && !is_float(source_.values[id].type));
    };
    if (!std::ranges::all_of(node.outputs, is_plain)) return false;
    for (const ValueId id : node.outputs) {
      if (trials_.is_size(id)) continue;
      graph.values[id].constant = trials_.constant(id);
      graph.values[id].shape = trials_.shape(id);
    }
    return true;
  }

  void add(const Node& node) {
    if (is_known(node, main_) || trials_.belongs_to_prelude(node.outputs[0])) return;
    if (const std::optional<AttentionMatch> match = match_attention(source_, uses_, trials_, node))
      return fuse(*match);
    main_.nodes.push_back(node);
  }

  int64_t capacity_of(ValueId state) const {
    const auto place = std::ranges::find(source_.inputs, state, &Port::value) - source_.inputs.begin();
    return source_.states[place - source_.caller_inputs().size()].capacity;
  }

  bool can_be_fixed_point(const AttentionMatch& match, int64_t keys) const {
    const Values coded = {match.queries, match.keys.state, match.values.state, match.last->outputs[0]};
    return keys <= FixedAttention::kMostKeys && match.keys.depth <= FixedAttention::kDeepest &&
           std::ranges::all_of(coded, [&](ValueId id) {
             return source_.values[id].encoding && source_.values[id].encoding->suits_activations();
           });
  }

  // What the node reads in place of the keys or the values.
  ValueId rows_of(Emitter& e, const AttendedState& own, bool is_fixed_point) {
    const int64_t width = own.heads * own.depth;
    if (own.fresh == kNoValue) return e.reshape(own.state, {own.heads, -1, own.depth});
    if (!is_fixed_point) main_.values[own.state].encoding.reset();
    const Shape& past = trials_.shape(own.state);
    const AxisSplit split = AxisSplit::around(past, own.axis);
    // An Attention node also takes them with their heads joined, which is a cache's own order.
    const bool is_joined = trials_.shape(own.fresh).size() != past.size();
    const Shape outer = {is_joined ? past[0] : split.outer, trials_.rows(), -1};
    const ValueId rows =
        e.reshape(e.transpose(e.reshape(own.fresh, outer), {1, 0, 2}), {trials_.rows(), width});
    return e.encode(rows, e.value(own.state).encoding);
  }

  void fuse(const AttentionMatch& match) {
    const bool has_caches = match.keys.fresh != kNoValue;
    const Shape& given = trials_.shape(match.queries);
    FusedAttentionParameters parameters{static_cast<float>(match.scale), match.scores};
    if (has_caches) parameters.scores.back() = capacity_of(match.keys.state);
    if (has_caches && capacity_of(match.values.state) != parameters.scores.back())
      fail(Status::kUnsupported, "its two caches differ in capacity");
    if (match.is_causal) parameters.causal_queries = match.scores[2];
    const bool is_fixed_point = can_be_fixed_point(match, parameters.scores.back());

    Emitter e = appending_to(main_, *match.last);
    ValueId queries = match.queries;
    if (match.joined_heads > 0)
      queries = e.transpose(e.reshape(queries, {given[0], given[1], match.joined_heads, -1}), {0, 2, 1, 3});
    Values inputs = {e.reshape(queries, {match.keys.heads, -1, match.keys.depth}),
                     rows_of(e, match.keys, is_fixed_point), rows_of(e, match.values, is_fixed_point),
                     bias_for(e, match, parameters, is_fixed_point)};
    if (has_caches) inputs.insert(inputs.end(), {match.keys.state, match.values.state, length_});
    ValueId result = e.emit(Op::kFusedAttention, std::move(inputs), parameters);
    if (is_fixed_point) e.like_output(result);
    if (match.joined_heads > 0)
      result = e.transpose(e.reshape(result, {given[0], match.joined_heads, given[1], -1}), {0, 2, 1, 3});
    e.reshape(result, trials_.shape(match.last->outputs[0]));
    main_.nodes.back().outputs = {match.last->outputs[0]};
    if (has_caches) attended_.insert({match.keys.state, match.values.state});
  }

  // The layers of a model mostly share one.
  ValueId bias_for(Emitter& e, const AttentionMatch& match, const FusedAttentionParameters& parameters,
                   bool is_fixed_point) {
    if (match.masks.empty()) return no_attention_bias(e);
    const auto [entry, is_new] = biases_.try_emplace({match.masks, match.is_causal, is_fixed_point});
    if (!is_new) return entry->second;

    Emitter early = appending_to(prelude_, *match.last);
    Shape shape = {match.is_causal ? parameters.causal_queries : 1, 1};
    ValueId sum = kNoValue;
    for (const auto& [value, kind, factor] : match.masks) {
      const ValueId zero = early.number(0);
      const ValueId term = kind == ScoreMask::kAdded ? early.times(early.cast(value, Type::kFloat32), factor)
                           : kind == ScoreMask::kShows ? early.where(value, zero, early.number(factor))
                                                       : early.where(value, early.number(factor), zero);
      sum = early.plus(term, sum);
      shape = broadcast_shapes(shape, trials_.shape(value));
    }
    shape.back() = parameters.scores.back();
    ValueId keys = early.integer(match.scores.back());
    if (match.keys.fresh != kNoValue) {
      keys = prelude_.add_value({.type = Type::kInt64});
      add_source(keys, {SIZE_MAX, {}, {trials_.rows()}, {1}});
    }
    const AttentionBiasParameters settings{.causal_queries = parameters.causal_queries,
                                           .is_for_codes = is_fixed_point};
    prelude_.outputs.push_back({.value = early.emit(Op::kAttentionBias, {sum, keys}, settings)});
    step_.feeds.push_back({shape, true});
    entry->second = main_.add_value({.name = "attention mask"});
    if (is_fixed_point) main_.values[entry->second].encoding = FixedAttention::bias_encoding();
    fed_.push_back({.value = entry->second});
    return entry->second;
  }

  void add_source(ValueId id, SplitStep::Source source) {
    prelude_.inputs.push_back({.value = id});
    step_.sources.push_back(std::move(source));
  }

  // Keeps the nodes that the outputs need, and makes inputs of what those read from the prelude.
  void finish_main() {
    const size_t callers = source_.caller_outputs().size();
    for (size_t i = 0; i < source_.outputs.size(); ++i) {
      if (i < callers || source_.outputs[i].state_part) main_.outputs.push_back(source_.outputs[i]);
    }
    std::set<ValueId> needed;
    const auto need = [&](ValueId id, const Node* reader) {
      if (id == kNoValue || !needed.insert(id).second || id >= std::ssize(source_.values)) return;
      if (trials_.grows(id) && !(reader != nullptr && reader->op == Op::kFusedAttention)) refuse(reader, id);
      if (!trials_.belongs_to_prelude(id)) return;
      prelude_.outputs.push_back({.value = id});
      step_.feeds.push_back({trials_.shape(id), false});
      fed_.push_back({.value = id});
    };
    for (const Port& port : main_.outputs) need(port.value, nullptr);
    for (auto node = main_.nodes.rbegin(); node != main_.nodes.rend(); ++node) {
      if (std::ranges::none_of(node->outputs, [&](ValueId id) { return needed.contains(id); })) continue;
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        const ValueId id = node->inputs[i];
        const bool is_own = id != kNoValue && id < std::ssize(source_.values);
        if (is_own && node->op != Op::kFusedAttention &&
            (trials_.grows(id) || (operator_of(*node).is_size_input(i) && trials_.belongs_to_prelude(id))))
          refuse(&*node, id);
        need(id, &*node);
      }
    }
    const std::span<const Port> states = std::span(source_.inputs).last(source_.states.size());
    for (size_t i = 0; i < states.size(); ++i) {
      if (source_.states[i].kind != StateKind::kGrowing ||
          (attended_.contains(states[i].value) && needed.contains(states[i].value)))
        continue;
      fail(Status::kUnsupported, "no output needs an attention over cache ", quote(states[i].name),
           ", so nothing would extend it");
    }
    main_.inputs.assign(source_.caller_inputs().begin(), source_.caller_inputs().end());
    main_.inputs.push_back({.value = length_});
    main_.inputs.insert(main_.inputs.end(), fed_.begin(), fed_.end());
    main_.inputs.insert(main_.inputs.end(), states.begin(), states.end());
    main_.states.clear();
    prune(main_);
  }

  [[noreturn]] void refuse(const Node* reader, ValueId id) const {
    fail(Status::kUnsupported, reader != nullptr ? describe(*reader) : "a state's output", " reads ",
         quote(source_.values[id].name),
         ", which changes its size with them, and is no part of an attention that Staffa can fuse");
  }

  void finish_prelude() {
    for (Value& value : prelude_.values) {
      if (!value.constant) value.encoding.reset();
    }
    for (ValueId id = 0; id < std::ssize(source_.values); ++id) {
      const std::optional<Tensor>& sizes = trials_.constant(id);
      if (!trials_.is_size(id) || !sizes) continue;
      SplitStep::Source source{SIZE_MAX, sizes->shape(), sizes->converted<int64_t>(),
                               trials_.size_slopes(id)};
      for (size_t i = 0; i < source.slopes.size(); ++i)
        source.at_zero[i] -= source.slopes[i] * LengthTrials::kLengths[0];
      add_source(id, std::move(source));
    }
    for (size_t i = 0; i < source_.caller_inputs().size(); ++i) add_source(source_.inputs[i].value, {i});
    prune(prelude_);
    const Uses uses(prelude_);
    for (size_t i = prelude_.inputs.size(); i-- > 0;) {
      if (uses.count(prelude_.inputs[i].value) > 0) continue;
      prelude_.inputs.erase(prelude_.inputs.begin() + static_cast<int64_t>(i));
      step_.sources.erase(step_.sources.begin() + static_cast<int64_t>(i));
    }
    prune(prelude_);
    for (Value& value : prelude_.values) {
      if (!value.constant || !value.encoding) continue;
      value = {value.name, Type::kFloat32, value.shape, std::nullopt,
               dequantize(*value.constant, *value.encoding)};
    }
  }

  const Graph& source_;
  const LengthTrials& trials_;
  Uses uses_;
  SplitStep step_;
  Graph& main_ = step_.main;
  Graph& prelude_ = step_.prelude;
  ValueId length_;
  std::vector<Port> fed_;
  std::set<ValueId> attended_;
  std::map<std::tuple<std::vector<ScoreMask>, bool, bool>, ValueId> biases_;
};

}  // namespace

std::vector<InputCondition> unpack_group_attention(Graph& graph) {
  std::vector<InputCondition> conditions;
  for (const Node& node : std::exchange(graph.nodes, {})) {
    const auto past = std::ranges::find(
        graph.inputs, node.has_input(GroupInputs::kPastKeys) ? node.inputs[GroupInputs::kPastKeys] : kNoValue,
        &Port::value);
    if (node.op != Op::kGroupAttention || past == graph.inputs.end() ||
        past->state_part != StatePart::kKept || past->sizes().size() != 4) {
      graph.nodes.push_back(node);
      continue;
    }
    Emitter e = appending_to(graph, node);
    const Values results = attend_in_groups(e, node.inputs, past->sizes()[3]);
    const ValueId last = e.sub(e.gather(e.shape_of(results[1]), e.integer(2)), e.integer(1));
    conditions.push_back({e.equal(e.cast(e.input(GroupInputs::kLastPlaces), Type::kInt64), last),
                          describe(node) +
                              ": its seqlens_k must be one less than the caches' length after this "
                              "run. A stream cannot have padding"});
    for (Node& written : graph.nodes) {
      for (Values* ids : {&written.inputs, &written.outputs}) {
        for (size_t i = 0; i < results.size(); ++i) std::ranges::replace(*ids, results[i], node.outputs[i]);
      }
    }
  }
  // Values that nothing writes are left over, so the conditions' own must be found again after pruning.
  for (const InputCondition& condition : conditions) graph.outputs.push_back({.value = condition.holds});
  prune(graph);
  for (auto condition = conditions.rbegin(); condition != conditions.rend();
       ++condition, graph.outputs.pop_back())
    condition->holds = graph.outputs.back().value;
  return conditions;
}

SplitStep split_step(const Graph& graph, const LengthTrials& trials,
                     const std::vector<InputCondition>& conditions) {
  return StepSplitter(graph, trials).run(conditions);
}

}  // namespace staffa
