#include "backends/cpu/window_pieces.h"

#include <cstring>

namespace staffa::cpu {

struct WindowPieces::InputRow {
  const std::byte* start;
  int64_t readable;  // The bytes from there to the end of the input.
};

WindowPieces::WindowPieces(const ConvShape& shape, const Microkernels& kernels, const Multiplier& multiplier,
                           const Conversion& conversion, int32_t padding)
    : shape_(shape),
      kernels_(kernels),
      conversion_(conversion),
      taps_(shape_.groups == 1 && shape_.window.columns.dilation == 1 ? shape_.window.columns.kernel : 1),
      padding_(round_up(depth(), multiplier.group) * conversion.operand_bytes) {
  const auto is_identity = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.in == axis.out;
  };
  is_pointwise_ = is_identity(shape.window.rows) && is_identity(shape.window.columns) && shape.groups == 1 &&
                  (converts() || depth() % multiplier.group == 0);
  const WindowAxis& columns = shape.window.columns;
  copies_rows_ = !is_pointwise_ && taps_ == columns.kernel && shape.groups == 1 && columns.stride <= taps_ &&
                 depth() <= 16 * multiplier.group && columns.out >= 4 * kTallTileRows;
  const auto operand =
      static_cast<uint16_t>((padding >> conversion.shift & conversion.mask) - conversion.offset);
  if (conversion.operand_bytes == 2)
    std::fill_n(reinterpret_cast<uint16_t*>(padding_.data()), depth(), operand);
  if (conversion.operand_bytes == 1) std::ranges::fill(padding_, static_cast<std::byte>(operand));
}

int64_t WindowPieces::pointer_bytes(int64_t pixels) const {
  return is_pointwise_ || copies_rows_
             ? 0
             : round_up(pixels * count() * int64_t{sizeof(std::byte*)}, AlignedBuffer::kAlignment);
}

int64_t WindowPieces::scratch_bytes(int64_t pixels) const {
  return pointer_bytes(pixels) +
         (is_pointwise_ && !converts() ? 0 : checked_mul(pixels * count(), std::ssize(padding_)));
}

Product WindowPieces::list(PixelSource input, int64_t group, int64_t first, int64_t pixels,
                           std::byte* scratch) const {
  const WindowAxis& rows = shape_.window.rows;
  const WindowAxis& columns = shape_.window.columns;
  int64_t row = first / columns.out;
  int64_t left = first % columns.out;
  if (is_pointwise_) {
    const std::byte* start = input.row(row) + left * depth() * conversion_.code_bytes;
    if (converts()) kernels_.convert(std::exchange(start, scratch), scratch, pixels * depth(), conversion_);
    return {.rows = {start, depth() * conversion_.operand_bytes}, .row_count = pixels};
  }
  if (copies_rows_) return copy_rows(input, row, left, pixels, scratch);
  auto* pointers = reinterpret_cast<const std::byte**>(scratch);
  std::byte* copies = scratch + pointer_bytes(pixels);
  const int64_t group_start = group * shape_.group_inputs() * conversion_.code_bytes;
  for (int64_t done = 0; done < pixels; ++row, left = 0) {
    const int64_t run = std::min(columns.out - left, pixels - done);
    const int64_t image = row / rows.out;
    const std::byte** piece = pointers + done;
    for (int64_t ky = 0; ky < rows.kernel; ++ky) {
      const int64_t y = rows.source(row - image * rows.out, ky);
      const std::byte* start = rows.inside(y) ? input.row(image * rows.in + y) + group_start : nullptr;
      for (int64_t kx = 0; kx < columns.kernel; kx += taps_, piece += pixels) {
        if (start != nullptr) {
          list_in_row({start, input.end() - start}, columns.source(left, kx), run, piece, copies);
        } else {
          std::fill_n(piece, run, padding_.data());
        }
      }
    }
    done += run;
  }
  return {.pieces = pointers, .row_count = pixels};
}

Product WindowPieces::copy_rows(PixelSource input, int64_t row, int64_t left, int64_t pixels,
                                std::byte* scratch) const {
  const WindowAxis& rows = shape_.window.rows;
  const WindowAxis& columns = shape_.window.columns;
  const int64_t size = shape_.window.channels * conversion_.operand_bytes;
  const int64_t width = (pixels - 1) * columns.stride + taps_;
  for (int64_t ky = 0; ky < rows.kernel; ++ky) {
    const int64_t y = rows.source(row % rows.out, ky);
    std::byte* to = scratch + ky * width * size;
    if (rows.inside(y)) {
      copy({input.row(row / rows.out * rows.in + y), 0}, columns.source(left, 0), width, to);
    } else {
      kernels_.copy_rows({padding_.data(), 0}, {to, size}, width, size);
    }
  }
  return {.rows = {scratch, columns.stride * size}, .piece_pitch = width * size, .row_count = pixels};
}

void WindowPieces::list_in_row(const InputRow& row, int64_t x, int64_t pixels, const std::byte** pointers,
                               std::byte*& copies) const {
  const int64_t stride = shape_.window.columns.stride;
  const int64_t pitch = shape_.window.channels * conversion_.code_bytes;
  const int64_t piece_bytes = std::ssize(padding_);
  const auto source = [=](int64_t i) { return x + i * stride; };
  if (converts() && shape_.groups == 1 && stride <= taps_) {
    // Pieces that touch or overlap are converted together.
    copy(row, x, source(pixels - 1) - x + taps_, copies);
    const int64_t step = stride * shape_.window.channels * conversion_.operand_bytes;
    const std::byte* first = std::exchange(copies, copies + pixels * piece_bytes);
    for (int64_t i = 0; i < pixels; ++i) pointers[i] = first + i * step;
    return;
  }
  const auto copy_piece = [&](int64_t i) {
    copy(row, source(i), taps_, copies);
    pointers[i] = std::exchange(copies, copies + piece_bytes);
  };
  const auto ends_inside = [&](int64_t i) {
    return source(i) + taps_ <= shape_.window.columns.in && source(i) * pitch + piece_bytes <= row.readable;
  };
  while (pixels > 0 && (converts() || !ends_inside(pixels - 1))) copy_piece(--pixels);
  int64_t i = 0;
  while (i < pixels && source(i) < 0) copy_piece(i++);
  for (const std::byte* start = row.start; i < pixels; ++i) pointers[i] = start + source(i) * pitch;
}

// `width` pixels from `x` on, with their padding.
void WindowPieces::copy(const InputRow& row, int64_t x, int64_t width, std::byte* to) const {
  const int64_t size = shape_.group_inputs() * conversion_.operand_bytes;
  const int64_t begin = std::clamp<int64_t>(-x, 0, width);
  const int64_t end = std::clamp(shape_.window.columns.in - x, begin, width);
  for (int64_t i = 0; i < begin; ++i) std::memcpy(to + i * size, padding_.data(), size);
  for (int64_t i = end; i < width; ++i) std::memcpy(to + i * size, padding_.data(), size);
  if (begin == end) return;
  const std::byte* from = row.start + (x + begin) * shape_.window.channels * conversion_.code_bytes;
  to += begin * size;
  if (converts()) {
    kernels_.convert(from, to, (end - begin) * shape_.group_inputs(), conversion_);
  } else {
    std::memcpy(to, from, (end - begin) * size);
  }
}

}  // namespace staffa::cpu
