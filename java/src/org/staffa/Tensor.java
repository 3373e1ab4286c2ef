package org.staffa;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Objects;

/** A type, a shape and a direct buffer. It needs no closing, and lives as long as anything refers to it. */
public final class Tensor {
  final ElementType type;
  final long[] shape;
  /** Null for a dense tensor. */
  final long[] byteStrides;
  /** Never handed out, so nobody can move its limit or change its byte order. */
  final ByteBuffer memory;

  private Tensor(ElementType type, long[] shape, long[] byteStrides, ByteBuffer memory) {
    this.type = type;
    this.shape = shape;
    this.byteStrides = byteStrides;
    this.memory = memory.order(ByteOrder.nativeOrder());
  }

  /** A tensor of zeros. */
  public static Tensor allocate(ElementType type, long... shape) {
    long[] sizes = shape.clone();
    return new Tensor(type, sizes, null, ByteBuffer.allocateDirect(extent(type, sizes, null)));
  }

  /**
   * A tensor in memory that the DSP and the GPU can use in place. The memory is freed only after the tensor
   * and every view of its buffer have been collected, so allocate it once and use it again.
   */
  public static Tensor allocateShared(ElementType type, long... shape) {
    long[] sizes = shape.clone();
    int size = extent(type, sizes, null);
    long address = Native.allocateShared(size);
    ByteBuffer memory;
    try {
      memory = Native.viewShared(address, size);
    } catch (RuntimeException | Error error) {
      Native.releaseShared(address);
      throw error;
    }
    // A view of a direct buffer keeps that buffer alive, so the buffer is the owner.
    new Handle(memory, "buffer", address, Native::releaseShared, null);
    return new Tensor(type, sizes, null, memory);
  }

  /** A dense tensor on a direct buffer, from its position to its limit. Nothing is copied. */
  public static Tensor wrap(ByteBuffer buffer, ElementType type, long... shape) {
    return wrap(buffer, type, shape, null);
  }

  /** The same, with the bytes from one index to the next for each dimension. Null strides are dense ones. */
  public static Tensor wrap(ByteBuffer buffer, ElementType type, long[] shape, long[] byteStrides) {
    ByteBuffer memory = directPart(buffer, "the tensor's buffer");
    long[] sizes = shape.clone();
    long[] strides = byteStrides != null ? byteStrides.clone() : null;
    int needed = extent(type, sizes, strides);
    if (type.getByteSize() > 1 && buffer.order() != ByteOrder.nativeOrder()) {
      throw StaffaException.invalid("the tensor's buffer is " + buffer.order()
          + "; call order(ByteOrder.nativeOrder()) on it before you fill it");
    }
    if (memory.capacity() < needed) {
      throw StaffaException.invalid(describe(type, sizes) + " needs " + needed + " bytes, but its buffer has "
          + memory.capacity() + " from its position to its limit");
    }
    return new Tensor(type, sizes, strides, memory);
  }

  /** A copy of the values, as FLOAT32. */
  public static Tensor of(float[] values, long... shape) {
    Tensor made = allocateFor(values.length, ElementType.FLOAT32, shape);
    made.getBuffer().asFloatBuffer().put(values);
    return made;
  }

  /** A copy of the values, as INT32. */
  public static Tensor of(int[] values, long... shape) {
    Tensor made = allocateFor(values.length, ElementType.INT32, shape);
    made.getBuffer().asIntBuffer().put(values);
    return made;
  }

  /** A copy of the values, as INT64. */
  public static Tensor of(long[] values, long... shape) {
    Tensor made = allocateFor(values.length, ElementType.INT64, shape);
    made.getBuffer().asLongBuffer().put(values);
    return made;
  }

  public ElementType getType() {
    return type;
  }

  public long[] getShape() {
    return shape.clone();
  }

  /** A new view of the tensor's memory, at position 0 and in the machine's byte order. */
  public ByteBuffer getBuffer() {
    return memory.duplicate().order(ByteOrder.nativeOrder());
  }

  public float[] toFloatArray() {
    float[] values = new float[denseCount(ElementType.FLOAT32)];
    getBuffer().asFloatBuffer().get(values);
    return values;
  }

  public int[] toIntArray() {
    int[] values = new int[denseCount(ElementType.INT32)];
    getBuffer().asIntBuffer().get(values);
    return values;
  }

  public long[] toLongArray() {
    long[] values = new long[denseCount(ElementType.INT64)];
    getBuffer().asLongBuffer().get(values);
    return values;
  }

  @Override
  public String toString() {
    return type + " " + Arrays.toString(shape);
  }

  /** Copies a tensor that the library lent. The session's lock must be held from the loan to here. */
  static Tensor copyOfLent(byte[] loan) {
    Message message = new Message(loan);
    Tensor copy = allocate(ElementType.numbered(message.number()), message.numbers());
    Native.copyInto(message.number(), copy.memory);
    return copy;
  }

  static ByteBuffer directPart(ByteBuffer buffer, String what) {
    if (!Objects.requireNonNull(buffer, what + " is null").isDirect()) {
      throw StaffaException.invalid(what + " is on the Java heap; make it with ByteBuffer.allocateDirect");
    }
    return buffer.slice();
  }

  private static Tensor allocateFor(int count, ElementType type, long[] shape) {
    int needed = extent(type, shape, null) / type.getByteSize();
    if (count != needed) {
      throw StaffaException.invalid(
          describe(type, shape) + " has " + needed + " elements, but " + count + " were given");
    }
    return allocate(type, shape);
  }

  private int denseCount(ElementType wanted) {
    if (type != wanted)
      throw StaffaException.invalid("the tensor is " + type + ", not " + wanted);
    if (byteStrides != null)
      throw StaffaException.invalid("the tensor has strides; read it through getBuffer()");
    return extent(type, shape, null) / type.getByteSize();
  }

  /** The bytes from the first element to the end of the last. */
  private static int extent(ElementType type, long[] shape, long[] strides) {
    long bytes = Objects.requireNonNull(type, "the type is null").getByteSize();
    if (Arrays.stream(shape).anyMatch(size -> size < 0)) {
      throw StaffaException.invalid(describe(type, shape) + " has a negative size");
    }
    if (strides != null
        && (strides.length != shape.length || Arrays.stream(strides).anyMatch(each -> each < 0))) {
      throw StaffaException.invalid(describe(type, shape)
          + " needs a stride of 0 or more for each dimension, not " + Arrays.toString(strides));
    }
    if (Arrays.stream(shape).anyMatch(size -> size == 0))
      return 0;
    try {
      for (int axis = 0; axis < shape.length; ++axis) {
        bytes = strides == null ? Math.multiplyExact(bytes, shape[axis])
                                : Math.addExact(bytes, Math.multiplyExact(shape[axis] - 1, strides[axis]));
      }
      return Math.toIntExact(bytes);
    } catch (ArithmeticException overflow) {
      throw StaffaException.invalid(describe(type, shape) + " does not fit the 2 GiB of a ByteBuffer");
    }
  }

  private static String describe(ElementType type, long[] shape) {
    return "a tensor of " + type + " " + Arrays.toString(shape);
  }
}
