// FINISH applies the scale and the bias. For an RMS norm, `is_centered` is 0.
TEAM_KERNEL run(PARAMETERS) {
  BEGIN_LINE();
  lanes mean = (lanes)(0.0f);
  if (is_centered) EACH_PLACE(place) mean += LOAD(LANES, x, place);
  FOLD(mean, Add);
  mean /= (float)length;
  lanes squares = (lanes)(0.0f);
  EACH_PLACE(place) {
    const lanes deviation = LOAD(LANES, x, place) - mean;
    // Intel's vectoriser sums wrongly when the square and the sum are one statement.
    const lanes square = deviation * deviation;
    squares += square;
  }
  FOLD(squares, Add);
  const lanes factor = rsqrt(squares / (float)length + epsilon);
  EACH_PLACE(place) FINISH((LOAD(LANES, x, place) - mean) * factor, place);
  END_WATCH();
}
