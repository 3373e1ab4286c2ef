package org.staffa;

import java.nio.ByteBuffer;

/** The functions of libstaffa_jni. Text is UTF-8, and most arrays that come back are a {@link Message}. */
final class Native {
  static {
    UnsatisfiedLinkError withoutStaffa = null;
    try {
      // Windows does not look for a library's dependency beside it.
      System.loadLibrary("staffa");
    } catch (UnsatisfiedLinkError error) {
      withoutStaffa = error;
    }
    try {
      System.loadLibrary("staffa_jni");
    } catch (UnsatisfiedLinkError error) {
      if (withoutStaffa != null)
        error.addSuppressed(withoutStaffa);
      throw error;
    }
  }

  private Native() {}

  /** Native code calls this to throw. */
  static void fail(int status, byte[] message) {
    throw new StaffaException(StaffaException.Status.numbered(status), Utf8.decode(message));
  }

  static native byte[] version();
  static native void checkRuntime(byte[] name);
  static native void checkUdoLibrary(byte[] path);

  static native long openModel(byte[] source, boolean isPath, byte[] outputs, byte[] signature,
      byte[] udoLibraries, byte[] udoConfigs);
  static native void releaseModel(long model);
  static native void saveModel(long model, byte[] path);
  static native byte[] modelPorts(long model);
  static native boolean isQuantized(long model);
  static native byte[] metadata(long model);
  static native byte[] layerOutputs(long model, byte[] layer);
  static native void setInputShapes(long model, byte[] inputs, long[] shapes);
  static native void setPreparation(long model, byte[] input, float[] mean, float[] deviation, boolean isBgr,
      int fit, int layout, int letterboxFill);
  static native void addStates(long model, byte[] pairs, long capacity);
  static native void putChannelsLast(long model, byte[] kept);

  static native long createSession(long model, byte[] runtimes, int threads, byte[] outputs, byte[] profile,
      byte[] priority, int timeoutMillis, byte[] cacheFolder, byte[] bufferType, boolean checksInputs,
      ByteBuffer cancel);
  static native void releaseSession(long session);
  static native byte[] sessionPorts(long session);
  static native byte[] notes(long session);
  static native byte[] hardware(long session);
  static native void bindInput(
      long session, int index, int type, long[] shape, long[] strides, ByteBuffer data);
  static native void bindOutput(
      long session, int index, int type, long[] shape, long[] strides, ByteBuffer data);
  static native void writeState(
      long session, int index, int type, long[] shape, long[] strides, ByteBuffer data);
  static native byte[] setFrame(long session, int index, int format, int width, int height, ByteBuffer first,
      ByteBuffer second, ByteBuffer third, long[] rowStrides, int chromaStep, int rotation,
      boolean isMirrored, int yuvMatrix, boolean hasLimitedRange);
  static native void prepare(long session);
  static native void warmUp(long session);
  static native void run(long session);
  static native void resetState(long session);
  static native byte[] describe(long session);
  static native byte[] profile(long session);
  static native byte[] lendOutput(long session, int index);
  static native byte[] lendState(long session, int index);

  static native long allocateShared(int size);
  static native ByteBuffer viewShared(long buffer, int size);
  static native void releaseShared(long buffer);
  static native void copyInto(long address, ByteBuffer destination);
}
