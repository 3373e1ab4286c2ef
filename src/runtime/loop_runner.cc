#include "runtime/loop_runner.h"

#include <algorithm>

#include "ops/control_flow.h"

namespace staffa {
namespace {

template <typename T>
T only_element(const TensorView& view, std::string_view role) {
  if (element_count(view.shape) != 1) {
    fail(Status::kInvalidModel, "its ", role, " has shape ", Shape(view.shape.begin(), view.shape.end()));
  }
  return *reinterpret_cast<const T*>(view.data);
}

}  // namespace

LoopRunner::LoopRunner(const Node& node, std::span<const Runtime> runtimes)
    : description_(describe(node)),
      body_(*node.subgraphs[0], std::vector<bool>(node.inputs.size()), runtimes),
      carried_(first_capture(node) - 2),
      no_codes_(node.outputs.size() + 1),
      results_(node.outputs.size()) {}

void LoopRunner::run(Views inputs, Run& run) {
  with_context([&] { return description_; }, [&] { iterate(inputs, run); });
}

void LoopRunner::iterate(Views inputs, Run& run) {
  const Graph& body = body_.graph();
  for (size_t i = 0; i < carried_; ++i) results_[i].assign(inputs[i + 2]);
  // With no turn at all, only the body's declaration tells a stack's shape.
  for (size_t i = carried_; i < results_.size(); ++i) {
    const Port& port = body.outputs[i + 1];
    results_[i].type = body.values[port.value].real_type();
    results_[i].bytes.clear();
    results_[i].shape.assign(1, 0);
    if (!port.dimensions) continue;
    for (const Dimension& dimension : *port.dimensions) {
      results_[i].shape.push_back(std::max<int64_t>(dimension.size, 0));
    }
  }

  const auto trips = only_element<int64_t>(inputs[0], "trip count");
  auto goes_on = only_element<uint8_t>(inputs[1], "condition");
  int64_t turn = 0;
  // A body may declare these two as lists of one.
  const auto counter = [&](size_t index, Type type, void* data) {
    static constexpr std::array<int64_t, 1> kList = {1};
    const bool is_list = body.inputs[index].dimensions && body.inputs[index].dimensions->size() == 1;
    return TensorView{type, std::span(kList).first(is_list ? 1 : 0), static_cast<std::byte*>(data),
                      static_cast<size_t>(size_of(type))};
  };
  body_inputs_.assign(inputs.begin(), inputs.end());
  body_inputs_[0] = counter(0, Type::kInt64, &turn);
  body_inputs_[1] = counter(1, Type::kBool, &goes_on);
  for (; turn < trips && goes_on != 0; ++turn) {
    if (++run.loop_turns > kMaxLoopTurns)
      fail(Status::kUnsupported, "the run's loops have passed the limit of ", kMaxLoopTurns, " turns");
    for (size_t i = 0; i < carried_; ++i) body_inputs_[i + 2] = results_[i].view();
    const Views outputs = body_.stage_for(body_inputs_, no_codes_)->run(body_inputs_, run);
    goes_on = only_element<uint8_t>(outputs[0], "condition");
    for (size_t i = 0; i < carried_; ++i) results_[i].assign(outputs[i + 1]);
    for (size_t i = carried_; i < results_.size(); ++i) stack(i, outputs[i + 1], turn);
  }
}

void LoopRunner::stack(size_t index, const TensorView& slice, int64_t turn) {
  OwnedTensor& result = results_[index];
  if (turn == 0) {
    result.shape.resize(1);
    result.shape.insert(result.shape.end(), slice.shape.begin(), slice.shape.end());
  }
  if (!std::ranges::equal(std::span(result.shape).subspan(1), slice.shape)) {
    fail(Status::kInvalidModel, "output ", index, " changes its shape to ",
         Shape(slice.shape.begin(), slice.shape.end()), " in turn ", turn, ", so it cannot be stacked");
  }
  ++result.shape[0];
  byte_count(result.type, result.shape);
  result.bytes.insert(result.bytes.end(), slice.bytes().begin(), slice.bytes().end());
}

}  // namespace staffa
