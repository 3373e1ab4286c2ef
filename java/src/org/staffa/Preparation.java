package org.staffa;

import java.util.Objects;

/** How a frame becomes an input. An element is (pixel - mean) / deviation, with pixels from 0 to 255. */
public final class Preparation {
  /** In the order of the C API's fits. */
  public enum Fit { STRETCH, CROP, LETTERBOX }

  /** In the order of the C API's layouts. FROM_SHAPE is an error if the input's shape fits both. */
  public enum Layout { FROM_SHAPE, NCHW, NHWC }

  private float[] mean = {0, 0, 0};
  private float[] deviation = {1, 1, 1};
  private boolean isBgr;
  private Fit fit = Fit.STRETCH;
  private Layout layout = Layout.FROM_SHAPE;
  private int letterboxFill;

  /** It starts with no normalising, RGB order and stretching. */
  public Preparation() {}

  /** One value, or one for each channel in the model's order. */
  public Preparation mean(float... values) {
    mean = forEachChannel(values, "mean");
    return this;
  }

  /** One value, or one for each channel in the model's order. */
  public Preparation deviation(float... values) {
    float[] given = forEachChannel(values, "deviation");
    // The C API would take three zeros for ones.
    for (float value : given) {
      if (value == 0)
        throw StaffaException.invalid("a deviation cannot be 0");
    }
    deviation = given;
    return this;
  }

  /** Whether the model wants blue first. */
  public Preparation bgr(boolean isBgr) {
    this.isBgr = isBgr;
    return this;
  }

  public Preparation fit(Fit fit) {
    this.fit = Objects.requireNonNull(fit, "the fit is null");
    return this;
  }

  public Preparation layout(Layout layout) {
    this.layout = Objects.requireNonNull(layout, "the layout is null");
    return this;
  }

  /** The grey of a letterbox's bars, from 0 to 255. */
  public Preparation letterboxFill(int grey) {
    letterboxFill = grey;
    return this;
  }

  void storeIn(long model, byte[] input) {
    Native.setPreparation(
        model, input, mean, deviation, isBgr, fit.ordinal(), layout.ordinal(), letterboxFill);
  }

  private static float[] forEachChannel(float[] values, String what) {
    if (values.length == 1)
      return new float[] {values[0], values[0], values[0]};
    if (values.length == 3)
      return values.clone();
    throw StaffaException.invalid("a " + what + " has 1 or 3 values, not " + values.length);
  }
}
