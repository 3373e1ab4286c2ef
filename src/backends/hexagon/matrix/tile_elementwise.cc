// The element-wise operators on tiles. They use the commands for dense tensors, to which order does not
// matter.
#include "backends/hexagon/matrix/tile_builder.h"
#include "backends/hexagon/rules.h"

namespace staffa::hexagon {
namespace {

// One pixel for all of the output's, or one for each of its images.
bool is_one_pixel_an_image(const Shape& shape, const Shape& output) {
  const int64_t pixels = element_count(shape) / shape.back();
  return shape.back() == output.back() &&
         (pixels == 1 ||
          (shape.size() == output.size() && shape[0] == pixels && Extent::of(output).images == pixels));
}

// Only a constant can be spread over a folded tensor.
TileTensor spread_over(TileBuilder& tiles, ValueId id, ValueId output) {
  ProgramBuilder& builder = tiles.program();
  const Value& value = builder.graph().values[id];
  TileTensor outline = tiles.plan().outline_of(output);
  outline.is_wide = has_wide_codes(value);
  const TileTensor spread = tiles.scratch(outline);
  const int64_t fold = tiles.plan().folds().of(output);
  dsp::Ref pixel;
  if (fold == 1) {
    pixel = builder.place_of(id);
  } else {
    const auto repeated = builder.add_constant<std::byte>(fold * value.bytes(), pixel);
    for (int64_t i = 0; i < fold; ++i)
      std::ranges::copy(value.constant->bytes(), &repeated[i * value.bytes()]);
  }
  PixelSource source =
      PixelSource::dense(pixel, {1, 1, 1}, fold * channels_of(value), outline.is_wide).every(0, 0, 0, 0);
  if (element_count(value.shape) == channels_of(value)) source.image_stride = 0;
  builder.emit(source.copy_to(spread.image()));
  return spread;
}

// Paired codes stay so, unless an input would have to be paired for it.
std::vector<TileTensor> inputs_of(TileBuilder& tiles, const Node& node) {
  const Graph& graph = tiles.program().graph();
  const auto inputs = data_inputs(node);
  const auto is_whole = [&](ValueId id) { return graph.values[id].shape == graph.output(node).shape; };
  const bool is_paired =
      std::ranges::all_of(inputs, is_whole) &&
      std::ranges::any_of(inputs, [&](ValueId id) { return tiles.has(id, TileForm::kPaired); }) &&
      !std::ranges::all_of(inputs, [&](ValueId id) { return tiles.has(id, TileForm::kPlain); });
  std::vector<TileTensor> tensors;
  for (const ValueId id : inputs) {
    tensors.push_back(is_whole(id) ? tiles.tiles_of(id, is_paired ? TileForm::kPaired : TileForm::kPlain)
                                   : spread_over(tiles, id, node.outputs[0]));
  }
  return tensors;
}

// `write(elements, plane)` gives a command. It gets one plane at a time where it `parts_planes`, or where
// that leaves out enough of the border.
void write_runs(TileBuilder& tiles, const Node& node, const Node& last, bool parts_planes,
                const auto& write) {
  constexpr double kSoloPackets = 120;
  const std::vector<TileTensor> inputs = inputs_of(tiles, node);
  const TileTensor output = tiles.place_output(last, inputs[0].is_paired);
  const int64_t workers = tiles.program().target().hvx_units;
  const int64_t pixels = round_up(output.pixels(), kVectorPixels);
  const auto idle_vectors = static_cast<double>(output.grid.plane_pitch - pixels) / kVectorPixels;
  parts_planes =
      parts_planes || (output.planes >= workers &&
                       idle_vectors * elementwise_packets(tiles.program().graph(), node) > kSoloPackets);
  for (int64_t plane = 0; plane < (parts_planes ? output.planes : 1); ++plane) {
    const int64_t count = (parts_planes ? 0 : output.planes - 1) * output.grid.plane_pitch + pixels;
    dsp::Command command = write(
        Elements{
            {inputs.front().at(plane), inputs.back().at(plane)}, output.at(plane), narrow(count * kPlane)},
        plane);
    command.is_solo = parts_planes && plane < output.planes / workers * workers;
    tiles.program().emit(command);
  }
  tiles.finish_output(last);
}

void write_curve(TileBuilder& tiles, const Node& node) {
  ProgramBuilder& builder = tiles.program();
  const CurveChain chain = CurveChain::from(
      builder, node, [&](const Node& next) { return tiles.plan().option_for(next) != nullptr; });
  write_runs(tiles, node, *chain.last, chain.scale != nullptr, [&](const Elements& run, int64_t plane) {
    const int64_t step = tiles.has(chain.last->outputs[0], TileForm::kPaired) ? 2 : 1;
    const auto channel_at = [&](int64_t place) {
      return (plane * kPlane + place / step % kPlane) % std::ssize(chain.scale->factors);
    };
    dsp::Curve command = chain.scale != nullptr ? chain.scaling(builder, 1, channel_at) : chain.command;
    command.input = run.inputs[0];
    command.output = run.output;
    command.count = run.count;
    return command;
  });
}

void write_elementwise(TileBuilder& tiles, const Node& node) {
  if (is_one_of(node.op, Op::kCurve, Op::kScaleChannels)) return write_curve(tiles, node);
  write_runs(tiles, node, node, false,
             [writer = elementwise_writer(tiles.program(), node)](const Elements& run, int64_t) {
               return writer(run);
             });
}

}  // namespace

TileOption elementwise_on_tiles(const PlanContext& context, const Node& node) {
  const Value& output = context.graph.output(node);
  const double vectors = likely_vectors(context.folds.view_of(node.outputs[0]));
  TileOption option{.compile = [&node](TileBuilder& tiles) { write_elementwise(tiles, node); }};
  double each = elementwise_packets(context.graph, node);
  for (const ValueId id : data_inputs(node)) {
    const Shape& shape = context.graph.values[id].shape;
    option.sources.push_back(shape == output.shape ? TileOption::Source::kSameGrid
                                                   : TileOption::Source::kDense);
    if (shape == output.shape) continue;
    const bool is_constant_pixel = context.graph.values[id].constant && element_count(shape) == shape.back();
    if (!is_one_pixel_an_image(shape, output.shape) ||
        (context.folds.of(node.outputs[0]) > 1 && !is_constant_pixel))
      return TileOption::refused("");
    if (element_count(shape) > shape.back()) option.needs = GridNeeds();
    each += 4;
  }
  option.cycles = context.cycles_for(vectors * each);
  option.dense_cycles = context.cycles_for(dense_elementwise_packets(context.graph, node));
  return option;
}

}  // namespace staffa::hexagon
