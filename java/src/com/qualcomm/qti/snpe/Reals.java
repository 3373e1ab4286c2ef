package com.qualcomm.qti.snpe;

import java.nio.ByteBuffer;
import org.staffa.ElementType;
import org.staffa.Tensor;

/**
 * Floats to and from a dense tensor of a port's own type. Integers stand for themselves, unless the model
 * states their steps.
 */
final class Reals {
  private Reals() {}

  static void write(float[] reals, Tensor tensor, Steps stated) {
    ByteBuffer bytes = tensor.getBuffer();
    ElementType type = tensor.getType();
    if (type == ElementType.FLOAT32) {
      bytes.asFloatBuffer().put(reals);
      return;
    }
    for (float real : reals) {
      long value = stated != null ? stated.quantized(real) - signOffset(type) : (long) real;
      int start = bytes.position();
      putInteger(bytes, type, value);
      if (stated == null && integerAt(bytes, type, start) != real) {
        throw new IllegalArgumentException("it is " + type + ", which cannot hold " + real);
      }
    }
  }

  static void read(Tensor tensor, Steps stated, float[] reals) {
    ByteBuffer bytes = tensor.getBuffer();
    ElementType type = tensor.getType();
    if (type == ElementType.FLOAT32) {
      bytes.asFloatBuffer().get(reals);
      return;
    }
    for (int i = 0; i < reals.length; ++i) {
      long value = integerAt(bytes, type, i * type.getByteSize());
      reals[i] = stated != null ? stated.real((int) value + signOffset(type)) : value;
    }
  }

  /** What makes a quantised value of this type unsigned, as steps have it. */
  private static int signOffset(ElementType type) {
    return type == ElementType.INT8 ? 1 << 7 : type == ElementType.INT16 ? 1 << 15 : 0;
  }

  private static void putInteger(ByteBuffer bytes, ElementType type, long value) {
    switch (type.getByteSize()) {
      case 1:
        bytes.put((byte) value);
        break;
      case 2:
        bytes.putShort((short) value);
        break;
      case 4:
        bytes.putInt((int) value);
        break;
      default:
        bytes.putLong(value);
    }
  }

  private static long integerAt(ByteBuffer bytes, ElementType type, int offset) {
    switch (type) {
      case BOOL:
        return bytes.get(offset) != 0 ? 1 : 0;
      case UINT8:
        return bytes.get(offset) & 0xFF;
      case INT8:
        return bytes.get(offset);
      case UINT16:
        return bytes.getChar(offset);
      case INT16:
        return bytes.getShort(offset);
      case UINT32:
        return bytes.getInt(offset) & 0xFFFFFFFFL;
      case INT32:
        return bytes.getInt(offset);
      case INT64:
        return bytes.getLong(offset);
      default:
        throw new IllegalArgumentException("it is " + type + ", which SNPE's Java interface cannot exchange");
    }
  }
}
