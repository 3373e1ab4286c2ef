// RNN, GRU and LSTM. Each step multiplies the states by packed weights, and then works out the gates.
#include "ops/fixed_recurrent.h"

#include "backends/cpu/kernels.h"
#include "backends/cpu/matrices.h"
#include "backends/cpu/packed_weights.h"
#include "ops/unary.h"

namespace staffa::cpu {
namespace {

// The rows of a layer's weights in two matrices: those of its plain gates, and the rest.
class GateMatrices {
 public:
  GateMatrices(const Microkernels& kernels, const Multiplier& multiplier, const Recurrence& shape)
      : plain_rows_(shape.plain_gates() * shape.size) {
    panels_.emplace_back(kernels, multiplier, 1, shape.size, plain_rows_);
    if (plain_rows_ < shape.width()) panels_.emplace_back(kernels, multiplier, 1, shape.size, shape.size);
  }

  int64_t bytes() const { return panels_[0].bytes() + (panels_.size() > 1 ? panels_[1].bytes() : 0); }

  template <typename T>
  void pack(std::byte* packed, const auto& weight_at) const {
    for (size_t part = 0; part < panels_.size(); packed += panels_[part++].bytes()) {
      for (int64_t panel = 0; panel < panels_[part].count(); ++panel) {
        panels_[part].pack<T>(panel, packed + panels_[part].offset(panel), [&](int64_t, int64_t column) {
          return [&, row = column + (part > 0 ? plain_rows_ : 0)](int64_t k) { return weight_at(row, k); };
        });
      }
    }
  }

  int64_t panel_count(bool is_last) const { return panels_[is_last ? 1 : 0].count(); }

  // `product` has its rows, and its start and sums as for the layer's first row.
  void multiply(bool is_last, int64_t panel, const std::byte* packed, Product product) const {
    const Panels& panels = panels_[is_last ? 1 : 0];
    const int64_t skipped =
        ((is_last ? plain_rows_ : 0) + panels.first_column(panel)) * int64_t{sizeof(float)};
    if (product.start.data != nullptr) product.start = product.start + skipped;
    product.sums = product.sums + skipped;
    product.columns = panels.columns(panel);
    product.next = packed += (is_last ? panels_[0].bytes() : 0) + panels.offset(panel);
    panels.multiply(product, panel, packed);
  }

 private:
  int64_t plain_rows_;
  std::vector<Panels> panels_;
};

class FloatRecurrent : Recurrence {
 public:
  FloatRecurrent(const Graph& graph, const Node& node, Workers& workers)
      : Recurrence(Recurrence::of(graph, node)),
        workers_(workers),
        matrices_(workers.kernels(), workers.kernels().floats, *this),
        clip_(node.parameters.as<RecurrentParameters>().clip),
        cell_clip_(node.parameters.as<RecurrentParameters>().cell_clip),
        bias_(width() + kMostLanes),
        sums_(batch * width()),
        reset_states_(batch * size),
        lengths_(batch) {
    const auto& p = node.parameters.as<RecurrentParameters>();
    for (size_t i = 0; i < p.activations.size(); ++i) {
      activations_.push_back({workers.kernels().find_float_kernel(p.activations[i]),
                              find_unary(p.activations[i]),
                              {p.alphas[i], p.betas[i]}});
    }
    const float* weights = graph.constant_input(node, kWeights)->elements<float>().data();
    packed_ = packed_weights(graph, node, workers, {static_cast<int64_t>(node.op), plain_gates()},
                             matrices_.bytes(), [&](std::byte* packed) {
                               matrices_.pack<float>(
                                   packed, [&](int64_t row, int64_t k) { return weights[row * size + k]; });
                             });
  }

  int64_t memory_bytes() const { return matrices_.bytes(); }

  void run(const Operands& operands) {
    if (const auto* bias = operands.in<float>(kBias)) std::copy_n(bias, width(), bias_.begin());
    for (int64_t item = 0; item < batch; ++item)
      lengths_[item] = length(operands.in<int64_t>(kLengths), item);
    // Threads take whole items where each gets a tile of them, and otherwise share every large product.
    const int64_t tasks = std::clamp<int64_t>(batch / kTileRows, 1, workers_.count());
    if (tasks == 1) return run_items(operands, 0, batch, true);
    workers_.run(tasks, [&](int64_t task, std::byte*) {
      run_items(operands, batch * task / tasks, batch * (task + 1) / tasks, false);
    });
  }

 private:
  struct Activation {
    void operator()(const float* input, float* output, int64_t count) const {
      kernel != nullptr ? run_on_floats(kernel, input, nullptr, output, count, settings)
                        : plain->on_floats(input, output, count, settings.alpha, settings.beta);
    }

    BlockKernel kernel;
    const UnaryFunction* plain;
    FloatSettings settings;
  };

  void run_items(const Operands& operands, int64_t first, int64_t end, bool may_share) {
    float* const hidden = operands.out<float>(1);
    for (int64_t item = first; item < end; ++item) start(operands, item);
    const int64_t turns = *std::max_element(&lengths_[first], &lengths_[first] + (end - first));
    for (int64_t turn = 0; turn < turns; ++turn) {
      const auto for_each_item = [&](const auto& work) {
        for (int64_t item = first; item < end; ++item) {
          if (turn < lengths_[item]) work(item, row(item, lengths_[item], turn));
        }
      };
      multiply(false, hidden, first, end, may_share);
      for_each_item([&](int64_t item, int64_t at) {
        open_gates(operands, item, operands.in<float>(kGates) + at * width());
      });
      if (plain_gates() < gates()) multiply(true, reset_states_.data(), first, end, may_share);
      for_each_item([&](int64_t item, int64_t at) {
        finish_step(operands, item, operands.in<float>(kGates) + at * width());
        std::copy_n(hidden + item * size, size, operands.out<float>() + at * size);
      });
      if (may_share) goes_backwards_ = !goes_backwards_;
    }
  }

  void start(const Operands& operands, int64_t item) const {
    for (const auto& [input, output] : {std::pair(kHidden, 1), {kCell, 2}}) {
      const float* given = operands.in<float>(input);
      float* state = operands.out<float>(output) + item * size;
      given != nullptr&& lengths_[item] > 0 ? std::copy_n(given + item * size, size, state)
                                            : std::fill_n(state, size, 0.0F);
    }
    for (int64_t step = lengths_[item]; step < steps; ++step)
      std::fill_n(operands.out<float>() + (step * batch + item) * size, size, 0.0F);
  }

  // Every other step goes through the panels backwards, and so starts with those that the caches still hold.
  void multiply(bool is_last, const float* states, int64_t first, int64_t end, bool may_share) {
    constexpr int64_t kLeastShare = 1 << 17;
    const Product product{.rows = rows_in(states + first * size, size),
                          .row_count = end - first,
                          .start = rows_in(bias_.data(), 0),
                          .sums = rows_out(&sums_[first * width()], width())};
    const int64_t count = matrices_.panel_count(is_last);
    const int64_t tasks =
        may_share ? std::clamp<int64_t>((end - first) * size * width() / kLeastShare, 1, workers_.count())
                  : 1;
    const auto do_share = [&](int64_t task, std::byte*) {
      const int64_t low = count * task / tasks;
      const int64_t high = count * (task + 1) / tasks;
      for (int64_t panel = low; panel < high; ++panel)
        matrices_.multiply(is_last, goes_backwards_ ? low + high - 1 - panel : panel, packed_.get(), product);
    };
    tasks > 1 ? workers_.run(tasks, do_share) : do_share(0, nullptr);
  }

  void combine(Op op, const float* a, const float* b, float* output, int64_t count) const {
    run_on_floats(workers_.kernels().find_float_kernel(op), a, b, output, count);
  }

  void activate(size_t function, float* values, int64_t count) const {
    if (clip_) std::transform(values, values + count, values, Clamp{-*clip_, *clip_});
    activations_[function](values, values, count);
  }

  // All that comes before a GRU's last gate.
  void open_gates(const Operands& operands, int64_t item, const float* inputs) {
    float* const sums = &sums_[item * width()];
    combine(Op::kAdd, sums, inputs, sums, cell == Cell::kGru ? 2 * size : width());
    if (cell != Cell::kGru) return;
    activate(0, sums, 2 * size);
    float* const reset = resets_last ? sums + 2 * size : &reset_states_[item * size];
    combine(Op::kMul, sums + size, resets_last ? reset : operands.out<float>(1) + item * size, reset, size);
  }

  void finish_step(const Operands& operands, int64_t item, const float* inputs) {
    float* const sums = &sums_[item * width()];
    float* const hidden = operands.out<float>(1) + item * size;
    if (cell == Cell::kLstm)
      return step_lstm(sums, hidden, operands.out<float>(2) + item * size, operands.in<float>(kPeepholes));
    if (cell == Cell::kRnn) {
      activate(0, sums, size);
      std::copy_n(sums, size, hidden);
      return;
    }
    float* const fresh = sums + 2 * size;
    combine(Op::kAdd, fresh, inputs + 2 * size, fresh, size);
    activate(1, fresh, size);
    for (int64_t i = 0, count = size; i < count; ++i)
      hidden[i] = (1 - sums[i]) * fresh[i] + sums[i] * hidden[i];
  }

  void step_lstm(float* sums, float* hidden, float* memory, const float* peepholes) const {
    const int64_t count = size;
    const auto [input, output, forget, fresh] =
        std::array{sums, sums + count, sums + 2 * count, sums + 3 * count};
    const auto peep_and_activate = [&](int64_t gate) {
      for (int64_t i = gate * count; i < (gate + 1) * count; ++i)
        sums[i] += peepholes[i] * memory[i - gate * count];
      activate(0, sums + gate * count, count);
    };
    if (peepholes == nullptr) activate(0, sums, 3 * count);
    for (int64_t gate = 0; peepholes != nullptr && gate <= 2; gate += 2) peep_and_activate(gate);
    activate(1, fresh, count);
    for (int64_t i = 0; couples_gates && i < count; ++i) forget[i] = 1 - input[i];
    for (int64_t i = 0; i < count; ++i) memory[i] = forget[i] * memory[i] + input[i] * fresh[i];
    if (cell_clip_) std::transform(memory, memory + count, memory, Clamp{-*cell_clip_, *cell_clip_});
    if (peepholes != nullptr) peep_and_activate(1);
    activations_[2](memory, hidden, count);
    combine(Op::kMul, output, hidden, hidden, count);
  }

  Workers& workers_;
  GateMatrices matrices_;
  PackedWeights packed_;
  std::optional<float> clip_;
  std::optional<float> cell_clip_;
  std::vector<Activation> activations_;
  Floats bias_;
  Floats sums_;
  Floats reset_states_;
  Ints lengths_;
  bool goes_backwards_ = false;
};

// Each plane of the weights is multiplied as 16-bit words, and threads take whole items.
HostKernel fixed_recurrent_kernel(const Graph& graph, const Node& node, Workers& workers) {
  const FixedRecurrence layer(graph, node);
  const GateMatrices matrices(workers.kernels(), workers.kernels().words, layer);
  const int64_t planes = node.parameters.as<FixedRecurrent>().planes;
  const Node holder = FixedRecurrent::weights_holder(node);
  const PackedWeights packed = packed_weights(
      graph, holder, workers, {static_cast<int64_t>(node.op), layer.plain_gates()}, planes * matrices.bytes(),
      [&](std::byte* bytes) {
        const RecurrentWeights weights(graph.input(holder, 1));
        for (int64_t plane = 0; plane < planes; ++plane) {
          matrices.pack<int16_t>(bytes + plane * matrices.bytes(),
                                 [&](int64_t row, int64_t k) { return weights.digit(plane, row, k); });
        }
      });
  const FixedRecurrence::Multiply multiply = [=, width = layer.width()](bool is_last, const int16_t* state,
                                                                        int32_t* sums) {
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t panel = 0; panel < matrices.panel_count(is_last); ++panel) {
        matrices.multiply(
            is_last, panel, packed.get() + plane * matrices.bytes(),
            {.rows = rows_in(state, 0), .row_count = 1, .sums = rows_out(sums + plane * width, width)});
      }
    }
  };
  workers.reserve_scratch(layer.scratch_words() * int64_t{sizeof(int32_t)});
  const auto run = [=, &workers](const Operands& operands) {
    const auto* lengths = operands.in<int64_t>(FixedRecurrent::kLengths);
    // A task must not fail.
    for (int64_t item = 0; item < layer.batch; ++item) layer.length(lengths, item);
    workers.run(layer.batch, [&](int64_t item, std::byte* scratch) {
      layer.run(operands, item, layer.length(lengths, item), multiply, reinterpret_cast<int32_t*>(scratch));
    });
  };
  return {run, "recurrent", planes * matrices.bytes()};
}

}  // namespace

std::optional<HostKernel> recurrent_kernel(const Graph& graph, const Node& node, Workers& workers) {
  if (node.op == Op::kFixedRecurrent) return fixed_recurrent_kernel(graph, node, workers);
  if (graph.constant_input(node, Recurrence::kWeights) == nullptr) return std::nullopt;
  const auto layer = std::make_shared<FloatRecurrent>(graph, node, workers);
  return HostKernel{[layer](const Operands& operands) { layer->run(operands); }, "recurrent",
                    layer->memory_bytes()};
}

}  // namespace staffa::cpu
