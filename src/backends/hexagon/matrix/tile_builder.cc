#include "backends/hexagon/matrix/tile_builder.h"

namespace staffa::hexagon {
namespace {

TileForm order_form(bool is_paired) { return is_paired ? TileForm::kPaired : TileForm::kPlain; }

}  // namespace

dsp::Recode::Order order_between(bool is_paired, bool is_to_be_paired) {
  using enum dsp::Recode::Order;
  if (is_paired == is_to_be_paired) return kKept;
  return is_paired ? kUnpairs : kPairs;
}

PixelSource PixelSource::of(const TileTensor& plain) {
  const int64_t pixel = plain.pixel_bytes();
  return {
      plain.at(0), plain.plane_bytes(), plain.grid.image_pitch * pixel, plain.grid.row_pitch * pixel, pixel,
      pixel};
}

PixelSource PixelSource::dense(dsp::Ref start, const Extent& extent, int64_t channels, bool is_wide) {
  const int64_t size = dsp::code_bytes(is_wide);
  const int64_t pixel = channels * size;
  return {start,
          kPlane * size,
          extent.height * extent.width * pixel,
          extent.width * pixel,
          pixel,
          ((channels - 1) % kPlane + 1) * size};
}

PixelSource PixelSource::every(int64_t first_row, int64_t row_step, int64_t first_column,
                               int64_t column_step) const {
  return {start + narrow(first_row * row_stride + first_column * pixel_stride),
          plane_stride,
          image_stride,
          row_stride * row_step,
          pixel_stride * column_step,
          last_bytes};
}

dsp::MakeTiles PixelSource::copy_to(const dsp::TileImage& output) const {
  return {.input = start,
          .plane_stride = narrow(plane_stride),
          .image_stride = narrow(image_stride),
          .row_stride = narrow(row_stride),
          .pixel_stride = narrow(pixel_stride),
          .last_bytes = narrow(last_bytes),
          .output = output};
}

TileBuilder::TileBuilder(ProgramBuilder& builder, const TilePlan& plan, std::span<const Node> nodes)
    : builder_(builder), plan_(plan), vtcm_(builder, VtcmShares(builder.target())), is_done_(nodes.size()) {
  for (const Node& node : nodes) {
    if (plan.option_for(node) != nullptr) builder.matcher().take(std::array{&node});
  }
}

void TileBuilder::compile(const Node& node) {
  if (!is_done_[builder_.matcher().index_of(node)]) plan_.option_for(node)->compile(*this);
}

TileTensor TileBuilder::placed(TileTensor outline, int64_t last_step) {
  const std::optional<dsp::Ref> in_vtcm = vtcm_.place_tensor(outline.bytes(), last_step);
  outline.start = in_vtcm ? *in_vtcm : builder_.in_arena(outline.bytes(), last_step);
  return outline;
}

TileTensor TileBuilder::tiles_of(ValueId id, TileForm form) {
  using enum TileForm;
  if (!has(id, kPlain) && !has(id, kPaired)) {
    const TileTensor tiles = placed(plan_.outline_of(id), lifetime_of(id));
    const Value value = plan_.folds().view_of(id);
    builder_.emit(PixelSource::dense(builder_.place_of(id), tiles.extent, channels_of(value), tiles.is_wide)
                      .copy_to(tiles.image()));
    forms_[{id, kPlain}] = tiles;
  }
  if (!has(id, form)) {
    const bool splits = form == kLowBytes || form == kHighBytes;
    const bool starts_paired = has(id, kPaired) && (form == kRaised || !has(id, kPlain));
    const std::vector<TileTensor> made =
        recoded(forms_.at({id, order_form(starts_paired)}), splits ? kLowBytes : form, lifetime_of(id));
    forms_[{id, splits ? kLowBytes : form}] = made[0];
    if (splits) forms_[{id, kHighBytes}] = made[1];
  }
  return forms_.at({id, form});
}

std::vector<TileTensor> TileBuilder::recoded(const TileTensor& source, TileForm form, int64_t last_step) {
  using enum dsp::Recode::Change;
  const bool splits = form == TileForm::kLowBytes;
  TileTensor outline = source;
  outline.is_paired = form == TileForm::kPaired || form == TileForm::kRaised;
  outline.is_wide = form == TileForm::kRaised || (source.is_wide && !splits);
  std::vector<TileTensor> made = {placed(outline, last_step)};
  if (splits) made.push_back(placed(outline, last_step));
  const dsp::Recode::Change widening = form == TileForm::kRaised ? kToHighBytes : kNone;
  builder_.emit(dsp::Recode{
      .input = source.start,
      .is_wide = source.is_wide,
      .runs = 1,
      .vectors = narrow((source.grid.lead + source.planes * source.grid.plane_pitch) / kVectorPixels),
      .output = made.front().start,
      .high_output = made.back().start,
      .change = splits ? kSplit : widening,
      .order = order_between(source.is_paired, outline.is_paired),
      .high = UINT16_MAX});
  return made;
}

PixelSource TileBuilder::pixels_of(ValueId id, int64_t fold) {
  const Value value = plan_.folds().view_of(id, fold);
  if (!plan_.is_made_as_tiles(id) || !plan_.folds().can_be_read_as(id, fold)) {
    return PixelSource::dense(builder_.place_of(id), Extent::of(value.shape), channels_of(value),
                              has_wide_codes(value));
  }
  PixelSource source = PixelSource::of(tiles_of(id, TileForm::kPlain));
  source.pixel_stride = source.last_bytes = source.pixel_stride * fold / plan_.folds().of(id);
  return source;
}

std::optional<TileTensor> TileBuilder::place_in_concat(ValueId id, bool is_paired) {
  const Node* reader = builder_.matcher().sole_reader(id);
  if (reader == nullptr || reader->op != Op::kConcat || plan_.option_for(*reader) == nullptr ||
      has(reader->outputs[0], order_form(!is_paired))) {
    return std::nullopt;
  }
  const auto planes_of = [&](ValueId part) { return planes_for(channels_of(builder_.graph().values[part])); };
  int64_t first = 0;
  for (size_t i = 0; reader->inputs[i] != id; ++i) first += planes_of(reader->inputs[i]);
  return place_output(*reader, is_paired).part(first, planes_of(id));
}

TileTensor TileBuilder::place_output(const Node& node, bool is_paired) {
  const ValueId id = node.outputs[0];
  if (has(id, order_form(is_paired))) return forms_.at({id, order_form(is_paired)});
  TileTensor outline = plan_.outline_of(id);
  outline.is_paired = is_paired;
  const std::optional<TileTensor> part = place_in_concat(id, is_paired);
  const auto own_step = static_cast<int64_t>(builder_.matcher().index_of(node));
  return forms_[{id, order_form(is_paired)}] =
             part ? *part : placed(outline, std::max(lifetime_of(id), own_step));
}

void TileBuilder::finish_output(const Node& node) {
  is_done_[builder_.matcher().index_of(node)] = true;
  const ValueId id = node.outputs[0];
  if (!plan_.is_wanted_dense(id)) return;
  const Value value = plan_.folds().view_of(id);
  const int64_t pixel_bytes = channels_of(value) * size_of(value.type);
  const TileTensor tiles = tiles_of(id, TileForm::kPlain);
  const PlacedTensor dense = builder_.place_result_rows(node, pixel_bytes);
  builder_.emit(dsp::MakeDense{tiles.image(), dense.start, narrow(pixel_bytes), narrow(dense.pitch)});
}

void TileBuilder::copy(const TileTensor& from, const TileTensor& to) {
  builder_.emit(dsp::Recode{.input = from.at(0),
                            .is_wide = from.is_wide,
                            .runs = narrow(from.planes),
                            .vectors = narrow(ceil_div(from.pixels(), kVectorPixels)),
                            .input_pitch = narrow(from.plane_bytes()),
                            .output_pitch = narrow(to.plane_bytes()),
                            .output = to.at(0),
                            .order = order_between(from.is_paired, to.is_paired),
                            .high = UINT16_MAX});
}

void TileBuilder::fill_border(const TileTensor& tensor, int32_t code) {
  builder_.emit(dsp::FillBorder{tensor.image(true), tensor.is_paired, narrow(code)});
}

}  // namespace staffa::hexagon
