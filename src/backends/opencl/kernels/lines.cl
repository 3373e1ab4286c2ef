// Work on the lines along the middle axis of [outer, length, inner], always in float32. A team shares a line.
// With ALONG a vector holds neighbours in one line, and otherwise in several.

#define BEGIN_LINE()                   \
  BEGIN_TEAM(line, unused);            \
  int outer = line;                    \
  SPLIT(outer, inner_vectors, vector); \
  const int start = outer * length * inner + vector * LANES

#define STEP (ALONG ? LANES : 1)
#define EACH_PLACE(place)                                                                \
  for (int k = has_work ? member * STEP : length, place = start + k * inner; k < length; \
       k += team * STEP, place = start + k * inner)

// Afterwards every lane of every member holds its line's total.
#define FOLD(total, OP)                 \
  if (ALONG) {                          \
    float whole;                        \
    FOLD_LANES(LANES, OP, total, whole) \
    total = (lanes)(whole);             \
  }                                     \
  FOLD_TEAM(total, OP)
