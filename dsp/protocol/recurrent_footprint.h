// The part of `footprint.h` for the commands of `recurrent_commands.h`.
#pragma once

#include "protocol/planar_footprint.h"

namespace staffa::dsp {

class RecurrentTracer : public PlanarTracer {
 public:
  using PlanarTracer::PlanarTracer;
  using PlanarTracer::trace;

  void trace(const Recurrent& layer) {
    const Size state = Size(layer.batch) * layer.size;
    const Size blocks = (uint64_t{layer.size} + kWordLanes - 1) / kWordLanes;
    expect((layer.gates == 1 || layer.gates == 3 || layer.gates == 4) &&
           (layer.planes == 1 || layer.planes == 2));
    reads_codes(layer.inputs[0], state * layer.steps * layer.gates);
    reads_codes(layer.inputs[1], state);
    reads_codes(layer.inputs[2], state);
    if (layer.has_lengths != 0) reads(layer.lengths, Size(layer.batch) * sizeof(int64_t), sizeof(int64_t));
    reads(layer.weights, blocks * layer.gates * layer.planes * layer.depth_vectors() * kVectorBytes,
          kVectorBytes);
    reads(layer.terms, blocks * layer.gates * sizeof(GateTerms), kVectorBytes);
    reads(layer.constants, sizeof(RecurrentConstants), kVectorBytes);
    writes_codes(layer.outputs[0], state * layer.steps);
    writes_codes(layer.outputs[1], state);
    writes_codes(layer.outputs[2], state);
    works_in(layer.work, blocks * Recurrent::kWorkVectors * kVectorBytes * workers_);
  }

  void trace(const Hypot& hypot) {
    for (const Operand& input : hypot.inputs) reads_codes(input, hypot.count);
    writes_codes(hypot.output, hypot.count);
  }

 private:
  void writes_codes(const Operand& output, Size count) {
    writes(output.codes, bytes_of(count, output.is_wide));
  }
};

}  // namespace staffa::dsp
