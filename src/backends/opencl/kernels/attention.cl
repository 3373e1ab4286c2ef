// A TEAM of work-items has one query. It takes the keys TEAM at a time, with a score from each member, and scales
// its sums down whenever a larger score comes. Each member sums up to SHARE of the values' columns.
#if TEAM > 1
#define ATTENTION_KERNEL __kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) void
#define SHARED __local
#define WAIT() barrier(CLK_LOCAL_MEM_FENCE)
#define EACH_PART(part) EACH(part, SHARE)
#else
#define ATTENTION_KERNEL __kernel void
#define SHARED
#define WAIT()
#define EACH_PART(part) for (int part = 0; part < SHARE; ++part)
#endif

#define ELEMENT(x, key, i) LOAD(1, x, x##_start + head * x##_head_stride + (key) * x##_stride + (i))

ATTENTION_KERNEL run(PARAMETERS) {
  SHARED float scores[TEAM];
  SHARED float weights[TEAM];
  const int member = get_global_id(0);
  const int unit = get_global_id(1);
#if TEAM == 1
  if (member > 0 || unit >= items_down) return;
#endif
  BEGIN_WATCH();
  const int head = unit / rows;
#if HAS_CACHES
  const int before = length[0];
  int count = min(before + fresh, most_keys);
#else
  const int before = past;
  int count = most_keys;
#endif
  if (causal_queries > 0) count = min(count, before + unit % rows % causal_queries + 1);

  float sums[SHARE];
  EACH_PART(part) sums[part] = 0.0f;
  float largest = -INFINITY;
  float total = 0.0f;
  for (int first = 0; first < count; first += TEAM) {
    const int key = first + member;
    float score = -INFINITY;
    if (key < count) {
      score = 0.0f;
      for (int i = 0; i < keys_depth; ++i) score += LOAD(1, queries, unit * keys_depth + i) * ELEMENT(keys, key, i);
      score *= scale;
#if HAS_BIAS
      score += LOAD(1, bias, bias_offsets[unit] + key);
#endif
    }
    scores[member] = score;
    WAIT();
    const float earlier = largest;
    const int keys_here = min(TEAM, count - first);
    for (int other = 0; other < keys_here; ++other) largest = fmax(largest, scores[other]);
    // Until a key is seen, every weight is zero.
    const float base = largest == -INFINITY ? 0.0f : largest;
    weights[member] = exp(score - base);
    WAIT();
    const float shrink = exp(earlier - base);
    total *= shrink;
    EACH_PART(part) sums[part] *= shrink;
    for (int other = 0; other < keys_here; ++other) {
      total += weights[other];
      EACH_PART(part) {
        const int column = part * TEAM + member;
        if (column < values_depth) sums[part] += weights[other] * ELEMENT(values, first + other, column);
      }
    }
  }
  EACH_PART(part) {
    const int column = part * TEAM + member;
    if (column < values_depth) FINISH(total == 0.0f ? 0.0f : sums[part] / total, unit * values_depth + column);
  }
  END_WATCH();
}
