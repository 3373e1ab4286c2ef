package com.qualcomm.qti.snpe;

import java.nio.ByteBuffer;

/** A user buffer of unsigned 8-bit values. */
public final class TF8UserBufferTensor extends UserBufferTensor {
  TF8UserBufferTensor(int size, int[] strides, int stepExactly0, float stepSize, ByteBuffer buffer) {
    super(size, strides, new Steps(8, stepExactly0, stepSize), buffer);
  }
}
