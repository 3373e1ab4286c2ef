#include "backends/opencl/builder.h"

#include <algorithm>

#include "backends/opencl/rules.h"
#include "backends/opencl/storage.h"
#include "base/strided.h"
#include "ops/conv.h"
#include "passes/matcher.h"

namespace staffa::opencl {
namespace {

// With these two, a kernel's parameters stay within the 1,024 bytes that a device must allow.
constexpr size_t kLongestChain = 6;
constexpr size_t kLargestFusedRank = 5;

bool can_follow(const Graph& graph, const Node& before, const Node& node) {
  const Shape& shape = graph.output(node).shape;
  return operator_of(node).is_alias || (is_elementwise(node) && shape.size() <= kLargestFusedRank &&
                                        element_count(shape) == element_count(graph.output(before).shape));
}

void append_limits(Finish& finish, const Node& node) {
  if (!operator_of(node).takes_clamp || (is_elementwise(node) && !node.limits)) return;
  finish.append({"Clip", {Own(), node.clamp().low, node.clamp().high}});
}

}  // namespace

Builder::Builder(const Subgraph& subgraph, const Target& target, const WeightStore& store)
    : subgraph_(subgraph),
      target_(target),
      store_(store),
      storage_(choose_storage(subgraph, target)),
      states_(subgraph.states) {
  schedule_.spare = Schedule::kWidestTile;
  schedule_.image_texels = target.image_texels;
  schedule_.node_work.resize(subgraph.nodes.size());
  for (const Node& node : subgraph.nodes) {
    if (!is_one_of(node.op, Op::kConv, Op::kBlockMatMul)) continue;
    const int64_t depth = ConvShape::of(graph(), node).group_inputs();
    schedule_.spare = std::max(schedule_.spare, round_up(depth, Schedule::kWidestTile));
  }
}

// A chain is listed at its last node, since only then are all its operands there.
std::vector<std::vector<const Node*>> Builder::find_chains() const {
  Matcher matcher(graph(), subgraph_.nodes);
  std::vector<std::vector<const Node*>> chains(subgraph_.nodes.size());
  for (const Node& head : subgraph_.nodes) {
    if (matcher.is_taken(head)) continue;
    Chain chain(matcher, head);
    const auto fits = [&](const Node& next) { return can_follow(graph(), chain.last(), next); };
    bool is_open = !is_one_of(head.op, Op::kConcat, Op::kRecurrent, Op::kTopIndices, Op::kUdoCall) &&
                   !operator_of(head).is_alias && !writes_nothing(graph(), head);
    while (is_open && chain.nodes().size() < kLongestChain) is_open = chain.extend_if(fits);
    matcher.take(chain.nodes());
    chains[matcher.index_of(chain.last())] = chain.nodes();
  }
  return chains;
}

void Builder::add_chain(const std::vector<const Node*>& chain) {
  const Node& head = *chain.front();
  for (const Node* node : chain) schedule_.node_work[node - subgraph_.nodes.data()].method = "fused";
  chain_ = chain;
  node_ = &head - subgraph_.nodes.data();
  schedule_.node_work[node_].method = "";
  if (writes_nothing(graph(), head)) return;
  if (operator_of(head).is_alias) {
    // Another shape of a state is still that state, unless it is to become the next.
    const std::optional<StatePlace> place = state_place(head.inputs[0]);
    if (!place || !states_.emplace(head.outputs[0], *place).second)
      tensors_[head.outputs[0]] = input(head, 0);
  } else if (head.op == Op::kUdoCall) {
    add_user_call(head);
  } else {
    find_rule(head)(*this, head);
  }
}

// The interface has only halves, whatever the runtime stores.
void Builder::add_user_call(const Node& node) {
  schedule_.node_work[node_].method = "udo";
  Launch launch{.node = node_, .call = udo::call_of(node)};
  for (size_t i = 0; i < node.inputs.size(); ++i)
    launch.arguments.emplace_back(TensorArgument{converted(input(node, i), Type::kFloat16)});
  for (const ValueId id : node.outputs) {
    tensors_[id] = add_tensor({Type::kFloat16, element_count(graph().values[id].shape)});
    launch.arguments.emplace_back(TensorArgument{tensors_[id]});
  }
  schedule_.launches.push_back(std::move(launch));
  for (const ValueId id : node.outputs) give(id, tensors_[id]);
}

Schedule Builder::build() && {
  for (const std::vector<const Node*>& chain : find_chains()) {
    if (!chain.empty()) with_context([&] { return describe(*chain[0]); }, [&] { add_chain(chain); });
  }
  for (const ValueId id : subgraph_.outputs) {
    const Value& value = graph().values[id];
    if (value.bytes() == 0) continue;
    const bool is_state = subgraph_.states.contains(id);
    schedule_.downloads.push_back(
        {id, converted(tensor_of(id), value.type), nullptr, is_state ? state_place(id) : std::nullopt});
  }
  if (!schedule_.watched_nodes.empty())
    schedule_.tensors[schedule_.findings].count = std::ssize(schedule_.watched_nodes);
  for (Launch& launch : schedule_.launches) {
    schedule_.node_work[launch.node].gpu += launch.work;
    if (!target_.is_tuned) launch.macs = 0;
  }
  return std::move(schedule_);
}

TensorId Builder::add_tensor(DeviceTensor tensor) {
  schedule_.tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(schedule_.tensors.size() - 1);
}

TensorId Builder::add_constant(const Tensor& contents) {
  return add_tensor(
      {contents.type(), contents.count(), [contents] { return contents; }, store_.key_of(contents)});
}

TensorId Builder::constant_as(ValueId id, Type type) {
  const Tensor& contents = *graph().values[id].constant;
  const auto [entry, is_new] = constants_.try_emplace({id, type});
  if (is_new) {
    require_in_range(graph().values[id], type);
    entry->second = add_constant(contents);
    if (is_float(contents.type())) schedule_.tensors.back().type = type;
  }
  return entry->second;
}

TensorId Builder::tensor_for(ValueId id) {
  const Value& value = graph().values[id];
  Type type = value.type == Type::kBool ? Type::kBool : storage(id);
  if (value.type == Type::kInt64) type = Type::kInt32;
  return tensors_[id] = add_tensor({type, element_count(value.shape)});
}

std::optional<StatePlace> Builder::state_place(ValueId id) const {
  const auto found = states_.find(id);
  return found != states_.end() ? std::optional(found->second) : std::nullopt;
}

TensorId Builder::uploaded(ValueId id) {
  const Value& value = graph().values[id];
  const TensorId given = add_tensor({value.type, element_count(value.shape)});
  schedule_.uploads.push_back({id, given, nullptr, state_place(id)});
  return given;
}

// An input is copied only once a kernel needs a tensor of it.
TensorId Builder::tensor_of(ValueId id) {
  if (const auto found = tensors_.find(id); found != tensors_.end()) return found->second;
  const TensorId given = uploaded(id);
  return tensors_[id] = is_float(tensor(given).type) ? converted(given, storage(id)) : given;
}

TensorId Builder::edited_input(ValueId id) {
  if (!tensors_.contains(id)) schedule_.downloads.push_back({id, tensors_[id] = uploaded(id)});
  return tensors_.at(id);
}

TensorId Builder::converted(TensorId from, Type type) {
  const int64_t count = tensor(from).count;
  if (tensor(from).type == type) return from;
  if (is_integer(type)) return convert_places(*this, from, type);
  const TensorId to = add_tensor({type, count});
  Finish copy(Places::dense(to, count));
  copy.append({"Identity", {Places::dense(from, count)}});
  launch_elementwise(copy, count);
  return to;
}

TensorId Builder::input(const Node& node, size_t index) {
  const ValueId id = node.inputs[index];
  return graph().values[id].constant ? constant_as(id, storage(id)) : tensor_of(id);
}

TensorId Builder::indices(const Node& node) {
  const ValueId source = node.inputs[index_input(node).value_or(0)];
  const Value& given = graph().values[source];
  const int64_t count = count_places(graph(), node);
  if (tensors_.contains(source)) return convert_places(*this, tensors_.at(source), Type::kInt32, &node);
  if (given.constant) {
    std::vector<int32_t> places(count);
    narrow_indices(graph(), node, given.constant->elements<int64_t>().data(), places);
    return add_constant(Tensor::from(Type::kInt32, {count}, std::move(places)));
  }
  const TensorId id = add_tensor({Type::kInt32, count});
  schedule_.uploads.push_back({source, id, &node, state_place(source)});
  return id;
}

Operand Builder::operand(ValueId id, const Shape& shape) {
  const Value& value = graph().values[id];
  if (value.constant && value.type == Type::kFloat32 && value.constant->count() == 1) {
    return value.constant->elements<float>()[0];
  }
  return Places(value.constant ? constant_as(id, Type::kFloat32) : tensor_of(id), shape,
                broadcast_strides(value.shape, shape));
}

Finish Builder::finish(const Node& node) {
  Finish finish(Places::dense(output(*chain_.back()), element_count(graph().output(node).shape)));
  ValueId own = kNoValue;
  for (const Node* link : chain_) {
    if (is_elementwise(*link)) append_formula(*this, finish, *link, own);
    append_limits(finish, *link);
    own = link->outputs[0];
  }
  return finish;
}

bool Builder::is_input(TensorId id) const {
  return std::ranges::count(schedule_.uploads, id, &Transfer::tensor) > 0;
}

KernelCall Builder::call(std::vector<std::string_view> files, int lanes, bool in_floats) const {
  KernelCall call(schedule_, std::move(files), lanes);
  call.define("HALF_ARITHMETIC", target_.precision == Precision::kHalf && !in_floats);
  return call;
}

Launch& Builder::launch(KernelCall call, int64_t across, int64_t down) {
  // A conversion at the border does not name its neighbour's method.
  if (schedule_.node_work[node_].method.empty() ||
      (call.method() != "elementwise" && call.method() != "places"))
    schedule_.node_work[node_].method = call.method();
  const bool sums_halves = target_.precision == Precision::kHalf && call.is_product();
  const bool is_relaxed = target_.precision == Precision::kHalf && call.stores_halves();
  // No kernel reads it, but it keeps the two kinds of program apart in the caches.
  call.define("RELAXED", is_relaxed);
  call.define("WATCHES_SUMS", sums_halves);
  call.define("WATCHES_STORES", call.stores_halves());
  if (sums_halves || call.stores_halves()) {
    if (schedule_.watched_nodes.empty()) schedule_.findings = add_tensor({Type::kInt32});
    call.report_to(schedule_.watched_nodes.size(), across * down);
    schedule_.watched_nodes.push_back(node_);
  }
  Launch& added = schedule_.launches.emplace_back(std::move(call).finish(across, down));
  added.node = node_;
  added.is_relaxed = is_relaxed;
  return added;
}

void Builder::launch_elementwise(const Finish& finish, int64_t count) {
  const int width = finish.width(count, target_.lanes);
  KernelCall kernel = call({"elementwise"}, width);
  finish.write(kernel, width);
  launch(std::move(kernel), count / width, 1);
}

}  // namespace staffa::opencl
