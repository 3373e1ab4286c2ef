// How a window reads the pixels of `x`, whose channels are last. PIXEL gives a place, which may lie in the padding, and
// LOAD_PIXEL reads the channels from `k` further on. X_PADDING says where the padding's zeros come from.
#define NO_PADDING 0
#define FROM_BORDER 1  // `x` is a 2-D image with a row for each row of pixels.
#define FROM_SPARE 2   // From `zeros`, a place after its elements.
#define FROM_TEST 3    // It may lie in the caller's memory, which has no such place.

#define HAS_ROW(row) ((uint)(row) < (uint)rows_in)
#define DENSE_PIXEL(first_row, row, column, channel, outside)                   \
  (HAS_ROW(row) && (uint)(column) < (uint)columns_in                            \
       ? (((first_row) + (row)) * columns_in + (column)) * channels + (channel) \
       : outside)

#if X_PADDING == FROM_BORDER
__constant sampler_t kZeroBorder = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
typedef int2 pixel_place;
#define PIXEL(first_row, row, column, channel) \
  (int2)(((column) * channels + (channel)) >> 2, HAS_ROW(row) ? (first_row) + (row) : -1)
#define LOAD_PIXEL(width, at, k) READ_REALS(x, kZeroBorder, (at) + (int2)((k) >> 2, 0))
#elif X_PADDING == FROM_TEST
typedef int pixel_place;
#define PIXEL(first_row, row, column, channel) DENSE_PIXEL(first_row, row, column, channel, -1)
#define LOAD_PIXEL(width, at, k) ((at) < 0 ? (VECTOR(REAL, width))(0) : LOAD_REAL(width, x, (at) + (k)))
#else
typedef int pixel_place;
#define PIXEL(first_row, row, column, channel) DENSE_PIXEL(first_row, row, column, channel, zeros)
#define LOAD_PIXEL(width, at, k) LOAD_REAL(width, x, (at) + (k))
#endif
