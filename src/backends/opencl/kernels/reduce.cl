// Folds each line with the formula COMBINE, from `initial` on.
TEAM_KERNEL run(PARAMETERS) {
  BEGIN_LINE();
  lanes total = (lanes)(initial);
  EACH_PLACE(place) {
    const lanes value = LOAD(LANES, x, place);
    total = COMBINE(total, value);
  }
  FOLD(total, COMBINE);
  if (!is_leader) return;
#if WIDTH == LANES
  FINISH(total, line * LANES);
#else
  FINISH(total.s0, line);
#endif
  END_WATCH();
}
