// The product of two activations on the matrix unit. The first becomes tiles, and the second weights.
#include "backends/hexagon/matrix/unit_job.h"
#include "backends/hexagon/rules.h"
#include "ops/matmul.h"

namespace staffa::hexagon {
namespace {

struct UnitProduct {
  UnitProduct(const Graph& graph, const Node& its_node);

  int64_t operands() const { return dsp::code_bytes(weights.first_is_wide); }
  int64_t digits() const { return dsp::code_bytes(weights.is_wide); }
  int64_t weight_bytes() const { return int64_t{weights.matrix_blocks()} * dsp::kWeightBlockBytes; }
  int64_t table_bytes() const { return int64_t{weights.matrix_tables()} * dsp::kScaleTableBytes; }
  // Each matrix starts a tile.
  TileTensor outline(int64_t channels, bool is_wide) const {
    const MatMulShape& shape = matmul.shape;
    const int64_t batch = element_count(shape.batch);
    return {Grid::of(batch, {1, round_up(shape.rows, kTilePixels)}),
            {batch, 1, shape.rows},
            planes_for(channels),
            is_wide};
  }

  const Node& node;
  FixedMatMul matmul;
  dsp::MakeWeights weights;  // Without its places and its batch.
  std::vector<BlockPass> passes;
};

UnitProduct::UnitProduct(const Graph& graph, const Node& its_node)
    : node(its_node),
      matmul(FixedMatMul::of(graph, node)),
      weights{.is_wide = has_wide_codes(graph.input(node, 1)),
              .zero_point = matmul.b_zero_point,
              .depth = narrow(matmul.shape.depth),
              .columns = narrow(matmul.shape.columns),
              .parts = {1, 1},
              .first_is_wide = has_wide_codes(graph.input(node, 0)),
              .first_zero_point = matmul.a_zero_point} {
  const auto top_digit = [&](int32_t code) {
    return weights.is_wide != 0 ? (code - weights.zero_point + 128) >> 8 : code - weights.zero_point;
  };
  const int64_t below = -top_digit(0);
  const int64_t above = top_digit(weights.is_wide != 0 ? UINT16_MAX : UINT8_MAX);
  weights.parts[digits() - 1] = narrow(std::max(ceil_div(below, -INT8_MIN), ceil_div(above, INT8_MAX)));
  const bool fits_three_bytes =
      matmul.shape.depth * UINT8_MAX * std::max(below, above) < dsp::kThreeByteOffset;
  weights.store = fits_three_bytes ? dsp::MatrixStore::kThreeBytes : dsp::MatrixStore::kFourBytes;

  BlockPass pass{.planes = 2};
  for (int64_t digit = 0; digit < digits(); ++digit) {
    std::vector<BlockStep>& steps = pass.steps.emplace_back();
    for (uint32_t i = 0; i < weights.parts[digit] * weights.depth_blocks(); ++i)
      steps.push_back({.input_plane = static_cast<int32_t>(i % weights.depth_blocks())});
  }
  for (; pass.first_plane < planes_for(weights.columns); pass.first_plane += 2) passes.push_back(pass);
}

dsp::RescaleSums uniform_rescaling(ProgramBuilder& builder, const UnitProduct& product) {
  using enum dsp::RescaleSums::Shifts;
  const FixedMatMul& matmul = product.matmul;
  dsp::RescaleSums command{
      .drop = narrow(matmul.drop), .is_uniform = 1, .shifts = matmul.rescale.shift > 0 ? kLimited : kNone};
  dsp::ChannelVectors& vectors = builder.add_constant<dsp::ChannelVectors>(1, command.channel_vectors)[0];
  const int64_t offsets = raw_offset(product.weights.store) * worth_of(product.operands() * product.digits());
  for (int64_t lane = 0; lane < kLanes; ++lane)
    set_lane(vectors, lane, -(offsets >> matmul.drop), matmul.rescale);
  return command;
}

LoadedPasses passes_in(const UnitProduct& product, const dsp::MakeWeights& made, int64_t matrix,
                       int64_t first_plane) {
  LoadedPasses loaded;
  for (int64_t digit = 0; digit < product.digits(); ++digit) {
    const int64_t block =
        digit * made.digit_blocks(0) + first_plane * made.depth_blocks() * made.parts[digit];
    loaded.weights.push_back(made.output +
                             narrow(matrix * product.weight_bytes() + block * dsp::kWeightBlockBytes));
  }
  for (int64_t index = 0; index < product.operands() * product.digits(); ++index) {
    const int64_t table = index * made.product_tables() + first_plane * dsp::stores_per_tile(made.store);
    loaded.tables.push_back(made.tables +
                            narrow(matrix * product.table_bytes() + table * dsp::kScaleTableBytes));
  }
  return loaded;
}

TileTensor one_matrix(TileTensor all, int64_t matrix) {
  all.start = all.at(0, matrix * all.grid.image_pitch);
  all.extent.images = 1;
  return all;
}

void write_product(TileBuilder& tiles, const UnitProduct& product) {
  ProgramBuilder& builder = tiles.program();
  const MatMulShape& shape = product.matmul.shape;
  const dsp::Operand a = matrices_of(builder, product.node, 0);
  const dsp::Operand b = matrices_of(builder, product.node, 1);
  const TileTensor rows = tiles.scratch(product.outline(shape.depth, a.is_wide != 0));
  builder.emit(PixelSource::dense(a.codes, rows.extent, shape.depth, rows.is_wide).copy_to(rows.image()));
  const std::vector<TileTensor> operands =
      rows.is_wide ? tiles.recoded(rows, TileForm::kLowBytes) : std::vector{rows};
  const TileTensor results = tiles.scratch(product.outline(shape.columns, product.matmul.output.is_wide));

  UnitJob job{.store = product.weights.store,
              .taps = {{}},
              .passes = product.passes,
              .rescale = uniform_rescaling(builder, product),
              .codes = product.matmul.output};
  const int64_t batch = results.extent.images;
  const int64_t each = product.weight_bytes() + product.table_bytes();
  const int64_t together = std::max<int64_t>(tiles.vtcm().weights.capacity() / 2 / each, 1);
  for (int64_t first = 0; first < batch; first += together) {
    dsp::MakeWeights made = product.weights;
    made.batch = narrow(std::min(together, batch - first));
    made.input = b.codes + narrow(first * shape.depth * shape.columns * product.digits());
    made.output = tiles.vtcm().weights.take(made.batch * each);
    made.tables = made.output + narrow(made.batch * product.weight_bytes());
    builder.emit(made);
    for (int64_t matrix = 0; matrix < made.batch; ++matrix) {
      job.operands.clear();
      for (const TileTensor& operand : operands) job.operands.push_back(one_matrix(operand, first + matrix));
      job.output = one_matrix(results, first + matrix);
      job.load = [&](std::span<const BlockPass> passes) {
        return passes_in(product, made, matrix, passes[0].first_plane);
      };
      job.run(tiles);
    }
  }
  const int64_t row_bytes = shape.columns * dsp::code_bytes(results.is_wide);
  builder.emit(dsp::MakeDense{results.image(), builder.place_output(product.node), narrow(row_bytes),
                              narrow(row_bytes)});
}

Refusal check_product(const Target& target, const UnitProduct& product) {
  if (!target.matrix_unit.value().has({product.weights.store, false, true})) return kFormIsWrong;
  const VtcmShares shares(target);
  const int64_t products = product.operands() * product.digits();
  const bool fits = product.weight_bytes() + product.table_bytes() <= shares.weights &&
                    product.operands() * product.weights.depth_blocks() * kTileBytes <= shares.operands &&
                    2 * products * dsp::stores_per_tile(product.weights.store) * kTileBytes <= shares.results;
  return fits ? Refusal() : "one of its matrices does not fit VTCM";
}

}  // namespace

TileOption matmul_on_tiles(const PlanContext& context, const Node& node) {
  const MatMulShape shape = MatMulShape::of(context.graph, node);
  if (shape.depth * shape.columns > context.target.vtcm_bytes)
    return TileOption::refused("one of its matrices does not fit VTCM");
  const auto product = std::make_shared<const UnitProduct>(context.graph, node);
  const auto batch = static_cast<double>(element_count(shape.batch));
  const auto rows = static_cast<double>(shape.rows);
  const auto depth = static_cast<double>(shape.depth);
  const auto lanes = static_cast<double>(round_up(shape.columns, kChunk));
  const auto products = static_cast<double>(product->operands() * product->digits());
  const auto vectors = [&](int64_t channels) {
    return static_cast<double>(planes_for(channels) * ceil_div(shape.rows, kVectorPixels));
  };
  const double copies =
      packets_to_tile(vectors(shape.depth), shape.depth, product->operands() > 1) +
      packets_to_untile(vectors(shape.columns), shape.columns, product->matmul.output.is_wide) +
      40.0 * product->weights.matrix_blocks();
  const double dense_packets =
      std::ceil(rows / 4) * 4 * lanes * (depth / 256 + 0.15) * products + 0.1 * depth * (lanes + rows);
  return {.refusal = check_product(context.target, *product),
          .cycles = 3 * PlanContext::kJoinCycles +
                    batch * (unit_cycles(context, product->passes, product->weights.store,
                                         product->operands(), rows) +
                             context.cycles_for(copies)),
          .dense_cycles = 2 * PlanContext::kJoinCycles + context.cycles_for(batch * dense_packets),
          .sources = {TileOption::Source::kDense, TileOption::Source::kDense},
          .uses_unit = true,
          .writes_dense = true,
          .compile = [product](TileBuilder& tiles) { write_product(tiles, *product); }};
}

}  // namespace staffa::hexagon
