// The loop over a run of pixels that depthwise convolutions and pools share. A file includes it once for each
// target.
//
// A *reduction* serves kChannels channels. It says how kTaps taps are loaded, and added to a pixel's sum.

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// Calls `visit(channel, weights)`. The last vector overlaps the one before.
template <int64_t kChannels, typename Visit>
HWY_INLINE void for_each_channel_vector(const PixelRun& run, const Visit& visit) {
  const std::byte* weights = run.weights;
  for (int64_t next = 0; next < run.channels; next += kChannels, weights += run.weight_pitch) {
    visit(std::min(next, run.channels - kChannels), weights);
  }
}

// The taps or rows that a reduction takes at once.
template <typename Reduction>
class Inputs {
 public:
  HWY_INLINE Inputs(const PixelRun& run, int64_t tap)
      : run_(run), first_(run.taps[tap]), last_(run.taps[tap + Reduction::kTaps - 1]) {}

  HWY_INLINE auto load(int64_t offset) const {
    return Reduction::load(run_, first_ + offset, last_ + offset);
  }

 private:
  const PixelRun& run_;
  const std::byte* first_;
  const std::byte* last_;
};

template <typename Reduction, int kPixels>
HWY_INLINE void reduce_pixels(const PixelRun& run, int64_t first) {
  for_each_channel_vector<Reduction::kChannels>(
      run, [&](int64_t channel, const std::byte* weights) STAFFA_INLINED {
        typename Reduction::Sum sums[kPixels];
        STAFFA_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = Reduction::start(run.start, channel);
        const int64_t offset = first * run.step + channel * Reduction::kElementBytes;
        for (int64_t tap = 0; tap < run.tap_count; tap += Reduction::kTaps) {
          const auto weight = Reduction::weight(weights, tap);
          const Inputs<Reduction> inputs(run, tap);
          STAFFA_UNROLL for (int p = 0; p < kPixels; ++p) {
            Reduction::add(sums[p], inputs.load(offset + p * run.step), weight);
          }
        }
        Reduction::store(sums, run, run.output.from_row(first), channel);
      });
}

template <template <int64_t> typename Reduction, int64_t kChannels>
void reduce(const PixelRun& given) {
  if constexpr (kChannels > 4) {
    if (given.channels < kChannels) return reduce<Reduction, kChannels / 2>(given);
  }
  // A copy, which no store can alias.
  const PixelRun run = given;
  constexpr int kWide = 6;
  int64_t pixel = 0;
  for (; pixel + kWide <= run.pixels; pixel += kWide) reduce_pixels<Reduction<kChannels>, kWide>(run, pixel);
  for (; pixel + 2 <= run.pixels; pixel += 2) reduce_pixels<Reduction<kChannels>, 2>(run, pixel);
  if (pixel < run.pixels) reduce_pixels<Reduction<kChannels>, 1>(run, pixel);
}

template <typename D, size_t kPixels>
HWY_INLINE void store_pixels(D d, const hn::Vec<D> (&sums)[kPixels], RowsOut output, int64_t channel) {
  for_each_row<kPixels>(output + channel * int64_t{sizeof(hn::TFromD<D>)},
                        [&](int p, RowsOut pixel)
                            STAFFA_INLINED { hn::StoreU(sums[p], d, pixel.row<hn::TFromD<D>>(0)); });
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
