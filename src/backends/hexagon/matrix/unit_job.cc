#include "backends/hexagon/matrix/unit_job.h"

#include <cmath>

#include "backends/hexagon/rules.h"

namespace staffa::hexagon {
namespace {

using dsp::MatrixStore;

// Consecutive passes that one command does for each product.
struct PassGroup {
  int64_t first_plane() const { return passes.front().first_plane; }
  int64_t planes() const { return std::ssize(passes) * passes.front().planes; }

  std::span<const BlockPass> passes;
  std::vector<dsp::MatrixProduct> commands;  // For each digit, with its steps.
  std::optional<LoadedPasses> loaded;
};

class JobWriter {
 public:
  JobWriter(TileBuilder& tiles, const UnitJob& job)
      : job_(job),
        builder_(tiles.program()),
        vtcm_(tiles.vtcm()),
        input_(job.operands[0]),
        tile_pixels_(tile_pixels_for(job.store)),
        halo_(Halo::of(job.taps, tile_pixels_)),
        stages_(!std::ranges::all_of(job.operands,
                                     [&](const TileTensor& operand) { return can_be_read(operand); })),
        is_direct_(stores_in_place()),
        chunk_tiles_(tiles_per_chunk()) {}

  void write() {
    std::vector<PassGroup> groups = group_passes();
    int64_t all_bytes = 0;
    for (const BlockPass& pass : job_.passes) all_bytes += loaded_bytes(pass) + kTileBytes;
    const bool keeps_weights = all_bytes <= vtcm_.weights.capacity() / 2;
    for (int64_t first = 0; first < all_tiles(); first += chunk_tiles_) {
      const int64_t tiles = std::min(chunk_tiles_, all_tiles() - first);
      const std::vector<dsp::Ref> inputs = inputs_at(first, tiles);
      for (PassGroup& group : groups) {
        if (!group.loaded || !keeps_weights) group.loaded = job_.load(group.passes);
        write_piece(group, *group.loaded, inputs, first, tiles);
      }
    }
  }

 private:
  int64_t all_tiles() const { return ceil_div(job_.output.pixels(), tile_pixels_); }
  int64_t stores() const { return dsp::stores_per_tile(job_.store); }
  int64_t loaded_bytes(const BlockPass& pass) const { return UnitJob::loaded_bytes(pass, job_.store); }
  // For one tile of one plane.
  int64_t result_bytes() const { return is_direct_ ? 0 : job_.products() * stores() * kTileBytes; }
  int64_t input_plane_pixels() const {
    return stages_ ? halo_.before + chunk_tiles_ * tile_pixels_ + halo_.after : input_.grid.plane_pitch;
  }

  bool can_be_read(const TileTensor& operand) const {
    return operand.start.region == dsp::Region::kTiles &&
           (!halo_.shifts || vtcm_.is_in_one_page(operand.start, operand.bytes()));
  }

  bool stores_in_place() const {
    return !dsp::is_raw(job_.store) && job_.output.start.region == dsp::Region::kTiles &&
           job_.output.is_wide == (job_.store == MatrixStore::kWideCodes) && !has_limits(job_.codes);
  }

  int64_t tiles_per_chunk() const {
    int64_t most = all_tiles();
    if (!is_direct_) most = std::min(most, vtcm_.results.capacity() / 2 / (2 * result_bytes()));
    if (stages_) {
      const auto fitting = [&](int64_t bytes) {
        const int64_t pixels = bytes / (std::ssize(job_.operands) * input_.planes * input_.pixel_bytes());
        return (pixels - halo_.before - halo_.after) / tile_pixels_;
      };
      // Every chunk copies its halo and may load all the weights, which is worse than to wait for the copy.
      constexpr int64_t kFewTiles = 8;
      const int64_t in_half = fitting(vtcm_.operands.capacity() / 2);
      most = std::min(most, in_half >= kFewTiles ? in_half : fitting(vtcm_.operands.capacity()));
    }
    return ceil_div(all_tiles(), ceil_div(all_tiles(), std::max<int64_t>(most, 1)));
  }

  std::vector<PassGroup> group_passes() {
    std::vector<PassGroup> groups;
    for (std::span<const BlockPass> rest = job_.passes; !rest.empty();) {
      size_t count = 1;
      for (int64_t bytes = loaded_bytes(rest[0]); count < rest.size() && rest[count].planes == rest[0].planes;
           ++count) {
        bytes += loaded_bytes(rest[count]);
        const int64_t planes = static_cast<int64_t>(count + 1) * rest[0].planes;
        if (bytes > vtcm_.weights.capacity() / 2 ||
            planes * chunk_tiles_ * result_bytes() > vtcm_.results.capacity() / 2)
          break;
      }
      PassGroup& group = groups.emplace_back(rest.first(count));
      for (size_t digit = 0; digit < rest[0].steps.size(); ++digit)
        group.commands.push_back(with_steps(group.passes, digit));
      rest = rest.subspan(count);
    }
    return groups;
  }

  // Paired codes are addressed as positions, two for each pixel.
  uint32_t offset_of(const BlockStep& step) const {
    const TapPlace& tap = job_.taps[step.tap];
    const int64_t pixel = (tap.planes + step.input_plane) * input_plane_pixels() + halo_.before + tap.pixels;
    return narrow(input_.is_paired ? pixel / 2 * dsp::kVectorBytes + pixel % 2 * 2 : pixel * kPlane);
  }

  // A pass shares the steps of the one before it where they differ only in their start.
  dsp::MatrixProduct with_steps(std::span<const BlockPass> passes, size_t digit) {
    dsp::MatrixProduct command{.pass_count = narrow(std::ssize(passes)),
                               .store = job_.store,
                               .is_deep = passes[0].planes == 2,
                               .shifts = halo_.shifts};
    std::vector<dsp::MatrixProduct::Pass> headers;
    std::vector<uint32_t> steps;
    for (const BlockPass& pass : passes) {
      const uint32_t start =
          narrow(pass.steps[digit][0].input_plane * input_plane_pixels() * input_.pixel_bytes());
      std::vector<uint32_t> own;
      for (const BlockStep& step : pass.steps[digit]) own.push_back(offset_of(step) - start);
      if (headers.empty() || !std::ranges::equal(own, std::span(steps).subspan(headers.back().first_step)))
        steps.insert(steps.end(), own.begin(), own.end());
      headers.push_back({narrow(std::ssize(steps) - std::ssize(own)), narrow(std::ssize(own)), start});
      command.reach = std::max(command.reach, start + std::ranges::max(own));
      command.weight_blocks += narrow(pass.blocks(digit));
    }
    command.passes = builder_.add_constant(std::as_bytes(std::span(headers)));
    command.steps = builder_.add_constant(std::as_bytes(std::span(steps)));
    command.step_count = narrow(std::ssize(steps));
    return command;
  }

  // For each operand, where the halo before the first tile starts.
  std::vector<dsp::Ref> inputs_at(int64_t first, int64_t tiles) {
    std::vector<dsp::Ref> inputs;
    inputs.reserve(job_.operands.size());
    for (const TileTensor& operand : job_.operands)
      inputs.push_back(operand.at(0, first * tile_pixels_ - halo_.before));
    if (!stages_) return inputs;
    const int64_t pitch = input_plane_pixels() * input_.pixel_bytes();
    dsp::Ref copy = vtcm_.operands.take(std::ssize(inputs) * input_.planes * pitch);
    for (dsp::Ref& input : inputs) {
      builder_.emit(
          dsp::Recode{.input = input,
                      .is_wide = input_.is_wide,
                      .runs = narrow(input_.planes),
                      .vectors = narrow((halo_.before + tiles * tile_pixels_ + halo_.after) / kVectorPixels),
                      .input_pitch = narrow(input_.plane_bytes()),
                      .output_pitch = narrow(pitch),
                      .output = copy,
                      .high = UINT16_MAX});
      input = std::exchange(copy, copy + narrow(input_.planes * pitch));
    }
    return inputs;
  }

  void write_piece(const PassGroup& group, const LoadedPasses& loaded, std::span<const dsp::Ref> inputs,
                   int64_t first, int64_t tiles) {
    const dsp::Ref output = job_.output.at(group.first_plane(), first * tile_pixels_);
    const int64_t plane_pitch = is_direct_ ? job_.output.plane_bytes() : tiles * kTileBytes;
    const int64_t byte_pitch = is_direct_ ? 0 : group.planes() * plane_pitch;
    const dsp::Ref results =
        is_direct_ ? output : vtcm_.results.take(job_.products() * stores() * byte_pitch);
    for (int64_t product = 0; product < job_.products(); ++product) {
      const int64_t digits = std::ssize(group.commands);
      dsp::MatrixProduct command = group.commands[product % digits];
      command.input = inputs[product / digits];
      command.tiles = narrow(tiles);
      command.weights = loaded.weights[product % digits];
      command.tables = loaded.tables[product];
      command.output = results + narrow(product * stores() * byte_pitch);
      command.plane_pitch = narrow(plane_pitch);
      command.byte_pitch = narrow(byte_pitch);
      builder_.emit(command);
    }
    if (is_direct_) return;
    const uint32_t planes = narrow(std::min(group.planes(), job_.output.planes - group.first_plane()));
    const uint32_t vectors = narrow(
        ceil_div(std::min(tiles * tile_pixels_, job_.output.pixels() - first * tile_pixels_), kVectorPixels));
    if (!dsp::is_raw(job_.store)) return finish_codes(results, plane_pitch, planes, vectors, output);
    dsp::RescaleSums command = job_.rescale;
    if (command.is_uniform == 0) {
      command.channel_vectors =
          command.channel_vectors + narrow(group.first_plane() * int64_t{sizeof(dsp::ChannelVectors)});
    }
    command.sums = results;
    command.store = job_.store;
    command.products = narrow(job_.products());
    command.planes = planes;
    command.plane_pitch = narrow(plane_pitch);
    command.byte_pitch = narrow(byte_pitch);
    command.vectors = vectors;
    command.codes = to_dsp(job_.codes);
    command.output = output;
    command.output_pitch = narrow(job_.output.plane_bytes());
    builder_.emit(command);
  }

  void finish_codes(dsp::Ref results, int64_t pitch, uint32_t planes, uint32_t vectors, dsp::Ref output) {
    using enum dsp::Recode::Change;
    const bool is_wide = job_.store == MatrixStore::kWideCodes;
    builder_.emit(dsp::Recode{.input = results,
                              .is_wide = is_wide,
                              .runs = planes,
                              .vectors = vectors,
                              .input_pitch = narrow(pitch),
                              .output_pitch = narrow(job_.output.plane_bytes()),
                              .output = output,
                              .change = is_wide && !job_.output.is_wide ? kFromHighBytes : kNone,
                              .order = order_between(is_wide, job_.output.is_paired),
                              .low = narrow(job_.codes.low),
                              .high = narrow(job_.codes.high)});
  }

  const UnitJob& job_;
  ProgramBuilder& builder_;
  Vtcm& vtcm_;
  const TileTensor& input_;
  int64_t tile_pixels_;
  Halo halo_;
  bool stages_;     // The input is copied to the operands' ring, a chunk at a time.
  bool is_direct_;  // The unit stores the output itself.
  int64_t chunk_tiles_;
};

}  // namespace

Halo Halo::of(std::span<const TapPlace> taps, int64_t tile_pixels) {
  Halo halo;
  for (const TapPlace& tap : taps) {
    halo.shifts = halo.shifts || tap.pixels % tile_pixels != 0;
    halo.before = std::max(halo.before, round_up(std::max<int64_t>(-tap.pixels, 0), kTilePixels));
    halo.after = std::max(halo.after, tap.pixels);
  }
  if (halo.shifts || halo.after > 0) halo.after = (halo.after / kTilePixels + 1) * kTilePixels;
  return halo;
}

int64_t UnitJob::loaded_bytes(const BlockPass& pass, MatrixStore store) {
  int64_t bytes = pass.planes * dsp::stores_per_tile(store) * dsp::kScaleTableBytes;
  for (size_t digit = 0; digit < pass.steps.size(); ++digit)
    bytes += pass.blocks(digit) * dsp::kWeightBlockBytes;
  return bytes;
}

void UnitJob::run(TileBuilder& tiles) const { JobWriter(tiles, *this).write(); }

double unit_cycles(const PlanContext& context, std::span<const BlockPass> passes, MatrixStore store,
                   int64_t operands, double pixels) {
  constexpr int64_t kMultiply = 8;
  constexpr int64_t kStepPackets = 4;
  constexpr int64_t kStore = 24;
  int64_t tile = 0;
  int64_t blocks = 0;
  double planes = 0;
  for (const BlockPass& pass : passes) {
    for (size_t digit = 0; digit < pass.steps.size(); ++digit) {
      tile +=
          operands * (kMultiply * pass.blocks(digit) + kStepPackets * (std::ssize(pass.steps[digit]) + 2) +
                      kStore * pass.planes * dsp::stores_per_tile(store));
      blocks += pass.blocks(digit);
    }
    planes += static_cast<double>(pass.planes);
  }
  const double tiles = std::ceil(pixels / static_cast<double>(tile_pixels_for(store)));
  const double each_vector = 7 + 5 * static_cast<double>(operands * std::ssize(passes[0].steps));
  const double finishing = dsp::is_raw(store)
                               ? PlanContext::kJoinCycles +
                                     context.cycles_for(planes * (pixels / kVectorPixels * each_vector + 40))
                               : 0;
  return PlanContext::kJoinCycles + tiles * static_cast<double>(tile) +
         50.0 * static_cast<double>(operands * std::ssize(passes)) +
         context.cycles_for(9 * static_cast<double>(blocks)) + finishing;
}

}  // namespace staffa::hexagon
