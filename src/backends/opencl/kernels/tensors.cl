// How every kernel reaches tensors. The host puts its settings in front of this file: PARAMETERS, LANES, and for
// each tensor NAME_KIND, which is half, float, uchar, char or image. All places count elements.
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

#if HALF_ARITHMETIC
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define REAL half
#define READ_REALS read_imageh
#else
#define REAL float
#define READ_REALS read_imagef
#endif

// With these, a width of one needs no case of its own. OpenCL reserves type names such as float with a 1.
#define VECTOR(type, width) JOIN(VECTOR_OF_, width)(type)
#define VECTOR_OF_1(type) type
#define VECTOR_OF_4(type) PASTE(type, 4)
#define VECTOR_OF_8(type) PASTE(type, 8)
#define VECTOR_OF_16(type) PASTE(type, 16)
#define convert_float1 convert_float
#define convert_uchar1 convert_uchar
#define vload1(index, p) (p)[index]
#define vstore1(v, index, p) (p)[index] = (v)
#define vload_half1 vload_half
#define vloada_half1 vload_half
#define vstorea_half1 vstore_half

// A driver may define a function's name as a macro, which JOIN would expand.
#define VLOAD(width) PASTE(vload, width)
#define VSTORE(width) PASTE(vstore, width)
#define AS_FLOATS(width) PASTE(convert_float, width)

typedef VECTOR(float, LANES) lanes;

// An Adreno keeps a private array in global memory if it is indexed at run time. So every index into one comes from
// EACH, and lanes are reached by name.
#define FOLD_LANES(width, OP, v, result) JOIN(FOLD_LANES_, width)(OP, v, result)
#define FOLD_LANES_1(OP, v, result) result = v;
#define FOLD_LANES_4(OP, v, result) { const float2 two = OP(v.lo, v.hi); result = OP(two.x, two.y); }
#define FOLD_LANES_8(OP, v, result) { const float4 four = OP(v.lo, v.hi); FOLD_LANES_4(OP, four, result) }
#define FOLD_LANES_16(OP, v, result) { const float8 eight = OP(v.lo, v.hi); FOLD_LANES_8(OP, eight, result) }

// `at` is a multiple of `width`. An image is only read four at a time.
#define LOAD(width, x, at) JOIN(LOAD_, x##_KIND)(width, x, at)
#define LOAD_half(width, x, at) PASTE(vloada_half, width)(0, x + (at))
#define LOAD_float(width, x, at) (*(__global const VECTOR(float, width)*)(x + (at)))
#define LOAD_uchar(width, x, at) AS_FLOATS(width)(VLOAD(width)(0, x + (at)))
#define LOAD_image(width, x, at) read_imagef(x, (at) >> 2)

#define LOAD_STRIDED(width, x, at, step) JOIN(STRIDED_, width)(x, (at), (step))
#define STRIDED_4(x, at, step) \
  (float4)(LOAD(1, x, at), LOAD(1, x, at + step), LOAD(1, x, at + 2 * step), LOAD(1, x, at + 3 * step))
#define STRIDED_8(x, at, step) (float8)(STRIDED_4(x, at, step), STRIDED_4(x, at + 4 * step, step))
#define STRIDED_16(x, at, step) (float16)(STRIDED_8(x, at, step), STRIDED_8(x, at + 8 * step, step))

#define LOAD_UNALIGNED(width, x, at) JOIN(UNALIGNED_, x##_KIND)(width, x, at)
#define UNALIGNED_half(width, x, at) PASTE(vload_half, width)(0, x + (at))
// Some of Adreno's compilers have been seen to get vload4 of floats wrong.
#define UNALIGNED_float(width, x, at) LOAD_STRIDED(width, x, at, 1)
#define UNALIGNED_uchar LOAD_uchar

// The operands of products, in the type that multiplies them.
#if HALF_ARITHMETIC
#define LOAD_REAL(width, x, at) JOIN(REAL_, x##_KIND)(width, x, at)
#define REAL_half(width, x, at) (*(__global const VECTOR(half, width)*)(x + (at)))
#define REAL_image(width, x, at) read_imageh(x, (at) >> 2)
#define LOAD_REAL_UNALIGNED(width, x, at) VLOAD(width)(0, x + (at))
#else
#define LOAD_REAL LOAD
#define LOAD_REAL_UNALIGNED LOAD_UNALIGNED
#endif
typedef VECTOR(REAL, LANES) real_lanes;

// Never through an image, whose writes may round halves towards zero.
#define STORE(width, y, at, v) JOIN(STORE_, y##_KIND)(width, y, at, v)
#define STORE_half(width, y, at, v) PASTE(vstorea_half, width)(v, 0, y + (at))
#define STORE_float(width, y, at, v) *(__global VECTOR(float, width)*)(y + (at)) = (v)
#define STORE_uchar(width, y, at, v) VSTORE(width)(PASTE(convert_uchar, width)(v), 0, y + (at))

// An axis is (multiplier, shift, size, stride). GPUs have no integer division, so a product stands for it.
#define QUOTIENT(i, axis) (int)((mul_hi((uint)(i), (uint)(axis).x) + (uint)(i)) >> (axis).y)
// Takes the innermost position off `rest`, and declares `position` as that.
#define SPLIT(rest, axis, position)                        \
  const int position##_outer = QUOTIENT(rest, axis);       \
  const int position = rest - position##_outer * (axis).z; \
  rest = position##_outer

// A launch is rounded up to whole work-groups.
#define BEGIN(first, second)                                 \
  const int first = get_global_id(0);                        \
  const int second = get_global_id(1);                       \
  if (first >= items_across || second >= items_down) return; \
  BEGIN_WATCH()
