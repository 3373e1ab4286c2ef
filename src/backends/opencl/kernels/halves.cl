// A kernel that stores halves, or sums in them, tells the host whether they held its results. Each work-item keeps
// the largest that it has seen, and reports to its launch's word of `findings` at its end.
#if WATCHES_STORES || WATCHES_SUMS
#define OVERFLOW 1
#define FAINT 2  // Nothing reached the normal halves, so digits were lost, unless the tensor has larger values too.
#define SOUND 4  // It has. About one work-item in 2^sampling says so, which keeps the atomics few.

#define BEGIN_WATCH() vec peak = NUMBER(0.0f)
#define END_WATCH()                                                                                       \
  {                                                                                                       \
    float most;                                                                                           \
    FOLD_LANES(WIDTH, fmax, peak, most)                                                                   \
    const uint hash = (uint)(get_global_id(1) * items_across + get_global_id(0)) * 0x9E3779B1u;           \
    int finding = most >= 0x1p-11f && hash <= 0xFFFFFFFFu >> sampling ? SOUND : 0;                        \
    if (most > 0.0f && most < 0x1p-14f) finding = FAINT;                                                  \
    if (most >= 65520.0f) finding = OVERFLOW;                                                             \
    if (finding != 0) atomic_or(findings + finding_at, finding);                                          \
  }
#else
#define BEGIN_WATCH()
#define END_WATCH()
#endif

// A half holds infinity and NaN as they are.
#if WATCHES_STORES
#define WATCH_STORE(v) peak = fabs(v) > peak && fabs(v) < INFINITY ? fabs(v) : peak
#else
#define WATCH_STORE(v)
#endif

// It looks before an activation can hide the overflow.
#if WATCHES_SUMS
#define WATCH_SUM(v) peak = fabs(v) < INFINITY ? peak : NUMBER(MAXFLOAT)
#else
#define WATCH_SUM(v)
#endif
