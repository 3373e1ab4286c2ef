// The part of `footprint.h` for the commands of `attention_commands.h`.
#pragma once

#include "protocol/recurrent_footprint.h"

namespace staffa::dsp {

class AttentionTracer : public RecurrentTracer {
 public:
  using RecurrentTracer::RecurrentTracer;
  using RecurrentTracer::trace;

  void trace(const AppendRows& append) {
    expect(append.count <= append.capacity);
    reads(append.rows, Size(append.count) * append.row_bytes);
    reads(append.length, sizeof(uint32_t), sizeof(uint32_t));
    writes(append.cache, Size(append.capacity) * append.row_bytes);
  }

  void trace(const Attention& attention) {
    const Size units = Size(attention.heads) * attention.rows;
    expect(attention.most_keys > 0 && attention.most_keys <= Attention::kMostKeys &&
           attention.fresh <= attention.most_keys && attention.past <= attention.most_keys &&
           attention.keys.depth <= Attention::kDeepest);
    reads_codes(attention.queries, units * attention.keys.depth);
    trace_heads(attention, attention.keys);
    trace_heads(attention, attention.values);
    if (attention.fresh > 0) reads(attention.length, sizeof(uint32_t), sizeof(uint32_t));
    if (attention.bias_count > 0) {
      expect(attention.bias_count >= attention.most_keys);
      reads(attention.bias, Size(attention.bias_count) * 2);
      reads(attention.bias_offsets, units * sizeof(uint32_t), sizeof(uint32_t));
    }
    writes(attention.output, bytes_of(units * attention.values.depth, attention.codes.is_wide));
    works_in(attention.lines, whole_vectors(Size(attention.most_keys) * sizeof(uint32_t)) * workers_);
  }

 private:
  void trace_heads(const Attention& attention, const Attention::Rows& rows) {
    reads_codes(rows.first, extent(attention.heads, rows.head_stride,
                                   extent(attention.most_keys, rows.stride, rows.depth)));
  }
};

}  // namespace staffa::dsp
