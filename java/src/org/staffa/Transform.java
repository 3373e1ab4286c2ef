package org.staffa;

/**
 * The way from a model's input back to the frame as it was given. (0, 0) is the first pixel's outer corner.
 */
public final class Transform {
  private final float xx, xy, x0;
  private final float yx, yy, y0;

  Transform(Message message) {
    xx = message.real();
    xy = message.real();
    x0 = message.real();
    yx = message.real();
    yy = message.real();
    y0 = message.real();
  }

  /** Returns x and y in the frame. */
  public float[] mapPoint(float x, float y) {
    return new float[] {xx * x + xy * y + x0, yx * x + yy * y + y0};
  }

  /** Returns left, top, right and bottom in the frame. */
  public float[] mapBox(float left, float top, float right, float bottom) {
    float[] a = mapPoint(left, top);
    float[] b = mapPoint(right, bottom);
    return new float[] {
        Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[0], b[0]), Math.max(a[1], b[1])};
  }
}
