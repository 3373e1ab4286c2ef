// The element-wise operators, by their names in the core. Every operand is a `vec`: WIDTH floats.
// A bool is 0 or 1. The host takes an operator for the GPU if it finds its definition here.
typedef VECTOR(float, WIDTH) vec;

#define NUMBER(n) ((vec)(n))
#define TRUTH(condition) ((condition) ? NUMBER(1.0f) : NUMBER(0.0f))
// NaN passes through these two.
#define AT_LEAST(x, low) ((x) < (low) ? (low) : (x))
#define AT_MOST(x, high) ((x) > (high) ? (high) : (x))
#define UNIT(x) AT_MOST(AT_LEAST(x, NUMBER(0.0f)), NUMBER(1.0f))

// OpenCL sets no bound on the error of the native functions, so only gpu-fp16 has them.
#if RELAXED
#define OVER_ONE_PLUS_EXP(n, x) native_divide(n, 1.0f + native_exp(Clip(x, NUMBER(-80.0f), NUMBER(80.0f))))
#else
#define OVER_ONE_PLUS_EXP(n, x) (n / (1.0f + exp(x)))
#endif

#define Identity(x) (x)
#define Clip(x, low, high) AT_MOST(AT_LEAST(x, low), high)
#define Where(yes, no, condition) (condition != 0.0f ? yes : no)
#define RoundToCodes(x, scale, low, high) (x == x ? Clip(rint(x / scale), low, high) * scale : NUMBER(0.0f))
#define IsNonzero(x) TRUTH(x != 0.0f)

#define Add(a, b) (a + b)
#define Sub(a, b) (a - b)
#define Mul(a, b) (a * b)
#define Div(a, b) (a / b)
#define Pow(a, b) pow(a, b)
#define Hypot(a, b, c) sqrt(a * a + b * b + c * c)
#define FMod(a, b) fmod(a, b)
#define PRelu(a, b) (a > 0.0f ? a : a * b)
#define Max(a, b) (a < b || b != b ? b : a)
#define Min(a, b) (b < a || b != b ? b : a)
#define And(a, b) (a * b)
#define Or(a, b) fmax(a, b)
#define Xor(a, b) fabs(a - b)
#define Equal(a, b) TRUTH(a == b)
#define Less(a, b) TRUTH(a < b)
#define LessOrEqual(a, b) TRUTH(a <= b)

#define Affine(x, alpha, beta) (alpha * x + beta)
#define Celu(x, alpha, beta) (x > 0.0f ? x : alpha * expm1(x / alpha))
#define Elu(x, alpha, beta) (x > 0.0f ? x : alpha * expm1(x))
#define Gelu(x, alpha, beta) (0.5f * x * erfc(-M_SQRT1_2_F * x))
#define HardSigmoid(x, alpha, beta) UNIT(alpha * x + beta)
#define HardSwish(x, alpha, beta) (x * UNIT((x + 3.0f) * (1.0f / 6.0f)))
#define LeakyRelu(x, alpha, beta) (x < 0.0f ? alpha * x : x)
#define Mish(x, alpha, beta) (x * tanh(Softplus(x, alpha, beta)))
#define Relu(x, alpha, beta) AT_LEAST(x, NUMBER(0.0f))
#define ScaledTanh(x, alpha, beta) (alpha * tanh(beta * x))
#define Selu(x, alpha, beta) (beta * Elu(x, alpha, beta))
#define Sigmoid(x, alpha, beta) OVER_ONE_PLUS_EXP(NUMBER(1.0f), -x)
#define Softplus(x, alpha, beta) (AT_LEAST(x, NUMBER(0.0f)) + log1p(exp(-fabs(x))))
#define Softsign(x, alpha, beta) (x / (1.0f + fabs(x)))
#define Swish(x, alpha, beta) OVER_ONE_PLUS_EXP(x, -alpha * x)
#define Tanh(x, alpha, beta) tanh(x)
#define TanhGelu(x, alpha, beta) OVER_ONE_PLUS_EXP(x, -1.5957691216f * (x + 0.044715f * x * x * x))
#define ThresholdedRelu(x, alpha, beta) (x > alpha ? x : NUMBER(0.0f))

#define Abs(x, alpha, beta) fabs(x)
#define Acos(x, alpha, beta) acos(x)
#define Acosh(x, alpha, beta) acosh(x)
#define Asin(x, alpha, beta) asin(x)
#define Asinh(x, alpha, beta) asinh(x)
#define Atan(x, alpha, beta) atan(x)
#define Atanh(x, alpha, beta) atanh(x)
#define Ceil(x, alpha, beta) ceil(x)
#define Cos(x, alpha, beta) cos(x)
#define Cosh(x, alpha, beta) cosh(x)
#define Erf(x, alpha, beta) erf(x)
#define Exp(x, alpha, beta) exp(x)
#define Expm1(x, alpha, beta) expm1(x)
#define Floor(x, alpha, beta) floor(x)
#define Log(x, alpha, beta) log(x)
#define Log1p(x, alpha, beta) log1p(x)
#define Neg(x, alpha, beta) (-x)
#define Reciprocal(x, alpha, beta) (1.0f / x)
#define Round(x, alpha, beta) rint(x)
#define Shrink(x, alpha, beta) (fabs(x) > alpha ? x - (x > 0.0f ? beta : -beta) : NUMBER(0.0f))
#define Sign(x, alpha, beta) (x == x ? sign(x) : x)
#define Sin(x, alpha, beta) sin(x)
#define Sinh(x, alpha, beta) sinh(x)
#define Sqrt(x, alpha, beta) sqrt(x)
#define Tan(x, alpha, beta) tan(x)

// Adds an axis's share to the place `at`. For the operands that the host writes into FINISH.
#define WALK(axis)                \
  {                               \
    SPLIT(rest, axis, position);  \
    at += position * (axis).w;    \
  }
