// Gives the matrix unit a layer's windows. Each tap is the same run of pixels at another place, so nothing is
// copied for it. The unit has no stride: a strided layer's input is first dealt into phases, each of which
// has every so many rows and columns.
#pragma once

#include "backends/hexagon/matrix/unit_job.h"
#include "ops/window.h"

namespace staffa::hexagon {

class UnitWindows {
 public:
  struct Input {
    int64_t fold;       // At which the window sees it.
    bool is_unfolded;   // Its own tiles have another fold.
    bool can_be_dealt;  // From those tiles.
    // The pixels under the columns of a window of few channels may become the channels of one.
    bool may_join;
    // Its paired codes are followed by a copy that is shifted down by 8 bits, and each tap by one on that
    // copy. The low digits of 16-bit weights then add to the same sums as their high digits.
    bool has_lowered_copy;
  };

  UnitWindows(const Window& window, const Input& input);

  int64_t joined_columns() const { return joined_; }
  int64_t tap_count() const { return std::ssize(rows_.taps) * std::ssize(columns_.taps); }
  // Of all phases and copies.
  int64_t input_planes() const { return dealt_planes() + (input_.has_lowered_copy ? lowered_start() : 0); }

  TileOption::Source source() const;
  std::optional<GridNeeds> needs() const;
  std::vector<TapPlace> taps(int64_t row_pitch) const;
  // Of dealing the input, or of filling its border.
  double preparing_cycles(const PlanContext& context, bool is_wide) const;

  // The node's input in `form`, on `grid`, with the padding in place. For kLowBytes, the high bytes follow.
  std::vector<TileTensor> operands(TileBuilder& tiles, const Node& node, const Grid& grid, TileForm form,
                                   int32_t zero_point) const;

 private:
  struct Axis {
    struct Tap {
      int64_t phase;
      int64_t offset;
    };
    struct Phase {
      int64_t first;
      int64_t size;
    };

    explicit Axis(const WindowAxis& given);
    // The least that holds a phase and its border.
    int64_t pitch(int64_t size) const { return std::max(size + before, axis.out + after); }

    WindowAxis axis;
    std::vector<Tap> taps;
    std::vector<Phase> phases;
    int64_t before = 0;  // How far the taps reach.
    int64_t after = 0;
    int64_t longest = 0;
    bool reads_padding = false;
  };

  int64_t phase_count() const { return std::ssize(rows_.phases) * std::ssize(columns_.phases); }
  int64_t phase_planes() const { return planes_for(window_.channels * joined_); }
  int64_t dealt_planes() const { return phase_count() * phase_planes(); }
  // The copy has another border, so a spare plane parts the two.
  int64_t lowered_start() const { return dealt_planes() + (reads_padding() ? 1 : 0); }
  TileTensor with_lowered_copy(TileBuilder& tiles, const TileTensor& paired) const;
  std::vector<TileTensor> padded(TileBuilder& tiles, const Node& node, const Grid& grid, TileForm form,
                                 int32_t zero_point) const;
  bool reads_padding() const { return rows_.reads_padding || columns_.reads_padding; }
  PixelSource pixels_to_deal(TileBuilder& tiles, const Node& node, int32_t zero_point) const;
  TileTensor dealt(TileBuilder& tiles, const Node& node, const Grid& grid, int32_t zero_point) const;

  Window window_;
  Input input_;
  int64_t joined_;
  Axis rows_;
  Axis columns_;
  bool is_in_place_;
};

}  // namespace staffa::hexagon
