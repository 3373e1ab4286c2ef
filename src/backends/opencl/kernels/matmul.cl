// Products of matrices `x` and `w`, whose rows are `pitch` and `w_stride` apart. `places` holds where each pair starts.
// A tile may read past the end of a row of `w`, into sums that it drops.
TEAM_KERNEL run(PARAMETERS) {
  BEGIN_TEAM(panel, tile);
  int matrix = tile;
  SPLIT(matrix, matrix_tiles, tile_in_matrix);
  const int first_row = tile_in_matrix * ROWS;
  const int first_column = panel * BLOCKS * LANES;
  const int w_at = places[2 * matrix + 1] + first_column;
  int starts[ROWS];
  EACH(r, ROWS) starts[r] = places[2 * matrix] + min(first_row + r, rows - 1) * pitch;
  BEGIN_TILE();
  ACCUMULATE(starts, 0);
  END_TILE((matrix * rows + first_row) * columns + first_column, columns, rows - first_row, columns - first_column);
  END_WATCH();
}
