package com.qualcomm.qti.snpe;

import java.util.Arrays;

/** Arithmetic on SNPE's shapes, which are arrays of int. */
final class Shapes {
  private Shapes() {}

  /** An open size becomes 0, and an unknown rank no sizes. */
  static int[] narrowed(long[] shape) {
    return shape == null
        ? new int[0]
        : Arrays.stream(shape).mapToInt(size -> Math.toIntExact(Math.max(size, 0))).toArray();
  }

  static long[] widened(int[] shape) {
    return Arrays.stream(shape).asLongStream().toArray();
  }

  static int elementCount(int[] shape) {
    long count = 1;
    for (int size : shape) {
      count *= size;
      if (size < 0 || count > Integer.MAX_VALUE) {
        throw new IllegalArgumentException("a tensor cannot have the shape " + Arrays.toString(shape));
      }
    }
    return (int) count;
  }

  static int indexOf(int[] position, int[] shape) {
    boolean isInside = position.length <= shape.length;
    int index = 0;
    for (int axis = 0; isInside && axis < shape.length; ++axis) {
      int coordinate = axis < position.length ? position[axis] : 0;
      isInside = axis >= position.length || (coordinate >= 0 && coordinate < shape[axis]);
      index = index * shape[axis] + coordinate;
    }
    if (isInside)
      return index;
    throw new IllegalArgumentException(
        "the position " + Arrays.toString(position) + " is outside the shape " + Arrays.toString(shape));
  }
}
