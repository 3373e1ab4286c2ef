#include "backends/hexagon/matrix/unit_layer.h"

#include "backends/hexagon/rules.h"

namespace staffa::hexagon {
namespace {

using dsp::MatrixStore;

class LayerWriter {
 public:
  LayerWriter(TileBuilder& tiles, const UnitLayer& layer)
      : tiles_(tiles), builder_(tiles.program()), layer_(layer) {}

  void write() {
    const WeightBlocks& blocks = *layer_.blocks;
    packed_ =
        builder_.add_weights(layer_.key_with({UnitLayer::kPackedKey}), blocks.blocks() * blocks.block_bytes(),
                             [&](std::span<std::byte> packed) { blocks.pack(layer_.weights, packed); });
    const Grid grid = tiles_.plan().outline_of(layer_.node.outputs[0]).grid;
    const bool pairs = layer_.store == MatrixStore::kWideCodes;
    TileForm form = layer_.terms.reads_wide ? TileForm::kLowBytes : TileForm::kPlain;
    if (pairs) form = layer_.terms.reads_wide ? TileForm::kPaired : TileForm::kRaised;
    UnitJob job{
        .store = layer_.store,
        .operands = layer_.windows.operands(tiles_, layer_.node, grid, form, layer_.terms.input_zero_point),
        .taps = layer_.windows.taps(grid.row_pitch),
        .passes = blocks.passes,
        .load = [this](std::span<const BlockPass> passes) { return load(passes); },
        .output = tiles_.place_output(layer_.node, pairs && layer_.terms.codes.is_wide),
        .codes = layer_.terms.codes};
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
    const bool rounds = layer_.terms.codes.is_wide || !layer_.terms.has_wide_sums();
    for (int64_t c = 0; c < layer_.weights.outputs; ++c) {
      const ShortRescale& own = layer_.terms.short_of(c);
      const int64_t place = c / kPlane * 2 * kPlane + c % kPlane;
      words[place] = dsp::table_factor(own.mantissa, own.exponent, rounds);
      words[place + kPlane] = own.offset;
    }
  }

  // A bias has bits below those that the sum drops. All products share one table, whose offset is chosen so
  // that together they add those bits. HVX adds the rest.
  dsp::RescaleSums add_raw_terms() {
    using enum dsp::RescaleSums::Shifts;
    const int32_t drop = layer_.terms.dropped_bits();
    std::vector<int32_t> offsets(planes() * kPlane);
    dsp::RescaleSums command{.drop = narrow(drop)};
    const auto vectors = builder_.add_constant<dsp::ChannelVectors>(planes(), command.channel_vectors);
    for (int64_t c = 0; c < layer_.weights.outputs; ++c) {
      const int64_t bias = layer_.terms.fine_bias(c, layer_.blocks->sums[c]);
      int64_t low = bias & UINT16_MAX;
      // This undoes a factor of 257, in the 16 bits that may be dropped.
      for (int64_t count = layer_.products(); count > 1; count /= 2) low *= 1 - 256;
      offsets[c] = raw_offset(layer_.store) + static_cast<int32_t>(low & ((1 << drop) - 1));
      const Rescale rescale = layer_.terms.rescale_of(c);
      set_lane(vectors[c / kPlane], c % kPlane, (bias - offsets[c] * worth_of(layer_.products())) >> drop,
               rescale);
      const int64_t largest =
          (std::abs(bias) + layer_.blocks->masses[c] * (layer_.terms.reads_wide ? UINT16_MAX : UINT8_MAX)) >>
          drop;
      if (rescale.shift != 0) {
        command.shifts =
            std::max(command.shifts,
                     rescale.shift > 0 && shift_may_overflow(rescale, largest + 1) ? kLimited : kPlain);
      }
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
    for (int64_t digit = 0; digit < layer_.weights.digits; ++digit) {
      loaded.weights.push_back(
          std::exchange(next, next + narrow(count(passes, digit) * dsp::kWeightBlockBytes)));
    }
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

}  // namespace

void UnitLayer::write(TileBuilder& tiles) const { LayerWriter(tiles, *this).write(); }

}  // namespace staffa::hexagon
