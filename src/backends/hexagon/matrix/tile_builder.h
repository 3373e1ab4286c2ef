// What the rules that work on tiles use to write their commands: it places tiled tensors, and converts
// between their forms.
#pragma once

#include "backends/hexagon/matrix/tile_plan.h"
#include "backends/hexagon/matrix/vtcm.h"

namespace staffa::hexagon {

enum class TileForm : uint8_t {
  kPlain,
  kPaired,
  kRaised,    // 8-bit codes as the high bytes of wide ones, paired.
  kLowBytes,  // These two are of wide codes, and plain.
  kHighBytes,
};

// Evenly spaced pixels, for dsp::MakeTiles. Strides are in bytes.
struct PixelSource {
  static PixelSource of(const TileTensor& plain);
  static PixelSource dense(dsp::Ref start, const Extent& extent, int64_t channels, bool is_wide);

  // Every so many rows and columns, from a first one on.
  PixelSource every(int64_t first_row, int64_t row_step, int64_t first_column, int64_t column_step) const;
  dsp::MakeTiles copy_to(const dsp::TileImage& output) const;

  dsp::Ref start;
  int64_t plane_stride;
  int64_t image_stride;
  int64_t row_stride;
  int64_t pixel_stride;
  int64_t last_bytes;
};

class TileBuilder {
 public:
  // The plan's nodes are taken from the other rules.
  TileBuilder(ProgramBuilder& builder, const TilePlan& plan, std::span<const Node> nodes);

  ProgramBuilder& program() const { return builder_; }
  const TilePlan& plan() const { return plan_; }
  Vtcm& vtcm() { return vtcm_; }

  // Does nothing for a node that an earlier one's commands have done.
  void compile(const Node& node);

  // It is made if the value lacks that form.
  TileTensor tiles_of(ValueId id, TileForm form);
  bool has(ValueId id, TileForm form) const { return forms_.contains({id, form}); }
  // Its plain tiles if it is made as tiles that can be read at that fold, and else its dense form.
  PixelSource pixels_of(ValueId id, int64_t fold);

  // Makes room for a node's output. Where it only goes into a Concat, that may be its place there.
  TileTensor place_output(const Node& node, bool is_paired);
  // Once it is written, for the readers that want it dense.
  void finish_output(const Node& node);
  // Room that lasts until the node ends.
  TileTensor scratch(const TileTensor& outline) { return placed(outline, builder_.step()); }
  // Other forms of such a tensor, with its border: one, or for kLowBytes those and the high bytes.
  std::vector<TileTensor> recoded(const TileTensor& source, TileForm form) {
    return recoded(source, form, builder_.step());
  }

  // From one order into the other, if they differ.
  void copy(const TileTensor& from, const TileTensor& to);
  void fill_border(const TileTensor& tensor, int32_t code);

 private:
  TileTensor placed(TileTensor outline, int64_t last_step);
  std::vector<TileTensor> recoded(const TileTensor& source, TileForm form, int64_t last_step);
  int64_t lifetime_of(ValueId id) const { return std::max(plan_.last_use(id), builder_.step()); }
  std::optional<TileTensor> place_in_concat(ValueId id, bool is_paired);

  ProgramBuilder& builder_;
  const TilePlan& plan_;
  Vtcm vtcm_;
  std::map<std::pair<ValueId, TileForm>, TileTensor> forms_;
  std::vector<bool> is_done_;
};

dsp::Recode::Order order_between(bool is_paired, bool is_to_be_paired);

}  // namespace staffa::hexagon
