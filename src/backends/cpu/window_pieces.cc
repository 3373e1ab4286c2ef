#include "backends/cpu/window_pieces.h"

#include <cstring>

namespace staffa::cpu {

struct WindowPieces::InputRow {
  const std::byte* start;
  int64_t readable;  // The bytes from there to the end of the input.
};

WindowPieces::WindowPieces(const ConvSpec& spec, const Microkernels& kernels, const Multiplier& multiplier)
    : shape_(spec.shape),
      kernels_(kernels),
      element_bytes_(spec.element_bytes()),
      operand_bytes_(multiplier.element_bytes),
      taps_(shape_.groups == 1 && shape_.window.columns.dilation == 1 ? shape_.window.columns.kernel : 1),
      padding_(round_up(depth(), multiplier.group) * operand_bytes_, spec.padding()) {
  if (widens()) {
    std::fill_n(reinterpret_cast<int16_t*>(padding_.data()), depth(), spec.fixed->input_zero_point);
  }
}

void WindowPieces::list(PixelSource input, int64_t group, int64_t first, int64_t pixels,
                        const std::byte** pointers, std::byte* copies) const {
  const WindowAxis& rows = shape_.window.rows;
  const WindowAxis& columns = shape_.window.columns;
  const int64_t pitch = shape_.window.channels * element_bytes_;
  const int64_t group_start = group * shape_.group_inputs() * element_bytes_;
  for (int64_t done = 0; done < pixels;) {
    const int64_t row = (first + done) / columns.out;
    const int64_t left = (first + done) % columns.out;
    const int64_t run = std::min(columns.out - left, pixels - done);
    const std::byte** piece = pointers + done;
    for (int64_t ky = 0; ky < rows.kernel; ++ky) {
      const int64_t y = rows.source(row % rows.out, ky);
      const int64_t start = ((row / rows.out * rows.in + y) * columns.in - input.first) * pitch + group_start;
      for (int64_t kx = 0; kx < columns.kernel; kx += taps_, piece += pixels) {
        if (rows.inside(y)) {
          list_in_row({input.data + start, (input.end - input.first) * pitch - start},
                      columns.source(left, kx), run, piece, copies);
        } else {
          std::fill_n(piece, run, padding_.data());
        }
      }
    }
    done += run;
  }
}

void WindowPieces::list_in_row(const InputRow& row, int64_t x, int64_t pixels, const std::byte** pointers,
                               std::byte*& copies) const {
  const int64_t stride = shape_.window.columns.stride;
  const int64_t pitch = shape_.window.channels * element_bytes_;
  const int64_t piece_bytes = std::ssize(padding_);
  const auto source = [=](int64_t i) { return x + i * stride; };
  if (widens() && shape_.groups == 1 && stride <= taps_) {
    // Pieces that touch or overlap are widened together.
    copy(row, x, source(pixels - 1) - x + taps_, copies);
    for (int64_t i = 0; i < pixels; ++i) pointers[i] = copies + 2 * i * stride * pitch;
    copies += pixels * piece_bytes;
    return;
  }
  const auto copy_piece = [&](int64_t i) {
    copy(row, source(i), taps_, copies);
    pointers[i] = std::exchange(copies, copies + piece_bytes);
  };
  const auto ends_inside = [&](int64_t i) {
    return source(i) + taps_ <= shape_.window.columns.in && source(i) * pitch + piece_bytes <= row.readable;
  };
  while (pixels > 0 && (widens() || !ends_inside(pixels - 1))) copy_piece(--pixels);
  int64_t i = 0;
  while (i < pixels && source(i) < 0) copy_piece(i++);
  for (const std::byte* start = row.start; i < pixels; ++i) pointers[i] = start + source(i) * pitch;
}

// `width` pixels from `x` on, with their padding.
void WindowPieces::copy(const InputRow& row, int64_t x, int64_t width, std::byte* to) const {
  const int64_t size = shape_.group_inputs() * operand_bytes_;
  const int64_t begin = std::clamp<int64_t>(-x, 0, width);
  const int64_t end = std::clamp(shape_.window.columns.in - x, begin, width);
  for (int64_t i = 0; i < begin; ++i) std::memcpy(to + i * size, padding_.data(), size);
  for (int64_t i = end; i < width; ++i) std::memcpy(to + i * size, padding_.data(), size);
  if (begin == end) return;
  const std::byte* from = row.start + (x + begin) * shape_.window.channels * element_bytes_;
  to += begin * size;
  if (widens()) {
    kernels_.widen_codes(reinterpret_cast<const uint8_t*>(from), reinterpret_cast<int16_t*>(to),
                         (end - begin) * size / 2, 0);
  } else {
    std::memcpy(to, from, (end - begin) * size);
  }
}

}  // namespace staffa::cpu
