// One of Winograd's two transforms, in float32: MATRIX times a square of SIDE by SIDE, times the transpose of MATRIX.
// With OF_INPUT it reads pixels and writes squares, which are [tile][row][column][channel]. Otherwise it reads squares, and
// writes STEP by STEP pixels. A work-item has one vector of channels and one row of the result, so it needs few registers.
#define RESULTS (OF_INPUT ? SIDE : STEP)
__constant float kMatrix[RESULTS * SIDE] = {MATRIX};

__kernel void run(PARAMETERS) {
  BEGIN(vector, piece);
  const int channel = vector * LANES;
  const int tile = piece / RESULTS;
  const int line = piece % RESULTS;
  int image = tile;
  SPLIT(image, tiles_across, tile_column);
  SPLIT(image, tiles_down, tile_row);
  const int top = tile_row * STEP;
  const int left = tile_column * STEP;
  if (!OF_INPUT && top + line >= rows_out.z) return;

  lanes mixed[SIDE];
  EACH(i, SIDE) mixed[i] = (lanes)(0.0f);
  for (int row = 0; row < SIDE; ++row) {
    const float factor = kMatrix[line * SIDE + row];
    if (factor == 0.0f) continue;
    EACH(i, SIDE) {
#if OF_INPUT
      const pixel_place at = PIXEL(image * rows_in, top + row - rows_pad, left + i - columns_pad, channel);
      mixed[i] += factor * LOAD_PIXEL(LANES, at, 0);
#else
      mixed[i] += factor * LOAD(LANES, x, ((tile * SIDE + row) * SIDE + i) * channels + channel);
#endif
    }
  }

  const int first = OF_INPUT ? piece * SIDE : (image * rows_out.z + top + line) * columns_out.z + left;
  EACH(j, RESULTS) {
    lanes sum = (lanes)(0.0f);
    EACH(i, SIDE) {
      if (kMatrix[j * SIDE + i] != 0.0f) sum += kMatrix[j * SIDE + i] * mixed[i];
    }
    if (OF_INPUT || left + j < columns_out.z) FINISH(sum, (first + j) * channels + channel);
  }
  END_WATCH();
}
