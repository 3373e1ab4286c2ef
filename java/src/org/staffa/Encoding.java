package org.staffa;

/** What a quantised value stands for: real = scale * (value - zero point). */
public final class Encoding {
  private final int bits;
  private final boolean isSigned;
  private final int axis;
  private final long blockSize;
  private final float[] scales;
  private final int[] zeroPoints;

  private Encoding(Message message) {
    bits = message.smallNumber();
    isSigned = message.flag();
    axis = message.smallNumber();
    blockSize = message.number();
    scales = new float[message.smallNumber()];
    zeroPoints = new int[scales.length];
    for (int i = 0; i < scales.length; ++i) {
      scales[i] = message.real();
      zeroPoints[i] = message.smallNumber();
    }
  }

  static Encoding readIfAny(Message message) {
    return message.flag() ? new Encoding(message) : null;
  }

  public int getBits() {
    return bits;
  }

  public boolean isSigned() {
    return isSigned;
  }

  /** The axis along which the scales lie, or -1 if one serves the whole tensor. */
  public int getAxis() {
    return axis;
  }

  /** How many indices along the axis share a scale, or 0 if each has its own. */
  public long getBlockSize() {
    return blockSize;
  }

  public float[] getScales() {
    return scales.clone();
  }

  public int[] getZeroPoints() {
    return zeroPoints.clone();
  }
}
