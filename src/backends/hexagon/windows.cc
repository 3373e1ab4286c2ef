#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"

namespace staffa::hexagon {
namespace {

bool overhangs(const WindowAxis& axis) { return axis.pad_begin > 0 || axis.span() > axis.in; }

dsp::Pad::Axis padding_of(const WindowAxis& axis) {
  const int64_t before = std::min(axis.pad_begin, axis.span());
  return {narrow(axis.in), narrow(before), narrow(std::min(axis.in, axis.span() - before)),
          narrow(axis.span())};
}

}  // namespace

dsp::WindowAxis to_dsp(const WindowAxis& axis, int64_t in) {
  return {narrow(in), narrow(axis.out), narrow(axis.kernel), narrow(axis.stride), narrow(axis.dilation)};
}

int64_t padded_bytes(const Window& window, const WindowSource& source) {
  const bool as_it_lies = !overhangs(window.rows) && !overhangs(window.columns) &&
                          source.channels == window.channels && source.pitch == window.channels;
  return as_it_lies ? 0
                    : element_count(Shape{window.batch, window.rows.span(), window.columns.span(),
                                          source.pitch, source.code_bytes});
}

dsp::Windows valid_windows(ProgramBuilder& builder, const Window& window, const WindowSource& source,
                           dsp::Ref padded) {
  const uint32_t batch = narrow(window.batch);
  const uint32_t pitch = narrow(source.pitch);
  if (padded_bytes(window, source) == 0) {
    return {source.input, batch, pitch, to_dsp(window.rows, window.rows.in),
            to_dsp(window.columns, window.columns.in)};
  }
  builder.emit(dsp::Pad{.input = source.input,
                        .output = padded,
                        .batch = batch,
                        .rows = padding_of(window.rows),
                        .columns = padding_of(window.columns),
                        .channels = narrow(source.channels * source.code_bytes),
                        .input_pitch = narrow(window.channels * source.code_bytes),
                        .output_pitch = narrow(pitch * source.code_bytes),
                        .fill = narrow(source.code_bytes == 2 ? source.fill : source.fill * 0x101)});
  return {padded, batch, pitch, to_dsp(window.rows, window.rows.span()),
          to_dsp(window.columns, window.columns.span())};
}

dsp::Windows valid_windows(ProgramBuilder& builder, const Node& node, const Window& window, int32_t fill) {
  const WindowSource source{builder.place_of(node.inputs[0]), window.channels, window.channels, fill,
                            size_of(builder.graph().input(node, 0).type)};
  return valid_windows(builder, window, source, builder.scratch(padded_bytes(window, source)));
}

}  // namespace staffa::hexagon
