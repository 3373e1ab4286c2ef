package com.qualcomm.qti.snpe;

import java.nio.ByteBuffer;

/** A user buffer of unsigned 16-bit values. */
public final class TF16UserBufferTensor extends UserBufferTensor {
  TF16UserBufferTensor(int size, int[] strides, int stepExactly0, float stepSize, ByteBuffer buffer) {
    super(size, strides, new Steps(16, stepExactly0, stepSize), buffer);
  }
}
