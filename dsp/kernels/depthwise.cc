// Depthwise convolution, a band of rows at a time: the band's quads are made, and then each chunk's weights
// go over all of them. See the command for the terms.
#include "kernels/requantize.h"
#include "kernels/stream.h"

namespace staffa::dsp {
namespace {

constexpr uint32_t kQuadBytes = 4;

template <bool kAligned>
void interleave(const uint8_t* const (&rows)[4], Vector* __restrict quads, uint32_t vectors) {
  const auto read = [](const uint8_t* at) {
    return kAligned ? *reinterpret_cast<const Vector*>(at) : load(at);
  };
  const uint8_t* const starts[] = {rows[0], rows[1], rows[2], rows[3]};
  for (uint32_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes, quads += 4) {
    interleave_four<1>(read(starts[0] + at), read(starts[1] + at), read(starts[2] + at), read(starts[3] + at),
                       quads);
  }
}

// Some of one chunk's groups, in each row of a band.
struct Sweep {
  const uint8_t* quads;
  uint32_t lane_offsets[4];  // Of the quads behind each 32 outputs.
  uint32_t column_step;      // From tap to tap.
  uint32_t quad_step;        // From group to group.
  uint32_t quad_row_step;
  uint8_t* output;
  uint32_t output_step;
  uint32_t output_row_step;
  uint32_t groups;
  uint32_t rows;
  uint32_t codes;  // Of output in each group.
  const Vector* weights;
  const ChannelVectors* channels;
};

// Turns 128 results into codes in two parts, so that a loop can put other work in between.
template <bool kWide, bool kShort = false>
class Finisher {
 public:
  explicit Finisher(const OutputCodes& codes)
      : packer_(codes),
        zero_point_(Q6_V_vsplat_R(codes.zero_point)),
        low_(Q6_Vh_vsplat_R(codes.low)),
        high_(Q6_Vh_vsplat_R(codes.high)) {}

  CodePacker::Halves to_halves(const Vector (&steps)[4]) const {
    if constexpr (!kWide) return CodePacker::to_halves(steps);
    const auto centred = [&](uint32_t j) { return Q6_Vw_vadd_VwVw_sat(steps[j], zero_point_); };
    return {Q6_Vuh_vpack_VwVw_sat(centred(1), centred(0)), Q6_Vuh_vpack_VwVw_sat(centred(3), centred(2))};
  }

  // Stores all of them, or the first `count`.
  template <bool kWhole>
  void put(uint8_t* to, const CodePacker::Halves& halves, uint32_t count) const {
    if constexpr (!kWide) {
      const Vector codes = kShort ? packer_.finish_codes(halves) : packer_.finish(halves);
      return kWhole ? store(to, codes) : store_prefix(to, codes, count);
    }
    const auto limited = [&](Vector codes) {
      return Q6_Vuh_vmin_VuhVuh(Q6_Vuh_vmax_VuhVuh(codes, low_), high_);
    };
    if (!kWhole && count <= kHalfLanes) return store_prefix(to, limited(halves.first), 2 * count);
    store(to, limited(halves.first));
    kWhole ? store(to + kVectorBytes, limited(halves.second))
           : store_prefix(to + kVectorBytes, limited(halves.second), 2 * count - kVectorBytes);
  }

 private:
  CodePacker packer_;
  Vector zero_point_;
  Vector low_;
  Vector high_;
};

// One loop over rows and groups together, since a row may have few. `steps_at(quads)` gives a group's
// results, which are packed and stored during the next group's multiplies.
template <bool kWhole>
[[gnu::always_inline]] inline void for_each_group(const Sweep& sweep, const auto& finisher,
                                                  const auto& steps_at) {
  const uint8_t* quads = sweep.quads;
  uint8_t* output = sweep.output;
  const uint32_t quad_jump = sweep.quad_row_step - (sweep.groups - 1) * sweep.quad_step;
  const uint32_t output_jump = sweep.output_row_step - (sweep.groups - 1) * sweep.output_step;
  const auto put = [&](uint8_t* to, const CodePacker::Halves& halves) {
    finisher.template put<kWhole>(to, halves, sweep.codes);
  };
  // A group's address is found a turn ahead, so that its loads need not wait.
  uint32_t left_in_row = sweep.groups;
  const auto advance = [&] {
    const bool ends_row = --left_in_row == 0;
    left_in_row = ends_row ? sweep.groups : left_in_row;
    quads += ends_row ? quad_jump : sweep.quad_step;
    return ends_row ? output_jump : sweep.output_step;
  };
  CodePacker::Halves done = steps_at(quads);
  uint32_t output_step = advance();
#pragma clang loop pipeline(disable) unroll(disable)
  for (uint32_t left = sweep.rows * sweep.groups - 1; left > 0; --left) {
    const CodePacker::Halves next = steps_at(quads);
    put(output, done);
    done = next;
    output += output_step;
    output_step = advance();
  }
  put(output, done);
}

// Three columns of one quad, whose weights stay in registers. `kShort` is only for 8-bit outputs.
template <bool kWide, bool kWhole, bool kShort, bool kAligned>
[[gnu::noinline]] void sweep_three_columns(const Depthwise& command, const Sweep& given) {
  const Sweep sweep = given;
  const Finisher<kWide, kShort> finisher(command.codes);
  const ShortRescaler short_rescaled(sweep.channels[0], sweep.channels[1], sweep.channels[2],
                                     sweep.channels[3]);
  Vector weights[12];
  Vector multipliers[4];
#pragma unroll
  for (uint32_t i = 0; i < 12; ++i) weights[i] = sweep.weights[i];
#pragma unroll
  for (uint32_t j = 0; j < 4; ++j) {
    multipliers[j] = as_vector(sweep.channels[j].multiplier);
  }
  for_each_group<kWhole>(sweep, finisher, [&](const uint8_t* quads) {
    Vector steps[4];
#pragma unroll
    for (uint32_t j = 0; j < 4; ++j) {
      Vector sum = as_vector(sweep.channels[j].bias);
#pragma unroll
      for (uint32_t column = 0; column < 3; ++column) {
        sum = Q6_Vw_vrmpyacc_VwVubVb(
            sum,
            Way<kAligned>::template read<false>(quads + sweep.lane_offsets[j] + column * sweep.column_step),
            weights[4 * column + j]);
      }
      if constexpr (kWide) sum = Q6_Vw_vasl_VwVw(sum, as_vector(sweep.channels[j].shift));
      steps[j] = kShort ? sum : multiply_q31(sum, multipliers[j]);
    }
    return kShort ? short_rescaled(steps) : finisher.to_halves(steps);
  });
}

template <bool kWide, bool kAligned>
[[gnu::noinline]] void sweep_any_window(const Depthwise& command, const Sweep& given) {
  const Sweep sweep = given;
  const Finisher<kWide> finisher(command.codes);
  const uint32_t columns = command.windows.columns.kernel;
  const uint32_t parts = command.parts;
  const uint32_t line_bytes = command.line_bytes;
  const uint32_t row_quads = command.row_quads();
  for_each_group<false>(sweep, finisher, [&](const uint8_t* quads) {
    Vector sums[4];
#pragma unroll
    for (uint32_t j = 0; j < 4; ++j) sums[j] = as_vector(sweep.channels[j].bias);
    const Vector* weights = sweep.weights;
    for (uint32_t part = 0; part < parts; ++part) {
#pragma nounroll
      for (uint32_t quad = 0; quad < row_quads; ++quad) {
        const uint8_t* tap = quads + quad * line_bytes;
#pragma nounroll
        for (uint32_t column = 0; column < columns; ++column, tap += sweep.column_step, weights += 4) {
#pragma unroll
          for (uint32_t j = 0; j < 4; ++j) {
            sums[j] = Q6_Vw_vrmpyacc_VwVubVb(
                sums[j], Way<kAligned>::template read<false>(tap + sweep.lane_offsets[j]), weights[j]);
          }
        }
      }
    }
#pragma unroll
    for (uint32_t j = 0; j < 4; ++j) {
      sums[j] = rescale(sums[j], as_vector(sweep.channels[j].multiplier), as_vector(sweep.channels[j].shift));
    }
    return finisher.to_halves(sums);
  });
}

template <bool kWide>
class Bands {
 public:
  Bands(const Depthwise& command, const Worker& worker)
      : command_(command),
        worker_(worker),
        pixel_bytes_(command.windows.channels * kQuadBytes),
        row_step_(command.row_quads() * command.line_bytes),
        lead_(vectors_for(command.left * pixel_bytes_) * kVectorBytes),
        lines_(worker.at(command.quads) + worker.index * command.band_rows * row_step_) {}

  void run() const {
    const Windows& windows = command_.windows;
    const Share share = worker_.share(windows.output_rows());
    const uint32_t row_bytes = windows.columns.out * windows.channels;
    uint32_t image = share.begin / windows.rows.out;
    uint32_t y = share.begin - image * windows.rows.out;
    for (uint32_t first = share.begin; first < share.end; first += command_.band_rows) {
      const uint32_t rows = least(command_.band_rows, share.end - first);
      for (uint32_t row = 0; row < rows; ++row) {
        for (uint32_t quad = 0; quad < command_.row_quads(); ++quad) {
          make_line(lines_ + row * row_step_ + quad * command_.line_bytes, image, y, quad);
        }
        if (++y == windows.rows.out) {
          y = 0;
          ++image;
        }
      }
      uint8_t* output = worker_.at(command_.output) + first * row_bytes * kCodeBytes;
      multiply(output, rows);
      if constexpr (!kWide)
        run_epilogue(command_.epilogue, worker_, output, first * row_bytes, rows * row_bytes);
    }
  }

 private:
  static constexpr uint32_t kCodeBytes = kWide ? 2 : 1;  // Of the output.

  // The input starts at an aligned place in the line, with the padding on either side.
  void make_line(uint8_t* line, uint32_t image, uint32_t y, uint32_t quad) const {
    const Windows& windows = command_.windows;
    const uint8_t* fill_row = worker_.at(command_.fill_row);
    const uint8_t* rows[4];
#pragma unroll
    for (uint32_t i = 0; i < 4; ++i) {
      const uint32_t source = y * windows.rows.stride + (4 * quad + i) * windows.rows.dilation - command_.top;
      const bool is_inside = source < windows.rows.in && 4 * quad + i < windows.rows.kernel;
      rows[i] = is_inside
                    ? worker_.at(windows.input) + (image * windows.rows.in + source) * windows.row_bytes()
                    : fill_row;
    }
    auto* quads = reinterpret_cast<Vector*>(line + lead_);
    (are_aligned(rows[0], rows[1], rows[2], rows[3])
         ? interleave<true>
         : interleave<false>)(rows, quads, vectors_for(windows.row_bytes()));

    const Vector fill = Q6_Vb_vsplat_R(*fill_row);
    const WindowAxis& columns = windows.columns;
    const uint32_t span = (columns.out - 1) * columns.stride + (columns.kernel - 1) * columns.dilation + 1;
    const uint32_t end = (span - least(span, command_.left)) * pixel_bytes_;
    for (uint32_t at = 0; at < lead_; at += kVectorBytes) *reinterpret_cast<Vector*>(line + at) = fill;
    for (uint32_t at = columns.in * pixel_bytes_; at < end; at += kVectorBytes) {
      store(line + lead_ + at, fill);
    }
  }

  auto three_columns_kernel(bool is_whole) const {
    void (*kernel)(const Depthwise&, const Sweep&) = nullptr;
    with_flags(
        [&]<bool kWhole, bool kShort, bool kAligned> {
          kernel = sweep_three_columns < kWide, kWhole, kShort && !kWide, kAligned > ;
        },
        is_whole, command_.is_short != 0, are_aligned(pixel_bytes_));
    return kernel;
  }

  void multiply(uint8_t* output, uint32_t rows) const {
    const Windows& windows = command_.windows;
    const WindowAxis& columns = windows.columns;
    const uint32_t group_bytes = command_.group_pixels * windows.channels;
    const uint32_t row_bytes = columns.out * windows.channels;
    const uint32_t whole_groups = columns.out / command_.group_pixels;
    const uint32_t rest = row_bytes - whole_groups * group_bytes;
    const uint32_t chunk_weights = 4 * command_.parts * command_.row_quads() * columns.kernel;
    const bool is_common = chunk_weights == 12 && columns.kernel == 3 && command_.has_shifts == 0;
    Sweep sweep{.column_step = columns.dilation * pixel_bytes_,
                .quad_step = command_.group_pixels * columns.stride * pixel_bytes_,
                .quad_row_step = row_step_,
                .output_step = group_bytes * kCodeBytes,
                .output_row_step = row_bytes * kCodeBytes,
                .rows = rows,
                .weights = worker_.at<Vector>(command_.weights),
                .channels = worker_.at<ChannelVectors>(command_.channel_vectors)};
    const auto run_groups = [&](uint32_t start, uint32_t first, uint32_t count, uint32_t bytes) {
      sweep.quads = lines_ + lead_ - command_.left * pixel_bytes_ + first * sweep.quad_step;
      sweep.output = output + (first * group_bytes + start) * kCodeBytes;
      sweep.groups = count;
      sweep.codes = least(bytes, kVectorBytes);
      if (count == 0) return;
      if (!is_common) {
        return (are_aligned(pixel_bytes_) ? sweep_any_window<kWide, true>
                                          : sweep_any_window<kWide, false>)(command_, sweep);
      }
      three_columns_kernel(bytes >= kVectorBytes)(command_, sweep);
    };
    uint32_t skipped = 0;
    uint32_t pixel_end = windows.channels;
    for (uint32_t start = 0; start < group_bytes;
         start += kVectorBytes, sweep.weights += chunk_weights, sweep.channels += 4) {
      for (uint32_t j = 0; j < 4; ++j) {
        // With a stride, the quads of the pixels in between are passed over.
        const uint32_t byte = start + j * kWordLanes;
        for (; columns.stride > 1 && pixel_end <= byte && pixel_end < group_bytes;
             pixel_end += windows.channels) {
          skipped += (columns.stride - 1) * pixel_bytes_;
        }
        sweep.lane_offsets[j] = byte * kQuadBytes + skipped;
      }
      const bool rest_is_whole = rest >= start + kVectorBytes;
      run_groups(start, 0, whole_groups + (rest_is_whole ? 1 : 0), group_bytes - start);
      if (rest > start && !rest_is_whole) run_groups(start, whole_groups, 1, rest - start);
    }
  }

  const Depthwise& command_;
  const Worker& worker_;
  uint32_t pixel_bytes_;
  uint32_t row_step_;
  uint32_t lead_;
  uint8_t* lines_;
};

}  // namespace

void run(const Depthwise& depthwise, const Worker& worker) {
  depthwise.codes.is_wide != 0 ? Bands<true>(depthwise, worker).run() : Bands<false>(depthwise, worker).run();
}

}  // namespace staffa::dsp
