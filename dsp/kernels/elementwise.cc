#include "kernels/requantize.h"

namespace staffa::dsp {

void run(const Add& add, const Worker& worker) {
  const Vector* a = worker.at<Vector>(add.a);
  const Vector* b = worker.at<Vector>(add.b);
  Vector* __restrict output = worker.at<Vector>(add.output);
  const CodePacker packer(add.codes);
  const Vector offset = Q6_V_vsplat_R(add.offset);
  const int32_t a_multiplier = add.a_multiplier;
  const int32_t b_multiplier = add.b_multiplier;
  const auto to_steps = [shift = add.shift](Vector words, int) { return Q6_Vw_vasr_VwR(words, shift); };
  const Share vectors = worker.share(vectors_for(add.count));
  for (uint32_t v = vectors.begin; v < vectors.end; ++v) {
    LaneSums sums(offset);
    sums.add(a[v], a_multiplier);
    sums.add(b[v], b_multiplier);
    output[v] = sums.codes(packer, to_steps);
  }
}

void run(const Lookup& lookup, const Worker& worker) {
  const Vector* input = worker.at<Vector>(lookup.input);
  Vector* __restrict output = worker.at<Vector>(lookup.output);
  const Vector low = as_table(worker.at<Vector>(lookup.table)[0]);
  const Vector high = as_table(worker.at<Vector>(lookup.table)[1]);
  const Share vectors = worker.share(vectors_for(lookup.count));
  for (uint32_t v = vectors.begin; v < vectors.end; ++v) {
    output[v] = look_up<128>(look_up<0>(Q6_V_vzero(), input[v], low), input[v], high);
  }
}

}  // namespace staffa::dsp
