// The part of `footprint.h` for the commands of `cache_commands.h`.
#pragma once

#include "protocol/attention_footprint.h"

namespace staffa::dsp {

class CacheTracer : public AttentionTracer {
 public:
  using AttentionTracer::AttentionTracer;
  using AttentionTracer::trace;

  void trace(const StoreHalves& store) {
    const uint32_t index_bytes = store.has_long_indices != 0 ? sizeof(int64_t) : sizeof(int32_t);
    expect(store.cache_rows > 0 && store.row_stride % 2 == 0);
    reads(store.input, reals(Size(store.count) * store.length));
    reads(store.indices, Size(store.count) * index_bytes, index_bytes);
    writes(store.cache, extent(store.cache_rows, store.row_stride, Size(store.length) * 2), 2);
    writes(store.receipt, sizeof(uint32_t), sizeof(uint32_t));
  }

  void trace(const TakeRows& take) {
    reads(take.input, reals(Size(take.input_rows) * take.length));
    reads(take.indices, Size(take.count) * sizeof(int32_t), sizeof(int32_t));
    writes(take.output, reals(Size(take.count) * take.length));
  }

  void trace(const RotatePairs& rotate) {
    const Size bytes = reals(Size(rotate.batch) * rotate.tokens * rotate.heads * rotate.length);
    expect((Size(rotate.pairs) * 2 + rotate.first).value() <= rotate.length);
    reads(rotate.input, bytes);
    reads(rotate.turns, reals(Size(rotate.tokens) * 2 * rotate.pairs));
    writes(rotate.output, bytes);
  }

  void trace(const MaskedSoftmax& softmax) {
    const Size bytes = reals(Size(softmax.batch) * softmax.heads * softmax.tokens * softmax.length);
    const uint32_t element = softmax.mask_element_bytes;
    expect(softmax.length <= MaskedSoftmax::kLongest && (element == 0 || element == 2 || element == 4));
    reads(softmax.input, bytes);
    if (element != 0) reads(softmax.mask, count_of(softmax.mask_rows) * softmax.length * element);
    writes(softmax.output, bytes);
    works_fast_in(softmax.lines, whole_vectors(reals(softmax.length)) * workers_);
  }

  void trace(const HalfProduct& product) {
    const Size rows = Size(product.batch) * product.heads * product.rows;
    trace_halves(product.matrices, product.batch, product.heads);
    reads(product.input, reals(rows * product.matrices.length));
    writes(product.output, reals(rows * product.matrices.count));
    expect(!is_output(product.output.region));
    works_in(product.scalars, Size(HalfProduct::kScalarBytes) * workers_);
    works_fast_in(product.tiles, Size(HalfProduct::kTileBytes) * workers_);
  }

  void trace(const MakeMask& make) {
    if (make.has_halves != 0) reads(make.halves, Size(make.rows) * make.mask.positions * 2);
    trace_mask(make.mask, make.rows, Use::kWrites);
  }

  void trace(const HalfAttention& attention) {
    const HalfRows& keys = attention.keys;
    const HalfRows& values = attention.values;
    const Size rows = Size(attention.batch) * attention.tokens * attention.heads;
    expect(keys.length <= HalfRows::kLongest && values.length <= HalfRows::kLongest &&
           keys.batch == values.batch && keys.heads == values.heads && keys.count == values.count &&
           (attention.has_places != 0 || attention.mask.positions <= keys.count) &&
           attention.block_rows > 0 && attention.block_rows <= HalfAttention::kMostBlockRows);
    trace_halves(keys, attention.batch, attention.heads);
    trace_halves(values, attention.batch, attention.heads);
    reads(attention.queries, reals(rows * keys.length));
    trace_mask(attention.mask, count_of(attention.mask_rows), Use::kReads);
    if (attention.has_places != 0)
      reads(attention.places, Size(attention.batch) * attention.mask.positions * 4, sizeof(int32_t));
    writes(attention.output, reals(rows * values.length));
    works_in(attention.scalars, Size(attention.scalar_bytes()) * workers_);
    works_fast_in(attention.tiles, Size(attention.tile_bytes()) * workers_);
  }

 private:
  static Size reals(Size count) { return count * sizeof(float); }
  static Size count_of(const MaskRows& rows) { return Size(rows.batch) * rows.heads * rows.tokens; }

  // They serve this many matrices of the other operand.
  void trace_halves(const HalfRows& rows, uint32_t batch, uint32_t heads) {
    expect(rows.batch > 0 && rows.heads > 0 && rows.count > 0 && rows.count < Size::kTooLarge &&
           rows.length > 0 && batch % rows.batch == 0 && heads % rows.heads == 0);
    const Size matrix = extent(rows.count, rows.row_stride, Size(rows.length) * 2);
    reads(rows.start, extent(rows.batch, rows.batch_stride, extent(rows.heads, rows.head_stride, matrix)));
  }

  void trace_mask(const FixedMask& mask, Size rows, Use use) {
    const Size chunks = rows * chunks_of(mask.positions);
    touches(mask.terms, chunks * 2 * kVectorBytes, kVectorBytes, use);
    touches(mask.bits, chunks * sizeof(uint64_t), sizeof(uint64_t), use);
  }
};

}  // namespace staffa::dsp
