// A convolution with channels last, whose tiles are output pixels by output channels. Each group of a pixel's channels
// takes up `pitch` elements. The weights are a matrix, with a row for each tap and input channel.
TEAM_KERNEL run(PARAMETERS) {
  BEGIN_TEAM(panel, tile);
  int group = panel;
  SPLIT(group, group_panels, panel_in_group);
  const int first_pixel = tile * ROWS;
  const int w_at = panel * panel_stride;
  pixel_place starts[ROWS];
  BEGIN_WEIGHTS(panel * BLOCKS * LANES);
  BEGIN_TILE();

#if X_PADDING == NO_PADDING
  EACH(r, ROWS) starts[r] = min(first_pixel + r, pixels - 1) * channels + group * pitch;
  ACCUMULATE(starts, 0);
#else
  int tops[ROWS], lefts[ROWS], first_rows[ROWS];
  EACH(r, ROWS) {
    int image = min(first_pixel + r, pixels - 1);
    SPLIT(image, columns_out, column);
    SPLIT(image, rows_out, row);
    tops[r] = row * rows_stride - rows_pad;
    lefts[r] = column * columns_stride - columns_pad;
    first_rows[r] = image * rows_in;
  }
  int w_row = 0;
  for (int ky = 0; ky < rows_kernel; ++ky) {
    for (int kx = 0; kx < columns_kernel; ++kx, w_row += depth) {
      EACH(r, ROWS) {
        starts[r] = PIXEL(first_rows[r], tops[r] + ky * rows_dilation, lefts[r] + kx * columns_dilation, group * pitch);
      }
      ACCUMULATE(starts, w_row);
    }
  }
#endif

  const int first_output = panel_in_group * BLOCKS * LANES;
  END_TILE(first_pixel * outputs + group * group_outputs + first_output, outputs, pixels - first_pixel,
           group_outputs - first_output);
  END_WATCH();
}
