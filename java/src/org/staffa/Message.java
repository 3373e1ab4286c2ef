package org.staffa;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Reads the values that the class of this name in jni/boundary.h wrote. */
final class Message {
  private final ByteBuffer rest;

  Message(byte[] bytes) {
    rest = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
  }

  boolean hasMore() {
    return rest.hasRemaining();
  }

  long number() {
    return rest.getLong();
  }

  int smallNumber() {
    return (int) number();
  }

  boolean flag() {
    return number() != 0;
  }

  float real() {
    return rest.getFloat();
  }

  String text() {
    byte[] bytes = new byte[smallNumber()];
    rest.get(bytes);
    return Utf8.decode(bytes);
  }

  long[] numbers() {
    long[] values = new long[smallNumber()];
    for (int i = 0; i < values.length; ++i) values[i] = number();
    return values;
  }
}
