// Convolutions of every kind, and averages over windows, on the matrix unit.
#include <cmath>

#include "backends/hexagon/matrix/unit_windows.h"
#include "backends/hexagon/rules.h"
#include "ops/pool.h"

namespace staffa::hexagon {
namespace {

using dsp::MatrixStore;

struct UnitLayer {
  // The bits that a sum loses, and what is added to it before that.
  int32_t dropped_bits() const { return short_rescale.empty() ? drop : (reads_wide ? 8 : 0); }
  int64_t fine_bias(int64_t output) const {
    if (!short_rescale.empty()) return short_rescale[output].offset * (int64_t{1} << dropped_bits());
    return (bias.empty() ? 0 : bias[output]) * (int64_t{1} << drop) - input_zero_point * blocks->sums[output];
  }
  Rescale rescale_of(int64_t output) const {
    if (!short_rescale.empty()) return short_rescale[output].as_rescale(reads_wide, codes.is_wide);
    return rescale[rescale.size() > 1 ? output : 0];
  }
  int64_t operands() const { return dsp::is_raw(store) && reads_wide ? 2 : 1; }
  int64_t products() const { return operands() * weights.digits; }

  const Node& node;
  UnitWindows windows;
  LayerWeights weights;
  WeightStore::Key key;  // Of all that the weights depend on.
  bool has_weight_zero_points;
  bool reads_wide;
  int32_t input_zero_point;
  std::span<const int32_t> bias;     // It may be empty.
  std::span<const Rescale> rescale;  // It may have one for all.
  int32_t drop;
  std::span<const ShortRescale> short_rescale;
  OutputCodes codes;
  std::shared_ptr<const WeightBlocks> blocks;
  MatrixStore store{};
};

// The keys of the other rules' entries have no negative part.
enum KeyKind : int8_t { kBlocksKey = -1, kPackedKey = -2, kOnesKey = -3 };

WeightStore::Key extended(WeightStore::Key key, const Ints& more) {
  key.insert(key.end(), more.begin(), more.end());
  return key;
}

class LayerWriter {
 public:
  LayerWriter(TileBuilder& tiles, const UnitLayer& layer)
      : tiles_(tiles), builder_(tiles.program()), layer_(layer) {}

  void write() {
    const WeightBlocks& blocks = *layer_.blocks;
    packed_ = builder_.add_weights(extended(layer_.key, {kPackedKey}), blocks.blocks() * blocks.block_bytes(),
                                   [&](std::span<std::byte> packed) { blocks.pack(layer_.weights, packed); });
    const Grid grid = tiles_.plan().outline_of(layer_.node.outputs[0]).grid;
    const bool pairs = layer_.store == MatrixStore::kWideCodes;
    TileForm form = layer_.reads_wide ? TileForm::kLowBytes : TileForm::kPlain;
    if (pairs) form = layer_.reads_wide ? TileForm::kPaired : TileForm::kRaised;
    UnitJob job{.store = layer_.store,
                .operands = layer_.windows.operands(tiles_, layer_.node, grid, form, layer_.input_zero_point),
                .taps = layer_.windows.taps(grid.row_pitch),
                .passes = blocks.passes,
                .load = [this](std::span<const BlockPass> passes) { return load(passes); },
                .output = tiles_.place_output(layer_.node, pairs && layer_.codes.is_wide),
                .codes = layer_.codes};
    if (dsp::is_raw(layer_.store)) {
      job.rescale = add_raw_terms();
    } else {
      add_scale_tables();
    }
    job.run(tiles_);
    tiles_.finish_output(layer_.node);
  }

 private:
  int64_t planes() const { return planes_for(layer_.weights.outputs); }

  void add_scale_tables() {
    const auto words = builder_.add_constant<uint32_t>(2 * planes() * kPlane, terms_);
    // From 16 bits to 8, HVX does the rounding.
    const bool rounds = layer_.codes.is_wide || !layer_.reads_wide;
    for (int64_t c = 0; c < layer_.weights.outputs; ++c) {
      const ShortRescale& own = layer_.short_rescale[c];
      const int64_t place = c / kPlane * 2 * kPlane + c % kPlane;
      words[place] = dsp::table_factor(own.mantissa, own.exponent, rounds);
      words[place + kPlane] = own.offset;
    }
  }

  // A bias has bits below those that the sum drops. All products share one table, whose offset is chosen so
  // that together they add those bits. HVX adds the rest.
  dsp::RescaleSums add_raw_terms() {
    using enum dsp::RescaleSums::Shifts;
    const int32_t drop = layer_.dropped_bits();
    std::vector<int32_t> offsets(planes() * kPlane);
    dsp::RescaleSums command{.drop = narrow(drop)};
    const auto vectors = builder_.add_constant<dsp::ChannelVectors>(planes(), command.channel_vectors);
    for (int64_t c = 0; c < layer_.weights.outputs; ++c) {
      const int64_t bias = layer_.fine_bias(c);
      int64_t low = bias & UINT16_MAX;
      // This undoes a factor of 257, in the 16 bits that may be dropped.
      for (int64_t count = layer_.products(); count > 1; count /= 2) low *= 1 - 256;
      offsets[c] = raw_offset(layer_.store) + static_cast<int32_t>(low & ((1 << drop) - 1));
      const Rescale rescale = layer_.rescale_of(c);
      set_lane(vectors[c / kPlane], c % kPlane, (bias - offsets[c] * worth_of(layer_.products())) >> drop,
               rescale);
      const int64_t largest =
          (std::abs(bias) + layer_.blocks->masses[c] * (layer_.reads_wide ? UINT16_MAX : UINT8_MAX)) >> drop;
      if (rescale.shift != 0)
        command.shifts =
            std::max(command.shifts,
                     rescale.shift > 0 && shift_may_overflow(rescale, largest + 1) ? kLimited : kPlain);
    }
    terms_ = builder_.add_constant(std::as_bytes(std::span(offsets)));
    return command;
  }

  LoadedPasses load(std::span<const BlockPass> passes) {
    const WeightBlocks& blocks = *layer_.blocks;
    const auto count = [](std::span<const BlockPass> some, int64_t digit) {
      int64_t total = 0;
      for (const BlockPass& pass : some) total += pass.blocks(digit);
      return total;
    };
    int64_t bytes = 0;
    for (const BlockPass& pass : passes) bytes += UnitJob::loaded_bytes(pass, layer_.store);
    LoadedPasses loaded;
    dsp::Ref next = tiles_.vtcm().weights.take(bytes);
    for (int64_t digit = 0; digit < layer_.weights.digits; ++digit)
      loaded.weights.push_back(
          std::exchange(next, next + narrow(count(passes, digit) * dsp::kWeightBlockBytes)));
    loaded.tables.assign(layer_.products(), next);

    const int64_t term_bytes = dsp::is_raw(layer_.store) ? dsp::kVectorBytes : dsp::kScaleTableBytes;
    for (int64_t digit = 0; digit < layer_.weights.digits; ++digit) {
      const int64_t before =
          digit * count(blocks.passes, 0) + count({blocks.passes.data(), passes.data()}, digit);
      builder_.emit(
          dsp::LoadWeights{.weights = packed_ + narrow(before * blocks.block_bytes()),
                           .output = loaded.weights[digit],
                           .blocks = narrow(count(passes, digit)),
                           .is_diagonal = blocks.is_diagonal,
                           .terms = terms_ + narrow(passes[0].first_plane * term_bytes),
                           .tables = next,
                           .table_sets = narrow(digit == 0 ? std::ssize(passes) * passes[0].planes : 0),
                           .store = layer_.store});
    }
    return loaded;
  }

  TileBuilder& tiles_;
  ProgramBuilder& builder_;
  const UnitLayer& layer_;
  dsp::Ref packed_{};
  dsp::Ref terms_{};
};

// The HVX rules' packets, from their loops.
double depthwise_packets(const Window& window, const UnitLayer& layer, const CodeWidths& widths) {
  const auto taps = static_cast<double>(window.taps());
  const auto terms = static_cast<double>((layer.has_weight_zero_points ? 2 : 1) *
                                         ceil_div(window.rows.kernel, 4) * window.columns.kernel);
  const bool is_common = terms == 3 && window.columns.kernel == 3;
  double each = is_common ? (widths.output ? 0.36 : 0.3) : 0.55 + 0.11 * terms;
  if (widths.inputs[0] || widths.inputs[1])
    each = window.taps() == 9 && widths.output && !widths.inputs[1]
               ? 0.45
               : 0.3 + 0.05 * taps * (widths.inputs[1] ? 2 : 1);
  return static_cast<double>(window.output_pixels() * window.channels) * each *
         (window.columns.stride > 1 ? 1.3 : 1);
}

double dense_conv_cycles(const PlanContext& context, const Window& window, const UnitLayer& layer) {
  const CodeWidths widths(context.graph, layer.node);
  const LayerWeights& weights = layer.weights;
  if (weights.is_diagonal() && weights.groups > 1)
    return 3 * PlanContext::kJoinCycles + context.cycles_for(depthwise_packets(window, layer, widths));
  const auto pixels = static_cast<double>(window.output_pixels());
  const auto groups = static_cast<double>(weights.groups);
  const auto lanes = static_cast<double>(weights.groups * round_up(weights.group_outputs(), kPlane));
  const int64_t channels = window.channels / weights.groups;
  const auto depth = static_cast<double>(round_up(channels * window.taps(), 4));
  const double products = (widths.inputs[0] ? 2 : 1) * (widths.inputs[1] ? 2 : 1);
  const auto inputs =
      static_cast<double>(window.batch * window.rows.in * window.columns.in * window.channels);
  const double packets = (lanes * std::max(pixels * (depth / 256 + 0.1), depth / 128) + inputs * 0.04 +
                          groups * pixels * (channels % 4 == 0 ? 1 : 7)) *
                             products +
                         (widths.any() ? lanes * pixels * 0.1 : 0);
  return 4 * PlanContext::kJoinCycles * groups + context.cycles_for(packets);
}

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
  const int64_t code_bytes = layer.reads_wide || layer.store == MatrixStore::kWideCodes ? 2 : 1;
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
  const int64_t largest = layer.blocks->largest_product + (int64_t{1} << layer.dropped_bits());
  std::vector<MatrixStore> stores;
  if (!layer.short_rescale.empty())
    stores.push_back(layer.reads_wide || layer.codes.is_wide ? MatrixStore::kWideCodes : MatrixStore::kCodes);
  if (largest < kLargestOfSeveral || !(layer.reads_wide || layer.weights.digits > 1))
    stores.push_back(largest < dsp::kThreeByteOffset ? MatrixStore::kThreeBytes : MatrixStore::kFourBytes);
  return stores;
}

double layer_cycles(const PlanContext& context, const UnitLayer& layer, double pixels) {
  const double input_vectors = static_cast<double>(layer.windows.input_planes()) * pixels / kVectorPixels;
  const bool pairs = layer.store == MatrixStore::kWideCodes;
  // Wide codes mostly come paired from the layer before.
  const bool recodes = pairs != layer.reads_wide;
  const double output_vectors =
      static_cast<double>(planes_for(layer.weights.outputs)) * pixels / kVectorPixels;
  const bool finishes =
      !dsp::is_raw(layer.store) && (pairs != layer.codes.is_wide || has_limits(layer.codes));
  const auto recoding = [&](double vectors) {
    return PlanContext::kJoinCycles + context.cycles_for(3 * vectors);
  };
  return unit_cycles(context, layer.blocks->passes, layer.store, layer.operands(), pixels) +
         layer.windows.preparing_cycles(context, layer.reads_wide) + (recodes ? recoding(input_vectors) : 0) +
         (finishes ? recoding(output_vectors) : 0);
}

TileOption on_unit(const PlanContext& context, const Window& window, UnitLayer layer) {
  const Node& node = layer.node;
  const Shape& shape = context.graph.input(node, 0).shape;
  const std::optional<GridNeeds> needs = layer.windows.needs();
  if (!window.channels_last || (needs && !is_image_of(window, shape)))
    return TileOption::refused("its input is no image");
  TileOption option{.dense_cycles = dense_conv_cycles(context, window, layer),
                    .sources = {layer.windows.source()},
                    .uses_unit = true,
                    .needs = needs};
  const Shape& output = context.graph.output(node).shape;
  const Extent extent = needs ? Extent::of(output) : Extent::flat(output);
  const Grid grid = Grid::of(extent.images, needs.value_or(GridNeeds{1, extent.width}));
  const auto pixels = static_cast<double>(grid.pixels(extent));

  // Looking through the weights of a large layer of one pixel would take long, for nothing.
  const LayerWeights& weights = layer.weights;
  option.cycles =
      std::ceil(pixels / kTilePixels) * 10 *
      static_cast<double>(planes_for(weights.outputs) * planes_for(weights.inputs) * weights.taps);
  if (option.cycles > 2 * option.dense_cycles && !context.target.matrix_unit->is_forced) return option;

  const int64_t deep_blocks = most_deep_blocks(context.target);
  layer.key = extended(layer.key, {deep_blocks, layer.windows.joined_columns(), weights.groups});
  layer.blocks = context.store.find_or_pack<WeightBlocks>(extended(layer.key, {kBlocksKey}), 0, [&] {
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
  option.compile = [best](TileBuilder& tiles) { LayerWriter(tiles, *best).write(); };
  return option;
}

}  // namespace

TileOption convolution_on_tiles(const PlanContext& context, const Node& node) {
  const FixedConv conv = FixedConv::of(context.graph, node);
  const ConvShape& shape = conv.shape;
  const UnitWindows windows(shape.window, shape.groups == 1);
  const int64_t joined = windows.joined_columns();
  const auto read = [weights = conv.weights, joined, inputs = shape.group_inputs(),
                     taps = windows.tap_count()](int64_t output, std::span<int32_t> steps) {
    int64_t index = output * std::ssize(steps);
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t column = 0; column < joined; ++column)
          steps[(column * inputs + input) * taps + tap] = weights.steps(output, index++);
      }
    }
  };
  return on_unit(
      context, shape.window,
      {.node = node,
       .windows = windows,
       .weights = {shape.outputs, shape.groups, shape.group_inputs() * joined, windows.tap_count(),
                   conv.weights.planes(), read},
       .key = context.store.key_of(context.graph, node, {}),
       .has_weight_zero_points = conv.weights.plane_zero_point(conv.weights.planes() - 1, 0) != 128,
       .reads_wide = has_wide_codes(context.graph.input(node, 0)),
       .input_zero_point = conv.input_zero_point,
       .bias = conv.bias,
       .rescale = conv.rescale,
       .drop = conv.drop,
       .short_rescale = conv.short_rescale,
       .codes = conv.output});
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
  return on_unit(context, window,
                 {.node = node,
                  .windows = UnitWindows(window, false),
                  .weights = {window.channels, window.channels, 1, window.taps(), 1,
                              [](int64_t, std::span<int32_t> steps) { std::ranges::fill(steps, 1); }},
                  .key = {kOnesKey, window.channels, window.taps()},
                  .reads_wide = has_wide_codes(context.graph.input(node, 0)),
                  .input_zero_point = pool.input_zero_point,
                  .rescale = pool.rescale.first(1),
                  .codes = pool.output});
}

}  // namespace staffa::hexagon
