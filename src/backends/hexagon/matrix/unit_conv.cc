// Convolutions of every kind, and averages over windows: whether the matrix unit can run them, in which form,
// and at what cost.
#include <cmath>

#include "backends/hexagon/matrix/unit_layer.h"
#include "backends/hexagon/rules.h"
#include "ops/pool.h"

namespace staffa::hexagon {
namespace {

using dsp::MatrixStore;

// A layer as the graph has it.
struct GivenLayer {
  const Node& node;
  Window window;
  LayerWeights weights;
  WeightStore::Key key;
  bool has_zero_points;  // Its weights do.
  LayerTerms terms;
};

// A form with two planes is used only if it is right wherever that with one is.
int64_t most_deep_blocks(const Target& target) {
  const MatrixUnit& unit = target.matrix_unit.value();
  for (size_t form = 0; form < MatrixForm::kCount; form += 2) {
    if (unit.right_forms[form] && !unit.right_forms[form + 1]) return 0;
  }
  constexpr int64_t kTableBlocks = 2;
  return VtcmShares(target).weights / dsp::kWeightBlockBytes - kTableBlocks;
}

Refusal check_on_grid(const Target& target, const UnitLayer& layer, const Grid& grid) {
  const int64_t tile_pixels = tile_pixels_for(layer.store);
  const Halo halo = Halo::of(layer.windows.taps(grid.row_pitch), tile_pixels);
  if (!target.matrix_unit.value().has({layer.store, halo.shifts, false})) return kFormIsWrong;
  const VtcmShares shares(target);
  const int64_t code_bytes = layer.terms.reads_wide || layer.store == MatrixStore::kWideCodes ? 2 : 1;
  if (layer.windows.input_planes() * (halo.before + tile_pixels + halo.after) * kPlane * code_bytes >
      shares.operands)
    return "the rows under its windows do not fit VTCM";
  for (const BlockPass& pass : layer.blocks->passes) {
    if (UnitJob::loaded_bytes(pass, layer.store) > shares.weights)
      return "the weights of 32 outputs do not fit VTCM";
    if (pass.planes * layer.products() * dsp::stores_per_tile(layer.store) * kTileBytes > shares.results)
      return "its sums do not fit VTCM";
  }
  return std::nullopt;
}

// Those that could give the layer's codes.
std::vector<MatrixStore> stores_for(const UnitLayer& layer) {
  // Sums of several products are added before they lose their low bits.
  constexpr int64_t kLargestOfSeveral = int64_t{1} << 29;
  const int64_t largest = layer.blocks->largest_product + (int64_t{1} << layer.terms.dropped_bits());
  std::vector<MatrixStore> stores;
  if (layer.terms.is_short()) {
    stores.push_back(layer.terms.has_wide_sums() || layer.terms.codes.is_wide ? MatrixStore::kWideCodes
                                                                              : MatrixStore::kCodes);
  }
  if (layer.terms.is_short() && layer.terms.has_wide_weights) return stores;
  if (largest < kLargestOfSeveral || !(layer.terms.reads_wide || layer.weights.digits > 1))
    stores.push_back(largest < dsp::kThreeByteOffset ? MatrixStore::kThreeBytes : MatrixStore::kFourBytes);
  return stores;
}

double layer_cycles(const PlanContext& context, const UnitLayer& layer, double pixels) {
  const double input_vectors = static_cast<double>(layer.windows.input_planes()) * pixels / kVectorPixels;
  const bool pairs = layer.store == MatrixStore::kWideCodes;
  // Wide codes mostly come paired from the layer before.
  const bool recodes = pairs != layer.terms.reads_wide || (pairs && layer.terms.has_wide_weights);
  const double output_vectors =
      static_cast<double>(planes_for(layer.weights.outputs)) * pixels / kVectorPixels;
  const bool finishes =
      !dsp::is_raw(layer.store) && (pairs != layer.terms.codes.is_wide || has_limits(layer.terms.codes));
  const auto recoding = [&](double vectors) {
    return PlanContext::kJoinCycles + context.cycles_for(3 * vectors);
  };
  return unit_cycles(context, layer.blocks->passes, layer.store, layer.operands(), pixels) +
         layer.windows.preparing_cycles(context, layer.terms.reads_wide) +
         (recodes ? recoding(input_vectors) : 0) + (finishes ? recoding(output_vectors) : 0);
}

UnitLayer arranged_for_unit(const PlanContext& context, const GivenLayer& given) {
  const ValueId input = given.node.inputs[0];
  const WindowAxis& columns = given.window.columns;
  const int64_t own_fold = context.folds.of(input);
  const int64_t output_fold = context.folds.of(given.node.outputs[0]);
  // Each pixel of the output must start a whole number of the input's pixels after the one before it.
  const int64_t fold = columns.stride * output_fold % own_fold == 0 ? own_fold : 1;
  const Window window = folded_window(given.window, fold, output_fold);
  LayerWeights weights =
      fold * output_fold > 1 ? given.weights.folded(given.window, fold, output_fold) : given.weights;
  const bool has_both_digits = given.terms.is_short() && given.terms.has_wide_weights;
  const UnitWindows windows(window, {.fold = fold,
                                     .is_unfolded = fold != own_fold,
                                     .can_be_dealt = context.folds.can_be_read_as(input, fold),
                                     .may_join = weights.groups == 1,
                                     .has_lowered_copy = has_both_digits});
  if (windows.joined_columns() > 1) weights = weights.with_joined_columns(windows.joined_columns());
  if (has_both_digits) weights = weights.with_digits_as_taps();
  UnitLayer layer{given.node, windows, weights, given.key, given.terms};
  layer.key =
      layer.key_with({given.weights.groups, windows.joined_columns(), has_both_digits, fold, output_fold});
  if (fold * output_fold > 1)
    layer.key = layer.key_with({columns.stride, columns.dilation, columns.pad_begin});
  return layer;
}

TileOption on_unit(const PlanContext& context, const GivenLayer& given) {
  UnitLayer layer = arranged_for_unit(context, given);
  const std::optional<GridNeeds> needs = layer.windows.needs();
  const bool is_folded = context.folds.of(layer.node.inputs[0]) * context.folds.of(layer.node.outputs[0]) > 1;
  if (!given.window.channels_last ||
      ((needs || is_folded) && !is_image_of(given.window, context.graph.input(layer.node, 0).shape)))
    return TileOption::refused("its input is no image");
  TileOption option{.dense_cycles = context.cycles_for(dense_conv_packets(
                        {given.window, given.weights.outputs, given.weights.groups, given.has_zero_points},
                        CodeWidths(context.graph, given.node))),
                    .sources = {layer.windows.source()},
                    .uses_unit = true,
                    .needs = needs};
  const Shape output = context.folds.view_of(layer.node.outputs[0]).shape;
  const Extent extent = needs ? Extent::of(output) : Extent::flat(output);
  const Grid grid = Grid::of(extent.images, needs.value_or(GridNeeds{1, extent.width}));
  const auto pixels = static_cast<double>(grid.pixels(extent));

  // Looking through the weights of a large layer of one pixel would take long, for nothing.
  const LayerWeights& weights = layer.weights;
  option.cycles =
      std::ceil(pixels / kTilePixels) * 10 *
      static_cast<double>(planes_for(weights.outputs) * planes_for(weights.inputs) * weights.taps);
  if (option.cycles > 2 * option.dense_cycles && !is_folded && !context.target.matrix_unit.value().is_forced)
    return option;

  const int64_t deep_blocks = most_deep_blocks(context.target);
  layer.key = layer.key_with({deep_blocks});
  layer.blocks = context.store.find_or_pack<WeightBlocks>(layer.key_with({UnitLayer::kBlocksKey}), 0, [&] {
    return std::make_shared<const WeightBlocks>(WeightBlocks::of(weights, deep_blocks));
  });
  option.refusal = "its sums could pass 32 bits";
  std::shared_ptr<const UnitLayer> best;
  for (const MatrixStore store : stores_for(layer)) {
    layer.store = store;
    const Refusal refusal = check_on_grid(context.target, layer, grid);
    const double cycles = layer_cycles(context, layer, pixels);
    if (best == nullptr) option.refusal = refusal;
    if (refusal || (best != nullptr && cycles >= option.cycles)) continue;
    option.cycles = cycles;
    best = std::make_shared<const UnitLayer>(layer);
  }
  option.check = [best, &target = context.target](const Grid& shared) {
    return check_on_grid(target, *best, shared);
  };
  option.compile = [best](TileBuilder& tiles) { best->write(tiles); };
  return option;
}

}  // namespace

TileOption convolution_on_tiles(const PlanContext& context, const Node& node) {
  const FixedConv conv = FixedConv::of(context.graph, node);
  const ConvShape& shape = conv.shape;
  const auto read = [weights = conv.weights](int64_t output, std::span<int32_t> steps) {
    int64_t index = output * std::ssize(steps);
    for (int32_t& own : steps) own = weights.steps(output, index++);
  };
  const int64_t planes = conv.weights.planes();
  return on_unit(
      context,
      {.node = node,
       .window = shape.window,
       .weights = {shape.outputs, shape.groups, shape.group_inputs(), shape.window.taps(), planes, read},
       .key = context.store.key_of(context.graph, node, {}),
       .has_zero_points = has_zero_points(conv),
       .terms = {has_wide_codes(context.graph.input(node, 0)), planes > 1, conv.input_zero_point, conv.bias,
                 conv.rescale, conv.drop, conv.short_rescale, conv.output}});
}

// One with a single divisor is a depthwise convolution by ones.
TileOption average_on_tiles(const PlanContext& context, const Node& node) {
  const FixedAveragePool pool = FixedAveragePool::of(context.graph, node);
  const Window& window = pool.window;
  if (window.rows.out * window.columns.out == 1) return mean_on_tiles(context, node);
  const auto is_the_first = [&](const Rescale& rescale) {
    return rescale.multiplier == pool.rescale[0].multiplier && rescale.shift == pool.rescale[0].shift;
  };
  if (pool.drop != 0 || !std::ranges::all_of(pool.rescale, is_the_first))
    return TileOption::refused("its windows have several divisors");
  return on_unit(context,
                 {.node = node,
                  .window = window,
                  .weights = {window.channels, window.channels, 1, window.taps(), 1,
                              [](int64_t, std::span<int32_t> steps) { std::ranges::fill(steps, 1); }},
                  .key = {UnitLayer::kOnesKey, window.channels, window.rows.kernel, window.columns.kernel},
                  .terms = {.reads_wide = has_wide_codes(context.graph.input(node, 0)),
                            .input_zero_point = pool.input_zero_point,
                            .rescale = pool.rescale.first(1),
                            .codes = pool.output}});
}

}  // namespace staffa::hexagon
