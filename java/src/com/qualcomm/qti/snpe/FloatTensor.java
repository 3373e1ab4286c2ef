package com.qualcomm.qti.snpe;

/**
 * A tensor of floats on the Java heap. A position gives coordinates from the first dimension on, and those
 * that it leaves out are 0.
 */
public final class FloatTensor extends Tensor {
  private float[] values;

  FloatTensor(int[] shape) {
    super(shape);
    values = new float[getSize()];
  }

  /**
   * Copies {@code length} values from {@code source[offset]} on, to the position and the elements after it.
   */
  public void write(float[] source, int offset, int length, int... position) {
    checkRange(source, offset, length);
    int start = indexOf(position);
    if (length > getSize() - start) {
      throw new IllegalArgumentException(
          length + " values do not fit from element " + start + " of a tensor of " + getSize());
    }
    System.arraycopy(source, offset, values(), start, length);
  }

  public void write(float value, int... position) {
    values()[indexOf(position)] = value;
  }

  /** Copies up to {@code length} values to {@code destination[offset]} on, and returns how many. */
  public int read(float[] destination, int offset, int length, int... position) {
    checkRange(destination, offset, length);
    int start = indexOf(position);
    int count = Math.min(length, getSize() - start);
    System.arraycopy(values(), start, destination, offset, count);
    return count;
  }

  public float read(int... position) {
    return values()[indexOf(position)];
  }

  /** Optional, since the garbage collector frees the values anyway. */
  @Override
  public void release() {
    values = null;
  }

  float[] values() {
    float[] held = values;
    if (held == null)
      throw new IllegalStateException("the tensor has been released");
    return held;
  }

  private static void checkRange(float[] array, int offset, int length) {
    if (offset < 0 || length < 0 || length > array.length - offset) {
      throw new IllegalArgumentException(
          "an array of " + array.length + " has no " + length + " values from index " + offset);
    }
  }
}
