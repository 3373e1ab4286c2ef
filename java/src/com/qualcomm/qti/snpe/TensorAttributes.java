package com.qualcomm.qti.snpe;

/** What a user buffer must look like to be used in place for an input or an output. */
public interface TensorAttributes {
  int[] getDims();

  /** All ones, since no dimension needs padding. */
  int[] getAlignments();

  /** In bytes. */
  int getElementSize();

  UserBufferTensor.Encoding getEncoding();
}
