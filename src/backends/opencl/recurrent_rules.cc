// RNN, GRU and LSTM: one launch takes all the steps.
#include <cmath>

#include "backends/opencl/rules.h"
#include "base/strided.h"
#include "ops/recurrent.h"

namespace staffa::opencl {
namespace {

// On a GPU, neighbouring work-items should read neighbouring weights.
void add_recurrent_weights(Builder& builder, const Node& node, const Recurrence& shape, KernelCall& call) {
  const Tensor* stored = builder.graph().constant_input(node, Recurrence::kWeights);
  const bool transposes = stored != nullptr && !builder.target().is_serial;
  const auto transposed = [&] {
    const auto contents = [rows = *stored, width = shape.width(), size = shape.size] {
      constexpr int64_t kBytes = sizeof(float);
      return Tensor::filled(Type::kFloat32, {size, width}, [&](std::byte* data) {
        StridedCopy(Shape{size, width}, Shape{kBytes, size * kBytes}, Shape{width * kBytes, kBytes}, kBytes)(
            rows.bytes().data(), data);
      });
    };
    return builder.add_tensor({Type::kFloat32, stored->count(), contents,
                               builder.store().key_of(*stored, {static_cast<int64_t>(node.op)})});
  };
  call.input("weights", transposes ? transposed() : builder.input(node, Recurrence::kWeights),
             {shape.steps * shape.batch * shape.width() * shape.size});
  call.number("row_stride", transposes ? 1 : shape.size);
  call.number("column_stride", transposes ? shape.width() : 1);
}

void add_recurrent_settings(const Node& node, const Recurrence& shape, KernelCall& call) {
  const auto& p = node.parameters.as<RecurrentParameters>();
  call.define("WIDTH", 1);
  call.define("GATES", shape.gates());
  for (size_t i = 0; i < p.activations.size(); ++i) {
    call.define(concat("FUNCTION", i), name_of(p.activations[i]));
    call.real(concat("alpha", i), p.alphas[i]);
    call.real(concat("beta", i), p.betas[i]);
  }
  call.real("limit", p.clip.value_or(INFINITY));
  call.real("cell_limit", p.cell_clip.value_or(INFINITY));
  call.number("steps", shape.steps);
  call.number("size", shape.size);
  call.number("reverse", shape.reverse ? 1 : 0);
  call.number("couples_gates", shape.couples_gates ? 1 : 0);
}

void add_recurrent(Builder& builder, const Node& node) {
  using enum Recurrence::Input;
  const Recurrence shape = Recurrence::of(builder.graph(), node);
  const bool resets_first = shape.plain_gates() < shape.gates();
  // Where no unit needs another's result, each gets a work-item of its own.
  const bool waits = shape.steps > 1 || resets_first;
  const int team = waits ? builder.target().wave : 1;
  KernelCall call = builder.call({"recurrent"}, 1);
  call.define("TEAM", team);
  call.define("RESETS_FIRST", resets_first);
  add_recurrent_settings(node, shape, call);
  const int64_t units = shape.batch * shape.size;
  const int64_t turns = shape.steps * units;
  call.input("x", builder.input(node, kGates), {turns * shape.gates()});
  // At each step, a unit reads the whole of the state before.
  call.count_floats(turns * shape.size * (resets_first ? 3 : 1), 0);
  add_recurrent_weights(builder, node, shape, call);
  const auto add_optional = [&](Recurrence::Input input, const std::string& name, std::string_view flag,
                                int64_t loads) {
    call.define(flag, node.has_input(input));
    if (node.has_input(input))
      call.input(name, input == kLengths ? builder.indices(node) : builder.input(node, input), {loads});
  };
  add_optional(kBias, "bias", "HAS_BIAS", turns * shape.gates());
  add_optional(kLengths, "lengths", "HAS_LENGTHS", (waits ? team : shape.size) * shape.batch);
  add_optional(kHidden, "hidden", "HAS_HIDDEN", 0);
  add_optional(kCell, "cell", "HAS_CELL", units);
  add_optional(kPeepholes, "peepholes", "HAS_PEEPHOLES", 3 * turns);
  const auto add_floats = [&](const std::string& name, int64_t rows) {
    const TensorId tensor = builder.add_tensor({Type::kFloat32, rows * units});
    call.output(name, tensor, turns);
    return tensor;
  };
  if (resets_first) add_floats("reset_states", 1);
  const std::array results = {add_floats("y", shape.steps), add_floats("last_hidden", 1),
                              add_floats("last_cell", 1)};
  builder.launch(std::move(call), waits ? team : shape.size, shape.batch).team = team > 1 ? team : 0;
  for (size_t i = 0; i < results.size(); ++i) builder.give(node.outputs[i], results[i]);
}

}  // namespace

Rules recurrent_rules() { return {{Op::kRecurrent, add_recurrent}}; }

}  // namespace staffa::opencl
