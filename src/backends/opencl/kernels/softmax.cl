TEAM_KERNEL run(PARAMETERS) {
  BEGIN_LINE();
  lanes largest = (lanes)(-INFINITY);
  EACH_PLACE(place) largest = AT_LEAST(largest, LOAD(LANES, x, place));
  FOLD(largest, AT_LEAST);
  lanes sum = (lanes)(0.0f);
  EACH_PLACE(place) sum += exp(LOAD(LANES, x, place) - largest);
  FOLD(sum, Add);
  const lanes factor = 1.0f / sum;
  EACH_PLACE(place) FINISH(exp(LOAD(LANES, x, place) - largest) * factor, place);
  END_WATCH();
}
