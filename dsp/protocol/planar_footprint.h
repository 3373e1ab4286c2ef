// The part of `footprint.h` for the commands of `planar_commands.h`.
#pragma once

#include "protocol/tile_footprint.h"

namespace staffa::dsp {

class PlanarTracer : public TileTracer {
 public:
  using TileTracer::TileTracer;
  using TileTracer::trace;

  void trace(const PlanarConv& conv) {
    const Size strips = Size(conv.strips) * kVectorBytes;
    const Size written = Size(conv.strips) * (conv.input.is_wide != 0 ? kHalfLanes : kVectorBytes) *
                         code_bytes(conv.rescale.codes.is_wide);
    const Size input = trace_planes(conv.input);
    expect(conv.strips > 0 && conv.sources < kMost && written.value() <= conv.output.plane_bytes &&
           (conv.reach > 0 || conv.sources == conv.input.channels));
    expect(strips.value() <= conv.input.plane_bytes && (strips + conv.reach).value() <= input.value());
    reads(conv.input.start, input, kVectorBytes);
    if (conv.reach > 0) reads(conv.offsets, Size(conv.quads()) * 4 * sizeof(uint32_t), sizeof(uint64_t));
    reads(conv.weights, Size(conv.tiles()) * conv.tile_bytes(), sizeof(uint64_t));
    writes(conv.output.start, trace_planes(conv.output), kVectorBytes);
    works_fast_in(conv.strip_quads, Size(conv.quads()) * (4 * kVectorBytes) * workers_);
  }

  void trace(const PlanarDepthwise& depthwise) {
    trace_planar_windows(depthwise.windows, code_bytes(depthwise.rescale.codes.is_wide));
    expect(depthwise.steps < kMost);
    reads(depthwise.offsets, Size(depthwise.steps) * sizeof(uint32_t), sizeof(uint32_t));
    reads(depthwise.weights, Size(groups_for(depthwise.windows.input.channels)) * depthwise.group_bytes(),
          sizeof(uint64_t));
  }

  void trace(const PlanarPool& pool) {
    const PlanarWindows& windows = pool.windows;
    trace_planar_windows(windows, code_bytes(windows.input.is_wide) * (pool.doubles_columns != 0 ? 2 : 1));
    expect(pool.kernel_rows > 0 &&
           extent(pool.kernel_rows, pool.kernel_row_step, 0).value() <= windows.reach &&
           pool.kernel_row_step > 0 && pool.kernel_columns > 0 &&
           pool.kernel_columns <= PlanarPool::kWidest && (pool.doubles_columns == 0 || windows.stride == 1));
  }

  void trace(const PlanarMean& mean) {
    const Size mask = Size(mean.mask_vectors) * kVectorBytes;
    expect(mask.value() <= mean.input.plane_bytes);
    reads(mean.input.start, trace_planes(mean.input), kVectorBytes);
    reads(mean.mask, mask, kVectorBytes);
    writes(mean.output, bytes_of(mean.input.channels, mean.codes.is_wide));
    works_fast_in(mean.sums, Size(2 * kWordLanes * kVectorBytes) * workers_);
  }

  void trace(const PlanarSpread& spread) {
    const uint32_t is_wide = spread.output.is_wide;
    reads(spread.input, bytes_of(spread.output.channels, is_wide), code_bytes(is_wide));
    writes(spread.output.start, trace_planes(spread.output), kVectorBytes);
  }

  void trace(const PlanarLookup& lookup) {
    const Size bytes = trace_planes(lookup.input);
    reads(lookup.input.start, bytes, kVectorBytes);
    reads(lookup.tables, Size(lookup.input.channels) * 256, kVectorBytes);
    writes(lookup.output, bytes, kVectorBytes);
  }

  void trace(const PlanarScale& scale) {
    const Size input = trace_planes(scale.input);
    expect(scale.input.plane_bytes % (2 * kVectorBytes) == 0);
    reads(scale.input.start, input, kVectorBytes);
    reads(scale.factors, Size(scale.input.channels) * sizeof(PlanarScale::Factor), sizeof(int32_t));
    writes(scale.output, input.value() / 2, kVectorBytes);
  }

 private:
  // Of channels, sources or steps. The commands' own sizes then stay within 32 bits.
  static constexpr uint32_t kMost = 1 << 20;

  // Returns their size.
  Size trace_planes(const PlanarCodes& codes) {
    expect(codes.channels > 0 && codes.channels < kMost && codes.plane_bytes > 0 &&
           codes.plane_bytes % kVectorBytes == 0);
    return Size(codes.channels) * codes.plane_bytes;
  }

  // Each column writes `column_bytes`.
  void trace_planar_windows(const PlanarWindows& windows, uint32_t column_bytes) {
    const PlanarCodes& output = windows.output;
    const Size span = extent(windows.rows, windows.row_step, Size(windows.columns) * 4 + windows.reach);
    trace_planes(output);
    expect(windows.rows > 0 && windows.columns > 0 && windows.band_rows > 0 &&
           windows.band_rows <= windows.rows && (windows.stride == 1 || windows.stride == 2) &&
           (span + windows.origin).value() < Size::kTooLarge);
    expect(windows.lead_vectors < windows.mask_vectors);
    expect(output.channels == windows.input.channels && windows.output_bytes <= output.plane_bytes &&
           extent(windows.rows, windows.output_row_step, 0).value() < windows.output_bytes &&
           (Size(windows.columns) * column_bytes).value() <= windows.output_row_step);
    reads(windows.input.start, trace_planes(windows.input), kVectorBytes);
    reads(windows.mask, Size(windows.mask_vectors) * kVectorBytes, kVectorBytes);
    writes(output.start, extent(output.channels, output.plane_bytes, windows.output_bytes));
    works_fast_in(windows.bands,
                  (Size(windows.band_vectors(windows.band_rows)) + PlanarWindows::kExtraVectors) *
                      (kChannelsTogether * kVectorBytes) * workers_);
  }
};

}  // namespace staffa::dsp
