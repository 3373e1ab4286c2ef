// A depthwise convolution, on one vector of channels and RUN neighbouring pixels of a row.
// The weights are [tap][channel].
__kernel void run(PARAMETERS) {
  BEGIN(vector, piece);
  const int channel = vector * LANES;
  int image = piece;
  SPLIT(image, row_pieces, piece_in_row);
  SPLIT(image, rows_out, out_row);
  const int first_column = piece_in_row * RUN;

  real_lanes sums[RUN];
  EACH(p, RUN) sums[p] = (real_lanes)(0);
  for (int ky = 0; ky < rows_kernel; ++ky) {
    const int row = out_row * rows_stride - rows_pad + ky * rows_dilation;
    if (!HAS_ROW(row)) continue;
    for (int kx = 0; kx < columns_kernel; ++kx) {
      const real_lanes weights = LOAD_REAL(LANES, w, (ky * columns_kernel + kx) * channels + channel);
      const int left = first_column * columns_stride - columns_pad + kx * columns_dilation;
      EACH(p, RUN) {
        const pixel_place at = PIXEL(image * rows_in, row, left + p * columns_stride, channel);
        sums[p] += weights * LOAD_PIXEL(LANES, at, 0);
      }
    }
  }

  const int first_pixel = (image * rows_out.z + out_row) * columns_out.z + first_column;
  EACH(p, RUN) {
    if (first_column + p < columns_out.z) {
      FINISH(AS_FLOATS(LANES)(sums[p]), (first_pixel + p) * channels + channel);
    }
  }
  END_WATCH();
}
