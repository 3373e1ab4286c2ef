// The strided copy, and padding.
#include "kernels/run_copier.h"

namespace staffa::dsp {

void run(const Copy& copy, const Worker& worker) {
  if (copy.transposes != 0) return transpose(copy, worker);
  constexpr uint32_t kLongRun = 32 * kVectorBytes;
  constexpr uint32_t kOuterAxes = Copy::kAxes - 1;
  const Copy::Axis& innermost = copy.axes[kOuterAxes];
  const uint8_t* input = worker.at(copy.input);
  uint8_t* output = worker.at(copy.output);
  uint32_t rows = 1;
  for (uint32_t a = 0; a < kOuterAxes; ++a) rows *= copy.axes[a].size;

  // With few runs, and long ones, every worker takes a part of each.
  if (rows == 1 && (innermost.size == 1 || (innermost.size < 2 * worker.count && copy.run >= kLongRun))) {
    const Share vectors = worker.share(vectors_for(copy.run));
    const uint32_t begin = least(vectors.begin * kVectorBytes, copy.run);
    for (uint32_t i = 0; i < innermost.size; ++i) {
      copy_bytes(output + i * innermost.output_stride + begin, input + i * innermost.input_stride + begin,
                 least(vectors.end * kVectorBytes, copy.run) - begin);
    }
    return;
  }
  const RunCopier copier(copy.run, innermost.input_stride, innermost.output_stride);
  // With few rows, every worker takes a part of each.
  const bool splits_rows = rows < worker.count;
  const Share runs = splits_rows ? worker.share(innermost.size) : Share{0, innermost.size};
  input += runs.begin * innermost.input_stride;
  output += runs.begin * innermost.output_stride;

  const Share share = splits_rows ? Share{0, rows} : worker.share(rows);
  uint32_t position[kOuterAxes];
  for (uint32_t a = kOuterAxes, rest = share.begin; a-- > 0; rest /= copy.axes[a].size) {
    position[a] = rest % copy.axes[a].size;
    input += position[a] * copy.axes[a].input_stride;
    output += position[a] * copy.axes[a].output_stride;
  }
  for (uint32_t row = share.begin; row < share.end; ++row) {
    copier(output, input, runs.end - runs.begin);
    for (uint32_t a = kOuterAxes; a-- > 0;) {
      const Copy::Axis& axis = copy.axes[a];
      if (++position[a] < axis.size) {
        input += axis.input_stride;
        output += axis.output_stride;
        break;
      }
      position[a] = 0;
      input -= (axis.size - 1) * axis.input_stride;
      output -= (axis.size - 1) * axis.output_stride;
    }
  }
}

void run(const Pad& pad, const Worker& worker) {
  const RunCopier copier(pad.channels, pad.input_pitch, pad.output_pitch);
  const auto fill = static_cast<uint16_t>(pad.fill);
  const uint32_t row_bytes = pad.columns.out * pad.output_pitch;
  const uint32_t left = pad.columns.before * pad.output_pitch;
  const uint32_t right = left + pad.columns.copied * pad.output_pitch;
  for_each_row(worker, pad.batch, pad.rows.out, [&](uint32_t row, uint32_t image, uint32_t y) {
    uint8_t* output = worker.at(pad.output) + row * row_bytes;
    if (y < pad.rows.before || y - pad.rows.before >= pad.rows.copied) {
      return fill_bytes(output, fill, row_bytes);
    }
    const uint32_t input_row = image * pad.rows.in + y - pad.rows.before;
    fill_bytes(output, fill, left);
    copier(output + left, worker.at(pad.input) + input_row * pad.columns.in * pad.input_pitch,
           pad.columns.copied);
    fill_bytes(output + right, fill, row_bytes - right);
  });
}

}  // namespace staffa::dsp
