#include "backends/hexagon/matrix/packed_products.h"

#include "ops/packed_product.h"

namespace staffa::hexagon {
namespace {

// With fewer, unpacking the weights costs more than the unit saves.
constexpr int64_t kLeastUnitRows = 8;
constexpr int64_t kPassTableBytes = sizeof(dsp::UnitTerms::tables);

// What a tile of rows takes, with their exponents.
int64_t row_tile_bytes(const PackedLayout& layout) { return (layout.blocks() + 1) * kTileBytes; }
// A pass is one tile of the weights.
int64_t pass_weight_bytes(const PackedLayout& layout) { return layout.blocks() * 2 * dsp::kWeightBlockBytes; }

// Half of a ring is filled while the other half is used, and the tables round up to a tile.
int64_t most_passes(const PackedLayout& layout, const VtcmShares& shares) {
  return (shares.weights / 2 - kTileBytes) / (pass_weight_bytes(layout) + kPassTableBytes);
}
int64_t most_row_tiles(const PackedLayout& layout, const VtcmShares& shares) {
  return std::min(shares.tensors / row_tile_bytes(layout), shares.results / 2 / (2 * kTileBytes));
}

// The size of the fewest equal pieces of at most `most`.
int64_t even_piece(int64_t count, int64_t most) { return ceil_div(count, ceil_div(count, most)); }

}  // namespace

std::optional<std::string> PackedProducts::objection_to(const Graph& graph, const Node& node,
                                                        const Target& target) {
  if (node.op != Op::kPackedMatMul) return "";
  const PackedProduct product = PackedProduct::of(graph, node);
  if (!product.layout.is_for_matrix_unit || product.rows == 0) return "";
  if (!target.matrix_unit) return target.why_no_matrix_unit;
  if (product.rows < kLeastUnitRows) return concat("it has fewer than ", kLeastUnitRows, " rows");
  if (!target.matrix_unit->has({dsp::MatrixStore::kWideCodes, false, true}))
    return "the form of instruction that it needs failed its test";
  const VtcmShares shares(target);
  if (most_passes(product.layout, shares) < 1 || most_row_tiles(product.layout, shares) < 1)
    return "its rows are too long for VTCM";
  return std::nullopt;
}

PackedProducts::PackedProducts(ProgramBuilder& builder)
    : builder_(builder), shares_(builder.target()), vtcm_(builder, shares_) {}

dsp::MakeUnitRows PackedProducts::rounded_rows(const Node& node, int64_t first, int64_t count) {
  const PackedProduct product = PackedProduct::of(builder_.graph(), node);
  const int64_t depth = product.layout.depth;
  const int64_t tiles = dsp::unit_tiles_for(narrow(count));
  const dsp::Ref place = vtcm_.take_all_tensors(tiles * row_tile_bytes(product.layout));
  const dsp::MakeUnitRows rows{
      builder_.place_of(node.inputs[0]) + narrow(first * depth * int64_t{sizeof(float)}), narrow(count),
      narrow(depth), place + narrow(tiles * kTileBytes), place};
  if (rounded_ != node.inputs[0] || count < product.rows) builder_.emit(rows);
  rounded_ = count == product.rows ? node.inputs[0] : kNoValue;
  return rows;
}

void PackedProducts::fill_in_lists(dsp::MatrixProduct& product) {
  const auto [entry, is_new] = lists_.try_emplace({product.pass_count, product.step_count, product.tiles});
  auto& [passes, steps] = entry->second;
  if (is_new) {
    std::ranges::fill(builder_.add_constant<dsp::MatrixProduct::Pass>(product.pass_count, passes),
                      dsp::MatrixProduct::Pass{.steps = product.step_count});
    const std::span<uint32_t> offsets = builder_.add_constant<uint32_t>(product.step_count, steps);
    for (uint32_t i = 0; i < product.step_count; ++i) offsets[i] = i * product.plane_pitch;
  }
  product.passes = passes;
  product.steps = steps;
}

// The results of each piece are finished after the next has started, so that the workers and the unit
// overlap.
void PackedProducts::multiply(const Node& node, const dsp::MakeUnitRows& rows, dsp::Ref output) {
  const PackedLayout layout = PackedProduct::of(builder_.graph(), node).layout;
  const dsp::WeightFormat format{narrow(layout.bits), layout.has_offsets};
  const uint32_t blocks = narrow(layout.blocks());
  const uint32_t tiles = dsp::unit_tiles_for(rows.count);
  const uint32_t pitch = tiles * dsp::kTileBytes;
  const dsp::Ref packed = builder_.place_of(node.inputs[1]);
  const int64_t all = ceil_div(layout.rows, PackedLayout::kTileRows);
  const int64_t piece =
      even_piece(all, std::min(most_passes(layout, shares_), shares_.results / 2 / (2 * int64_t{pitch})));
  std::optional<dsp::MakeFloats> unfinished;
  for (int64_t first = 0; first < all; first += piece) {
    const uint32_t passes = narrow(std::min(piece, all - first));
    const dsp::Ref terms = packed + narrow(layout.tiles_bytes() + first * int64_t{sizeof(dsp::UnitTerms)});
    const dsp::Ref weights = vtcm_.weights.take(passes * (pass_weight_bytes(layout) + kPassTableBytes));
    const dsp::Ref tables = weights + narrow(passes * pass_weight_bytes(layout));
    builder_.emit(dsp::UnpackWeights{packed + narrow(first * format.tile_vectors(blocks) * dsp::kVectorBytes),
                                     terms, passes, blocks, format, weights, tables});
    // Two such halves are never the same, so the unit does not overwrite what is still unread.
    const dsp::Ref codes = vtcm_.results.take(shares_.results / 2 / kTileBytes * kTileBytes);
    dsp::MatrixProduct product{.input = rows.tiles,
                               .reach = (blocks - 1) * pitch,
                               .tiles = tiles,
                               .pass_count = passes,
                               .step_count = blocks,
                               .weights = weights,
                               .weight_blocks = 2 * passes * blocks,
                               .tables = tables,
                               .output = codes,
                               .plane_pitch = pitch,
                               .store = dsp::MatrixStore::kWideCodes,
                               .is_deep = 1};
    fill_in_lists(product);
    builder_.emit(product);
    if (unfinished) builder_.emit(*unfinished);
    const int64_t column = first * PackedLayout::kTileRows;
    unfinished = {codes,
                  rows.exponents,
                  terms,
                  rows.count,
                  narrow(std::min(passes * PackedLayout::kTileRows, layout.rows - column)),
                  output + narrow(column * int64_t{sizeof(float)}),
                  narrow(layout.rows * int64_t{sizeof(float)})};
  }
  builder_.emit(unfinished.value());
}

void PackedProducts::compile(const Node& node) {
  const PackedProduct product = PackedProduct::of(builder_.graph(), node);
  const dsp::Ref output = builder_.place_result(node);
  const int64_t piece = dsp::kUnitRows * even_piece(dsp::unit_tiles_for(narrow(product.rows)),
                                                    most_row_tiles(product.layout, shares_));
  for (int64_t first = 0; first < product.rows; first += piece) {
    multiply(node, rounded_rows(node, first, std::min(piece, product.rows - first)),
             output + narrow(first * product.layout.rows * int64_t{sizeof(float)}));
  }
}

}  // namespace staffa::hexagon
