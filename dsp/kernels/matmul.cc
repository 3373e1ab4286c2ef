// The product of two activations, 128 columns at a time. Constant weights go through Conv instead.
#include "kernels/requantize.h"

namespace staffa::dsp {

void run(const MatMul& matmul, const Worker& worker) {
  const CodePacker packer(matmul.codes);
  const uint32_t depth = matmul.depth;
  const uint32_t columns = matmul.columns;
  const int32_t a_zero_point = matmul.a_zero_point;
  for_each_row(worker, matmul.batch, matmul.rows, [&](uint32_t row, uint32_t matrix, uint32_t) {
    const uint8_t* a = worker.at(matmul.a) + row * depth;
    const uint8_t* b = worker.at(matmul.b) + matrix * depth * columns;
    uint32_t a_sum = 0;
    for (uint32_t k = 0; k < depth; ++k) a_sum += a[k] - a_zero_point;
    const Vector start = Q6_V_vsplat_R(static_cast<int32_t>(0 - a_sum * matmul.b_zero_point));
    for (uint32_t column = 0; column < columns; column += kVectorBytes) {
      LaneSums sums(start);
      for (uint32_t k = 0; k < depth; ++k) sums.add(load(b + k * columns + column), a[k] - a_zero_point);
      store_first(worker.at(matmul.output) + row * columns + column, sums.codes(packer, matmul.rescale),
                  columns - column);
    }
  });
}

}  // namespace staffa::dsp
