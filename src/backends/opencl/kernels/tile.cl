// A tile of a matrix product: ROWS rows of `x` by BLOCKS vectors of `w`, whose columns start at `w_at`.
// A team has a tile of one vector, and its members take turns along the depth.
#define ALONG 0

#if W_IS_2D && W_HOLDS_BYTES
#define STORED_WEIGHTS(row, b) convert_float4(read_imagei(w, (int2)((w_at >> 2) + b, row)))
#elif W_IS_2D
#define STORED_WEIGHTS(row, b) READ_REALS(w, (int2)((w_at >> 2) + b, row))
#elif W_HOLDS_BYTES
#define STORED_WEIGHTS(row, b) \
  AS_FLOATS(LANES)(*(__global const VECTOR(char, LANES)*)(w + w_at + (row) * w_stride + b * LANES))
#elif W_IS_ALIGNED
#define STORED_WEIGHTS(row, b) LOAD_REAL(LANES, w, w_at + (row) * w_stride + b * LANES)
#else
#define STORED_WEIGHTS(row, b) LOAD_REAL_UNALIGNED(LANES, w, w_at + (row) * w_stride + b * LANES)
#endif

#define LOAD_COLUMNS(array, tensor, first) \
  lanes array[BLOCKS];                     \
  EACH(b, BLOCKS) array[b] = LOAD(LANES, tensor, (first) + b * LANES)
#if W_HAS_ZERO_POINTS
#define BEGIN_ZERO_POINTS(first) LOAD_COLUMNS(column_zeros, zero_points, first)
#define CENTRED_WEIGHTS(row, b) (STORED_WEIGHTS(row, b) - column_zeros[b])
#else
#define BEGIN_ZERO_POINTS(first)
#define CENTRED_WEIGHTS STORED_WEIGHTS
#endif

// Bytes have a scale for each column. It is applied to the sums, unless those are halves and could overflow without it.
#if W_HOLDS_BYTES
#define BEGIN_WEIGHTS(first) \
  BEGIN_ZERO_POINTS(first);  \
  LOAD_COLUMNS(column_scales, scales, first)
#else
#define BEGIN_WEIGHTS(first)
#endif
#define AS_HALVES(width) PASTE(convert_half, width)
#if W_HOLDS_BYTES && HALF_ARITHMETIC
#define WEIGHTS(row, b) AS_HALVES(LANES)(CENTRED_WEIGHTS(row, b) * column_scales[b])
#else
#define WEIGHTS CENTRED_WEIGHTS
#endif
#if W_HOLDS_BYTES && !HALF_ARITHMETIC
#define SUM(r, b) (sums[r][b] * column_scales[b])
#else
#define SUM(r, b) AS_FLOATS(LANES)(sums[r][b])
#endif

#define BEGIN_TILE()             \
  real_lanes sums[ROWS][BLOCKS]; \
  EACH(r, ROWS) EACH(b, BLOCKS) sums[r][b] = (real_lanes)(0)

#define MULTIPLY(factor, row)                         \
  {                                                   \
    real_lanes weights[BLOCKS];                       \
    EACH(b, BLOCKS) weights[b] = WEIGHTS(row, b);     \
    EACH(r, ROWS) {                                   \
      const REAL own = factor;                        \
      EACH(b, BLOCKS) sums[r][b] += own * weights[b]; \
    }                                                 \
  }

// Adds `depth` products to each sum. Row r starts at `starts[r]`, and the weights at their row `w_row`.
#if DEPTH_STEP == 4
// With IS_PADDED, a row ends in fewer than four.
#define HAS_STEP(k) (IS_PADDED ? (k) < depth : true)
#define ACCUMULATE(starts, w_row)                                         \
  for (int k = has_work ? 4 * member : depth; k < depth; k += 4 * team) { \
    VECTOR(REAL, 4) four[ROWS];                                           \
    EACH(r, ROWS) four[r] = LOAD_PIXEL(4, starts[r], k);                  \
    MULTIPLY(four[r].s0, w_row + k)                                       \
    if (HAS_STEP(k + 1)) MULTIPLY(four[r].s1, w_row + k + 1)              \
    if (HAS_STEP(k + 2)) MULTIPLY(four[r].s2, w_row + k + 2)              \
    if (HAS_STEP(k + 3)) MULTIPLY(four[r].s3, w_row + k + 3)              \
  }
#else
#define ACCUMULATE(starts, w_row) \
  for (int k = has_work ? member : depth; k < depth; k += team) MULTIPLY(LOAD_PIXEL(1, starts[r], k), w_row + k)
#endif

// Declares `results`.
#define END_SUMS()                                         \
  lanes results[ROWS][BLOCKS];                             \
  EACH(r, ROWS) EACH(b, BLOCKS) results[r][b] = SUM(r, b); \
  FOLD_TEAM(results[0][0], Add);                           \
  if (!is_leader) return

// Of the tile, `rows_left` rows and `columns_left` columns exist. It starts at `y_at`.
#if WIDTH == LANES
#define END_TILE(y_at, y_stride, rows_left, columns_left)                                                        \
  END_SUMS();                                                                                                    \
  EACH(r, ROWS) EACH(b, BLOCKS) {                                                                                \
    if (r < (rows_left) && b * LANES < (columns_left)) FINISH(results[r][b], y_at + r * (y_stride) + b * LANES); \
  }
#elif LANES == 4
// The lanes take turns at the front.
#define END_TILE(y_at, y_stride, rows_left, columns_left)                                             \
  END_SUMS();                                                                                         \
  for (int lane = 0; lane < 4; ++lane) {                                                              \
    EACH(r, ROWS) EACH(b, BLOCKS) {                                                                   \
      const int c = b * 4 + lane;                                                                     \
      if (r < (rows_left) && c < (columns_left)) FINISH(results[r][b].s0, y_at + r * (y_stride) + c); \
      results[r][b] = results[r][b].s1230;                                                            \
    }                                                                                                 \
  }
#else
// Only a CPU has so many lanes, and an array costs it little.
#define END_TILE(y_at, y_stride, rows_left, columns_left)                    \
  END_SUMS();                                                                \
  float spilled[ROWS][BLOCKS * LANES];                                       \
  EACH(r, ROWS) EACH(b, BLOCKS) VSTORE(LANES)(results[r][b], b, spilled[r]); \
  for (int r = 0; r < min(ROWS, rows_left); ++r) {                           \
    for (int c = 0; c < min(BLOCKS * LANES, columns_left); c += WIDTH) {     \
      FINISH(VLOAD(WIDTH)(0, &spilled[r][c]), y_at + r * (y_stride) + c);    \
    }                                                                        \
  }
#endif
