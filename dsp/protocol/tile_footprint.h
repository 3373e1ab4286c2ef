// The part of `footprint.h` for the commands of `tile_commands.h`.
#pragma once

#include "protocol/accesses.h"

namespace staffa::dsp {

// The padding on the left, and then the input or all that the windows reach, with a vector for the last load.
inline uint32_t least_line_vectors(const TileMaxPool& pool) {
  const Size reach =
      (Size(pool.output.width) + 4) * pool.columns.stride + Size(pool.columns.kernel) * pool.columns.dilation;
  const Size pixels = reach.value() > pool.input.width ? reach : pool.input.width;
  const uint32_t bytes = pool.input.pixel_bytes();
  return (whole_vectors(Size(pool.left) * bytes) + whole_vectors(pixels * bytes) + kVectorBytes).value() /
         kVectorBytes;
}

class TileTracer : public AccessRecorder {
 public:
  using AccessRecorder::AccessRecorder;

  void trace(const MatrixProduct& product) {
    const Size planes = Size(product.pass_count) * product.planes_per_pass();
    const Size run = Size(product.tiles) * kTileBytes;
    const uint32_t stores = stores_per_tile(product.store);
    expect(is_store(product.store) && product.tiles > 0 && product.plane_pitch % kTileBytes == 0 &&
           product.byte_pitch % kTileBytes == 0);
    expect_in_vtcm(product.input, kTileBytes);
    expect_in_vtcm(product.weights, product.planes_per_pass() * kWeightBlockBytes);
    expect_in_vtcm(product.tables, kScaleTableBytes);
    expect_in_vtcm(product.output, kTileBytes);
    // A shifted operand goes on into the next tile.
    reads(product.input,
          Size(product.reach / kTileBytes * kTileBytes) + run + (product.shifts != 0 ? kTileBytes : 0));
    reads(product.passes, Size(product.pass_count) * sizeof(MatrixProduct::Pass), sizeof(uint32_t));
    reads(product.steps, Size(product.step_count) * sizeof(uint32_t), sizeof(uint32_t));
    reads(product.weights, Size(product.weight_blocks) * kWeightBlockBytes);
    reads(product.tables, planes * stores * kScaleTableBytes);
    writes(product.output, extent(stores, product.byte_pitch, extent(planes, product.plane_pitch, run)));
  }

  void trace(const LoadWeights& load) {
    expect(is_store(load.store));
    reads(load.weights, Size(load.blocks) * (load.is_diagonal != 0 ? kVectorBytes : kWeightBlockBytes),
          kVectorBytes);
    writes(load.output, Size(load.blocks) * kWeightBlockBytes, kVectorBytes);
    // The kernel looks these regions up even if it has no tables to load.
    expect(index_of(load.terms.region) < kRegionCount && index_of(load.tables.region) < kRegionCount);
    if (load.table_sets == 0) return;
    reads(load.terms, Size(load.table_sets) * (is_raw(load.store) ? kVectorBytes : kScaleTableBytes),
          kVectorBytes);
    writes(load.tables, Size(load.table_sets) * stores_per_tile(load.store) * kScaleTableBytes, kVectorBytes);
  }

  void trace(const MakeWeights& make) {
    const Size codes = Size(make.batch) * make.depth * make.columns;
    // The command's own counts then stay within 32 bits.
    const bool is_sound = is_store(make.store) && is_raw(make.store) &&
                          codes.value() < Size::kTooLarge / 16 && make.parts[0] <= MakeWeights::kMostParts &&
                          make.parts[1] <= MakeWeights::kMostParts;
    expect(is_sound);
    reads(make.input, bytes_of(codes, make.is_wide));
    writes(make.output, Size(make.batch) * make.matrix_blocks() * kWeightBlockBytes, kVectorBytes);
    writes(make.tables, Size(make.batch) * make.matrix_tables() * kScaleTableBytes, kVectorBytes);
  }

  void trace(const RescaleSums& sums) {
    const Size run = Size(sums.vectors) * kVectorBytes;
    expect(is_store(sums.store) && is_raw(sums.store) &&
           (sums.products == 1 || sums.products == 2 || sums.products == 4));
    expect_runs(sums.planes, sums.plane_pitch, run);
    expect_runs(sums.planes, sums.output_pitch, bytes_of(run, sums.codes.is_wide));
    expect(sums.byte_pitch % kVectorBytes == 0);
    reads(sums.sums,
          extent(Size(sums.products) * stores_per_tile(sums.store), sums.byte_pitch,
                 extent(sums.planes, sums.plane_pitch, run)),
          kVectorBytes);
    reads(sums.channel_vectors, Size(sums.is_uniform != 0 ? 1 : sums.planes) * sizeof(ChannelVectors),
          kVectorBytes);
    writes(sums.output, extent(sums.planes, sums.output_pitch, bytes_of(run, sums.codes.is_wide)),
           kVectorBytes);
  }

  void trace(const FillBorder& border) {
    writes(border.image.start, trace_image(border.image), kVectorBytes);
  }

  void trace(const MakeTiles& make) {
    const TileImage& image = make.output;
    const uint32_t bytes = image.pixel_bytes();
    expect(image.height > 0 && image.width > 0 && make.row_doublings < 8 && make.last_bytes > 0 &&
           make.last_bytes <= bytes && (make.doubles_columns == 0 || make.pixel_stride == bytes));
    const uint32_t rows = ((image.height - 1) >> (make.row_doublings & 31)) + 1;
    const uint32_t columns = make.doubles_columns != 0 ? (image.width + 1) / 2 : image.width;
    reads(make.input,
          extent(image.planes, make.plane_stride,
                 extent(image.images, make.image_stride,
                        extent(rows, make.row_stride, extent(columns, make.pixel_stride, make.last_bytes)))));
    writes(image.start, trace_image(image), kVectorBytes);
  }

  void trace(const MakeDense& make) {
    const TileImage& image = make.input;
    expect(image.height > 0 && image.width > 0 && make.pixel_bytes > 0 &&
           make.pixel_bytes <= make.output_pitch &&
           make.pixel_bytes <= (Size(image.planes) * image.pixel_bytes()).value());
    reads(image.start, trace_image(image), kVectorBytes);
    writes(make.output,
           extent(Size(image.images) * image.height * image.width, make.output_pitch, make.pixel_bytes));
  }

  void trace(const Recode& recode) {
    using enum Recode::Change;
    const Size codes = Size(recode.vectors) * kVectorBytes;
    const Size read = bytes_of(codes, recode.is_wide);
    const Size written = bytes_of(codes, recode.writes_wide());
    expect(recode.change == kNone ||
           (recode.change <= kLower && (recode.is_wide == 0) == (recode.change == kToHighBytes)));
    expect(recode.input_pitch % kVectorBytes == 0);
    expect_runs(recode.runs, recode.output_pitch, written);
    reads(recode.input, extent(recode.runs, recode.input_pitch, read), kVectorBytes);
    writes(recode.output, extent(recode.runs, recode.output_pitch, written), kVectorBytes);
    if (recode.change == kSplit)
      writes(recode.high_output, extent(recode.runs, recode.output_pitch, written), kVectorBytes);
  }

  void trace(const TileMaxPool& pool) {
    const Size reach =
        extent(pool.output.height, pool.rows.stride, extent(pool.rows.kernel, pool.rows.dilation, 1));
    expect(pool.input.planes == pool.output.planes && pool.input.images == pool.output.images &&
           pool.input.pixel_bytes() == pool.output.pixel_bytes() && pool.input.width > 0 &&
           pool.output.height > 0);
    expect((pool.columns.stride == 1 || pool.columns.stride == 2) && pool.columns.kernel > 0 &&
           pool.columns.dilation > 0 && pool.rows.dilation > 0 && reach.value() <= kMostPoolRows &&
           pool.line_vectors >= least_line_vectors(pool));
    reads(pool.input.start, trace_image(pool.input), kVectorBytes);
    writes(pool.output.start, trace_image(pool.output), kVectorBytes);
    works_fast_in(pool.lines, Size(pool.line_vectors) * kVectorBytes * workers_);
  }

  void trace(const TileMean& mean) {
    expect(mean.channels > 0 &&
           (uint64_t{mean.channels} + kPlaneChannels - 1) / kPlaneChannels == mean.input.planes);
    reads(mean.input.start, trace_image(mean.input), kVectorBytes);
    writes(mean.output, bytes_of(Size(mean.input.images) * mean.channels, mean.codes.is_wide));
  }

  static constexpr uint32_t kMostPoolRows = 1 << 20;

 private:
  static bool is_store(MatrixStore store) {
    return store >= MatrixStore::kCodes && store <= MatrixStore::kFourBytes;
  }

  void expect_in_vtcm(const Ref& operand, uint32_t alignment) {
    expect(operand.region == Region::kTiles && (operand.offset & (alignment - 1)) == 0);
  }

  // They are aligned, and lie apart.
  void expect_runs(uint32_t count, uint32_t pitch, Size bytes) {
    expect(count > 0 && bytes.value() > 0 && pitch % kVectorBytes == 0 &&
           (count == 1 || pitch >= bytes.value()));
  }

  // Returns its size.
  Size trace_image(const TileImage& image) {
    expect((image.lead | image.plane_pitch | image.image_pitch | image.row_pitch) % 4 == 0 &&
           image.planes > 0 && image.images > 0 && image.row_pitch > 0 && image.image_pitch > 0 &&
           image.width <= image.row_pitch && uint64_t{image.height} * image.row_pitch <= image.image_pitch &&
           uint64_t{image.images} * image.image_pitch <= image.plane_pitch);
    return (Size(image.planes) * image.plane_pitch + image.lead) * image.pixel_bytes();
  }
};

}  // namespace staffa::dsp
