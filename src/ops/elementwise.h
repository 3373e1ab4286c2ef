// Clip(x, min?, max?), whose limits are inputs or the node's own, and Where(yes, no, condition), which
// broadcasts. On codes: FixedAdd and FixedMul, which broadcast, and Lookup. Each of those three has the
// struct of its name as its parameters.
#pragma once

#include "ops/binary.h"
#include "ops/fixed_point.h"

namespace staffa {

struct Lookup {
  std::array<uint8_t, 256> table;  // The output's code for each of the input's.
};

// A code is (a * a_multiplier + b * b_multiplier + offset) >> shift, within the output's limits. The
// multipliers have 15 bits; the offset holds the three zero points and the rounding.
struct FixedAdd {
  uint8_t operator()(int32_t a, int32_t b) const {
    return static_cast<uint8_t>(
        std::clamp((a * a_multiplier + b * b_multiplier + offset) >> shift, low, high));
  }

  int32_t a_multiplier;
  int32_t b_multiplier;
  int32_t offset;
  int32_t shift;
  int32_t low;
  int32_t high;
};

// The product of the steps from the two zero points, rescaled. With `positive` it is PRelu: positive steps
// of `a` are rescaled by that, and not multiplied.
struct FixedMul {
  int32_t operator()(int32_t a, int32_t b) const {
    const int32_t steps = a - a_zero_point;
    const auto product = static_cast<int32_t>((int64_t{steps} * (b - b_zero_point) + drop) >> drop);
    return output.code(positive && steps > 0 ? (*positive)(steps) : rescale(product));
  }

  int32_t a_zero_point;
  int32_t b_zero_point;
  Rescale rescale;
  std::optional<Rescale> positive;
  OutputCodes output;
  int32_t drop;  // 1 where both have 16 bits: half of their product fits in 32.
};

// The plain kernel that gives `combine(a, b)` for each pair of codes.
template <typename Combine>
Kernel combine_codes(const Graph& graph, const Node& node, Combine combine) {
  return
      [=, walk = broadcast_walk<2>(graph, node), widths = CodeWidths(graph, node)](const Operands& operands) {
        const auto row = walk.row();
        CodesOut output = widths.out(operands);
        walk.for_each_row([&](const auto& start) {
          const CodesIn a = widths.in(operands, 0) + start[0];
          const CodesIn b = widths.in(operands, 1) + start[1];
          for (int64_t i = 0; i < row.size; ++i)
            output.set(i, combine(a[i * row.strides[0]], b[i * row.strides[1]]));
          output = output + row.size;
        });
      };
}

}  // namespace staffa
