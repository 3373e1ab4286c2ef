package com.qualcomm.qti.snpe;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.staffa.ElementType;

/** Quantised values in the application's own direct buffer. A run sets the steps of an output. */
public abstract class UserBufferTensor {
  public enum Encoding { UNKNOWN, FLOAT, UNSIGNED8BIT, TF8, TF16 }

  private final int size;
  private final int[] strides;
  private ByteBuffer memory;
  private Steps steps;

  UserBufferTensor(int size, int[] strides, Steps steps, ByteBuffer buffer) {
    this.size = size;
    this.strides = strides.clone();
    this.steps = steps;
    require(buffer.isDirect(), "is on the Java heap; make it with ByteBuffer.allocateDirect");
    require(steps.bits == 8 || buffer.order() == ByteOrder.nativeOrder(),
        "is " + buffer.order() + "; call order(ByteOrder.nativeOrder()) on it before you fill it");
    require(size >= 0 && size <= buffer.capacity(), "has " + buffer.capacity() + " bytes, not " + size);
    require(Arrays.stream(this.strides).allMatch(stride -> stride > 0),
        "cannot have the strides " + Arrays.toString(strides));
    require(steps.zero >= 0 && steps.zero <= Steps.highest(steps.bits),
        "of " + steps.bits + " bits cannot have a stepExactly0 of " + steps.zero);
    // Applications pass a buffer that they have just filled, with its position at the end.
    memory = buffer.duplicate().order(ByteOrder.nativeOrder());
    memory.clear().limit(size);
  }

  /** In bytes. */
  public int getSize() {
    return size;
  }

  public int[] getStrides() {
    return strides.clone();
  }

  public Encoding getEncoding() {
    return steps.bits == 8 ? Encoding.TF8 : Encoding.TF16;
  }

  /** The quantised value that stands for 0. */
  public int getStepExactly0() {
    return steps.zero;
  }

  public float getQuantizedStepSize() {
    return steps.size;
  }

  public float getMin() {
    return steps.real(0);
  }

  public float getMax() {
    return steps.real(Steps.highest(steps.bits));
  }

  /** Lets go of the buffer, which stays the application's. */
  public void release() {
    memory = null;
  }

  Steps steps() {
    return steps;
  }

  void setSteps(Steps steps) {
    this.steps = steps;
  }

  /** The buffer as a tensor of this shape. Strides of another rank are taken for dense ones. */
  org.staffa.Tensor asTensor(int[] shape) {
    ElementType type = steps.bits == 8 ? ElementType.UINT8 : ElementType.UINT16;
    return org.staffa.Tensor.wrap(memory(), type, Shapes.widened(shape), Shapes.widened(stridesFor(shape)));
  }

  float[] readReals(int[] shape) {
    require(steps.size > 0 && !Float.isInfinite(steps.size), "cannot have a step size of " + steps.size);
    ByteBuffer bytes = asTensor(shape).getBuffer();
    int[] offsets = offsets(shape);
    float[] reals = new float[offsets.length];
    for (int i = 0; i < reals.length; ++i) {
      reals[i] = steps.real(steps.bits == 8 ? bytes.get(offsets[i]) & 0xFF : bytes.getChar(offsets[i]));
    }
    return reals;
  }

  void writeReals(float[] reals, int[] shape) {
    ByteBuffer bytes = asTensor(shape).getBuffer();
    require(!bytes.isReadOnly(), "is read-only");
    int[] offsets = offsets(shape);
    for (int i = 0; i < reals.length; ++i) {
      if (steps.bits == 8) {
        bytes.put(offsets[i], (byte) steps.quantized(reals[i]));
      } else {
        bytes.putChar(offsets[i], (char) steps.quantized(reals[i]));
      }
    }
  }

  private ByteBuffer memory() {
    ByteBuffer held = memory;
    if (held == null)
      throw new IllegalStateException("the user buffer has been released");
    return held;
  }

  private int[] stridesFor(int[] shape) {
    if (strides.length == shape.length)
      return strides;
    int[] dense = new int[shape.length];
    int stride = steps.bits / 8;
    for (int axis = shape.length - 1; axis >= 0; stride *= shape[axis--]) dense[axis] = stride;
    return dense;
  }

  /** Where each element lies. */
  private int[] offsets(int[] shape) {
    int[] byAxis = stridesFor(shape);
    int[] offsets = new int[Shapes.elementCount(shape)];
    int block = 1;
    for (int axis = shape.length - 1; axis >= 0 && offsets.length > 0; block *= shape[axis--]) {
      for (int i = block; i < block * shape[axis]; ++i) offsets[i] = offsets[i - block] + byAxis[axis];
    }
    return offsets;
  }

  private static void require(boolean holds, String otherwise) {
    if (!holds)
      throw new IllegalArgumentException("the user buffer " + otherwise);
  }
}
